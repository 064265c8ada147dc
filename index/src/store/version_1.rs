//! The manifest of format version 1, which has a single table and no tags. Its other files are read
//! as they are.

use rkyv::{Archive, Deserialize};

use super::{Manifest, SegmentEntry, Stored, TableEntry};
use crate::segment::Layout;
use crate::{Id, IdSet};

#[derive(Archive, Deserialize)]
pub(super) struct OldManifest {
    commits: u64,
    next_id: Id,
    next_file: u64,
    lookup: bool,
    graphs: bool,
    segments: Vec<OldSegment>,
    attachments: Vec<(String, Stored)>,
}

#[derive(Archive, Deserialize)]
struct OldSegment {
    file: Stored,
    layout: OldLayout,
    ids: IdSet,
    live: IdSet,
    graph: Option<[Stored; 2]>,
}

#[derive(Archive, Deserialize)]
struct OldLayout {
    rows: u32,
    codes: u32,
    repeats: u32,
    leaves: u32,
    blocks: u32,
    lookup: bool,
}

impl From<OldManifest> for Manifest {
    fn from(old: OldManifest) -> Self {
        let OldManifest { commits, next_id, next_file, lookup, graphs, segments, attachments } =
            old;
        let segments = segments.into_iter().map(SegmentEntry::from).collect();
        let table = TableEntry { next_id, lookup, graphs, segments, ..TableEntry::default() };
        Self { commits, next_file, tables: vec![table], attachments }
    }
}

impl From<OldSegment> for SegmentEntry {
    fn from(OldSegment { file, layout, ids, live, graph }: OldSegment) -> Self {
        let OldLayout { rows, codes, repeats, leaves, blocks, lookup } = layout;
        let layout = Layout {
            rows,
            codes,
            repeats,
            leaves,
            blocks,
            lookup,
            tag_bytes: 0,
            has_planes_first: false,
        };
        Self { file, layout, ids, live, graph }
    }
}
