//! The manifest: the one file of an index that changes, and is replaced whole.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use rkyv::rancor::Failure;
use rkyv::util::AlignedVec;
use rkyv::{Archive, Deserialize, Serialize};

use super::version_1::OldManifest;
use super::{MANIFEST, Stored, faults, make_durable};
use crate::error::At;
use crate::header::{HEADER, check_header, header};
use crate::segment::Layout;
use crate::{Error, Id, IdSet, MAX_IDS, RequestError, Result};

const MAGIC: &[u8; 8] = b"PDXINDEX";

#[derive(Clone, Debug, Archive, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The number of commits so far. With none, there is no index yet.
    pub commits: u64,
    pub next_file: u64,
    /// The main table comes first.
    pub tables: Vec<TableEntry>,
    pub attachments: Vec<(String, Stored)>,
}

impl Default for Manifest {
    fn default() -> Self {
        Self { commits: 0, next_file: 0, tables: vec![TableEntry::default()], attachments: vec![] }
    }
}

#[derive(Clone, Debug, Default, Archive, Serialize, Deserialize)]
pub(crate) struct TableEntry {
    /// The main table's is empty.
    pub name: String,
    pub next_id: Id,
    /// Whether segments can read a code back by its id.
    pub lookup: bool,
    /// Whether each segment should have an HNSW graph.
    pub graphs: bool,
    pub tag_bytes: u8,
    /// In order of their ids.
    pub segments: Vec<SegmentEntry>,
}

#[derive(Clone, Debug, Archive, Serialize, Deserialize)]
pub(crate) struct SegmentEntry {
    pub file: Stored,
    pub layout: Layout,
    /// The id of each of its rows.
    pub ids: IdSet,
    /// Those that have not been removed since.
    pub live: IdSet,
    pub graph: Option<[Stored; 2]>,
}

impl Manifest {
    pub fn read(directory: &Path) -> Result<Self> {
        let path = directory.join(MANIFEST);
        if !super::exists(directory) {
            return Err(Error::Missing(directory.into()));
        }
        let bytes = fs::read(&path).at(&path)?;
        let version = check_header(&path, &bytes, MAGIC)?;
        let whole = |(body, sum): &(&[u8], &[u8; 4])| crc32fast::hash(body).to_le_bytes() == **sum;
        let body = bytes.split_last_chunk().filter(whole).and_then(|(body, _)| body.get(HEADER..));
        let mut archive = AlignedVec::<16>::new();
        archive.extend_from_slice(body.ok_or_else(|| Error::damaged(&path, "wrong checksum"))?);
        let manifest = match version {
            1 => rkyv::from_bytes::<OldManifest, Failure>(&archive).map(Self::from),
            _ => rkyv::from_bytes::<Self, Failure>(&archive),
        };
        let manifest = manifest.ok().filter(Self::is_sound);
        manifest.ok_or_else(|| Error::damaged(&path, "its content makes no sense"))
    }

    pub(super) fn write(&self, path: &Path) -> Result<()> {
        let archive = rkyv::to_bytes::<Failure>(self);
        let archive = archive.map_err(|_| RequestError::ManifestTooLarge)?;
        let mut bytes = [&header(MAGIC)[..], &archive].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        let mut file = faults::step().and_then(|()| File::create(path)).at(path)?;
        faults::step().and_then(|()| file.write_all(&bytes)).at(path)?;
        faults::step().and_then(|()| make_durable(&file)).at(path)
    }

    pub fn files(&self) -> impl Iterator<Item = &Stored> {
        let of_segments =
            self.tables.iter().flat_map(|table| &table.segments).flat_map(|segment| {
                std::iter::once(&segment.file).chain(segment.graph.iter().flatten())
            });
        of_segments.chain(self.attachments.iter().map(|(_, file)| file))
    }

    /// rkyv checks the structure; this checks the content that other code relies on.
    fn is_sound(&self) -> bool {
        let names: BTreeMap<_, _> = self.files().map(|file| (file.name(), file.number)).collect();
        self.commits.max(self.next_file) < u64::MAX / 2
            && !self.tables.is_empty()
            && self.tables.iter().all(TableEntry::is_sound)
            && names.len() == self.files().count()
            && names.values().all(|&number| number < self.next_file)
            && self.attachments.iter().all(|(_, file)| file.kind == super::Kind::Attachment)
    }
}

impl TableEntry {
    pub fn lacks_graphs(&self) -> bool {
        self.graphs && self.segments.iter().any(|segment| segment.graph.is_none())
    }

    fn is_sound(&self) -> bool {
        let sound = |SegmentEntry { file, layout, ids, live, .. }: &SegmentEntry| {
            ids.is_sound(self.next_id)
                && live.is_sound(self.next_id)
                && live.intersection(ids) == *live
                && ids.len() == u64::from(layout.rows)
                && layout.tag_bytes == self.tag_bytes
                && layout.is_sound(file.bytes)
        };
        let ranges = self.segments.iter().flat_map(|segment| segment.ids.ranges());
        self.next_id <= MAX_IDS
            && self.segments.iter().all(sound)
            && ranges.is_sorted_by(|a, b| a.end <= b.start)
    }
}
