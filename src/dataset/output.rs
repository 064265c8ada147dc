//! Writing the files of a new split.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use rayon::prelude::*;

use super::directories::find_common_directory;
use super::layout::append_to_stem;
use super::leftovers::is_legend_name;
use super::{LabeledDataset, Omission, OmissionReason, OutputLayout, Role};
use crate::error::{At, DatasetError, ensure};
use crate::support::files::{self, has_extension};
use crate::{Progress, Result};

const TAR_END_MARKER: [u8; 1024] = [0; 1024];
/// The bytes that are copied between two checks for cancellation.
const COPY_CHUNK_BYTES: u64 = 1 << 26;

#[derive(Clone, Copy)]
pub(crate) struct WriteOptions {
    /// Whether images are hard links, where the file system allows it.
    pub link: bool,
    pub are_folds: bool,
}

/// Creates the directory of `path`, and then the file by `create`.
fn create_file<'a, T>(path: &'a Path, create: impl FnOnce(&'a Path) -> io::Result<T>) -> Result<T> {
    fs::create_dir_all(files::parent(path)).and_then(|()| create(path)).at(path)
}

/// It never writes into a file that exists, which could be a link to one of the user's.
fn write_new(path: &Path, bytes: &[u8]) -> Result<()> {
    create_file(path, |path| fs::File::create_new(path)?.write_all(bytes))
}

/// `fs::copy` makes a reflink where the file system has them, on Linux and on macOS.
fn copy_new(from: &Path, to: &Path) -> Result<()> {
    create_file(to, |to| match to.symlink_metadata() {
        Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
        Err(_) => fs::copy(from, to).map(drop),
    })
}

impl LabeledDataset {
    /// Fails if a file lies in a container that cannot be written, or if a label cannot be assigned.
    pub fn check_writable(&mut self) -> Result<()> {
        for file in self.files.iter().filter(|file| file.role != Role::Omitted) {
            let Some(container) = file.container.map(|index| &self.files[index].path) else {
                continue;
            };
            let is_row = has_extension(container, &["parquet"]);
            let is_member = file.member.is_some() && file.role != Role::Table;
            ensure!(is_row || is_member, DatasetError::PackedFile { path: file.path.clone() });
        }
        self.problems.drain(..).next().map_or(Ok(()), Err)
    }

    /// The omissions of the scan, and those of the samples' files that are not `is_written` and of their
    /// records. `get_reason` tells why an image is not.
    pub fn list_omissions(
        &self,
        is_written: &[bool],
        get_reason: impl Fn(usize) -> OmissionReason,
    ) -> Vec<Omission> {
        let get_reason = |index: usize| {
            let file = &self.files[index];
            let first = file.sample.map(|sample| self.samples[sample].files[0]);
            first.map_or(OmissionReason::NoImage, |first| {
                get_reason(if file.role == Role::Image { index } else { first })
            })
        };
        let mut omissions = self.omissions.clone();
        for (index, file) in self.files.iter().enumerate() {
            if file.sample.is_some() && !is_written[index] {
                omissions.push(Omission {
                    path: file.path.clone(),
                    record: None,
                    reason: get_reason(index),
                });
            }
        }
        for table in self.tables.iter().filter(|table| self.files[table.file].role == Role::Table) {
            let images: BTreeSet<usize> =
                table.list_images().filter(|&image| !is_written[image]).collect();
            omissions.extend(images.into_iter().map(|image| Omission {
                path: self.files[table.file].path.clone(),
                record: Some(self.files[image].get_name().into()),
                reason: get_reason(image),
            }));
        }
        omissions
    }

    /// Writes the sets of `layouts` below the directory `root`.
    pub fn write_sets(
        &self,
        root: &Path,
        layouts: &[OutputLayout],
        options: WriteOptions,
        progress: &dyn Progress,
    ) -> Result<()> {
        progress.stage("Writing", layouts.iter().map(|layout| layout.paths.len() as u64).sum());
        for layout in layouts {
            let directory = root.join(layout.name);
            layout.write_tables(&directory, progress)?;
            layout.write_files(&directory, options.link, progress)?;
            layout.write_archives(&directory, progress)?;
        }
        if let Some(yolo) = &self.yolo {
            let sets: Vec<&str> =
                layouts.iter().filter(|own| !own.is_unlabeled).map(|own| own.name).collect();
            let images = self.samples.iter().filter(|sample| !sample.is_unlabeled);
            let directory = find_common_directory(
                images.map(|sample| &*self.files[sample.files[0]].relative_path),
            );
            for (name, text) in yolo.format(&sets, directory, options.are_folds)? {
                write_new(&root.join(name), text.as_bytes())?;
            }
        }
        self.write_shared_files(root, layouts, progress)
    }

    /// Writes each shared file to the sets that use its directory, or else once beside the sets.
    fn write_shared_files(
        &self,
        root: &Path,
        layouts: &[OutputLayout],
        progress: &dyn Progress,
    ) -> Result<()> {
        let mut sources: HashMap<PathBuf, usize> = HashMap::new();
        for index in self.select_files(Role::Shared) {
            progress.tick(0)?;
            let file = &self.files[index];
            let bytes = self.read_bytes(index)?;
            let mut relative_path = file.relative_path.clone();
            if let Some(container) = file.container {
                relative_path =
                    self.files[container].relative_path.with_file_name(file.get_name().as_ref());
            }
            // A Hugging Face card that lists the old files would make its loader look for them.
            if bytes.starts_with(b"---")
                && ["data_files:", "dataset_info:"].iter().any(|key| bytes.contains_str(key))
            {
                relative_path = append_to_stem(&relative_path, ".original");
            }
            let directory = relative_path.parent().unwrap_or(Path::new(""));
            let is_in_sets = file.split.is_some() || !directory.as_os_str().is_empty();
            let sets = layouts.iter().map(|layout| root.join(layout.name));
            let sets: Vec<PathBuf> =
                sets.filter(|set| is_in_sets && set.join(directory).is_dir()).collect();
            let bases = if sets.is_empty() { vec![root.to_owned()] } else { sets };
            for base in bases {
                let first = base.join(&relative_path);
                let numbered = (2..).map(|number| append_to_stem(&first, &format!("-{number}")));
                for path in [first.clone()].into_iter().chain(numbered) {
                    if path.symlink_metadata().is_err() {
                        write_new(&path, &bytes)?;
                        sources.insert(path, index);
                        break;
                    } else if fs::read(&path).is_ok_and(|known| known.lines().eq(bytes.lines())) {
                        break;
                    } else if let Some(&other) =
                        sources.get(&path).filter(|_| is_legend_name(&file.get_stem()))
                    {
                        let [path, other] =
                            [index, other].map(|index| self.files[index].path.clone());
                        return Err(DatasetError::DifferentClasses { path, other }.into());
                    }
                }
            }
        }
        Ok(())
    }
}

impl OutputLayout<'_> {
    fn write_files(&self, directory: &Path, link: bool, progress: &dyn Progress) -> Result<()> {
        let files = &self.dataset.files;
        self.paths.par_iter().try_for_each(|(&index, path)| {
            progress.tick(1)?;
            let file = &files[index];
            let Some(path) = path.as_ref().filter(|_| file.role != Role::Container) else {
                return Ok(());
            };
            let target = directory.join(path);
            let link_image = |target: &Path| fs::hard_link(fs::canonicalize(&file.path)?, target);
            if link && file.role == Role::Image && create_file(&target, link_image).is_ok() {
                return Ok(());
            }
            // VOC and LabelMe repeat the image's name in its label.
            let image = file.sample.map_or(index, |sample| self.dataset.samples[sample].files[0]);
            let new_name = self
                .get_path(image)
                .and_then(Path::file_name)
                .unwrap_or_default()
                .to_string_lossy();
            if has_extension(path, &["xml", "json"]) && new_name != files[image].get_name() {
                let bytes = fs::read(&file.path).at(&file.path)?;
                return write_new(&target, &bytes.replace(&*files[image].get_name(), &*new_name));
            }
            copy_new(&file.path, &target)
        })
    }

    /// Writes each tar file with those of its members that are in the set, in their order and with their headers.
    fn write_archives(&self, directory: &Path, progress: &dyn Progress) -> Result<()> {
        let files = &self.dataset.files;
        let mut archives: BTreeMap<usize, Vec<_>> = BTreeMap::new();
        for file in self.paths.keys().map(|&index| &files[index]) {
            if let Some((archive, member)) = file.container.zip(file.member.as_ref()) {
                archives.entry(archive).or_default().push(&member.blocks);
            }
        }
        archives.into_par_iter().try_for_each(|(archive, mut members)| {
            let path = directory.join(self.get_path(archive).unwrap_or(Path::new("")));
            let mut writer = BufWriter::new(create_file(&path, fs::File::create_new)?);
            members.sort_by_key(|blocks| blocks.start);
            for blocks in members {
                for start in blocks.clone().step_by(COPY_CHUNK_BYTES as usize) {
                    progress.tick(0)?;
                    let chunk = start..blocks.end.min(start + COPY_CHUNK_BYTES);
                    io::copy(
                        &mut LabeledDataset::open_range(&files[archive].path, &chunk)?,
                        &mut writer,
                    )
                    .at(&path)?;
                }
            }
            writer.write_all(&TAR_END_MARKER).and_then(|()| writer.flush()).at(&path)
        })
    }
}
