//! What only the images' own pixels show: their noise, their compression, and the smallest changes.

use image::GrayImage;

use crate::region::geometry::{Point, Polygon, Pose};
use crate::region::verify::find_median;

/// The side of a window in which noise is compared, in pixels, and the most windows along each axis.
const WINDOW_SIDE: i32 = 20;
const AXIS_WINDOW_COUNT: u32 = 7;
/// A window whose Laplacian has less mean square than this is clipped or drawn, and holds no noise.
const MIN_NOISE_ENERGY: f32 = 0.2;
/// The noise of two exposures correlates by under 0.5, fine texture included, and that of a copy by over 0.7.
const MIN_NOISE_CORRELATION: f32 = 0.6;
/// A square of this side is changed if its mean differs by more than this many grey levels. Compression
/// keeps such means, and another digit of small text does not.
const BLOCK_SIDE: usize = 4;
const MAX_BLOCK_DIFFERENCE: i32 = 32;
/// Images whose pixels differ by more than this on average had an edit of the whole, which moves those means too.
const MAX_MEAN_DIFFERENCE: u64 = 1;
/// The period of JPEG's blocks, in pixels.
const JPEG_BLOCK_SIDE: usize = 8;

/// Whether two `images` have the same noise in `area` of the second, and so are one exposure. `pose` takes
/// the first to the second. Resampling or strong compression can hide that they are.
pub(in crate::region) fn has_same_noise(
    images: [&GrayImage; 2],
    pose: Pose,
    area: &Polygon,
) -> bool {
    let inverse = pose.inverse();
    let get_level = |side: usize, point: Point| {
        let point = if side == 0 { inverse.apply(point) } else { point };
        images[side]
            .get_pixel_checked(point.x as u32, point.y as u32)
            .map_or(0.0, |pixel| f32::from(pixel[0]))
    };
    let measure_window = |middle: Point| {
        let corner = middle.map(f32::floor).add_scalar(0.5 - (WINDOW_SIDE / 2) as f32);
        let offsets = (0..WINDOW_SIDE.pow(2))
            .map(|i| Point::new((i % WINDOW_SIDE) as f32, (i / WINDOW_SIDE) as f32));
        let windows = [0, 1].map(|side| {
            offsets.clone().map(|offset| get_level(side, corner + offset)).collect::<Vec<_>>()
        });
        let side = WINDOW_SIDE as usize;
        let mut sums = [0.0; 3];
        for i in (side..side * (side - 1)).filter(|i| (1..side - 1).contains(&(i % side))) {
            let [a, b] = windows
                .each_ref()
                .map(|w| w[i - 1] + w[i + 1] + w[i - side] + w[i + side] - 4.0 * w[i]);
            sums = [sums[0] + a * a, sums[1] + b * b, sums[2] + a * b];
        }
        (sums[0].min(sums[1]) / (side - 2).pow(2) as f32, sums[2] / (sums[0] * sums[1]).sqrt())
    };
    let middles = area.shrink(WINDOW_SIDE as f32).spread_points(AXIS_WINDOW_COUNT);
    let mut windows: Vec<_> = middles.into_iter().map(measure_window).collect();
    // In the smoothest third, noise outweighs the scene's own texture.
    windows.retain(|&(energy, _)| energy > MIN_NOISE_ENERGY);
    windows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let correlations =
        windows[..windows.len().div_ceil(3)].iter().map(|&(_, correlation)| correlation);
    find_median(correlations).is_some_and(|correlation| correlation > MIN_NOISE_CORRELATION)
}

/// The fraction of the blocks that differ between two images of one size. It is `None` unless their pixels are
/// otherwise nearly equal.
pub(in crate::region) fn measure_block_change([first, second]: [&GrayImage; 2]) -> Option<f32> {
    let pixels = first.iter().zip(second.iter());
    let total_difference: u64 = pixels.map(|(&a, &b)| u64::from(a.abs_diff(b))).sum();
    if total_difference > MAX_MEAN_DIFFERENCE * first.len() as u64 {
        return None;
    }
    let width = first.width() as usize;
    let mut differences = vec![0i16; width];
    let mut changed_count = 0;
    for (first, second) in
        first.chunks_exact(BLOCK_SIDE * width).zip(second.chunks_exact(BLOCK_SIDE * width))
    {
        differences.fill(0);
        for (first, second) in first.chunks(width).zip(second.chunks(width)) {
            for (difference, (&a, &b)) in differences.iter_mut().zip(first.iter().zip(second)) {
                *difference += i16::from(a) - i16::from(b);
            }
        }
        let sums = differences
            .as_chunks::<BLOCK_SIDE>()
            .0
            .iter()
            .map(|block| i32::from(block.iter().sum::<i16>()));
        changed_count +=
            sums.filter(|sum| sum.abs() > MAX_BLOCK_DIFFERENCE * BLOCK_SIDE.pow(2) as i32).count();
    }
    Some((changed_count * BLOCK_SIDE.pow(2)) as f32 / first.len() as f32)
}

/// How much larger the steps between columns are at one phase of JPEG's period than on average. It is near 1
/// for an image that was never strongly compressed.
pub(super) fn measure_blockiness(image: &GrayImage) -> f32 {
    /// Larger steps are edges of the scene.
    const MAX_STEP: u8 = 8;
    let mut sums = [1u64; JPEG_BLOCK_SIDE];
    for row in image.chunks(image.width() as usize) {
        for (left, right) in row
            .as_chunks::<JPEG_BLOCK_SIDE>()
            .0
            .iter()
            .zip(row[1..].as_chunks::<JPEG_BLOCK_SIDE>().0)
        {
            for phase in 0..JPEG_BLOCK_SIDE {
                sums[phase] += u64::from(left[phase].abs_diff(right[phase]).min(MAX_STEP));
            }
        }
    }
    (JPEG_BLOCK_SIDE as u64 * sums.into_iter().max().unwrap_or(1)) as f32
        / sums.iter().sum::<u64>() as f32
}
