//! Models.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use super::{Flat, Image, choice, codes, job, photo, pixels, rows};
use crate::error::RequestError;
use crate::model::{Encoding, PatchCodes};
use crate::photo::Grid;
use crate::train::{Changes, Recipe, Trainer};
use crate::{Dataset, Stride};

/// Patches between two chances to be interrupted.
const PATCHES_PER_PART: usize = 1 << 19;
/// Up to this many patches are encoded on the caller's thread.
const FEW_PATCHES: usize = 256;

#[pyclass(frozen, module = "patchdex._native")]
pub(super) struct Model(pub crate::Model);

/// The bytes of `array`, and whether each of its rows has a refinement code after its code.
fn read_code_rows<'a>(array: &'a PyReadonlyArray2<'_, u8>) -> PyResult<(&'a [u8], bool)> {
    if array.as_array().ncols() == PatchCodes::get_row_length(true) {
        return Ok((rows(array)?, true));
    }
    Ok((bytemuck::cast_slice(codes(array)?), false))
}

#[pymethods]
impl Model {
    /// From a name, the path of a file or an index, or from the content of a file.
    #[new]
    fn new(source: &Bound<'_, PyAny>, device: &str) -> PyResult<Self> {
        let model = if let Ok(bytes) = source.extract::<&[u8]>() {
            crate::Model::from_bytes(bytes.to_vec(), "the model".as_ref())?
        } else {
            crate::collection::load_model(&source.extract::<PathBuf>()?)?
        };
        Ok(Self(model.on(choice(device)?)?))
    }

    #[staticmethod]
    #[expect(clippy::too_many_arguments, reason = "they are the arguments of `Model.train`")]
    fn train(
        paths: Vec<PathBuf>,
        range: Option<(f64, f64)>,
        recipe: &str,
        steps: Option<u64>,
        seed: u64,
        changes: &str,
        device: &str,
        listener: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let mut recipe = Recipe { seed, ..Recipe::named(recipe)? };
        if let Some(steps) = steps {
            recipe = recipe.with_steps(steps);
        }
        let changes: Changes = serde_json::from_str(changes)
            .map_err(|error| PyTypeError::new_err(error.to_string()))?;
        changes.apply(&mut recipe);
        let range = super::pictures::range(range)?;
        let trainer = Trainer { device: choice(device)?, ..Trainer::new(recipe) };
        job::run(listener.py(), Some(listener), |progress| {
            trainer.run(&Dataset { range, ..Dataset::find_with(paths, progress)? }, progress)
        })
        .map(Self)
    }

    /// Its name, and its patches' side and channels.
    fn about(&self) -> (String, usize, usize) {
        (self.0.name(), self.0.shape().side, self.0.shape().channels)
    }

    fn content(&self) -> &[u8] {
        self.0.bytes()
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        Ok(self.0.save(path)?)
    }

    fn encode_patches<'py>(
        &self,
        patches: PyReadonlyArray2<'py, u8>,
        refine: bool,
    ) -> PyResult<Flat<'py, u8>> {
        let values = rows(&patches)?;
        let width = self.0.shape().values();
        let found =
            job::run_sized(patches.py(), values.len() <= FEW_PATCHES * width, |progress| {
                let mut found =
                    Vec::with_capacity(values.len() / width * PatchCodes::get_row_length(refine));
                for part in values.chunks(PATCHES_PER_PART * width) {
                    found.extend_from_slice(&PatchCodes::encode(&self.0, part, refine)?.to_rows());
                    progress.tick(0)?;
                }
                Ok(found)
            })?;
        Ok(found.into_pyarray(patches.py()))
    }

    /// The codes, and the number of them in a row.
    fn encode<'py>(
        &self,
        image: PyReadonlyArray3<'py, u8>,
        stride: Stride,
        refine: bool,
    ) -> PyResult<(Flat<'py, u8>, usize)> {
        let photo = photo(image.as_array())?;
        let (found, columns) = job::run(image.py(), None, |progress| {
            let encoding =
                Encoding::new(&self.0, photo, stride, refine).map_err(RequestError::Image)?;
            let mut found =
                Vec::with_capacity(encoding.grid.patches() * PatchCodes::get_row_length(refine));
            encoding.drain(progress, |part| {
                found.extend_from_slice(&part.to_rows());
                Ok(())
            })?;
            Ok((found, encoding.grid.columns()))
        })?;
        Ok((found.into_pyarray(image.py()), columns))
    }

    fn decode_patches<'py>(&self, array: PyReadonlyArray2<'py, u8>) -> PyResult<Flat<'py, u8>> {
        let (rows, is_refined) = read_code_rows(&array)?;
        let patches = job::run(array.py(), None, |progress| {
            let mut parts = Vec::new();
            for part in rows.chunks(PATCHES_PER_PART * PatchCodes::get_row_length(is_refined)) {
                progress.tick(0)?;
                parts.push(PatchCodes::from_rows(part, is_refined).decode(&self.0)?);
            }
            Ok(parts)
        })?;
        Ok(patches.concat().into_pyarray(array.py()))
    }

    fn decode<'py>(
        &self,
        array: PyReadonlyArray2<'py, u8>,
        size: (u32, u32),
        stride: Stride,
    ) -> PyResult<Image<'py>> {
        let (rows, is_refined) = read_code_rows(&array)?;
        let PatchCodes { codes, refinements } = PatchCodes::from_rows(rows, is_refined);
        let (width, height) = size;
        let grid = Grid::new(width, height, self.0.shape(), stride);
        let grid = grid.filter(|grid| grid.patches() == codes.len());
        let grid = grid.ok_or_else(|| {
            PyValueError::new_err(format!(
                "{} codes are not a photo of {size:?} at stride {stride}",
                codes.len()
            ))
        })?;
        let decode = |progress: &dyn crate::Progress| {
            self.0.decode_slices(&grid, &codes, refinements.as_deref(), progress)
        };
        pixels(array.py(), job::run(array.py(), None, decode)?)
    }
}
