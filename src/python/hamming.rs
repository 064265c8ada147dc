//! The Hamming index alone.

use std::ffi::OsString;
use std::path::PathBuf;

use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::{Flat, codes, job};
use crate::index::{Effort, Id, IdSet, Index, Writer};
use crate::support::files::create_temporary_directory;
use crate::support::temporary;
use crate::{Error, Result};

/// Codes between two chances to be interrupted.
const CODES_PER_PART: usize = 1 << 20;

/// The attachment whose one byte is the length that the codes had when they were added.
const CODE_LENGTH: &str = "code-length";

/// The directory of a temporary index.
#[pyclass(module = "patchdex._native")]
pub(super) struct TemporaryDirectory {
    #[pyo3(get)]
    path: OsString,
    directory: Option<temporary::TemporaryDirectory>,
}

#[pymethods]
impl TemporaryDirectory {
    #[new]
    fn new() -> PyResult<Self> {
        let directory = create_temporary_directory()?;
        Ok(Self { path: directory.path().into(), directory: Some(directory) })
    }

    fn remove(&mut self) {
        self.directory = None;
    }
}

/// A snapshot. Changing the index gives a new one.
#[pyclass(frozen, module = "patchdex._native")]
pub(super) struct Hamming(Index);

#[derive(IntoPyObject)]
struct Neighbours<'py> {
    /// Where each query's hits begin, and where the last one's end.
    starts: Flat<'py, i64>,
    distances: Flat<'py, i32>,
    ids: Flat<'py, i64>,
}

impl Hamming {
    /// Commits a `change`, and returns the snapshot that has it.
    fn change(
        &self,
        py: Python<'_>,
        change: impl FnOnce(&mut Writer, &dyn crate::Progress) -> Result<()> + Send,
    ) -> PyResult<Self> {
        if self.0.attachment(crate::snapshot::MODEL).is_some() {
            let path = self.0.path().display();
            return Err(PyValueError::new_err(format!(
                "{path}: is an index of photos; change it as a Collection"
            )));
        }
        job::run(py, None, |progress| {
            let mut writer = Writer::open(self.0.path())?;
            change(&mut writer, progress)?;
            writer.commit_unless(&progress)?;
            Ok(Self(Index::open(self.0.path())?))
        })
    }
}

#[pymethods]
impl Hamming {
    /// Opens the index at `path`, or starts an empty one.
    #[new]
    fn new(path: PathBuf) -> PyResult<Self> {
        let open = || {
            if !Index::exists(&path) {
                Writer::open(&path)?.commit()?;
            }
            Index::open(&path)
        };
        Ok(Self(open().map_err(Error::from)?))
    }

    fn __len__(&self) -> usize {
        self.0.len() as usize
    }

    /// The bytes of a code before it was padded, if the index has recorded that.
    fn get_code_length(&self) -> PyResult<Option<u8>> {
        let attachment = self.0.verified_attachment(CODE_LENGTH).map_err(Error::from)?;
        Ok(attachment.and_then(|bytes| bytes.first().copied()))
    }

    /// Adds codes that were padded from `code_length` bytes.
    fn add(&self, array: PyReadonlyArray2<'_, u8>, code_length: u8) -> PyResult<Self> {
        let codes = codes(&array)?;
        self.change(array.py(), |writer, progress| {
            if self.0.attachment(CODE_LENGTH).is_none() && !codes.is_empty() {
                writer.attach_bytes(CODE_LENGTH, &[code_length])?;
            }
            for part in codes.chunks(CODES_PER_PART) {
                progress.tick(0)?;
                writer.add(part)?;
            }
            Ok(())
        })
    }

    fn remove(&self, py: Python<'_>, ids: Vec<Id>) -> PyResult<Self> {
        let ids: IdSet = ids.into_iter().map(|id| id..id.saturating_add(1)).collect();
        self.change(py, |writer, _| {
            writer.remove(&ids);
            Ok(())
        })
    }

    /// The codes of `ids`, or else of all its ids; and those.
    fn codes<'py>(
        &self,
        py: Python<'py>,
        ids: Option<Vec<Id>>,
    ) -> PyResult<(Flat<'py, u8>, Flat<'py, Id>)> {
        let ids = ids.unwrap_or_else(|| self.0.ids().ranges().flatten().collect());
        let codes = py.detach(|| self.0.codes_of(&ids)).map_err(Error::from)?;
        Ok((bytemuck::cast_vec(codes).into_pyarray(py), ids.into_pyarray(py)))
    }

    fn search<'py>(
        &self,
        array: PyReadonlyArray2<'py, u8>,
        k: Option<usize>,
        radius: Option<u8>,
        effort: Option<u8>,
    ) -> PyResult<Neighbours<'py>> {
        let py = array.py();
        let queries = codes(&array)?;
        let effort = effort.map(Effort::new).transpose().map_err(Error::from)?;
        let search = self.0.search().k(k).radius(radius).effort(effort);
        let (starts, distances, ids) = job::run_sized(py, queries.len() <= 1, |progress| {
            let mut starts = vec![0];
            let mut distances = Vec::new();
            let mut ids = Vec::new();
            search.unless(&progress).stream(
                queries,
                |_, hits| hits,
                |batch| {
                    for hits in batch {
                        distances.extend(hits.iter().map(|hit| i32::from(hit.distance)));
                        ids.extend(hits.iter().map(|hit| hit.id as i64));
                        starts.push(ids.len() as i64);
                    }
                    Ok::<_, Error>(())
                },
            )?;
            Ok((starts, distances, ids))
        })?;
        Ok(Neighbours {
            starts: starts.into_pyarray(py),
            distances: distances.into_pyarray(py),
            ids: ids.into_pyarray(py),
        })
    }
}
