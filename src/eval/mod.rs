//! Measuring a model on a user's photos.
//!
//! Search is measured by recall: the patches that are nearest to a query in pixels, found exactly,
//! should be among its nearest codes. Decoding is measured by the PSNR and SSIM of some photos.

use std::fmt;

use patchdex_index::Hit;
use serde::Serialize;

use crate::error::ensure_range;
use crate::index::Table;
use crate::photo::Stride;
use crate::support::nearest::{Neighbourhood, squared_distance};
use crate::support::random::stream;
use crate::train::sampler::Sampler;
use crate::{Dataset, Model, Photo, Progress, Result, quality};

const QUERIES: usize = 2000;
/// The true neighbours that a query should find.
const TRUE_NEIGHBOURS: usize = 10;
/// The most photos that are decoded, and the longest side of the part of each.
const DECODED: usize = 100;
const DECODED_SIDE: u32 = 2048;
/// Recall is measured among this many nearest codes.
const DEPTHS: [usize; 3] = [10, 100, 1000];
/// Without photos for queries, one in this many is held out for them.
const HELD_OUT_ONE_IN: usize = 5;
/// A photo's PSNR counts as at most this, in dB. An exact one would make the mean infinite.
const MAX_PSNR: f64 = 100.0;
/// The photos whose sizes stand for all.
const SIZE_SAMPLE: usize = 32;

/// The settings of an evaluation.
pub struct Evaluation<'a> {
    /// The photos whose random patches are searched, and which are decoded.
    pub photos: &'a Dataset,
    /// The photos that queries come from. Without them, every fifth photo is held out for that.
    pub queries: Option<&'a Dataset>,
    /// The patches to search, at most a tenth of those that the photos have.
    pub patches: usize,
    /// The stride at which photos are encoded for decoding.
    pub stride: Stride,
    /// The seed of the random patches.
    pub seed: u64,
}

impl fmt::Debug for Evaluation<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Evaluation")
            .field("patches", &self.patches)
            .field("stride", &self.stride)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}

/// How close a decoded photo is to its original.
struct Fidelity {
    psnr: f64,
    ssim: f64,
}

/// How good a model is.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The model's name.
    pub model: String,
    /// The patches that were searched.
    pub patches: usize,
    /// The share of a query's 10 nearest patches that are among its 10 nearest codes. A patch that
    /// ties with the tenth counts.
    pub recall_10_at_10: f64,
    /// The same among its 100 nearest codes.
    pub recall_10_at_100: f64,
    /// The same among its 1,000 nearest codes.
    pub recall_10_at_1000: f64,
    /// The distinct codes among the patches.
    pub distinct_codes: u64,
    /// The mean number of bits set in a code.
    pub bits_set: f64,
    /// The mean PSNR of decoded photos, in dB.
    pub psnr: f64,
    /// Their mean SSIM.
    pub ssim: f64,
}

impl Evaluation<'_> {
    /// Measures `model`.
    pub fn run(&self, model: &Model, progress: &dyn Progress) -> Result<Report> {
        ensure_range!("the number of patches", self.patches, 1, 20_000_000);
        let shape = model.shape();
        let (base, held_out) = self.split();
        let count = self.patches.min(most_patches(&base));

        progress.stage("Reading photos", 0);
        let draw = |photos, count, purpose| {
            let random = &mut stream(self.seed, purpose, 0);
            Sampler::new(photos, shape, progress).spread(count, false, random)
        };
        let patches = draw(&base, count, "patches")?;
        let queries = draw(&held_out, QUERIES, "queries")?;
        let codes = model.encode_patches(&patches)?;
        let index = Table::in_memory(&codes)?;
        let found = index.search().k(DEPTHS[2]).many(&model.encode_patches(&queries)?)?;

        let [recall_10_at_10, recall_10_at_100, recall_10_at_1000] =
            recalls(&patches, &queries, &found, progress)?;
        let Fidelity { psnr, ssim } = self.mean_fidelity(model, progress)?;
        let bits_set: f64 = codes.iter().map(|code| f64::from(code.count_ones())).sum();
        Ok(Report {
            model: model.name(),
            patches: count,
            recall_10_at_10,
            recall_10_at_100,
            recall_10_at_1000,
            distinct_codes: index.distinct_codes(),
            bits_set: bits_set / count as f64,
            psnr,
            ssim,
        })
    }

    /// The photos to search, and those to take queries from. A lone photo is both.
    fn split(&self) -> (Dataset, Dataset) {
        if let Some(queries) = self.queries {
            return (self.photos.clone(), queries.clone());
        }
        if self.photos.sources.len() == 1 {
            return (self.photos.clone(), self.photos.clone());
        }
        let mut searched = Vec::new();
        let mut held_out = Vec::new();
        for (index, source) in self.photos.sources.iter().enumerate() {
            // Counting from the second photo leaves one on each side when there are only two.
            if index % HELD_OUT_ONE_IN == 1 {
                held_out.push(source.clone());
            } else {
                searched.push(source.clone());
            }
        }
        (self.photos.with_sources(searched), self.photos.with_sources(held_out))
    }

    /// The mean PSNR and SSIM of photos spread over the dataset.
    fn mean_fidelity(&self, model: &Model, progress: &dyn Progress) -> Result<Fidelity> {
        let sources =
            self.photos.sources.iter().step_by(self.photos.sources.len().div_ceil(DECODED));
        let photos = self.photos.with_sources(sources.cloned().collect());
        progress.stage("Decoding photos", photos.sources.len() as u64);
        let mut scores = Vec::new();
        let usable = |photo: Photo| photo.checked_grid(model.shape(), self.stride).map(|_| photo);
        photos.for_each_readable(progress, usable, |_, photo| {
            scores.push(self.fidelity(model, &photo)?);
            Ok(())
        })?;
        let count = scores.len() as f64;
        Ok(Fidelity {
            psnr: scores.iter().map(|score| score.psnr).sum::<f64>() / count,
            ssim: scores.iter().map(|score| score.ssim).sum::<f64>() / count,
        })
    }

    fn fidelity(&self, model: &Model, photo: &Photo) -> Result<Fidelity> {
        let original = model.as_seen(photo.middle(DECODED_SIDE, DECODED_SIDE)?)?;
        let (grid, codes) = model.encode(&original, self.stride)?;
        let decoded = model.decode(&grid, &codes)?;
        Ok(Fidelity {
            psnr: quality::psnr(&original, &decoded)?.min(MAX_PSNR),
            ssim: quality::ssim(&original, &decoded)?,
        })
    }
}

/// About a tenth of the patches that `photos` have.
fn most_patches(photos: &Dataset) -> usize {
    let sizes = photos.sample_sizes(SIZE_SAMPLE);
    let pixels: usize = sizes.iter().map(|&(width, height)| width as usize * height as usize).sum();
    (pixels / sizes.len().max(1) * photos.sources.len() / 10).max(TRUE_NEIGHBOURS)
}

/// The share of the queries' true neighbours that are among the first `found`, for each of [`DEPTHS`].
fn recalls(
    patches: &[u8],
    queries: &[u8],
    found: &[Vec<Hit>],
    progress: &dyn Progress,
) -> Result<[f64; 3]> {
    let width = queries.len() / found.len();
    progress.stage("Finding true neighbours", found.len() as u64);
    let all = patches.len() / width;
    let truth =
        Neighbourhood::new(patches, width).nearest(queries, TRUE_NEIGHBOURS, all, progress)?;
    let mut totals = [0.0; DEPTHS.len()];
    for ((query, hits), truth) in queries.chunks(width).zip(found).zip(&truth) {
        let distance = |id: usize| squared_distance(query, &patches[id * width..][..width]);
        // A hit that ties with the farthest true neighbour is as good as that one.
        let farthest = truth.iter().map(|&(_, id)| distance(id as usize)).max();
        let is_true = |hit: &&Hit| Some(distance(hit.id as usize)) <= farthest;
        for (total, depth) in totals.iter_mut().zip(DEPTHS) {
            let recalled = hits.iter().take(depth).filter(is_true).count().min(truth.len());
            *total += recalled as f64 / truth.len() as f64;
        }
    }
    Ok(totals.map(|total| total / found.len() as f64))
}
