//! A table: one kind of code in an index, with ids and segments of its own.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::graph::Graph;
use crate::segment::{Draft, SEGMENT_CODES, Segment, Workspace};
use crate::store::{SegmentEntry, TableEntry};
use crate::{Cancelled, Code, Error, Id, IdSet, RequestError, Result};

/// Codes that are searched together. An [`Index`](crate::Index) has a main table, and may have more
/// under the same commit.
pub struct Table {
    directory: PathBuf,
    pub(crate) entry: TableEntry,
    /// These three are in the entry's order. A table in memory has segments that the entry lacks.
    pub(crate) segments: Vec<Segment>,
    /// The ids that have not been removed.
    pub(crate) live: Vec<IdSet>,
    graphs: Vec<OnceLock<Graph>>,
}

pub(crate) fn open_segment(directory: &Path, entry: &SegmentEntry) -> Result<Segment> {
    Ok(Segment {
        content: entry.file.open(directory)?,
        layout: entry.layout,
        ids: entry.ids.clone(),
    })
}

impl Table {
    pub(crate) fn open(directory: &Path, entry: TableEntry) -> Result<Self> {
        let segments = entry.segments.iter().map(|segment| open_segment(directory, segment));
        let segments = segments.collect::<Result<_>>()?;
        let graphs = entry.segments.iter().map(|_| OnceLock::new()).collect();
        let live = entry.segments.iter().map(|segment| segment.live.clone()).collect();
        Ok(Self { directory: directory.into(), entry, segments, live, graphs })
    }

    /// A table of `codes` that lives in memory alone. Their ids count from 0.
    pub fn in_memory(codes: &[Code]) -> Result<Self> {
        let mut table = Self::open(Path::new(""), TableEntry::default())?;
        for codes in codes.chunks(SEGMENT_CODES as usize) {
            let mut draft = Draft::new(Workspace::in_memory());
            draft.add(table.entry.next_id, codes, &[])?;
            let segment = draft.into_segment()?;
            table.entry.next_id += codes.len() as Id;
            table.live.push(segment.ids.clone());
            table.segments.push(segment);
        }
        Ok(table)
    }

    /// The number of codes, not counting removed ones.
    pub fn len(&self) -> u64 {
        self.live.iter().map(IdSet::len).sum()
    }

    /// Whether it has no codes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The id that the next code will get.
    pub fn next_id(&self) -> Id {
        self.entry.next_id
    }

    /// The ids of its codes.
    pub fn ids(&self) -> IdSet {
        self.live.iter().flat_map(IdSet::ranges).collect()
    }

    /// The number of codes stored: each segment keeps equal codes once. Removed codes count until
    /// their segment is rewritten.
    pub fn distinct_codes(&self) -> u64 {
        self.segments.iter().map(|segment| u64::from(segment.layout.codes)).sum()
    }

    /// The number of segments.
    pub fn segments(&self) -> usize {
        self.segments.len()
    }

    /// Whether it keeps HNSW graphs.
    pub fn has_graphs(&self) -> bool {
        self.entry.graphs
    }

    /// Whether it keeps them, but lacks some: it has more than
    /// [`MAX_GRAPH_CODES`](crate::MAX_GRAPH_CODES), or their build was stopped.
    pub fn lacks_graphs(&self) -> bool {
        self.entry.lacks_graphs()
    }

    /// The codes of `ids`, in order. Without [`Writer::keep_lookup`](crate::Writer::keep_lookup) this
    /// passes over every segment that holds one of them.
    pub fn codes(&self, ids: &IdSet) -> Result<Vec<Code>> {
        let parts: Vec<IdSet> = self.live.iter().map(|live| ids.intersection(live)).collect();
        let count = ids.len() - parts.iter().map(IdSet::len).sum::<u64>();
        if count > 0 {
            return Err(RequestError::UnknownIds { count }.into());
        }
        let mut codes = vec![Code::default(); ids.len() as usize];
        for (segment, part) in self.segments.iter().zip(&parts).filter(|(_, part)| !part.is_empty())
        {
            segment.tree().read(part, |id, code| {
                codes[ids.rank(id).unwrap_or(0) as usize] = code;
                Ok(())
            })?;
            segment.content.check()?;
        }
        Ok(codes)
    }

    /// The codes of `ids`, which may be in any order and may repeat.
    pub fn codes_of(&self, ids: &[Id]) -> Result<Vec<Code>> {
        let set: IdSet = ids.iter().map(|&id| id..id.min(crate::MAX_IDS) + 1).collect();
        let codes = self.codes(&set)?;
        let absent = || RequestError::UnknownIds { count: 1 };
        ids.iter().map(|&id| Ok(codes[set.rank(id).ok_or_else(absent)? as usize])).collect()
    }

    /// The length of each code's tag, in bytes.
    pub fn tag_bytes(&self) -> u8 {
        self.entry.tag_bytes
    }

    /// The tags of `ids`, one after another. Ids that it never had give none.
    pub fn tags(&self, ids: &IdSet) -> Vec<u8> {
        let mut tags = Vec::with_capacity(ids.len() as usize * usize::from(self.tag_bytes()));
        for segment in &self.segments {
            segment
                .tags_of(&ids.intersection(&segment.ids))
                .for_each(|own| tags.extend_from_slice(own));
        }
        tags
    }

    /// The tag of `id`, if it has or had that code.
    #[inline]
    pub fn tag(&self, id: Id) -> Option<&[u8]> {
        self.segments.iter().find_map(|segment| Some(segment.tags(segment.ids.rank(id)?, 1)))
    }

    /// The graph of segment number `index`, which is loaded on first use.
    pub(crate) fn graph(&self, index: usize) -> Result<&Graph> {
        let absent = || Error::NoGraph { has_part: self.lacks_graphs() };
        let files = self.entry.segments.get(index).and_then(|entry| entry.graph.as_ref());
        let files = files.ok_or_else(absent)?;
        if let Some(graph) = self.graphs[index].get() {
            return Ok(graph);
        }
        let graph = Graph::load(&self.directory, files)?;
        Ok(self.graphs[index].get_or_init(|| graph))
    }

    /// Reads its files, and fails with the name of one whose checksum is wrong.
    pub(crate) fn verify(&self, cancelled: Cancelled) -> Result<()> {
        for file in self.entry.segments.iter().flat_map(|entry| entry.graph.iter().flatten()) {
            file.open(&self.directory)?.verify(cancelled)?;
        }
        self.segments.iter().try_for_each(|segment| segment.content.verify(cancelled))
    }
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Table")
            .field("name", &self.entry.name)
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
