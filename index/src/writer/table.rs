//! Changing one table: adding and removing codes, and merging its segments.

use std::mem;
use std::ops::Range;

use super::Files;
use crate::error::NEVER;
use crate::graph::{Graph, MAX_GRAPH_CODES};
use crate::segment::Draft;
use crate::store::{Kind, SegmentEntry, TableEntry};
use crate::table::open_segment;
use crate::{Cancelled, Code, Id, IdSet, MAX_IDS, RequestError, Result, Table};

/// A segment is merged with those after it unless it is this many times their size, so sizes fall
/// geometrically: few segments, and each code rewritten only a few times.
const GROWTH: u64 = 4;

/// A table as it will be at the next commit.
pub(super) struct Pending {
    pub entry: TableEntry,
    /// Codes that were added after the last segment.
    draft: Option<Draft>,
    /// Those of them that have been removed again.
    undone: IdSet,
}

/// One table of a [`Writer`](crate::Writer).
pub struct TableWriter<'a> {
    pub(super) table: &'a mut Pending,
    pub(super) files: &'a mut Files,
}

impl TableWriter<'_> {
    /// From now on, spends 4 more bytes on each code so that [`Table::codes`] is quick.
    pub fn keep_lookup(&mut self) {
        self.table.entry.lookup = true;
    }

    /// The id that the next code will get.
    pub fn next_id(&self) -> Id {
        self.table.entry.next_id
    }

    /// Gives out `count` ids without adding codes, so that later codes count on from there.
    pub fn skip_ids(&mut self, count: u64) -> Result<Range<Id>> {
        let first = self.next_id();
        let end = first.checked_add(count).filter(|&end| end <= MAX_IDS);

        self.table.entry.next_id = end.ok_or(RequestError::TooManyCodes { first, count })?;
        Ok(first..self.next_id())
    }

    /// Adds codes with their `tags`, which lie one after another, and returns their ids.
    pub fn add(&mut self, mut codes: &[Code], mut tags: &[u8]) -> Result<Range<Id>> {
        let tag_bytes = usize::from(self.table.entry.tag_bytes);
        let (expected, actual) = (codes.len() * tag_bytes, tags.len());
        if expected != actual {
            return Err(RequestError::TagLength { expected, actual }.into());
        }
        let ids = self.skip_ids(codes.len() as u64)?;
        let table = &mut *self.table;
        self.files.guarded(|files| {
            while !codes.is_empty() {
                if table.room(files) == 0 {
                    table.flush(files, NEVER)?;
                }
                let count = codes.len().min(table.room(files) as usize);
                let first = ids.end - codes.len() as Id;
                table.draft(files).add(first, &codes[..count], &tags[..count * tag_bytes])?;
                codes = &codes[count..];
                tags = &tags[count * tag_bytes..];
            }
            Ok(())
        })?;
        Ok(ids)
    }

    /// Adds all codes of another table. Returns the number that is added to each of their ids.
    pub fn append(&mut self, other: &Table, cancelled: Cancelled) -> Result<Id> {
        let (expected, actual) = (self.table.entry.tag_bytes.into(), other.tag_bytes().into());
        if expected != actual {
            return Err(RequestError::TagLength { expected, actual }.into());
        }
        let shift = self.skip_ids(other.next_id())?.start;
        let table = &mut *self.table;
        table.entry.lookup |= other.entry.lookup;
        self.files.guarded(|files| {
            for (live, segment) in other.live.iter().zip(&other.segments) {
                if table.room(files) < live.len() {
                    table.flush(files, NEVER)?;
                }
                table.draft(files).absorb(&segment.tree(), live, shift, cancelled)?;
            }
            Ok(shift)
        })
    }

    /// Removes the codes with these ids. Their space returns when their segment is next rewritten.
    pub fn remove(&mut self, ids: &IdSet) {
        let Pending { entry, draft, undone } = self.table;
        for segment in &mut entry.segments {
            segment.live = segment.live.difference(ids);
        }
        let newly = draft.as_ref().map(|draft| draft.ids.intersection(ids)).unwrap_or_default();
        *undone = undone.ranges().chain(newly.ranges()).collect();
    }
}

impl Pending {
    pub fn new(entry: TableEntry) -> Self {
        Self { entry, draft: None, undone: IdSet::default() }
    }

    fn draft(&mut self, files: &Files) -> &mut Draft {
        self.draft.get_or_insert_with(|| Draft::new(files.workspace.clone()))
    }

    /// The number of rows that still fit in the draft.
    fn room(&self, files: &Files) -> u64 {
        files.segment_codes.saturating_sub(self.draft.as_ref().map_or(0, |draft| draft.ids.len()))
    }

    /// Rewrites the table into as few segments as can be, without the removed codes.
    pub fn compact(&mut self, files: &mut Files, cancelled: Cancelled) -> Result<()> {
        let mut start = 0;
        while start < self.entry.segments.len() {
            let rest = &self.entry.segments[start..];
            let mut rows = 0;
            let fits = |entry: &&SegmentEntry| {
                rows += entry.live.len();
                rows <= files.segment_codes
            };
            let count = rest.iter().take_while(fits).count().max(1);
            if count > 1 || rest[0].live != rest[0].ids {
                self.rewrite(start..start + count, files, cancelled)?;
            }
            start += 1;
        }
        Ok(())
    }

    /// Turns the draft into a segment, and forgets segments that have nothing left.
    pub fn flush(&mut self, files: &mut Files, cancelled: Cancelled) -> Result<()> {
        let undone = mem::take(&mut self.undone);
        if let Some(draft) = self.draft.take().filter(|draft| !draft.ids.is_empty()) {
            let entry = self.write(draft, files, cancelled)?;
            self.entry.segments.push(SegmentEntry { live: entry.ids.difference(&undone), ..entry });
        }
        self.entry.segments.retain(|entry| !entry.live.is_empty());
        Ok(())
    }

    fn write(&self, draft: Draft, files: &mut Files, cancelled: Cancelled) -> Result<SegmentEntry> {
        let mut file = files.create(Kind::Segment)?;
        let (layout, ids) =
            draft.write(self.entry.lookup, cancelled, &mut |bytes| file.put(bytes))?;
        Ok(SegmentEntry { file: file.finish()?, layout, live: ids.clone(), ids, graph: None })
    }

    /// Replaces some neighbouring segments with one.
    fn rewrite(
        &mut self,
        segments: Range<usize>,
        files: &mut Files,
        cancelled: Cancelled,
    ) -> Result<()> {
        let mut draft = Draft::new(files.workspace.clone());
        for index in segments.clone() {
            cancelled.check_cancelled()?;
            let segment = open_segment(&files.directory.path, &self.entry.segments[index])?;
            draft.absorb(&segment.tree(), &self.entry.segments[index].live, 0, cancelled)?;
        }
        let entry = self.write(draft, files, cancelled)?;
        self.entry.segments.splice(segments, [entry]);
        Ok(())
    }

    /// Merges small segments, and rewrites those that are mostly removed.
    pub fn tidy(&mut self, files: &mut Files, cancelled: Cancelled) -> Result<()> {
        let mut end = self.entry.segments.len();
        while end > 0 {
            let segments = &self.entry.segments;
            let mut start = end - 1;
            let mut rows = segments[start].live.len();
            while let Some(before) = segments[..start].last().map(|entry| entry.live.len())
                && before < GROWTH * rows
                && before + rows <= files.segment_codes
            {
                start -= 1;
                rows += before;
            }
            if end - start > 1 || 2 * rows < segments[start].ids.len() {
                self.rewrite(start..end, files, cancelled)?;
            }
            end = start;
        }
        Ok(())
    }

    pub fn can_complete_graphs(&self) -> bool {
        let codes = self.entry.segments.iter().map(|entry| u64::from(entry.layout.codes));
        self.entry.lacks_graphs() && codes.sum::<u64>() <= MAX_GRAPH_CODES
    }

    pub fn complete_graphs(&mut self, files: &mut Files, cancelled: Cancelled) -> Result<()> {
        for entry in self.entry.segments.iter_mut().filter(|entry| entry.graph.is_none()) {
            let segment = open_segment(&files.directory.path, entry)?;
            let number = files.next_number();
            entry.graph =
                Some(Graph::write(&segment.tree(), &files.directory.path, number, cancelled)?);
        }
        Ok(())
    }
}

impl std::fmt::Debug for TableWriter<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TableWriter").field("next_id", &self.next_id()).finish_non_exhaustive()
    }
}
