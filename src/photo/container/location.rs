//! Where some bytes lie: in a file, or in an archive that may itself be in one.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use zip::read::{ZipFile, read_zipfile_from_stream};
use zip::{CompressionMethod, ZipArchive};

use super::recent::{self, ContainerId};
use crate::photo::Fault;
use crate::support::files;

#[derive(Clone)]
pub(in crate::photo) enum Location {
    File(Arc<Path>),
    /// A stretch of another location.
    Part {
        whole: Arc<Location>,
        offset: u64,
        size: u64,
    },
    /// Member number `index` of a zip file.
    Zipped {
        zip: Arc<Zip>,
        index: usize,
    },
    /// A member of a zip file that has no index: the file's bytes from the member's local header on.
    ZipStream(Bytes),
}

pub(in crate::photo) struct Zip {
    pub id: ContainerId,
    pub content: Bytes,
    /// Each thread reads through a clone of its own.
    pub archive: ZipArchive<Cursor<Bytes>>,
}

pub(in crate::photo) trait Reader: Read + Seek {}

impl<T: Read + Seek> Reader for T {}

impl Location {
    /// The `size` bytes from `offset` on.
    pub fn part(self: &Arc<Self>, offset: u64, size: u64) -> Self {
        match &**self {
            Self::Part { whole, offset: start, .. } => whole.part(start + offset, size),
            _ => Self::Part { whole: self.clone(), offset, size },
        }
    }

    /// Appends at most its first `count` bytes to `bytes`.
    pub fn read(&self, count: u64, bytes: &mut Vec<u8>) -> Result<(), Fault> {
        let mut read = |reader: &mut dyn Read| reader.take(count).read_to_end(bytes).map(drop);
        match self {
            Self::File(path) => Ok(read(&mut File::open(path)?)?),
            Self::Part { whole, offset, size } => match &**whole {
                Self::File(path) => {
                    let mut file = File::open(path)?;
                    file.seek(SeekFrom::Start(*offset))?;
                    Ok(read(&mut file.take(*size))?)
                }
                _ => Ok(read(&mut &self.map()?[..])?),
            },
            Self::Zipped { zip, index } => {
                read(&mut zip.archive.clone().by_index(*index)?).map_err(Fault::damaged)
            }
            Self::ZipStream(content) => {
                read(&mut open_stream(&mut &content[..])?).map_err(Fault::damaged)
            }
        }
    }

    /// A reader of it, and its length.
    pub fn open(&self) -> Result<(Box<dyn Reader>, u64), Fault> {
        if let Self::File(path) = self {
            let file = File::open(path)?;
            let length = file.metadata()?.len();
            return Ok((Box::new(file), length));
        }
        let content = self.map()?;
        let length = content.len() as u64;
        Ok((Box::new(Cursor::new(content)), length))
    }

    /// Its bytes, mapped. A compressed member is unpacked to a temporary file first.
    pub fn map(&self) -> Result<Bytes, Fault> {
        match self {
            Self::File(path) => Ok(Bytes::from_owner(files::map_open(&File::open(path)?)?)),
            Self::Part { whole, offset, size } => slice(&whole.map()?, *offset, *size),
            Self::Zipped { zip, index } => {
                let mut archive = zip.archive.clone();
                let member = archive.by_index(*index)?;
                if member.compression() == CompressionMethod::Stored
                    && let Some(start) = member.data_start()
                {
                    return slice(&zip.content, start, member.size());
                }
                Ok(recent::get(zip.id, *index, || Ok(vec![unpack_member(member)?]))?[0].clone())
            }
            Self::ZipStream(content) => unpack_member(open_stream(&mut &content[..])?),
        }
    }
}

fn open_stream<R: Read>(reader: &mut R) -> Result<ZipFile<'_, R>, Fault> {
    read_zipfile_from_stream(reader)?.ok_or(Fault::damaged("its local header is missing"))
}

fn unpack_member(member: ZipFile<'_, impl Read>) -> Result<Bytes, Fault> {
    let mut file = tempfile::tempfile()?;
    let size = member.size();
    io::copy(&mut member.take(size), &mut file)?;
    Ok(Bytes::from_owner(files::map_open(&file)?))
}

fn slice(whole: &Bytes, offset: u64, size: u64) -> Result<Bytes, Fault> {
    match offset.checked_add(size).filter(|&end| end <= whole.len() as u64) {
        Some(end) => Ok(whole.slice(offset as usize..end as usize)),
        None => Err(Fault::damaged("it ends early")),
    }
}
