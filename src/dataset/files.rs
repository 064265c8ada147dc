//! The files of a dataset, including the members of its tar files, and the role of each.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::words::{self, SplitName};
use super::{LabeledDataset, OmissionReason};
use crate::error::{At, DatasetError};
use crate::photo::is_hidden;
use crate::support::files::has_extension;
use crate::{Progress, Result};

const TAR_BLOCK_BYTES: u64 = 512;
/// Extensions of the companions that are labels. Others, such as a video or a camera's raw file, are never deleted.
const LABEL_EXTENSIONS: [&str; 9] =
    ["txt", "xml", "json", "csv", "cls", "caption", "pts", "npy", "mat"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// An image that is compared. A TIFF stack is one file.
    Image,
    /// An image that is the label of another.
    Mask,
    /// Any other file that belongs to one sample.
    Companion,
    /// A file of records, or YOLO's description of the dataset.
    Table,
    /// A file that holds images.
    Container,
    /// A file about a whole directory, such as a licence or a list of classes.
    Shared,
    /// A file that a split does not write.
    Omitted,
    /// A file that no stage has claimed.
    Unclaimed,
}

pub(crate) struct File {
    pub path: PathBuf,
    /// Its path below a set of a new split.
    pub relative_path: PathBuf,
    /// The side of an earlier split that a directory on its path names.
    pub split: Option<SplitName>,
    pub role: Role,
    pub sample: Option<usize>,
    /// The index of the outermost file that holds it.
    pub container: Option<usize>,
    pub member: Option<Box<TarMember>>,
}

/// The byte ranges of a member in its tar file.
pub(crate) struct TarMember {
    /// Its headers, data and padding.
    pub blocks: Range<u64>,
    data: Range<u64>,
}

impl File {
    pub fn get_name(&self) -> Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    pub fn get_stem(&self) -> Cow<'_, str> {
        self.path.file_stem().unwrap_or_default().to_string_lossy()
    }

    pub fn get_extension(&self) -> String {
        self.path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
    }

    pub fn get_directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn get_relative_directory(&self) -> &Path {
        self.relative_path.parent().unwrap_or(Path::new(""))
    }

    /// Whether it is a label of its sample, which has no use without the image.
    pub fn is_label(&self) -> bool {
        self.role == Role::Mask
            || (self.role == Role::Companion && has_extension(&self.path, &LABEL_EXTENSIONS))
    }

    pub(super) fn is_in_label_directory(&self) -> bool {
        words::has_label_word(&self.get_relative_directory().to_string_lossy())
    }
}

/// The file that holds the image at `path`: its stack, if it is a page.
fn get_image_file(path: &Path) -> &Path {
    let is_page = |stack: &&Path| {
        has_extension(stack, &["tif", "tiff"]) && path.extension().is_none() && !stack.is_dir()
    };
    path.parent().filter(is_page).unwrap_or(path)
}

impl LabeledDataset {
    /// Lists `images` and the other files below `roots`. Unless the images are all of those that `roots`
    /// hold (`is_complete`), it enters only the directories of images and those named as labels.
    pub(super) fn list_files(
        &mut self,
        roots: &[PathBuf],
        images: &[&Path],
        is_complete: bool,
        progress: &dyn Progress,
    ) -> Result<()> {
        let mut indices: HashMap<PathBuf, usize> = HashMap::new();
        for path in images {
            // An array that is not read as images may be a label.
            let is_array = has_extension(path, &["npy", "npz", "h5", "hdf5"]);
            let role = if is_array { Role::Unclaimed } else { Role::Image };
            let file = self.add_file(&mut indices, get_image_file(path), role);
            self.image_files.push(file);
        }
        let parents: HashSet<&Path> = images.iter().filter_map(|path| path.parent()).collect();
        let ancestors: HashSet<&Path> = parents.into_iter().flat_map(Path::ancestors).collect();
        let is_entered = |entry: &DirEntry| {
            let rest = entry.path().ancestors().take_while(|path| !ancestors.contains(path));
            let outermost = rest.last().and_then(Path::file_name);
            is_complete
                || !entry.file_type().is_dir()
                || outermost.is_none_or(|name| words::has_label_word(&name.to_string_lossy()))
        };
        for root in roots.iter().filter(|root| root.is_absolute()) {
            let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
            let mut walk = walk.filter_entry(is_entered);
            while let Some(entry) = walk.next() {
                progress.tick(0)?;
                match entry {
                    Err(error) => {
                        self.omit(error.path().unwrap_or(root), OmissionReason::Unreadable)
                    }
                    Ok(entry) if entry.depth() > 0 && is_hidden(entry.file_name()) => {
                        self.omit(entry.path(), OmissionReason::Hidden);
                        if entry.file_type().is_dir() {
                            walk.skip_current_dir();
                        }
                    }
                    Ok(entry) if entry.file_type().is_dir() => {}
                    Ok(entry) if !entry.file_type().is_file() => {
                        self.omit(entry.path(), OmissionReason::Unreadable)
                    }
                    Ok(entry) => {
                        let index = self.add_file(&mut indices, entry.path(), Role::Unclaimed);
                        if ancestors.contains(entry.path())
                            && !has_extension(entry.path(), &["tif", "tiff"])
                        {
                            self.files[index].role = Role::Container;
                        }
                    }
                }
            }
        }
        let containers: Vec<usize> = self.select_files(Role::Container).collect();
        for &archive in &containers {
            let path = self.files[archive].path.clone();
            if has_extension(&path, &["tar"]) {
                let outcome = self.list_members(&mut indices, &path, progress);
                self.record_problem(outcome)?;
            }
        }
        let containers: HashMap<PathBuf, usize> =
            containers.into_iter().map(|index| (self.files[index].path.clone(), index)).collect();
        for file in self.files.iter_mut().filter(|_| !containers.is_empty()) {
            let mut ancestors = file.path.ancestors().skip(1);
            file.container = ancestors.find_map(|path| containers.get(path)).copied();
        }
        Ok(())
    }

    /// The index of the file at `path`, which is added with `role` if it is new.
    fn add_file(
        &mut self,
        indices: &mut HashMap<PathBuf, usize>,
        path: &Path,
        role: Role,
    ) -> usize {
        *indices.entry(path.into()).or_insert_with(|| {
            self.files.push(File {
                path: path.into(),
                relative_path: PathBuf::new(),
                split: None,
                role,
                sample: None,
                container: None,
                member: None,
            });
            self.files.len() - 1
        })
    }

    fn list_members(
        &mut self,
        indices: &mut HashMap<PathBuf, usize>,
        path: &Path,
        progress: &dyn Progress,
    ) -> Result<()> {
        let mut archive = tar::Archive::new(fs::File::open(path).at(path)?);
        let mut start = 0;
        for entry in archive.entries_with_seek().at(path)? {
            progress.tick(0)?;
            let entry = entry.at(path)?;
            let data = entry.raw_file_position()..entry.raw_file_position() + entry.size();
            let blocks = start..data.end.next_multiple_of(TAR_BLOCK_BYTES);
            start = blocks.end;
            let name = entry.path().at(path)?;
            let parts = name.iter().filter(|part| ![".", "..", "/"].iter().any(|own| part == own));
            let member_path = path.join(parts.clone().collect::<PathBuf>());
            if entry.header().entry_type().is_dir() {
                continue;
            }
            if parts.clone().any(is_hidden) {
                self.omit(&member_path, OmissionReason::Hidden);
                continue;
            }
            let index = self.add_file(indices, &member_path, Role::Unclaimed);
            let member =
                entry.header().entry_type().is_file().then_some(TarMember { blocks, data });
            if std::mem::replace(&mut self.files[index].member, member.map(Box::new)).is_some() {
                self.problems.push(DatasetError::RepeatedMember { path: member_path }.into());
            }
        }
        Ok(())
    }

    /// A reader of `range` of the file at `path`.
    pub(super) fn open_range(path: &Path, range: &Range<u64>) -> Result<io::Take<fs::File>> {
        let mut file = fs::File::open(path).at(path)?;
        file.seek(SeekFrom::Start(range.start)).at(path)?;
        Ok(file.take(range.end - range.start))
    }

    fn open_file(&self, index: usize) -> Result<io::Take<fs::File>> {
        let file = &self.files[index];
        match (file.container, &file.member) {
            (Some(archive), Some(member)) => {
                Self::open_range(&self.files[archive].path, &member.data)
            }
            _ => Self::open_range(&file.path, &(0..file.path.metadata().at(&file.path)?.len())),
        }
    }

    pub(super) fn read_bytes(&self, index: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open_file(index)?.read_to_end(&mut bytes).at(&self.files[index].path)?;
        Ok(bytes)
    }

    /// Up to `max_bytes` of the file at `index`, which a byte-order mark has transcoded to UTF-8.
    pub(super) fn read_text(&self, index: usize, max_bytes: u64) -> Result<Vec<u8>> {
        let (file, reader) = (&self.files[index], self.open_file(index)?);
        let mut text = Vec::with_capacity(reader.limit().min(max_bytes) as usize + 1);
        let mut builder = encoding_rs_io::DecodeReaderBytesBuilder::new();
        let mut decoder = builder.strip_bom(true).build(reader.take(max_bytes));
        decoder.read_to_end(&mut text).at(&file.path)?;
        Ok(text)
    }
}
