//! Running the integer encoder on the CPU, on all threads.

use std::ops::Range;

use fearless_simd::prelude::*;
use patchdex_index::Code;
use prefetch_index::prefetch_index;
use rayon::prelude::*;

use super::kernel::{
    CHUNK, Dot, Group, Instructions, Kernel, Layer, WORD, Words, from_lanes, to_lanes, zeros,
};
use crate::model::weights::{Branch, Wiring};
use crate::photo::{PatchShape, Raster};

/// Patches in one thread's task: a whole number of vectors at every width.
const TASK: usize = 1536;

/// An encoder's weights in the kernel's order.
pub(crate) struct Encoder(Vec<PackedBranch>);

struct PackedBranch {
    hidden: Layer,
    output: Vec<Group<WORD>>,
    /// The outputs that do not fill a group.
    rest: Vec<Group<1>>,
}

impl PackedBranch {
    fn new(shape: PatchShape, branch: &Branch) -> Option<Self> {
        let pixels = Wiring::encoder(shape.row());
        let hidden = Wiring::encoder(branch.hidden.len());
        let is_safe = branch.hidden.iter().all(|unit| unit.is_safe(pixels))
            && branch.output.iter().all(|unit| unit.is_safe(hidden));
        let (fours, rest) = branch.output.as_chunks::<WORD>();
        is_safe.then(|| Self {
            hidden: Layer::new([&branch.hidden[..]], pixels),
            output: fours.iter().map(|units| Group::new(units, hidden)).collect(),
            rest: rest.chunks(1).map(|unit| Group::new(unit, hidden)).collect(),
        })
    }
}

impl Encoder {
    /// `None` if some input could overflow a sum, so that CPUs might disagree.
    pub fn new(shape: PatchShape, branches: &[Branch]) -> Option<Self> {
        let packed = branches.iter().map(|branch| PackedBranch::new(shape, branch));
        packed.collect::<Option<_>>().map(Self)
    }

    /// Encodes `count` patches of `raster`. `origins` tells where a range of them begin.
    pub fn encode<I: Iterator<Item = usize>>(
        &self,
        instructions: Instructions,
        raster: &Raster,
        count: usize,
        origins: impl Fn(Range<usize>) -> I + Sync,
    ) -> Vec<Code> {
        let mut codes = bytemuck::zeroed_vec(count);
        codes.par_chunks_mut(TASK).enumerate().for_each(|(task, codes)| {
            let origins: Vec<usize> = origins(task * TASK..task * TASK + codes.len()).collect();
            instructions.run(Task { branches: &self.0, raster, origins: &origins, codes });
        });
        codes
    }

    /// Encodes patches that lie one after another.
    pub fn encode_patches(
        &self,
        instructions: Instructions,
        shape: PatchShape,
        patches: &[u8],
    ) -> Vec<Code> {
        let raster = Raster::new(patches, shape.side as u32, shape);
        let count = patches.len() / shape.values();
        self.encode(instructions, &raster, count, |task| task.map(|patch| patch * shape.values()))
    }
}

/// The patches of `raster` that begin at `origins`, and room for their codes.
struct Task<'a> {
    branches: &'a [PackedBranch],
    raster: &'a Raster<'a>,
    origins: &'a [usize],
    codes: &'a mut [Code],
}

impl Kernel for Task<'_> {
    #[inline(always)]
    fn run<S: Simd, const VECTORS: usize>(self, simd: S, dot: Dot) {
        let Self { branches, raster, origins, codes } = self;
        let together = VECTORS * S::i32s::LEN;
        let row_words = raster.shape.row().div_ceil(WORD);
        // For each chunk of a patch: where it lies in the raster, and its first word of input.
        let mut chunk_starts = Vec::new();
        for y in 0..raster.shape.side {
            for x in (0..raster.shape.row()).step_by(CHUNK) {
                chunk_starts.push((y * raster.pitch + x, y * row_words + x / WORD));
            }
        }
        let values: &[u8] = &raster.values;
        let last_offset = chunk_starts.iter().map(|&(offset, _)| offset).max().unwrap_or(0);
        let reach = last_offset + CHUNK;
        let mut chunks = vec![[0; 4]; chunk_starts.len() * together];
        // A row's last chunk may run over, into words that the next row then fills.
        let mut inputs =
            vec![zeros::<S, VECTORS>(simd); raster.shape.side * row_words + CHUNK / WORD];
        let mut hidden = vec![zeros::<S, VECTORS>(simd); branches[0].hidden.words()];

        let mut later = origins.chunks(together).skip(1);
        for (origins, codes) in origins.chunks(together).zip(codes.chunks_mut(together)) {
            let farthest = origins.iter().max().map_or(0, |origin| origin + reach);
            for (chunks, &(offset, _)) in chunks.chunks_exact_mut(together).zip(&chunk_starts) {
                if farthest > values.len() {
                    read_padded_chunks(values, origins, offset, chunks);
                    continue;
                }
                for (chunk, origin) in chunks.iter_mut().zip(origins) {
                    // SAFETY: no chunk ends past `farthest`.
                    *chunk = unsafe {
                        values.as_ptr().add(origin + offset).cast::<[i32; 4]>().read_unaligned()
                    };
                }
            }
            for (chunks, &(_, word)) in chunks.chunks_exact(together).zip(&chunk_starts) {
                to_lanes(simd, chunks, inputs[word..].first_chunk_mut().expect("there is room"));
            }
            // The next patches arrive while these are multiplied.
            for origin in later.next().unwrap_or_default() {
                prefetch_index(values, *origin);
                prefetch_index(values, origin + last_offset);
            }
            let mut bits = Bits::<S, VECTORS> { words: [zeros(simd); 4], count: 0 };
            for branch in branches {
                branch.hidden.apply(simd, dot, &inputs, &mut hidden);
                for group in &branch.output {
                    bits.push(group.sums(simd, dot, &hidden));
                }
                for group in &branch.rest {
                    bits.push(group.sums(simd, dot, &hidden));
                }
            }
            from_lanes::<S, VECTORS>(&bits.words, &mut chunks);
            for (code, &[first, second, third, _]) in codes.iter_mut().zip(&chunks) {
                *code = bytemuck::cast([first, second, third]);
            }
        }
    }
}

/// Reads the chunks at `offset` from each of `origins`, where some run past the last pixel. Bytes past
/// a patch's row have weight zero, so any will do.
#[cold]
fn read_padded_chunks(values: &[u8], origins: &[usize], offset: usize, chunks: &mut [[i32; 4]]) {
    for (chunk, origin) in chunks.iter_mut().zip(origins) {
        let rest = &values[origin + offset..];
        let length = rest.len().min(CHUNK);
        bytemuck::bytes_of_mut(chunk)[..length].copy_from_slice(&rest[..length]);
    }
}

/// The codes of the patches in hand, as far as they are known.
struct Bits<S: Simd, const VECTORS: usize> {
    words: [Words<S, VECTORS>; 4],
    count: usize,
}

impl<S: Simd, const VECTORS: usize> Bits<S, VECTORS> {
    /// Appends the signs of `sums`.
    #[inline(always)]
    fn push<const UNITS: usize>(&mut self, sums: [Words<S, VECTORS>; UNITS]) {
        let word = self.count / 32;
        let shift = self.count as u32 % 32;
        for vector in 0..VECTORS {
            // A negative sum shifts to -1, so subtracting it adds a one.
            let mut signs = -(sums[UNITS - 1][vector] >> 31);
            for unit in (0..UNITS - 1).rev() {
                signs = signs + signs - (sums[unit][vector] >> 31);
            }
            self.words[word][vector] |= signs << shift;
            if shift as usize + UNITS > 32 {
                self.words[word + 1][vector] |= signs >> (32 - shift);
            }
        }
        self.count += UNITS;
    }
}
