//! The members of tar and zip files.

use std::collections::{HashMap, HashSet};
use std::io::Cursor;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use bytes::Bytes;
use tar::EntryType;
use zip::ZipArchive;
use zip::result::ZipError;

use super::location::{Location, Zip};
use super::recent::ContainerId;
use crate::photo::Fault;

/// A tar file is made of blocks of this size, and ends with empty ones.
const TAR_BLOCK: u64 = 512;
/// A longer chain of links, such as a loop, leads to no file.
const MAX_LINK_DEPTH: usize = 40;
/// The longest target of a link in a zip file, as `PATH_MAX` on Linux.
const MAX_TARGET_BYTES: u64 = 4096;

/// A file of an archive, or a link to one.
pub(super) struct Member {
    /// Its path below the archive.
    pub name: PathBuf,
    pub size: u64,
    pub location: Result<Location, Fault>,
}

/// The members of an archive in their stored order, before links are resolved.
#[derive(Default)]
struct Entries {
    members: Vec<Member>,
    /// The link at each index of `members` that is one.
    links: HashMap<usize, Link>,
}

struct Link {
    /// A path below the archive.
    target: PathBuf,
    /// A hard link leads to the last earlier member of that name, and a symbolic link to the last of all.
    is_hard: bool,
}

impl From<ZipError> for Fault {
    fn from(error: ZipError) -> Self {
        match error {
            ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED)
            | ZipError::InvalidPassword => {
                Self::Unsupported("an encrypted zip member; unpack it with its password".into())
            }
            ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_) => {
                Self::Unsupported(format!("{error}; unpack it, or repack it with Deflate"))
            }
            other => Self::damaged(other),
        }
    }
}

/// The members of a zip or else a tar file as far as it can be read, and why it ends early if it does.
pub(super) fn list_members(location: Location, is_zip: bool) -> (Vec<Member>, Result<(), Fault>) {
    let mut entries = Entries::default();
    let outcome = if is_zip { entries.read_zip(location) } else { entries.read_tar(location) };
    (entries.resolve_links(), outcome)
}

/// `name` without roots, and with each `..` applied as far as it stays below the archive.
fn normalize_name(name: &Path) -> PathBuf {
    let mut path = PathBuf::new();
    for component in name.components() {
        match component {
            Component::Normal(part) => path.push(part),
            Component::ParentDir => {
                path.pop();
            }
            _ => {}
        }
    }
    path
}

impl Entries {
    fn add_file(&mut self, name: PathBuf, size: u64, location: Result<Location, Fault>) {
        self.members.push(Member { name, size, location });
    }

    fn add_link(&mut self, name: PathBuf, target: &Path, is_hard: bool) {
        let target = if is_hard { target.into() } else { name.with_file_name(target) };
        self.links.insert(self.members.len(), Link { target: normalize_name(&target), is_hard });
        self.add_file(name, 0, Err(Fault::unreadable("it is a link to no file of its archive")));
    }

    fn read_tar(&mut self, location: Location) -> Result<(), Fault> {
        let location = Arc::new(location);
        let (reader, length) = location.open()?;
        let mut archive = tar::Archive::new(reader);
        // Tar files may have been joined end to end.
        archive.set_ignore_zeros(true);
        let mut end = 0;
        for entry in archive.entries_with_seek().map_err(Fault::damaged)? {
            let entry = entry.map_err(Fault::damaged)?;
            let name = normalize_name(&entry.path().map_err(Fault::damaged)?);
            let target = entry.link_name().map_err(Fault::damaged)?.unwrap_or_default();
            let kind = entry.header().entry_type();
            let offset = entry.raw_file_position();
            let size = match kind {
                EntryType::GNUSparse => entry.header().entry_size().map_err(Fault::damaged)?,
                _ => entry.size(),
            };
            end = offset.saturating_add(size);
            if end > length {
                return Err(Fault::damaged("it ends inside a member"));
            }
            match kind {
                EntryType::Directory | EntryType::XGlobalHeader => {}
                EntryType::GNUSparse => {
                    let cause = "a sparse tar member; pack it without --sparse";
                    self.add_file(name, size, Err(Fault::Unsupported(cause.into())));
                }
                EntryType::Link => self.add_link(name, &target, true),
                EntryType::Symlink => self.add_link(name, &target, false),
                // POSIX extracts a member of an unknown type as a regular file.
                _ => self.add_file(name, size, Ok(location.part(offset, size))),
            }
        }
        if length < end.next_multiple_of(TAR_BLOCK) + TAR_BLOCK {
            return Err(Fault::damaged("it ends between two members, without its end marker"));
        }
        Ok(())
    }

    fn read_zip(&mut self, location: Location) -> Result<(), Fault> {
        let content = location.map()?;
        let archive = ZipArchive::new(Cursor::new(content.clone()))?;
        let zip = Arc::new(Zip { id: ContainerId::new(), content, archive });
        if zip.archive.has_duplicate_names() {
            self.read_shadowed_members(&zip)?;
        }
        for index in 0..zip.archive.len() {
            let entry = zip.archive.by_index_data(index)?;
            let name = normalize_name(&entry.mangled_name()?);
            let location = Location::Zipped { zip: zip.clone(), index };
            if entry.is_symlink() {
                let mut target = Vec::new();
                match location.read(MAX_TARGET_BYTES, &mut target) {
                    Ok(()) => self.add_link(name, &target.to_path_lossy(), false),
                    Err(fault) => self.add_file(name, 0, Err(fault)),
                }
            } else if entry.is_file() {
                self.add_file(name, entry.size(), Ok(location));
            }
        }
        Ok(())
    }

    /// Adds the members whose name a later one repeats, which `ZipArchive` drops from its list.
    fn read_shadowed_members(&mut self, zip: &Zip) -> Result<(), Fault> {
        let listed_offsets = (0..zip.archive.len())
            .map(|index| Ok(zip.archive.by_index_data(index)?.central_header_start()))
            .collect::<Result<HashSet<u64>, Fault>>()?;
        let mut offset = zip.archive.central_directory_start();
        while let Some(header) = CentralHeader::parse(&zip.content, offset) {
            if !listed_offsets.contains(&offset) && !header.name.ends_with(b"/") {
                let start = (zip.archive.offset() + header.local_offset) as usize;
                let location =
                    Location::ZipStream(zip.content.slice(start.min(zip.content.len())..));
                self.add_file(
                    normalize_name(&header.name.to_path_lossy()),
                    header.size,
                    Ok(location),
                );
            }
            offset += header.length;
        }
        Ok(())
    }

    /// The members, where each link has the size and the location of the file that it leads to.
    fn resolve_links(self) -> Vec<Member> {
        let Self { mut members, links } = self;
        if links.is_empty() {
            return members;
        }
        let mut by_name: HashMap<PathBuf, Vec<usize>> = HashMap::new();
        for (index, member) in members.iter().enumerate() {
            by_name.entry(member.name.clone()).or_default().push(index);
        }
        let follow_link = |index: &usize| {
            let Link { target, is_hard } = links.get(index)?;
            by_name.get(target)?.iter().rfind(|&other| !is_hard || other < index).copied()
        };
        for &link in links.keys() {
            let mut chain = std::iter::successors(Some(link), follow_link).take(MAX_LINK_DEPTH);
            if let Some(file) = chain.find(|index| !links.contains_key(index)) {
                members[link].size = members[file].size;
                members[link].location = members[file].location.clone();
            }
        }
        members
    }
}

/// A record of a zip file's central directory: section 4.3.12 of PKWARE's APPNOTE.
struct CentralHeader<'a> {
    name: &'a [u8],
    size: u64,
    local_offset: u64,
    /// The length of the whole record.
    length: u64,
}

impl<'a> CentralHeader<'a> {
    fn parse(content: &'a Bytes, offset: u64) -> Option<Self> {
        let (fields, rest) = content.get(offset as usize..)?.split_first_chunk::<46>()?;
        let read_field = |start: usize, length: usize| {
            fields[start..][..length].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
        };
        let [name_length, extra_length, comment_length] = [28, 30, 32].map(|at| read_field(at, 2));
        fields.starts_with(b"PK\x01\x02").then_some(Self {
            name: rest.get(..name_length as usize)?,
            size: read_field(24, 4),
            local_offset: read_field(42, 4),
            length: fields.len() as u64 + name_length + extra_length + comment_length,
        })
    }
}
