//! The integer encoder on the GPU.

use std::ops::Range;

use candle_core::{DType, Device, Tensor};
use patchdex_index::Code;

use super::{Array, Program};
use crate::Result;
use crate::photo::{Grid, PatchShape, Raster};

/// The patches in one launch, which bounds the memory that it takes.
const BATCH: usize = 1 << 21;

pub(crate) struct Encoder {
    program: Program,
    weights: Tensor,
}

pub(super) fn program(
    shape: PatchShape,
    [branch_count, hidden_count, bits]: [usize; 3],
) -> Program {
    let groups = hidden_count.div_ceil(4);
    let names = ["SIDE", "CHANNELS", "BRANCHES", "GROUPS", "OUTPUTS", "BITS"];
    let sizes = [shape.side, shape.channels, branch_count, groups, bits.next_multiple_of(4), bits];
    let sizes: String =
        names.iter().zip(sizes).map(|(name, size)| format!("#define {name} {size}\n")).collect();
    Program { sizes: sizes.into(), source: include_str!("kernels/encode.cu") }
}

impl Encoder {
    /// One core encodes fewer patches than this in a fifth of a millisecond, so they get no round trip.
    pub const MIN_PATCHES: usize = 4096;

    /// `counts` are the number of branches, and the hidden and output units of each.
    pub fn new(
        device: &Device,
        shape: PatchShape,
        counts: [usize; 3],
        weights: Vec<u32>,
    ) -> Result<Self> {
        let weights = Tensor::new(weights, device)?;
        let program = program(shape, counts);
        // SAFETY: no thread runs. This compiles the kernel now, so that a failure shows at once.
        unsafe {
            program.run("encode", 0, &[], &[Array(&weights, DType::U32, weights.elem_count())])
        }?;
        // Each thread has a stream of its own, so one's transfers overlap another's kernel.
        device.synchronize()?;
        Ok(Self { program, weights })
    }

    pub fn device(&self) -> &Device {
        self.weights.device()
    }

    /// The codes of some of a grid's patches. Only the rows of pixels that they cover are sent.
    pub fn encode(&self, raster: &Raster, grid: &Grid, part: Range<usize>) -> Result<Vec<Code>> {
        let mut codes = Vec::with_capacity(part.len());
        for first in part.clone().step_by(BATCH) {
            let count = BATCH.min(part.end - first);
            let side = raster.shape.side;
            let [top, last] =
                [first, first + count - 1].map(|patch| grid.position(patch).y as usize);
            let pixels = Tensor::new(
                &raster.values[top * raster.pitch..(last + side) * raster.pitch],
                self.device(),
            )?;
            let words = Tensor::zeros(3 * count, DType::U32, self.device())?;
            let columns = grid.columns();
            let stride = grid.stride().get().into();
            let numbers = [
                first % columns,
                columns,
                stride,
                grid.size().0 as usize - side,
                last - top,
                raster.pitch,
            ];
            let arrays = [
                Array(&pixels, DType::U8, (last - top + side) * raster.pitch),
                Array(&self.weights, DType::U32, self.weights.elem_count()),
                Array(&words, DType::U32, 3 * count),
            ];
            // SAFETY: the kernel reads no row past `last + side`, and writes three words for each thread.
            unsafe { self.program.run("encode", count, &numbers, &arrays) }?;
            codes.extend_from_slice(bytemuck::cast_slice(&words.to_vec1::<u32>()?));
        }
        Ok(codes)
    }
}
