//! What the builds of an index found in their directories and containers, to tell what was added since.
//!
//! A listing has every image that was found, whether it was then indexed, unreadable, left to another
//! shard or removed. So an index of a deliberate subset is current for as long as nothing is added.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteVec;
use rkyv::rancor::Failure;
use twox_hash::XxHash3_64;
use walkdir::WalkDir;

use super::Snapshot;
use super::catalog::{catalog_error, encode_path};
use crate::photo::{
    find_containing_file, get_change_time, is_hidden, may_hold_images, nanoseconds,
};
use crate::{Dataset, Progress, Result};

/// The name of the attachment.
pub(crate) const INPUTS: &str = "inputs";

/// A directory with more files than this, none of them indexed, is assumed to have been left out on purpose.
const MAX_SEARCHED_FILES: usize = 10_000;

/// The archived form of [`Inputs`].
type StoredInputs = Vec<(Vec<u8>, Vec<u64>)>;

/// Each root that was searched, with the hashes of its images' paths relative to it.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Inputs(BTreeMap<PathBuf, BTreeSet<u64>>);

/// It hashes by components, so that it does not depend on the system's separator.
fn hash_below(root: &Path, path: &Path) -> u64 {
    let components = path.strip_prefix(root).unwrap_or(path).iter();
    components.fold(0, |seed, name| XxHash3_64::oneshot_with_seed(seed, name.as_encoded_bytes()))
}

impl Inputs {
    /// Begins a new listing of each of `roots`.
    pub fn reset_roots<'a>(&mut self, roots: impl Iterator<Item = &'a PathBuf>) {
        self.0.extend(roots.map(|root| (root.clone(), BTreeSet::new())));
    }

    /// Enters each of `paths` in the listings of the roots above it.
    pub fn add_paths<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) {
        for path in paths {
            for root in path.ancestors() {
                if let Some(listing) = self.0.get_mut(root) {
                    listing.insert(hash_below(root, path));
                }
            }
        }
    }

    /// Forgets the roots at or below `path`.
    pub fn remove_roots(&mut self, path: &Path) {
        self.0.retain(|root, _| !root.starts_with(path));
    }

    pub fn merge(&mut self, other: Self) {
        for (root, listing) in other.0 {
            self.0.entry(root).or_default().extend(listing);
        }
    }

    pub fn to_stored(&self) -> StoredInputs {
        let encode = |(root, listing): (&PathBuf, &BTreeSet<u64>)| {
            (encode_path(root), listing.iter().copied().collect())
        };
        self.0.iter().map(encode).collect()
    }

    /// The images below the roots that no listing has, in order of path.
    pub fn find_added(&self, progress: &dyn Progress) -> Result<Vec<PathBuf>> {
        let is_listed = |path: &Path| {
            let has_path =
                |root| self.0.get(root).is_some_and(|it| it.contains(&hash_below(root, path)));
            path.ancestors().any(has_path)
        };
        let mut paths = self.list_images(progress)?;
        paths.retain(|path| !is_listed(path));
        Ok(paths)
    }

    /// The images that are below the roots now. A root may be gone.
    fn list_images(&self, progress: &dyn Progress) -> Result<Vec<PathBuf>> {
        let roots: Vec<PathBuf> = self.0.keys().cloned().collect();
        let sources = Dataset::search(&[], &roots, progress)?.sources.into_iter();
        Ok(sources.map(|source| source.path).filter(|path| !self.0.contains_key(path)).collect())
    }
}

impl Snapshot {
    /// Its inputs as they are stored, or as far as they can be inferred if they are not.
    pub(crate) fn load_inputs(&self, progress: &dyn Progress) -> Result<Inputs> {
        let Some(bytes) = self.index.verified_attachment(INPUTS)? else {
            return self.infer_inputs(progress);
        };
        let stored = rkyv::from_bytes::<StoredInputs, Failure>(bytes);
        let entries = self.entries()?;
        let mut inputs = Inputs::default();
        for (root, listing) in stored.map_err(|_| catalog_error(&self.index))? {
            let root = root.into_path_buf_lossy();
            let moved = self.catalog.moved.as_ref().and_then(|moved| moved.apply(&root));
            let moved = moved.filter(|moved| entries.iter().any(|it| it.path.starts_with(moved)));
            inputs.0.entry(moved.unwrap_or(root)).or_default().extend(listing);
        }
        Ok(inputs)
    }

    /// The inputs of an index that stores none. A directory counts as a root if the index has all that it
    /// held at the last commit, and its listing is what it held then.
    fn infer_inputs(&self, progress: &dyn Progress) -> Result<Inputs> {
        let manifest = fs::metadata(self.index.path().join("patchdex.manifest"));
        let commit_time = nanoseconds(manifest.and_then(|manifest| manifest.modified()).ok());
        let is_old_file = |path: &Path| {
            find_containing_file(path)
                .is_some_and(|(_, file)| get_change_time(&file) <= commit_time)
        };
        let unread = self.stored_skip_report()?.unread;
        let images =
            self.entries()?.iter().filter(|it| it.file_id.has_file() && it.grid().is_some());
        let known = images.map(|entry| entry.path()).chain(unread.iter().map(|file| &*file.path));
        let known: HashSet<&Path> = known.filter(|path| path.is_absolute()).collect();
        let mut directories: HashSet<&Path> =
            known.iter().flat_map(|path| path.ancestors().skip(1)).collect();

        let was_omitted = |child: &fs::DirEntry| {
            let path = child.path();
            let is_known = known.contains(&*path) || directories.contains(&*path);
            let below =
                WalkDir::new(&path).into_iter().filter_entry(|it| !is_hidden(it.file_name()));
            !is_known
                && below.flatten().enumerate().any(|(count, file)| {
                    count == MAX_SEARCHED_FILES
                        || (may_hold_images(file.path()) && is_old_file(file.path()))
                })
        };
        let common_parent = find_common_parent(&known);
        let is_partial = |directory: &&Path| {
            !directory.starts_with(common_parent)
                || !directory.exists()
                || directory.read_dir().into_iter().flatten().flatten().any(|it| was_omitted(&it))
        };
        let partial: Vec<&Path> = directories.iter().copied().filter(is_partial).collect();
        for directory in partial.into_iter().flat_map(Path::ancestors) {
            directories.remove(directory);
        }
        let is_root =
            |path: &&&Path| path.parent().is_none_or(|parent| !directories.contains(parent));
        let roots = directories.iter().filter(is_root);
        let mut inputs = Inputs(roots.map(|root| (root.into(), BTreeSet::new())).collect());
        let found = inputs.list_images(progress)?;
        inputs.add_paths(found.iter().map(|path| &**path).filter(|path| is_old_file(path)));
        inputs.add_paths(known.into_iter());
        Ok(inputs)
    }
}

/// The deepest directory that is above all `paths`.
fn find_common_parent<'a>(paths: &HashSet<&'a Path>) -> &'a Path {
    let mut parents = paths.iter().take(1).flat_map(|path| path.ancestors().skip(1));
    parents
        .find(|parent| paths.iter().all(|path| path.starts_with(parent)))
        .unwrap_or(Path::new(""))
}
