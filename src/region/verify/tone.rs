//! How the light and dark of two pictures compare over a whole region.

use super::block::Block;
use super::judge::{agrees, find_median, is_hidden};
use crate::region::thresholds::{SAME_BRIGHTNESS, SAME_CONTRAST, TONE_SCATTER};

/// The least difference in grey levels that a slope of the tone curve is taken over.
const MIN_RUN: f32 = 0.01;
/// The variance, in squared grey levels, of a shading that any two smooth pictures may share.
const SLIGHT_SHADING: f32 = 50.0;

/// A block's mean grey level in each picture.
#[derive(Clone, Copy)]
struct Means {
    source: f32,
    picture: f32,
}

/// Those of each block that both pictures show.
fn means(blocks: &[Block]) -> Vec<Means> {
    let visible = blocks.iter().filter(|block| !is_hidden(block));
    visible.map(|block| Means { source: block.source.mean, picture: block.picture.mean }).collect()
}

/// Whether the two pictures have the same brightness and contrast where they agree. Things that are
/// only alike, such as two windows of one house, seldom do.
pub(super) fn has_same_tone(blocks: &[Block]) -> bool {
    let agreeing = || blocks.iter().filter(|block| agrees(block));
    let levels = agreeing().map(|block| (block.picture.mean - block.source.mean).abs());
    let contrast =
        agreeing().map(|block| (block.picture.variance / block.source.variance).ln().abs());
    find_median(levels).is_some_and(|levels| levels < SAME_BRIGHTNESS)
        && find_median(contrast).is_some_and(|contrast| contrast < SAME_CONTRAST)
}

/// Whether one curve takes the source's grey levels to the picture's in three blocks out of four. It
/// does not if the two agree only in what lies over them, as a watermark does.
pub(super) fn has_one_tone(blocks: &[Block]) -> bool {
    let mut means = means(blocks);
    means.sort_unstable_by(|a, b| a.source.total_cmp(&b.source));
    let triples = means.windows(3);
    let on_curve = triples.clone().filter(|three| is_on_line(three[0], three[1], three[2])).count();
    4 * on_curve >= 3 * triples.len()
}

/// Whether a block's levels lie on the line between those of the next darker and lighter one.
fn is_on_line(darker: Means, own: Means, lighter: Means) -> bool {
    let rise = lighter.picture - darker.picture;
    let run = (lighter.source - darker.source).max(MIN_RUN);
    let expected = darker.picture + rise * (own.source - darker.source) / run;
    (expected - own.picture).abs() < TONE_SCATTER
}

/// The correlation of the blocks' means. It is low if they hardly vary, as in two skies.
pub(super) fn shading(blocks: &[Block]) -> f32 {
    let means = means(blocks);
    let average = |value: &dyn Fn(&Means) -> f32| {
        means.iter().map(value).sum::<f32>() / means.len().max(1) as f32
    };
    let source_mean = average(&|block| block.source);
    let picture_mean = average(&|block| block.picture);
    let source = |block: &Means| block.source - source_mean;
    let picture = |block: &Means| block.picture - picture_mean;
    let covariance = average(&|block| source(block) * picture(block));
    let source_variance = average(&|block| source(block) * source(block));
    let picture_variance = average(&|block| picture(block) * picture(block));
    covariance / ((source_variance + SLIGHT_SHADING) * (picture_variance + SLIGHT_SHADING)).sqrt()
}
