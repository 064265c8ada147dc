//! What the directories on a file's path mean: a root, a side of an earlier split, or a class.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::LabeledDataset;
use super::files::{File, Role};
use super::words::{self, SplitName};
use crate::support::files::has_extension;
use crate::support::paths::count_common_components;

/// The extensions of files that hold images, and so are directories on an image's path.
const CONTAINER_EXTENSIONS: [&str; 5] = ["tar", "zip", "parquet", "npy", "npz"];

/// The directories that may name an image's class.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClassDirectories {
    /// The path below a set of the outermost, which is the class to torchvision's `ImageFolder`.
    pub outer: PathBuf,
    /// The name of the innermost.
    pub inner: String,
}

fn is_role_name(name: &str) -> bool {
    words::is_generic(name) || words::has_label_word(name)
}

/// The deepest directory that holds all of `paths`.
pub(crate) fn find_common_directory<'a>(paths: impl Iterator<Item = &'a Path>) -> &'a Path {
    let shorten = |common: &'a Path, path: &'a Path| {
        common.ancestors().find(|ancestor| path.starts_with(ancestor)).unwrap_or(Path::new(""))
    };
    paths.map(|path| path.parent().unwrap_or(path)).reduce(shorten).unwrap_or(Path::new(""))
}

/// The split that each of the sibling directories `names` is a side of, with what remains of its name.
///
/// A word such as `train` may also name a class. It names a split if a sibling differs from it only in that
/// word, or if no sibling could be a class.
fn find_split_directories<'a>(
    names: &HashSet<&'a OsStr>,
    holds_images: impl Fn(&OsStr) -> bool,
) -> Vec<(&'a OsStr, SplitName, String)> {
    let mut candidates = Vec::new();
    let mut has_class = false;
    for &name in names {
        let text = name.to_string_lossy();
        match words::find_split_word(&text) {
            Some((split, word)) => candidates.push((name, split, words::remove_word(&text, word))),
            None => has_class |= holds_images(name) && !words::is_generic(&text),
        }
    }
    let mut splits: HashMap<String, HashSet<SplitName>> = HashMap::new();
    for (_, split, rest) in &candidates {
        splits.entry(rest.clone()).or_default().insert(*split);
    }
    candidates.retain(|(name, _, rest)| {
        let is_single_word = rest.is_empty();
        !has_extension(name.as_ref(), &CONTAINER_EXTENSIONS)
            && (splits[rest].len() > 1 || (is_role_name(rest) && !(has_class && is_single_word)))
    });
    candidates
}

impl LabeledDataset {
    /// Sets each file's `relative_path` and `split`.
    pub(super) fn resolve_relative_paths(&mut self, roots: &[PathBuf]) {
        let bases = self.select_bases(roots);
        let strip_base = |path: &'_ Path| {
            let base = path.ancestors().skip(1).find(|base| bases.contains(base));
            base.map_or(0, |base| base.iter().count())
        };
        let directories: HashSet<&Path> = self.files.iter().map(File::get_directory).collect();
        let mut children: HashMap<&Path, HashSet<&OsStr>> = HashMap::new();
        for path in directories.iter().flat_map(|directory| directory.ancestors()) {
            if let Some((parent, name)) = path.parent().zip(path.file_name()) {
                children.entry(parent).or_default().insert(name);
            }
        }
        let images = self.files.iter().filter(|file| file.role == Role::Image);
        let image_directories: HashSet<&Path> = images.map(File::get_directory).collect();
        let image_directories: HashSet<&Path> =
            image_directories.into_iter().flat_map(Path::ancestors).collect();
        let mut splits: HashMap<PathBuf, (SplitName, String)> = HashMap::new();
        for (parent, names) in &children {
            let holds_images = |name: &OsStr| image_directories.contains(&*parent.join(name));
            let found = find_split_directories(names, holds_images).into_iter();
            splits.extend(found.map(|(name, split, rest)| (parent.join(name), (split, rest))));
        }

        let mut resolved: HashMap<PathBuf, (PathBuf, Option<SplitName>)> = HashMap::new();
        for file in &mut self.files {
            let directory = file.get_directory();
            let (relative, split) = resolved.entry(directory.into()).or_insert_with(|| {
                let base_length = strip_base(&file.path);
                let mut path: PathBuf = directory.iter().take(base_length).collect();
                let (mut relative, mut split) = (PathBuf::new(), None);
                for name in directory.iter().skip(base_length) {
                    path.push(name);
                    // Below a split, `train` is a class.
                    match splits.get(&path).filter(|_| split.is_none()) {
                        Some((own, rest)) => {
                            split = Some(*own);
                            relative.extend((!rest.is_empty()).then_some(rest));
                        }
                        None => relative.push(name),
                    }
                }
                // Several roots may be the sides of a split themselves.
                let root = directory.iter().take(base_length).last().filter(|_| bases.len() > 1);
                let root_split =
                    root.and_then(|name| words::find_split_word(&name.to_string_lossy()));
                (relative, split.or(root_split.map(|(split, _)| split)))
            });
            file.relative_path = relative.join(file.path.file_name().unwrap_or_default());
            file.split = *split;
        }
    }

    /// The directories that paths are taken from. Several roots are merged if their subdirectories have
    /// names in common, and else keep their own names, which may be classes.
    fn select_bases<'a>(&self, roots: &'a [PathBuf]) -> HashSet<&'a Path> {
        let directories = || {
            roots.iter().map(|root| match root.parent() {
                Some(parent) if root.is_absolute() && root.is_file() => parent,
                _ => root,
            })
        };
        let bases: HashSet<&Path> = directories().collect();
        if bases.len() < 2 {
            return bases;
        }
        let mut owners: HashMap<&OsStr, HashSet<&Path>> = HashMap::new();
        let mut is_parallel = true;
        for file in self.files.iter().filter(|file| file.role == Role::Image) {
            let mut ancestors = file.get_directory().ancestors();
            let Some(root) = ancestors.find_map(|path| bases.get(path)) else { continue };
            match file.get_directory().iter().nth(root.iter().count()) {
                Some(name) => owners.entry(name).or_default().extend([*root]),
                None => is_parallel = false,
            }
        }
        // Roots that each have `train` and `test`, or `case1` and `case2`, may be classes all the same.
        let is_shared = |(name, roots): (&&OsStr, &HashSet<&Path>)| {
            roots.len() > 1 && words::find_split_word(&name.to_string_lossy()).is_none()
        };
        let has_role = |root: &&Path| {
            root.file_name().is_some_and(|name| words::has_label_word(&name.to_string_lossy()))
        };
        if is_parallel && owners.iter().any(is_shared) && !bases.iter().any(has_role) {
            return bases;
        }
        let first = directories().next().unwrap_or(Path::new(""));
        let holds_all = |path: &&Path| directories().all(|root| root.starts_with(path));
        first.ancestors().find(holds_all).into_iter().collect()
    }

    /// Sets each sample's `directories`.
    pub(super) fn find_class_directories(&mut self) {
        let images = || self.files.iter().filter(|file| file.role == Role::Image);
        let common = find_common_directory(images().map(|file| &*file.relative_path));
        let absolute_common = find_common_directory(images().map(|file| &*file.path));
        // A directory that wraps the whole dataset is no class, unless it holds every image directly.
        let is_flat = images().all(|file| file.get_directory() == absolute_common);
        let wrapper = if is_flat { common.parent().unwrap_or(common) } else { common };
        for sample in &mut self.samples {
            let directory = self.files[sample.files[0]].get_relative_directory();
            let depth = directory.iter().count() - count_common_components(directory, wrapper);
            let mut paths: Vec<&Path> = directory.ancestors().take(depth).collect();
            // The directories inside a Parquet file are its columns.
            paths.retain(|path| {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                !words::is_generic(&name)
                    && !has_extension(path, &CONTAINER_EXTENSIONS)
                    && !path.ancestors().any(|path| has_extension(path, &["parquet"]))
            });
            sample.directories = paths.first().zip(paths.last()).map(|(inner, outer)| {
                let inner = inner.file_name().unwrap_or_default().to_string_lossy().into();
                ClassDirectories { outer: outer.into(), inner }
            });
        }
    }
}
