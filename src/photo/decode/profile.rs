//! From a picture's own colours to sRGB, by its ICC profile.

use std::convert::Infallible;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use moxcms::{ColorProfile, DataColorSpace, Layout, Transform8BitExecutor, TransformOptions};
use quick_cache::sync::Cache;
use twox_hash::XxHash3_64;

use super::stored::scale;
use super::{Alpha, Number, Samples, Space};

/// A profile that moves no probed colour by more than this many levels of 255 is sRGB by another name,
/// and is left out, so that it changes no code.
const SRGB_TOLERANCE: u8 = 2;
/// A profile is probed with every mixture of these levels in its channels.
const PROBE_LEVELS: [u8; 6] = [0, 24, 64, 128, 192, 240];
/// The transforms that are kept. Making one takes longer than decoding a small photo.
const CACHED_TRANSFORMS: usize = 16;

type Transform = Arc<Transform8BitExecutor>;

static TRANSFORMS: LazyLock<Cache<TransformKey, Option<Transform>>> =
    LazyLock::new(|| Cache::new(CACHED_TRANSFORMS));

#[derive(Clone, PartialEq, Eq)]
struct TransformKey {
    profile: Vec<u8>,
    space: Space,
}

/// A profile can be larger than its photo, so it goes through a faster hash than the cache's own.
impl Hash for TransformKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        XxHash3_64::oneshot(&self.profile).hash(state);
        self.space.hash(state);
    }
}

/// RGB pixels. A profile that is broken, or for another space, counts as none, as it does in viewers.
pub(super) fn to_srgb(samples: Vec<u8>, space: Space, profile: Option<&[u8]>) -> Vec<u8> {
    if let Some(profile) = profile
        && let Some(transform) = cached_transform(profile, space)
        && let Some(rgb) = apply(&transform, &samples, space)
    {
        return rgb;
    }
    without_profile(samples, space)
}

/// 16-bit grey or RGB samples in sRGB, unless their profile is that already or counts as none.
pub(super) fn deep_to_srgb(
    samples: &Samples,
    space: Space,
    alpha: Alpha,
    profile: &[u8],
) -> Option<Samples> {
    let layout = match (space, alpha, samples.channels) {
        (Space::Grey, Alpha::None, 1) => Layout::Gray,
        (Space::Grey, Alpha::Straight, 2) => Layout::GrayAlpha,
        (Space::Rgb, Alpha::None, 3) => Layout::Rgb,
        (Space::Rgb, Alpha::Straight, 4) => Layout::Rgba,
        _ => return None,
    };
    if samples.number != Number::Unsigned(16) || cached_transform(profile, space).is_none() {
        return None;
    }
    let profile = ColorProfile::new_from_slice(profile).ok()?;
    let srgb = ColorProfile::new_srgb();
    let transform =
        profile.create_transform_16bit(layout, &srgb, layout, TransformOptions::default()).ok()?;
    let values: Vec<u16> = bytemuck::pod_collect_to_vec(&samples.bytes);
    let mut converted = vec![0u16; values.len()];
    transform.transform(&values, &mut converted).ok()?;
    Some(Samples { bytes: bytemuck::pod_collect_to_vec(&converted), ..*samples })
}

fn without_profile(samples: Vec<u8>, space: Space) -> Vec<u8> {
    let from_inks = |&[c, m, y, k]: &[u8; 4]| [c, m, y].map(|ink| scale(!ink, !k));
    match space {
        Space::Rgb => samples,
        Space::Grey => samples.iter().map(|&grey| [grey; 3]).collect::<Vec<_>>().into_flattened(),
        Space::Cmyk => {
            samples.as_chunks().0.iter().map(from_inks).collect::<Vec<_>>().into_flattened()
        }
    }
}

fn apply(transform: &Transform, samples: &[u8], space: Space) -> Option<Vec<u8>> {
    let mut rgb = vec![0; samples.len() / space.channels() * 3];
    transform.transform(samples, &mut rgb).ok()?;
    Some(rgb)
}

fn cached_transform(profile: &[u8], space: Space) -> Option<Transform> {
    let key = TransformKey { profile: profile.into(), space };
    let make = || Ok::<_, Infallible>(make_transform(profile, space));
    let Ok(transform) = TRANSFORMS.get_or_insert_with(&key, make);
    transform
}

/// The transform to sRGB, unless the profile is that already or counts as none.
fn make_transform(profile: &[u8], space: Space) -> Option<Transform> {
    let (expected, layout) = match space {
        Space::Grey => (DataColorSpace::Gray, Layout::Gray),
        Space::Rgb => (DataColorSpace::Rgb, Layout::Rgb),
        // moxcms names any four channels so.
        Space::Cmyk => (DataColorSpace::Cmyk, Layout::Rgba),
    };
    let profile =
        ColorProfile::new_from_slice(profile).ok().filter(|p| p.color_space == expected)?;
    let srgb = ColorProfile::new_srgb();
    let transform = profile
        .create_transform_8bit(layout, &srgb, Layout::Rgb, TransformOptions::default())
        .ok()?;
    let probe = probe_colours(space);
    let transformed = apply(&transform, &probe, space)?;
    let untransformed = without_profile(probe, space);
    let differs =
        transformed.iter().zip(untransformed).any(|(a, b)| a.abs_diff(b) > SRGB_TOLERANCE);
    differs.then_some(transform)
}

/// A pixel for every mixture of the [`PROBE_LEVELS`].
fn probe_colours(space: Space) -> Vec<u8> {
    let base = PROBE_LEVELS.len();
    let mut samples = Vec::new();
    for mixture in 0..base.pow(space.channels() as u32) {
        // Each digit of the mixture's number chooses one channel's level.
        let mut digits = mixture;
        for _ in 0..space.channels() {
            samples.push(PROBE_LEVELS[digits % base]);
            digits /= base;
        }
    }
    samples
}
