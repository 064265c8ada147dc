//! Dense fields: the nearest patches of every patch of an image, and the image painted from them.

use patchdex_index::Id;

use super::{Queries, Query};
use crate::error::{RequestError, ensure, ensure_range};
use crate::photo::{Grid, Position, Stride};
use crate::snapshot::Snapshot;
use crate::{Photo, Progress, Result};

/// The hits that are searched for, or painted, at a time.
const BATCH_HITS: usize = 1 << 19;
/// The most hits of a whole field.
const MAX_HITS: usize = 1 << 30;

/// The `k` nearest of every patch of an image. Each list is in the order of rows, columns and ranks.
#[derive(Debug)]
pub struct Field {
    /// Where the image's patches lie.
    pub grid: Grid,
    /// The hits of each.
    pub k: usize,
    /// Their ids.
    pub ids: Vec<Id>,
    /// The bits in which their codes differ.
    pub hamming: Vec<u8>,
    /// How their pixels differ, if they were ranked by that.
    pub rmse: Option<Vec<f32>>,
}

impl Query<'_> {
    /// Runs these settings on every patch of `image` at `stride`. A radius has no field, since every
    /// patch must have as many hits.
    pub fn field(&self, image: &Photo, stride: Stride) -> Result<Field> {
        let shape = self.snapshot.model.shape();
        let grid = image.grid(shape, stride)?;
        ensure!(self.radius.is_none(), RequestError::UnsupportedRadius { operation: "a field" });
        let k = self.hits_per_query().unwrap_or(1).max(1);
        ensure_range!(
            "k times the number of patches",
            grid.patches().saturating_mul(k),
            1,
            MAX_HITS
        );
        let raster = image.raster(shape);
        let mut field = Field { grid, k: 0, ids: Vec::new(), hamming: Vec::new(), rmse: None };
        self.progress.stage("Searching", grid.patches() as u64);
        let batch_patches = BATCH_HITS.div_ceil(k);
        for first in (0..grid.patches()).step_by(batch_patches) {
            let mut patches = Vec::new();
            grid.positions(first).take(batch_patches).for_each(|at| raster.copy(at, &mut patches));
            self.stream(&Queries::Patches(patches.into()), |batch| {
                for hit in batch.iter().flatten() {
                    field.ids.push(hit.id);
                    field.hamming.push(hit.hamming);
                    if let Some(rmse) = hit.rmse {
                        field.rmse.get_or_insert_default().push(rmse);
                    }
                }
                self.progress.tick(batch.len() as u64)
            })?;
        }
        field.k = field.ids.len() / grid.patches();
        ensure!(field.k * grid.patches() == field.ids.len(), RequestError::UnequalHitCounts);
        Ok(field)
    }
}

/// The mean of the values that are painted on one value of an image.
#[derive(Clone, Copy, Default)]
struct Mean {
    sum: u32,
    count: u32,
}

impl Mean {
    fn add(&mut self, value: u8) {
        self.sum = self.sum.saturating_add(value.into());
        self.count += 1;
    }

    fn rounded(&self) -> u8 {
        (self.sum.saturating_add(self.count / 2) / self.count) as u8
    }
}

/// The image that `field` is of, painted from its hits: each pixel is the mean of all that cover it.
pub(crate) fn rebuild_image(
    snapshot: &Snapshot,
    field: &Field,
    progress: &dyn Progress,
) -> Result<Photo> {
    let shape = snapshot.model.shape();
    ensure!(field.k > 0, RequestError::EmptyField);
    ensure!(
        field.grid.stride() <= snapshot.model.tiling(),
        RequestError::StrideLeavesGaps { side: shape.side }
    );
    let (width, height) = field.grid.size();
    let pitch = width as usize * shape.channels;
    let mut means = vec![Mean::default(); pitch * height as usize];
    // Each hit's id, and the number of the patch that it paints.
    // In order of id, each photo is read about once.
    let mut hits: Vec<(Id, u32)> =
        field.ids.iter().zip(0..).map(|(&id, hit)| (id, hit / field.k as u32)).collect();
    hits.sort_unstable();
    progress.stage("Painting", hits.len() as u64);
    for hits in hits.chunks(BATCH_HITS) {
        let ids: Vec<Id> = hits.iter().map(|&(id, _)| id).collect();
        let patches = snapshot.patches(&ids, 0, progress)?;
        for (patch, &(_, number)) in patches.values.chunks(shape.values()).zip(hits) {
            let Position { x, y } = field.grid.position(number as usize);
            for (row, y) in patch.chunks(shape.row()).zip(y as usize..) {
                let start = y * pitch + x as usize * shape.channels;
                for (mean, &value) in means[start..].iter_mut().zip(row) {
                    mean.add(value);
                }
            }
        }
        progress.tick(hits.len() as u64)?;
    }
    Photo::from_pixels(width, height, means.iter().map(Mean::rounded).collect())
}
