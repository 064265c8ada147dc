//! Where in a photo a code was taken, and the six bytes in which an index keeps that.

use std::f32::consts::{SQRT_2, TAU};

use bytemuck::{Pod, Zeroable};

use super::View;

/// The steps into which a side of the photo, and a full turn, are divided for storing.
const POSITION_STEPS: f32 = 65_536.0;
const ANGLE_STEPS: f32 = 256.0;
/// The values of a stored level that stand for the two whole views.
const WHOLE_PICTURE: i8 = 126;
const MIDDLE_SQUARE: i8 = 127;

/// A corner or blob, with its size and direction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Keypoint {
    /// Its middle. Pixel `(0, 0)` covers the square from `[0, 0]` to `[1, 1]`.
    pub at: [f32; 2],
    /// Its level of the pyramid. Level 0 has the photo's own pixels.
    pub level: i8,
    /// The direction of its strongest gradients, in radians clockwise from the x axis.
    pub angle: f32,
}

impl Keypoint {
    /// Its size, as a multiple of that at level 0.
    #[inline]
    pub fn scale(&self) -> f32 {
        // Two to the power of the octave, from the bits of a float: its exponent has a bias of 127,
        // and lies above 23 bits of fraction.
        let octaves = f32::from_bits(((127 + i32::from(self.level >> 1)) as u32) << 23);
        if self.level & 1 == 0 { octaves } else { octaves * SQRT_2 }
    }
}

/// What a code stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Frame {
    Keypoint(Keypoint),
    /// A view of the photo, sampled from this many clockwise quarter turns on.
    Whole {
        view: View,
        turns: u8,
    },
}

/// A [`Frame`] in an index. Its fields are little-endian.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct StoredFrame {
    /// Shares of the photo's width and height.
    at: [[u8; 2]; 2],
    level: i8,
    /// A share of a turn; of a whole view, its quarter turns.
    angle: u8,
}

impl StoredFrame {
    /// A frame of a photo of `size`.
    pub fn new(frame: Frame, size: (u32, u32)) -> Self {
        match frame {
            Frame::Keypoint(Keypoint { at: [x, y], level, angle }) => {
                let shares = [x / size.0 as f32, y / size.1 as f32];
                Self {
                    at: shares.map(|share| ((share * POSITION_STEPS) as u16).to_le_bytes()),
                    level,
                    angle: (angle / TAU * ANGLE_STEPS).round() as i32 as u8,
                }
            }
            Frame::Whole { view, turns } => {
                let level = match view {
                    View::Picture => WHOLE_PICTURE,
                    View::MiddleSquare => MIDDLE_SQUARE,
                };
                Self { at: Default::default(), level, angle: turns }
            }
        }
    }

    /// The frame, in a photo of `size`.
    #[inline]
    pub fn frame(self, size: (u32, u32)) -> Frame {
        match self.level {
            WHOLE_PICTURE => Frame::Whole { view: View::Picture, turns: self.angle % 4 },
            MIDDLE_SQUARE => Frame::Whole { view: View::MiddleSquare, turns: self.angle % 4 },
            level => {
                let share = |steps| (f32::from(u16::from_le_bytes(steps)) + 0.5) / POSITION_STEPS;
                Frame::Keypoint(Keypoint {
                    at: [share(self.at[0]) * size.0 as f32, share(self.at[1]) * size.1 as f32],
                    level,
                    angle: f32::from(self.angle) * (TAU / ANGLE_STEPS),
                })
            }
        }
    }
}
