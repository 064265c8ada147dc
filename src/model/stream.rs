//! Encoding photos a part at a time, so that memory stays near the size of the photo.

use std::cell::Cell;

use super::{Model, PatchCodes};
use crate::photo::{Fault, Grid, Photo, Raster, Stride};
use crate::{Progress, Result};

/// The patches in a part.
const PART: usize = 1 << 20;

/// A photo on its way to codes. Its first part, which for most is all, is encoded already.
pub(crate) struct Encoding<'a> {
    model: &'a Model,
    pub raster: Raster<'static>,
    pub grid: Grid,
    is_refined: bool,
    head: Cell<Result<PatchCodes>>,
}

impl<'a> Encoding<'a> {
    /// With `is_refined`, each patch gets a refinement code too.
    pub fn new(
        model: &'a Model,
        photo: Photo,
        stride: Stride,
        is_refined: bool,
    ) -> Result<Self, Fault> {
        let grid = photo.checked_grid(model.shape(), stride)?;
        let head = Self::head(model, &photo, &grid, is_refined);
        Ok(Self::with_head(model, photo, grid, is_refined, head))
    }

    /// The codes of a photo's first part.
    pub fn head(model: &Model, photo: &Photo, grid: &Grid, is_refined: bool) -> Result<PatchCodes> {
        encode_from(model, &photo.raster(model.shape()), grid, 0, is_refined)
    }

    pub fn with_head(
        model: &'a Model,
        photo: Photo,
        grid: Grid,
        is_refined: bool,
        head: Result<PatchCodes>,
    ) -> Self {
        let raster = photo.into_raster(model.shape());
        Self { model, raster, grid, is_refined, head: Cell::new(head) }
    }

    /// Its codes, if the first part holds them all.
    pub fn all_codes(&mut self) -> Option<&PatchCodes> {
        self.head.get_mut().as_ref().ok().filter(|head| head.codes.len() == self.grid.patches())
    }

    /// Hands all the codes to `sink`, in order. It can be called once.
    pub fn drain(
        &self,
        progress: &dyn Progress,
        mut sink: impl FnMut(&PatchCodes) -> Result<()>,
    ) -> Result<()> {
        sink(&self.head.replace(Ok(PatchCodes::default()))?)?;
        for first in (PART..self.grid.patches()).step_by(PART) {
            progress.tick(0)?;
            sink(&encode_from(self.model, &self.raster, &self.grid, first, self.is_refined)?)?;
        }
        Ok(())
    }
}

/// The codes of the part that begins at patch number `first`.
fn encode_from(
    model: &Model,
    raster: &Raster,
    grid: &Grid,
    first: usize,
    is_refined: bool,
) -> Result<PatchCodes> {
    let codes = model.encode_part(raster, grid, first..grid.patches().min(first + PART))?;
    let refinements = is_refined.then(|| model.refine_part(raster, grid, first, &codes));
    Ok(PatchCodes { refinements: refinements.transpose()?, codes })
}
