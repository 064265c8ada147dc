//! Pictures from Python: paths, files' bytes, and arrays.

use std::path::PathBuf;

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::RequestError;
use crate::photo::{Encoded, Number, Reading, Samples, Source, ValueRange};
use crate::{Error, Photo};

/// A NumPy array of any type of number: `Samples` in `_pictures.py`.
#[derive(FromPyObject)]
struct Array<'py> {
    data: PyReadonlyArray1<'py, u8>,
    height: u32,
    width: u32,
    channels: usize,
    /// NumPy's letter for the type.
    kind: char,
    bits: u8,
}

/// A picture that is an array or a file's content.
pub(super) fn encoded(picture: &Bound<'_, PyAny>) -> PyResult<Encoded> {
    if let Ok(bytes) = picture.extract::<&[u8]>() {
        return Ok(Encoded::file(bytes.to_vec()));
    }
    let Array { data, height, width, channels, kind, bits } = picture.extract()?;
    let number = match kind {
        'b' => Number::Unsigned(1),
        'u' => Number::Unsigned(bits),
        'i' => Number::Signed(bits),
        _ => Number::Float(bits),
    };
    Ok(Samples { size: (width, height), channels, number, bytes: data.as_slice()?.into() }.into())
}

/// The photo of a `picture`, which may be a path too.
pub(super) fn read(picture: &Bound<'_, PyAny>, range: Option<ValueRange>) -> PyResult<Photo> {
    let reading = Reading { max_pixels: Photo::MAX_PIXELS, range };
    if !picture.is_instance_of::<pyo3::types::PyBytes>()
        && let Ok(path) = picture.extract::<PathBuf>()
    {
        return Ok(picture.py().detach(|| Source::at(&path)?.load(reading))?);
    }
    let encoded = encoded(picture)?;
    let photo = picture.py().detach(|| encoded.decode(reading));
    Ok(photo.map_err(|fault| Error::from(RequestError::Image(fault)))?)
}

pub(super) fn range(ends: Option<(f64, f64)>) -> PyResult<Option<ValueRange>> {
    let Some((low, high)) = ends else { return Ok(None) };
    let invalid = || PyValueError::new_err("a range is (low, high), with low below high");
    ValueRange::new(low, high).map(Some).ok_or_else(invalid)
}
