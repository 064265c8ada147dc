//! The thresholds that decide whether two pictures share a region.
//!
//! `benches/compare.sh DATA refit` fits the least scores. The rest were chosen on the same photos, by looking at
//! the pairs on either side of each.

/// The least scores of a match, by how many chances it had to pass by accident. Each field is
/// `[same tone, other tone]`. `benches/peers/refit.py` rewrites the constants below in this form.
#[derive(Clone, Copy)]
pub(super) struct LeastScores {
    /// All of the footprint agrees.
    pub footprint: [f32; 2],
    /// A part was picked because it agrees.
    pub inset: [f32; 2],
}

/// For `locate`: under 1% of the crops of other photos find a place.
pub(super) const LOCATE: LeastScores = LeastScores { footprint: [0.6, 1.3], inset: [1.6, 2.2] };
/// For `overlap`, where accidents add up: under one false pair among 1,000 photos.
pub(super) const OVERLAP: LeastScores = LeastScores { footprint: [1.5, 2.0], inset: [2.4, 3.0] };
/// For `overlap`, the least score of the detail alone, if nothing at all differs.
pub(super) const MIN_DETAIL_SCORE: f32 = 2.0;
/// For `clones`, where windows, waves and leaves are truly alike: under 5% of clean photos have a pair.
/// A clone is always an inset.
pub(super) const CLONES: LeastScores = LeastScores { footprint: [1.2, 1.2], inset: [1.2, 3.6] };

/// The least score of a small crop's tile codes, which decide where its pixels could not.
pub(super) const MIN_CODE_SCORE: f32 = 0.85;
/// The same for a crop that was resized.
pub(super) const MIN_RESIZED_CODE_SCORE: f32 = 1.3;
/// A match of this score ends the search for a crop.
pub(super) const CLEAR_SCORE: f32 = 3.5;
/// So does a match with this share of the score that an exact copy would get.
pub(super) const CLEAR_SHARE: f32 = 0.6;
/// A crop that scores less than this with itself is not sought.
pub(super) const MIN_DETAIL: f32 = 0.6;
/// For a crop that scores less than this with itself, a miss does not show that it is absent.
pub(super) const FAINT_DETAIL: f32 = 2.0;
/// A match of a crop that scores less than this is weak.
pub(super) const WEAK_SCORE: f32 = 2.0;
/// A weak match is reported only if it has this share of the best one's score.
pub(super) const LOOKALIKE_SHARE: f32 = 0.8;
/// The highest score, which photos with the same pixels get however plain they are.
pub(super) const MAX_SCORE: f32 = 16.0;

/// Two keypoint codes farther apart than this, in bits, show different things. Unrelated ones are 48.
pub(super) const SAME_KEYPOINT: u8 = 30;
/// The same for the codes of whole views, if one picture is too small to have many keypoints.
pub(super) const SAME_THUMBNAIL: u8 = 22;
/// And if both have keypoints, which can find what this misses.
pub(super) const SAME_PICTURE: u8 = 10;
/// The support of keypoints that makes a pose worth verifying. Two that clearly match give about 1.
pub(super) const MIN_SUPPORT: f32 = 1.0;
/// The same for a whole photo or a large crop, where a failed try for each would double the time.
pub(super) const AMPLE_SUPPORT: f32 = 2.0;
/// The support that chance hardly ever gives.
pub(super) const CLEAR_SUPPORT: f32 = 5.0;
/// The score of a few tiles around a vote that makes its pose worth verifying.
pub(super) const MIN_TILE_SCORE: f32 = 1.0;

/// A candidate whose first alignment scores less than this is given up.
pub(super) const HOPELESS_SCORE: f32 = 0.2;
/// The correlation of gradients from which a block agrees.
pub(super) const AGREEMENT: f32 = 0.6;
/// Less texture than this, in squared grey levels a step, may be only noise in both pictures.
pub(super) const FAINTEST_TEXTURE: f32 = 0.5;
/// More than this in one picture is not lost by compressing the other.
pub(super) const UNEXPLAINED_TEXTURE: f32 = 3.0;
/// The blocks of two pictures of the same tone typically differ by fewer grey levels than this.
pub(super) const SAME_BRIGHTNESS: f32 = 1.5;
/// The logarithms of their variances typically differ by less than this.
pub(super) const SAME_CONTRAST: f32 = 0.22;
/// Grey levels by which blocks may lie off the one curve of a change of tone.
pub(super) const TONE_SCATTER: f32 = 2.5;
/// The share of the conclusive blocks that may differ in a crop or copy, as under a caption.
pub(super) const MAX_DIFFERING: f32 = 0.3;
/// The same within the outline of an inset.
pub(super) const MAX_DIFFERING_IN_INSET: f32 = 0.25;
/// The most that a pose may stretch one direction over the other.
pub(super) const MAX_SQUEEZE: f32 = 5.0;

/// A region is writing or line drawing if this share of its blocks are marks on a plain ground.
pub(super) const GRAPHIC_SHARE: f32 = 0.8;
/// Two pages are different if each has this share of their marks to itself.
pub(super) const OWN_MARKS: f32 = 0.01;
/// The likeness that two graphics need, since the same word in another font is not the same picture.
pub(super) const GRAPHIC_LIKENESS: f32 = 0.85;
/// The longest side, in pixels, of a glyph: a small picture of bold strokes on a plain ground.
pub(super) const GLYPH_SIDE: u32 = 128;
/// Two tones hold more than this share of a glyph.
pub(super) const GLYPH_TONES: f32 = 0.7;
/// A glyph spans at least this many grey levels.
pub(super) const GLYPH_CONTRAST: u8 = 160;
/// The likeness that the two sides of a clone need.
pub(super) const CLONE_LIKENESS: f32 = 0.75;

/// What this many unrelated photos have is a watermark, stamp or border, unless it covers
/// [`LARGE_INSET`] of one and lies at different positions.
pub(super) const COMMON_AMONG: usize = 4;
/// The share of a photo from which an inset may be a pasted photo.
pub(super) const LARGE_INSET: f32 = 0.12;
/// A photo may have a mark if it has this share of the mark's keypoints.
pub(super) const MARK_RECURRENCE: f32 = 0.12;
/// The most bits by which the codes of those keypoints differ.
pub(super) const SAME_MARK: u8 = 20;
/// The score of its pixels that confirms the mark.
pub(super) const MARK_SCORE: f32 = 1.5;
/// Two photos whose tones differ unevenly, as a change of hue makes them, are still related
/// if their shading correlates this well.
pub(super) const SAME_SHADING: f32 = 0.8;
/// Below this they are no pair at all.
pub(super) const MIN_SHADING: f32 = 0.4;
