//! Two images, resampled on one grid with the same sharpness.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use crate::keypoint::Plane;
use crate::photo::Rect;
use crate::region::geometry::{Linear, Point, Polygon, Pose};
use crate::region::verify::{Estimate, soften_plane};
use crate::region::view::{NEUTRAL_CHROMA, View};

/// The variance of the blur that luma gets, and chroma, in squared steps of the grid.
const LUMA_VARIANCE: f32 = 1.0;
const CHROMA_VARIANCE: f32 = 2.0;
/// The samples within this many steps of the area's edge are left out, since the blur reaches past it.
const MARGIN_STEPS: f32 = 2.5;
/// Fewer samples than this do not determine a mapping of colours.
const MIN_SAMPLE_COUNT: usize = 64;
/// The samples that are interpolated at once. A row of the grid is a multiple of this.
const RUN_LENGTH: usize = 32;

/// One image's samples, row by row. Chroma is zero for grey.
pub(super) struct Channels {
    pub luma: Vec<f32>,
    pub chroma: [Vec<f32>; 2],
}

pub(super) struct Grid {
    /// The length of a row.
    pub pitch: usize,
    /// For each row, the indices of its samples that lie in the compared area.
    pub spans: Vec<Range<usize>>,
    /// The number of those in all rows.
    pub sample_count: usize,
    pub images: [Channels; 2],
}

impl Grid {
    /// Samples `area` of the second of `views`, with at most as many samples as a square of `max_side`.
    pub fn sample(
        views: [&View; 2],
        Estimate { pose, blur }: Estimate,
        area: &Polygon,
        max_side: f32,
    ) -> Option<Self> {
        let inverse = pose.inverse();
        let bounds = area.bounds(0.0, views[1].get_frame());
        let scale = inverse.scale_at(area.middle()).recip();
        // Samples are no closer than the pixels of either image, nor much closer than its blur.
        let step = ((bounds.area() as f32).sqrt() / max_side).max(scale).max(1.0);
        let step = step.max((blur.abs() / 2.0).sqrt());
        let origin = Point::new(bounds.x as f32, bounds.y as f32);
        let to_second = Pose::affine(Linear::identity() * step, Point::zeros(), origin);
        let pitch = ((bounds.width as f32 / step) as usize + 1).next_multiple_of(RUN_LENGTH);
        let row_count = (bounds.height as f32 / step) as usize + 1;

        let margin = MARGIN_STEPS * (1.0 + blur.abs() / (step * step)).sqrt();
        let inner = area.mapped(&to_second.inverse()).shrink(margin);
        let get_span = |row: usize| {
            let columns = inner.intersect_row(row as f32 + 0.5);
            let [start, end] =
                [columns.start, columns.end].map(|x| row * pitch + (x.round() as usize).min(pitch));
            start..end.max(start)
        };
        let spans: Vec<_> = (0..row_count).map(get_span).collect();
        let sample_count = spans.iter().map(Range::len).sum();
        if sample_count < MIN_SAMPLE_COUNT {
            return None;
        }

        let sample_view = |view: &View, to_view: Pose, step: f32, extra_variance: f32| {
            let resample = |image, reduction: f32, variance: f32| {
                let to_image = to_view.then(&Pose::scaling(reduction.recip()));
                let step = step / reduction;
                let frame = Polygon::from(Rect {
                    x: 0,
                    y: 0,
                    width: pitch as u32,
                    height: row_count as u32,
                });
                let window = frame
                    .mapped(&to_image)
                    .bounds(4.0 * step, Rect::of_size(image::GrayImage::dimensions(image)));
                let variance = variance * step * step + extra_variance / (reduction * reduction);
                let plane =
                    soften_plane(step, variance, |octave| Plane::new(image, window, octave));
                resample_plane(&plane, &to_image, pitch, row_count)
            };
            // Chroma is no sharper than the coarser of the two images' planes.
            let coarsest = (views[0].chroma_step as f32 * scale).max(views[1].chroma_step as f32);
            let chroma_variance =
                CHROMA_VARIANCE * (coarsest * to_second.scale_at(origin).recip()).max(1.0).powi(2);
            let chroma = view.chroma.each_ref().map(|image| {
                let mut values = resample(image, view.chroma_step as f32, chroma_variance);
                values.iter_mut().for_each(|value| *value -= NEUTRAL_CHROMA);
                values
            });
            Channels { luma: resample(&view.grey, 1.0, LUMA_VARIANCE), chroma }
        };
        let images = [
            sample_view(
                views[0],
                to_second.then(&inverse),
                step / scale,
                blur.max(0.0) / (scale * scale),
            ),
            sample_view(views[1], to_second, step, (-blur).max(0.0)),
        ];
        Some(Self { pitch, spans, sample_count, images })
    }

    /// The indices of the samples in the compared area.
    pub fn list_indices(&self) -> impl Iterator<Item = usize> {
        self.spans.iter().cloned().flatten()
    }

    /// The mean of `values` over the compared area.
    pub fn average(&self, values: &[f32]) -> f32 {
        self.list_indices().map(|index| values[index]).sum::<f32>() / self.sample_count as f32
    }

    /// The cosine of the angle between the two images' chroma, which is 1 if they have the same hues.
    pub fn compare_hues(&self) -> f32 {
        let multiply = |a: usize, b: usize| -> f32 {
            let planes = self.images[a].chroma.iter().zip(&self.images[b].chroma);
            planes.flat_map(|(a, b)| self.list_indices().map(|index| a[index] * b[index])).sum()
        };
        multiply(0, 1) / (multiply(0, 0) * multiply(1, 1)).sqrt()
    }

    /// The mean saturation of image number `side`, in levels of chroma.
    pub fn measure_chroma(&self, side: usize) -> f32 {
        let [blue, red] = &self.images[side].chroma;
        let saturations = self.list_indices().map(|index| blue[index].abs() + red[index].abs());
        saturations.sum::<f32>() / self.sample_count as f32
    }
}

/// The values of `plane` on a grid, whose points `to_plane` takes to those of the plane's image.
/// `pitch` is a multiple of 32.
pub(in crate::region) fn resample_plane(
    plane: &Plane,
    to_plane: &Pose,
    pitch: usize,
    row_count: usize,
) -> Vec<f32> {
    let map = to_plane.0.cast::<f32>();
    let mut values = vec![0.0; pitch * row_count];
    dispatch!(Level::new(), simd => {
        let lanes = f32x16::from_fn(simd, |lane| lane as f32 + 0.5);
        for (row, values) in values.chunks_mut(pitch).enumerate() {
            let y = row as f32 + 0.5;
            for (run, values) in values.as_chunks_mut::<RUN_LENGTH>().0.iter_mut().enumerate() {
                let halves: [_; 2] = plane.sample(simd, #[inline(always)] |half| {
                    let x = lanes + (RUN_LENGTH * run + 16 * half) as f32;
                    let depth = (x * map.m31 + (y * map.m32 + map.m33)).recip();
                    let plane_x = (x * map.m11 + (y * map.m12 + map.m13)) * depth;
                    [plane_x, (x * map.m21 + (y * map.m22 + map.m23)) * depth]
                });
                values[..16].copy_from_slice(halves[0].as_slice());
                values[16..].copy_from_slice(halves[1].as_slice());
            }
        }
    });
    values
}
