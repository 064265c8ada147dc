//! Files that hold many photos: archives, TIFF stacks, Parquet tables and arrays. Each is read in
//! place, and is a directory to the user: `shard.tar/0001.jpg`, `stack.tif/3`, `train.parquet/17`.

mod archive;
mod format;
mod location;
mod parquet;
mod recent;
mod stack;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::archive::Member;
pub(crate) use self::format::may_hold_images;
use self::format::{Format, detect_format};
pub(super) use self::location::Location;
pub(super) use self::parquet::Column;
pub(super) use self::stack::Stack;
pub(crate) use self::stack::image_shape;
use self::stack::may_be_images;
use super::source::Content;
use super::{Counts, Fault, FileFingerprint, Source, add_counts, decode, kinds};
use crate::photo::npy::Npy;
use crate::support::files::has_extension;

/// Containers may lie this deep in each other. ImageNet's lie two deep.
const MAX_DEPTH: usize = 6;
/// The most photos that one file may hold.
const MAX_PHOTOS: usize = 50_000_000;
/// The archives in a file may unpack to this many times its size, and this many bytes more.
const MAX_GROWTH: u64 = 100;
const SPARE_BYTES: u64 = 1 << 30;
/// The bytes at the start of a `.npy` file that hold its header.
const ARRAY_HEADER_BYTES: u64 = 1 << 16;

/// How a file was come upon.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// The user named it, so it is taken for a photo whatever it holds.
    Named,
    /// It lay in a directory or an archive.
    Found,
}

/// The photos in some files, and what else was there.
#[derive(Default)]
pub(super) struct Listing {
    pub sources: Vec<Source>,
    pub passed_over: Counts,
}

impl Listing {
    pub fn pass_over(&mut self, kind: &str) {
        *self.passed_over.entry(kind.into()).or_default() += 1;
    }

    pub fn join(mut self, other: Self) -> Self {
        self.sources.extend(other.sources);
        add_counts(&mut self.passed_over, &other.passed_over);
        self
    }

    /// Marks the sources from index `start` on as unread, if the `relative_path` of their file is hidden.
    pub fn exclude_if_hidden(&mut self, start: usize, relative_path: &Path) {
        if start < self.sources.len() && relative_path.iter().any(kinds::is_hidden) {
            for source in &mut self.sources[start..] {
                source.content = Content::Faulty(Fault::Hidden);
            }
        }
    }

    /// Adds the photos in one file.
    pub fn add_file(&mut self, path: PathBuf, fingerprint: FileFingerprint, origin: Origin) {
        let unpack_budget = fingerprint.size.saturating_mul(MAX_GROWTH).saturating_add(SPARE_BYTES);
        let location = Location::File(path.as_path().into());
        let mut lister = Lister { listing: self, version: fingerprint.version, unpack_budget };
        lister.add(path, fingerprint.size, location, 0, origin);
    }
}

/// The search of one file. A container that breaks off follows its photos as a faulty source.
struct Lister<'a> {
    listing: &'a mut Listing,
    /// The file's version stands for all that is in it.
    version: u64,
    /// The bytes that archives in it may still unpack to.
    unpack_budget: u64,
}

impl Lister<'_> {
    fn push(&mut self, path: PathBuf, size: u64, content: Content) {
        let fingerprint = FileFingerprint { size, version: self.version };
        self.listing.sources.push(Source { path, fingerprint, content });
    }

    fn add(&mut self, path: PathBuf, size: u64, location: Location, depth: usize, origin: Origin) {
        if let Err(fault) = self.add_by_format(&path, size, location, depth, origin) {
            self.listing.sources.push(Source::faulty(path, fault));
        }
    }

    fn add_by_format(
        &mut self,
        path: &Path,
        size: u64,
        location: Location,
        depth: usize,
        origin: Origin,
    ) -> Result<(), Fault> {
        match detect_format(path, size, &location)? {
            format @ (Format::Tar | Format::Zip) => {
                self.add_archive(path, size, location, depth, format, Origin::Found)
            }
            Format::Npz => self.add_archive(path, size, location, depth, Format::Zip, origin),
            Format::Npy => self.add_items(path, &location, depth, origin),
            Format::Parquet => self.add_cells(path, &location),
            Format::Tiff => self.add_pages(path, size, location),
            Format::Other if origin == Origin::Found => {
                self.listing.pass_over("other");
                Ok(())
            }
            Format::Image | Format::Other => {
                self.push(path.into(), size, Content::File(location));
                Ok(())
            }
        }
    }

    fn add_pages(&mut self, path: &Path, size: u64, location: Location) -> Result<(), Fault> {
        // What is wrong with a file is told when it is read.
        let pages = location.map().and_then(|bytes| decode::list_pages(bytes, MAX_PHOTOS));
        let decode::Pages { addresses, thumbnail_count } = pages.unwrap_or_default();
        (0..thumbnail_count).for_each(|_| self.listing.pass_over("thumbnail"));
        if addresses.len() <= 1 {
            self.push(path.into(), size, Content::File(location));
            return Ok(());
        }
        self.check_count(addresses.len())?;
        let stack = Arc::new(location);
        for (number, address) in addresses.into_iter().enumerate() {
            self.push(path.join(number.to_string()), 0, Content::Page(stack.clone(), address));
        }
        Ok(())
    }

    /// Its `.npy` members have the `array_origin`.
    fn add_archive(
        &mut self,
        path: &Path,
        size: u64,
        location: Location,
        depth: usize,
        format: Format,
        array_origin: Origin,
    ) -> Result<(), Fault> {
        if depth == MAX_DEPTH {
            let cause =
                format!("archives that lie more than {MAX_DEPTH} deep; unpack the outer ones");
            return Err(Fault::Unsupported(cause));
        }
        let over_budget = || {
            Fault::Unsupported(format!(
                "archives that unpack to over {MAX_GROWTH} times their file"
            ))
        };
        self.unpack_budget = self.unpack_budget.checked_sub(size).ok_or_else(over_budget)?;
        let (mut members, outcome) = archive::list_members(location, format == Format::Zip);
        rename_repeats(members.iter_mut().map(|member| &mut member.name));
        for Member { name, size, location } in members {
            self.check_count(1)?;
            let start = self.listing.sources.len();
            let origin = if has_extension(&name, &["npy"]) { array_origin } else { Origin::Found };
            match location {
                _ if name.iter().any(kinds::is_tool_data) => self.listing.pass_over("other"),
                Ok(location) => self.add(path.join(&name), size, location, depth + 1, origin),
                Err(fault)
                    if may_hold_images(&name) || (size > 0 && name.extension().is_none()) =>
                {
                    self.listing.sources.push(Source::faulty(path.join(&name), fault));
                }
                Err(_) => self.listing.pass_over("other"),
            }
            self.listing.exclude_if_hidden(start, &name);
        }
        outcome
    }

    fn add_cells(&mut self, path: &Path, location: &Location) -> Result<(), Fault> {
        let (columns, numeric_names) = decode::guarded(|| parquet::list_columns(location))?;
        let mut directories: Vec<PathBuf> = match &columns[..] {
            [_] => vec![path.into()],
            _ => columns.iter().map(|column| path.join(&column.name)).collect(),
        };
        rename_repeats(directories.iter_mut());
        if columns.is_empty() && numeric_names.is_empty() {
            self.listing.pass_over("other");
        }
        for name in numeric_names {
            let fault =
                Fault::Unsupported("a column of raw pixels; pass its images from Python".into());
            self.listing.sources.push(Source::faulty(path.join(name), fault));
        }
        for (column, directory) in columns.into_iter().map(Arc::new).zip(directories) {
            self.check_count(column.cells.len())?;
            for (index, &parquet::Cell { row, item }) in column.cells.iter().enumerate() {
                let name = if column.is_list { format!("{row}.{item}") } else { row.to_string() };
                self.push(directory.join(name), 0, Content::Cell(column.clone(), index));
            }
        }
        Ok(())
    }

    /// Only a named array is read, since one that is found may as well be a label or features.
    fn add_items(
        &mut self,
        path: &Path,
        location: &Location,
        depth: usize,
        origin: Origin,
    ) -> Result<(), Fault> {
        if origin == Origin::Found || depth > 0 {
            let mut head = Vec::new();
            location.read(ARRAY_HEADER_BYTES, &mut head)?;
            if Npy::new(head.into()).is_ok_and(|array| !may_be_images(&array)) {
                self.listing.pass_over("other");
                return Ok(());
            }
        }
        if origin == Origin::Found {
            return Err(Fault::Array);
        }
        let array = Npy::new(location.map()?).map_err(Fault::damaged)?;
        let stack = Arc::new(Stack::new(array)?);
        self.check_count(stack.len())?;
        for item in 0..stack.len() {
            self.push(path.join(item.to_string()), 0, Content::Item(stack.clone(), item));
        }
        Ok(())
    }

    fn check_count(&self, more: usize) -> Result<(), Fault> {
        if more > MAX_PHOTOS.saturating_sub(self.listing.sources.len()) {
            return Err(too_many_photos());
        }
        Ok(())
    }
}

fn too_many_photos() -> Fault {
    Fault::Unsupported(format!("over {MAX_PHOTOS} photos in one file; split it"))
}

/// Makes `names` distinct. The last of equal ones stays, since extraction would leave that file, and the
/// others are numbered in order: `frame~1.jpg`, `frame~2.jpg`, `frame.jpg`.
fn rename_repeats<'a>(names: impl DoubleEndedIterator<Item = &'a mut PathBuf>) {
    let mut taken = HashSet::new();
    let repeats: Vec<&mut PathBuf> =
        names.rev().filter(|name| !taken.insert((*name).clone())).collect();
    let mut counts: HashMap<PathBuf, usize> = HashMap::new();
    for name in repeats.into_iter().rev() {
        let original = name.clone();
        let count = counts.entry(original.clone()).or_default();
        while !taken.insert(name.clone()) {
            *count += 1;
            let mut file_name = original.file_stem().unwrap_or_default().to_owned();
            file_name.push(format!("~{count}"));
            *name = original
                .with_file_name(file_name)
                .with_added_extension(original.extension().unwrap_or_default());
        }
    }
}
