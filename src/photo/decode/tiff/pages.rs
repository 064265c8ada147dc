//! Which images a TIFF file holds: its pages, without thumbnails and the levels of a pyramid.

use std::cell::LazyCell;

use bytes::Bytes;
use image::GrayImage;
use image::imageops::thumbnail;
use tiff_reader::{Ifd, TiffFile};

use super::{Directories, Page, get_number, get_text, open};
use crate::photo::Fault;

const SUBFILE_TYPE: u16 = 254;
const DESCRIPTION: u16 = 270;
/// The subfile types of a reduced copy and of a mask.
const NOT_A_PAGE: u32 = 0b101;
const UNCOMPRESSED: u16 = 1;

/// A level of a pyramid is narrower than its page by more than this factor: 2, less rounding.
const MIN_LEVEL_FACTOR: f64 = 1.9;
/// Its height is within this many pixels of the height that would keep the shape.
const LEVEL_HEIGHT_TOLERANCE: f64 = 2.0;
/// Shrunk to at most this many pixels a side, the two have at least this correlation.
const COMPARED_SIDE: u32 = 64;
const MIN_LEVEL_CORRELATION: f64 = 0.95;
/// A larger page is not decoded while files are listed, so its unmarked levels count as pages.
const MAX_COMPARED_PIXELS: u64 = 100_000_000;

/// Where a page is in its file.
#[derive(Clone, Copy)]
pub(in crate::photo) struct PageAddress {
    /// The offset of its directory.
    pub directory: u64,
    /// How many bytes its pixels lie behind those that the directory points to.
    pub shift: u64,
}

#[derive(Default)]
pub(in crate::photo) struct Pages {
    pub addresses: Vec<PageAddress>,
    /// The directories that are thumbnails, masks or levels of a pyramid.
    pub thumbnail_count: usize,
}

/// The pages of a TIFF file, of which at most `max_count` and one more are listed.
pub(in crate::photo) fn list_pages(bytes: Bytes, max_count: usize) -> Result<Pages, Fault> {
    super::super::guarded(|| {
        let file = open(bytes.clone(), Directories::All)?;
        let (directories, directory_count) = list_unmarked_directories(&file);
        let directories = drop_levels(&bytes, directories);
        let list_frames = |directory: &Ifd| {
            let (offset, frame_bytes) = (directory.offset(), get_frame_bytes(directory));
            let declared = count_frames(directory, file.ifd_count()).unwrap_or(1).max(1);
            // The first frame past the end of the file reports that it is cut short.
            let stored = (bytes.len() as u64).checked_div(frame_bytes).unwrap_or(0);
            (0..declared.min(stored + 1))
                .map(move |frame| PageAddress { directory: offset, shift: frame * frame_bytes })
        };
        let addresses = directories.iter().flat_map(list_frames).take(max_count + 1).collect();
        Ok(Pages { addresses, thumbnail_count: directory_count - directories.len() })
    })
}

/// The directories that are not marked as a thumbnail or a mask, or else the first; and the count of all.
pub(super) fn list_unmarked_directories(file: &TiffFile) -> (Vec<Ifd>, usize) {
    let mut directories = Vec::new();
    for directory in file.ifds() {
        let children = directory.sub_ifd_offsets().into_iter().flatten();
        directories.push(directory.clone());
        directories.extend(children.filter_map(|offset| file.read_ifd_at_offset(offset).ok()));
    }
    let count = directories.len();
    directories.retain(|page| get_number(page, SUBFILE_TYPE).unwrap_or(0) & NOT_A_PAGE == 0);
    if directories.is_empty() {
        directories.extend(file.ifds().first().cloned());
    }
    (directories, count)
}

/// Many writers do not mark levels. Each shows the page before it, at half the size or less.
fn drop_levels(bytes: &Bytes, directories: Vec<Ifd>) -> Vec<Ifd> {
    let decode_page = |directory: &Ifd| {
        let page = Page::at(bytes.clone(), PageAddress { directory: directory.offset(), shift: 0 });
        let stored = page.and_then(|page| page.read(MAX_COMPARED_PIXELS.into())).ok()?;
        Some(stored.into_photo().ok()?.grey())
    };
    let mut pages = Vec::new();
    let mut directories = directories.into_iter().peekable();
    while let Some(page) = directories.next() {
        let full = LazyCell::new(|| decode_page(&page));
        let is_level = |level: &Ifd| {
            has_level_size(level, &page)
                && Option::zip(full.as_ref(), full.as_ref().and_then(|_| decode_page(level)))
                    .is_some_and(|(full, level)| shows_same_image(&level, full))
        };
        while directories.next_if(is_level).is_some() {}
        pages.push(page);
    }
    pages
}

fn has_level_size(level: &Ifd, full: &Ifd) -> bool {
    let factor = f64::from(full.width()) / f64::from(level.width());
    let height_error = f64::from(full.height()) / factor - f64::from(level.height());
    factor > MIN_LEVEL_FACTOR && height_error.abs() <= LEVEL_HEIGHT_TOLERANCE
}

fn shows_same_image(level: &GrayImage, full: &GrayImage) -> bool {
    let (width, height) = (level.width().min(COMPARED_SIDE), level.height().min(COMPARED_SIDE));
    let [a, b] = [level, full].map(|image| {
        let values = thumbnail(image, width, height).into_raw();
        let values = nalgebra::DVector::from_vec(values).map(f64::from);
        values.add_scalar(-values.mean())
    });
    // A flat image has no correlation, and matches only another flat one.
    (a.norm() == 0.0) == (b.norm() == 0.0)
        && a.dot(&b) >= MIN_LEVEL_CORRELATION * a.norm() * b.norm()
}

fn get_frame_bytes(directory: &Ifd) -> u64 {
    let lengths = super::list_blocks(directory).into_iter().map(|block| block.end - block.start);
    lengths.fold(0, u64::saturating_add)
}

/// The length of a *truncated* stack, as tifffile and ImageJ write it: one directory, whose description
/// tells how many uncompressed frames follow each other.
fn count_frames(directory: &Ifd, directory_count: usize) -> Option<u64> {
    #[derive(serde::Deserialize)]
    struct Series {
        shape: Vec<u64>,
        truncated: bool,
    }
    let description = get_text(directory, DESCRIPTION)?.trim_end_matches('\0');
    if directory.compression() != UNCOMPRESSED {
        return None;
    }
    if description.starts_with("ImageJ") && directory_count == 1 {
        return description.lines().find_map(|line| line.strip_prefix("images=")?.parse().ok());
    }
    let series = serde_json::from_str::<Series>(description).ok().filter(|it| it.truncated)?;
    let value_count = series.shape.into_iter().try_fold(1, u64::checked_mul)?;
    let frame_shape = [directory.width(), directory.height(), directory.samples_per_pixel().into()];
    frame_shape.into_iter().map(u64::from).try_fold(value_count, u64::checked_div)
}
