//! The region that is asked about, at each size at which it is compared.
//!
//! A *window* is a patch of a template, at any offset. Its *phase* is that offset modulo the side of a
//! patch: a photo's tiles line up with the windows of only one phase, and which one is unknown.

use crate::error::{RequestError, ensure};
use crate::photo::{PatchShape, Position, Raster};
use crate::snapshot::coarse::{FINEST_SHRINK, shrink_values};
use crate::support::matrix::vectorised;
use crate::{Photo, Result};

/// A pixel of less opacity than this, out of 255, does not count.
const MIN_OPACITY: u8 = 200;
/// The two values of a mask.
const OPAQUE: u8 = u8::MAX;
const TRANSPARENT: u8 = 0;
/// A region is shrunk for as long as its short side keeps this many pixels more than a tile,
const SPARE_SIDE: u32 = 2;
/// and it keeps this many opaque windows.
const MIN_WINDOWS: usize = 9;
/// The most windows that are searched for, unless there are more phases than that.
const MAX_QUERY_WINDOWS: usize = 50;
/// Each phase starts this many windows later than the last, so that they spread over the template.
const PHASE_STAGGER: usize = 7;
/// The squared differences of this many values cannot overflow an `i32`.
const VALUES_PER_SUM: usize = 1 << 15;

pub(super) struct Template {
    /// The region's pixels along one of its own.
    pub shrink: u32,
    pub width: u32,
    pub height: u32,
    pub raster: Raster<'static>,
    /// [`OPAQUE`] or [`TRANSPARENT`] for each value of the raster.
    mask: Vec<u8>,
    pub opaque_values: u64,
}

impl Template {
    /// The region at full size, and then at each coarse level that leaves enough of it.
    pub fn pyramid(region: &Photo, shape: PatchShape) -> Result<Vec<Self>> {
        let full = Self::new(region, shape, 1);
        ensure!(full.opaque_values > 0, RequestError::TransparentRegion);
        let mut pyramid = vec![full];
        let short_side = region.width().min(region.height());
        let mut shrink = FINEST_SHRINK;
        while short_side / shrink >= shape.side as u32 + SPARE_SIDE {
            let template = Self::new(region, shape, shrink);
            if template.opaque_windows().len() < MIN_WINDOWS {
                break;
            }
            pyramid.push(template);
            shrink *= 2;
        }
        Ok(pyramid)
    }

    fn new(region: &Photo, shape: PatchShape, shrink: u32) -> Self {
        let smaller = |values: &[u8], channels| {
            shrink_values(values, region.width() as usize, channels, shrink as usize)
        };
        let flag = |is_opaque: bool| if is_opaque { OPAQUE } else { TRANSPARENT };
        let values = smaller(&region.raster(shape).values, shape.channels);
        let mask: Vec<u8> = match region.opacity() {
            None => vec![OPAQUE; values.len()],
            Some(opacity) => {
                let full_mask: Vec<u8> =
                    opacity.iter().map(|&opacity| flag(opacity >= MIN_OPACITY)).collect();
                // A shrunken pixel is opaque if the mean of its flags is.
                let flags = smaller(&full_mask, 1).into_iter().map(|mean| flag(mean == OPAQUE));
                flags.flat_map(|flag| std::iter::repeat_n(flag, shape.channels)).collect()
            }
        };
        let width = region.width() / shrink;
        Self {
            shrink,
            width,
            height: region.height() / shrink,
            raster: Raster::new(values, width, shape),
            opaque_values: mask.iter().filter(|&&flag| flag != TRANSPARENT).count() as u64,
            mask,
        }
    }

    /// The windows whose pixels all count.
    pub fn opaque_windows(&self) -> Vec<Position> {
        let mask = Raster { values: self.mask[..].into(), ..self.raster };
        let mut windows = self.all_windows();
        windows.retain(|&at| mask.rows(mask.origin(at)).flatten().all(|&flag| flag != TRANSPARENT));
        windows
    }

    fn all_windows(&self) -> Vec<Position> {
        let side = self.raster.shape.side as u32;
        let offsets = |length: u32| 0..(length + 1).saturating_sub(side);
        let mut windows = Vec::new();
        for y in offsets(self.height) {
            windows.extend(offsets(self.width).map(|x| Position { x, y }));
        }
        windows
    }

    /// The windows that are searched for: a few of each phase, and opaque ones if there are any.
    pub fn query_windows(&self) -> Vec<Position> {
        let side = self.raster.shape.side;
        let mut windows = self.opaque_windows();
        if windows.is_empty() {
            windows = self.all_windows();
        }
        let phase = |at: &Position| (at.y % side as u32, at.x % side as u32);
        windows.sort_by_key(phase);
        let per_phase = (MAX_QUERY_WINDOWS / side.pow(2)).max(1);
        let mut chosen = Vec::new();
        for (number, in_phase) in windows.chunk_by(|a, b| phase(a) == phase(b)).enumerate() {
            let first = PHASE_STAGGER * number;
            let step = in_phase.len().div_ceil(per_phase);
            for i in 0..per_phase.min(in_phase.len()) {
                chosen.push(in_phase[(first + i * step) % in_phase.len()]);
            }
        }
        chosen
    }

    /// The values of `windows`, one after another. What is transparent takes the mean colour.
    pub fn filled_patches(&self, windows: &[Position]) -> Vec<u8> {
        let mean_colour = self.mean_colour();
        let mut values = self.raster.values.to_vec();
        let means = mean_colour.iter().cycle();
        for ((value, &flag), &mean) in values.iter_mut().zip(&self.mask).zip(means) {
            *value = if flag == TRANSPARENT { mean } else { *value };
        }
        let filled = Raster { values: values.into(), ..self.raster };
        let mut patches = Vec::new();
        for &at in windows {
            filled.copy(at, &mut patches);
        }
        patches
    }

    /// The mean of the opaque pixels, in each channel.
    fn mean_colour(&self) -> Vec<u8> {
        let channels = self.raster.shape.channels;
        let mean = |channel| {
            let values = self.raster.values.iter().zip(&self.mask).skip(channel).step_by(channels);
            let sum: u64 = values.map(|(value, flag)| u64::from(value & flag)).sum();
            (sum * channels as u64 / self.opaque_values.max(1)) as u8
        };
        (0..channels).map(mean).collect()
    }

    /// The sum of squared differences from the part of `other` that begins `at`.
    pub fn distance(&self, other: &Raster, at: Position) -> u64 {
        let pitch = self.raster.pitch;
        let start = other.origin(at);
        vectorised(
            #[inline(always)]
            || {
                let mut total = 0;
                let rows = self.raster.values.chunks(pitch).zip(self.mask.chunks(pitch));
                for (y, (ours, mask)) in rows.enumerate() {
                    let theirs = &other.values[start + y * other.pitch..][..pitch];
                    let runs = ours.chunks(VALUES_PER_SUM).zip(mask.chunks(VALUES_PER_SUM));
                    for ((ours, mask), theirs) in runs.zip(theirs.chunks(VALUES_PER_SUM)) {
                        total += masked_distance(ours, theirs, mask) as u64;
                    }
                }
                total
            },
        )
    }
}

/// The sum of squared differences of up to [`VALUES_PER_SUM`] values, where `mask` is opaque.
#[inline(always)]
fn masked_distance(ours: &[u8], theirs: &[u8], mask: &[u8]) -> i32 {
    let mut sum = 0;
    for ((&a, &b), &flag) in ours.iter().zip(theirs).zip(mask) {
        sum += i32::from(a.abs_diff(b) & flag).pow(2);
    }
    sum
}
