//! `patchdex._native`: the library's calls on arrays. The package beside this file gives them their
//! Python form.
//!
//! Settings arrive as dictionaries. An answer of several parts leaves as a dictionary too, which
//! `_native.pyi` describes. In it, a table is the JSON of its rows, but patch
//! hits, which may be millions, are arrays.

mod audit;
mod collection;
mod hamming;
mod hits;
mod job;
mod model;
mod pictures;
mod similar;

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;

use numpy::ndarray::ArrayView3;
use numpy::{
    IntoPyArray, PyArray1, PyArray3, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;

use crate::photo::Fault;
use crate::{Code, Error, Photo, index};

/// An array of one axis. The package gives it its shape.
type Flat<'py, T> = Bound<'py, PyArray1<T>>;
/// RGB pixels, of shape `(height, width, 3)`.
type Image<'py> = Bound<'py, PyArray3<u8>>;

/// A table of the output schema. `to_columns` in `results.py` converts it to arrays.
#[derive(IntoPyObject)]
struct Table {
    columns: Vec<String>,
    /// A JSON array of the rows.
    rows: String,
    /// The columns of paths again, since JSON holds only those that are UTF-8.
    paths: HashMap<&'static str, Vec<OsString>>,
}

impl Table {
    fn new<R: Serialize + Default>(rows: impl Iterator<Item = R>) -> Self {
        let rows = serde_json::json!(rows.collect::<Vec<_>>()).to_string();
        Self { columns: crate::rows::list_columns::<R>(), rows, paths: HashMap::new() }
    }

    fn with_paths<'a>(
        mut self,
        column: &'static str,
        paths: impl Iterator<Item = &'a Path>,
    ) -> Self {
        self.paths.insert(column, paths.map(OsString::from).collect());
        self
    }
}

pyo3::create_exception!(
    patchdex._native,
    NothingSelected,
    PyValueError,
    "The filters leave no photo."
);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = match remedy(&error) {
            Some(remedy) => format!("{error}; {remedy}"),
            None => error.to_string(),
        };
        let os_error = |kind| io::Error::new(kind, message.clone()).into();
        match error {
            Error::Io { source, .. } | Error::Index(index::Error::Io { source, .. }) => {
                os_error(source.kind())
            }
            Error::Photo { fault: Fault::NoMemory(_), .. } => PyMemoryError::new_err(message),
            Error::Photo { path, fault: Fault::Unreadable(_) } if !path.exists() => {
                os_error(io::ErrorKind::NotFound)
            }
            Error::Index(index::Error::Missing(_)) => os_error(io::ErrorKind::NotFound),
            Error::Index(index::Error::Occupied(_)) => os_error(io::ErrorKind::AlreadyExists),
            Error::Index(index::Error::Locked(_)) => os_error(io::ErrorKind::WouldBlock),
            Error::Training(_) | Error::Tensor(_) => PyRuntimeError::new_err(message),
            Error::NothingSelected => NothingSelected::new_err(message),
            Error::Cancelled => PyKeyboardInterrupt::new_err(()),
            _ => PyValueError::new_err(message),
        }
    }
}

/// The argument or attribute that mends an error.
fn remedy(error: &Error) -> Option<&'static str> {
    Some(match error {
        Error::NotIndexed(_) | Error::NothingSelected => "`Collection.photos` lists its photos",
        Error::NoPixels => "build it with pixels=True",
        Error::MissingShard { .. } => "add it, or merge these with partial=True",
        Error::BuiltWithoutCuda | Error::NoGpu(_) => "use device=\"cpu\"",
        Error::TooManyForGraph(_) => "the command `patchdex compact --no-hnsw` drops the graph",
        _ => return None,
    })
}

/// The rows of a C-ordered array, one after another, without a copy.
fn rows<'a>(array: &'a PyReadonlyArray2<u8>) -> PyResult<&'a [u8]> {
    // `as_slice` alone would accept Fortran order too.
    array
        .as_slice()
        .ok()
        .filter(|_| array.is_c_contiguous())
        .ok_or_else(|| PyValueError::new_err("expected C order"))
}

fn codes<'a>(array: &'a PyReadonlyArray2<u8>) -> PyResult<&'a [Code]> {
    let codes =
        bytemuck::try_cast_slice(rows(array)?).ok().filter(|_| array.shape()[1] == Code::BYTES);
    codes.ok_or_else(|| {
        PyValueError::new_err(format!("expected codes of shape (N, 12), found {:?}", array.shape()))
    })
}

fn photo(pixels: ArrayView3<u8>) -> PyResult<Photo> {
    let (height, width, _) = pixels.dim();
    let (values, _) = pixels.as_standard_layout().into_owned().into_raw_vec_and_offset();
    Ok(Photo::from_pixels(width as u32, height as u32, values)?)
}

fn pixels<'py>(py: Python<'py>, photo: Photo) -> PyResult<Image<'py>> {
    let shape = [photo.height() as usize, photo.width() as usize, 3];
    photo.into_image().into_raw().into_pyarray(py).reshape(shape)
}

/// The value of a command-line choice that is spelled `name`.
fn choice<T: clap::ValueEnum>(name: &str) -> PyResult<T> {
    T::from_str(name, false).map_err(|_| {
        let names = T::value_variants()
            .iter()
            .filter_map(T::to_possible_value)
            .map(|value| value.get_name().to_owned());
        PyValueError::new_err(format!(
            "expected one of {:?}, found {name:?}",
            names.collect::<Vec<_>>()
        ))
    })
}

/// The pixels of a picture.
#[pyfunction]
fn read_photo<'py>(picture: &Bound<'py, PyAny>, range: Option<(f64, f64)>) -> PyResult<Image<'py>> {
    pixels(picture.py(), pictures::read(picture, pictures::range(range)?)?)
}

/// Of the scores of a crop's places, the least that is reported beside the `best`.
#[pyfunction]
fn least_score(best: f32) -> f32 {
    crate::region::least_score_beside(best)
}

/// Runs the command line, and returns its exit code.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| crate::cli::run(arguments))
}

#[pymodule(name = "_native")]
mod native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        NothingSelected, audit::join_overlap_tasks, audit::list_overlap_tasks, audit::overlap,
        audit::run_overlap_task, audit::split, collection::Collection, hamming::Hamming,
        hamming::TemporaryDirectory, least_score, main, model::Model, read_photo,
    };

    /// Adds the library's defaults that the package needs.
    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("DEFAULT_K", crate::collection::Query::DEFAULT_K)?;
        module.add("DEFAULT_SPLIT_SEED", crate::audit::split::Split::default().seed)
    }
}
