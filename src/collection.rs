//! The entry point: an index of codes that records which photo each came from.
//!
//! [`Collection`] only delegates: to its [`Snapshot`] for reading, to a [`Builder`] for writing, and to
//! a [`Query`] for searching.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use crate::audit::{self, Overlap};
use crate::index::Index;
pub use crate::indexing::{Builder, Summary};
use crate::region::{self, Comparison, Location};
pub use crate::search::{Field, Hit, Lookalike, Queries, Query, Ranking};
use crate::snapshot::shards::Gaps;
pub use crate::snapshot::{Content, Entry, FileState, Info, Patches, Pixels, Snapshot};
use crate::{Device, Model, Photo, Progress, Result, indexing, search};

/// An index of photos as it was at one commit, with its model. It has the methods of its [`Snapshot`].
#[derive(Debug)]
pub struct Collection(Snapshot);

impl Deref for Collection {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.0
    }
}

/// The model of the index at `path`, or else the bundled model or model file that `path` names.
pub(crate) fn load_model(path: &Path) -> Result<Model> {
    if Index::exists(path) { Ok(Snapshot::open(path)?.model) } else { Model::open(path) }
}

impl Builder<'_> {
    /// Builds the collection and opens it.
    pub fn commit(self) -> Result<Collection> {
        self.build_snapshot().map(Collection)
    }
}

impl Collection {
    /// Opens the collection at `path`. This reads neither its codes nor its entries.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Snapshot::open(path).map(Self)
    }

    /// The collection, encoding and searching on `device` from now on. A GPU serves exact searches for
    /// up to 128 hits with no limit per image; the CPU serves the rest.
    pub fn on(self, device: Device) -> Result<Self> {
        self.0.with_device(device).map(Self)
    }

    /// Begins to build the collection at `path`, or to bring it up to date.
    pub fn builder<'a>(path: impl AsRef<Path>) -> Builder<'a> {
        Builder::new(path.as_ref())
    }

    /// Begins to build a collection in a temporary directory, which is deleted when it is dropped.
    pub fn temporary<'a>() -> Result<Builder<'a>> {
        Builder::temporary()
    }

    /// The photos at `paths`, as a collection would name them. Arrays of patches or codes are left out.
    pub fn list(paths: &[PathBuf], model: &Model, progress: &dyn Progress) -> Result<Vec<PathBuf>> {
        indexing::list_images(paths, model, progress)
    }

    /// Removes from the collection at `index` each photo or array at or below one of `paths`, and
    /// returns their count. If a path names none, nothing is removed. No photo's file is modified.
    pub fn remove(index: impl AsRef<Path>, paths: &[PathBuf]) -> Result<usize> {
        Self::remove_with(index, paths, &())
    }

    /// [`remove`](Self::remove), reporting to `progress`.
    pub fn remove_with(
        index: impl AsRef<Path>,
        paths: &[PathBuf],
        progress: &dyn Progress,
    ) -> Result<usize> {
        indexing::remove_entries(index.as_ref(), paths, progress)
    }

    /// Rewrites the collection at `index` into the fewest segments, without its removed entries.
    pub fn compact(index: impl AsRef<Path>) -> Result<()> {
        Self::compact_with(index, &())
    }

    /// [`compact`](Self::compact), reporting to `progress`.
    pub fn compact_with(index: impl AsRef<Path>, progress: &dyn Progress) -> Result<()> {
        indexing::compact(index.as_ref(), progress)
    }

    /// Drops the HNSW graphs of the collection at `index`, which keeps none from then on.
    pub fn drop_hnsw(index: impl AsRef<Path>, progress: &dyn Progress) -> Result<()> {
        indexing::drop_hnsw(index.as_ref(), progress)
    }

    /// Joins the collections at `inputs` into a new one at `output`, numbering their ids consecutively.
    /// A photo that several of them have is kept from the last. Every shard of a listing must be there.
    pub fn merge(
        inputs: &[PathBuf],
        output: impl AsRef<Path>,
        progress: &dyn Progress,
    ) -> Result<()> {
        indexing::merge(inputs, output.as_ref(), Gaps::Forbidden, progress)
    }

    /// [`merge`](Self::merge) for only some of the shards, to be merged with the rest later.
    pub fn merge_partial(
        inputs: &[PathBuf],
        output: impl AsRef<Path>,
        progress: &dyn Progress,
    ) -> Result<()> {
        indexing::merge(inputs, output.as_ref(), Gaps::Allowed, progress)
    }

    /// Begins a search for the patches nearest to `queries`.
    pub fn nearest<'a>(&'a self, queries: impl Into<Queries<'a>>) -> Query<'a, Queries<'a>> {
        Query::new(self, queries.into())
    }

    /// Begins the settings of a search, for patches, a field or a region that is given later.
    pub fn query(&self) -> Query<'_> {
        Query::new(self, ())
    }

    /// The image of `field`, painted from its hits: each pixel is the mean of all that cover it.
    pub fn rebuild(&self, field: &Field, progress: &dyn Progress) -> Result<Photo> {
        search::rebuild_image(self, field, progress)
    }

    /// Finds every position of `crop`, at any angle, size, tone or view. Its transparent pixels are
    /// ignored. The photos' files are used if they exist, and are not required.
    pub fn locate(&self, crop: &Photo) -> Result<Location<'_>> {
        self.locate_with(crop, &())
    }

    /// [`locate`](Self::locate), until `progress` cancels.
    pub fn locate_with(&self, crop: &Photo, progress: &dyn Progress) -> Result<Location<'_>> {
        region::locate_crop(self, crop, progress)
    }

    /// Loads the keypoints, before several threads call [`locate`](Self::locate). An index of format
    /// version 1 has none, and computing them takes about as long as indexing did.
    pub fn prepare_regions(&self, progress: &dyn Progress) -> Result<()> {
        self.features(progress).map(drop)
    }

    /// Finds the photos of `other` that share a region with one of this collection, or with `None`
    /// those that share one among themselves: at any angle, size, tone or view. Photos are read from
    /// their files, or else decoded. It fails if a file has changed since it was indexed.
    pub fn overlap<'a>(
        &'a self,
        other: Option<&'a Self>,
        options: Comparison,
        progress: &dyn Progress,
    ) -> Result<Overlap<'a>> {
        let sets: Vec<&Snapshot> = [self].into_iter().chain(other).map(Deref::deref).collect();
        audit::find_overlap(&sets, &options.into(), progress)
    }
}
