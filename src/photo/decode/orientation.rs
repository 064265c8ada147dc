//! Which way is up. EXIF decides, and XMP does where EXIF has no orientation, as in Pillow.

use bstr::ByteSlice;
use image::metadata::Orientation;

/// The orientation in an EXIF block or an XMP packet. A broken one counts as none.
pub(super) fn read_orientation(exif: Option<&[u8]>, xmp: Option<&[u8]>) -> Orientation {
    resolve_orientation(exif.and_then(read_exif_value), xmp)
}

/// The same for the `value` of the tag `Orientation`, if there is one.
pub(super) fn resolve_orientation(value: Option<u32>, xmp: Option<&[u8]>) -> Orientation {
    let value = value.or_else(|| read_xmp_value(xmp?));
    let orientation = value.and_then(|value| Orientation::from_exif(value.try_into().ok()?));
    orientation.unwrap_or(Orientation::NoTransforms)
}

fn read_exif_value(block: &[u8]) -> Option<u32> {
    // Some writers keep the prefix that only JPEG should have.
    let block = block.strip_prefix(b"Exif\0\0").unwrap_or(block);
    let fields = exif::Reader::new().continue_on_error(true).read_raw(block.into());
    let fields = fields.or_else(|error| error.distill_partial_result(drop)).ok()?;
    fields.get_field(exif::Tag::Orientation, exif::In::PRIMARY)?.value.get_uint(0)
}

/// The property is an attribute or an element.
fn read_xmp_value(packet: &[u8]) -> Option<u32> {
    packet.split_str("tiff:Orientation").skip(1).find_map(|rest| match rest {
        [b'=', b'"', digit, ..] | [b'>', digit, ..] => char::from(*digit).to_digit(10),
        _ => None,
    })
}
