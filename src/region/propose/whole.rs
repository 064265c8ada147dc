//! Candidates from the codes of whole views: the same picture, or its middle square, at any size,
//! aspect or quarter turn.

use super::{Candidate, PhotoFilter, Precision};
use crate::index::Effort;
use crate::keypoint::{Features, Frame, mirrored_code};
use crate::photo::Rect;
use crate::region::geometry::{Linear, Polygon, Pose};
use crate::region::thresholds::{SAME_PICTURE, SAME_THUMBNAIL};
use crate::snapshot::FeatureTable;
use crate::snapshot::Snapshot;
use crate::{Code, Result};

const HITS: usize = 16;
/// There are few such queries, and nothing else may find a thumbnail.
const EFFORT: u8 = 2;
/// A picture of fewer pixels than this may share too few keypoints with its photo.
const THUMBNAIL_PIXELS: u64 = 128 * 128;
/// Every photo whose code is at most this many bits away is proposed.
const CERTAIN: u8 = 5;
/// Only this many others are. Scans and product shots of one kind are all alike as a whole.
const MAX_DOUBTFUL: usize = 2;
/// A candidate's strength falls to zero at this distance, in bits.
const ZERO_STRENGTH: u8 = SAME_THUMBNAIL + 2;
/// It gains 1 for each so many bits nearer.
const BITS_PER_STRENGTH: f32 = 4.0;

/// A view of the picture that is looked up.
#[derive(Clone, Copy)]
struct Query {
    area: Rect,
    mirrored: bool,
}

/// At most one candidate for each photo, nearest first.
pub(super) fn candidates(
    snapshot: &Snapshot,
    table: FeatureTable,
    features: &Features,
    frame: Rect,
    filter: PhotoFilter,
) -> Result<Vec<Candidate>> {
    let mut queries: Vec<Query> = Vec::new();
    let mut codes: Vec<Code> = Vec::new();
    for (own, &code) in features.frames.iter().zip(&features.codes) {
        if let Frame::Whole { view, turns: 0 } = own {
            let area = view.area((frame.width, frame.height));
            queries.push(Query { area, mirrored: false });
            codes.push(code);
            queries.push(Query { area, mirrored: true });
            codes.push(mirrored_code(code));
        }
    }
    let search = table
        .table
        .search()
        .k(HITS)
        .per_code(HITS / 2)
        .effort(Effort::new(EFFORT)?)
        .only(filter.ids);

    let mut found: Vec<(u8, Candidate)> = Vec::new();
    for (&Query { area, mirrored }, hits) in queries.iter().zip(search.many(&codes)?) {
        for hit in hits {
            let entry = table.entry(hit.id);
            let Some(Frame::Whole { view, turns }) = table.frame(entry, hit.id) else { continue };
            let stored = view.area(snapshot.entry(entry).size());
            let is_thumbnail = stored.area().min(area.area()) < THUMBNAIL_PIXELS;
            let limit = if is_thumbnail { SAME_THUMBNAIL } else { SAME_PICTURE };
            if hit.distance <= limit && filter.allows(table, entry) {
                let candidate = Candidate {
                    entry,
                    pose: pose(stored, area, turns, mirrored),
                    precision: Precision::Whole,
                    support: area.into(),
                    strength: f32::from(ZERO_STRENGTH - hit.distance) / BITS_PER_STRENGTH,
                };
                found.push((hit.distance, candidate));
            }
        }
    }
    // Each photo keeps its nearest hit.
    found.sort_by_key(|(distance, candidate)| (candidate.entry, *distance));
    found.dedup_by_key(|(_, candidate)| candidate.entry);
    found.sort_by_key(|(distance, _)| *distance);
    let certain = found.partition_point(|(distance, _)| *distance <= CERTAIN);
    found.truncate(certain + MAX_DOUBTFUL);
    Ok(found.into_iter().map(|(_, candidate)| candidate).collect())
}

/// The pose that takes the view `stored`, as it was sampled from `turns` on, to the view `query`.
fn pose(stored: Rect, query: Rect, turns: u8, mirrored: bool) -> Pose {
    let size = |area: Rect| Linear::new(area.width as f32, 0.0, 0.0, area.height as f32);
    let quarter_back = Linear::new(0.0, 1.0, -1.0, 0.0);
    // A patch is mirrored about its first direction, which is the x axis.
    let mirror = Linear::new(1.0, 0.0, 0.0, if mirrored { -1.0 } else { 1.0 });
    let to_square = size(stored).try_inverse().unwrap_or_default();
    let linear = size(query) * mirror * quarter_back.pow(turns.into()) * to_square;
    Pose::affine(linear, Polygon::from(stored).middle(), Polygon::from(query).middle())
}
