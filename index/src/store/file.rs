//! One immutable file: how it is named, written and mapped.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use memmap2::Mmap;
use rkyv::{Archive, Deserialize, Serialize};

use super::mapped::{BLOCK, Checksums, Mapped};
use super::{faults, make_durable};
use crate::error::At;
use crate::header::{HEADER, check_header, header};
use crate::{Error, Result};

const WRITTEN_AT_ONCE: usize = 256 * BLOCK;

#[derive(Clone, Copy, Debug, PartialEq, Archive, Serialize, Deserialize)]
pub(crate) enum Kind {
    Segment,
    Attachment,
    /// The two files that hnsw_rs writes, with headers of its own.
    Graph,
    GraphData,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Segment, Self::Attachment, Self::Graph, Self::GraphData];

    fn extension(self) -> &'static str {
        ["segment", "attachment", "hnsw.graph", "hnsw.data"][self as usize]
    }

    fn magic(self) -> Option<&'static [u8; 8]> {
        [Some(b"PDXSEGMT"), Some(b"PDXATTCH"), None, None][self as usize]
    }

    /// A file's name without its extension.
    pub fn stem(number: u64) -> String {
        format!("{number:08}")
    }

    pub fn name(self, number: u64) -> String {
        format!("{}.{}", Self::stem(number), self.extension())
    }

    /// The number in `name`, if a writer could have given a file that name.
    pub fn number_in(name: &str) -> Option<u64> {
        let number = name.split('.').next()?.parse().ok()?;
        Self::ALL.iter().any(|kind| kind.name(number) == name).then_some(number)
    }
}

/// What the manifest knows of a file.
#[derive(Clone, Debug, PartialEq, Archive, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub kind: Kind,
    pub number: u64,
    /// The length of its header and content, without the checksums that follow.
    pub bytes: u64,
    /// The CRC-32 of those checksums, or of the whole file if it has none.
    checksum: u32,
}

impl Stored {
    /// Takes in a file that other code has written, and makes it durable.
    pub fn adopt(directory: &Path, kind: Kind, number: u64) -> Result<Self> {
        let path = directory.join(kind.name(number));
        File::options().write(true).open(&path).and_then(|file| make_durable(&file)).at(&path)?;
        let content = map(&path)?;
        Ok(Self { kind, number, bytes: content.len() as u64, checksum: crc32fast::hash(&content) })
    }

    pub fn name(&self) -> String {
        self.kind.name(self.number)
    }

    /// Maps the file and checks its length and header. Its content is checked as it is read.
    pub fn open(&self, directory: &Path) -> Result<Mapped> {
        let path = directory.join(self.name());
        let map = map(&path)?;
        let version =
            self.kind.magic().map(|magic| check_header(&path, &map, magic)).transpose()?;
        let (checksums, trailer) = match version {
            None | Some(1) => (Checksums::Whole(self.checksum, OnceLock::new()), 0),
            Some(_) => (Checksums::Blocks(self.checksum), 4 * self.bytes.div_ceil(BLOCK as u64)),
        };
        let found = map.len() as u64;
        let expected = self.bytes.saturating_add(trailer);
        if found != expected || (version.is_some() && self.bytes < HEADER as u64) {
            return Err(Error::damaged(&path, format!("it has {found} bytes, not {expected}")));
        }
        Ok(Mapped::new(path, map, self.bytes as usize, checksums))
    }
}

fn map(path: &Path) -> Result<Mmap> {
    let file = File::open(path).at(path)?;
    // SAFETY: the files of an index are never changed or truncated once written, only deleted.
    unsafe { Mmap::map(&file) }.at(path)
}

/// A file that is being written for the next commit.
pub struct NewFile {
    path: PathBuf,
    file: File,
    stored: Stored,
    /// What has been put and not written yet. It begins at a block.
    waiting: Vec<u8>,
    /// Those of the blocks that have been written.
    checksums: Vec<u32>,
}

impl NewFile {
    pub(crate) fn create(directory: &Path, kind: Kind, number: u64) -> Result<Self> {
        let path = directory.join(kind.name(number));
        let file = faults::step().and_then(|()| File::create_new(&path)).at(&path)?;
        let stored = Stored { kind, number, bytes: 0, checksum: 0 };
        let mut new = Self { path, file, stored, waiting: Vec::new(), checksums: Vec::new() };
        kind.magic().map_or(Ok(()), |magic| new.put(&header(magic)))?;
        Ok(new)
    }

    /// Appends `bytes`.
    pub fn put(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.stored.bytes += bytes.len() as u64;
        while let Some((first, rest)) = bytes.split_at_checked(WRITTEN_AT_ONCE - self.waiting.len())
        {
            self.waiting.extend_from_slice(first);
            self.checksums.extend(self.waiting.chunks(BLOCK).map(crc32fast::hash));
            self.write_waiting()?;
            bytes = rest;
        }
        self.waiting.extend_from_slice(bytes);
        Ok(())
    }

    /// The number of bytes that have been put.
    pub fn position(&self) -> u64 {
        self.stored.bytes - HEADER as u64
    }

    fn write_waiting(&mut self) -> Result<()> {
        faults::step().and_then(|()| self.file.write_all(&self.waiting)).at(&self.path)?;
        self.waiting.clear();
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Stored> {
        self.checksums.extend(self.waiting.chunks(BLOCK).map(crc32fast::hash));
        let trailer: &[u8] = bytemuck::cast_slice(&self.checksums);
        let checksum = crc32fast::hash(trailer);
        self.waiting.extend_from_slice(trailer);
        self.write_waiting()?;
        faults::step().and_then(|()| make_durable(&self.file)).at(&self.path)?;
        Ok(Stored { checksum, ..self.stored })
    }
}

impl std::fmt::Debug for NewFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("NewFile").field("path", &self.path).finish_non_exhaustive()
    }
}
