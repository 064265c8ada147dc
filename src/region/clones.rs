//! Finding the regions that repeat inside one photo.
//!
//! The photo's keypoints are matched with each other, and the candidates are verified as insets,
//! strongest first, until many have failed.

use std::collections::HashMap;

use rayon::prelude::*;

use super::found::{Match, Report};
use super::geometry::{Geometry, Transform};
use super::picture::Picture;
use super::propose::{Candidate, KeypointSearch, within_one_picture};
use super::source::Source;
use super::thresholds::{self, CLONE_LIKENESS};
use super::verify::{Scope, verify};
use crate::keypoint::{Density, Features};
use crate::photo::Rect;
use crate::{KeypointModel, Photo, Progress, Result};

/// Nearly every corner is taken, since a small region may have only faint ones.
const PIXELS_PER_KEYPOINT: u64 = 22;
const MAX_KEYPOINTS: u64 = 300_000;
/// A photo of fewer pixels than this is enlarged for its keypoints.
const SMALL_PHOTO: u64 = 200 * 200;
/// A region must lie at least this many pixels from its copy; nearer, the two would meet.
const APART: f32 = 24.0;
/// Only a repeating pattern has more pairs than this.
const MAX_REPEATS: usize = 50;
/// The search ends once this many candidates have failed.
const MAX_FAILURES: usize = 24;
/// One more may fail for each so many keypoints.
const KEYPOINTS_PER_FAILURE: usize = 1000;
/// The doubtful poses that get a closer look, for each failure that is allowed.
const DOUBTFUL_PER_FAILURE: usize = 3;
/// A region that shares more than this part of the smaller area with its own copy is a symmetric
/// shape or a regular pattern.
const MAX_SHARED: f32 = 0.2;

/// A region of a photo, and its copy. Which of the two is the original cannot be told.
#[derive(Clone, Debug, PartialEq)]
pub struct Repeat {
    /// The box around the region that is higher up.
    pub a: Rect,
    /// That around the other.
    pub b: Rect,
    /// The size of `b` over that of `a`.
    pub scale: f32,
    /// The nearest of the eight transforms to what was done to `a` to get `b`.
    pub transform: Transform,
    /// The strength of the evidence.
    pub score: f32,
    /// The outline of `a`, and the map from it to `b`.
    pub geometry: Geometry,
}

/// The regions that repeat inside `photo`, at any angle and size, mirrored or not, best first.
pub fn clones(
    photo: &Photo,
    model: &KeypointModel,
    progress: &dyn Progress,
) -> Result<Vec<Repeat>> {
    let picture = Picture::new(photo.grey().into());
    let pixels = picture.frame().area();
    let count = (pixels / PIXELS_PER_KEYPOINT).min(MAX_KEYPOINTS) as usize;
    let density = Density { count, enlarged: pixels < SMALL_PHOTO };
    let features = Features::of(&picture.grey, density, model);
    let most_failures = MAX_FAILURES + count / KEYPOINTS_PER_FAILURE;
    let settings = KeypointSearch {
        keypoints: count,
        mirrored: count,
        effort: 1,
        doubtful: DOUBTFUL_PER_FAILURE * most_failures,
        poses: 2,
        least_support: thresholds::MIN_SUPPORT,
    };

    let candidates = within_one_picture(&features, settings, APART, progress)?;
    let mut repeats = verify_in_order(&picture, &candidates, most_failures, progress)?;
    repeats.sort_by(|a, b| b.score.total_cmp(&a.score));
    Ok(repeats)
}

/// The repeats that `candidates` lead to, until `most_failures` of them have given no new one.
fn verify_in_order(
    picture: &Picture,
    candidates: &[Candidate],
    most_failures: usize,
    progress: &dyn Progress,
) -> Result<Vec<Repeat>> {
    let source = Source::whole(picture.grey.clone());
    // Each clone is kept both ways round, as its candidates come.
    let mut seen: Vec<Match> = Vec::new();
    let mut repeats = Vec::new();
    let mut failures = 0;
    // Candidates are judged in order, but each thread verifies one ahead of its turn.
    let mut verified: HashMap<usize, Option<Match>> = HashMap::new();
    for (number, candidate) in candidates.iter().enumerate() {
        progress.tick(0)?;
        if failures == most_failures || repeats.len() == MAX_REPEATS {
            break;
        }
        if is_explained(&seen, candidate) {
            continue;
        }
        if !verified.contains_key(&number) {
            let open = (number..candidates.len())
                .filter(|&later| !is_explained(&seen, &candidates[later]));
            let batch: Vec<usize> = open.take(rayon::current_num_threads()).collect();
            let check = |later: usize| {
                (later, verify(&source, picture, &candidates[later], Scope::OnePicture))
            };
            verified = batch.into_par_iter().map(check).collect();
        }
        let Some(found) = verified.remove(&number).flatten().filter(is_clone) else {
            failures += 1;
            continue;
        };
        if seen.iter().any(|other| other.repeats(&found)) {
            failures += 1;
        } else {
            repeats.push(Repeat::of(&found, picture.frame()));
        }
        seen.push(found.reversed());
        seen.push(found);
    }
    Ok(repeats)
}

fn is_explained(seen: &[Match], candidate: &Candidate) -> bool {
    seen.iter().any(|found| found.explains(candidate))
}

fn is_clone(found: &Match) -> bool {
    let copy = found.source_outline();
    let smaller_area = found.outline.area().min(copy.area());
    let meets_copy = found.outline.shared(&copy) > MAX_SHARED * smaller_area;
    found.reaches(thresholds::CLONES) && found.likeness >= CLONE_LIKENESS && !meets_copy
}

impl Repeat {
    fn of(found: &Match, frame: Rect) -> Self {
        let mut report = found.report([frame; 2]);
        let [a, b] = report.boxes;
        if (a.y, a.x) > (b.y, b.x) {
            report = found.reversed().report([frame; 2]);
        }
        let Report { boxes: [a, b], scale, transform, geometry } = report;
        Self { a, b, scale, transform, score: found.score, geometry }
    }
}
