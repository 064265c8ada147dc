//! Telling which files an index holds already, whatever their names and times are now.
//!
//! 1. A file that has its entry's fingerprint is unchanged. The other files and entries are *unmatched*.
//! 2. An unmatched file is hashed if it has the size of an entry that has lost its file.
//! 3. An equal hash gives it that entry, with its ids: the one of its own path if it was only touched,
//!    or that of another path if it has moved.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::update::Update;
use crate::photo::{Finder, HashInput, Source, find_containing_file};
use crate::snapshot::Entry;
use crate::snapshot::catalog::collect_ids;
use crate::{Photo, Progress, Result};

/// Threads hash within so many neighbouring files, which share their row groups.
const FILES_PER_BATCH: usize = 64;

/// The numbers of the entries of each path. An array may have several, and the first speaks for all.
type ByPath<'a> = HashMap<&'a Path, Vec<usize>>;

fn index_by_path(entries: &[Entry]) -> ByPath<'_> {
    let mut numbers = ByPath::with_capacity(entries.len());
    for (number, entry) in entries.iter().enumerate() {
        numbers.entry(&entry.path).or_default().push(number);
    }
    numbers
}

/// A file that is not known by its fingerprint.
struct UnmatchedFile<'a> {
    source: &'a Source,
    input: HashInput,
}

struct HashedFile<'a> {
    source: &'a Source,
    hash: u64,
}

/// A file, and the numbers of the entries that were made from its bytes.
struct Match<'a> {
    source: &'a Source,
    numbers: Vec<usize>,
}

/// Gives entries the paths and fingerprints that their files have among `arrays` and `photos`, and returns
/// how many files have a new path.
pub(super) fn reconcile(
    update: &mut Update,
    arrays: &[Source],
    photos: &[Source],
    progress: &dyn Progress,
) -> Result<u64> {
    let entries = &update.catalog.entries;
    let mut unmatched = index_by_path(entries);
    let mut files = match_by_fingerprint(entries, &mut unmatched, arrays, photos);
    let mut replaced = find_replaced_stacks(&unmatched, &files);
    retain_comparable(entries, &mut unmatched, &mut files);
    let matches = match_by_hash(entries, unmatched, &hash_files(&files, progress)?);

    let new_paths: Vec<&Path> = matches
        .iter()
        .filter(|found| entries[found.numbers[0]].path != found.source.path)
        .map(|found| &*found.source.path)
        .collect();
    if !new_paths.is_empty() {
        // A file that has moved replaces what was at its new path, unless that has moved too.
        let numbers = index_by_path(entries);
        replaced.extend(new_paths.iter().filter_map(|path| numbers.get(path)).flatten());
    }
    let moved = new_paths.len() as u64;
    for Match { source, numbers } in matches {
        for number in numbers {
            replaced.remove(&number);
            let entry = &mut update.catalog.entries[number];
            entry.path = PathBuf::from(&source.path);
            entry.file_id.fingerprint = Some(source.fingerprint);
        }
    }
    update.remove(&collect_ids(replaced.into_iter().map(|number| &update.catalog.entries[number])));
    Ok(moved)
}

/// Takes the entries of unchanged files out of `unmatched`, and returns the other files that exist.
fn match_by_fingerprint<'a>(
    entries: &[Entry],
    unmatched: &mut ByPath,
    arrays: &'a [Source],
    photos: &'a [Source],
) -> Vec<UnmatchedFile<'a>> {
    let mut files = Vec::new();
    let image = HashInput::Image { max_pixels: Photo::MAX_PIXELS };
    for (sources, input) in [(arrays, HashInput::Array), (photos, image)] {
        for source in sources {
            let numbers = unmatched.get(&*source.path);
            if numbers.is_some_and(|numbers| entries[numbers[0]].file_id.is_current(source)) {
                unmatched.remove(&*source.path);
            } else if source.is_present() {
                files.push(UnmatchedFile { source, input });
            }
        }
    }
    files
}

/// The entries of stacks that were indexed by their first page alone. They give way to their pages.
fn find_replaced_stacks(unmatched: &ByPath, files: &[UnmatchedFile]) -> HashSet<usize> {
    let pages = files.iter().filter(|file| file.source.is_page());
    let stacks: HashSet<&Path> = pages.filter_map(|page| page.source.path.parent()).collect();
    stacks.into_iter().filter_map(|stack| unmatched.get(stack)).flatten().copied().collect()
}

/// Keeps only the entries that have lost their files, and of both sides only what has a size that
/// the other side has too.
fn retain_comparable(entries: &[Entry], unmatched: &mut ByPath, files: &mut Vec<UnmatchedFile>) {
    let file_sizes: HashSet<u64> = files.iter().map(|file| file.source.size()).collect();
    unmatched.retain(|path, numbers| {
        let id = entries[numbers[0]].file_id;
        let is_unchanged =
            || find_containing_file(path).is_some_and(|(_, file)| id.matches_metadata(path, &file));
        id.has_file() && file_sizes.contains(&id.get_size()) && !is_unchanged()
    });
    let entry_sizes: HashSet<u64> =
        unmatched.values().map(|numbers| entries[numbers[0]].file_id.get_size()).collect();
    files.retain(|file| entry_sizes.contains(&file.source.size()));
}

/// A file that cannot be read is left out. It is reported when it is encoded.
fn hash_files<'a>(
    files: &[UnmatchedFile<'a>],
    progress: &dyn Progress,
) -> Result<Vec<HashedFile<'a>>> {
    let mut hashed = Vec::new();
    if !files.is_empty() {
        progress.stage("Comparing files", files.len() as u64);
    }
    for batch in files.chunks(FILES_PER_BATCH) {
        hashed.par_extend(batch.par_iter().filter_map(|&UnmatchedFile { source, input }| {
            Some(HashedFile { source, hash: input.compute_hash(source).ok()? })
        }));
        progress.tick(batch.len() as u64)?;
    }
    Ok(hashed)
}

/// The `unmatched` entries that each of the `files` has the bytes of: its own, or else another path's.
fn match_by_hash<'a>(
    entries: &[Entry],
    mut unmatched: ByPath,
    files: &[HashedFile<'a>],
) -> Vec<Match<'a>> {
    let hash_of = |numbers: &[usize]| entries[numbers[0]].file_id.hash;
    let mut matches = Vec::new();
    let mut maybe_moved = Vec::new();
    for file in files {
        let path = &*file.source.path;
        let is_same =
            unmatched.get(path).is_some_and(|numbers| hash_of(numbers) == Some(file.hash));
        if is_same && let Some(numbers) = unmatched.remove(path) {
            matches.push(Match { source: file.source, numbers });
        } else {
            maybe_moved.push(file);
        }
    }

    // Entries with equal bytes are given out in order of id.
    let mut remaining: Vec<Vec<usize>> = unmatched.into_values().collect();
    remaining.sort_unstable();
    let mut by_hash: HashMap<Option<u64>, VecDeque<Vec<usize>>> = HashMap::new();
    for numbers in remaining {
        by_hash.entry(hash_of(&numbers)).or_default().push_back(numbers);
    }
    let finder = Finder::default();
    // A file that was only touched keeps its entry, and its copy is a new photo.
    let is_file_missing = |entry: &Entry| {
        let source = finder.at(&entry.path).ok();
        source.and_then(|source| entry.file_id.matches_content(&source, entry.get_hash_input()))
            != Some(true)
    };
    for file in maybe_moved {
        let equal = by_hash.entry(Some(file.hash)).or_default();
        while let Some(numbers) = equal.pop_front() {
            if is_file_missing(&entries[numbers[0]]) {
                matches.push(Match { source: file.source, numbers });
                break;
            }
        }
    }
    matches
}
