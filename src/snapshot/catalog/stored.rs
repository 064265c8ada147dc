//! The catalogue's archives, as they are on disk.

use std::ops::Range;
use std::path::Path;

use bstr::ByteVec;
use patchdex_index::Id;
use rkyv::{Archive, Deserialize, Serialize};

use super::Settings;
use crate::photo::{FileId, Grid, PatchShape, SkipReport, SkippedFile};
use crate::snapshot::entry::{Content, Entry, PackLocation};
use crate::snapshot::features::FeatureRecord;
use crate::snapshot::shards::Shard;

/// What opening a collection reads.
#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Directory {
    pub settings: Settings,
    /// Where the index was when it was written, to tell if it has moved since.
    pub index_path: Vec<u8>,
    pub photos: u64,
    /// Whether it has rows of an array that are not their own ids.
    pub has_offset_rows: bool,
    /// Whether its last build stopped before the end.
    pub is_unfinished: bool,
    pub shards: Vec<Shard>,
    /// In order of id.
    pub pages: Vec<Page>,
}

/// Where some neighbouring entries are stored.
#[derive(Clone, Copy, Archive, Serialize, Deserialize)]
pub(crate) struct Page {
    pub first_id: Id,
    pub entries: u32,
    /// The number of the attachment that has it, and its bytes there.
    pub volume: u64,
    pub offset: u64,
    pub length: u32,
    /// The hash of those bytes, by which a writer knows that the page has not changed.
    pub hash: u64,
}

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct StoredEntry {
    pub path: Vec<u8>,
    pub file_id: FileId,
    pub ids: Range<Id>,
    /// A photo's width and height.
    pub size: Option<[u32; 2]>,
    pub first_row: u64,
    pub pixels: Option<PackLocation>,
    pub features: FeatureRecord,
}

pub(crate) fn encode_path(path: &Path) -> Vec<u8> {
    path.as_os_str().as_encoded_bytes().into()
}

impl From<&Entry> for StoredEntry {
    fn from(entry: &Entry) -> Self {
        Self {
            path: encode_path(&entry.path),
            file_id: entry.file_id,
            ids: entry.ids.clone(),
            size: entry.grid().map(|grid| grid.size().into()),
            first_row: entry.rows().start,
            pixels: entry.pixels,
            features: entry.features.clone(),
        }
    }
}

impl StoredEntry {
    /// `None` if it makes no sense.
    pub fn into_entry(self, shape: PatchShape, settings: Settings) -> Option<Entry> {
        let Self { path, file_id, ids, size, first_row, pixels, features } = self;
        let patches = ids.end.checked_sub(ids.start).filter(|&patches| patches > 0)?;
        let content = match size {
            None => {
                // Its last row must have a number.
                first_row.checked_add(patches)?;
                Content::Rows(first_row)
            }
            Some([width, height]) => {
                let grid = Grid::new(width, height, shape, settings.stride);
                Content::Photo(grid.filter(|grid| grid.patches() as u64 == patches)?)
            }
        };
        let is_valid =
            pixels.is_some() == settings.pixels && (size.is_some() || features.ids.is_empty());
        let path = path.into_path_buf_lossy();
        is_valid.then_some(Entry { path, file_id, ids, content, pixels, features })
    }
}

/// The files that builds have not read. It is an attachment of its own, since it may be long.
#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct StoredSkipReport {
    /// Each one's path, cause and message.
    unread: Vec<(Vec<u8>, String, String)>,
    passed_over: Vec<(String, u64)>,
}

impl From<&SkipReport> for StoredSkipReport {
    fn from(SkipReport { unread, passed_over }: &SkipReport) -> Self {
        let file = |file: &SkippedFile| {
            (encode_path(&file.path), file.cause.clone(), file.message.clone())
        };
        Self {
            unread: unread.iter().map(file).collect(),
            passed_over: passed_over.clone().into_iter().collect(),
        }
    }
}

impl From<StoredSkipReport> for SkipReport {
    fn from(StoredSkipReport { unread, passed_over }: StoredSkipReport) -> Self {
        let file = |(path, cause, message): (Vec<u8>, _, _)| SkippedFile {
            path: path.into_path_buf_lossy(),
            cause,
            message,
        };
        Self {
            unread: unread.into_iter().map(file).collect(),
            passed_over: passed_over.into_iter().collect(),
        }
    }
}
