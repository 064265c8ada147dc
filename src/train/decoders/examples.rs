//! The examples that the decoders are fitted on: random crops of photos and of generated graphics.

use std::sync::Arc;

use patchdex_index::Code;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::graphics::generate_graphic;
use crate::photo::{PatchShape, Raster};
use crate::support::random::Generator;
use crate::train::sampler::Sampler;
use crate::{Model, Photo, Result};

/// Photos are held in memory until they take this many bytes.
const MAX_PHOTO_BYTES: usize = 1 << 30;
/// One crop in this many is of a graphic.
const CROPS_PER_GRAPHIC: u32 = 24;

pub(super) struct Examples<'a> {
    model: &'a Model,
    photos: Vec<Arc<Raster<'static>>>,
    graphics: Vec<Arc<Raster<'static>>>,
}

/// Patches, one after another, and their codes.
pub(super) struct Sample {
    pub patches: Vec<u8>,
    pub codes: Vec<Code>,
}

impl<'a> Examples<'a> {
    /// Reads the photos of `sampler`, and generates `graphic_count` graphics.
    pub fn load(
        model: &'a Model,
        sampler: &Sampler,
        graphic_count: usize,
        random: &mut Generator,
    ) -> Result<Self> {
        let photos = sampler.load_photos(MAX_PHOTO_BYTES, random)?;
        let generate = |photo: &Arc<Raster>| {
            Arc::new(Photo::from(generate_graphic(photo, random)).into_raster(model.shape()))
        };
        let graphics = photos.iter().cycle().take(graphic_count).map(generate).collect();
        Ok(Self { model, photos, graphics })
    }

    /// The values in a patch.
    pub fn get_value_count(&self) -> usize {
        self.model.shape().values()
    }

    /// `count` square crops of `tile_count` × `tile_count` tiles, each in row-major order.
    pub fn draw(&self, count: usize, tile_count: usize, random: &mut Generator) -> Sample {
        let mut patches = Vec::with_capacity(count * tile_count.pow(2) * self.get_value_count());
        for _ in 0..count {
            let is_graphic = random.random_ratio(1, CROPS_PER_GRAPHIC);
            let images = if is_graphic { &self.graphics } else { &self.photos };
            let image = images.choose(random).unwrap_or(&self.photos[0]);
            append_crop(image, tile_count, random, &mut patches);
        }
        Sample { codes: self.model.encode_on_cpu(&patches), patches }
    }
}

/// Appends the tiles of a random crop, in one of its eight orientations. Past an edge, the last pixel
/// repeats.
fn append_crop(image: &Raster, tile_count: usize, random: &mut Generator, patches: &mut Vec<u8>) {
    let PatchShape { side, channels } = image.shape;
    let length = tile_count * side;
    let (width, height) = image.get_size();
    // For each axis, the offset in the raster of each of the crop's pixels.
    let mut axes =
        [(width as usize, channels), (height as usize, image.pitch)].map(|(size, step)| {
            let start = random.random_range(0..=size.saturating_sub(length));
            let mut offsets: Vec<usize> =
                (start..start + length).map(|i| i.min(size - 1) * step).collect();
            if random.random() {
                offsets.reverse();
            }
            offsets
        });
    if random.random() {
        axes.reverse();
    }
    let values: &[u8] = &image.values;
    for rows in axes[1].chunks(side) {
        for columns in axes[0].chunks(side) {
            for row in rows {
                for column in columns {
                    match &values[row + column..][..channels] {
                        &[red, green, blue] => patches.extend([red, green, blue]),
                        grey => patches.push(grey[0]),
                    }
                }
            }
        }
    }
}
