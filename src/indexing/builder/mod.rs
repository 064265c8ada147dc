//! Building a collection, or bringing one up to date: the settings of a build, and its summary.

mod begin;
mod plan;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::codes::Array;
use crate::photo::{Counts, Finder, Source, ValueRange, find_containing_file};
use crate::snapshot::Snapshot;
use crate::snapshot::shards::ShardSpec;
use crate::support::files::create_temporary_directory;
use crate::support::macros::{define_setters, impl_debug};
use crate::support::paths;
use crate::support::temporary::TemporaryDirectory;
use crate::{Dataset, Device, KeypointModel, Model, Photo, Progress, Result};

/// The settings of a build. Those left alone are the existing collection's, or else the defaults.
#[must_use]
pub struct Builder<'a> {
    path: PathBuf,
    /// The directory at that path, if the collection is temporary.
    temporary_directory: Option<TemporaryDirectory>,
    /// The paths that were added one by one, and so are known to exist.
    roots: Vec<PathBuf>,
    /// The paths from lists, which may be missing.
    listed: Vec<PathBuf>,
    pictures: Option<Box<dyn Iterator<Item = Source> + Send + 'a>>,
    range: Option<ValueRange>,
    finder: Finder,
    model: Option<Model>,
    keypoint_model: Option<KeypointModel>,
    stride: Option<u8>,
    pixels: bool,
    refine: bool,
    hnsw: bool,
    prune: bool,
    strict: bool,
    keep_old_files: bool,
    shard: ShardSpec,
    assigned: Option<HashSet<PathBuf>>,
    max_pixels: u64,
    device: Device,
    progress: &'a dyn Progress,
}

impl_debug!(Builder<'_> { path, roots, shard });

/// What a build did.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Summary {
    /// The photos and arrays that were encoded.
    pub encoded: u64,
    /// Their patches.
    pub added_patches: u64,
    /// Those that were up to date already.
    pub unchanged: u64,
    /// Those of them that were found under another name.
    pub moved: u64,
    /// Those that were dropped because their files are gone.
    pub pruned: u64,
    /// How many could not be read, for each [cause](crate::photo::Fault::cause).
    pub skipped: Counts,
    /// How many files were not taken for photos, for each [kind](crate::photo::SkipReport::passed_over).
    pub passed_over: Counts,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(path: &Path) -> Self {
        Self {
            path: path.into(),
            temporary_directory: None,
            pictures: None,
            range: None,
            roots: Vec::new(),
            listed: Vec::new(),
            finder: Finder::default(),
            model: None,
            keypoint_model: None,
            stride: None,
            pixels: false,
            refine: false,
            hnsw: false,
            prune: false,
            strict: false,
            keep_old_files: false,
            shard: ShardSpec::UNSHARDED,
            assigned: None,
            max_pixels: Photo::MAX_PIXELS,
            device: Device::Auto,
            progress: &(),
        }
    }

    pub(crate) fn temporary() -> Result<Self> {
        let directory = create_temporary_directory()?;
        Ok(Self {
            path: directory.path().into(),
            temporary_directory: Some(directory),
            ..Self::new(Path::new(""))
        })
    }

    define_setters! {
        /// The values that are black and white in every deep image; by default each has its own.
        range: impl Into<Option<ValueRange>>,
        /// The model; `search` by default.
        model: impl Into<Option<Model>>,
        /// The model of the keypoint codes, by which regions are found; the bundled one by default.
        keypoint_model: impl Into<Option<KeypointModel>>,
        /// The step between patches; their side by default.
        stride: impl Into<Option<u8>>,
        /// Whether to keep the pixels, so that hits can be ranked by true distance.
        pixels: bool,
        /// Whether to keep a refinement code with each patch. An existing collection gains them.
        refine: bool,
        /// Whether to keep HNSW graphs too.
        hnsw: bool,
        /// Whether to drop the photos below the added paths whose files are gone.
        prune: bool,
        /// Whether a photo that cannot be read ends the build, instead of being skipped.
        strict: bool,
        /// Whether to [keep the files](patchdex_index::Writer::keep_old_files) that readers may still have.
        keep_old_files: bool,
        /// Takes these photos as its [shard](Self::shard), in place of a run of the listing. The paths
        /// are those of [`Collection::list`](crate::Collection::list).
        assigned: impl Into<Option<HashSet<PathBuf>>>,
        /// The most pixels that a photo may have.
        max_pixels: u64,
        /// Where to encode.
        device: Device,
        /// Where to report. If it cancels, the photos so far are committed first.
        progress: &'a dyn Progress,
    }

    /// Adds a photo, a directory or archive of photos, or a `.npy` file. It must exist.
    #[expect(clippy::should_implement_trait, reason = "it adds a path; it is no arithmetic")]
    pub fn add(mut self, path: impl AsRef<Path>) -> Result<Self> {
        let root = paths::absolute(path.as_ref())?;
        if !root.exists() && find_containing_file(&root).is_none() {
            // It may still be a member of an archive. If not, this gives the error.
            self.finder.at(path.as_ref())?;
        }
        self.roots.push(root);
        Ok(self)
    }

    /// Adds paths from a list. One that does not exist counts as a photo that cannot be read.
    pub fn add_listed(mut self, paths: &[PathBuf]) -> Result<Self> {
        for path in paths {
            self.listed.push(paths::absolute(path)?);
        }
        Ok(self)
    }

    /// Adds pictures that [have no files](Source::in_memory), after all paths. They are taken as they
    /// are encoded, so there may be any number. One replaces any that has its name.
    pub fn add_pictures(self, pictures: impl Iterator<Item = Source> + Send + 'a) -> Self {
        Self { pictures: Some(Box::new(pictures)), ..self }
    }

    /// Takes the keypoint model of `template`, and its range unless one is set, so that the two
    /// collections can be compared.
    pub(crate) fn inherit_settings(self, template: Option<&Snapshot>) -> Result<Self> {
        let keypoint_model = template.map(Snapshot::keypoint_model).transpose()?;
        Ok(Self {
            keypoint_model,
            range: self.range.or(template.and_then(Snapshot::range)),
            ..self
        })
    }

    /// Builds only shard number `index` of `count`, counted from 0.
    pub fn shard(self, index: usize, count: usize) -> Self {
        Self { shard: ShardSpec { number: index, count }, ..self }
    }

    /// Builds the collection and opens its last commit.
    pub(crate) fn build_snapshot(mut self) -> Result<Snapshot> {
        self.build()?;
        let snapshot = Snapshot::open(self.path)?;
        let Some(directory) = self.temporary_directory else { return Ok(snapshot) };
        let root = self.roots.pop().filter(|_| self.roots.is_empty());
        Ok(snapshot.into_temporary(directory, root))
    }

    /// Builds the collection and tells what was done.
    pub fn run(mut self) -> Result<Summary> {
        self.build()
    }
}

/// The absolute paths of the images at `paths`, without the arrays of patches or codes for `model`.
pub(crate) fn list_images(
    paths: &[PathBuf],
    model: &Model,
    progress: &dyn Progress,
) -> Result<Vec<PathBuf>> {
    let roots = paths.iter().filter(|path| !Array::is_at(path, model.shape()));
    let roots = roots.map(|path| paths::absolute(path)).collect::<Result<Vec<_>>>()?;
    let dataset = Dataset::gather(&roots, &[], progress)?;
    Ok(dataset.sources.into_iter().map(|source| source.path).collect())
}
