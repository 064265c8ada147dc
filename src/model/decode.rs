//! From codes back to pixels, and the refinement codes that make those more exact.

use std::ops::Range;

use patchdex_index::Code;

use super::assemble::assemble_pixels;
use super::decoders::Decoders;
use super::{Instructions, Model, PatchCodes};
use crate::error::{RequestError, ensure, ensure_range};
use crate::photo::{Grid, Photo};
use crate::{Progress, Result};

fn check_count(name: &'static str, expected: usize, actual: usize) -> Result<()> {
    ensure!(expected == actual, RequestError::WrongCount { name, expected, actual });
    Ok(())
}

impl Model {
    /// Its integer decoders, which refinement codes need.
    pub(crate) fn require_decoders(&self) -> Result<&Decoders> {
        self.get_decoders()
            .ok_or_else(|| RequestError::NoRefinementEncoder { model: self.name() }.into())
    }

    /// The refinement code of each of `patches`, whose own codes are `codes`. It holds what
    /// [`decode_patches`](Self::decode_patches) gets wrong, and has no meaningful Hamming distance.
    pub fn refine_patches(&self, patches: &[u8], codes: &[Code]) -> Result<Vec<Code>> {
        check_count("bytes of patches", codes.len() * self.shape().values(), patches.len())?;
        Ok(self.require_decoders()?.refine(Instructions::fastest(), patches, codes))
    }

    /// The refinement codes of `photo`, given the `grid` and the `codes` of [`encode`](Self::encode).
    pub fn refine(&self, photo: &Photo, grid: &Grid, codes: &[Code]) -> Result<Vec<Code>> {
        self.check_grid(grid)?;
        let (expected, actual) = (grid.size(), (photo.width(), photo.height()));
        ensure!(expected == actual, RequestError::WrongSize { expected, actual });
        check_count("codes for the grid", grid.patches(), codes.len())?;
        self.refine_part(&photo.raster(self.shape()), grid, 0, codes)
    }

    /// The patch that each code stands for, one after another.
    pub fn decode_patches(&self, codes: &[Code]) -> Vec<u8> {
        match self.get_decoders() {
            Some(decoders) => decoders.decode_patches(Instructions::fastest(), codes, None),
            None => self.parts.decoder.patches(codes),
        }
    }

    /// The patch that each code and its refinement code stand for, one after another.
    pub fn decode_refined_patches(&self, codes: &[Code], refinements: &[Code]) -> Result<Vec<u8>> {
        check_count("refinement codes", codes.len(), refinements.len())?;
        Ok(self.require_decoders()?.decode_patches(
            Instructions::fastest(),
            codes,
            Some(refinements),
        ))
    }

    /// The photo that `codes` describe. Where patches overlap, they are averaged. Tiles are decoded
    /// together with their neighbours.
    pub fn decode(&self, grid: &Grid, codes: &[Code]) -> Result<Photo> {
        self.decode_slices(grid, codes, None, &())
    }

    /// The photo that `codes` and their `refinements` describe.
    pub fn decode_refined(
        &self,
        grid: &Grid,
        codes: &[Code],
        refinements: &[Code],
    ) -> Result<Photo> {
        self.decode_slices(grid, codes, Some(refinements), &())
    }

    /// The photo that `codes` describe, with their `refinements` if there are any.
    pub(crate) fn decode_slices(
        &self,
        grid: &Grid,
        codes: &[Code],
        refinements: Option<&[Code]>,
        progress: &dyn Progress,
    ) -> Result<Photo> {
        check_count("codes for the grid", grid.patches(), codes.len())?;
        check_count("refinement codes", codes.len(), refinements.map_or(codes.len(), <[_]>::len))?;
        self.decode_with(grid, refinements.is_some(), progress, &|part| {
            let refinements = refinements.map(|all| all[part.clone()].to_vec());
            Ok(PatchCodes { codes: codes[part].to_vec(), refinements })
        })
    }

    /// Like [`decode_slices`](Self::decode_slices). `read_codes` gives those of any range of the patches,
    /// with refinement codes if `is_refined` is set.
    pub(crate) fn decode_with(
        &self,
        grid: &Grid,
        is_refined: bool,
        progress: &dyn Progress,
        read_codes: &(dyn Fn(Range<usize>) -> Result<PatchCodes> + Sync),
    ) -> Result<Photo> {
        self.check_grid(grid)?;
        let (width, height) = grid.size();
        // With gaps between patches, few codes can describe a huge image.
        if usize::from(grid.stride().get()) > self.shape().side {
            let pixel_count = u64::from(width) * u64::from(height);
            ensure_range!("the number of pixels", pixel_count, 1, Photo::MAX_PIXELS);
        }
        let decode_rows = |rows: Range<usize>| match self.get_decoders() {
            Some(decoders) if !is_refined && grid.stride() == self.tiling() => {
                let read_codes = |part| Ok(read_codes(part)?.codes);
                decoders.tile.decode_rows(Instructions::fastest(), grid, rows, read_codes)
            }
            _ => read_codes(rows.start * grid.columns()..rows.end * grid.columns())?.decode(self),
        };
        progress.stage("Decoding", height.into());
        Photo::from_pixels(
            width,
            height,
            assemble_pixels(self.shape(), grid, progress, &decode_rows)?,
        )
    }

    /// Fails if `grid` is one of another model's patches.
    fn check_grid(&self, grid: &Grid) -> Result<()> {
        let (width, height) = grid.size();
        let fits = Grid::new(width, height, self.shape(), grid.stride()) == Some(*grid);
        ensure!(fits, RequestError::WrongGrid { side: self.shape().side });
        Ok(())
    }
}
