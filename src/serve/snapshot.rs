//! The index as of its last commit, with the photos that were looked at lately.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};

use super::groups::Groups;
use crate::audit::AuditOptions;
use crate::collection::{Entry, Pixels};
use crate::index::Id;
use crate::photo::nanoseconds;
use crate::support::sync::lock;
use crate::{Collection, Progress, Result};

/// How often the index is checked for a new commit.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// The bytes of decoded photos that are kept, and their number.
const CACHE_BYTES: u64 = 256 << 20;
const CACHE_PHOTOS: u64 = 256;

/// The latest snapshot of an index.
pub(super) struct Latest(Mutex<Checked>);

struct Checked {
    snapshot: Arc<Snapshot>,
    /// When it was last known to be the latest.
    at: Instant,
}

impl Latest {
    pub fn open(index: &Path, audit_options: AuditOptions) -> Result<Self> {
        Ok(Self(Mutex::new(Checked {
            at: Instant::now(),
            snapshot: Snapshot::open(index, audit_options)?,
        })))
    }

    pub fn get(&self) -> Result<Arc<Snapshot>> {
        let mut checked = lock(&self.0);
        if checked.at.elapsed() > CHECK_INTERVAL {
            let index = checked.snapshot.collection.index();
            if !index.is_current()? {
                let next = Snapshot::open(index.path(), checked.snapshot.audit_options.clone())?;
                checked.snapshot.groups.is_outdated.store(true, Relaxed);
                checked.snapshot = next;
            }
            checked.at = Instant::now();
        }
        Ok(checked.snapshot.clone())
    }
}

pub(super) struct Snapshot {
    pub collection: Collection,
    /// The photos in order of name.
    pub listing: Vec<Listed>,
    pub groups: Groups,
    pub audit_options: AuditOptions,
    /// It differs for each snapshot, of any server.
    pub version: String,
    recent: Cache<PhotoKey, Arc<Pixels>, PixelBytes>,
}

pub(super) struct Listed {
    pub entry: usize,
    pub lowercase_name: String,
}

/// A photo's pixels come from its file only while that is current, so the key has the file's state.
#[derive(Clone, PartialEq, Eq, Hash)]
struct PhotoKey {
    id: Id,
    file_state: &'static str,
}

#[derive(Clone)]
struct PixelBytes;

impl Weighter<PhotoKey, Arc<Pixels>> for PixelBytes {
    /// The least weight bounds the number of photos. The greatest lets one photo of any size be kept:
    /// the cache refuses what would fill it, and each click would then decode that photo again.
    fn weight(&self, _: &PhotoKey, pixels: &Arc<Pixels>) -> u64 {
        let bytes = pixels.photo.image().len() as u64;
        bytes.clamp(CACHE_BYTES / CACHE_PHOTOS, CACHE_BYTES / 10 * 9)
    }
}

impl Snapshot {
    fn open(index: &Path, audit_options: AuditOptions) -> Result<Arc<Self>> {
        let collection = Collection::open(index)?;
        let mut listing = Vec::new();
        for (number, entry) in collection.entries()?.iter().enumerate() {
            let is_photo = entry.grid().is_some();
            if is_photo {
                let lowercase_name = collection.name(entry).to_string_lossy().to_lowercase();
                listing.push(Listed { entry: number, lowercase_name });
            }
        }
        listing.sort_by(|a, b| a.lowercase_name.cmp(&b.lowercase_name));

        // One shard, since a photo must fit in its shard.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(CACHE_PHOTOS as usize)
            .weight_capacity(CACHE_BYTES)
            .build()
            .expect("both capacities are set");
        let lifecycle = DefaultLifecycle::default();
        Ok(Arc::new(Self {
            collection,
            listing,
            groups: Groups::default(),
            audit_options,
            version: nanoseconds(Some(SystemTime::now())).to_string(),
            recent: Cache::with_options(options, PixelBytes, Default::default(), lifecycle),
        }))
    }

    pub fn pixels(&self, entry: &Entry, client: &dyn Progress) -> Result<Arc<Pixels>> {
        let file_state = self.collection.file_state(entry).name();
        let key = PhotoKey { id: entry.ids.start, file_state };
        self.recent.get_or_insert_with(&key, || self.collection.pixels(entry, client).map(Arc::new))
    }
}
