//! Sorting more items than memory holds, through a temporary file.
//!
//! The items are written in *runs*, each ordered by *cell*. All items of some cells are then read back
//! with one read from each run.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytemuck::Pod;

use crate::Result;
use crate::error::At;

pub(super) struct Spill<T> {
    /// It has no name, so nothing is left of it after a kill.
    file: File,
    directory: PathBuf,
    /// For each run, the item of the file at which each of its cells begins, and where the last ends.
    runs: Vec<Vec<u64>>,
    items: PhantomData<T>,
}

/// Some cells of some runs.
pub(super) struct Bucket {
    pub cells: Range<usize>,
    pub runs: Range<usize>,
}

impl<T: Pod> Spill<T> {
    pub fn new(directory: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(directory).at(directory)?;
        Ok(Self { file, directory: directory.into(), runs: Vec::new(), items: PhantomData })
    }

    /// Appends a run of `items`, of which its cells have these `counts`.
    pub fn push(&mut self, items: &[T], counts: &[usize]) -> Result<()> {
        let mut starts = vec![self.runs.last().map_or(0, |run| run[run.len() - 1])];
        for &count in counts {
            starts.push(starts[starts.len() - 1] + count as u64);
        }
        self.runs.push(starts);
        crate::store::step()
            .and_then(|()| self.file.write_all(bytemuck::cast_slice(items)))
            .at(&self.directory)
    }

    /// Those `cells` of every run.
    pub fn bucket(&self, cells: Range<usize>) -> Bucket {
        Bucket { cells, runs: 0..self.runs.len() }
    }

    fn pieces(&self, bucket: &Bucket) -> impl Iterator<Item = Range<u64>> {
        let Range { start, end } = bucket.cells;
        self.runs[bucket.runs.clone()].iter().map(move |run| run[start]..run[end])
    }

    pub fn count(&self, bucket: &Bucket) -> usize {
        self.pieces(bucket).map(|piece| (piece.end - piece.start) as usize).sum()
    }

    /// Puts the items of `bucket` in `items`.
    pub fn read(&self, bucket: &Bucket, items: &mut Vec<T>) -> Result<()> {
        items.resize(self.count(bucket), T::zeroed());
        let mut rest = &mut items[..];
        for piece in self.pieces(bucket) {
            let own;
            (own, rest) = rest.split_at_mut((piece.end - piece.start) as usize);
            let mut file = &self.file;
            file.seek(SeekFrom::Start(piece.start * size_of::<T>() as u64)).at(&self.directory)?;
            file.read_exact(bytemuck::cast_slice_mut(own)).at(&self.directory)?;
        }
        Ok(())
    }
}
