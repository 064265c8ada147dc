//! The GPU's kernel against the plain definition of a code.

use patchdex_index::Code;

use super::tests::check_many_architectures;
use super::weights::Branch;
use crate::cuda;
use crate::photo::{Grid, PatchShape, Raster, Stride};

fn on_the_gpu(shape: PatchShape, branches: &[Branch], patches: &[u8], expected: &[Code]) {
    let side = shape.side as u32;
    let stride = Stride::new(side as u8).unwrap();
    let column = Grid::new(side, side * expected.len() as u32, shape, stride).unwrap();
    let gpu = super::gpu::upload_encoder(&cuda::open().unwrap(), shape, branches).unwrap();
    let found = gpu.encode(&Raster::new(patches, side, shape), &column, 0..expected.len());
    assert!(found.unwrap() == expected, "{shape}");
}

#[test]
#[cfg_attr(not(feature = "cuda"), ignore = "needs a GPU, or a C++ compiler to emulate one")]
fn the_gpu_gives_the_plain_bits() {
    check_many_architectures(on_the_gpu);
}
