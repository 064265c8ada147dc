//! A cache of what was unpacked from containers: batches of rows, and compressed members of zip files.
//! Photos are read in order, so a few entries are enough, and memory does not grow with a dataset.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, UnitWeighter};

use crate::photo::Fault;

/// The parts that are kept, of all containers together.
const CACHED_PARTS: usize = 4;

/// A failure is kept too, so that a damaged part is not unpacked again for each photo in it.
type Unpacked = Result<Arc<[Bytes]>, Fault>;

/// By default, the cache reserves nearly all its room for entries that were used often. Here those are
/// the finished ones, and they would push out the parts that threads are reading. So only one entry is
/// *hot*, the others leave in the order in which they came, and evicted keys are forgotten.
static CACHE: LazyLock<Cache<(ContainerId, usize), Unpacked>> = LazyLock::new(|| {
    let options = OptionsBuilder::new()
        .shards(1)
        .weight_capacity(CACHED_PARTS as u64)
        .hot_allocation(1.0 / CACHED_PARTS as f64)
        .ghost_allocation(0.0)
        .build()
        .expect("the capacity is set");
    Cache::with_options(options, UnitWeighter, Default::default(), DefaultLifecycle::default())
});

/// A number that no other container has.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::photo) struct ContainerId(u64);

impl ContainerId {
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// Part number `part` of a `container`. One thread unpacks it, and others that need it wait.
pub(super) fn get(
    container: ContainerId,
    part: usize,
    unpack: impl FnOnce() -> Result<Vec<Bytes>, Fault>,
) -> Unpacked {
    let load = || Ok::<_, Infallible>(unpack().map(Arc::from));
    let Ok(unpacked) = CACHE.get_or_insert_with(&(container, part), load);
    unpacked
}

/// Like [`get`], but finding the part does not count towards making it hot. That leaves the hot entry to
/// the zip member that a Parquet file may be, which each of its batches needs again.
pub(super) fn get_batch(
    column: ContainerId,
    batch: usize,
    unpack: impl FnOnce() -> Result<Vec<Bytes>, Fault>,
) -> Unpacked {
    CACHE.peek(&(column, batch)).unwrap_or_else(|| get(column, batch, unpack))
}
