//! HEIC and AVIF, through the system's libheif.

use std::sync::LazyLock;

use image::metadata::Orientation;
use libheif_rs::{
    ColorPrimaries, ColorSpace, HeifContext, HeifError, HeifErrorCode, ImageHandle, LibHeif,
    RgbChroma,
};
use moxcms::ColorProfile;

use super::{Alpha, Fault, Reading, Space, Stored};

static LIBRARY: LazyLock<LibHeif> = LazyLock::new(LibHeif::new);

impl From<HeifError> for Fault {
    fn from(error: HeifError) -> Self {
        match error.code {
            HeifErrorCode::UnsupportedFeature
            | HeifErrorCode::UnsupportedFileType
            | HeifErrorCode::PluginLoadingError => Self::Unsupported(error.message),
            _ => Self::Damaged(error.message),
        }
    }
}

pub(super) fn dimensions(bytes: &[u8]) -> Option<(u32, u32)> {
    LazyLock::force(&LIBRARY);
    let handle = HeifContext::read_from_bytes(bytes).ok()?.primary_image_handle().ok()?;
    Some((handle.width(), handle.height()))
}

pub(super) fn read(bytes: &[u8], reading: Reading) -> Result<Stored, Fault> {
    let library = &*LIBRARY;
    let context = HeifContext::read_from_bytes(bytes)?;
    let handle = context.primary_image_handle()?;
    reading.allow((handle.width(), handle.height()))?;
    // libheif applies the file's own rotation and crop, which EXIF only repeats.
    let image = library.decode(&handle, ColorSpace::Rgb(RgbChroma::Rgba), None)?;
    let plane = image.planes().interleaved.ok_or_else(|| Fault::damaged("it has no pixels"))?;
    let rows = plane.data.chunks(plane.stride).take(plane.height as usize);
    Ok(Stored {
        size: (plane.width, plane.height),
        samples: rows.map(|row| &row[..4 * plane.width as usize]).collect::<Vec<_>>().concat(),
        space: Space::Rgb,
        is_reduced: handle.luma_bits_per_pixel() > 8,
        alpha: if handle.is_premultiplied_alpha() { Alpha::Premultiplied } else { Alpha::Straight },
        profile: profile(&handle)?,
        orientation: Orientation::NoTransforms,
    })
}

/// The ICC profile, or one for the wide gamut that the file names.
fn profile(handle: &ImageHandle) -> Result<Option<Vec<u8>>, Fault> {
    use libheif_rs::TransferCharacteristics::{ITU_R_BT_2100_0_HLG, ITU_R_BT_2100_0_PQ};
    if let Some(profile) = handle.color_profile_raw() {
        return Ok(Some(profile.data));
    }
    let Some(named) = handle.color_profile_nclx() else { return Ok(None) };
    if matches!(named.transfer_characteristics(), ITU_R_BT_2100_0_PQ | ITU_R_BT_2100_0_HLG) {
        return Err(super::hdr_fault());
    }
    Ok(match named.color_primaries() {
        ColorPrimaries::SMPTE_EG_432_1 => ColorProfile::new_display_p3().encode().ok(),
        ColorPrimaries::ITU_R_BT_2020_2_and_2100_0 => ColorProfile::new_bt2020().encode().ok(),
        _ => None,
    })
}
