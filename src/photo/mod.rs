//! Photos: from a file's bytes to upright sRGB pixels, and from pixels to patches.

mod container;
mod dataset;
mod decode;
mod file_id;
mod finder;
mod grid;
mod kinds;
mod memory;
pub(crate) mod npy;
mod pipeline;
pub mod quality;
mod raster;
mod rect;
mod skip_report;
mod source;
mod walk;

use std::io::Cursor;
use std::path::Path;

use image::{GrayImage, ImageFormat, RgbImage, imageops};

pub(crate) use self::container::{image_shape, may_hold_images};
pub use self::dataset::Dataset;
pub use self::decode::{Encoded, Number, Reading, Samples, ValueRange};
pub(crate) use self::file_id::{
    FileFingerprint, FileId, HashInput, find_containing_file, get_change_time, nanoseconds,
};
pub(crate) use self::finder::Finder;
pub use self::grid::{Grid, PatchShape, Position, Stride};
pub(crate) use self::kinds::is_hidden;
pub(crate) use self::pipeline::process;
pub(crate) use self::raster::Raster;
pub use self::rect::Rect;
pub(crate) use self::skip_report::add_counts;
pub use self::skip_report::{SkipReport, SkippedFile};
pub use self::source::Source;
pub use crate::error::{Counts, Fault};
use crate::error::{FileError, RequestError, ensure};
use crate::support::files;
use crate::support::matrix::vectorised;
use crate::{Error, Result};

/// The weights of red, green and blue in ITU-R BT.601's luma: 0.299, 0.587 and 0.114 in fixed point.
const LUMA_WEIGHTS: [u32; 3] = [19_595, 38_470, 7_471];
const LUMA_FRACTION_BITS: u32 = 16;

/// An upright photo in 8-bit sRGB.
#[derive(Clone)]
pub struct Photo {
    /// What was transparent is white here.
    image: RgbImage,
    /// Each pixel's opacity, if its file had any that was not opaque.
    opacity: Option<GrayImage>,
    /// Whether its file has more bits, bands or frames.
    is_reduced: bool,
}

/// Photos are equal if they show the same pixels.
impl PartialEq for Photo {
    fn eq(&self, other: &Self) -> bool {
        self.image == other.image
    }
}

/// The colour pixels of one patch, of any side.
pub type Patch = Photo;

impl Photo {
    /// The most pixels that a photo may have unless the caller allows more.
    pub const MAX_PIXELS: u64 = 268_435_456;

    /// Whether its file holds more than its colours show.
    pub(crate) fn has_unseen_data(&self) -> bool {
        self.is_reduced || self.opacity.is_some()
    }

    /// Reads the photo at `path`, which may lead into an archive: `shard.tar/0001.jpg`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Source::at(path.as_ref())?.load(Self::MAX_PIXELS)
    }

    /// Decodes the content of an image file.
    pub fn from_bytes(bytes: &[u8], max_pixels: u64) -> Result<Self, Fault> {
        Encoded::file(bytes.to_vec()).decode(max_pixels.into())
    }

    /// A photo of row-major pixels, each of one grey byte or three RGB bytes.
    pub fn from_pixels(width: u32, height: u32, pixels: Vec<u8>) -> Result<Self> {
        let found = pixels.len();
        let area = width as usize * height as usize;
        let rgb =
            if found == area { pixels.iter().flat_map(|&v| [v; 3]).collect() } else { pixels };
        let image = RgbImage::from_raw(width, height, rgb).filter(|image| image.len() == 3 * area);
        image.map(Self::from).ok_or_else(|| {
            RequestError::WrongCount {
                name: "bytes of RGB pixels",
                expected: 3 * area,
                actual: found,
            }
            .into()
        })
    }

    /// The width in pixels.
    pub fn width(&self) -> u32 {
        self.image.width()
    }

    /// The height in pixels.
    pub fn height(&self) -> u32 {
        self.image.height()
    }

    /// The pixels.
    pub fn image(&self) -> &RgbImage {
        &self.image
    }

    /// The pixels, without a copy.
    pub fn into_image(self) -> RgbImage {
        self.image
    }

    /// The photo with only those pixels counting whose `mask` is not zero, and that were opaque.
    pub fn masked(mut self, mask: &[u8]) -> Result<Self> {
        let (width, height) = self.image.dimensions();
        let expected = self.image.len() / 3;
        ensure!(
            mask.len() == expected,
            RequestError::WrongCount { name: "pixels in the mask", expected, actual: mask.len() }
        );
        let opacity = self
            .opacity
            .get_or_insert_with(|| GrayImage::from_pixel(width, height, [u8::MAX].into()));
        for (opacity, &mask) in opacity.iter_mut().zip(mask) {
            if mask == 0 {
                *opacity = 0;
            }
        }
        Ok(self)
    }

    /// Whether all its pixels are the same.
    pub(crate) fn is_blank(&self) -> bool {
        let pixels: &[[u8; 3]] = self.image.as_chunks().0;
        pixels.iter().all(|pixel| *pixel == pixels[0])
    }

    /// The opacity of each pixel, if any is transparent. The pixels show those on white.
    pub(crate) fn opacity(&self) -> Option<&GrayImage> {
        self.opacity.as_ref()
    }

    /// The part of the photo that starts at `at`, which must lie wholly inside it.
    pub fn crop(&self, at: Position, width: u32, height: u32) -> Result<Self> {
        self.check_fits(at, width, height)?;
        Ok(Self {
            image: imageops::crop_imm(&self.image, at.x, at.y, width, height).to_image(),
            opacity: (self.opacity.as_ref())
                .map(|opacity| imageops::crop_imm(opacity, at.x, at.y, width, height).to_image()),
            is_reduced: self.is_reduced,
        })
    }

    /// The middle of the photo, of at most `width`×`height` pixels.
    pub(crate) fn middle(&self, width: u32, height: u32) -> Result<Self> {
        let width = width.min(self.width());
        let height = height.min(self.height());
        let corner = Position { x: (self.width() - width) / 2, y: (self.height() - height) / 2 };
        self.crop(corner, width, height)
    }

    pub(crate) fn check_fits(&self, at: Position, width: u32, height: u32) -> Result<()> {
        let (across, down) = self.image.dimensions();
        let fits =
            |start: u32, length, room| start.checked_add(length).is_some_and(|end| end <= room);
        ensure!(
            fits(at.x, width, across) && fits(at.y, height, down),
            RequestError::OutOfBounds {
                x: at.x,
                y: at.y,
                size: (width, height),
                bounds: (across, down)
            }
        );
        Ok(())
    }

    /// The photo, made smaller if need be so that no side is over `longest` pixels.
    #[must_use]
    pub fn shrunk(&self, longest: u32) -> Self {
        let own = self.width().max(self.height());
        if own <= longest {
            return self.clone();
        }
        let scaled =
            |side: u32| ((u64::from(side) * u64::from(longest) / u64::from(own)) as u32).max(1);
        imageops::thumbnail(&self.image, scaled(self.width()), scaled(self.height())).into()
    }

    /// The 5×5 patch, as the bundled models take it, whose top-left pixel is at `x`, `y`. For other
    /// sides, use [`crop`](Self::crop).
    pub fn patch_at(&self, x: u32, y: u32) -> Result<Patch> {
        self.crop(Position { x, y }, 5, 5)
    }

    /// The grid of patches of `shape` at `stride`; an error if the photo is smaller than a patch.
    pub fn grid(&self, shape: PatchShape, stride: Stride) -> Result<Grid> {
        self.checked_grid(shape, stride).map_err(|fault| RequestError::Image(fault).into())
    }

    pub(crate) fn checked_grid(&self, shape: PatchShape, stride: Stride) -> Result<Grid, Fault> {
        let (width, height) = self.image.dimensions();
        let fault = Fault::TooSmall { width, height, side: shape.side };
        Grid::new(width, height, shape, stride).ok_or(fault)
    }

    /// The pixels in the channels of `shape`.
    pub(crate) fn raster(&self, shape: PatchShape) -> Raster<'_> {
        match shape.channels {
            3 => Raster::new(self.image.as_raw(), self.width(), shape),
            _ => Raster::new(self.luma(), self.width(), shape),
        }
    }

    pub(crate) fn into_raster(self, shape: PatchShape) -> Raster<'static> {
        let width = self.width();
        let values = if shape.channels == 3 { self.image.into_raw() } else { self.luma() };
        Raster::new(values, width, shape)
    }

    /// The grey value of each pixel, as in ITU-R BT.601.
    pub(crate) fn luma(&self) -> Vec<u8> {
        self.grey().into_raw()
    }

    /// The photo in grey.
    pub(crate) fn grey(&self) -> GrayImage {
        let mut grey = GrayImage::new(self.width(), self.height());
        vectorised(
            #[inline(always)]
            || {
                let [red, green, blue] = LUMA_WEIGHTS;
                let half = 1 << (LUMA_FRACTION_BITS - 1);
                for (luma, &[r, g, b]) in grey.iter_mut().zip(self.image.as_chunks().0) {
                    let sum = red * u32::from(r) + green * u32::from(g) + blue * u32::from(b);
                    *luma = ((sum + half) >> LUMA_FRACTION_BITS) as u8;
                }
            },
        );
        grey
    }

    /// The format in which [`save`](Self::save) would write `path`.
    pub fn format_of(path: &Path) -> Result<ImageFormat> {
        let format = ImageFormat::from_path(path).ok().filter(ImageFormat::writing_enabled);
        format.ok_or_else(|| {
            Error::file(
                path,
                FileError::WrongExtension { expected: "png, .jpg, .webp, .tiff or .bmp" },
            )
        })
    }

    /// Writes the photo in the format that the extension of `path` names.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        files::write(path, &self.to_bytes(Self::format_of(path)?)?)
    }

    /// The content of an image file of the photo.
    pub fn to_bytes(&self, format: ImageFormat) -> Result<Vec<u8>> {
        let mut bytes = Cursor::new(Vec::new());
        self.image.write_to(&mut bytes, format).map_err(Error::other)?;
        Ok(bytes.into_inner())
    }
}

impl From<RgbImage> for Photo {
    fn from(image: RgbImage) -> Self {
        Self { image, opacity: None, is_reduced: false }
    }
}

impl std::fmt::Debug for Photo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Photo({}×{})", self.width(), self.height())
    }
}
