//! From a file's bytes to what a viewer shows: upright, in 8-bit sRGB, on white where transparent.
//!
//! Each format's module gives the samples as stored; [`Stored::into_photo`] is the one way from there.

mod depth;
mod general;
#[cfg_attr(not(feature = "heif"), path = "no_heif.rs")]
mod heif;
mod jpeg;
mod orientation;
mod png;
mod profile;
mod samples;
mod stored;
mod tiff;

use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use image::ImageFormat;
use twox_hash::XxHash3_64;

pub use self::depth::ValueRange;
pub use self::samples::{Number, Samples};
use self::stored::{Alpha, Space, Stored};
pub(super) use self::tiff::{PageAddress, Pages, list_pages};
use super::{Fault, Photo, memory};
use crate::support::macros::impl_debug;

/// Working on a photo takes about this many bytes for each pixel: its colours, its grey, and a pyramid.
const WORKING_BYTES: [u64; 3] = [3, 1, 3];
/// A photo that takes fewer bytes than this is read without asking the system first.
const UNCHECKED_BYTES: u64 = 1 << 24;

/// How photos are read.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// The most pixels that one may have.
    pub max_pixels: u64,
    /// The range of deep images' values, if each is not to have its own.
    pub range: Option<ValueRange>,
}

/// With this many pixels at most, and no fixed range.
impl From<u64> for Reading {
    fn from(max_pixels: u64) -> Self {
        Self { max_pixels, range: None }
    }
}

impl Reading {
    /// Refuses a size before any memory is taken for it.
    fn allow(self, (width, height): (u32, u32)) -> Result<(u32, u32), Fault> {
        let pixels = u64::from(width) * u64::from(height);
        let blocks = WORKING_BYTES.map(|each| pixels.saturating_mul(each));
        let bytes = blocks.into_iter().fold(0, u64::saturating_add);
        if pixels == 0 {
            return Err(Fault::damaged("it has no pixels"));
        }
        if pixels > self.max_pixels {
            return Err(Fault::TooLarge { width, height, limit: self.max_pixels });
        }
        if bytes > UNCHECKED_BYTES && !memory::has_room(&blocks) {
            return Err(Fault::NoMemory(bytes));
        }
        Ok((width, height))
    }
}

/// A picture as it is stored, before it is decoded.
pub struct Encoded(Form);

enum Form {
    File(Bytes),
    Page(Box<tiff::Page>),
    Samples(Samples),
}

impl From<Samples> for Encoded {
    fn from(samples: Samples) -> Self {
        Self(Form::Samples(samples))
    }
}

impl_debug!(Encoded {});

#[derive(Clone, Copy)]
enum Format {
    Jpeg,
    Tiff,
    Heif,
    General(ImageFormat),
}

/// The format that the content, not the name, declares.
fn format(bytes: &[u8]) -> Option<Format> {
    const HEIF_BRANDS: [&[u8]; 8] =
        [b"heic", b"heix", b"hevc", b"heim", b"mif1", b"msf1", b"avif", b"avis"];
    let is_heif = bytes.get(4..8) == Some(b"ftyp")
        && bytes.get(8..12).is_some_and(|brand| HEIF_BRANDS.contains(&brand));
    if is_heif {
        return Some(Format::Heif);
    }
    let is_big_tiff = bytes.starts_with(b"II+\0") || bytes.starts_with(b"MM\0+");
    if is_big_tiff {
        return Some(Format::Tiff);
    }
    Some(match image::guess_format(bytes).ok()? {
        ImageFormat::Jpeg => Format::Jpeg,
        ImageFormat::Tiff => Format::Tiff,
        other => Format::General(other),
    })
}

/// Whether a file begins as an image does. BMP's and PNM's two letters could as well begin a caption.
pub(super) fn has_signature(head: &[u8]) -> bool {
    match format(head) {
        Some(Format::General(format)) => {
            matches!(format, ImageFormat::Png | ImageFormat::WebP | ImageFormat::Gif)
        }
        other => other.is_some(),
    }
}

pub(super) fn is_tiff(head: &[u8]) -> bool {
    matches!(format(head), Some(Format::Tiff))
}

/// The page of a TIFF `file` at `address`.
pub(super) fn page(file: Bytes, address: PageAddress) -> Result<Encoded, Fault> {
    guarded(|| Ok(Encoded(Form::Page(tiff::Page::at(file, address)?.into()))))
}

/// One bad file among millions must not end the run, whatever it does to a decoder.
pub(super) fn guarded<T>(read: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(Fault::damaged("its decoder gave up")))
}

impl Encoded {
    /// The content of an image file.
    pub fn file(content: impl Into<Bytes>) -> Self {
        Self(Form::File(content.into()))
    }

    /// A hash of its bytes, by which it is known wherever it lies.
    pub(crate) fn hash(&self) -> u64 {
        match &self.0 {
            Form::File(bytes) => XxHash3_64::oneshot(bytes),
            Form::Page(page) => page.hash(),
            Form::Samples(Samples { size, bytes, .. }) => {
                XxHash3_64::oneshot_with_seed(size.0.into(), bytes)
            }
        }
    }

    /// Fails if it is a TIFF stack, whose pages have paths only where it is a file.
    pub(super) fn check_single_page(&self) -> Result<(), Fault> {
        if let Form::File(bytes) = &self.0
            && is_tiff(bytes)
            && list_pages(bytes.clone(), 1)?.addresses.len() > 1
        {
            let cause = "a TIFF stack that is no file; write it to one, or pass its pages";
            return Err(Fault::Unsupported(cause.into()));
        }
        Ok(())
    }

    /// The width and height as stored, from the header alone.
    pub(super) fn dimensions(&self) -> Option<(u32, u32)> {
        let of_file = |bytes: &Bytes| match format(bytes)? {
            Format::Jpeg => jpeg::dimensions(bytes),
            Format::Tiff => tiff::Page::first(bytes.clone()).ok().map(|page| page.size()),
            Format::Heif => heif::dimensions(bytes),
            Format::General(format) => general::dimensions(bytes, format),
        };
        match &self.0 {
            Form::File(bytes) => guarded(|| Ok(of_file(bytes))).ok()?,
            Form::Page(page) => Some(page.size()),
            Form::Samples(samples) => Some(samples.size),
        }
    }

    /// What a viewer shows of it.
    pub fn decode(&self, reading: Reading) -> Result<Photo, Fault> {
        let of_file = |bytes: &Bytes| match format(bytes) {
            None if bytes.is_empty() => Err(Fault::Empty),
            None => Err(Fault::NotAnImage),
            Some(Format::Jpeg) => jpeg::read(bytes, reading),
            Some(Format::Tiff) => tiff::Page::first(bytes.clone())?.read(reading),
            Some(Format::Heif) => heif::read(bytes, reading),
            Some(Format::General(format)) => general::read(bytes, format, reading),
        };
        guarded(|| {
            let stored = match &self.0 {
                Form::File(bytes) => of_file(bytes),
                Form::Page(page) => page.read(reading),
                Form::Samples(samples) => samples.read(reading),
            };
            stored?.into_photo()
        })
    }
}

fn hdr_fault() -> Fault {
    Fault::Range("it is HDR (PQ or HLG); tone-map it to SDR".into())
}
