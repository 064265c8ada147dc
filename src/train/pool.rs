//! The pool of patches, with their nearest neighbours, that the neighbour loss draws batches from.

use candle_core::Device;
use rand::RngExt;

use super::sampler::Sampler;
use crate::photo::PatchShape;
use crate::support::nearest::{Neighbourhood, squared_distance};
use crate::support::random::Generator;
use crate::{Progress, Result, cuda};

/// The neighbours that are kept for an anchor.
const NEIGHBOURS: usize = 256;
/// The neighbours that join an anchor in a batch.
const COMPANIONS: usize = 8;
/// A patch's roughness is the mean squared step between successive pixels. Its chance of being kept is
/// `(roughness + 1) / ALWAYS_KEPT_ROUGHNESS`.
const ALWAYS_KEPT_ROUGHNESS: f32 = 40.0;
/// The pool grows with the square root of the run's steps, within bounds.
const PATCHES_PER_ROOT_STEP: f64 = 2600.0;
const MIN_PATCHES: f64 = 20_000.0;
const MAX_PATCHES: f64 = 1_000_000.0;
/// This many times the pool's size is drawn, since not all are kept.
const OVERSAMPLING: usize = 3;
/// The anchors grow with the run's steps, from a twentieth of the pool to a quarter.
const ANCHORS_PER_STEP: u64 = 10;

pub(super) struct Pool {
    /// For each anchor, its own index and then its neighbours', nearest first.
    anchors: Vec<Vec<u32>>,
}

impl Pool {
    /// The patches for a run of `steps`. Flat ones are thinned out: they are common and all alike, and
    /// would take bits that textures need.
    pub fn draw(
        sampler: &Sampler,
        shape: PatchShape,
        steps: u64,
        random: &mut Generator,
    ) -> Result<Vec<u8>> {
        let size = (PATCHES_PER_ROOT_STEP * (steps as f64).sqrt()).clamp(MIN_PATCHES, MAX_PATCHES)
            as usize;
        let width = shape.values();
        let drawn = sampler.spread(OVERSAMPLING * size, true, random)?;
        let kept = drawn.chunks(width).filter(|patch| {
            let roughness = squared_distance(patch, &patch[shape.channels..]) as f32 / width as f32;
            random.random::<f32>() * ALWAYS_KEPT_ROUGHNESS < roughness + 1.0
        });
        Ok(kept.take(size).flatten().copied().collect())
    }

    /// Takes the first patches, which are in random order, as anchors.
    pub fn new(
        patches: &[u8],
        width: usize,
        steps: u64,
        device: &Device,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let size = patches.len() / width;
        let count = (steps.saturating_mul(ANCHORS_PER_STEP) as usize).clamp(size / 20, size / 4);
        progress.stage("Finding neighbours", count as u64);
        // The search is approximate: an anchor meets only this many patches, the closest in brightness.
        let reach = (size / 12).max(4 * NEIGHBOURS);
        let found = match device {
            Device::Cpu => Neighbourhood::new(patches, width).nearest(
                &patches[..count * width],
                NEIGHBOURS + 1,
                reach,
                progress,
            )?,
            gpu => cuda::nearest_patches(
                gpu,
                (patches, width),
                count,
                (NEIGHBOURS + 1, reach),
                progress,
            )?,
        };
        let list = |(neighbours, own): (Vec<(u32, u32)>, u32)| {
            let others =
                neighbours.into_iter().map(|(_, index)| index).filter(|&index| index != own);
            std::iter::once(own).chain(others).take(NEIGHBOURS + 1).collect()
        };
        Ok(Self { anchors: found.into_iter().zip(0..).map(list).collect() })
    }

    /// The patches of a batch: `count` anchors, and then the companions of each. The first companion
    /// is one of the anchor's two nearest neighbours, and the others have a log-uniform rank.
    pub fn batch(&self, count: usize, random: &mut Generator) -> Vec<u32> {
        let pick = |_| &self.anchors[random.random_range(0..self.anchors.len())];
        let anchors: Vec<&Vec<u32>> = (0..count).map(pick).collect();
        let mut batch: Vec<u32> = anchors.iter().map(|list| list[0]).collect();

        for list in anchors {
            batch.push(list[random.random_range(1..=2)]);
            for _ in 1..COMPANIONS {
                let rank = (NEIGHBOURS as f32 + 1.0).powf(random.random()) as usize;
                batch.push(list[rank.min(NEIGHBOURS)]);
            }
        }
        batch
    }
}
