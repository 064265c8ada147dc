//! What differs between two images that match.
//!
//! `grid.rs` resamples both on one grid. `residual.rs` fits one mapping of colours from each to the
//! other, which explains any edit of the whole image. Where a residual remains, the content differs.

mod content;
mod detail;
mod grid;
mod pixels;
mod residual;
mod surroundings;

use std::cmp::Ordering;

use self::content::find_content;
pub(super) use self::grid::resample_plane;
use self::grid::{Channels, Grid};
pub(super) use self::pixels::{has_same_noise, measure_block_change};
use self::residual::Residual;
pub(super) use self::surroundings::is_shared_background;
use super::geometry::Polygon;
use super::verify::{Estimate, find_median};
use super::view::View;

/// The side of a square grid, in samples, and the residual that is a change, in grey levels of an
/// image that spans their whole range. True copies mostly leave under 3 levels at 256 samples.
#[derive(Clone, Copy)]
pub(super) struct Sensitivity {
    max_side: f32,
    threshold: f32,
}

impl Sensitivity {
    /// For the kind of a pair.
    pub const NORMAL: Self = Self { max_side: 256.0, threshold: 6.0 };
    /// For text, and before a file is listed for removal. Compression shows more at this size.
    pub const FINE: Self = Self { max_side: 1024.0, threshold: 12.0 };
}

/// The factor on the threshold if an image was decoded from codes, whose errors reach this far.
const REBUILT_TOLERANCE: f32 = 3.0;
/// An image lacks colour if the other's chroma is this many times as strong, or as hard to predict.
const MIN_CHROMA_RATIO: f32 = 2.0;
/// Two images have other hues if the cosine between their chroma is below this.
const MIN_HUE_COSINE: f32 = 0.9;
/// Less chroma than this, in levels, is rounding and compression.
const CHROMA_NOISE: f32 = 1.0;

/// A plain ground lies within this many grey levels of the median.
const GROUND_TOLERANCE: f32 = 3.0;
/// Images that show this fraction of each other have one frame, so neither was padded.
const SAME_FRAME_COVERAGE: f32 = 0.99;
/// The median Laplacian of the grid that noise of about one grey level gives.
const MIN_NOISE_LAPLACIAN: f32 = 0.15;

/// The difference of two independent noises is √2 times as strong as each. With noise added to a copy it is
/// weaker than the copy's.
const MIN_NOISE_DIFFERENCE: f32 = 1.2;

/// Two images under one alignment. In each array the first is the indexed image of the match.
pub(super) struct Change<'a> {
    views: [&'a View; 2],
    estimate: Estimate,
    /// The outline of each image without its padding.
    contents: [Polygon; 2],
    grid: Grid,
    /// What the other image leaves unexplained in each.
    residuals: [Residual; 2],
    threshold: f32,
}

/// How two copies of one exposure differ in quality.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CopyEvidence {
    /// The fraction of each image's content that the other shows.
    pub coverages: [f32; 2],
    /// The fraction of each image's frame that is a border or filled corners, beyond the other's frame.
    pub paddings: [f32; 2],
    /// Whether each image lacks colour that the other has.
    pub lacks_color: [bool; 2],
    /// Whether each file holds more than the pixels that were compared.
    pub has_unseen_data: [bool; 2],
    /// How the first image's true resolution compares with the second's.
    pub detail: Ordering,
}

impl CopyEvidence {
    pub const IDENTICAL: Self = Self {
        coverages: [1.0; 2],
        paddings: [0.0; 2],
        lacks_color: [false; 2],
        has_unseen_data: [false; 2],
        detail: Ordering::Equal,
    };
}

impl<'a> Change<'a> {
    /// Compares `views` within `area` of the second. It is `None` if too little of that lies in both.
    pub fn measure(
        views: [&'a View; 2],
        estimate: Estimate,
        area: &Polygon,
        sensitivity: Sensitivity,
    ) -> Option<Self> {
        let [first, second] = views.map(View::get_frame);
        let coverages = [
            estimate.pose.measure_coverage([first, second]),
            estimate.pose.inverse().measure_coverage([second, first]),
        ];
        let has_same_frame = coverages.into_iter().all(|coverage| coverage >= SAME_FRAME_COVERAGE);
        let contents = views.map(|view| {
            if has_same_frame { view.get_frame().into() } else { find_content(&view.grey) }
        });
        let in_first = area.clipped(contents[1].interior.sides()).mapped(&estimate.pose.inverse());
        let area = in_first.clipped(contents[0].interior.sides()).mapped(&estimate.pose);
        let contents = contents.map(|content| content.outline);
        let grid = Grid::sample(views, estimate, &area, sensitivity.max_side)?;
        let residuals =
            [[1, 0], [0, 1]].map(|[source, target]| Residual::compute(&grid, source, target));
        let is_rebuilt = views.iter().any(|view| view.is_rebuilt);
        let threshold = sensitivity.threshold * if is_rebuilt { REBUILT_TOLERANCE } else { 1.0 };
        Some(Self { views, estimate, contents, grid, residuals, threshold })
    }

    /// The fraction of the compared area whose content differs.
    pub fn get_fraction(&self) -> f32 {
        let [first, second] = &self.residuals;
        // Chroma that only one image fails to explain is colour that it has lost as a whole.
        let is_changed = |&index: &usize| {
            let luma = first.luma[index].max(second.luma[index]);
            luma.max(first.chroma[index].min(second.chroma[index])) > self.threshold
        };
        self.grid.list_indices().filter(is_changed).count() as f32 / self.grid.sample_count as f32
    }

    /// Whether each image has fine noise on its flat areas, and it is not the other's.
    pub fn has_independent_noise(&self) -> bool {
        let pitch = self.grid.pitch;
        let get_laplacians = |index: usize| {
            self.grid.images.each_ref().map(|Channels { luma, .. }| {
                luma[index - 1] + luma[index + 1] + luma[index - pitch] + luma[index + pitch]
                    - 4.0 * luma[index]
            })
        };
        let luma = &self.grid.images[0].luma;
        let indices = || self.grid.list_indices().step_by(7);
        let ground = find_median(indices().map(|index| luma[index])).unwrap_or(0.0);
        let flat_indices =
            indices().filter(|&index| (luma[index] - ground).abs() < GROUND_TOLERANCE);
        let laplacians: Vec<[f32; 2]> = flat_indices.map(get_laplacians).collect();
        let find_typical = |combine: fn(&[f32; 2]) -> f32| {
            find_median(laplacians.iter().map(|pair| combine(pair).abs())).unwrap_or(0.0)
        };
        let [first, second] = [find_typical(|pair| pair[0]), find_typical(|pair| pair[1])];
        first.min(second) > MIN_NOISE_LAPLACIAN
            && find_typical(|[a, b]| a - b) > MIN_NOISE_DIFFERENCE * first.max(second)
    }

    /// The evidence for keeping one image in place of the other, if nothing that matters differs. Decoded pixels give none.
    pub fn assess_copies(&self) -> Option<CopyEvidence> {
        if self.views.iter().any(|view| view.is_rebuilt) {
            return None;
        }
        let pose = self.estimate.pose;
        let shared = self.contents[0].mapped(&pose).clipped(self.contents[1].sides());
        let shared_areas = [shared.mapped(&pose.inverse()).area(), shared.area()];
        let lacks_color = [[0, 1], [1, 0]].map(|[own, other]| {
            let exceeds = |[own, other]: [f32; 2]| other > CHROMA_NOISE.max(MIN_CHROMA_RATIO * own);
            exceeds([own, other].map(|side| self.grid.measure_chroma(side)))
                || exceeds([own, other].map(|side| self.grid.average(&self.residuals[side].chroma)))
        });
        // Neither of two colour variants has the other's colours.
        let is_colored =
            [0, 1].into_iter().all(|side| self.grid.measure_chroma(side) > CHROMA_NOISE);
        let has_other_hues =
            lacks_color == [false; 2] && is_colored && self.grid.compare_hues() < MIN_HUE_COSINE;
        Some(CopyEvidence {
            coverages: [0, 1].map(|side| shared_areas[side] / self.contents[side].area()),
            paddings: [(0, pose), (1, pose.inverse())].map(|(side, to_other)| {
                let (frame, other_frame) =
                    (self.views[side].get_frame(), self.views[1 - side].get_frame());
                let measure_excess =
                    |own: &Polygon| own.area() - own.clipped(to_other.preimage(other_frame)).area();
                (measure_excess(&frame.into()) - measure_excess(&self.contents[side]))
                    / frame.area() as f32
            }),
            lacks_color: lacks_color.map(|lacks| lacks || has_other_hues),
            has_unseen_data: [false; 2],
            detail: detail::compare_detail(self.views, pose, &shared, lacks_color == [false; 2]),
        })
    }
}
