//! How close a reconstruction is to its original.

use rayon::prelude::*;

use crate::error::{RequestError, ensure, ensure_range};
use crate::support::nearest::squared_distance;
use crate::{Photo, Result};

/// The side of SSIM's window.
const WINDOW: usize = 7;
/// SSIM's K₁ and K₂, as shares of white. They keep its two ratios stable in dark and in flat windows.
const K1: f64 = 0.01;
const K2: f64 = 0.03;
/// The values that one task compares. Their squared differences must add up within an `i32`.
const TASK_VALUES: usize = 1 << 14;

/// Σa, Σb, Σ(a² + b²) and Σab, over some values a of one photo and b of the other.
type Sums = [u32; 4];

/// The peak signal-to-noise ratio over all channels, in dB. It is infinite for equal photos.
pub fn psnr(a: &Photo, b: &Photo) -> Result<f64> {
    check_sizes(a, b)?;
    let parts = a.image().par_chunks(TASK_VALUES).zip(b.image().par_chunks(TASK_VALUES));
    let error: u64 = parts.map(|(a, b)| u64::from(squared_distance(a, b))).sum();
    Ok(10.0 * (255.0 * 255.0 * a.image().len() as f64 / error as f64).log10())
}

/// The structural similarity, averaged over the channels and over every 7×7 window, or every largest
/// window that fits. These are scikit-image's defaults.
pub fn ssim(a: &Photo, b: &Photo) -> Result<f64> {
    check_sizes(a, b)?;
    let width = a.width() as usize;
    let height = a.height() as usize;
    let side = WINDOW.min(width).min(height);
    let pitch = 3 * width;
    let count = (side * side) as f64;
    let row_total = |top: usize| {
        // The sums down each column of values, over the rows of the windows that begin at `top`.
        let mut columns: Vec<Sums> = vec![[0; 4]; pitch];
        let rows = a.image().chunks(pitch).zip(b.image().chunks(pitch)).skip(top).take(side);
        for (row_a, row_b) in rows {
            for (sums, (&a, &b)) in columns.iter_mut().zip(row_a.iter().zip(row_b)) {
                let a = u32::from(a);
                let b = u32::from(b);
                *sums = add(*sums, [a, b, a * a + b * b, a * b]);
            }
        }
        // The channels are interleaved, so a window takes every third column.
        let similarity = |window: &[Sums]| {
            window_similarity(window.iter().step_by(3).copied().fold([0; 4], add), count)
        };
        columns.windows(3 * side - 2).map(similarity).sum::<f64>()
    };
    let totals: Vec<f64> = (0..=height - side).into_par_iter().map(row_total).collect();
    Ok(totals.iter().sum::<f64>() / (3 * (width - side + 1) * totals.len()) as f64)
}

/// The SSIM of one window of `count` values.
#[inline]
fn window_similarity(sums: Sums, count: f64) -> f64 {
    let [a, b, squares, products] = sums.map(|sum| f64::from(sum) / count);
    let unbias = count / (count - 1.0).max(1.0);
    let variances = unbias * (squares - a * a - b * b);
    let covariance = unbias * (products - a * b);
    let c1 = (K1 * 255.0).powi(2);
    let c2 = (K2 * 255.0).powi(2);
    (2.0 * a * b + c1) * (2.0 * covariance + c2) / ((a * a + b * b + c1) * (variances + c2))
}

fn add(a: Sums, b: Sums) -> Sums {
    std::array::from_fn(|i| a[i] + b[i])
}

fn check_sizes(a: &Photo, b: &Photo) -> Result<()> {
    let (expected, actual) = (a.image().dimensions(), b.image().dimensions());
    ensure!(expected == actual, RequestError::WrongSize { expected, actual });
    ensure_range!("the shorter side", actual.0.min(actual.1), 1, u32::MAX);
    Ok(())
}
