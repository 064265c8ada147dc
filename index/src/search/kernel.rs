//! The vector kernels for one query: its distances to the codes of a leaf, and its bounds on the children
//! of a node. Each lane holds one member of the block.

use fearless_simd::{prelude::*, u8x32, u32x8};
use prefetch_index::prefetch_index;

use crate::Code;
use crate::segment::{BOUND_PLANES, Block, FAN, Tree};

/// A query whose bytes are each repeated four times, since a word broadcasts faster than a byte.
#[derive(Clone, Copy)]
pub(super) struct Probe([u32; Code::BYTES]);

impl Probe {
    pub fn new(code: Code) -> Self {
        Self(code.0.map(|byte| u32::from_ne_bytes([byte; 4])))
    }

    #[inline(always)]
    fn plane<S: Simd>(&self, simd: S, plane: usize) -> u8x32<S> {
        u32x8::splat(simd, self.0[plane]).bitcast()
    }
}

/// The members of `block` whose value is at most `limit`.
#[inline(always)]
pub(super) fn within<S: Simd>(values: u8x32<S>, block: Block, limit: u8) -> Mask {
    let all = values.simd_le(limit).to_bitmask();
    Mask((all & ((1 << block.len) - 1)) as u32)
}

/// A set of lanes, which iterates from the lowest.
#[derive(Clone, Copy)]
pub(super) struct Mask(pub u32);

impl Iterator for Mask {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lane = (self.0 != 0).then(|| self.0.trailing_zeros() as usize % FAN);
        self.0 &= self.0.wrapping_sub(1);
        lane
    }
}

/// The planes of one block. Lanes past its length hold the next plane's bytes, and mean nothing.
pub(super) struct Planes<'a, const N: usize> {
    bytes: &'a [u8],
    len: usize,
}

impl<'a, const N: usize> Planes<'a, N> {
    #[inline(always)]
    pub fn of(tree: &Tree<'a>, block: Block) -> Self {
        let (array, range) = tree.planes(block);
        let len = usize::from(block.len);
        Self { bytes: &array[range.start..range.start + (N - 1) * len + FAN], len }
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, plane: usize) -> u8x32<S> {
        assert!(plane < N);
        // SAFETY: `of` took `(N - 1) * len + FAN` bytes, and `plane` is at most `N - 1`.
        u8x32::from_slice(simd, unsafe {
            self.bytes.get_unchecked(plane * self.len..plane * self.len + FAN)
        })
    }

    /// Three planes from `first` on, with a bit set where they differ from `probe`.
    #[inline(always)]
    fn differences<S: Simd>(&self, simd: S, probe: &Probe, first: usize) -> [u8x32<S>; 3] {
        [
            self.load(simd, first) ^ probe.plane(simd, first),
            self.load(simd, first + 1) ^ probe.plane(simd, first + 1),
            self.load(simd, first + 2) ^ probe.plane(simd, first + 2),
        ]
    }
}

/// Counts the bits of three planes with two population counts, by a carry-save addition.
#[inline(always)]
pub(super) fn count<S: Simd, V: SimdInt<S>>([a, b, c]: [V; 3]) -> V {
    let ones = (a ^ b ^ c).count_ones();
    let twos = ((a & b) | ((a ^ b) & c)).count_ones();
    ones + twos + twos
}

/// The distance from `probe` to each code of `leaf`.
#[inline(always)]
pub(super) fn distances<S: Simd>(simd: S, tree: &Tree, leaf: Block, probe: &Probe) -> u8x32<S> {
    let planes = Planes::<{ Code::BYTES }>::of(tree, leaf);
    count(planes.differences(simd, probe, 0))
        + count(planes.differences(simd, probe, 3))
        + count(planes.differences(simd, probe, 6))
        + count(planes.differences(simd, probe, 9))
}

/// How queries lie to the children of a node. Each lane is one pair of them.
#[derive(Clone, Copy)]
pub(super) struct Approach<V> {
    /// The number of the child's constant bits in which the query differs.
    pub fixed: V,
    /// The query's distance from the child's centre.
    pub central: V,
    pub radius: V,
}

impl<S: Simd> Approach<u8x32<S>> {
    /// How one query lies to every child of `node`.
    #[inline(always)]
    pub fn new(simd: S, tree: &Tree, node: Block, probe: &Probe) -> Self {
        let planes = Planes::<BOUND_PLANES>::of(tree, node);
        let zero = u8x32::splat(simd, 0);
        let start = Self { fixed: zero, central: zero, radius: planes.load(simd, 2 * Code::BYTES) };
        // Written out, since the compiler leaves a loop of this size rolled.
        start
            .add(&planes, probe, 0)
            .add(&planes, probe, 3)
            .add(&planes, probe, 6)
            .add(&planes, probe, 9)
    }

    #[inline(always)]
    fn add(self, planes: &Planes<BOUND_PLANES>, probe: &Probe, first: usize) -> Self {
        let simd = self.radius.simd;
        let masks = Code::BYTES + first;
        let [a, b, c] = planes.differences(simd, probe, first);
        let constant = [
            a & planes.load(simd, masks),
            b & planes.load(simd, masks + 1),
            c & planes.load(simd, masks + 2),
        ];
        Self {
            fixed: self.fixed + count(constant),
            central: self.central + count([a, b, c]),
            ..self
        }
    }
}

impl<V> Approach<V> {
    /// A distance that no code below the child can be nearer than.
    #[inline(always)]
    pub fn bounds<S: Simd>(self) -> V
    where
        V: SimdInt<S>,
    {
        self.fixed.max(self.central.saturating_sub(self.radius))
    }

    /// A guess at the distance of the nearest code below the child, on the low side. The weights
    /// gave the best recall for the blocks visited, on codes of photos.
    #[inline(always)]
    pub fn estimates<S: Simd>(self) -> V
    where
        V: SimdInt<S, Element: From<u8>>,
    {
        let beyond = self.central.saturating_sub(self.radius >> 1);
        let estimate = self.fixed + ((self.fixed + beyond + (beyond >> 1)) >> 2);
        let farthest = V::splat(estimate.token(), (Code::BITS as u8).into());
        // A child that could hold the query itself always comes first, so a code finds itself.
        let bounds = self.bounds();
        bounds.simd_eq(V::Element::from(0)).select(bounds, estimate.min(farthest))
    }
}

/// Asks for a block's cache lines ahead of their use. It takes a fixed number, since a loop whose
/// length varies would be mispredicted.
#[inline(always)]
pub(super) fn prefetch(tree: &Tree, block: Block) {
    let (array, range) = tree.planes(block);
    let fetch = |lines: std::ops::Range<usize>| {
        lines.for_each(|line| prefetch_index(array, (range.start + 64 * line).min(range.end)));
    };
    fetch(0..7);
    if let Some(first) = block.start.checked_sub(tree.codes) {
        fetch(7..13);
        [0, 16, block.len.into()]
            .into_iter()
            .for_each(|i| prefetch_index(tree.starts, first as usize + i));
    }
}
