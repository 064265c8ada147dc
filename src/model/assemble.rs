//! Assembling decoded patches into a photo's pixels, at any stride.

use std::ops::Range;

use rayon::prelude::*;

use crate::photo::{Grid, PatchShape};
use crate::support::matrix::{nearest_integer, vectorised};
use crate::{Progress, Result};

/// Rows of pixels in one thread's task: a multiple of the usual strides.
const BAND_HEIGHT: usize = 120;
/// The most rows of patches that are decoded at a time.
const MAX_DECODED_ROWS: usize = 24;
/// A row of a patch is added this many values at a time.
const CHUNK: usize = 16;

/// The pixels of a photo. `decode_rows` gives the patches in a range of rows of its `grid`. Where
/// patches overlap they are averaged.
pub(super) fn assemble_pixels(
    shape: PatchShape,
    grid: &Grid,
    progress: &dyn Progress,
    decode_rows: &(dyn Fn(Range<usize>) -> Result<Vec<u8>> + Sync),
) -> Result<Vec<u8>> {
    let width = grid.size().0 as usize;
    let height = grid.size().1 as usize;
    let pitch = width * shape.channels;
    // A stride beyond the patch leaves gaps, which the patch's last row and column fill.
    let span = shape.side.max(grid.stride().get().into());
    let tops: Vec<usize> = (0..grid.rows()).map(|row| grid.cell(0, row).y as usize).collect();
    let lefts: Vec<usize> = (0..grid.columns()).map(|c| grid.cell(c, 0).x as usize).collect();
    let row_counts = count_coverage(&tops, span, height);
    let column_counts = count_coverage(&lefts, span, width).into_iter();
    let column_counts: Vec<f32> =
        column_counts.flat_map(|count| std::iter::repeat_n(count, shape.channels)).collect();

    let mut pixels = vec![0; height * pitch];
    pixels.par_chunks_mut(BAND_HEIGHT * pitch).enumerate().try_for_each(|(band, pixels)| {
        let ys = band * BAND_HEIGHT..band * BAND_HEIGHT + pixels.len() / pitch;
        let first_row = tops.partition_point(|top| top + span <= ys.start);
        let end_row = tops.partition_point(|&top| top < ys.end);
        // At most 16 × 16 patches cover a pixel, so its sum fits.
        let mut sums = vec![0u16; pixels.len() + CHUNK];
        for row in (first_row..end_row).step_by(MAX_DECODED_ROWS) {
            let rows = row..end_row.min(row + MAX_DECODED_ROWS);
            let mut patches = decode_rows(rows.clone())?;
            patches.extend([0; CHUNK]);
            for (index, &top) in tops[rows].iter().enumerate() {
                let patches = &patches[index * lefts.len() * shape.values()..];
                let lines = top.max(ys.start)..(top + span).min(ys.end);
                // Patches are the outer loop, so that successive additions do not overlap in memory.
                for (column, &left) in lefts.iter().enumerate() {
                    let repeat_count = span.min(width - left) - shape.side;
                    for y in lines.clone() {
                        let line = (y - top).min(shape.side - 1);
                        let source = &patches[column * shape.values() + line * shape.row()..];
                        let target = &mut sums[(y - ys.start) * pitch + left * shape.channels..];
                        add_line(target, source, shape, repeat_count);
                    }
                }
            }
        }
        vectorised(
            #[inline(always)]
            || {
                let lines = pixels.chunks_mut(pitch).zip(sums.chunks(pitch));
                for ((pixels, sums), row_count) in lines.zip(&row_counts[ys.clone()]) {
                    for ((value, &sum), count) in pixels.iter_mut().zip(sums).zip(&column_counts) {
                        *value = nearest_integer(f32::from(sum) / (count * row_count)) as u8;
                    }
                }
            },
        );
        progress.tick(ys.len() as u64)
    })?;
    Ok(pixels)
}

/// Adds the row of a patch at the start of `source` to `target`, and its last pixel `repeat_count` more
/// times. Both slices must reach [`CHUNK`] values past the row.
#[inline(always)]
fn add_line(target: &mut [u16], source: &[u8], shape: PatchShape, repeat_count: usize) {
    const MASKS: [[u16; CHUNK]; 2] = [[u16::MAX; CHUNK], [0; CHUNK]];
    let length = shape.row();
    for start in (0..length).step_by(CHUNK) {
        let mask = &MASKS.as_flattened()[CHUNK.saturating_sub(length - start)..][..CHUNK];
        let (sums, values) = (&mut target[start..][..CHUNK], &source[start..][..CHUNK]);
        let totals: [u16; CHUNK] =
            std::array::from_fn(|i| sums[i] + (u16::from(values[i]) & mask[i]));
        sums.copy_from_slice(&totals);
    }
    for index in 0..repeat_count * shape.channels {
        target[length + index] +=
            u16::from(source[length - shape.channels + index % shape.channels]);
    }
}

/// How many patches of `span` pixels, placed at `starts`, cover each of `length` pixels.
fn count_coverage(starts: &[usize], span: usize, length: usize) -> Vec<f32> {
    let mut counts = vec![0.0; length];
    for &start in starts {
        counts[start..].iter_mut().take(span).for_each(|count| *count += 1.0);
    }
    counts
}
