//! The rows of a segment that is not built yet. Those that memory cannot hold wait on disk.

use std::io::Write;
use std::path::PathBuf;

use memmap2::MmapMut;
use tempfile::SpooledTempFile;

use super::build::{Builder, Put};
use super::cells::Cells;
use super::spill::Spill;
use super::split::Entry;
use super::{Layout, Segment, Tree};
use crate::error::{At, NEVER};
use crate::header::HEADER;
use crate::store::Mapped;
use crate::{Cancelled, Code, Id, IdSet, Result};

/// The codes that choose a large tree's top splits.
const SAMPLE: usize = 1 << 16;

/// Where a build may keep things.
#[derive(Clone)]
pub(crate) struct Workspace {
    pub directory: PathBuf,
    /// The most rows that are in memory at once. Each takes about 22 bytes.
    pub rows: usize,
}

impl Workspace {
    pub fn in_memory() -> Self {
        Self { directory: "memory".into(), rows: usize::MAX }
    }

    /// A place for bytes, which moves to disk if they are many.
    pub(super) fn spool(&self) -> SpooledTempFile {
        tempfile::spooled_tempfile_in(self.rows.saturating_mul(4), &self.directory)
    }
}

pub(crate) struct Draft {
    workspace: Workspace,
    pub ids: IdSet,
    /// The rows that are not on disk.
    entries: Vec<Entry>,
    on_disk: Option<(Cells, Spill<Entry>)>,
    /// Those of each row, in order.
    tags: SpooledTempFile,
    tag_bytes: u64,
}

impl Draft {
    pub fn new(workspace: Workspace) -> Self {
        let tags = workspace.spool();
        Self {
            workspace,
            ids: IdSet::default(),
            entries: Vec::new(),
            on_disk: None,
            tags,
            tag_bytes: 0,
        }
    }

    /// Adds codes whose ids count from `first`, and their tags.
    pub fn add(&mut self, first: Id, mut codes: &[Code], tags: &[u8]) -> Result<()> {
        self.add_tags(tags)?;
        let mut rows = u128::from(self.ids.len())..;
        self.ids.push(first..first + codes.len() as Id);
        while !codes.is_empty() {
            let part;
            (part, codes) = codes.split_at(self.make_room(codes.len())?);
            self.entries
                .extend(part.iter().zip(&mut rows).map(|(code, row)| code.bits() << 32 | row));
        }
        Ok(())
    }

    /// Adds the `wanted` rows of a segment, with their ids raised by `shift`.
    pub fn absorb(
        &mut self,
        tree: &Tree,
        wanted: &IdSet,
        shift: Id,
        cancelled: Cancelled,
    ) -> Result<()> {
        // They come in the tree's order, so the first to fill memory are no sample of the rest.
        if self.on_disk.is_none() && wanted.len() > self.workspace.rows as u64 {
            self.begin_spill(tree.sample(SAMPLE).map(|code| code.bits() << 32).collect())?;
        }
        let first = self.ids.len();
        let mut left = wanted.len() as usize;
        let mut room = 0;
        tree.read(wanted, |id, code| {
            if room == 0 {
                cancelled.check_cancelled()?;
                room = self.make_room(left.clamp(1, 1 << 20))?;
            }
            room -= 1;
            match wanted.rank(id).zip(left.checked_sub(1)) {
                Some((rank, fewer)) => {
                    self.entries.push(code.bits() << 32 | u128::from(first + rank));
                    left = fewer;
                }
                None => tree.segment.damage(()),
            }
            Ok(())
        })?;
        if left > 0 {
            tree.segment.damage(());
        }
        tree.segment.tags_of(wanted).try_for_each(|tags| self.add_tags(tags))?;
        wanted.ranges().for_each(|ids| self.ids.push(ids.start + shift..ids.end + shift));
        tree.segment.content.check()
    }

    fn add_tags(&mut self, tags: &[u8]) -> Result<()> {
        self.tag_bytes += tags.len() as u64;
        self.tags.write_all(tags).at(&self.workspace.directory)
    }

    /// Makes room in memory for up to `more` rows, and returns for how many.
    fn make_room(&mut self, more: usize) -> Result<usize> {
        let most = self.workspace.rows;
        if self.entries.len() == most {
            self.spill()?;
        }
        let more = more.min(most - self.entries.len());
        // Growing a large vector would hold it twice, so past a point it takes its full size at once.
        // Pages that are never touched cost nothing, and under a limit that counts them it grows as usual.
        if self.entries.len() + more > 1 << 20 {
            let _ = self.entries.try_reserve_exact(most - self.entries.len());
        }
        self.entries.try_reserve(more).at(&self.workspace.directory)?;
        Ok(more)
    }

    fn begin_spill(&mut self, sample: Vec<Entry>) -> Result<()> {
        self.on_disk = Some((Cells::of(sample), Spill::new(&self.workspace.directory)?));
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        if self.on_disk.is_none() {
            let step = self.entries.len().div_ceil(SAMPLE);
            self.begin_spill(self.entries.iter().step_by(step).copied().collect())?;
        }
        if let Some((cells, spill)) = &mut self.on_disk {
            let counts = cells.sort(&mut self.entries);
            spill.push(&self.entries, &counts)?;
        }
        self.entries.clear();
        Ok(())
    }

    /// Builds a segment that lives in memory alone.
    pub fn into_segment(self) -> Result<Segment> {
        let path = self.workspace.directory.clone();
        let mut bytes = vec![0; HEADER];
        let (layout, ids) = self.write(false, NEVER, &mut |more| {
            bytes.extend_from_slice(more);
            Ok(())
        })?;
        let mut content = MmapMut::map_anon(bytes.len()).at(&path)?;
        content.copy_from_slice(&bytes);
        let content = Mapped::in_memory(content.make_read_only().at(&path)?);
        Ok(Segment { content, layout, ids })
    }

    /// Builds the segment, and hands all that follows its header to `put`. It must have a row.
    pub fn write(
        mut self,
        lookup: bool,
        cancelled: Cancelled,
        put: Put,
    ) -> Result<(Layout, IdSet)> {
        let rows = self.ids.len();
        let layout = Layout {
            rows: rows as u32,
            lookup,
            tag_bytes: (self.tag_bytes / rows) as u8,
            has_planes_first: true,
            ..Layout::default()
        };
        if self.on_disk.is_some() {
            self.spill()?;
        }
        let Self { workspace, ids, mut entries, on_disk, tags, .. } = self;
        let mut builder = Builder::new(layout, &workspace, on_disk.is_some(), cancelled, put)?;
        match on_disk {
            None => builder.add(&mut entries, 0)?,
            Some((cells, spill)) => {
                for (bucket, depth) in cells.buckets(&spill, workspace.rows / 2) {
                    spill.read(&bucket, &mut entries)?;
                    builder.add(&mut entries, depth)?;
                }
            }
        }
        drop(entries);
        Ok((builder.finish(tags)?, ids))
    }
}
