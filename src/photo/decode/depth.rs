//! Bringing deep images to 8 bits.
//!
//! A picture that uses its type from black to white is scaled by that, as a viewer does. A copy of an
//! 8-bit picture gets that picture's values back, and so do RGB floats within 0..1 or 0..255. Any other is a measurement, and is stretched to its
//! own range, as ImageJ or QGIS shows it.

use std::fmt;
use std::str::FromStr;

use image::metadata::Orientation;

use super::{Alpha, Fault, Number, Samples, Space, Stored, profile};

/// A range is judged on about this many pixels.
const SAMPLED_PIXELS: usize = 1 << 15;
/// This fraction of the values at each end is left out of it, so that hot pixels do not count.
const CLIPPED_FRACTION: f64 = 0.002;
/// A picture uses its type if it reaches this fraction of white, and spans half as much.
const MIN_PEAK_FRACTION: f64 = 0.5;
/// How far rounding and resampling may carry a float past black or white.
const RANGE_TOLERANCE: f64 = 0.02;
/// Whole numbers below 256 are an 8-bit picture if they span this many, and else labels or counts.
const MIN_LEVEL_COUNT: f64 = 32.0;
/// RGB floats whose peak is below this fraction of white would keep too few levels, and are stretched.
const MIN_RGB_PEAK_FRACTION: f64 = 1.0 / 32.0;
/// An opacity of integers that stays below this fraction of its type is scaled by its own maximum.
const NARROW_OPACITY: f64 = 1.0 / 8.0;
/// How far a float may lie from an 8-bit level, in levels, and still be a copy of it.
const HALF_FLOAT_TOLERANCE: f64 = 0.07;
const FLOAT_TOLERANCE: f64 = 1e-4;
/// The pixels that are converted at a time.
const CHUNK_PIXELS: usize = 4096;

/// The values that become black and white in a deep image.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    serde::Serialize,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
)]
pub struct ValueRange(f64, f64);

impl ValueRange {
    /// `None` unless both are finite and `low` is below `high`.
    pub fn new(low: f64, high: f64) -> Option<Self> {
        (low < high && (high - low).is_finite()).then_some(Self(low, high))
    }
}

impl FromStr for ValueRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse().ok();
        let range =
            text.split_once(',').and_then(|(low, high)| Self::new(number(low)?, number(high)?));
        range.ok_or("expected LOW,HIGH with LOW below HIGH, such as 0,4095")
    }
}

impl fmt::Display for ValueRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.0, self.1)
    }
}

/// What a file says of its samples. Channels after the colours and the opacity are dropped.
pub(super) struct Meaning {
    pub space: Space,
    pub alpha: Alpha,
    pub profile: Option<Vec<u8>>,
    /// The value that stands for no measurement.
    pub no_data: Option<f64>,
}

pub(super) fn to_8_bits(
    samples: Samples,
    mut meaning: Meaning,
    fixed: Option<ValueRange>,
    orientation: Orientation,
) -> Result<Stored, Fault> {
    let colours = meaning.space.channels();
    let kept = colours + meaning.alpha.channels();
    if !samples.is_whole() || samples.channels < kept {
        return Err(Fault::damaged("pixels are missing"));
    }
    let size = samples.size;
    let is_reduced = samples.number.bytes() > 1 || samples.channels > kept;
    let samples = match samples.number {
        Number::Unsigned(8) if samples.channels == kept => samples.bytes,
        Number::Unsigned(..=8) => {
            let whole_type = ValueRange(0.0, samples.number.white());
            scale_samples(&samples, &vec![whole_type; kept], None)
        }
        _ => deep_to_8_bits(&samples, &mut meaning, fixed),
    };
    let Meaning { space, alpha, profile, .. } = meaning;
    Ok(Stored { size, samples, space, alpha, profile, orientation, is_reduced })
}

/// Samples other than unsigned bytes, in 8 bits. If it applies the profile, it takes that out of `meaning`.
fn deep_to_8_bits(samples: &Samples, meaning: &mut Meaning, fixed: Option<ValueRange>) -> Vec<u8> {
    let colours = meaning.space.channels();
    let is_photo = meaning.profile.is_some() && samples.number == Number::Unsigned(16);
    let range = match fixed {
        Some(range) => range,
        None if is_photo => ValueRange(0.0, samples.number.white()),
        None => estimate_range(samples, colours, meaning.no_data),
    };
    let mut ranges = vec![range; colours];
    if meaning.alpha != Alpha::None {
        ranges.push(opacity_range(samples, colours));
    }
    // A profile says what each value means, and must be applied before shadows are rounded.
    if fixed.is_none()
        && let Some(profile) = &meaning.profile
        && let Some(in_srgb) = profile::deep_to_srgb(samples, meaning.space, meaning.alpha, profile)
    {
        meaning.profile = None;
        return scale_samples(&in_srgb, &ranges, meaning.no_data);
    }
    scale_samples(samples, &ranges, meaning.no_data)
}

/// The first channels of each pixel in 8 bits, each by its own range. What is no number is black.
fn scale_samples(samples: &Samples, ranges: &[ValueRange], no_data: Option<f64>) -> Vec<u8> {
    let no_data = no_data.unwrap_or(f64::NAN);
    let mut bytes = vec![0; samples.pixels() * ranges.len()];
    let mut values = Vec::new();
    for (bytes, first) in
        bytes.chunks_mut(CHUNK_PIXELS * ranges.len()).zip((0..).step_by(CHUNK_PIXELS))
    {
        samples.values(first..first + bytes.len() / ranges.len(), &mut values);
        for (channel, &ValueRange(low, high)) in ranges.iter().enumerate() {
            let gain = 255.0 / (high - low);
            let own = values[channel..].iter().step_by(samples.channels);
            for (byte, &value) in bytes[channel..].iter_mut().step_by(ranges.len()).zip(own) {
                *byte = if value == no_data { 0 } else { ((value - low) * gain + 0.5) as u8 };
            }
        }
    }
    bytes
}

/// The finite values of some `channels` in every `step`-th pixel, in order of size.
fn sorted(samples: &Samples, channels: std::ops::Range<usize>, step: usize) -> Vec<f64> {
    let mut all = Vec::new();
    let mut values = Vec::new();
    for pixel in (0..samples.pixels()).step_by(step) {
        samples.values(pixel..pixel + 1, &mut values);
        all.extend(values[channels.clone()].iter().filter(|value| value.is_finite()));
    }
    all.sort_unstable_by(f64::total_cmp);
    all
}

/// A step that visits about [`SAMPLED_PIXELS`] pixels, in all columns alike.
fn sampling_step(samples: &Samples) -> usize {
    let width = samples.size.0 as usize;
    let is_coprime =
        |&step: &usize| (2..=step).all(|d| !step.is_multiple_of(d) || !width.is_multiple_of(d));
    (samples.pixels().div_ceil(SAMPLED_PIXELS)..).find(is_coprime).unwrap_or(1)
}

/// An opacity need not use all of its type either.
fn opacity_range(samples: &Samples, channel: usize) -> ValueRange {
    let white = samples.number.white();
    let max = sorted(samples, channel..channel + 1, sampling_step(samples)).last().copied();
    let is_narrow = |&max: &f64| white > 1.0 && (1.0..white * NARROW_OPACITY).contains(&max);
    ValueRange(0.0, max.filter(is_narrow).unwrap_or(white))
}

/// The range of a picture's colours, by the cases at the head of this module.
fn estimate_range(samples: &Samples, colours: usize, no_data: Option<f64>) -> ValueRange {
    let white = samples.number.white();
    let whole_type = ValueRange(0.0, white);
    let mut values = sorted(samples, 0..colours, sampling_step(samples));
    values.retain(|&value| Some(value) != no_data);
    if values.first() == values.last() {
        // A few bright spots on an even ground may all have been stepped over.
        values = extremes(samples, colours, no_data);
    }
    let (Some(&min), Some(&max)) = (values.first(), values.last()) else {
        return whole_type;
    };
    if let Some(white) = white_of_8_bit_copy(&values, samples.number) {
        return ValueRange(0.0, white);
    }
    let values = without_fill(&values);
    let clipped = (values.len() as f64 * CLIPPED_FRACTION) as usize;
    let low = values[clipped];
    let high = values[values.len() - 1 - clipped];
    if matches!(samples.number, Number::Float(_)) && colours == 3 && samples.channels <= 4 {
        let is_white = |white: &f64| {
            low >= -RANGE_TOLERANCE * white
                && (MIN_RGB_PEAK_FRACTION..=1.0 + RANGE_TOLERANCE).contains(&(high / white))
        };
        if let Some(white) = [1.0, 255.0].into_iter().find(is_white) {
            return ValueRange(0.0, white);
        }
    }
    let uses_its_type = low >= -RANGE_TOLERANCE * white
        && (MIN_PEAK_FRACTION * white..=(1.0 + RANGE_TOLERANCE) * white).contains(&high)
        && high - low >= MIN_PEAK_FRACTION * white / 2.0;
    if uses_its_type {
        return whole_type;
    }
    ValueRange::new(low, high).or(ValueRange::new(min, max)).unwrap_or(whole_type)
}

/// The least and the greatest value of the colours, if there are any.
fn extremes(samples: &Samples, colours: usize, no_data: Option<f64>) -> Vec<f64> {
    let mut ends: Option<[f64; 2]> = None;
    let mut values = Vec::new();
    for first in (0..samples.pixels()).step_by(CHUNK_PIXELS) {
        samples.values(first..samples.pixels().min(first + CHUNK_PIXELS), &mut values);
        let own = values.chunks(samples.channels).flat_map(|pixel| &pixel[..colours]);
        for &value in own.filter(|&&value| value.is_finite() && Some(value) != no_data) {
            let [min, max] = ends.unwrap_or([value; 2]);
            ends = Some([min.min(value), max.max(value)]);
        }
    }
    ends.map_or(Vec::new(), Vec::from)
}

/// The value of white, if the sorted `values` are those of an 8-bit picture that was widened.
fn white_of_8_bit_copy(values: &[f64], number: Number) -> Option<f64> {
    let are_levels = |step: f64, tolerance: f64| {
        let is_level = |level: f64| {
            (level - level.round()).abs() <= tolerance && (0.0..255.5).contains(&level)
        };
        values.iter().all(|value| is_level(value / step))
    };
    let span = values[values.len() - 1] - values[0];
    let float_tolerance =
        if number == Number::Float(16) { HALF_FLOAT_TOLERANCE } else { FLOAT_TOLERANCE };
    match number {
        // A byte is widened by repeating it, or by appending a zero byte.
        Number::Unsigned(16) if are_levels(257.0, 0.0) => Some(65535.0),
        Number::Unsigned(16) if are_levels(256.0, 0.0) => Some(255.0 * 256.0),
        Number::Float(_) if are_levels(1.0 / 255.0, float_tolerance) => Some(1.0),
        _ => (span >= MIN_LEVEL_COUNT && are_levels(1.0, 0.0)).then_some(255.0),
    }
}

/// The sorted `values` without the least or the greatest, where that lies farther from the rest than
/// they span. Such a value fills what was not measured, as -9999 does.
fn without_fill(values: &[f64]) -> &[f64] {
    let min = values[0];
    let max = values[values.len() - 1];
    let start = values.partition_point(|&value| value == min);
    let end = values.partition_point(|&value| value < max);
    if start + 1 >= end || values[start] == values[end - 1] {
        return values;
    }
    let span = values[end - 1] - values[start];
    let start = if values[start] - min > span { start } else { 0 };
    let end = if max - values[end - 1] > span { end } else { values.len() };
    &values[start..end]
}
