//! A link: two images that match, whether they are a pair, and of which kind.

use super::set::Set;
use super::{Comparison, Kind};
use crate::Result;
use crate::photo::Rect;
use crate::region::change::{
    Change, Sensitivity, has_same_noise, is_shared_background, measure_block_change,
};
use crate::region::found::{Extent, Match};
use crate::region::geometry::{Polygon, Pose};
use crate::region::picture::Picture;
use crate::region::propose::Candidate;
use crate::region::thresholds::{
    self, GLYPH_CONTRAST, GLYPH_SIDE, GLYPH_TONES, GRAPHIC_LIKENESS, MIN_DETAIL_SCORE, MIN_SHADING,
};
use crate::region::verify::{refine_estimate, verify_indexed};
use crate::region::view::View;

/// A region that covers more than this fraction of both images makes them copies or variants.
const MIN_WHOLE_FRACTION: f32 = 0.5;
/// A backdrop is less than this fraction of where two images lie on each other, and less alike than this.
const MAX_BACKDROP_FRACTION: f32 = 0.7;
const MAX_BACKDROP_LIKENESS: f32 = 0.985;
/// Its own texture agrees in this fraction of it. Less is an object on a plain ground.
const MIN_BACKDROP_TEXTURE: f32 = 0.6;
/// What was drawn on two images has no noise, and so is at least this alike.
const MIN_ANNOTATION_LIKENESS: f32 = 0.99;
/// If more of a match's blocks differ than this, no other pose would make its images copies.
const MAX_RETRIED_DIFFERING: f32 = 0.02;

/// Two photos that share a region. The first, `a`, is the entry of its match, and the second, `b`,
/// is the picture that was matched.
#[derive(Clone)]
pub(super) struct Link {
    pub found: Match,
    pub b: usize,
    pub frames: [Rect; 2],
    pub kind: Kind,
    /// The fraction of the region whose content differs.
    pub changed: f32,
    /// Whether it is a variant whose images have different noise, as two exposures do.
    pub has_two_exposures: bool,
}

impl Link {
    /// The link between two entries that have the same pixels, in a `frame`.
    pub fn identical([a, b]: [usize; 2], frame: Rect) -> Self {
        Self {
            found: Match::identical(a, frame),
            b,
            frames: [frame; 2],
            kind: Kind::Identical,
            changed: 0.0,
            has_two_exposures: false,
        }
    }

    /// The link of `candidate` in the first of `sets` with entry `b` of the second, if they are a pair.
    pub fn verify(
        sets: [&Set; 2],
        b: usize,
        candidate: &Candidate,
        options: Comparison,
    ) -> Result<Option<Self>> {
        let second = sets[1].sources.load_view(b)?;
        let picture = Picture::new(second.grey.clone());
        let Some(found) = verify_indexed(&sets[0].sources, &picture, candidate)? else {
            return Ok(None);
        };
        let frames = [sets[0].sources.frame(candidate.entry), picture.frame()];
        let mut link =
            Self { found, b, frames, kind: Kind::Part, changed: 0.0, has_two_exposures: false };
        // A small object on a plain ground scores little, but is evidence enough if nothing differs.
        let is_weak = !link.found.reaches(thresholds::OVERLAP);
        if link.found.score < options.min_score
            || (is_weak && !link.is_sparse_copy())
            || !link.is_convincing(options.min_overlap)
        {
            return Ok(None);
        }
        let views = [&*sets[0].sources.load_view(candidate.entry)?, &*second];
        let sensitivity =
            if link.found.is_graphic { Sensitivity::FINE } else { Sensitivity::NORMAL };
        let change = link.measure_change(views, sensitivity);
        let images = views.map(|view| &*view.grey);
        let mut changed = change.as_ref().map(Change::get_fraction);
        let is_directly_comparable = link.found.pose == Pose::IDENTITY
            && frames[0] == frames[1]
            && views.iter().all(|view| !view.is_rebuilt);
        if changed == Some(0.0) && is_directly_comparable {
            changed = measure_block_change(images).or(changed);
        }
        // Rounding up keeps a small change from being printed as none.
        link.changed = (1e3 * changed.unwrap_or(link.found.differing)).ceil() / 1e3;
        let is_small = frames.iter().any(|frame| frame.width.max(frame.height) <= GLYPH_SIDE);
        // Different digits and icons are much alike, so any change makes them unrelated.
        let is_unrelated = changed != Some(0.0) && (is_weak || (is_small && is_glyph(&picture)));
        if is_unrelated || change.is_some_and(|change| link.is_annotation(&picture, &change)) {
            return Ok(None);
        }
        link.kind = link.classify(views, changed == Some(0.0));
        link.has_two_exposures = link.kind == Kind::Variant
            && !has_same_noise(images, link.found.pose, &link.found.outline);
        if link.has_two_exposures {
            // A large group needs these later, by when the views would have left the cache.
            sets[0].sources.load_thumbnail(link.a())?;
            sets[1].sources.load_thumbnail(b)?;
        }
        Ok(Some(link))
    }

    /// Whether all that agrees is a label or scale bar, which was drawn on two exposures of an empty field.
    /// Two scans of a page have their own noise too, but are never aligned to the pixel.
    fn is_annotation(&self, picture: &Picture, change: &Change) -> bool {
        self.is_pixel_aligned()
            && self.found.likeness > MIN_ANNOTATION_LIKENESS
            && change.has_independent_noise()
            && picture.share_of_two_tones() > GLYPH_TONES
    }

    fn is_pixel_aligned(&self) -> bool {
        self.found.pose.0.iter().all(|value| value.fract() == 0.0)
    }

    fn is_sparse_copy(&self) -> bool {
        let Match { extent, detail_score, differing, .. } = self.found;
        extent == Extent::Footprint
            && detail_score >= MIN_DETAIL_SCORE
            && differing == 0.0
            && self.covers_both()
    }

    fn get_footprint(&self) -> Polygon {
        Polygon::from(self.frames[1]).clipped(self.found.pose.inverse().preimage(self.frames[0]))
    }

    fn covers_both(&self) -> bool {
        self.shares().into_iter().all(|fraction| fraction > MIN_WHOLE_FRACTION)
    }

    /// What differs in the region. If that is most of both images, all that they have in common counts.
    pub fn measure_change<'a>(
        &self,
        views: [&'a View; 2],
        sensitivity: Sensitivity,
    ) -> Option<Change<'a>> {
        let Match { estimate, ref outline, .. } = self.found;
        let footprint = self.get_footprint();
        let area = if self.covers_both() { &footprint } else { outline };
        let change = Change::measure(views, estimate, area, sensitivity)?;
        let fraction = change.get_fraction();
        if fraction == 0.0 || self.found.differing > MAX_RETRIED_DIFFERING || !self.covers_both() {
            return Some(change);
        }
        // An error of the pose looks like a change too.
        let refined = refine_estimate(views.map(|view| view.grey.clone()), area, estimate);
        let retried =
            refined.and_then(|estimate| Change::measure(views, estimate, area, sensitivity));
        Some(retried.filter(|retried| retried.get_fraction() < fraction).unwrap_or(change))
    }

    fn classify(&self, views: [&View; 2], is_unchanged: bool) -> Kind {
        if self.covers_both() {
            return if is_unchanged { Kind::Copy } else { Kind::Variant };
        }
        let regions = [&self.found.source_outline(), &self.found.outline];
        // Overlapping tiles agree wherever they meet, and a pasted part is too alike for a second exposure.
        let is_backdrop = self.found.outline.area()
            < MAX_BACKDROP_FRACTION * self.get_footprint().area()
            && self.found.agreeing_area > MIN_BACKDROP_TEXTURE * self.found.outline.area()
            && !self.is_pixel_aligned()
            && self.found.likeness < MAX_BACKDROP_LIKENESS
            && views
                .into_iter()
                .zip(regions)
                .all(|(view, region)| is_shared_background(view, region));
        if is_backdrop { Kind::Backdrop } else { Kind::Part }
    }

    pub fn a(&self) -> usize {
        self.found.entry
    }

    /// The share of each photo that the region covers.
    pub fn shares(&self) -> [f32; 2] {
        let share = |area: f32, frame: Rect| (area / frame.area() as f32).min(1.0);
        let of_a = share(self.found.source_outline().area(), self.frames[0]);
        let of_b = share(self.found.outline.area(), self.frames[1]);
        [of_a, of_b]
    }

    /// The larger of those.
    pub fn overlap(&self) -> f32 {
        let [of_a, of_b] = self.shares();
        of_a.max(of_b)
    }

    /// The same link between duplicates of its photos.
    pub fn between(&self, [a, b]: [usize; 2]) -> Self {
        Self { found: Match { entry: a, ..self.found.clone() }, b, ..*self }
    }

    /// The link with the earlier entry first.
    pub fn in_order(self) -> Self {
        if self.a() < self.b { self } else { self.reversed() }
    }

    /// The link with its two photos exchanged.
    pub fn reversed(self) -> Self {
        let found = Match { entry: self.b, ..self.found.reversed() };
        Self { found, b: self.a(), frames: [self.frames[1], self.frames[0]], ..self }
    }

    /// Whether what agrees is the images' own content, and enough of it.
    fn is_convincing(&self, min_overlap: f32) -> bool {
        let found = &self.found;
        let overlap = self.overlap();
        let textured = overlap * found.agreeing_area / found.outline.area();
        // What agrees lies over two different things, as a watermark does.
        let is_overlay = !found.has_one_tone && found.shading < MIN_SHADING;
        if overlap < min_overlap || is_overlay {
            return false;
        }
        match found.extent {
            // Writing amid other content is a letterhead, caption or watermark.
            Extent::Inset => !found.is_graphic && textured >= min_overlap,
            Extent::Footprint => !found.is_graphic || found.likeness >= GRAPHIC_LIKENESS,
        }
    }
}

/// Whether a picture is bold strokes on a plain ground.
fn is_glyph(picture: &Picture) -> bool {
    let darkest = picture.grey.iter().min().unwrap_or(&0);
    let lightest = picture.grey.iter().max().unwrap_or(&0);
    lightest - darkest >= GLYPH_CONTRAST && picture.share_of_two_tones() > GLYPH_TONES
}
