//! The metadata chunks of a PNG file. The decoder looks for them only before the pixels.

use std::io::Read;

use bstr::ByteSlice;
use flate2::read::ZlibDecoder;
use image::metadata::Orientation;

use super::orientation::read_orientation;

const SIGNATURE_BYTES: usize = 8;
/// A compressed text is inflated to at most this many bytes.
const MAX_TEXT_BYTES: u64 = 1 << 24;

/// The type and the content of each chunk.
fn list_chunks(file: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut rest = file.get(SIGNATURE_BYTES..).unwrap_or_default();
    std::iter::from_fn(move || {
        // A chunk is its length, its type, its content and a checksum. All but the content take 4 bytes.
        let length = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let chunk = (rest.get(4..8)?, rest.get(8..8 + length)?);
        rest = rest.get(12 + length..).unwrap_or_default();
        Some(chunk)
    })
}

/// The content of the first chunk of this `kind`.
pub(super) fn find_chunk<'a>(file: &'a [u8], kind: &[u8; 4]) -> Option<&'a [u8]> {
    list_chunks(file).find(|(actual, _)| actual == kind).map(|(_, content)| content)
}

fn find_text(file: &[u8], keyword: &str) -> Option<Vec<u8>> {
    list_chunks(file).find_map(|(kind, content)| {
        let fields = content.strip_prefix(keyword.as_bytes())?.strip_prefix(b"\0")?;
        let (is_compressed, text) = match (kind, fields) {
            (b"tEXt", text) => (false, text),
            (b"zTXt", [_method, text @ ..]) => (true, text),
            // A language tag and a translated keyword come before the text.
            (b"iTXt", [flag, _method, rest @ ..]) => (*flag != 0, rest.splitn_str(3, "\0").nth(2)?),
            _ => return None,
        };
        if !is_compressed {
            return Some(text.to_vec());
        }
        let mut inflated = Vec::new();
        ZlibDecoder::new(text).take(MAX_TEXT_BYTES).read_to_end(&mut inflated).ok()?;
        Some(inflated)
    })
}

/// ImageMagick and Exiv2 store EXIF as three lines of header, and then hexadecimal digits.
fn find_raw_exif(file: &[u8]) -> Option<Vec<u8>> {
    let text = find_text(file, "Raw profile type exif")?;
    let digits = text.lines().skip(3).flatten().filter_map(|&byte| char::from(byte).to_digit(16));
    let digits: Vec<u32> = digits.collect();
    Some(digits.as_chunks().0.iter().map(|[high, low]| (high << 4 | low) as u8).collect())
}

pub(super) fn find_orientation(file: &[u8]) -> Orientation {
    let exif = find_chunk(file, b"eXIf").map(Vec::from).or_else(|| find_raw_exif(file));
    read_orientation(exif.as_deref(), find_text(file, "XML:com.adobe.xmp").as_deref())
}
