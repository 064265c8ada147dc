//! Keypoints: small patches of a photo that look the same however it is turned, resized or toned.
//!
//! 1. The grey photo is blurred into a pyramid whose levels are a factor of √2 apart (`pyramid.rs`).
//! 2. Corners and blobs are the peaks of each level's Hessian determinant (`peaks.rs`).
//! 3. The gradients around a peak give it an angle (`orientation.rs`).
//! 4. Its surroundings are sampled at that scale and angle, on rings and spokes (`patch.rs`).
//! 5. A [`KeypointModel`] turns the patch into 96 bits (`model.rs`).
//!
//! The whole picture and its middle square are coded in the same way (`whole.rs`), which ties a
//! photo to thumbnails that are too small to share a keypoint with it.

mod frame;
mod model;
mod orientation;
mod patch;
mod peaks;
mod plane;
mod pyramid;
#[cfg(test)]
mod tests;
mod whole;

use image::GrayImage;
use patchdex_index::Code;

pub(crate) use self::frame::{Frame, Keypoint, StoredFrame};
pub use self::model::KeypointModel;
pub(crate) use self::model::{mirrored_branch, mirrored_code};
pub(crate) use self::patch::{Patch, SHAPE, mirrored_patch};
pub(crate) use self::plane::Plane;
pub(crate) use self::pyramid::{Density, detect};
pub(crate) use self::whole::View;

/// The coded parts of one picture: first its whole views, then its keypoints from best to worst.
#[derive(Clone, Debug, Default)]
pub(crate) struct Features {
    pub frames: Vec<Frame>,
    pub codes: Vec<Code>,
}

impl Features {
    pub fn of(grey: &GrayImage, density: Density, model: &KeypointModel) -> Self {
        let (mut frames, views) = whole::patches(grey);
        let mut codes = Vec::new();
        // The encoder works on many patches at once, so the views join the first batch of keypoints.
        // `detect` always converts at least one batch, though it may be empty.
        let keypoints = detect(grey, density, |patches| {
            let is_first_batch = codes.is_empty();
            if is_first_batch {
                codes = model.encode(&[&views, patches].concat());
                codes.split_off(views.len())
            } else {
                model.encode(patches)
            }
        });
        for (keypoint, code) in keypoints {
            frames.push(Frame::Keypoint(keypoint));
            codes.push(code);
        }
        Self { frames, codes }
    }

    /// The keypoints and their codes, best first.
    pub fn keypoints(&self) -> impl Iterator<Item = (Keypoint, Code)> {
        self.frames.iter().zip(&self.codes).filter_map(|(frame, &code)| match frame {
            Frame::Keypoint(keypoint) => Some((*keypoint, code)),
            Frame::Whole { .. } => None,
        })
    }

    /// Drops the frames that `keep` refuses, with their codes.
    pub fn retain(&mut self, keep: impl Fn(&Frame) -> bool) {
        let both = self.frames.iter().copied().zip(self.codes.iter().copied());
        (self.frames, self.codes) = both.filter(|(frame, _)| keep(frame)).unzip();
    }
}
