//! Choosing anchors: the points of a picture whose tiles are worth looking up.
//!
//! Each point of a coarse grid gets a corner strength. The area is then cut into equal parts, and the
//! strongest point of each is an anchor.

use image::GrayImage;

use crate::photo::Rect;
use crate::region::geometry::Point;
use crate::support::matrix::vectorised;

/// The side of the cells that gradients are summed over. An anchor is judged on 2×2 of them.
const CELL: usize = 4;
/// A point whose gradients are weaker than this in some direction is flat or a plain edge.
const FAINTEST: f32 = 0.02;
/// Anchors along an edge lie in a band of this many pixels: the thinnest overlap that they can find.
const EDGE_BAND: u32 = 20;
/// They keep this many pixels from the sides of that band.
const EDGE_MARGIN: f32 = 5.0;

/// How well each point in an area of a picture is pinned down in both directions.
pub(super) struct Corners {
    area: Rect,
    columns: usize,
    strengths: Vec<f32>,
}

/// About `count` anchors along each of the four edges of `grey`.
pub(super) fn along_edges(grey: &GrayImage, count: usize) -> Vec<Point> {
    let (width, height) = grey.dimensions();
    if count == 0 || width.min(height) < 3 * EDGE_BAND {
        return Vec::new();
    }
    let top = Rect { x: 0, y: 0, width, height: EDGE_BAND };
    let left = Rect { x: 0, y: 0, width: EDGE_BAND, height };
    let bottom = Rect { y: height - EDGE_BAND, ..top };
    let right = Rect { x: width - EDGE_BAND, ..left };
    let mut anchors = Vec::new();
    for band in [top, bottom, left, right] {
        anchors.extend(Corners::of(grey, band).spread(count, EDGE_MARGIN, |_| true));
    }
    anchors
}

impl Corners {
    /// The smaller eigenvalue of the structure tensor, as Shi and Tomasi proposed.
    pub fn of(grey: &GrayImage, area: Rect) -> Self {
        let columns = area.width as usize / CELL;
        let rows = area.height as usize / CELL;
        let tensors = tensors(grey, area, columns, rows);
        let mut strengths = Vec::with_capacity(tensors.len());
        for row in 1..rows {
            for cell in (1..columns).map(|column| row * columns + column) {
                let four = [
                    tensors[cell],
                    tensors[cell - 1],
                    tensors[cell - columns],
                    tensors[cell - columns - 1],
                ];
                let xx: f32 = four.iter().map(|tensor| tensor.xx).sum();
                let yy: f32 = four.iter().map(|tensor| tensor.yy).sum();
                let xy: f32 = four.iter().map(|tensor| tensor.xy).sum();
                let difference = ((xx - yy).powi(2) + 4.0 * xy * xy).sqrt();
                strengths.push((xx + yy - difference) / (8 * CELL * CELL) as f32);
            }
        }
        Self { area, columns: columns.saturating_sub(1), strengths }
    }

    /// About `count` good points that are `usable`, spread over the area and at least `margin` pixels
    /// from its edges, best first.
    pub fn spread(&self, count: usize, margin: f32, usable: impl Fn(Point) -> bool) -> Vec<Point> {
        /// Fewer than this are the better half of twice as many, which keeps them out of the sky.
        const FEW: usize = 100;
        let parts = if count < FEW { 2 * count } else { count };
        let mut anchors = self.best_of_parts(parts, margin, usable);
        anchors.truncate(count);
        anchors
    }

    /// The best point in each of about `count` equal parts, best first. Flat parts give none.
    fn best_of_parts(
        &self,
        count: usize,
        margin: f32,
        usable: impl Fn(Point) -> bool,
    ) -> Vec<Point> {
        let rows = self.strengths.len() / self.columns.max(1);
        let skip = ((margin / CELL as f32).ceil() as usize).saturating_sub(1);
        let inner = |length: usize| {
            let skip = skip.min(length.saturating_sub(1) / 2);
            skip..length - skip
        };
        let xs = inner(self.columns);
        let ys = inner(rows);
        // The parts form a grid of `across` × `down`, and are about square.
        let across = ((count * xs.len()) as f32 / ys.len().max(1) as f32).sqrt().round() as usize;
        let across = across.clamp(1, xs.len().clamp(1, count));
        let down = count.div_ceil(across).min(ys.len());
        let part_of_column: Vec<usize> = (0..xs.len()).map(|x| x * across / xs.len()).collect();
        let mut best = vec![(FAINTEST, None); across * down];
        for y in ys.clone() {
            let parts = &mut best[(y - ys.start) * down / ys.len() * across..];
            for (x, &part) in xs.clone().zip(&part_of_column) {
                let strength = self.strengths[y * self.columns + x];
                let point = Point::new(
                    (self.area.x as usize + (x + 1) * CELL) as f32,
                    (self.area.y as usize + (y + 1) * CELL) as f32,
                );
                if strength > parts[part].0 && usable(point) {
                    parts[part] = (strength, Some(point));
                }
            }
        }
        best.sort_by(|a, b| b.0.total_cmp(&a.0));
        best.into_iter().filter_map(|(_, point)| point).collect()
    }
}

/// A cell's structure tensor: the sums of the squares and of the product of its gradients.
#[derive(Clone, Copy)]
struct Tensor {
    xx: f32,
    yy: f32,
    xy: f32,
}

/// The tensor of each cell of `area`, a row at a time.
fn tensors(grey: &GrayImage, area: Rect, columns: usize, rows: usize) -> Vec<Tensor> {
    if columns == 0 {
        return Vec::new();
    }
    let left = area.x as usize;
    let top = area.y as usize;
    let width = columns * CELL;
    let row = |y: usize| {
        let y = y.min(grey.height() as usize - 1);
        &grey.as_raw()[y * grey.width() as usize + left..][..width]
    };
    let mut tensors = Vec::with_capacity(columns * rows);
    // The sums for each column of pixels. The first and the last have no gradient.
    let mut xx = vec![0i32; width];
    let mut yy = vec![0i32; width];
    let mut xy = vec![0i32; width];
    vectorised(
        #[inline(always)]
        || {
            for first in (0..rows).map(|cell| top + cell * CELL) {
                // Slices of a known length spare the loop its bounds checks.
                let xx = &mut xx[..width];
                let yy = &mut yy[..width];
                let xy = &mut xy[..width];
                xx.fill(0);
                yy.fill(0);
                xy.fill(0);
                for y in first..first + CELL {
                    let above = row(y.saturating_sub(1));
                    let here = row(y);
                    let below = row(y + 1);
                    for x in 1..width - 1 {
                        let dx = i32::from(here[x + 1]) - i32::from(here[x - 1]);
                        let dy = i32::from(below[x]) - i32::from(above[x]);
                        xx[x] += dx * dx;
                        yy[x] += dy * dy;
                        xy[x] += dx * dy;
                    }
                }
                for x in (0..width).step_by(CELL) {
                    let total = |sums: &[i32]| sums[x..x + CELL].iter().sum::<i32>() as f32;
                    tensors.push(Tensor { xx: total(xx), yy: total(yy), xy: total(xy) });
                }
            }
        },
    );
    tensors
}
