//! The search for one crop. It tries the cheap sources of candidates first, and skips the tiles once
//! a match is clear.
//!
//! 1. Keypoints and whole views, which find most crops.
//! 2. For a large crop, a few tiles as they are. Its search ends here.
//! 3. For a small or soft crop, tiles at every scale and quarter turn: first a few, then many, and
//!    for a small one many more among a shortlist of photos. After each pass, the poses that the
//!    pixels left undecided are scored on the codes.
//! 4. The keypoints around the best match in its photo, which find the copies of that photo.

use std::collections::{HashMap, HashSet};

use super::least_score_beside;
use crate::index::IdSet;
use crate::keypoint::{Density, Features, Frame};
use crate::photo::Rect;
use crate::region::found::{Extent, Match};
use crate::region::geometry::{Point, Pose};
use crate::region::picture::Picture;
use crate::region::propose::tiles::{TileSearch, Tiles};
use crate::region::propose::{self, Candidate, KeypointSearch, PhotoFilter, Precision};
use crate::region::source::Sources;
use crate::region::thresholds::{
    self, AMPLE_SUPPORT, CLEAR_SCORE, CLEAR_SHARE, MIN_CODE_SCORE, MIN_RESIZED_CODE_SCORE,
    MIN_SUPPORT,
};
use crate::region::verify::verify_indexed;
use crate::snapshot::FeatureTable;
use crate::snapshot::Snapshot;
use crate::{Photo, Progress, Result};

/// A crop of fewer pixels than this is *small*: it is enlarged for its keypoints, and its tiles are
/// tried at every scale and quarter turn too.
const SMALL_CROP: u64 = 200 * 200;
/// So are the tiles of a *soft* crop, which has fewer pixels than this and little detail.
const SOFT_CROP: u64 = 4 * SMALL_CROP;
/// A soft crop scores less than this with itself.
const SOFT_DETAIL: f32 = 8.0;

/// A crop gives one keypoint for this many pixels, and so has most of those that an index would keep.
const PIXELS_PER_KEYPOINT: u64 = 70;
const MIN_KEYPOINTS: u64 = 200;
const MAX_KEYPOINTS: u64 = 4000;
/// A keypoint is dropped if a pixel is masked within this many pixels of its level.
const UNMASKED_RADIUS: f32 = 3.0;
/// A large crop may be a collage, so one keypoint in this many is a query, if that gives more than
/// [`CROP_KEYPOINTS`] has.
const KEYPOINTS_PER_QUERY: usize = 4;
const CROP_KEYPOINTS: KeypointSearch = KeypointSearch {
    keypoints: 200,
    mirrored: 130,
    effort: 2,
    doubtful: 12,
    poses: 3,
    least_support: MIN_SUPPORT,
};
/// The copies of a photo are sought by its keypoints within this many pixels of a small crop.
const SURROUNDINGS: f32 = 128.0;
const SURROUNDING_KEYPOINTS: KeypointSearch =
    KeypointSearch { keypoints: 120, mirrored: 80, doubtful: 4, ..CROP_KEYPOINTS };

/// The only pass of tiles for a large crop.
const UNCHANGED_TILES: TileSearch =
    TileSearch { plain: 6, effort: 1, tested: 4, least_score: 1.0, ..TileSearch::NONE };
/// The first pass for a small or soft crop.
const QUICK_TILES: TileSearch = TileSearch {
    plain: 32,
    turned: 6,
    resized: 6,
    turned_and_resized: 2,
    toned: 4,
    tested: 48,
    least_score: -0.3,
    ..UNCHANGED_TILES
};
/// Its second pass.
const THOROUGH_TILES: TileSearch = TileSearch {
    plain: 100,
    turned: 32,
    resized: 24,
    turned_and_resized: 8,
    toned: 32,
    tested: 128,
    ..QUICK_TILES
};
/// Among a few photos a patch has few rivals, so even one that lost detail finds its source.
const SHORTLIST_TILES: TileSearch =
    TileSearch { resized: 32, turned_and_resized: 16, effort: 2, tested: 256, ..THOROUGH_TILES };
/// The codes alone make a match only if more than this share of the crop lies in the photo.
const MIN_SHARE_INSIDE: f32 = 0.9;

/// Verifying a list of candidates ends after this many have failed.
const MAX_FAILURES: usize = 6;
/// Only a repeating pattern has more matches in one photo than this.
const MAX_IN_ONE_PHOTO: usize = 50;
/// When this many photos match, their copies of each code may have crowded out others'.
const CROWDED: usize = 3;

pub(super) struct Search<'a> {
    snapshot: &'a Snapshot,
    table: FeatureTable<'a>,
    sources: Sources<'a>,
    progress: &'a dyn Progress,
    picture: &'a Picture,
    /// The score that an exact copy would get.
    detail: f32,
    matches: Vec<Match>,
    /// The entries and poses that the pixels neither confirmed nor ruled out.
    undecided: Vec<(usize, Pose)>,
}

impl<'a> Search<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        picture: &'a Picture,
        detail: f32,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        Ok(Self {
            snapshot,
            table: snapshot.features(progress)?,
            sources: Sources::new(snapshot),
            progress,
            picture,
            detail,
            matches: Vec::new(),
            undecided: Vec::new(),
        })
    }

    /// `crop` is the picture in colour.
    pub fn run(&mut self, crop: &Photo) -> Result<()> {
        self.by_own_features()?;

        let tiles = Tiles::new(self.snapshot, crop, self.picture);
        if !self.is_small() && !self.is_soft() {
            if !self.has_clear_match() {
                self.by_tiles(&tiles, UNCHANGED_TILES, self.table.photo_ids)?;
            }
            return Ok(());
        }
        if !self.has_clear_match() {
            self.by_tiles(&tiles, QUICK_TILES, self.table.photo_ids)?;
        }
        if !self.has_clear_match() {
            let shortlist = self.by_tiles(&tiles, THOROUGH_TILES, self.table.photo_ids)?;
            if self.is_small() && !self.has_clear_match() {
                self.by_tiles(&tiles, SHORTLIST_TILES, &shortlist)?;
            }
        }
        self.through_best_photo()
    }

    fn is_small(&self) -> bool {
        self.picture.frame().area() < SMALL_CROP
    }

    fn is_soft(&self) -> bool {
        self.picture.frame().area() < SOFT_CROP && self.detail < SOFT_DETAIL
    }

    fn has_clear_match(&self) -> bool {
        let enough = CLEAR_SCORE.min(CLEAR_SHARE * self.detail);
        self.matches.iter().any(|found| found.score >= enough)
    }

    /// The entries that have a match, and those with the same pixels.
    fn matched_entries(&self) -> impl Iterator<Item = usize> {
        let hash = |entry: usize| self.table.pixel_hash(entry);
        let hashes: HashSet<u64> = self.matches.iter().map(|found| hash(found.entry)).collect();
        let entries = self.table.photos();
        entries.filter(move |&entry| hashes.contains(&hash(entry)))
    }

    /// Searches for the crop's keypoints and whole views.
    fn by_own_features(&mut self) -> Result<()> {
        let frame = self.picture.frame();
        let count = (frame.area() / PIXELS_PER_KEYPOINT).clamp(MIN_KEYPOINTS, MAX_KEYPOINTS);
        let density = Density { count: count as usize, enlarged: self.is_small() };
        let mut features = Features::of(&self.picture.grey, density, self.table.model);
        features.retain(|frame| match frame {
            Frame::Keypoint(point) => {
                self.picture.shows(point.at.into(), UNMASKED_RADIUS * point.scale())
            }
            Frame::Whole { .. } => true,
        });
        // A large crop that is indexed at all has much support, and need not try faint poses.
        let least_support = if self.is_small() { MIN_SUPPORT } else { AMPLE_SUPPORT };
        let keypoints = CROP_KEYPOINTS.keypoints.max(features.codes.len() / KEYPOINTS_PER_QUERY);
        let mirrored = 2 * keypoints / 3;
        let settings = KeypointSearch { keypoints, mirrored, least_support, ..CROP_KEYPOINTS };
        self.by_features(&features, frame, settings, |candidate| candidate)
    }

    /// Searches for `features`, and again without the photos that match for as long as those are many.
    /// `for_crop` turns their candidates into the crop's.
    fn by_features(
        &mut self,
        features: &Features,
        frame: Rect,
        settings: KeypointSearch,
        for_crop: impl Fn(Candidate) -> Candidate,
    ) -> Result<()> {
        let mut allowed: Option<IdSet> = None;
        loop {
            let filter = PhotoFilter { ids: allowed.as_ref(), excluded_hash: None };
            let proposed =
                propose::by_features(self.snapshot, self.table, features, frame, settings, filter)?;
            let before = self.matched_entries().count();
            self.verify(proposed.into_iter().map(&for_crop))?;
            let matched: Vec<usize> = self.matched_entries().collect();
            if matched.len() < before + CROWDED {
                return Ok(());
            }
            let ids = matched.into_iter().map(|entry| self.table.ids(entry)).collect();
            allowed = Some(self.table.table.ids().difference(&ids));
        }
    }

    /// Runs one pass of tiles, and returns its shortlist.
    fn by_tiles(&mut self, tiles: &Tiles, settings: TileSearch, allowed: &IdSet) -> Result<IdSet> {
        let proposals = tiles.propose(settings, allowed, &|_| true)?;
        self.verify(proposals.candidates)?;
        if !self.has_clear_match() {
            self.by_codes(tiles)?;
        }
        Ok(proposals.shortlist)
    }

    /// Scores the undecided poses on the tiles' codes. A crop gives nearly the same codes as its
    /// source even where its texture is too faint to be decoded from them.
    fn by_codes(&mut self, tiles: &Tiles) -> Result<()> {
        for (entry, pose) in std::mem::take(&mut self.undecided) {
            let (score, pose) = tiles.score_pose(entry, pose)?;
            let is_resized = pose.scale_at(Point::zeros()) != 1.0;
            let least_score = if is_resized { MIN_RESIZED_CODE_SCORE } else { MIN_CODE_SCORE };
            let inside = pose.inverse().preimage(self.sources.frame(entry));
            let outline = self.picture.outline.clipped(inside);
            let is_inside = outline.area() > MIN_SHARE_INSIDE * self.picture.outline.area();
            if is_inside && score >= least_score {
                self.add(Match::throughout(entry, pose, outline, score));
            }
        }
        Ok(())
    }

    /// Looks in the copies of the photo that matches best. The crop's surroundings in that photo have
    /// more keypoints to find them by than a small crop has.
    fn through_best_photo(&mut self) -> Result<()> {
        let Some(best) = self.matches.iter().min_by(|a, b| a.best_first(b)).cloned() else {
            return Ok(());
        };
        let region = best.source_outline();
        let reach = SURROUNDINGS + region.area().sqrt() / 2.0;
        let mut features = self.table.read_features(best.entry)?;
        features.retain(|frame| match frame {
            Frame::Keypoint(point) => (Point::from(point.at) - region.middle()).amax() < reach,
            Frame::Whole { .. } => true,
        });
        let frame = Rect::of_size(self.snapshot.entry(best.entry).size());
        self.by_features(&features, frame, SURROUNDING_KEYPOINTS, |candidate| Candidate {
            pose: candidate.pose.then(&best.pose),
            precision: Precision::Rough,
            support: best.outline.clone(),
            ..candidate
        })
    }

    /// Verifies candidates in their order, until several have failed.
    fn verify(&mut self, candidates: impl IntoIterator<Item = Candidate>) -> Result<()> {
        let mut failures = 0;
        self.progress.tick(0)?;
        for candidate in candidates {
            self.progress.tick(0)?;
            if self.is_redundant(&candidate) {
                continue;
            }
            match verify_indexed(&self.sources, self.picture, &candidate)? {
                Some(found) if found.reaches(thresholds::LOCATE) => self.add(found),
                weak => {
                    failures += 1;
                    if candidate.precision == Precision::Exact {
                        self.undecided.push((candidate.entry, candidate.pose));
                    }
                    if let Some(weak) = weak {
                        self.undecided.push((candidate.entry, weak.pose));
                    }
                }
            }
            if failures == MAX_FAILURES {
                break;
            }
        }
        Ok(())
    }

    /// Whether the photo of `candidate` has enough matches already, or one that explains it.
    fn is_redundant(&self, candidate: &Candidate) -> bool {
        let in_photo = || self.matches.iter().filter(|found| found.entry == candidate.entry);
        in_photo().count() >= MAX_IN_ONE_PHOTO || in_photo().any(|found| found.explains(candidate))
    }

    /// Of two matches that repeat each other, the better is kept.
    fn add(&mut self, new: Match) {
        match self.matches.iter_mut().find(|old| old.repeats(&new)) {
            Some(old) if old.score < new.score => *old = new,
            Some(_) => {}
            None => self.matches.push(new),
        }
    }

    /// The matches to report, best first. Photos with the same pixels get the same ones.
    pub fn into_matches(self) -> Vec<Match> {
        let best = self.matches.iter().map(|found| found.score).fold(0.0, f32::max);
        let least = least_score_beside(best);
        let has_footprint = self.matches.iter().any(|found| found.extent == Extent::Footprint);
        let is_logo =
            |found: &Match| has_footprint && found.extent == Extent::Inset && found.is_graphic;

        let mut by_pixels: HashMap<u64, Vec<&Match>> = HashMap::new();
        for found in self.matches.iter().filter(|found| found.score >= least && !is_logo(found)) {
            let known = by_pixels.entry(self.table.pixel_hash(found.entry)).or_default();
            let is_repeat =
                |other: &Match| found.repeats(&Match { entry: found.entry, ..other.clone() });
            if !known.iter().copied().any(is_repeat) {
                known.push(found);
            }
        }

        let mut matches = Vec::new();
        for entry in self.matched_entries() {
            if let Some(known) = by_pixels.get(&self.table.pixel_hash(entry)) {
                matches.extend(known.iter().map(|&found| Match { entry, ..found.clone() }));
            }
        }
        matches.sort_by(Match::best_first);
        matches
    }
}
