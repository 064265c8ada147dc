//! Changing an index: its tables, its attachments, and the commit that covers them all.

mod table;

use std::mem;
use std::ops::Range;
use std::path::Path;

use self::table::Pending;
pub use self::table::TableWriter;
use crate::error::NEVER;
use crate::header::HEADER;
use crate::segment::{SEGMENT_CODES, Workspace};
use crate::store::{Folder, Kind, Manifest, NewFile, Stored, TableEntry};
use crate::{Cancelled, Code, Id, IdSet, Index, RequestError, Result};

/// The codes of one table that a writer holds in memory. More wait in the index's directory.
const CODES_IN_MEMORY: usize = 1 << 24;

/// The one writer of an index. Nothing that it does is seen, or survives it, until a commit.
///
/// After an error, it refuses to commit; open another to go on from the last commit. The first commit
/// to an index of format version 1 copies its files, to give them a checksum for each block.
pub struct Writer {
    commits: u64,
    /// The main table comes first.
    tables: Vec<Pending>,
    attachments: Vec<(String, Stored)>,
    /// It comes last, to delete what was not committed once nothing maps it, as Windows requires.
    files: Files,
}

/// The locked directory, and the numbering of its new files.
struct Files {
    directory: Folder,
    next_file: u64,
    failed: bool,
    workspace: Workspace,
    segment_codes: u64,
}

impl Files {
    /// Runs a step that leaves the writer in an unknown state if it fails.
    fn guarded<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if mem::replace(&mut self.failed, true) {
            return Err(RequestError::FailedWriter.into());
        }
        step(self).inspect(|_| self.failed = false)
    }

    fn next_number(&mut self) -> u64 {
        self.next_file += 1;
        self.next_file - 1
    }

    fn create(&mut self, kind: Kind) -> Result<NewFile> {
        let number = self.next_number();
        NewFile::create(&self.directory.path, kind, number)
    }

    /// Replaces a file of format version 1 with a copy that has a checksum for each block.
    fn upgrade(&mut self, stored: &mut Stored, cancelled: Cancelled) -> Result<()> {
        let old = stored.open(&self.directory.path)?;
        if old.has_one_checksum() {
            old.verify(cancelled)?;
            let mut copy = self.create(stored.kind)?;
            for part in old[HEADER..].chunks(1 << 24) {
                cancelled.check_cancelled()?;
                copy.put(part)?;
            }
            *stored = copy.finish()?;
        }
        Ok(())
    }
}

impl Writer {
    /// Opens the index at `path` for writing, or starts one if the directory is missing or empty.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (directory, manifest) = Folder::lock(path.as_ref())?;
        let Manifest { commits, next_file, tables, attachments } = manifest;
        let workspace = Workspace { directory: directory.path.clone(), rows: CODES_IN_MEMORY };
        Ok(Self {
            files: Files {
                directory,
                next_file,
                failed: false,
                workspace,
                segment_codes: SEGMENT_CODES,
            },
            commits,
            tables: tables.into_iter().map(Pending::new).collect(),
            attachments,
        })
    }

    /// Makes segments of at most this many codes, in place of [`SEGMENT_CODES`].
    pub fn limit_segments(&mut self, codes: u64) {
        self.files.segment_codes = codes.clamp(1, SEGMENT_CODES);
    }

    /// Holds at most this many codes of a table in memory, at about 22 bytes each. The default is 2²⁴.
    pub fn limit_memory(&mut self, codes: usize) {
        self.files.workspace.rows = codes.clamp(1, SEGMENT_CODES as usize);
    }

    /// The table called `name`, beside the main one. If there is none yet, it is begun with tags of
    /// `tag_bytes`: bytes of the caller's own that are kept with each code.
    pub fn table(&mut self, name: &str, tag_bytes: u8) -> TableWriter<'_> {
        let found = self.tables.iter().position(|table| table.entry.name == name);
        let number = found.unwrap_or_else(|| {
            let entry = TableEntry { name: name.into(), tag_bytes, ..TableEntry::default() };
            self.tables.push(Pending::new(entry));
            self.tables.len() - 1
        });
        TableWriter { table: &mut self.tables[number], files: &mut self.files }
    }

    fn main(&mut self) -> TableWriter<'_> {
        TableWriter { table: &mut self.tables[0], files: &mut self.files }
    }

    /// From now on, spends 4 more bytes on each code so that [`Table::codes`](crate::Table::codes) is
    /// quick.
    pub fn keep_lookup(&mut self) {
        self.main().keep_lookup();
    }

    /// From now on, keeps an HNSW graph of every segment, for [`Engine::Hnsw`](crate::Engine::Hnsw).
    /// Past [`MAX_GRAPH_CODES`](crate::MAX_GRAPH_CODES), commits go on and make no more graphs.
    pub fn keep_graphs(&mut self) {
        self.tables[0].entry.graphs = true;
    }

    /// Leaves the files of the last commit for the next writer to delete. On a network drive, a file
    /// that one machine deletes is gone for its readers on others too.
    pub fn keep_old_files(&mut self) -> Result<()> {
        self.files.directory.keep_current_files()
    }

    /// Drops the HNSW graphs, and keeps none from now on.
    pub fn drop_graphs(&mut self) {
        let main = &mut self.tables[0].entry;
        main.graphs = false;
        main.segments.iter_mut().for_each(|segment| segment.graph = None);
    }

    /// As [`Table::lacks_graphs`](crate::Table::lacks_graphs).
    pub fn lacks_graphs(&self) -> bool {
        self.tables[0].entry.lacks_graphs()
    }

    /// The id that the next code will get.
    pub fn next_id(&self) -> Id {
        self.tables[0].entry.next_id
    }

    /// Gives out `count` ids without adding codes, so that later codes count on from there.
    pub fn skip_ids(&mut self, count: u64) -> Result<Range<Id>> {
        self.main().skip_ids(count)
    }

    /// Adds codes, and returns their ids.
    pub fn add(&mut self, codes: &[Code]) -> Result<Range<Id>> {
        self.add_tagged(codes, &[])
    }

    /// The same, with their `tags`, which lie one after another.
    pub fn add_tagged(&mut self, codes: &[Code], tags: &[u8]) -> Result<Range<Id>> {
        self.main().add(codes, tags)
    }

    /// The length of each code's tag in the main table, in bytes.
    pub fn tag_bytes(&self) -> u8 {
        self.tables[0].entry.tag_bytes
    }

    /// Empties the main table, whose codes will have tags of `tag_bytes`. Its ids count from 0 again, so
    /// that codes can be added back under their old ids.
    pub fn reset(&mut self, tag_bytes: u8) {
        let TableEntry { lookup, graphs, .. } = self.tables[0].entry;
        self.tables[0] =
            Pending::new(TableEntry { lookup, graphs, tag_bytes, ..TableEntry::default() });
    }

    /// Adds the codes of another index's main table. Returns the number that is added to each of
    /// their ids.
    pub fn append(&mut self, other: &Index) -> Result<Id> {
        self.append_unless(other, NEVER)
    }

    /// The same, until it is `cancelled`.
    pub fn append_unless(&mut self, other: &Index, cancelled: Cancelled) -> Result<Id> {
        self.main().append(other, cancelled)
    }

    /// Removes the codes with these ids. Their space returns when their segment is next rewritten.
    pub fn remove(&mut self, ids: &IdSet) {
        self.main().remove(ids);
    }

    /// Begins a file of the caller's own, to be passed to [`attach`](Self::attach) before the next
    /// commit.
    pub fn new_attachment(&mut self) -> Result<NewFile> {
        self.files.guarded(|files| files.create(Kind::Attachment))
    }

    /// Makes `file` part of the next commit, in place of any attachment called `name`.
    pub fn attach(&mut self, name: &str, file: NewFile) -> Result<()> {
        let stored = self.files.guarded(|files| {
            let stored = file.finish()?;
            stored.open(&files.directory.path).map(|_| stored)
        })?;
        self.retain_attachments(|found| found != name);
        self.attachments.push((name.into(), stored));
        Ok(())
    }

    /// Attaches `bytes` as `name`.
    pub fn attach_bytes(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let mut file = self.new_attachment()?;
        self.files.guarded(|_| file.put(bytes))?;
        self.attach(name, file)
    }

    /// Drops the attachments whose names `keep` refuses.
    pub fn retain_attachments(&mut self, keep: impl Fn(&str) -> bool) {
        self.attachments.retain(|(name, _)| keep(name));
    }

    /// Rewrites the index into as few segments as can be, without the removed codes.
    pub fn compact(&mut self) -> Result<()> {
        self.compact_unless(NEVER)
    }

    /// The same, until it is `cancelled`.
    pub fn compact_unless(&mut self, cancelled: Cancelled) -> Result<()> {
        self.flush_unless(cancelled)?;
        self.tables.iter_mut().try_for_each(|table| table.compact(&mut self.files, cancelled))
    }

    /// Makes every change so far durable and visible, all at once.
    pub fn commit(&mut self) -> Result<()> {
        self.commit_unless(NEVER)
    }

    /// The same, until it is `cancelled`. Graphs follow in a commit of their own, so the codes do
    /// not wait for them.
    pub fn commit_unless(&mut self, cancelled: Cancelled) -> Result<()> {
        self.flush_unless(cancelled)?;
        self.tables.iter_mut().try_for_each(|table| table.tidy(&mut self.files, cancelled))?;
        self.publish(cancelled)?;
        if self.tables[0].can_complete_graphs() {
            self.tables[0].complete_graphs(&mut self.files, cancelled)?;
            self.publish(NEVER)?;
        }
        Ok(())
    }

    /// A commit in the middle of long work. It merges no segments and builds no graphs.
    pub fn checkpoint(&mut self) -> Result<()> {
        self.flush()?;
        self.publish(NEVER)
    }

    /// Builds the trees of the codes that were added. A commit that is cancelled after this loses
    /// none of them: a [`checkpoint`](Self::checkpoint) can follow it.
    pub fn flush(&mut self) -> Result<()> {
        self.flush_unless(NEVER)
    }

    fn flush_unless(&mut self, cancelled: Cancelled) -> Result<()> {
        let tables = &mut self.tables;
        self.files
            .guarded(|files| tables.iter_mut().try_for_each(|table| table.flush(files, cancelled)))
    }

    fn publish(&mut self, cancelled: Cancelled) -> Result<()> {
        let Self { files, commits, tables, attachments } = self;
        let segments = tables.iter_mut().flat_map(|table| &mut table.entry.segments);
        let attached = attachments.iter_mut().map(|(_, file)| file);
        for file in segments.map(|segment| &mut segment.file).chain(attached) {
            files.upgrade(file, cancelled)?;
        }
        files.guarded(|files| {
            *commits += 1;
            let manifest = Manifest {
                commits: *commits,
                next_file: files.next_file,
                tables: tables.iter().map(|table| table.entry.clone()).collect(),
                attachments: attachments.clone(),
            };
            files.directory.publish(&manifest)?;
            files.directory.sweep(&manifest);
            Ok(())
        })
    }
}

impl std::fmt::Debug for Writer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Writer").field("path", &self.files.directory.path).finish_non_exhaustive()
    }
}
