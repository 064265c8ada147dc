//! The options that several subcommands share.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::usage::UsageError;
use crate::collection::load_model;
use crate::error::{At, FileError};
use crate::index::Index;
use crate::photo::{Reading, Source, ValueRange};
use crate::support::files;
use crate::{Collection, Dataset, Error, Model, Photo, Progress, Result};

// How photos are read.
#[derive(clap::Args)]
pub(super) struct Limit {
    /// The most pixels that a photo may have
    #[arg(long, value_name = "N", default_value_t = Photo::MAX_PIXELS)]
    pub max_pixels: u64,
    /// The values that are black and white in deep images [default: the index's, or each image's own]
    #[arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true)]
    pub range: Option<ValueRange>,
}

impl Limit {
    /// The same for queries of `collection`, which are read with its range unless another is given.
    pub fn for_queries(&self, collection: &Collection) -> Self {
        Self { range: self.range.or(collection.range()), ..*self }
    }

    pub fn dataset(
        &self,
        paths: impl IntoIterator<Item: AsRef<Path>>,
        progress: &dyn Progress,
    ) -> Result<Dataset> {
        let Self { max_pixels, range } = *self;
        let dataset = Dataset { max_pixels, range, ..Dataset::find_with(paths, progress)? };
        // Skipping a model as a bad photo would let the command go on with another.
        let is_model = |source: &&Source| files::has_extension(&source.path, &["safetensors"]);
        if let Some(model) = dataset.sources.iter().find(is_model) {
            return Err(UsageError::ModelAsPhoto(model.path.clone()).into());
        }
        Ok(dataset)
    }

    /// The photos of `paths` in the order given, and those of each one in order of name.
    pub fn dataset_in_order(&self, paths: &[PathBuf], progress: &dyn Progress) -> Result<Dataset> {
        let mut sources = Vec::new();
        for path in paths {
            sources.extend(self.dataset([path], progress)?.sources);
        }
        let Self { max_pixels, range } = *self;
        Ok(Dataset { sources, max_pixels, range, passed_over: Default::default() })
    }

    pub fn photo(&self, path: &Path) -> Result<Photo> {
        Source::at(path)?.load(Reading { max_pixels: self.max_pixels, range: self.range })
    }
}

#[derive(clap::Args)]
pub(super) struct ModelChoice {
    /// `search`, `paper`, a model file, or an index whose model to use [default: search]
    #[arg(long, value_name = "M")]
    pub model: Option<PathBuf>,
}

impl ModelChoice {
    pub fn chosen(&self) -> Result<Option<Model>> {
        self.model.as_deref().map(load_model).transpose()
    }

    pub fn open(&self) -> Result<Model> {
        Ok(self.chosen()?.unwrap_or_default())
    }
}

/// Opens the collection at `index`, which the user may have swapped with one of the `others`.
pub(super) fn open_index(index: &Path, others: &[PathBuf]) -> Result<Collection> {
    match others.iter().find(|other| Index::exists(other) && !Index::exists(index)) {
        Some(other) => Err(UsageError::IndexNotFirst(other.clone()).into()),
        None => Collection::open(index),
    }
}

/// Fails if `output` is one of the files that `dataset` or `others` name.
pub(super) fn check_output<'a>(
    output: &Path,
    dataset: &'a Dataset,
    others: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    files::check_output(output, dataset.sources.iter().map(|source| &source.path).chain(others))
}

/// Fails unless `output`, if there is one, has this `extension` and is none of the `inputs`. The
/// name keeps a slip of the shell from putting the output in place of a photo.
pub(super) fn check_named(
    output: Option<&Path>,
    extension: &'static str,
    inputs: impl IntoIterator<Item: AsRef<Path>>,
) -> Result<()> {
    let Some(output) = output else { return Ok(()) };
    if !files::has_extension(output, &[extension]) {
        return Err(Error::file(output, FileError::WrongExtension { expected: extension }));
    }
    files::check_output(output, inputs)
}

/// The paths in the file `list`, or on standard input for `-`: one to a line, or ended by NUL.
pub(super) fn read_list(list: &Path) -> Result<Vec<PathBuf>> {
    let source: Box<dyn Read> = if list == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(std::fs::File::open(list).at(list)?)
    };
    // With a byte-order mark it is text in that encoding; without, names are taken as they are.
    let mut reader = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(source);
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).at(list)?;
    let is_filled = |name: &&[u8]| !name.trim().is_empty();
    if bytes.contains(&0) {
        let names = bytes.split_str("\0").filter(is_filled);
        Ok(names.map(|name| name.to_path_lossy().into()).collect())
    } else {
        let lines = bytes.split(|byte| b"\r\n".contains(byte)).filter(is_filled);
        Ok(lines.map(listed_path).collect())
    }
}

/// The path on one line: as it stands if that exists, or else without the spaces, quotes and
/// backslashes that Windows and spreadsheets add.
fn listed_path(line: &[u8]) -> PathBuf {
    let exact = line.to_path_lossy();
    if exact.symlink_metadata().is_ok() {
        return exact.into();
    }
    let line = line.trim();
    let bare =
        [b"\"", b"'"].iter().find_map(|quote| line.strip_prefix(*quote)?.strip_suffix(*quote));
    bare.unwrap_or(line).replace("\\", "/").to_path_lossy().into()
}
