//! What the `keypoints` recipe learns from: the same keypoint, found in two edited views of a photo.
//!
//! 1. A *scene* is a random square of a photo.
//! 2. Each *view* of it is turned, resized and squeezed at random, and then degraded.
//! 3. Keypoints are detected in each view, and mapped back into the photo.
//! 4. Two from different views make a pair if they agree there in position, scale and angle.

use std::f32::consts::TAU;
use std::ops::{Range, RangeInclusive};

use image::GrayImage;
use image::codecs::jpeg::JpegEncoder;
use nalgebra::{Matrix2, Rotation2, Vector2};
use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::sampler::Sampler;
use crate::error::{RequestError, ensure};
use crate::keypoint::{Density, Keypoint, Patch, Plane, detect};
use crate::photo::Rect;
use crate::support::random::{Generator, stream};
use crate::{Error, Photo, Progress, Result};

/// A scene is a square of up to this side in a photo. Each view of it is a crop of its own.
const SCENE_SIDE: u32 = 512;
const VIEW_SIDES: [usize; 3] = [192, 320, 416];
const VIEWS_PER_SCENE: usize = 6;
/// A run has one scene for this many steps, up to a number that bounds its memory.
const STEPS_PER_SCENE: u64 = 20;
const SCENES: RangeInclusive<u64> = 4..=900;
/// A view has one keypoint for this many pixels, which is denser than an index.
const PIXELS_PER_KEYPOINT: usize = 130;
/// Two keypoints are the same within this many pixels of their level, octaves, and radians.
const SAME_POSITION: f32 = 1.7;
const SAME_SCALE: f32 = 0.33;
const SAME_ANGLE: f32 = 0.5;
/// With fewer pairs than this, training is refused.
const MIN_PAIRS: usize = 100;

/// How much smaller than the photo a view is drawn, in octaves.
const SHRINK_OCTAVES: Range<f32> = -0.15..0.75;
/// The blur that a pixel is taken to have, as a variance. A shrunk view is blurred to keep it.
const PIXEL_VARIANCE: f32 = 0.25;
/// Where a view's middle lies, as a share of the scene's side.
const VIEW_MIDDLE: Range<f32> = 0.42..0.58;
/// The standard deviations of the logarithms of a view's squeeze, gamma and gain.
const SQUEEZE_DEVIATION: f32 = 0.14;
const GAMMA_DEVIATION: f32 = 0.3;
const GAIN_DEVIATION: f32 = 0.2;
/// The share of views that are blurred, and the greatest variance of the blur, in square pixels.
const BLURRED_SHARE: f64 = 0.35;
const MAX_BLUR_VARIANCE: f32 = 3.0;
/// The share of views that are darkened, and the factor on their gain.
const DARKENED_SHARE: f64 = 0.08;
const DARKENED_GAIN: f32 = 0.25;
/// A view's noise has one of these standard deviations, in grey levels.
const NOISE_LEVELS: [f32; 4] = [0.0, 0.0, 2.0, 5.0];
const JPEG_QUALITIES: Range<u8> = 35..98;

/// Keypoint patches, and which of them show the same thing.
#[derive(Default)]
pub(super) struct Pairs {
    pub patches: Vec<Patch>,
    pub pairs: Vec<[u32; 2]>,
}

/// A keypoint of a view, in the coordinates of the photo.
struct Detection {
    at: Vector2<f32>,
    scale: f32,
    direction: Vector2<f32>,
    patch: Patch,
}

impl Detection {
    fn is_same_as(&self, other: &Self) -> bool {
        (self.at - other.at).norm_squared() < (SAME_POSITION * self.scale).powi(2)
            && (self.scale / other.scale).log2().abs() < SAME_SCALE
            && self.direction.dot(&other.direction) > SAME_ANGLE.cos()
    }
}

impl Pairs {
    /// The pairs for a run of `steps`.
    pub fn draw(sampler: &Sampler, steps: u64, seed: u64, progress: &dyn Progress) -> Result<Self> {
        let scenes = (steps / STEPS_PER_SCENE).clamp(*SCENES.start(), *SCENES.end());
        progress.stage("Pairing keypoints", scenes);
        let order = sampler.shuffled(&mut stream(seed, "scenes", 0));
        let scenes = (0..scenes).into_par_iter().map(|scene| {
            let photo = sampler.readable(&order, scene as usize)?;
            let width = photo.pitch;
            let height = photo.values.len() / photo.pitch;
            let grey = GrayImage::from_raw(width as u32, height as u32, photo.values.to_vec());
            let pairs =
                Self::of_scene(&grey.unwrap_or_default(), &mut stream(seed, "scene", scene));
            progress.tick(1)?;
            pairs
        });
        let mut all = Self::default();
        for scene in scenes.collect::<Result<Vec<_>>>()? {
            let first = all.patches.len() as u32;
            all.pairs.extend(scene.pairs.iter().map(|pair| pair.map(|index| first + index)));
            all.patches.extend(scene.patches);
        }
        ensure!(
            all.pairs.len() >= MIN_PAIRS,
            RequestError::TooFewKeypoints { min: MIN_PAIRS, actual: all.pairs.len() }
        );
        Ok(all)
    }

    /// Up to `count` of the patches, at random, one after another.
    pub fn sample(&self, count: usize, random: &mut Generator) -> Vec<u8> {
        let mut order: Vec<&Patch> = self.patches.iter().collect();
        let (chosen, _) = order.partial_shuffle(random, count);
        chosen.iter().flat_map(|patch| **patch).collect()
    }

    fn of_scene(grey: &GrayImage, random: &mut Generator) -> Result<Self> {
        let width = grey.width().min(SCENE_SIDE);
        let height = grey.height().min(SCENE_SIDE);
        let x = random.random_range(0..=grey.width() - width);
        let y = random.random_range(0..=grey.height() - height);
        let scene = Rect { x, y, width, height };
        let plane = Plane::new(grey, scene, 0);
        let views = (0..VIEWS_PER_SCENE).map(|_| detections(&plane, scene, random));
        let views: Vec<Vec<Detection>> = views.collect::<Result<_>>()?;
        Ok(Self::between(&views))
    }

    /// Pairs each detection with the first that is the same in each earlier view.
    fn between(views: &[Vec<Detection>]) -> Self {
        let mut found = Self::default();
        // The number of each detection among the patches, once it is in a pair.
        let mut numbers: Vec<Vec<Option<u32>>> =
            views.iter().map(|view| vec![None; view.len()]).collect();
        let mut number = |view: usize, index: usize| {
            *numbers[view][index].get_or_insert_with(|| {
                found.patches.push(views[view][index].patch);
                found.patches.len() as u32 - 1
            })
        };
        for (later, view) in views.iter().enumerate() {
            for (earlier, others) in views[..later].iter().enumerate() {
                for (index, detection) in view.iter().enumerate() {
                    if let Some(same) = others.iter().position(|other| other.is_same_as(detection))
                    {
                        found.pairs.push([number(later, index), number(earlier, same)]);
                    }
                }
            }
        }
        found
    }
}

/// The keypoints of one random view of `scene`: turned, resized, squeezed and degraded.
fn detections(plane: &Plane, scene: Rect, random: &mut Generator) -> Result<Vec<Detection>> {
    let side = VIEW_SIDES[random.random_range(0..VIEW_SIDES.len())];
    let shrink = random.random_range(SHRINK_OCTAVES).exp2();
    let squeeze = (SQUEEZE_DEVIATION * bell(random)).exp();
    let turn = random_rotation(random);
    let squeeze_axis = random_rotation(random);
    let to_photo = turn * Matrix2::new(squeeze, 0.0, 0.0, squeeze.recip()) * squeeze_axis * shrink;
    let corner = Vector2::new(scene.x as f32, scene.y as f32);
    let size = Vector2::new(scene.width as f32, scene.height as f32);
    let middle = corner + size.map(|length| length * random.random_range(VIEW_MIDDLE));
    let offset = middle - to_photo * Vector2::repeat(side as f32 / 2.0);

    let map = [0, 1].map(|row| [to_photo[(row, 0)], to_photo[(row, 1)], offset[row]]);
    let anti_alias = PIXEL_VARIANCE * (shrink * shrink - 1.0).max(0.0);
    let warped = plane.clone().blurred(anti_alias).warped(side, side, map);
    let view = degraded(warped, random)?;
    let density = Density { count: side * side / PIXELS_PER_KEYPOINT, enlarged: false };
    // A gradient does not turn as a direction does, but by the inverse of the transpose.
    let gradient_to_photo = to_photo.transpose().try_inverse().unwrap_or(to_photo);
    let detection = |(keypoint, patch): (Keypoint, Patch)| {
        let (sin, cos) = keypoint.angle.sin_cos();
        Detection {
            at: to_photo * Vector2::from(keypoint.at) + offset,
            scale: keypoint.scale() * shrink,
            direction: (gradient_to_photo * Vector2::new(cos, sin)).normalize(),
            patch,
        }
    };
    let inside = |detection: &Detection| detection.at > corner && detection.at < corner + size;
    let keypoints = detect(&view, density, <[Patch]>::to_vec);
    Ok(keypoints.into_iter().map(detection).filter(inside).collect())
}

fn random_rotation(random: &mut Generator) -> Matrix2<f32> {
    Rotation2::new(random.random_range(0.0..TAU)).into_inner()
}

/// A view after a random blur, change of tone, noise and JPEG compression.
fn degraded(view: Plane, random: &mut Generator) -> Result<GrayImage> {
    let blur = if random.random_bool(BLURRED_SHARE) {
        random.random_range(0.0..MAX_BLUR_VARIANCE)
    } else {
        0.0
    };
    let gamma = (GAMMA_DEVIATION * bell(random)).exp();
    let mut gain = (GAIN_DEVIATION * bell(random)).exp();
    if random.random_bool(DARKENED_SHARE) {
        gain *= DARKENED_GAIN;
    }
    let noise = NOISE_LEVELS[random.random_range(0..NOISE_LEVELS.len())];
    let tones: [f32; 256] = std::array::from_fn(|v| 255.0 * gain * (v as f32 / 255.0).powf(gamma));
    let mut grey = view.blurred(blur).to_grey();
    for value in grey.iter_mut() {
        *value = (tones[usize::from(*value)] + noise * bell(random)).round() as u8;
    }

    let mut file = Vec::new();
    JpegEncoder::new_with_quality(&mut file, random.random_range(JPEG_QUALITIES))
        .encode_image(&grey)
        .map_err(Error::other)?;
    Ok(Photo::from_bytes(&file, Photo::MAX_PIXELS).map_err(Error::other)?.grey())
}

/// A value of mean 0 and deviation 1, from a bell curve without long tails.
fn bell(random: &mut Generator) -> f32 {
    (0..3).map(|_| random.random_range(-1.0..1.0)).sum()
}
