//! The output schema: one struct for each table, whose fields are its columns in order.
//!
//! The command line, Python and HTTP serialise these, so renaming a field of a library type changes
//! no output. Scripts may read columns by position, so a new one comes last.

use std::borrow::Cow;
use std::path::Path;

use serde::{Serialize, Serializer};

use crate::audit::{Affected, Overlap, Removal};
use crate::photo::{Counts, Position, Rect, SkipReport, Stride};
use crate::region::{Kind, Pair, Place, Repeat, Transform};
use crate::search::{Hit, Lookalike};
use crate::support::names;

/// The columns of the table whose rows are `R`.
pub(crate) fn list_columns<R: Serialize + Default>() -> Vec<String> {
    let row = serde_json::json!(R::default());
    row.as_object().into_iter().flat_map(|fields| fields.keys().cloned()).collect()
}

/// `query`. There may be millions, so the command line and Python read the fields without serde.
#[derive(Serialize)]
pub(crate) struct HitRow<'a> {
    pub query: usize,
    pub rank: usize,
    pub id: u64,
    pub hamming: u8,
    #[serde(serialize_with = "names::as_text")]
    pub path: &'a Path,
    pub x: u32,
    pub y: u32,
    pub rmse: Option<f32>,
    pub row: Option<u64>,
    pub estimated: bool,
}

impl HitRow<'_> {
    /// The columns that every table of hits has. `rmse`, `row` and `estimated` follow where they apply.
    pub const COLUMNS: [&'static str; 7] = ["query", "rank", "id", "hamming", "path", "x", "y"];
}

impl<'a> From<&Hit<'a>> for HitRow<'a> {
    fn from(hit: &Hit<'a>) -> Self {
        let Hit { query, rank, id, hamming, path, rmse, row, estimated, .. } = *hit;
        let Position { x, y } = hit.position;
        Self { query, rank, id, hamming, path, x, y, rmse, row, estimated }
    }
}

/// `query --box`
#[derive(Default, Serialize)]
pub(crate) struct LookalikeRow<'a> {
    query: usize,
    rank: usize,
    path: Cow<'a, str>,
    #[serde(flatten)]
    area: Rect,
    rmse: f32,
    estimated: bool,
}

impl<'a> LookalikeRow<'a> {
    /// The rows of the `hits` of query number `query`, which are in order of rank.
    pub fn from_hits(query: usize, hits: &[Lookalike<'a>]) -> impl Iterator<Item = Self> {
        hits.iter().zip(1..).map(move |(&Lookalike { path, area, rmse, estimated, .. }, rank)| {
            Self { query, rank, path: path.to_string_lossy(), area, rmse, estimated }
        })
    }
}

/// `locate`, after its columns `query` and `status`.
#[derive(Default, Serialize)]
pub(crate) struct PlaceRow<'a> {
    path: Cow<'a, str>,
    #[serde(flatten)]
    area: Rect,
    scale: f32,
    transform: Transform,
    score: f32,
    angle: f64,
    file: &'static str,
    corners: &'a [[f64; 2]],
    homography: [[f64; 3]; 3],
}

impl<'a> From<&'a Place<'a>> for PlaceRow<'a> {
    fn from(place: &'a Place) -> Self {
        Self {
            path: place.path.to_string_lossy(),
            area: place.area,
            scale: place.scale,
            transform: place.transform,
            score: place.score,
            angle: place.geometry.angle,
            file: place.file.name(),
            corners: &place.geometry.corners,
            homography: place.geometry.homography,
        }
    }
}

/// `locate`. `place` is a [`PlaceRow`], or `()` for an image without a match.
#[derive(Default, Serialize)]
pub(crate) struct LocateRow<'a, P> {
    pub query: &'a str,
    pub status: &'static str,
    #[serde(flatten)]
    pub place: P,
}

/// Serialises `area` as the columns `x_a`, `y_a`, `width_a` and `height_a`, if `SIDE` is `a`.
fn serialize_box<const SIDE: char, S: Serializer>(area: &Rect, out: S) -> Result<S::Ok, S::Error> {
    let columns = [("x", area.x), ("y", area.y), ("width", area.width), ("height", area.height)];
    out.collect_map(columns.map(|(name, value)| (format!("{name}_{SIDE}"), value)))
}

/// `overlap`
#[derive(Default, Serialize)]
pub(crate) struct PairRow<'a> {
    path_a: Cow<'a, str>,
    #[serde(flatten, serialize_with = "serialize_box::<'a', _>")]
    area_a: Rect,
    path_b: Cow<'a, str>,
    #[serde(flatten, serialize_with = "serialize_box::<'b', _>")]
    area_b: Rect,
    overlap: f32,
    score: f32,
    scale: f32,
    transform: Transform,
    group: usize,
    angle: f64,
    kind: &'static str,
    conflict: bool,
    changed: f32,
    corners: &'a [[f64; 2]],
    homography: [[f64; 3]; 3],
}

impl<'a> From<&'a Pair<'a>> for PairRow<'a> {
    fn from(pair: &'a Pair) -> Self {
        Self {
            path_a: pair.a.path.to_string_lossy(),
            area_a: pair.a.area,
            path_b: pair.b.path.to_string_lossy(),
            area_b: pair.b.area,
            overlap: pair.overlap,
            score: pair.score,
            scale: pair.scale,
            transform: pair.transform,
            group: pair.group,
            angle: pair.geometry.angle,
            kind: pair.kind.name(),
            conflict: pair.is_label_conflict,
            changed: pair.changed,
            corners: &pair.geometry.corners,
            homography: pair.geometry.homography,
        }
    }
}

/// `overlap --groups`
#[derive(Default, Serialize)]
pub(crate) struct GroupRow<'a> {
    pub path: Cow<'a, str>,
    pub group: usize,
}

/// `overlap --summary`
#[derive(Serialize)]
pub(crate) struct OverlapSummary<'a> {
    sets: &'a [String],
    photos: usize,
    affected: usize,
    pairs: usize,
    table: &'a [Affected],
    skipped: Counts,
    #[serde(flatten)]
    files: &'a SkipReport,
    /// The number of pairs of each kind.
    kinds: serde_json::Map<String, serde_json::Value>,
    removals: &'a [Removal<'a>],
    link_targets: Vec<Cow<'a, str>>,
}

impl<'a> OverlapSummary<'a> {
    pub fn new(sets: &'a [String], overlap: &'a Overlap) -> Self {
        let Overlap { photos, affected, ref table, account: ref files, .. } = *overlap;
        Self {
            sets,
            photos,
            affected,
            pairs: overlap.pairs.len(),
            table,
            skipped: files.skipped(),
            files,
            kinds: Kind::ALL
                .iter()
                .zip(overlap.pair_counts)
                .map(|(kind, count)| (kind.name().into(), count.into()))
                .collect(),
            removals: &overlap.removals,
            link_targets: overlap.link_targets.iter().map(|path| path.to_string_lossy()).collect(),
        }
    }
}

/// `clones`
#[derive(Default, Serialize)]
pub(crate) struct CloneRow<'a> {
    #[serde(flatten, serialize_with = "serialize_box::<'a', _>")]
    area_a: Rect,
    #[serde(flatten, serialize_with = "serialize_box::<'b', _>")]
    area_b: Rect,
    scale: f32,
    transform: Transform,
    score: f32,
    angle: f64,
    path: Cow<'a, str>,
    corners: &'a [[f64; 2]],
    homography: [[f64; 3]; 3],
}

impl<'a> CloneRow<'a> {
    /// The row of a `repeat` in the image at `path`.
    pub fn new(path: &'a Path, repeat: &'a Repeat) -> Self {
        Self {
            area_a: repeat.a,
            area_b: repeat.b,
            scale: repeat.scale,
            transform: repeat.transform,
            score: repeat.score,
            angle: repeat.geometry.angle,
            path: path.to_string_lossy(),
            corners: &repeat.geometry.corners,
            homography: repeat.geometry.homography,
        }
    }
}

/// `index`
#[derive(Serialize)]
pub(crate) struct IndexRow {
    pub photos: u64,
    pub patches: u64,
    pub distinct_codes: u64,
    pub segments: usize,
    pub bytes: u64,
    pub model: String,
    pub stride: Stride,
    pub pixels: bool,
    pub hnsw: bool,
    pub encoded: u64,
    pub unchanged: u64,
    pub pruned: u64,
    pub skipped: u64,
    pub seconds: f64,
    pub patches_per_second: u64,
    pub moved: u64,
    pub skipped_by_cause: Counts,
    pub passed_over: Counts,
    pub keypoints: u64,
    pub range: Option<String>,
    pub refined: bool,
}

/// `info --photos`. An array has no `width` and no `height`.
#[derive(Default, Serialize)]
pub(crate) struct EntryRow<'a> {
    pub path: Cow<'a, str>,
    pub width: Option<u32>,
    pub height: Option<u32>,
    pub first_id: u64,
    pub patches: u64,
    pub file: &'static str,
}

/// `encode`
#[derive(Serialize)]
pub(crate) struct EncodeRow<'a> {
    pub path: Cow<'a, str>,
    pub photos: u64,
    pub patches: u64,
    pub bytes: u64,
}

/// `decode`
#[derive(Serialize)]
pub(crate) struct DecodeRow<'a> {
    pub path: Cow<'a, str>,
    pub width: u32,
    pub height: u32,
    #[serde(flatten)]
    pub quality: Option<QualityColumns<'a>>,
}

/// The further columns of `decode --compare`.
#[derive(Serialize)]
pub(crate) struct QualityColumns<'a> {
    pub psnr: f64,
    pub ssim: f64,
    pub comparison: Cow<'a, str>,
}

/// `query --rebuild`
#[derive(Serialize)]
pub(crate) struct RebuildRow<'a> {
    pub path: Cow<'a, str>,
    pub patches: usize,
    pub k: usize,
    pub psnr: f64,
}

/// `train`
#[derive(Serialize)]
pub(crate) struct TrainRow<'a> {
    pub path: Cow<'a, str>,
    pub model: String,
    pub steps: u64,
    pub bits_set: f64,
    pub binary_outputs: f64,
    pub patches: usize,
    pub distinct_codes: usize,
    pub seconds: f64,
}

/// `study`
#[derive(Default, Serialize)]
pub(crate) struct FindingRow<'a> {
    pub figure: &'a str,
    pub quantity: &'a str,
    pub paper: &'a str,
    pub measured: f64,
}
