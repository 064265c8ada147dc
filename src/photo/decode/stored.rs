//! The last step for every format: from 8-bit samples as a file stores them to what a viewer shows.
//!
//! The opacity is split off, the colours go to sRGB, what is transparent is laid on white, and the
//! picture is turned upright.

use image::metadata::Orientation;
use image::{DynamicImage, GrayImage, RgbImage};

use super::profile;
use crate::photo::{Fault, Photo};

/// The colour channels of a pixel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Space {
    Grey,
    Rgb,
    /// Amounts of ink: zero is white.
    Cmyk,
}

impl Space {
    pub fn channels(self) -> usize {
        match self {
            Self::Grey => 1,
            Self::Rgb => 3,
            Self::Cmyk => 4,
        }
    }
}

/// What follows the colour channels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Alpha {
    None,
    Straight,
    /// The colours have been multiplied by it.
    Premultiplied,
}

impl Alpha {
    pub fn channels(self) -> usize {
        usize::from(self != Self::None)
    }
}

/// A picture as its file stores it, in 8 bits.
pub(super) struct Stored {
    pub size: (u32, u32),
    pub samples: Vec<u8>,
    pub space: Space,
    pub alpha: Alpha,
    pub profile: Option<Vec<u8>>,
    pub orientation: Orientation,
    /// Whether the file has more bits, bands or frames than these samples.
    pub is_reduced: bool,
}

impl Stored {
    pub fn into_photo(mut self) -> Result<Photo, Fault> {
        let (width, height) = self.size;
        let opacity = self.take_alpha();
        let mut rgb = profile::to_srgb(self.samples, self.space, self.profile.as_deref());
        lay_on_white(&mut rgb, &opacity);
        let image = RgbImage::from_raw(width, height, rgb)
            .ok_or_else(|| Fault::damaged("pixels are missing"))?;
        let is_opaque = opacity.iter().all(|&value| value == u8::MAX);
        let opacity = if is_opaque { None } else { GrayImage::from_raw(width, height, opacity) };
        let upright = |mut image: DynamicImage| {
            image.apply_orientation(self.orientation);
            image
        };
        Ok(Photo {
            image: upright(image.into()).into_rgb8(),
            opacity: opacity.map(|opacity| upright(opacity.into()).into_luma8()),
            is_reduced: self.is_reduced,
        })
    }

    /// Leaves only straight colours in the samples, and returns each pixel's opacity, if it has one.
    fn take_alpha(&mut self) -> Vec<u8> {
        if self.alpha == Alpha::None {
            return Vec::new();
        }
        let opacity = match self.space {
            Space::Grey => split_off_alpha::<1>(&mut self.samples),
            Space::Rgb => split_off_alpha::<3>(&mut self.samples),
            Space::Cmyk => split_off_alpha::<4>(&mut self.samples),
        };
        if self.alpha == Alpha::Premultiplied {
            let pixels = self.samples.chunks_exact_mut(self.space.channels());
            for (pixel, &opacity) in pixels.zip(&opacity) {
                for value in pixel {
                    *value = (f32::from(*value) * 255.0 / f32::from(opacity) + 0.5) as u8;
                }
            }
        }
        opacity
    }
}

/// Removes and returns the channel that follows the `N` colours of each pixel.
fn split_off_alpha<const N: usize>(samples: &mut Vec<u8>) -> Vec<u8> {
    let opacity: Vec<u8> = samples.chunks_exact(N + 1).map(|pixel| pixel[N]).collect();
    for pixel in 0..opacity.len() {
        let start = pixel * (N + 1);
        samples.copy_within(start..start + N, pixel * N);
    }
    samples.truncate(opacity.len() * N);
    opacity
}

fn lay_on_white(rgb: &mut [u8], opacity: &[u8]) {
    for (pixel, &opacity) in rgb.as_chunks_mut::<3>().0.iter_mut().zip(opacity) {
        if opacity < u8::MAX {
            for value in pixel {
                *value = u8::MAX - scale(u8::MAX - *value, opacity);
            }
        }
    }
}

/// `a · b / 255`, rounded.
#[inline]
pub(super) fn scale(a: u8, b: u8) -> u8 {
    ((u32::from(a) * u32::from(b) + 127) / 255) as u8
}
