//! Random patches from a dataset of any size.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::Sampling;
use crate::error::{RequestError, ensure};
use crate::photo::{Dataset, PatchShape, Position, Raster, Stride};
use crate::support::random::{Generator, stream};
use crate::{Error, Progress, Result};

/// Decoded photos are kept up to this many bytes; the rest are decoded each time they are drawn.
const CACHE_BYTES: usize = 1 << 30;
/// The most photos that [`Sampler::spread`] reads.
const MAX_SPREAD_PHOTOS: usize = 2000;

/// Draws patches. What it draws depends only on the photos and the generator that it is given.
pub(crate) struct Sampler<'a> {
    dataset: &'a Dataset,
    shape: PatchShape,
    progress: &'a dyn Progress,
    /// The photos that were decoded first, by number. None is ever evicted.
    cache: Vec<OnceLock<Arc<Raster<'static>>>>,
    decoded_bytes: AtomicUsize,
    /// Whether each photo proved unreadable, and has been reported.
    failed: Vec<AtomicBool>,
}

impl<'a> Sampler<'a> {
    pub fn new(dataset: &'a Dataset, shape: PatchShape, progress: &'a dyn Progress) -> Self {
        let cache = dataset.sources.iter().map(|_| OnceLock::new()).collect();
        let failed = dataset.sources.iter().map(|_| false.into()).collect();
        Self { dataset, shape, progress, cache, decoded_bytes: 0.into(), failed }
    }

    /// `count` patches in random order, spread evenly over up to [`MAX_SPREAD_PHOTOS`] photos.
    pub fn spread(&self, count: usize, flip: bool, random: &mut Generator) -> Result<Vec<u8>> {
        let photos = self.dataset.sources.len().min(MAX_SPREAD_PHOTOS);
        let sampling =
            Sampling { photos, per_photo: count.div_ceil(photos.max(1)), shuffle: true, flip };
        let mut patches = self.draw(sampling, random)?;
        patches.truncate(count * self.shape.values());
        Ok(patches)
    }

    /// One round of patches. Photos recur in it only if there are too few.
    pub fn draw(&self, sampling: Sampling, random: &mut Generator) -> Result<Vec<u8>> {
        let order = self.shuffled(random);
        // Each photo has a stream of its own, so that threads do not change what is drawn.
        let seed = random.random();
        let values = self.shape.values();
        let mut patches = vec![0; sampling.photos * sampling.per_photo * values];
        let slots = patches.par_chunks_mut(sampling.per_photo * values).enumerate();
        slots.try_for_each(|(slot, patches)| {
            self.progress.tick(0)?;
            let photo = self.readable(&order, slot)?;
            let random = &mut stream(seed, "photo", slot as u64);
            let flip = sampling.flip && random.random();
            self.cut(&photo, flip, random, patches);
            Ok::<_, Error>(())
        })?;
        if sampling.shuffle {
            shuffle_rows(&mut patches, values, random);
        }
        Ok(patches)
    }

    /// Random photos, at least one, until they take `max_bytes` or there are no more.
    pub fn load_photos(
        &self,
        max_bytes: usize,
        random: &mut Generator,
    ) -> Result<Vec<Arc<Raster<'static>>>> {
        let order = self.shuffled(random);
        let mut photos = Vec::new();
        let mut byte_count = 0;
        for photo in order.iter().filter_map(|&index| self.photo(index)) {
            self.progress.tick(0)?;
            byte_count += photo.values.len();
            photos.push(photo);
            if byte_count >= max_bytes {
                break;
            }
        }
        ensure!(!photos.is_empty(), RequestError::NoReadableImages { count: order.len() });
        Ok(photos)
    }

    /// The numbers of the photos, in random order.
    pub fn shuffled(&self, random: &mut Generator) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.dataset.sources.len()).collect();
        order.shuffle(random);
        order
    }

    /// The photo at `slot` of an `order` that repeats. One that cannot be read is replaced by the
    /// next that can.
    pub fn readable(&self, order: &[usize], slot: usize) -> Result<Arc<Raster<'static>>> {
        let mut candidates = (0..order.len()).map(|i| order[(slot + i) % order.len()]);
        let photo = candidates.find_map(|index| self.photo(index));
        photo.ok_or_else(|| RequestError::NoReadableImages { count: order.len() }.into())
    }

    /// Fills `patches` from random positions in `raster`, mirrored if `flip` is set.
    fn cut(&self, raster: &Raster, flip: bool, random: &mut Generator, patches: &mut [u8]) {
        let shape = self.shape;
        let width = raster.pitch / shape.channels;
        let height = raster.values.len() / raster.pitch;
        let mut random_start =
            |length: usize| random.random_range(0..=(length - shape.side) as u32);
        for patch in patches.chunks_mut(shape.values()) {
            let at = Position { x: random_start(width), y: random_start(height) };
            for (target, row) in patch.chunks_mut(shape.row()).zip(raster.rows(raster.origin(at))) {
                target.copy_from_slice(row);
                if flip {
                    // Reversing the row also reverses each pixel's channels, which are then put back.
                    target.reverse();
                    target.chunks_mut(shape.channels).for_each(<[u8]>::reverse);
                }
            }
        }
    }

    fn photo(&self, index: usize) -> Option<Arc<Raster<'static>>> {
        if self.failed[index].load(Relaxed) {
            return None;
        }
        if let Some(photo) = self.cache[index].get() {
            return Some(photo.clone());
        }
        let source = &self.dataset.sources[index];
        let loaded = source.load(self.dataset.reading()).and_then(|photo| {
            photo.checked_grid(self.shape, Stride::MIN).map_err(|fault| fault.of(&source.path))?;
            Ok(Arc::new(photo.into_raster(self.shape)))
        });
        match loaded {
            Ok(photo) => {
                let decoded_before = self.decoded_bytes.fetch_add(photo.values.len(), Relaxed);
                if decoded_before < CACHE_BYTES {
                    self.cache[index].get_or_init(|| photo.clone());
                }
                Some(photo)
            }
            Err(error) => {
                let was_reported = self.failed[index].swap(true, Relaxed);
                if !was_reported {
                    self.progress.skipped(&error);
                }
                None
            }
        }
    }
}

/// The Fisher–Yates shuffle, of rows of `width` values.
fn shuffle_rows(rows: &mut [u8], width: usize, random: &mut Generator) {
    for last in (1..rows.len() / width).rev() {
        let other = random.random_range(0..=last);
        if other < last {
            let (head, tail) = rows.split_at_mut(last * width);
            head[other * width..][..width].swap_with_slice(&mut tail[..width]);
        }
    }
}
