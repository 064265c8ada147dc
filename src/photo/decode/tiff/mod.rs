//! TIFF, through `tiff-reader`. The `tiff` crate reads the two kinds that it lacks: fax and half floats.

mod pages;

use std::io::Cursor;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use tiff_reader::source::TiffSource;
use tiff_reader::{ColorModel, ExtraSample, Ifd, OpenOptions, ParseBudgets, TiffError, TiffFile};
use twox_hash::XxHash3_64;

pub(in crate::photo) use self::pages::{PageAddress, Pages, list_pages};
use super::depth::{self, Meaning};
use super::orientation::resolve_orientation;
use super::{Alpha, Fault, Number, Reading, Samples, Space, Stored};

/// The most pages in a file, with its thumbnails and pyramid levels.
const MAX_PAGES: usize = 200_000;
/// The most bytes that either reader may decode a page to. The caller limits the pixels.
const MAX_DECODED_BYTES: usize = 1 << 33;

// Tags.
const ORIENTATION: u16 = 274;
const XMP: u16 = 700;
const ICC_PROFILE: u16 = 34675;
const NO_DATA: u16 = 42113;

/// The compression schemes of fax machines.
const FAX: std::ops::RangeInclusive<u16> = 2..=4;

impl From<TiffError> for Fault {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::UnsupportedCompression(_)
            | TiffError::UnsupportedPredictor(_)
            | TiffError::UnsupportedBitsPerSample(_)
            | TiffError::UnsupportedSampleFormat(_)
            | TiffError::DecodeOutputTooLarge { .. } => unsupported(&error.to_string()),
            TiffError::DecodeOutputAllocationFailed { requested, .. } => {
                Self::NoMemory(requested as u64)
            }
            _ if error.to_string().contains("IFD chain")
                && error.to_string().contains("budget") =>
            {
                Self::Unsupported(format!("a TIFF of over {MAX_PAGES} pages; split it"))
            }
            other => Self::damaged(other),
        }
    }
}

impl From<tiff::TiffError> for Fault {
    fn from(error: tiff::TiffError) -> Self {
        match error {
            tiff::TiffError::UnsupportedError(error) => unsupported(&error.to_string()),
            other => Self::damaged(other),
        }
    }
}

fn unsupported(kind: &str) -> Fault {
    Fault::Unsupported(format!("TIFF with {kind}; convert it to PNG"))
}

/// Which directories are read when a file is opened.
#[derive(Clone, Copy, PartialEq)]
enum Directories {
    All,
    /// For one page of a stack, whose offset is known. The reader would follow the header's pointer
    /// through all pages, so it is given a null pointer. All that follows the header is read `shift`
    /// bytes further on.
    None {
        shift: u64,
    },
}

/// A file's bytes, as the reader sees them.
struct Content {
    bytes: Bytes,
    directories: Directories,
}

impl TiffSource for Content {
    fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read_exact_at(&self, offset: u64, length: usize) -> Result<Vec<u8>, TiffError> {
        let offset = match self.directories {
            Directories::None { shift } if offset > 0 => offset.saturating_add(shift),
            _ => offset,
        };
        let part = self.bytes.get(offset as usize..).and_then(|rest| rest.get(..length));
        let past_the_end =
            || TiffError::OffsetOutOfBounds { offset, length: length as u64, data_len: self.len() };
        let mut part = part.ok_or_else(past_the_end)?.to_vec();
        if offset == 0 && self.directories != Directories::All {
            let is_big_tiff = self.bytes[2..4].contains(&b'+');
            let pointer = if is_big_tiff { 8..16 } else { 4..8 };
            for byte in part.iter_mut().take(pointer.end).skip(pointer.start) {
                *byte = 0;
            }
        }
        Ok(part)
    }
}

fn open(bytes: Bytes, directories: Directories) -> Result<TiffFile, Fault> {
    let options = OpenOptions {
        block_cache_bytes: 0,
        block_cache_slots: 0,
        parse_budgets: ParseBudgets { max_ifds: MAX_PAGES, ..ParseBudgets::default() },
        decode_output_bytes: MAX_DECODED_BYTES,
    };
    Ok(TiffFile::from_source_with_options(Arc::new(Content { bytes, directories }), options)?)
}

fn get_number(directory: &Ifd, tag: u16) -> Option<u32> {
    directory.tag(tag)?.value.as_u32()
}

fn get_text(directory: &Ifd, tag: u16) -> Option<&str> {
    directory.tag(tag)?.value.as_str()
}

/// The bytes of the file that each strip or tile of `directory` takes.
fn list_blocks(directory: &Ifd) -> Vec<Range<u64>> {
    let offsets = directory.tile_offsets().or(directory.strip_offsets()).unwrap_or_default();
    let lengths =
        directory.tile_byte_counts().or(directory.strip_byte_counts()).unwrap_or_default();
    offsets
        .into_iter()
        .zip(lengths)
        .map(|(start, length)| start..start.saturating_add(length))
        .collect()
}

/// Inverts the colours of a page in which zero is white.
fn invert(stored: &mut Stored) {
    let colours = stored.space.channels();
    for pixel in stored.samples.chunks_exact_mut(colours + stored.alpha.channels()) {
        for value in &mut pixel[..colours] {
            *value = !*value;
        }
    }
}

pub(super) struct Page {
    bytes: Bytes,
    file: TiffFile,
    directory: Ifd,
    /// See [`PageAddress::shift`].
    shift: u64,
}

impl Page {
    pub fn first(bytes: Bytes) -> Result<Self, Fault> {
        let file = open(bytes.clone(), Directories::All)?;
        let (directories, _) = pages::list_unmarked_directories(&file);
        let directory = directories.into_iter().next().ok_or(Fault::damaged("it has no pages"))?;
        Ok(Self { bytes, file, directory, shift: 0 })
    }

    pub fn at(bytes: Bytes, PageAddress { directory, shift }: PageAddress) -> Result<Self, Fault> {
        let directory =
            open(bytes.clone(), Directories::None { shift: 0 })?.read_ifd_at_offset(directory)?;
        let file = open(bytes.clone(), Directories::None { shift })?;
        Ok(Self { bytes, file, directory, shift })
    }

    pub fn size(&self) -> (u32, u32) {
        (self.directory.width(), self.directory.height())
    }

    /// A hash of its strips or tiles, as they are stored.
    pub fn hash(&self) -> u64 {
        let blocks = list_blocks(&self.directory).into_iter().filter_map(|block| {
            self.bytes.get(self.shift as usize..)?.get(block.start as usize..block.end as usize)
        });
        blocks.fold(self.directory.width().into(), XxHash3_64::oneshot_with_seed)
    }

    pub fn read(&self, reading: Reading) -> Result<Stored, Fault> {
        let page = &self.directory;
        reading.allow(self.size())?;
        let model = page.color_model().map_err(|_| unsupported("an unknown colour space"))?;
        let (samples, space) = self.samples(&model)?;
        let extra = page.extra_samples()?;
        let alpha = match extra.first() {
            Some(ExtraSample::AssociatedAlpha) => Alpha::Premultiplied,
            Some(ExtraSample::UnassociatedAlpha) => Alpha::Straight,
            // Some writers leave the tag out. In a deep image, such a channel is more likely a band.
            None if samples.channels == space.channels() + 1 && samples.number.bytes() == 1 => {
                Alpha::Straight
            }
            _ => Alpha::None,
        };
        let has_bands = space == Space::Grey && alpha == Alpha::None && samples.channels >= 3;
        let meaning = Meaning {
            space: if has_bands { Space::Rgb } else { space },
            alpha,
            profile: page.tag(ICC_PROFILE).and_then(|tag| tag.value.as_bytes()).map(Vec::from),
            no_data: get_text(page, NO_DATA)
                .and_then(|text| text.trim_matches(['\0', ' ']).parse().ok()),
        };
        let xmp = page.tag(XMP).and_then(|tag| tag.value.as_bytes());
        let orientation = resolve_orientation(get_number(page, ORIENTATION), xmp);
        let mut stored = depth::to_8_bits(samples, meaning, reading.range, orientation)?;
        let white_is_zero = matches!(model, ColorModel::Grayscale { white_is_zero: true, .. });
        if white_is_zero && !self.needs_tiff_crate() {
            invert(&mut stored);
        }
        Ok(stored)
    }

    fn needs_tiff_crate(&self) -> bool {
        FAX.contains(&self.directory.compression())
            || matches!(
                self.directory.raster_layout(),
                Err(TiffError::UnsupportedBitsPerSample(16))
            )
    }

    /// The samples as they are stored, or else turned into RGB.
    fn samples(&self, model: &ColorModel) -> Result<(Samples, Space), Fault> {
        let page = &self.directory;
        let space = match model {
            ColorModel::Grayscale { .. } | ColorModel::TransparencyMask => Space::Grey,
            ColorModel::Cmyk { .. } => Space::Cmyk,
            ColorModel::Rgb { .. }
            | ColorModel::Palette { .. }
            | ColorModel::YCbCr { .. }
            | ColorModel::CieLab { .. } => Space::Rgb,
            ColorModel::Separated { .. } => return Err(unsupported("inks other than CMYK")),
        };
        if self.needs_tiff_crate() {
            return Ok((self.samples_by_tiff_crate()?, space));
        }
        let needs_conversion = space == Space::Rgb && !matches!(model, ColorModel::Rgb { .. });
        let (layout, bytes) = if needs_conversion {
            (page.decoded_raster_layout()?, self.file.read_decoded_image_bytes_from_ifd(page)?)
        } else {
            (page.raster_layout()?, self.file.read_image_bytes_from_ifd(page)?)
        };
        let bits = layout.bits_per_sample as u8;
        // TIFF numbers its sample formats from 1.
        let formats = [Number::Unsigned(bits), Number::Signed(bits), Number::Float(bits)];
        let number = formats[usize::from(layout.sample_format) - 1];
        let mut samples =
            Samples { size: self.size(), channels: layout.samples_per_pixel, number, bytes };
        if matches!(model, ColorModel::Palette { .. }) && bits == 16 {
            // A palette's colours are 8-bit ones, widened by either rule.
            samples.bytes = samples.bytes.iter().skip(1).step_by(2).copied().collect();
            samples.number = Number::Unsigned(8);
        }
        Ok((samples, space))
    }

    fn samples_by_tiff_crate(&self) -> Result<Samples, Fault> {
        use tiff::decoder::{Decoder, DecodingResult, Limits};
        let page = &self.directory;
        let has_reversed_bits = page.fill_order() != 1;
        let has_planes = page.planar_configuration() != 1;
        if has_reversed_bits || has_planes {
            return Err(unsupported("fax in reversed bits, or half floats in planes"));
        }
        if self.shift > 0 {
            return Err(unsupported("half floats in a truncated stack"));
        }
        let mut limits = Limits::default();
        limits.decoding_buffer_size = MAX_DECODED_BYTES;
        let mut reader = Decoder::new(Cursor::new(&self.bytes[..]))?.with_limits(limits);
        while reader.ifd_pointer().is_some_and(|pointer| pointer.0 != page.offset()) {
            reader.next_image()?;
        }
        let size = self.size();
        let (number, bytes) = match reader.read_image()? {
            DecodingResult::F16(values) => {
                (Number::Float(16), values.iter().flat_map(|v| v.to_le_bytes()).collect())
            }
            DecodingResult::U8(packed) => {
                // Each row begins on a byte, with its first pixel in the highest bit.
                let width = size.0 as usize;
                let rows = packed.chunks(width.div_ceil(8));
                let bits = rows.flat_map(|row| (0..width).map(|x| row[x / 8] >> (7 - x % 8) & 1));
                (Number::Unsigned(1), bits.collect())
            }
            _ => return Err(unsupported("fax of more than one bit")),
        };
        Ok(Samples { size, channels: page.samples_per_pixel().into(), number, bytes })
    }
}
