//! A grey image in 16 bits, with the blurring, shrinking and sampling that pyramids are made of.

use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*, u16x32, u32x16};
use image::GrayImage;

use crate::photo::Rect;
use crate::support::matrix::vectorised;

/// The value of one grey level. The bits below it keep faint textures through repeated blurring.
pub(super) const GREY_LEVEL: f32 = 256.0;
/// Values after the last row, so that a vector may start at any pixel.
const SPARE: usize = 48;
/// The values in the widest vector.
const VECTOR: usize = 32;

/// A window of a picture, at some resolution. It has at least two pixels each way.
#[derive(Clone)]
pub(crate) struct Plane {
    width: usize,
    height: usize,
    values: Vec<u16>,
    /// The picture's point at the plane's top left corner.
    origin: [f32; 2],
    /// The picture's pixels for each of the plane's.
    step: f32,
}

/// The rounded mean, which is one instruction.
#[inline(always)]
fn mean(a: u16, b: u16) -> u16 {
    ((u32::from(a) + u32::from(b) + 1) >> 1) as u16
}

impl Plane {
    fn blank(width: usize, height: usize, origin: [f32; 2], step: f32) -> Self {
        let width = width.max(2);
        let height = height.max(2);
        Self { width, height, values: vec![0; width * height + SPARE], origin, step }
    }

    /// The `window` of `grey`, which must not be empty, with the mean of each `2^octave` pixels
    /// square. Past the window's edges, its last pixels repeat.
    pub fn new(grey: &GrayImage, window: Rect, octave: u32) -> Self {
        let factor = 1usize << octave;
        let left = window.x as usize;
        let top = window.y as usize;
        let width = window.width as usize;
        let height = window.height as usize;
        let origin = [left as f32, top as f32];
        let mut plane =
            Self::blank(width.div_ceil(factor), height.div_ceil(factor), origin, factor as f32);
        let row = |y: usize| {
            let start = (top + y.min(height - 1)) * grey.width() as usize + left;
            &grey.as_raw()[start..start + width]
        };
        let mut line = vec![0u16; plane.width * factor];
        let mut halves = vec![0u16; line.len() / 2];
        let mut sums = vec![0u32; width];
        vectorised(
            #[inline(always)]
            || {
                for (y, target) in plane.rows_mut().enumerate() {
                    // The mean of `factor` rows, in the units of `GREY_LEVEL`.
                    sums.fill(0);
                    for source in (y * factor..(y + 1) * factor).map(row) {
                        for (sum, &value) in sums.iter_mut().zip(source) {
                            *sum += u32::from(value);
                        }
                    }
                    for (value, &sum) in line.iter_mut().zip(&sums) {
                        *value = ((sum << 8) >> octave) as u16;
                    }
                    let last = line[width - 1];
                    line[width..].fill(last);
                    // Halving that line `octave` times gives the mean of as many columns.
                    for done in 1..=octave {
                        let length = line.len() >> done;
                        halve(&line[..2 * length], &mut halves[..length]);
                        line[..length].copy_from_slice(&halves[..length]);
                    }
                    target.copy_from_slice(&line[..target.len()]);
                }
            },
        );
        plane
    }

    /// The plane of a part of a picture, which begins at `offset` in it.
    pub fn moved(self, offset: [f32; 2]) -> Self {
        Self { origin: [self.origin[0] + offset[0], self.origin[1] + offset[1]], ..self }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.height
    }

    /// The picture's point at a column and row of the plane.
    pub(super) fn to_picture(&self, pixel: [f32; 2]) -> [f32; 2] {
        let [column, row] = pixel;
        [self.origin[0] + (column + 0.5) * self.step, self.origin[1] + (row + 0.5) * self.step]
    }

    /// Row `y`, and all the values that follow it.
    #[inline(always)]
    fn onwards(&self, y: usize) -> &[u16] {
        &self.values[y * self.width..]
    }

    /// Sixteen values of row `y` from the column before `x` on, from `x` on, and from the next on.
    #[inline(always)]
    pub(super) fn neighbours<S: Simd>(&self, simd: S, x: usize, y: usize) -> [f32x16<S>; 3] {
        let values = &self.values[y * self.width + x - 1..][..VECTOR + 2];
        [floats(simd, values), floats(simd, &values[1..]), floats(simd, &values[2..])]
    }

    #[inline(always)]
    fn row(&self, y: usize) -> &[u16] {
        &self.onwards(y.min(self.height - 1))[..self.width]
    }

    #[inline(always)]
    fn rows_mut(&mut self) -> impl Iterator<Item = &mut [u16]> {
        self.values.chunks_exact_mut(self.width).take(self.height)
    }

    /// The plane under a nearly Gaussian blur of `variance`, in its own pixels and to the nearest half.
    pub fn blurred(mut self, variance: f32) -> Self {
        let halves = (2.0 * variance).round() as u32;
        for _ in 0..halves / 2 {
            // The binomial kernel 1 4 6 4 1, of variance 1.
            self.filter(
                #[inline(always)]
                |[a, b, c, d, e]| mean(mean(mean(mean(a, e), c), c), mean(b, d)),
            );
        }
        if halves % 2 == 1 {
            // The kernel 1 2 1, of variance 1/2.
            self.filter(
                #[inline(always)]
                |[_, b, c, d, _]| mean(mean(b, d), c),
            );
        }
        self
    }

    /// Runs `kernel` down its columns and along its rows.
    fn filter(&mut self, kernel: impl Fn([u16; 5]) -> u16) {
        #[inline(always)]
        fn run(lines: [&[u16]; 5], target: &mut [u16], kernel: impl Fn([u16; 5]) -> u16) {
            // Slices of a known length spare the loop its bounds checks.
            let length = target.len();
            let a = &lines[0][..length];
            let b = &lines[1][..length];
            let c = &lines[2][..length];
            let d = &lines[3][..length];
            let e = &lines[4][..length];
            for x in 0..length {
                target[x] = kernel([a[x], b[x], c[x], d[x], e[x]]);
            }
        }
        let width = self.width;
        let height = self.height;
        // Whole vectors are cheaper than a row's odd end, so both passes run on past it.
        let padded = width.next_multiple_of(VECTOR);
        let mut line = vec![0; padded + 4];
        // Each finished row waits here until the next two have read its old values.
        let mut finished = vec![0; 3 * padded];
        vectorised(
            #[inline(always)]
            || {
                for y in 0..height + 2 {
                    if y < height {
                        let row =
                            |k: usize| self.onwards((y + k).saturating_sub(2).min(height - 1));
                        let rows = [row(0), row(1), row(2), row(3), row(4)];
                        run(rows, &mut line[2..padded + 2], &kernel);
                        // The line has two more values at each end, which repeat its edges.
                        let first = line[2];
                        let last = line[width + 1];
                        line[..2].fill(first);
                        line[width + 2..width + 4].fill(last);
                        let columns = [&line[..], &line[1..], &line[2..], &line[3..], &line[4..]];
                        run(columns, &mut finished[y % 3 * padded..][..padded], &kernel);
                    }
                    if let Some(done) = y.checked_sub(2) {
                        let values = &finished[done % 3 * padded..][..width];
                        self.values[done * width..][..width].copy_from_slice(values);
                    }
                }
            },
        );
    }

    /// The plane at half its resolution.
    pub(super) fn halved(&self) -> Self {
        let mut result = Self::blank(self.width / 2, self.height / 2, self.origin, 2.0 * self.step);
        let mut line = vec![0; self.width];
        vectorised(
            #[inline(always)]
            || {
                for (y, target) in result.rows_mut().enumerate() {
                    let pairs = self.row(2 * y).iter().zip(self.row(2 * y + 1));
                    for (value, (&above, &below)) in line.iter_mut().zip(pairs) {
                        *value = mean(above, below);
                    }
                    halve(&line, target);
                }
            },
        );
        result
    }

    /// The plane at twice its resolution.
    pub(super) fn doubled(&self) -> Self {
        let step = self.step / 2.0;
        let map = [[step, 0.0, self.origin[0]], [0.0, step, self.origin[1]]];
        Self { origin: self.origin, step, ..self.warped(2 * self.width, 2 * self.height, map) }
    }

    /// A new picture, whose points the affine `map` takes to those of this plane's picture.
    pub fn warped(&self, width: usize, height: usize, map: [[f32; 3]; 2]) -> Self {
        let mut result = Self::blank(width, height, [0.0; 2], 1.0);
        dispatch!(Level::new(), simd => {
            let lanes = f32x16::from_fn(simd, |lane| lane as f32 + 0.5);
            for (y, target) in result.rows_mut().enumerate() {
                let y = y as f32 + 0.5;
                for (part, target) in target.chunks_mut(32).enumerate() {
                    let halves: [_; 2] = self.sample(simd, #[inline(always)] |half| {
                        let x = lanes + (32 * part + 16 * half) as f32;
                        let across = x * map[0][0] + (y * map[0][1] + map[0][2]);
                        [across, x * map[1][0] + (y * map[1][1] + map[1][2])]
                    });
                    let first: u32x16<_> = (halves[0] * GREY_LEVEL).to_int();
                    let values = first.narrow((halves[1] * GREY_LEVEL).to_int());
                    target.copy_from_slice(&values.as_slice()[..target.len()]);
                }
            }
        });
        result
    }

    /// The plane's pixels, rounded to grey levels.
    pub fn to_grey(&self) -> GrayImage {
        GrayImage::from_fn(self.width as u32, self.height as u32, |x, y| {
            [(self.row(y as usize)[x as usize].saturating_add(128) >> 8) as u8].into()
        })
    }

    /// The grey levels at `N` times sixteen points of the picture, interpolated linearly. Past the
    /// plane's edges, its last pixels repeat.
    ///
    /// Finding, fetching and blending the pixels are three loops, so that none waits for another.
    #[inline(always)]
    pub fn sample<S: Simd, const N: usize>(
        &self,
        simd: S,
        points: impl Fn(usize) -> [f32x16<S>; 2],
    ) -> [f32x16<S>; N] {
        let last = ((self.height - 1) * self.width - 2) as u32;
        let density = self.step.recip();
        let zero = f32x16::splat(simd, 0.0);
        let mut starts = [[0u32; 16]; N];
        let mut shares = [[zero; 2]; N];
        for i in 0..N {
            let [x, y] = points(i);
            let (column, right) = split((x - self.origin[0]) * density - 0.5, self.width);
            let (row, below) = split((y - self.origin[1]) * density - 0.5, self.height);
            starts[i] = (row * self.width as i32 + column).bitcast::<u32x16<S>>().min(last).into();
            shares[i] = [right, below];
        }

        let mut upper = [[0u32; 16]; N];
        let mut lower = [[0u32; 16]; N];
        let pairs = upper.as_flattened_mut().iter_mut().zip(lower.as_flattened_mut());
        for (&start, (upper, lower)) in starts.as_flattened().iter().zip(pairs) {
            // SAFETY: no start is past `last`, the top left pixel of the plane's last square of four.
            unsafe {
                let first = self.values.as_ptr().add(start as usize);
                *upper = first.cast::<u32>().read_unaligned();
                *lower = first.add(self.width).cast::<u32>().read_unaligned();
            }
        }

        let mut values = [zero; N];
        for i in 0..N {
            let [right, below] = shares[i];
            let upper = between(u32x16::from_slice(simd, &upper[i]), right);
            let lower = between(u32x16::from_slice(simd, &lower[i]), right);
            values[i] = (upper + (lower - upper) * below) * GREY_LEVEL.recip();
        }
        values
    }
}

/// Writes the mean of each two of `values` to `target`.
#[inline(always)]
fn halve(values: &[u16], target: &mut [u16]) {
    for (target, &[left, right]) in target.iter_mut().zip(values.as_chunks().0) {
        *target = mean(left, right);
    }
}

/// The pixel before each coordinate along an axis of `length`, and the share of the way to the next.
#[inline(always)]
fn split<S: Simd>(coordinate: f32x16<S>, length: usize) -> (i32x16<S>, f32x16<S>) {
    let inside = coordinate.max(0.0).min((length - 1) as f32);
    let pixel = inside.to_int::<i32x16<S>>().min(length as i32 - 2);
    (pixel, inside - pixel.to_float::<f32x16<S>>())
}

/// The values at `share` of the way from the first to the second of pairs of pixels.
#[inline(always)]
fn between<S: Simd>(pairs: u32x16<S>, share: f32x16<S>) -> f32x16<S> {
    let first: f32x16<S> = (pairs & 0xffff).bitcast::<i32x16<S>>().to_float();
    let second: f32x16<S> = (pairs >> 16).bitcast::<i32x16<S>>().to_float();
    first + (second - first) * share
}

/// The first sixteen of at least 32 `values`, as floats.
#[inline(always)]
fn floats<S: Simd>(simd: S, values: &[u16]) -> f32x16<S> {
    let (first, _) = u16x32::from_slice(simd, &values[..32]).widen();
    first.bitcast::<i32x16<S>>().to_float()
}
