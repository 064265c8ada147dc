//! One photo of the second set as a query: its candidates in the first set, and their links.

use std::collections::HashSet;

use super::link::Link;
use super::matching::Matching;
use crate::Result;
use crate::index::IdSet;
use crate::keypoint::{Density, Features, Frame};
use crate::photo::Rect;
use crate::region::picture::Picture;
use crate::region::propose::tiles::{TileSearch, Tiles};
use crate::region::propose::{self, Candidate, KeypointSearch, PhotoFilter};
use crate::region::thresholds::{AMPLE_SUPPORT, CLEAR_SUPPORT, MIN_TILE_SCORE};

const QUICK_KEYPOINTS: KeypointSearch = KeypointSearch {
    keypoints: 350,
    mirrored: 110,
    effort: 1,
    doubtful: 4,
    poses: 1,
    least_support: AMPLE_SUPPORT,
};
const THOROUGH_KEYPOINTS: KeypointSearch = KeypointSearch {
    keypoints: 2000,
    mirrored: 2000,
    effort: 2,
    doubtful: 32,
    poses: 2,
    ..QUICK_KEYPOINTS
};
/// A photo with many times this many keypoints looks up more of them, by the root of that factor.
const USUAL_KEYPOINTS: usize = 1500;

const QUICK_TILES: TileSearch = TileSearch {
    along_edges: 2,
    effort: 1,
    tested: 3,
    least_score: MIN_TILE_SCORE,
    ..TileSearch::NONE
};
/// A picture whose short side has fewer pixels than this has no room for anchors along its edges.
const THUMBNAIL_SIDE: u32 = 60;
/// Its anchors may lie anywhere.
const THUMBNAIL_TILES: TileSearch = TileSearch { plain: 2, along_edges: 0, ..QUICK_TILES };
const THOROUGH_TILES: TileSearch = TileSearch {
    plain: 200,
    along_edges: 12,
    turned: 16,
    resized: 8,
    toned: 8,
    tested: 48,
    ..QUICK_TILES
};
/// Keypoints find a strip of this many pixels.
const THINNEST_STRIP: f32 = 30.0;

/// A photo with clear candidates in more photos than this is in a large group.
const SMALL_GROUP: usize = 12;
/// It needs only this many pairs for each of its regions.
const PAIRS_IN_LARGE_GROUP: usize = 3;
/// The same for all the regions of a collage together.
const MAX_IN_COLLAGE: usize = 48;
/// A collage is searched no further once less than one of this many of its keypoints is left.
const FEW_LEFT: usize = 10;
/// A photo with clear candidates in this many may have had others crowded out by them.
const CROWDED: usize = 6;
/// A photo's candidates are given up after this many have failed.
const MAX_FAILURES: usize = 6;

/// What one photo of the second set found.
pub(super) struct QueryResult {
    pub entry: usize,
    pub links: Vec<Link>,
    /// Its candidates among earlier photos of its own set, which have mostly found it already.
    pub deferred: Vec<Candidate>,
    pub is_crowded: bool,
}

impl Matching<'_> {
    /// Searches the first set for the second set's photo `entry`.
    pub fn query(&self, entry: usize) -> Result<QueryResult> {
        let features = self.features(entry)?;
        let mut candidates = self.by_features(entry, &features, None)?;
        let clear = candidates.iter().filter(|candidate| candidate.strength >= CLEAR_SUPPORT);
        let clear_photos: HashSet<usize> = clear.map(|candidate| candidate.entry).collect();
        let is_crowded = clear_photos.len() >= CROWDED;
        if clear_photos.len() > SMALL_GROUP {
            let links = self.in_large_groups(entry, features, candidates)?;
            return Ok(QueryResult { entry, links, deferred: Vec::new(), is_crowded });
        }
        candidates.extend(self.by_tiles(entry)?);
        let is_earlier =
            |candidate: &mut Candidate| self.other.is_none() && candidate.entry < entry;
        let deferred = candidates.extract_if(.., is_earlier).collect();
        let links = self.verify(entry, &candidates, usize::MAX)?;
        Ok(QueryResult { entry, links, deferred, is_crowded })
    }

    /// One link of the second set's photo `entry` with a photo whose features are among `ids`.
    pub fn query_among(&self, entry: usize, ids: &IdSet) -> Result<Option<Link>> {
        let features = self.features(entry)?;
        let candidates = self.by_features(entry, &features, Some(ids))?;
        Ok(self.verify(entry, &candidates, 1)?.pop())
    }

    /// A few links for each region of a photo that has many `candidates`. Its keypoints outside the
    /// regions that are found are looked up again, since a collage may draw on several large groups.
    fn in_large_groups(
        &self,
        entry: usize,
        mut features: Features,
        mut candidates: Vec<Candidate>,
    ) -> Result<Vec<Link>> {
        let at_first = features.codes.len();
        let mut links: Vec<Link> = Vec::new();
        loop {
            let found = self.verify(entry, &candidates, PAIRS_IN_LARGE_GROUP)?;
            features.retain(|frame| match frame {
                Frame::Keypoint(keypoint) => {
                    !found.iter().any(|link| link.found.outline.contains(keypoint.at.into()))
                }
                Frame::Whole { .. } => false,
            });
            let is_done = found.is_empty() || FEW_LEFT * features.codes.len() < at_first;
            links.extend(found);
            if is_done || links.len() >= MAX_IN_COLLAGE {
                return Ok(links);
            }
            candidates = self.by_features(entry, &features, None)?;
            candidates.retain(|new| links.iter().all(|link| link.a() != new.entry));
        }
    }

    /// The features of the second set's photo `entry`, in the codes of the first set's model.
    fn features(&self, entry: usize) -> Result<Features> {
        let model = self.first.table.model;
        let second = self.second();
        if second.table.model == model {
            return second.table.read_features(entry);
        }
        let grey = second.sources.grey(entry)?;
        Ok(Features::of(&grey, Density::stored(grey.dimensions()), model))
    }

    /// The candidates of the `features` of the second set's photo `entry`, among the codes `ids`.
    fn by_features(
        &self,
        entry: usize,
        features: &Features,
        ids: Option<&IdSet>,
    ) -> Result<Vec<Candidate>> {
        let first = self.first;
        let second = self.second();
        let mut settings =
            if self.settings.thorough { THOROUGH_KEYPOINTS } else { QUICK_KEYPOINTS };
        // A large photo has more levels, of which a small copy shares only the last few.
        let factor = (features.codes.len() / USUAL_KEYPOINTS).max(1).isqrt();
        settings.keypoints *= factor;
        settings.mirrored *= factor;
        let filter = PhotoFilter { ids, excluded_hash: Some(second.table.pixel_hash(entry)) };
        let frame = second.sources.frame(entry);
        let candidates =
            propose::by_features(first.snapshot, first.table, features, frame, settings, filter)?;
        Ok(candidates
            .into_iter()
            .filter_map(|candidate| self.in_first_duplicate(candidate))
            .collect())
    }

    /// The candidates of the tiles of the second set's photo `entry`.
    fn by_tiles(&self, entry: usize) -> Result<Vec<Candidate>> {
        let second = self.second();
        let Some(settings) = self.tile_search(second.sources.frame(entry)) else {
            return Ok(Vec::new());
        };
        let (photo, grey) = second.sources.photo(entry)?;
        let picture = Picture::new(grey);
        let own_hash = second.table.pixel_hash(entry);
        let wanted = |other: usize| self.first.table.pixel_hash(other) != own_hash;
        let tiles = Tiles::new(self.first.snapshot, &photo, &picture);
        let proposals = tiles.propose(settings, self.first.table.photo_ids, &wanted)?;
        Ok(proposals
            .candidates
            .into_iter()
            .filter_map(|found| self.in_first_duplicate(found))
            .collect())
    }

    /// The search for a photo's tiles; `None` if any overlap that counts is wide enough for keypoints.
    fn tile_search(&self, frame: Rect) -> Option<TileSearch> {
        let short_side = frame.width.min(frame.height);
        if self.settings.thorough {
            Some(THOROUGH_TILES)
        } else if short_side as f32 * self.settings.min_overlap >= THINNEST_STRIP {
            None
        } else if short_side < THUMBNAIL_SIDE {
            Some(THUMBNAIL_TILES)
        } else {
            Some(QUICK_TILES)
        }
    }

    /// The same candidate in the first included image that has the pixels of its own.
    fn in_first_duplicate(&self, candidate: Candidate) -> Option<Candidate> {
        Some(Candidate { entry: *self.first.duplicates_of(candidate.entry).first()?, ..candidate })
    }

    /// Up to `most` links of the second set's photo `b`: one for each photo.
    pub fn verify(&self, b: usize, candidates: &[Candidate], most: usize) -> Result<Vec<Link>> {
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        let mut links: Vec<Link> = Vec::new();
        let mut failures = 0;
        for candidate in candidates {
            if links.len() == most || failures == MAX_FAILURES {
                break;
            }
            if links.iter().any(|link| link.a() == candidate.entry) {
                continue;
            }
            match Link::verify([self.first, self.second()], b, candidate, self.settings)? {
                Some(link) => links.push(link),
                None => failures += 1,
            }
        }
        Ok(links)
    }
}
