//! Finding the images that the paths in a user's table mean.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use twox_hash::XxHash3_64;

use super::labels::SetLabels;
use crate::Result;
use crate::support::{files, paths};

pub(super) struct PathResolver<'a> {
    sets: &'a [SetLabels<'a>],
    paths: &'a [&'a Path],
    /// The images of each path. That of a stack has all its pages.
    by_path: HashMap<&'a Path, Vec<usize>>,
    /// The working directory, and the table's.
    bases: [PathBuf; 2],
    /// The images whose files have each size, until they are moved to `by_hash`.
    by_size: Option<HashMap<u64, Vec<usize>>>,
    by_hash: HashMap<u64, Vec<usize>>,
}

fn get_size(path: &Path) -> Option<u64> {
    Some(path.metadata().ok().filter(|metadata| metadata.is_file())?.len())
}

fn hash_file(path: &Path) -> Option<u64> {
    Some(XxHash3_64::oneshot(&files::map(path).ok()?))
}

impl<'a> PathResolver<'a> {
    /// A resolver for the file `table`, among the images of `sets`, which have these `paths`.
    pub fn new(sets: &'a [SetLabels<'a>], paths: &'a [&'a Path], table: &Path) -> Result<Self> {
        let mut by_path: HashMap<&Path, Vec<usize>> = HashMap::new();
        for (index, (&path, file)) in
            paths.iter().zip(sets.iter().flat_map(SetLabels::list_files)).enumerate()
        {
            by_path.entry(path).or_default().push(index);
            if file.path != path {
                by_path.entry(&file.path).or_default().push(index);
            }
        }
        let bases = [paths::absolute(Path::new("."))?, paths::absolute(table)?.with_file_name("")];
        Ok(Self { sets, paths, by_path, bases, by_size: None, by_hash: HashMap::new() })
    }

    /// The images that `name` certainly means: that at its path; else the copies of the file there, as a split
    /// writes them; or else the only one whose path ends in it.
    pub fn find_images(&mut self, name: &str) -> Vec<usize> {
        let normalized = name.replace('\\', "/");
        let spellings = [name, &normalized].map(Path::new);
        let joined = spellings
            .iter()
            .flat_map(|name| self.bases.iter().map(|base| paths::extend(base.clone(), name)));
        let candidates: Vec<PathBuf> = joined.chain([name.into()]).collect();
        if let Some(images) = candidates.iter().find_map(|path| self.by_path.get(&**path)) {
            return images.clone();
        }
        if let Some((path, size)) = candidates.iter().find_map(|path| Some((path, get_size(path)?)))
        {
            return self.find_copies(path, size);
        }
        let suffix = spellings[1].strip_prefix(".").unwrap_or(spellings[1]);
        let found: Vec<usize> = self
            .find_namesakes(name)
            .filter(|&index| self.paths[index].ends_with(suffix))
            .collect();
        if found.len() == 1 { found } else { Vec::new() }
    }

    /// The images of each set whose paths end most like `name`, which may lack its extension.
    pub fn find_namesakes(&self, name: &str) -> impl Iterator<Item = usize> {
        let files = self.sets.iter().flat_map(|set| set.dataset.find_images(name, &self.bases[1]));
        files.filter_map(|file| self.by_path.get(&*file.path)).flatten().copied()
    }

    /// The images whose files have the content of `path`, which has `size` bytes. Of several, those with its name.
    fn find_copies(&mut self, path: &Path, size: u64) -> Vec<usize> {
        let by_size = self.by_size.get_or_insert_with(|| {
            let mut by_size: HashMap<u64, Vec<usize>> = HashMap::new();
            for (index, size) in self
                .paths
                .iter()
                .enumerate()
                .filter_map(|(index, path)| Some((index, get_size(path)?)))
            {
                by_size.entry(size).or_default().push(index);
            }
            by_size
        });
        for index in by_size.remove(&size).unwrap_or_default() {
            if let Some(hash) = hash_file(self.paths[index]) {
                self.by_hash.entry(hash).or_default().push(index);
            }
        }
        let mut copies =
            hash_file(path).and_then(|hash| self.by_hash.get(&hash)).cloned().unwrap_or_default();
        let has_name = |&index: &usize| self.paths[index].file_name() == path.file_name();
        if copies.iter().any(has_name) {
            copies.retain(has_name);
        }
        copies
    }
}
