//! What a JPEG file's markers say of it: where its picture ends, and whether that is all there.
//!
//! A marker is `0xff` and a code. Most begin a segment: a length of two bytes, then content. A *frame*
//! lists the colour components, and each *scan* gives some of their 64 coefficients per block. The
//! picture is whole once every coefficient of every component has been given to its last bit.

use std::collections::BTreeMap;

use bstr::ByteSlice;

pub(super) const MARKER_PREFIX: u8 = 0xff;
pub(super) const END: u8 = 0xd9;
const BASELINE_FRAME: u8 = 0xc0;
const PROGRESSIVE_FRAME: u8 = 0xc2;
const FIRST_RESTART: u8 = 0xd0;
const LAST_RESTART: u8 = 0xd7;
const SCAN: u8 = 0xda;
/// The segment that holds EXIF or XMP.
const APP1: u8 = 0xe1;
/// The bits of every coefficient of a block.
const ALL_COEFFICIENTS: u64 = u64::MAX;
const LAST_COEFFICIENT: u8 = 63;
const MARKER_BYTES: usize = 2;
const LENGTH_BYTES: usize = 2;

#[derive(Default)]
pub(super) struct Structure<'a> {
    /// Where the picture ends, and any trailer begins.
    pub end: usize,
    pub has_end_marker: bool,
    pub is_progressive: bool,
    /// Whether its scans give every coefficient of every component, to the last bit.
    pub has_every_scan: bool,
    /// The first EXIF block, which is the one that viewers obey.
    pub exif: Option<&'a [u8]>,
    pub xmp: Option<&'a [u8]>,
}

impl<'a> Structure<'a> {
    pub fn of(file: &'a [u8]) -> Self {
        let mut structure = Self { end: file.len(), ..Self::default() };
        // For each component, the coefficients that are complete.
        let mut complete: BTreeMap<u8, u64> = BTreeMap::new();
        // Past the marker that begins the file.
        let mut at = MARKER_BYTES;
        let mut has_scan = false;
        while let Some((start, marker)) = next_marker(file, at) {
            let is_whole = has_scan && complete.values().all(|&done| done == ALL_COEFFICIENTS);
            if marker == END || (is_whole && !structure.is_progressive) {
                structure.has_end_marker = marker == END;
                structure.end = if marker == END { start + MARKER_BYTES } else { start };
                break;
            }
            let Some(content) = segment(file, start) else { break };
            match marker {
                BASELINE_FRAME..=PROGRESSIVE_FRAME => {
                    structure.is_progressive = marker == PROGRESSIVE_FRAME;
                    // After 6 bytes of precision, size and count, each component has 3, its id first.
                    let components = content.iter().skip(6).step_by(3);
                    complete = components.map(|&component| (component, 0)).collect();
                }
                SCAN => {
                    has_scan = true;
                    add_scan(content, structure.is_progressive, &mut complete);
                }
                APP1 if content.starts_with(b"Exif\0\0") => {
                    structure.exif = structure.exif.or(Some(content));
                }
                APP1 if content.starts_with(b"http://ns.adobe.com/xap/1.0/\0") => {
                    structure.xmp = Some(content)
                }
                _ => {}
            }
            at = start + MARKER_BYTES + LENGTH_BYTES + content.len();
        }
        structure.has_every_scan = complete.values().all(|&done| done == ALL_COEFFICIENTS);
        structure
    }
}

/// The offset and the code of the next marker, past any coded data and its restart markers.
fn next_marker(file: &[u8], mut at: usize) -> Option<(usize, u8)> {
    loop {
        at += file.get(at..)?.find_byte(MARKER_PREFIX)?;
        match *file.get(at + 1)? {
            0 | FIRST_RESTART..=LAST_RESTART | MARKER_PREFIX => at += 1,
            marker => return Some((at, marker)),
        }
    }
}

/// What follows the marker at `start` and its length.
fn segment(file: &[u8], start: usize) -> Option<&[u8]> {
    let rest = file.get(start + MARKER_BYTES..)?;
    // The length counts its own bytes.
    let length = u16::from_be_bytes(*rest.first_chunk()?);
    rest.get(LENGTH_BYTES..usize::from(length))
}

/// Marks the coefficients that the scan with this `header` completes.
fn add_scan(header: &[u8], is_progressive: bool, complete: &mut BTreeMap<u8, u64>) {
    let [_, components @ .., first, last, bits] = header else { return };
    let bits_still_to_come = bits & 0xf;
    let coefficients = if !is_progressive {
        ALL_COEFFICIENTS
    } else if bits_still_to_come > 0 {
        0
    } else {
        (*first..=*last.min(&LAST_COEFFICIENT)).fold(0, |set, coefficient| set | 1 << coefficient)
    };
    for component in components.iter().step_by(2) {
        complete.entry(*component).and_modify(|done| *done |= coefficients);
    }
}
