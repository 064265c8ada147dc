//! Where each array lies in a segment's file.

use std::ops::Range;

use rkyv::{Archive, Deserialize, Serialize};

use super::{BOUND_PLANES, FAN, SEGMENT_CODES};
use crate::Code;
use crate::header::HEADER;

/// Every array starts on a cache line.
const ALIGNMENT: usize = 64;

/// The lengths of a segment's arrays. The manifest keeps them, so opening reads no segment.
#[derive(Clone, Copy, Debug, Default, Archive, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub rows: u32,
    /// Distinct codes.
    pub codes: u32,
    /// Rows that share their code with another.
    pub repeats: u32,
    pub leaves: u32,
    /// Leaves and nodes together.
    pub blocks: u32,
    pub lookup: bool,
    /// The length of each row's tag.
    pub tag_bytes: u8,
    /// Whether the planes come before the repeats. In format version 1 they follow them.
    pub has_planes_first: bool,
}

/// The bytes of each array.
pub(super) struct Sections {
    pub planes: Range<usize>,
    pub repeats: Range<usize>,
    pub slots: Range<usize>,
    pub bounds: Range<usize>,
    pub starts: Range<usize>,
    pub code_numbers: Range<usize>,
}

impl Layout {
    pub(super) fn sections(&self) -> Sections {
        let [rows, codes, repeats, blocks] =
            [self.rows, self.codes, self.repeats, self.blocks].map(|count| count as usize);
        let mut end = HEADER;
        let mut next = |length: usize| {
            let start = end.next_multiple_of(ALIGNMENT);
            end = start + length;
            start..end
        };
        let early_repeats = (!self.has_planes_first).then(|| next(4 * repeats));
        Sections {
            planes: next(Code::BYTES * codes + FAN),
            repeats: early_repeats.unwrap_or_else(|| next(4 * repeats)),
            slots: next(4 * codes),
            bounds: next(BOUND_PLANES * (blocks - 1) + FAN),
            starts: next(4 * (blocks + 1)),
            code_numbers: next(if self.lookup { 4 * rows } else { 0 }),
        }
    }

    /// The bytes of the tags, which end the file. They need no alignment.
    pub fn tags(&self) -> Range<usize> {
        let start = self.sections().code_numbers.end;
        start..start + self.rows as usize * usize::from(self.tag_bytes)
    }

    /// Whether the arrays can belong to a segment in a file of `bytes`.
    pub fn is_sound(&self, bytes: u64) -> bool {
        let most = SEGMENT_CODES as u32;
        [1, self.leaves, self.codes, self.rows, most].is_sorted()
            && self.leaves <= self.blocks
            && self.blocks.checked_add(self.codes).is_some()
            && self.tags().end as u64 == bytes
    }
}
