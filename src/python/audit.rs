//! Finding what sets of photos share, and splitting a dataset by it.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::json;

use super::collection::Collection;
use super::{Table, job};
use crate::Result;
use crate::audit::shards::{self, Task};
use crate::audit::split::{Ratios, Split};
use crate::audit::{self, AuditOptions};
use crate::region::Comparison;
use crate::render::overlap_page;
use crate::rows::{OverlapSummary, PairRow};
use crate::snapshot::Snapshot;

/// The pairs that a notebook draws.
const DRAWN_PAIRS: usize = 24;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(super) struct Options {
    thorough: bool,
    groups: bool,
    drop: bool,
    kinds: Option<String>,
    min_score: Option<f32>,
    min_overlap: Option<f32>,
    min_coverage: Option<f32>,
    group_by: Option<String>,
    groups_from: Option<PathBuf>,
    decisions: Option<PathBuf>,
}

impl Options {
    fn parse(self) -> PyResult<AuditOptions> {
        let Self {
            thorough,
            groups,
            drop,
            kinds,
            min_score,
            min_overlap,
            min_coverage,
            group_by,
            groups_from,
            decisions,
        } = self;
        let default = Comparison::default();
        let comparison = Comparison {
            thorough,
            groups,
            drop,
            kinds: kinds
                .map_or(Ok(default.kinds), |text| text.parse())
                .map_err(PyValueError::new_err)?,
            min_score: min_score.unwrap_or(default.min_score),
            min_overlap: min_overlap.unwrap_or(default.min_overlap),
            min_coverage: min_coverage.unwrap_or(default.min_coverage),
        };
        let group_by =
            group_by.map(|pattern| pattern.parse()).transpose().map_err(crate::Error::other)?;
        Ok(AuditOptions { comparison, group_by, groups_from, decisions, review: false })
    }
}

#[derive(IntoPyObject)]
pub(super) struct Overlap {
    pairs: Table,
    affected_percent: f64,
    /// What `overlap --summary` writes.
    summary: String,
    /// Every photo with its group.
    groups: Vec<(OsString, usize)>,
    drop: Vec<OsString>,
    /// An HTML page of the first pairs.
    page: Option<String>,
}

impl From<&audit::Overlap<'_>> for Overlap {
    fn from(overlap: &audit::Overlap) -> Self {
        let pairs = Table::new(overlap.pairs.iter().map(PairRow::from))
            .with_paths("path_a", overlap.pairs.iter().map(|pair| pair.a.path))
            .with_paths("path_b", overlap.pairs.iter().map(|pair| pair.b.path));
        Self {
            pairs,
            affected_percent: overlap.affected_percent(),
            summary: json!(OverlapSummary::new(&[], overlap)).to_string(),
            groups: overlap.groups.iter().map(|&(path, group)| (path.into(), group)).collect(),
            drop: overlap.list_removed_paths().into_iter().map(OsString::from).collect(),
            page: None,
        }
    }
}

#[pyfunction]
pub(super) fn overlap(
    sets: Vec<Bound<'_, Collection>>,
    options: Options,
    listener: &Bound<'_, PyAny>,
) -> PyResult<Overlap> {
    let sets: Vec<&Snapshot> = sets.iter().map(|set| &*set.get().0).collect();
    let options = options.parse()?;
    job::run(listener.py(), Some(listener), |progress| {
        let mut overlap = audit::find_overlap(&sets, &options, progress)?;
        let result = Overlap::from(&overlap);
        overlap.pairs.truncate(DRAWN_PAIRS);
        overlap.review.dismissed.truncate(DRAWN_PAIRS);
        overlap.review.table = None;
        let names: Vec<String> = (0..sets.len()).map(|set| format!("set {set}")).collect();
        Ok(Overlap { page: Some(overlap_page(&sets, &names, &overlap, progress)?), ..result })
    })
}

fn open_shards(paths: &[PathBuf]) -> Result<Vec<Snapshot>> {
    paths.iter().map(|path| Ok(Snapshot::open(path)?.with_absolute_paths())).collect()
}

#[pyfunction]
pub(super) fn list_overlap_tasks(
    shard_counts: Vec<usize>,
    options: Options,
) -> PyResult<Vec<Task>> {
    Ok(shards::list_tasks(&shard_counts, options.parse()?.comparison))
}

/// The pairs of the shards at `paths`, as JSON for `join_overlap_tasks`.
#[pyfunction]
pub(super) fn run_overlap_task(
    py: Python<'_>,
    paths: Vec<PathBuf>,
    options: Options,
) -> PyResult<String> {
    let options = options.parse()?;
    job::run(py, None, |progress| {
        let shards = open_shards(&paths)?;
        Ok(json!(shards::run_task(&Vec::from_iter(&shards), options.comparison, progress)?)
            .to_string())
    })
}

#[pyfunction]
pub(super) fn join_overlap_tasks(
    py: Python<'_>,
    sets: Vec<Vec<PathBuf>>,
    results: Vec<(Task, String)>,
    options: Options,
) -> PyResult<Overlap> {
    let options = options.parse()?;
    job::run(py, None, |progress| {
        let sets = sets.iter().map(|paths| open_shards(paths)).collect::<Result<Vec<_>>>()?;
        let parse = |(task, json): (Task, String)| {
            (task, serde_json::from_str(&json).expect("`run_overlap_task` wrote it"))
        };
        let results = results.into_iter().map(parse).collect();
        Ok(Overlap::from(&shards::join_tasks(&sets, results, &options, progress)?))
    })
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(super) struct SplitOptions {
    output: Option<PathBuf>,
    ratios: Option<String>,
    folds: Option<usize>,
    unique: bool,
    link: bool,
    range: Option<(f64, f64)>,
    seed: u64,
}

/// The outcome as JSON, and without an output the rows of the manifest.
#[pyfunction]
pub(super) fn split(
    paths: Vec<PathBuf>,
    split_options: SplitOptions,
    options: Options,
    listener: &Bound<'_, PyAny>,
) -> PyResult<(String, Option<Table>)> {
    let SplitOptions { output, ratios, folds, unique, link, range, seed } = split_options;
    let ratios = match (ratios, folds) {
        (Some(_), Some(_)) => {
            return Err(PyValueError::new_err("expected ratios or folds, not both"));
        }
        (Some(text), None) => text.parse().map_err(PyValueError::new_err)?,
        (None, Some(fold_count)) => Ratios::from_fold_count(fold_count)?,
        (None, None) => Ratios::default(),
    };
    let range = super::pictures::range(range)?;
    let split =
        Split { ratios, unique, link, range, seed, audit: options.parse()?, ..Split::default() };
    job::run(listener.py(), Some(listener), |progress| {
        let outcome = match &output {
            Some(output) => split.run(&paths, output, progress)?,
            None => split.plan(&paths, progress)?,
        };
        let rows = &outcome.assignments;
        let create_manifest = || {
            Table::new(rows.iter().cloned()).with_paths("path", rows.iter().map(|row| &*row.path))
        };
        Ok((json!(outcome).to_string(), output.is_none().then(create_manifest)))
    })
}
