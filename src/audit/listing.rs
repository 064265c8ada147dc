//! The list of paths to remove, for any decisions about the pairs.
//!
//! The removal rule does not depend on decisions. It gives each image its *grounds*, each of which rests on one
//! pair, and each path the images that must be removed for it to be listed. Decisions only select from that
//! table, so the review page needs nothing but the table.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::files::LinkChain;
use super::given::{Decision, Given};
use super::inventory::Image;
use super::removal::Reason;
use crate::error::FileError;
use crate::{Error, Result};

/// The decisions about its pair under which a ground holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Condition {
    /// It rests on a group of the user's.
    Always,
    UnlessDifferent,
    IfSame,
}

impl Condition {
    pub fn accepts(self, decision: Option<Decision>) -> bool {
        match self {
            Self::Always => true,
            Self::UnlessDifferent => decision != Some(Decision::Different),
            Self::IfSame => decision == Some(Decision::Same),
        }
    }
}

/// Why an image may be removed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Ground {
    /// The index of the image that it leaks into, or that replaces it.
    pub kept: usize,
    pub reason: Reason,
    pub condition: Condition,
}

/// The grounds of each image that has any, best first.
pub(crate) type Grounds = BTreeMap<usize, Vec<Ground>>;

/// An image, or a label file of one, that is listed if a ground holds for each of the `required` images.
#[derive(Debug)]
pub(crate) struct ListEntry {
    pub path: PathBuf,
    pub image: usize,
    pub is_label: bool,
    pub required: Vec<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct RemovalTable {
    pub grounds: Grounds,
    /// In order of image. Labels follow their image.
    pub entries: Vec<ListEntry>,
}

/// A label file, and the images that it serves.
pub(super) type LabelFile = (PathBuf, Vec<usize>);

impl RemovalTable {
    /// The table of `images`, which have these `chains`. An image is removed only with all that are links to it.
    pub(super) fn new(
        grounds: Grounds,
        images: &[Image],
        chains: &[LinkChain],
        labels: Vec<LabelFile>,
    ) -> Self {
        let heads = grounds.keys().filter_map(|&image| chains[image].first());
        let mut dependents: HashMap<&Path, Vec<usize>> =
            heads.map(|path| (&**path, Vec::new())).collect();
        for (image, chain) in chains.iter().enumerate() {
            chain.iter().for_each(|path| {
                dependents.get_mut(&**path).into_iter().for_each(|own| own.push(image))
            });
        }
        let list_required = |image: usize| {
            chains[image]
                .first()
                .and_then(|path| dependents.get(&**path))
                .cloned()
                .unwrap_or(vec![image])
        };
        let to_entry = |&image: &usize| ListEntry {
            path: images[image].path.into(),
            image,
            is_label: false,
            required: list_required(image),
        };
        let mut entries: Vec<ListEntry> = grounds.keys().map(to_entry).collect();
        entries.extend(labels.into_iter().map(|(path, owners)| ListEntry {
            path,
            image: owners[0],
            is_label: true,
            required: owners.into_iter().flat_map(list_required).collect(),
        }));
        entries.sort_by_key(|entry| entry.image);
        Self { grounds, entries }
    }

    /// The first ground of `image` that holds under the `given` decisions.
    pub(super) fn find_ground(&self, image: usize, given: &Given) -> Option<&Ground> {
        self.grounds
            .get(&image)?
            .iter()
            .find(|ground| ground.condition.accepts(given.get_decision([image, ground.kept])))
    }

    pub(super) fn is_listed(&self, entry: &ListEntry, given: &Given) -> bool {
        entry.required.iter().all(|&image| self.find_ground(image, given).is_some())
    }
}

/// Fails if one of `paths` cannot be a line of a list.
pub(crate) fn check_listable<'a>(mut paths: impl Iterator<Item = &'a Path>) -> Result<()> {
    let broken = paths.find(|path| path.as_os_str().as_encoded_bytes().contains(&b'\n'));
    broken.map_or(Ok(()), |path| Err(Error::file(path, FileError::LineBreakInName)))
}

/// One line for each of `paths`. No line can be parsed as an option, or as two paths.
pub(crate) fn format_path_list(paths: &[&Path]) -> Result<Vec<u8>> {
    check_listable(paths.iter().copied())?;
    let mut text = Vec::new();
    for path in paths {
        let name = path.as_os_str().as_encoded_bytes();
        if name.starts_with(b"-") {
            text.extend(b"./");
        }
        text.extend(name);
        text.push(b'\n');
    }
    Ok(text)
}
