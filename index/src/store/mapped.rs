//! A mapped file whose bytes are checked when they are first touched.
//!
//! A file ends with a checksum for each block of its content. A reader *touches* what it reads, which
//! costs one look at a flag once the block has passed. A block that fails marks the file as damaged,
//! and the reader goes on, so that its hot loops need no error path. It asks for the verdict before
//! it hands over an answer.

use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use memmap2::Mmap;
use rayon::prelude::*;

use crate::header::HEADER;
use crate::{Cancelled, Error, Result};

/// The bytes that one checksum covers: a page of memory, so that a check reads no other.
pub(super) const BLOCK: usize = 4096;
/// The bytes that a thread verifies between two looks at whether to stop.
const STRETCH: usize = 1024 * BLOCK;
const WRONG_CHECKSUM: &str = "wrong checksum";

/// What a file's content is checked against.
pub(super) enum Checksums {
    /// One for each block, after the content. This is the checksum of them all.
    Blocks(u32),
    /// One for the whole file: a graph, or a file of format version 1. The first touch reads it all.
    Whole(u32, OnceLock<bool>),
    /// It was made in memory.
    None,
}

/// It dereferences to the file's content, unchecked.
pub(crate) struct Mapped {
    path: PathBuf,
    map: Mmap,
    length: usize,
    checksums: Checksums,
    /// Whether each block has been checked.
    checked: Box<[AtomicBool]>,
    /// What is wrong with it.
    damage: OnceLock<&'static str>,
}

impl Deref for Mapped {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.map[..self.length]
    }
}

impl Mapped {
    pub(super) fn new(path: PathBuf, map: Mmap, length: usize, checksums: Checksums) -> Self {
        // SAFETY: an `AtomicBool` of zero is false. Zeroed pages cost nothing until they are used.
        let checked = unsafe { Box::new_zeroed_slice(length / BLOCK + 1).assume_init() };
        Self { path, map, length, checksums, checked, damage: OnceLock::new() }
    }

    pub fn in_memory(map: Mmap) -> Self {
        let length = map.len();
        Self::new("memory".into(), map, length, Checksums::None)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether one checksum covers it all.
    pub fn has_one_checksum(&self) -> bool {
        matches!(self.checksums, Checksums::Whole(..))
    }

    /// Checks a `part` of the content that is no longer than a block.
    #[inline(always)]
    pub fn touch<T>(&self, part: &[T]) {
        let start = part.as_ptr().addr() - self.map.as_ptr().addr();
        let end = start + size_of_val(part);
        if !(self.checked[start / BLOCK].load(Relaxed) & self.checked[end / BLOCK].load(Relaxed)) {
            self.check_blocks(start..end);
        }
    }

    /// Checks a `part` of the content of any length.
    #[inline]
    pub fn touch_all<T>(&self, part: &[T]) {
        part.chunks(BLOCK / size_of::<T>()).for_each(|chunk| self.touch(chunk));
    }

    #[cold]
    fn check_blocks(&self, bytes: Range<usize>) {
        for block in bytes.start / BLOCK..=bytes.end / BLOCK {
            if self.checked[block].load(Relaxed) {
                continue;
            }
            // A block that fails stays unchecked, so every thread that reads it sees the damage.
            if self.is_whole(block) {
                self.checked[block].store(true, Relaxed);
            } else {
                self.mark_damaged(WRONG_CHECKSUM);
            }
        }
    }

    fn is_whole(&self, block: usize) -> bool {
        match &self.checksums {
            Checksums::Blocks(_) => {
                let sums: &[[u8; 4]] = self.map[self.length..].as_chunks().0;
                let content = self.chunks(BLOCK).nth(block);
                content.is_none_or(|content| crc32fast::hash(content).to_le_bytes() == sums[block])
            }
            Checksums::Whole(sum, verdict) => {
                *verdict.get_or_init(|| crc32fast::hash(self) == *sum)
            }
            Checksums::None => true,
        }
    }

    #[cold]
    pub fn mark_damaged(&self, problem: &'static str) {
        let _ = self.damage.set(problem);
    }

    /// Fails if anything that was touched so far is damaged.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.damage.get().map_or(Ok(()), |problem| Err(Error::damaged(&self.path, problem)))
    }

    /// Checks every byte.
    pub fn verify(&self, cancelled: Cancelled) -> Result<()> {
        if let Checksums::Blocks(sum) = self.checksums
            && crc32fast::hash(&self.map[self.length..]) != sum
        {
            self.mark_damaged(WRONG_CHECKSUM);
        }
        let verify = |stretch: &[u8]| {
            cancelled.check_cancelled()?;
            self.touch_all(stretch);
            self.check()
        };
        // A small file starts no threads.
        if self.length <= STRETCH {
            verify(self)
        } else {
            self.par_chunks(STRETCH).try_for_each(verify)
        }
    }
}

/// Bytes that were attached to an index. Each part is checked when it is first read.
#[derive(Clone, Copy)]
pub struct Attachment<'a>(pub(crate) &'a Mapped);

impl<'a> Attachment<'a> {
    /// Its length in bytes.
    pub fn len(&self) -> usize {
        self.0.len() - HEADER
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Some of its bytes; an error if they are damaged or lie past its end.
    #[inline]
    pub fn get(&self, range: Range<usize>) -> Result<&'a [u8]> {
        let content: &'a [u8] = self.0;
        let too_short = || Error::damaged(self.0.path(), "it is too short");
        let part = content[HEADER..].get(range).ok_or_else(too_short)?;
        self.0.touch_all(part);
        self.0.check().map(|()| part)
    }
}

impl std::fmt::Debug for Attachment<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Attachment").field("len", &self.len()).finish_non_exhaustive()
    }
}
