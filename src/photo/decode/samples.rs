//! Pixels as plain numbers of any type.

use std::ops::Range;

use half::f16;
use image::metadata::Orientation;

use super::depth::{self, Meaning};
use super::{Alpha, Fault, Reading, Space, Stored};
use crate::support::macros::impl_debug;

/// A type of number, with its bits. Each takes a whole number of bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// An integer from 0 up.
    Unsigned(u8),
    /// An integer that may be negative.
    Signed(u8),
    /// A float of 16, 32 or 64 bits.
    Float(u8),
}

impl Number {
    pub(crate) fn bytes(self) -> usize {
        let (Self::Unsigned(bits) | Self::Signed(bits) | Self::Float(bits)) = self;
        usize::from(bits.div_ceil(8))
    }

    /// The value of white in a picture that uses all of the type.
    pub(super) fn white(self) -> f64 {
        match self {
            Self::Unsigned(bits) => 2f64.powi(bits.into()) - 1.0,
            Self::Signed(bits) => 2f64.powi(i32::from(bits) - 1) - 1.0,
            Self::Float(_) => 1.0,
        }
    }
}

/// An image as an array: rows of pixels, each with its channels together.
#[derive(Clone)]
pub struct Samples {
    /// The width and height.
    pub size: (u32, u32),
    /// The values in a pixel. In bytes, 2 and 4 end in an opacity. Of other bands, the first three
    /// are shown, or the first of two.
    pub channels: usize,
    /// Their type.
    pub number: Number,
    /// The values, little-endian.
    pub bytes: Vec<u8>,
}

impl_debug!(Samples { size, channels, number });

impl Samples {
    pub(super) fn pixels(&self) -> usize {
        self.size.0 as usize * self.size.1 as usize
    }

    /// Whether there are exactly the bytes that its size and type call for.
    pub(super) fn is_whole(&self) -> bool {
        let length = self.pixels().checked_mul(self.channels.saturating_mul(self.number.bytes()));
        self.channels > 0 && length == Some(self.bytes.len())
    }

    /// Puts every value of some `pixels` in `values`.
    pub(super) fn values(&self, pixels: Range<usize>, values: &mut Vec<f64>) {
        fn widen<const N: usize>(
            bytes: &[u8],
            values: &mut Vec<f64>,
            value: impl Fn([u8; N]) -> f64,
        ) {
            values.extend(bytes.as_chunks().0.iter().map(|&bytes| value(bytes)));
        }
        let pixel_bytes = self.channels * self.number.bytes();
        let bytes = &self.bytes[pixels.start * pixel_bytes..pixels.end * pixel_bytes];
        values.clear();
        match self.number {
            Number::Unsigned(..=8) => widen(bytes, values, |[byte]| byte.into()),
            Number::Unsigned(..=16) => widen(bytes, values, |b| u16::from_le_bytes(b).into()),
            Number::Unsigned(..=32) => widen(bytes, values, |b| u32::from_le_bytes(b).into()),
            Number::Unsigned(_) => widen(bytes, values, |b| u64::from_le_bytes(b) as f64),
            Number::Signed(..=8) => widen(bytes, values, |b| i8::from_le_bytes(b).into()),
            Number::Signed(..=16) => widen(bytes, values, |b| i16::from_le_bytes(b).into()),
            Number::Signed(..=32) => widen(bytes, values, |b| i32::from_le_bytes(b).into()),
            Number::Signed(_) => widen(bytes, values, |b| i64::from_le_bytes(b) as f64),
            Number::Float(..=16) => widen(bytes, values, |b| f16::from_le_bytes(b).into()),
            Number::Float(..=32) => widen(bytes, values, |b| f32::from_le_bytes(b).into()),
            Number::Float(_) => widen(bytes, values, f64::from_le_bytes),
        }
    }

    pub(super) fn read(&self, reading: Reading) -> Result<Stored, Fault> {
        reading.allow(self.size)?;
        let space = if self.channels < 3 { Space::Grey } else { Space::Rgb };
        let has_opacity = self.number == Number::Unsigned(8) && matches!(self.channels, 2 | 4);
        let alpha = if has_opacity { Alpha::Straight } else { Alpha::None };
        let meaning = Meaning { space, alpha, profile: None, no_data: None };
        depth::to_8_bits(self.clone(), meaning, reading.range, Orientation::NoTransforms)
    }
}
