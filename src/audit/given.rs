//! What the user knows of the images: their groups, such as patients, and decisions about pairs.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::labels::SetLabels;
use super::resolver::PathResolver;
use super::{AuditOptions, GroupPattern};
use crate::dataset::{File, read_columns};
use crate::error::{DatasetError, ensure};
use crate::{Progress, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Decision {
    Same,
    Different,
}

/// A row of a file of decisions.
#[derive(Clone, Debug)]
pub(crate) struct DecisionRow {
    pub names: [String; 2],
    pub decision: Decision,
    /// The indices of its images in order, if both are in the sets.
    pub ends: Option<[usize; 2]>,
}

/// Images are numbered consecutively through all sets.
#[derive(Clone, Debug, Default)]
pub(crate) struct Given {
    /// The images of each group, in order.
    pub groups: Vec<Vec<usize>>,
    /// By the indices of two images, in order.
    pub decisions: BTreeMap<[usize; 2], Decision>,
    pub rows: Vec<DecisionRow>,
}

impl Given {
    /// Reads what `options` say of the images of `sets`, which have these `paths`.
    pub(super) fn from_options(
        options: &AuditOptions,
        sets: &[SetLabels],
        paths: &[&Path],
        progress: &dyn Progress,
    ) -> Result<Self> {
        let mut given = Self::default();
        if let Some(pattern) = &options.group_by {
            given.groups = match_pattern(pattern, sets, progress)?;
        }
        if let Some(path) = &options.groups_from {
            given.groups.extend(read_groups(
                path,
                &mut PathResolver::new(sets, paths, path)?,
                progress,
            )?);
        }
        if let Some(path) = &options.decisions {
            given.read_decisions(path, &mut PathResolver::new(sets, paths, path)?, progress)?;
        }
        Ok(given)
    }

    pub fn get_decision(&self, [a, b]: [usize; 2]) -> Option<Decision> {
        self.decisions.get(&[a.min(b), a.max(b)]).copied()
    }

    /// The same for the images that `get_index` gives a new index.
    pub(super) fn renumber(&self, get_index: impl Fn(usize) -> Option<usize>) -> Self {
        let renumber_group = |group: &[usize]| {
            let mut group: Vec<usize> =
                group.iter().filter_map(|&image| get_index(image)).collect();
            group.sort_unstable();
            group
        };
        let decisions = self.decisions.iter().filter_map(|(ends, &decision)| {
            Some((renumber_group(ends).try_into().ok()?, decision))
        });
        Self {
            groups: self.groups.iter().map(|group| renumber_group(group)).collect(),
            decisions: decisions.collect(),
            rows: self.rows.clone(),
        }
    }

    fn read_decisions(
        &mut self,
        path: &Path,
        resolver: &mut PathResolver,
        progress: &dyn Progress,
    ) -> Result<()> {
        for ([name_a, name_b, value], number) in
            read_columns(path, ["path_a", "path_b", "decision"])?.into_iter().zip(1..)
        {
            progress.tick(0)?;
            let decision = match &*value.to_lowercase() {
                "" => continue,
                "same" => Decision::Same,
                "different" => Decision::Different,
                _ => {
                    return Err(
                        DatasetError::UnknownDecision { path: path.into(), number, value }.into()
                    );
                }
            };
            let names = [name_a, name_b];
            let found = names.each_ref().map(|name| resolver.find_images(name));
            for (name, _) in names.iter().zip(&found).filter(|(_, images)| images.is_empty()) {
                progress.warn(&format!(
                    "{}: row {number} is not used, since {name} is in no set",
                    path.display()
                ));
            }
            let mut ends = None;
            for (&a, &b) in found[0]
                .iter()
                .flat_map(|a| found[1].iter().map(move |b| (a, b)))
                .filter(|(a, b)| a != b)
            {
                let known =
                    *self.decisions.entry(*ends.insert([a.min(b), a.max(b)])).or_insert(decision);
                ensure!(
                    known == decision,
                    DatasetError::ContradictoryDecision { path: path.into(), number }
                );
            }
            self.rows.push(DecisionRow { names, decision, ends });
        }
        Ok(())
    }
}

/// The pattern sees an image's path below its set, which a split does not change, and else its whole path.
fn match_pattern(
    GroupPattern(regex): &GroupPattern,
    sets: &[SetLabels],
    progress: &dyn Progress,
) -> Result<Vec<Vec<usize>>> {
    let capture = |path: &Path| {
        let text = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        Some(regex.captures(&text)?.iter().skip(1).flatten().next()?.as_str().to_owned())
    };
    let mut groups: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    let mut unmatched: Vec<&File> = Vec::new();
    for (index, image) in
        sets.iter().flat_map(SetLabels::list_files).enumerate().filter(|own| !own.1.is_label())
    {
        match capture(&image.relative_path).or_else(|| capture(&image.path)) {
            Some(name) => groups.entry(name).or_default().push(index),
            None => unmatched.push(image),
        }
    }
    if let [File { relative_path: example, .. }, ..] = unmatched[..] {
        let (pattern, count) = (regex.to_string(), unmatched.len());
        ensure!(
            !groups.is_empty(),
            DatasetError::UnusedPattern { pattern, example: example.clone() }
        );
        progress.warn(&format!(
            "the pattern {pattern} does not match {count} image(s), such as {}",
            example.display()
        ));
    }
    Ok(groups.into_values().collect())
}

fn read_groups(
    path: &Path,
    resolver: &mut PathResolver,
    progress: &dyn Progress,
) -> Result<Vec<Vec<usize>>> {
    let mut groups: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    let mut unmatched = Vec::new();
    for [name, group] in read_columns(path, ["path", "group"])? {
        progress.tick(0)?;
        let mut found = resolver.find_images(&name);
        if found.is_empty() {
            found = resolver.find_namesakes(&name).collect();
        }
        if found.is_empty() {
            unmatched.push(name);
        } else if !group.is_empty() {
            groups.entry(group).or_default().extend(found);
        }
    }
    ensure!(!groups.is_empty(), DatasetError::UnusedGroups { path: path.into() });
    if let [example, ..] = &unmatched[..] {
        progress.warn(&format!(
            "{}: {} row(s) name no image of the sets, such as {example}",
            path.display(),
            unmatched.len()
        ));
    }
    groups.values_mut().for_each(|group| group.sort_unstable());
    Ok(groups.into_values().collect())
}
