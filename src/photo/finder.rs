//! From a path to its source, which may lie inside a file.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::container::{Listing, Origin};
use super::{Fault, FileFingerprint, Source, find_containing_file};
use crate::Result;
use crate::support::sync::lock;

/// A container's photos, by path.
type Contents = Arc<HashMap<PathBuf, Source>>;

/// Finds sources by path. It lists a container once, for as long as that does not change.
#[derive(Default)]
pub(crate) struct Finder(Mutex<HashMap<PathBuf, (FileFingerprint, Contents)>>);

impl Finder {
    pub fn at(&self, path: &Path) -> Result<Source> {
        let error = match fs::metadata(path) {
            Ok(metadata) => return Ok(Source::file(path, &metadata)),
            Err(error) => error,
        };
        let member = self.contents_around(path).and_then(|contents| contents.get(path).cloned());
        member.ok_or_else(|| Fault::unreadable(error).of(path))
    }

    /// The sources at or below `path`, which leads into a container.
    pub(super) fn below(&self, path: &Path) -> Vec<Source> {
        let Some(contents) = self.contents_around(path) else { return Vec::new() };
        match contents.get(path) {
            Some(source) => vec![source.clone()],
            None => contents.values().filter(|s| s.path.starts_with(path)).cloned().collect(),
        }
    }

    /// The photos of the container that `path` leads into.
    fn contents_around(&self, path: &Path) -> Option<Contents> {
        let (container, metadata) = find_containing_file(path)?;
        let fingerprint = FileFingerprint::from_metadata(&metadata);
        let mut known = lock(&self.0);
        if known.get(container).is_none_or(|(listed, _)| *listed != fingerprint) {
            let mut listing = Listing::default();
            listing.add_file(container.into(), fingerprint, Origin::Named);
            let by_path = listing.sources.into_iter().map(|source| (source.path.clone(), source));
            known.insert(container.into(), (fingerprint, Arc::new(by_path.collect())));
        }
        Some(known[container].1.clone())
    }
}
