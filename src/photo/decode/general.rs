//! PNG, WebP, GIF, BMP and PNM, through the `image` crate.

use std::io::Cursor;

use bstr::ByteSlice;
use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::{
    AnimationDecoder, DynamicImage, Frame, ImageDecoder, ImageError, ImageFormat, ImageReader,
    RgbaImage,
};

use super::depth::{self, Meaning};
use super::orientation::read_orientation;
use super::{Alpha, Fault, Number, Reading, Samples, Space, Stored, hdr_fault, png};

/// An animation is searched this far for a frame that is not blank.
const MAX_BLANK_FRAMES: usize = 100;
/// The most that the `image` crate may allocate for one picture.
const MAX_DECODER_BYTES: u64 = 1 << 32;
const PNG_END: &[u8] = b"\0\0\0\0IEND\xae\x42\x60\x82";

impl From<ImageError> for Fault {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::Unsupported(error) => Self::Unsupported(error.to_string()),
            ImageError::Limits(_) => Self::Unsupported(error.to_string()),
            other => Self::damaged(other),
        }
    }
}

pub(super) fn dimensions(bytes: &[u8], format: ImageFormat) -> Option<(u32, u32)> {
    ImageReader::with_format(Cursor::new(bytes), format).into_dimensions().ok()
}

pub(super) fn read(bytes: &[u8], format: ImageFormat, reading: Reading) -> Result<Stored, Fault> {
    let outcome = read_whole(bytes, format, reading);
    // A PNG that lacks only its closing chunk has all its pixels.
    if matches!(outcome, Err(Fault::Damaged(_)))
        && format == ImageFormat::Png
        && !bytes.contains_str(PNG_END)
    {
        return read_whole(&[bytes, PNG_END].concat(), format, reading).or(outcome);
    }
    outcome
}

fn read_whole(bytes: &[u8], format: ImageFormat, reading: Reading) -> Result<Stored, Fault> {
    // A header may declare more than the decoder would set out to read; name our limit, not its own.
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(MAX_DECODER_BYTES);
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    let size = reading.allow(decoder.dimensions())?;
    let profile = decoder.icc_profile().ok().flatten();
    let orientation = if format == ImageFormat::Png {
        if png::find_chunk(bytes, b"cICP").is_some_and(is_hdr) {
            return Err(hdr_fault());
        }
        png::find_orientation(bytes)
    } else {
        // Pillow reads no orientation from a GIF's XMP.
        let xmp = decoder.xmp_metadata().ok().flatten().filter(|_| format == ImageFormat::WebP);
        read_orientation(decoder.exif_metadata().ok().flatten().as_deref(), xmp.as_deref())
    };
    let (image, has_more_frames) = match shown_frame(bytes, format) {
        Some(frame) => frame,
        None => (DynamicImage::from_decoder(decoder)?, false),
    };

    let colour = image.color();
    let space = if colour.has_color() { Space::Rgb } else { Space::Grey };
    let alpha = if colour.has_alpha() { Alpha::Straight } else { Alpha::None };
    let channels = usize::from(colour.channel_count());
    let number = Number::Unsigned(8 * colour.bytes_per_pixel() / colour.channel_count());
    let samples = Samples { size, channels, number, bytes: image.into_bytes() };
    let meaning = Meaning { space, alpha, profile, no_data: None };
    let mut stored = depth::to_8_bits(samples, meaning, reading.range, orientation)?;
    stored.is_reduced |= has_more_frames;
    Ok(stored)
}

/// Whether the code points of ITU-T H.273 name the transfer function PQ or HLG.
fn is_hdr(code_points: &[u8]) -> bool {
    const PQ: u8 = 16;
    const HLG: u8 = 18;
    matches!(code_points, [_primaries, PQ | HLG, ..])
}

/// An animation's first frame that is not blank, or else its first, and whether it has several.
fn shown_frame(bytes: &[u8], format: ImageFormat) -> Option<(DynamicImage, bool)> {
    let file = Cursor::new(bytes);
    let mut frames = match format {
        ImageFormat::Gif => GifDecoder::new(file).ok()?.into_frames(),
        ImageFormat::Png if png::find_chunk(bytes, b"acTL").is_some() => {
            PngDecoder::new(file).ok()?.apng().ok()?.into_frames()
        }
        ImageFormat::WebP => {
            WebPDecoder::new(file).ok().filter(WebPDecoder::has_animation)?.into_frames()
        }
        _ => return None,
    };
    let first = frames.next()?.ok()?.into_buffer();
    let mut later =
        frames.take(MAX_BLANK_FRAMES - 1).map_while(Result::ok).map(Frame::into_buffer).peekable();
    let has_more_frames = later.peek().is_some();
    let has_content = |frame: &RgbaImage| frame.pixels().any(|pixel| *pixel != frame[(0, 0)]);
    let shown = if has_content(&first) { first } else { later.find(has_content).unwrap_or(first) };
    Some((shown.into(), has_more_frames))
}
