//! The indexed side of a comparison: a photo's grey pixels, from its file or decoded from its codes.

use std::sync::Arc;

use image::GrayImage;
use quick_cache::Weighter;
use quick_cache::sync::{Cache, DefaultLifecycle};

use super::view::View;
use crate::keypoint::Plane;
use crate::photo::{Position, Rect};
use crate::snapshot::Snapshot;
use crate::{Photo, Result};

/// The views that one job keeps in memory, in bytes.
const CACHE_BYTES: u64 = 128 << 20;
/// The thumbnails that it keeps, and the shortest that the longer side of one is, in pixels.
const CACHED_THUMBNAIL_COUNT: usize = 2048;
const MIN_THUMBNAIL_SIDE: u32 = 96;
/// Rebuilding a pixel from codes takes about as long as reading this many from a file.
const DECODING_COST: u64 = 16;
/// A photo of up to this many pixels is read whole, however small a part of it is needed.
const QUICKLY_READ: u64 = 1_000_000;
/// The bytes that each cached photo counts for beside its pixels, so that a missing one is not free.
const ENTRY_BYTES: u64 = 64;

/// The grey pixels of a photo, or of a window of it.
#[derive(Clone)]
pub(super) struct Source {
    grey: Arc<GrayImage>,
    /// Where the pixels lie in the photo.
    pub window: Rect,
    /// All of the photo.
    pub frame: Rect,
    /// Whether the pixels were decoded from codes.
    pub is_rebuilt: bool,
}

impl Source {
    pub fn whole(grey: Arc<GrayImage>) -> Self {
        let frame = Rect::of_size(grey.dimensions());
        Self { grey, window: frame, frame, is_rebuilt: false }
    }

    /// The photo's `area`, which must lie in the window, shrunk by `2^octave`.
    pub fn plane(&self, area: Rect, octave: u32) -> Plane {
        let Rect { x, y, .. } = self.window;
        let within = Rect { x: area.x - x, y: area.y - y, ..area };
        Plane::new(&self.grey, within, octave).moved([x as f32, y as f32])
    }
}

/// Where a cached photo came from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    File,
    Codes,
}

/// A cached photo; `None` if its file is gone or has changed.
type Cached = Option<Arc<View>>;

/// An image that is reduced by `2^octave`.
pub(super) struct Thumbnail {
    pub grey: GrayImage,
    pub octave: u32,
}

#[derive(Clone)]
struct Bytes;

impl Weighter<(usize, Origin), Cached> for Bytes {
    fn weight(&self, _: &(usize, Origin), view: &Cached) -> u64 {
        ENTRY_BYTES + view.as_ref().map_or(0, |view| view.count_bytes() as u64)
    }
}

/// Reads a collection's photos for comparing: their true pixels if they can be had, or else their
/// reconstruction. It keeps the recent ones.
pub(super) struct Sources<'a> {
    snapshot: &'a Snapshot,
    cache: Cache<(usize, Origin), Cached, Bytes>,
    thumbnails: Cache<usize, Arc<Thumbnail>>,
}

impl<'a> Sources<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        // One shard, since a photo must fit in its shard.
        let mut options = quick_cache::OptionsBuilder::new();
        let options = options.shards(1).estimated_items_capacity(1024).weight_capacity(CACHE_BYTES);
        let options = options.build().expect("both capacities are set");
        let lifecycle = DefaultLifecycle::default();
        let cache = Cache::with_options(options, Bytes, Default::default(), lifecycle);
        Self { snapshot, cache, thumbnails: Cache::new(CACHED_THUMBNAIL_COUNT) }
    }

    /// The cached photo, or else what `read` gives.
    ///
    /// Waiting for another thread that reads the same photo could deadlock rayon's pool, so both read.
    fn cached(
        &self,
        key: (usize, Origin),
        read: impl FnOnce() -> Result<Option<Photo>>,
    ) -> Result<Cached> {
        if let Some(known) = self.cache.get(&key) {
            return Ok(known);
        }
        let view = read()?.map(|photo| Arc::new(View::from_photo(&photo, key.1 == Origin::Codes)));
        self.cache.insert(key, view.clone());
        Ok(view)
    }

    fn original(&self, entry: usize) -> Result<Cached> {
        let photo = self.snapshot.entry(entry);
        self.cached((entry, Origin::File), || Ok(self.snapshot.original(photo)))
    }

    pub fn frame(&self, entry: usize) -> Rect {
        Rect::of_size(self.snapshot.entry(entry).size())
    }

    /// All of an image.
    pub fn load_view(&self, entry: usize) -> Result<Arc<View>> {
        if let Some(view) = self.original(entry)? {
            return Ok(view);
        }
        let decode = || self.snapshot.decode(self.snapshot.entry(entry), &()).map(Some);
        Ok(self.cached((entry, Origin::Codes), decode)?.expect("decoding gives an image"))
    }

    pub fn grey(&self, entry: usize) -> Result<Arc<GrayImage>> {
        Ok(self.load_view(entry)?.grey.clone())
    }

    /// A thumbnail, which stays in memory longer than the image's view.
    pub fn load_thumbnail(&self, entry: usize) -> Result<Arc<Thumbnail>> {
        if let Some(thumbnail) = self.thumbnails.get(&entry) {
            return Ok(thumbnail);
        }
        let frame = self.frame(entry);
        let octave = (frame.width.max(frame.height) / MIN_THUMBNAIL_SIDE).max(1).ilog2();
        let grey = Plane::new(&*self.grey(entry)?, frame, octave).to_grey();
        let thumbnail = Arc::new(Thumbnail { grey, octave });
        self.thumbnails.insert(entry, thumbnail.clone());
        Ok(thumbnail)
    }

    /// All of a photo in colour. Its grey pixels are kept for later.
    pub fn photo(&self, entry: usize) -> Result<(Photo, Arc<GrayImage>)> {
        let stored = self.snapshot.entry(entry);
        let (photo, origin) = match self.snapshot.original(stored) {
            Some(photo) => (photo, Origin::File),
            None => (self.snapshot.decode(stored, &())?, Origin::Codes),
        };
        let view = Arc::new(View::from_photo(&photo, origin == Origin::Codes));
        self.cache.insert((entry, origin), Some(view.clone()));
        Ok((photo, view.grey.clone()))
    }

    /// At least the `area` of a photo, which must not be empty, in whichever way is quickest.
    pub fn around(&self, entry: usize, area: Rect) -> Result<Source> {
        let stored = self.snapshot.entry(entry);
        if 2 * area.area() > stored.pixels() {
            let view = self.load_view(entry)?;
            return Ok(Source { is_rebuilt: view.is_rebuilt, ..Source::whole(view.grey.clone()) });
        }
        // Patches that lie far apart leave gaps that only the file can fill.
        let is_sparse = self.snapshot.stride() > self.snapshot.model().tiling();
        let is_file_quicker = stored.pixels() <= QUICKLY_READ.max(DECODING_COST * area.area());
        if (is_sparse || is_file_quicker)
            && let Some(view) = self.original(entry)?
        {
            return Ok(Source::whole(view.grey.clone()));
        }
        let (part, Position { x, y }) = self.snapshot.decode_area(stored, area)?;
        let window = Rect { x, y, width: part.width(), height: part.height() };
        Ok(Source { grey: part.grey().into(), window, frame: self.frame(entry), is_rebuilt: true })
    }
}
