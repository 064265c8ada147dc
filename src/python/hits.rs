//! A collection's nearest patches, as arrays.

use std::collections::BTreeMap;
use std::ffi::OsString;

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::{Flat, job};
use crate::Collection;
use crate::collection::{Queries, Query, Ranking};
use crate::rows::HitRow;

/// The `row` of a hit that is in a photo, and not in an array.
const NO_ROW: i64 = -1;

#[derive(IntoPyObject)]
pub(super) struct Hits<'py> {
    columns: Vec<&'static str>,
    /// Hit after hit, a number for each of the `columns`. Its `path` is an index into `paths`.
    numbers: Flat<'py, i64>,
    paths: Vec<OsString>,
    /// How the hits' pixels differ, if they were ranked by that.
    rmse: Option<Flat<'py, f32>>,
    /// Whether `rmse` is an estimate from decoded pixels.
    estimated: bool,
    /// A warning if the files of some hits have changed.
    warning: Option<String>,
}

/// Searches for `rows`: patches if they have pixels, or else codes.
pub(super) fn search<'py>(
    py: Python<'py>,
    collection: &Collection,
    query: Query,
    rows: &[u8],
    has_pixels: bool,
) -> PyResult<Hits<'py>> {
    let queries = Queries::of_rows(rows, has_pixels);
    let ranking = query.ranking(has_pixels)?;
    let mut numbers = Vec::new();
    let mut distances = Vec::new();
    // The entries that have hits, in the order of their first.
    let mut entries = Vec::new();
    let warning = job::run(py, None, |progress| {
        let mut path_of_entry = BTreeMap::new();
        query.progress(progress).stream(&queries, |batch| {
            for hit in batch.iter().flatten() {
                let path = *path_of_entry.entry(hit.entry).or_insert_with(|| {
                    entries.push(collection.entry(hit.entry));
                    entries.len() as i64 - 1
                });
                let HitRow { query, rank, id, hamming, x, y, rmse, row, .. } = hit.into();
                numbers.extend([query as i64, rank as i64, id as i64, hamming.into(), path]);
                numbers.extend([x.into(), y.into(), row.map_or(NO_ROW, |row| row as i64)]);
                distances.extend(rmse);
            }
            Ok(())
        })?;
        Ok(collection.describe_changes(path_of_entry.into_keys()))
    })?;
    Ok(Hits {
        columns: [&HitRow::COLUMNS[..], &["row"]].concat(),
        numbers: numbers.into_pyarray(py),
        paths: entries.into_iter().map(|entry| collection.name(entry).into()).collect(),
        rmse: (ranking != Ranking::Hamming).then(|| distances.into_pyarray(py)),
        estimated: ranking == Ranking::Decoded,
        warning,
    })
}
