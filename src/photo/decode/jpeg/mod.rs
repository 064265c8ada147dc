//! JPEG, through zune-jpeg directly: `image` would fill in a cut-off file and drop the inks.

mod markers;

use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use self::markers::{END, MARKER_PREFIX, Structure};
use super::orientation::read_orientation;
use super::{Alpha, Fault, Reading, Space, Stored};

/// A file without an end marker whose last bytes are this many zeros was not written to its end.
const TRAILING_ZEROS: usize = 64;

type Decoder<'a> = JpegDecoder<ZCursor<&'a [u8]>>;

impl From<DecodeErrors> for Fault {
    fn from(error: DecodeErrors) -> Self {
        let text = error.to_string().trim().trim_matches('"').to_owned();
        match error {
            DecodeErrors::Unsupported(_) => {
                Self::Unsupported("arithmetic-coded or lossless JPEG; convert it to PNG".into())
            }
            _ if text.contains("12-bit") => {
                Self::Unsupported("12-bit JPEG; convert it to PNG".into())
            }
            _ => Self::Damaged(text),
        }
    }
}

/// Reads the headers leniently: cameras and editors leave harmless litter between them.
fn open(bytes: &[u8]) -> Result<(Decoder<'_>, (u32, u32)), Fault> {
    let options = DecoderOptions::default().set_strict_mode(false);
    let options = options.set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers()?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    Ok((decoder, (width as u32, height as u32)))
}

pub(super) fn dimensions(bytes: &[u8]) -> Option<(u32, u32)> {
    open(bytes).ok().map(|(_, size)| size)
}

pub(super) fn read(bytes: &[u8], reading: Reading) -> Result<Stored, Fault> {
    let structure = Structure::of(bytes);
    let picture = &bytes[..structure.end];
    let stored = if structure.has_end_marker {
        read_strictly(picture, &structure, reading)?
    } else if picture.ends_with(&[0; TRAILING_ZEROS]) {
        // An interrupted download leaves zeros, which decode without complaint.
        return Err(Fault::damaged("it ends in zeros"));
    } else {
        // A file that lacks only its end marker has all its pixels.
        read_strictly(&[picture, &[MARKER_PREFIX, END]].concat(), &structure, reading)?
    };
    // The decoder takes a progressive file that ends early for a whole one.
    if structure.is_progressive && !(structure.has_every_scan && structure.has_end_marker) {
        return Err(Fault::damaged("its last scans are missing"));
    }
    Ok(stored)
}

fn read_strictly(bytes: &[u8], structure: &Structure, reading: Reading) -> Result<Stored, Fault> {
    let (mut decoder, size) = open(bytes)?;
    let size = reading.allow(size)?;
    let (space, output) = match decoder.input_colorspace() {
        Some(ColorSpace::Luma) => (Space::Grey, ColorSpace::Luma),
        Some(ColorSpace::CMYK | ColorSpace::YCCK) => (Space::Cmyk, ColorSpace::CMYK),
        _ => (Space::Rgb, ColorSpace::RGB),
    };
    decoder.set_options(decoder.options().set_strict_mode(true).jpeg_set_out_colorspace(output));
    let mut samples = decoder.decode()?;
    if space == Space::Cmyk {
        // JPEG stores inks inverted, after Photoshop.
        samples.iter_mut().for_each(|ink| *ink = !*ink);
    }
    let profile = decoder.icc_profile();
    Ok(Stored {
        size,
        samples,
        space,
        alpha: Alpha::None,
        profile,
        orientation: read_orientation(structure.exif, structure.xmp),
        is_reduced: false,
    })
}
