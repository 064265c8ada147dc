//! Reading files in place, and writing them whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use tempfile::NamedTempFile;

use super::temporary::TemporaryDirectory;
use crate::error::{At, FileError, ensure};
use crate::{Error, Result};

const WRITE_BUFFER_BYTES: usize = 1 << 18;

/// Maps a file into memory.
pub(crate) fn map(path: &Path) -> Result<Mmap> {
    File::open(path).and_then(|file| map_open(&file)).at(path)
}

pub(crate) fn map_open(file: &File) -> io::Result<Mmap> {
    // SAFETY: the map is only read. patchdex replaces files by renaming and never truncates one;
    // like every reader of mapped files, it relies on other programs not to do so meanwhile.
    unsafe { Mmap::map(file) }
}

/// The directory that holds `path`.
pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether `path` ends in one of the lower-case `extensions`, in any case.
pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|e| found.eq_ignore_ascii_case(e)))
}

/// Fails if writing `output` could not work, or would replace one of the `inputs`.
pub(crate) fn check_output(
    output: &Path,
    inputs: impl IntoIterator<Item: AsRef<Path>>,
) -> Result<()> {
    ensure!(parent(output).is_dir(), Error::file(output, FileError::MissingDirectory));
    if !output.exists() {
        return Ok(());
    }
    ensure!(output.is_file(), Error::file(output, FileError::NotRegularFile));
    // Comparing sizes first spares opening every photo of a large index.
    let size = |path: &Path| path.metadata().map(|metadata| metadata.len()).ok();
    let own_size = size(output);
    let is_output = |input: &Path| {
        size(input) == own_size && same_file::is_same_file(input, output).unwrap_or(false)
    };
    if inputs.into_iter().any(|input| is_output(input.as_ref())) {
        return Err(Error::file(output, FileError::OutputIsInput));
    }
    Ok(())
}

/// A file that appears at its path when it is finished, and leaves nothing if it is dropped.
pub(crate) struct Output {
    path: PathBuf,
    pub writer: BufWriter<NamedTempFile>,
}

impl Output {
    pub fn create(path: &Path) -> Result<Self> {
        // `File::create_new` gives the usual permissions; a temporary file's are private.
        let file = tempfile::Builder::new().make_in(parent(path), |path| File::create_new(path));
        let writer = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file.at(path)?);
        Ok(Self { path: path.into(), writer })
    }

    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer.write_all(bytes).at(&self.path)
    }

    pub fn finish(self) -> Result<()> {
        let file = self.writer.into_inner().at(&self.path)?;
        patchdex_index::make_durable(file.as_file()).at(&self.path)?;
        file.persist(&self.path).at(&self.path)?;
        Ok(())
    }
}

/// Writes `bytes` to `path`, whole or not at all.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut output = Output::create(path)?;
    output.put(bytes)?;
    output.finish()
}

/// Creates a directory that is deleted when the result is dropped.
pub(crate) fn create_temporary_directory() -> Result<TemporaryDirectory> {
    TemporaryDirectory::create_in(&std::env::temp_dir())
}
