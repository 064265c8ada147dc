//! Deciding for each block whether the two pictures show the same there, or differ, or show nothing.

use super::block::{Block, Stats};
use super::comparison::Estimate;
use crate::region::thresholds::{AGREEMENT, FAINTEST_TEXTURE, MAX_SCORE, UNEXPLAINED_TEXTURE};

/// A block's contrast may differ by this factor from the rest of the match, as a change of gamma or
/// hue makes it.
const CONTRAST_CHANGE: f32 = 5.0;
/// A block that is flat in one picture differs if the other has this many times the match's noise.
const ABOVE_NOISE: f32 = 8.0;
/// Grey levels by which flat blocks may miss the match's change of tone.
const TONE_SLACK: f32 = 14.0;
/// They may miss it by one more for each so many that they lie from the typical level.
const LEVELS_PER_SLACK: f32 = 3.0;
/// Grey levels this near to black or white may have been clipped, or filled in around a turned photo.
const CLIPPED: f32 = 4.0;
/// A block that is all lighter than this grey level may be burnt out to white in a copy.
const BRIGHT: f32 = 150.0;
/// The fine correlation at which a block gives all the evidence that one can.
const CERTAIN: f32 = 0.95;
/// What a block that differs takes off the evidence of a region that holds it.
const PENALTY: f32 = 0.25;
/// What a blank block counts towards the size of a region, which divides its evidence.
const BLANK_WEIGHT: f32 = 0.25;

/// Sharpness is compared in the blocks that correlate better than this.
const SHARPNESS_CORRELATION: f32 = 0.6;
/// Their variance in the source must be above this, in squared grey levels.
const SHARPNESS_VARIANCE: f32 = 2.0;
/// The ratio of sharpness from which the pictures are too unlike to compare.
const UNLIKE_SHARPNESS: f32 = 1.45;
/// The variance of the blur that is added, in squared steps, for each unit of that ratio's logarithm.
const BLUR_PER_LOG_RATIO: f32 = 1.5;
/// The most units that are made up for at once.
const MAX_LOG_RATIO: f32 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Agrees,
    /// At least one has a texture that the other lacks.
    Differs,
    /// Neither has much texture, and their tones differ.
    Shaded,
    /// It is no evidence either way.
    Blank,
}

pub(super) fn agrees(block: &Block) -> bool {
    block.texture_correlation >= AGREEMENT
}

/// The value that half of `values` are below.
pub(in crate::region) fn find_median(values: impl Iterator<Item = f32>) -> Option<f32> {
    let mut values: Vec<f32> = values.collect();
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f32::total_cmp).1)
}

/// How the picture's grey levels follow from the source's, where the two agree.
struct Tone {
    /// The picture's textures over the source's: the square of the gain.
    power: f32,
    /// A typical grey level in the source.
    source_level: f32,
    /// What it becomes in the picture.
    picture_level: f32,
    /// The texture that the picture has beyond the source's.
    noise: f32,
}

impl Tone {
    fn of(blocks: &[Block]) -> Option<Self> {
        let agreeing = || blocks.iter().filter(|block| agrees(block));
        let power =
            find_median(agreeing().map(|block| block.picture.texture / block.source.texture))?;
        let source_level = find_median(agreeing().map(|block| block.source.mean))?;
        let offset =
            |block: &Block| block.picture.mean - power.sqrt() * (block.source.mean - source_level);
        let noise =
            |block: &Block| block.picture.texture * (1.0 - block.texture_correlation.powi(2));
        let picture_level = find_median(agreeing().map(offset))?;
        Some(Self {
            power,
            source_level,
            picture_level,
            noise: find_median(agreeing().map(noise))?,
        })
    }

    fn verdict(&self, block: &Block) -> Verdict {
        let source = block.source.texture * self.power;
        let picture = block.picture.texture;
        let fainter = source.min(picture);
        let bolder = source.max(picture);
        if agrees(block) && bolder < CONTRAST_CHANGE.powi(2) * fainter {
            return Verdict::Agrees;
        }
        if is_hidden(block) {
            return Verdict::Blank;
        }
        let both_textured = block.source.texture.min(block.picture.texture) > FAINTEST_TEXTURE;
        // The picture of less contrast must have been able to show it.
        let unexplained = UNEXPLAINED_TEXTURE * self.power.max(1.0);
        if both_textured || bolder > unexplained.max(ABOVE_NOISE * self.noise) {
            return Verdict::Differs;
        }
        let from_typical = self.power.sqrt() * (block.source.mean - self.source_level);
        let expected = (self.picture_level + from_typical).clamp(0.0, 255.0);
        let miss = (block.picture.mean - expected).abs();
        if miss > TONE_SLACK + from_typical.abs() / LEVELS_PER_SLACK {
            Verdict::Shaded
        } else {
            Verdict::Blank
        }
    }
}

/// Whether one of the pictures does not show what the other does there.
pub(super) fn is_hidden(block: &Block) -> bool {
    hides(&block.source, &block.picture) || hides(&block.picture, &block.source)
}

/// Whether `stats` holds black filling that the `other` lacks, or has lost its bright texture to white.
fn hides(stats: &Stats, other: &Stats) -> bool {
    let filled = stats.darkest < CLIPPED && other.darkest > 2.0 * CLIPPED;
    let burnt_out = stats.darkest > 255.0 - CLIPPED && other.darkest > BRIGHT;
    filled || burnt_out
}

/// The verdict on each of `blocks`; `None` if none agrees.
pub(super) fn verdicts(blocks: &[Block]) -> Option<Vec<Verdict>> {
    let tone = Tone::of(blocks)?;
    Some(blocks.iter().map(|block| tone.verdict(block)).collect())
}

/// The evidence of some blocks together. It grows as the root of their number.
pub(super) fn score<'a>(judged: impl Iterator<Item = (&'a Block, Verdict)>) -> f32 {
    let mut total = 0.0;
    let mut count = 0.0f32;
    for (block, verdict) in judged {
        // Fisher's transformation makes the evidence of independent blocks add up.
        let evidence = block.fine_correlation.clamp(-CERTAIN, CERTAIN).atanh() / CERTAIN.atanh();
        total += evidence - if verdict == Verdict::Differs { PENALTY } else { 0.0 };
        count += if verdict == Verdict::Blank { BLANK_WEIGHT } else { 1.0 };
    }
    (total / count.max(1.0).sqrt()).min(MAX_SCORE)
}

/// The estimate with more blur on the sharper side, if one side is clearly sharper in `blocks`, whose
/// samples lie `step` apart.
pub(super) fn with_matched_blur(
    estimate: Estimate,
    blocks: &[Block],
    step: f32,
) -> Option<Estimate> {
    let sharpness = |stats: &Stats| stats.texture / stats.variance;
    let alike = blocks.iter().filter(|block| {
        block.correlation > SHARPNESS_CORRELATION && block.source.variance > SHARPNESS_VARIANCE
    });
    let ratio =
        find_median(alike.map(|block| sharpness(&block.source) / sharpness(&block.picture)))?;
    let more = ratio.ln().clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO) * BLUR_PER_LOG_RATIO * step * step;
    (ratio.ln().abs() > UNLIKE_SHARPNESS.ln())
        .then_some(Estimate { blur: estimate.blur + more, ..estimate })
}
