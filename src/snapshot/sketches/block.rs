//! A sketch, and a block of them: the members of a leaf or node of the tree.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x16, i8x64, i16x32, i32x16, prelude::*};

use crate::support::matrix::nearest_integer;

/// A patch on its first principal axes, in quarters of a grey level. The last value is the size of
/// all that those leave out.
pub(crate) type Sketch = [i16; AXES];
pub(crate) const AXES: usize = 24;
pub(crate) const PER_GREY_LEVEL: f32 = 4.0;
/// The most members of a block.
pub(crate) const FAN: usize = 32;
/// A query is taken to be at most this many steps from a block's centre, so that no sum overflows.
const MAX_STEPS: f32 = 9000.0;

/// What a block's members are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// Patches.
    Leaf,
    /// Other blocks.
    Node,
}

/// Its members are kept as bytes: how many steps each lies from the centre, along each axis.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Block {
    centre: Sketch,
    /// The length of a step, in the units of a sketch.
    step: f32,
    pub len: u32,
    /// Whether its members are patches, and not blocks.
    pub is_leaf: u32,
    unused: u32,
    /// For each two axes, those values of every member.
    planes: [[i8; 2 * FAN]; AXES / 2],
    /// A leaf's ids, counted from the tree's first, or a node's blocks.
    pub members: [u32; FAN],
}

pub(crate) fn mean<'a>(sketches: impl ExactSizeIterator<Item = &'a Sketch>) -> Sketch {
    let count = sketches.len().max(1) as i64;
    let mut sums = [0i64; AXES];
    for sketch in sketches {
        for (sum, &value) in sums.iter_mut().zip(sketch) {
            *sum += i64::from(value);
        }
    }
    sums.map(|sum| (sum / count) as i16)
}

impl Block {
    pub fn new(members: &[(Sketch, u32)], kind: Kind) -> Self {
        let centre = mean(members.iter().map(|(sketch, _)| sketch));
        let offset =
            |sketch: &Sketch, axis: usize| f32::from(sketch[axis]) - f32::from(centre[axis]);
        let largest_offset = |(sketch, _): &(Sketch, u32)| {
            sketch.iter().zip(centre).map(|(a, b)| a.abs_diff(b)).max()
        };
        // The farthest value of any member must fit in a byte.
        let radius = members.iter().filter_map(largest_offset).max().unwrap_or(0);
        let step = (f32::from(radius) / f32::from(i8::MAX)).max(1.0);
        let mut block = Self {
            centre,
            step,
            len: members.len() as u32,
            is_leaf: (kind == Kind::Leaf).into(),
            ..Self::zeroed()
        };
        for (lane, (sketch, member)) in members.iter().enumerate() {
            block.members[lane] = *member;
            for axis in 0..AXES {
                block.planes[axis / 2][2 * lane + axis % 2] =
                    nearest_integer(offset(sketch, axis) * step.recip()) as i8;
            }
        }
        block
    }

    pub fn centre(&self) -> Sketch {
        self.centre
    }

    /// The squared distance from `query` to each member. Lanes past its length mean nothing.
    #[inline(always)]
    pub fn distances<S: Simd>(&self, simd: S, query: &[f32; AXES]) -> [f32; FAN] {
        let per_step = self.step.recip();
        let mut steps = [0i16; AXES];
        for ((steps, value), centre) in steps.iter_mut().zip(query).zip(self.centre) {
            let offset = (value - f32::from(centre)) * per_step;
            *steps = nearest_integer(offset.clamp(-MAX_STEPS, MAX_STEPS)) as i16;
        }
        // A plane interleaves two axes, so the query's two values are broadcast as one `i32`.
        let pairs: [i32; AXES / 2] = bytemuck::cast(steps);
        let mut sums = [i32x16::splat(simd, 0); 2];
        for (plane, pair) in self.planes.iter().zip(pairs) {
            let expected: i16x32<S> = i32x16::splat(simd, pair).bitcast();
            let (low, high) = i8x64::from_slice(simd, plane).widen();
            for (sum, half) in sums.iter_mut().zip([low, high]) {
                let differences = half - expected;
                *sum += differences.pairwise_dot_product(differences);
            }
        }
        let mut distances = [0.0; FAN];
        for (distances, sums) in distances.as_chunks_mut::<{ FAN / 2 }>().0.iter_mut().zip(sums) {
            (sums.to_float::<f32x16<S>>() * (self.step * self.step)).store_slice(distances);
        }
        distances
    }
}
