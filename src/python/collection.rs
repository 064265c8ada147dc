//! Collections: building and changing them, and reading what they hold.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc::Receiver;

use numpy::ndarray::s;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use serde_json::json;

use super::hits::{self, Hits};
use super::model::Model;
use super::{Flat, Image, choice, job, photo, pictures, pixels, rows, similar};
use crate::collection::{Builder, Entry, Queries, Query};
use crate::photo::Source;
use crate::render::{self, SheetRow};
use crate::{Effort, KeypointModel, Position, Stride};

#[pyclass(frozen, module = "patchdex._native")]
pub(super) struct Collection(pub crate::Collection);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct BuildOptions {
    keypoint_model: Option<PathBuf>,
    stride: Option<u8>,
    pixels: bool,
    refine: bool,
    prune: bool,
    strict: bool,
    keep_old_files: bool,
    shard: (usize, usize),
    device: String,
    range: Option<(f64, f64)>,
    assigned: Option<HashSet<PathBuf>>,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    k: Option<usize>,
    radius: Option<u8>,
    effort: Option<u8>,
    rank: Option<String>,
    shortlist: Option<usize>,
    per_image: Option<usize>,
    only: Vec<String>,
    exclude: Vec<String>,
}

fn add_sources<'a>(
    mut builder: Builder<'a>,
    paths: &[PathBuf],
    pictures: Option<Receiver<Source>>,
) -> crate::Result<Builder<'a>> {
    if let Some(pictures) = pictures {
        builder = builder.add_pictures(pictures.into_iter());
    }
    paths.iter().try_fold(builder, Builder::add)
}

impl Collection {
    fn query_with(&self, settings: Settings) -> PyResult<Query<'_>> {
        let Settings { k, radius, effort, rank, shortlist, per_image, only, exclude } = settings;
        let effort = effort.map(Effort::new).transpose().map_err(crate::Error::from)?;
        let query = self
            .0
            .query()
            .k(k)
            .radius(radius)
            .effort(effort)
            .shortlist(shortlist)
            .per_image(per_image);
        Ok(query.rank(rank.as_deref().map(choice).transpose()?).filter(&only, &exclude)?)
    }
}

#[pymethods]
impl Collection {
    #[new]
    fn new(path: PathBuf, device: &str) -> PyResult<Self> {
        Ok(Self(crate::Collection::open(path)?.on(choice(device)?)?))
    }

    /// Builds or updates, and returns the summary as JSON.
    #[staticmethod]
    fn build(
        path: PathBuf,
        sources: Vec<PathBuf>,
        pictures: Option<Bound<'_, PyIterator>>,
        model: Option<&Model>,
        options: BuildOptions,
        listener: &Bound<'_, PyAny>,
    ) -> PyResult<String> {
        let device = choice(&options.device)?;
        let range = pictures::range(options.range)?;
        job::run_fed(listener.py(), Some(listener), pictures, |progress, pictures| {
            let builder = crate::Collection::builder(path)
                .model(model.map(|model| model.0.clone()))
                .keypoint_model(options.keypoint_model.map(KeypointModel::open).transpose()?)
                .stride(options.stride)
                .range(range)
                .device(device)
                .pixels(options.pixels)
                .refine(options.refine)
                .prune(options.prune)
                .strict(options.strict)
                .shard(options.shard.0, options.shard.1)
                .keep_old_files(options.keep_old_files)
                .assigned(options.assigned)
                .progress(progress);
            Ok(json!(add_sources(builder, &sources, pictures)?.run()?).to_string())
        })
    }

    /// A temporary collection, made as `like` was unless it has a `range` of its own.
    #[staticmethod]
    #[pyo3(signature = (sources, pictures, like, listener, range = None))]
    fn temporary(
        sources: Vec<PathBuf>,
        pictures: Option<Bound<'_, PyIterator>>,
        like: Option<&Self>,
        listener: &Bound<'_, PyAny>,
        range: Option<(f64, f64)>,
    ) -> PyResult<Self> {
        let range = pictures::range(range)?;
        job::run_fed(listener.py(), Some(listener), pictures, |progress, pictures| {
            let builder = crate::Collection::temporary()?
                .range(range)
                .inherit_settings(like.map(|like| &*like.0))?
                .progress(progress);
            Ok(Self(add_sources(builder, &sources, pictures)?.commit()?))
        })
    }

    /// The photos at `sources`, as a collection would name them.
    #[staticmethod]
    fn photos_at(py: Python<'_>, sources: Vec<PathBuf>, model: &Model) -> PyResult<Vec<OsString>> {
        let paths =
            job::run(py, None, |progress| crate::Collection::list(&sources, &model.0, progress))?;
        Ok(paths.into_iter().map(OsString::from).collect())
    }

    #[staticmethod]
    fn remove(py: Python<'_>, path: PathBuf, photos: Vec<PathBuf>) -> PyResult<usize> {
        job::run(py, None, |progress| crate::Collection::remove_with(path, &photos, progress))
    }

    /// Deletes the files that a build has kept.
    #[staticmethod]
    fn sweep(path: PathBuf) -> PyResult<()> {
        // Opening a writer deletes them.
        crate::index::Writer::open(path).map_err(crate::Error::from)?;
        Ok(())
    }

    #[staticmethod]
    fn compact(py: Python<'_>, path: PathBuf) -> PyResult<()> {
        job::run(py, None, |progress| crate::Collection::compact_with(path, progress))
    }

    #[staticmethod]
    fn merge(
        inputs: Vec<PathBuf>,
        output: PathBuf,
        partial: bool,
        listener: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        job::run(listener.py(), Some(listener), |progress| {
            if partial {
                crate::Collection::merge_partial(&inputs, output, progress)
            } else {
                crate::Collection::merge(&inputs, output, progress)
            }
        })
    }

    /// Its size as JSON, with the id that the next patch will get.
    fn info(&self) -> String {
        let mut info = json!(self.0.info());
        info["next_id"] = self.0.index().next_id().into();
        info.to_string()
    }

    fn model(&self) -> Model {
        Model(self.0.model().clone())
    }

    /// The path of each entry, as it is shown or else `whole`.
    fn names(&self, whole: bool) -> PyResult<Vec<OsString>> {
        let name = |entry: &Entry| if whole { entry.path() } else { self.0.name(entry) }.into();
        Ok(self.0.entries()?.iter().map(name).collect())
    }

    /// Whether some entries are arrays, and not photos.
    fn has_arrays(&self) -> bool {
        self.0.entry_count() as u64 > self.0.info().photos
    }

    /// The files that its builds did not read, as JSON.
    fn account(&self) -> PyResult<String> {
        Ok(json!(self.0.account()?).to_string())
    }

    /// The pixels of a picture, read as its photos were.
    fn read<'py>(&self, picture: &Bound<'py, PyAny>) -> PyResult<Image<'py>> {
        pixels(picture.py(), pictures::read(picture, self.0.range())?)
    }

    /// The patches of `image` at `positions`; without any, its tiles.
    fn cut<'py>(
        &self,
        image: PyReadonlyArray3<'py, u8>,
        positions: Option<Vec<(usize, usize)>>,
    ) -> PyResult<Flat<'py, u8>> {
        let model = self.0.model();
        let side = model.shape().side;
        let Some(positions) = positions else {
            let photo = photo(image.as_array())?;
            let tiles: Vec<Position> =
                photo.grid(model.shape(), model.tiling())?.positions(0).collect();
            return Ok(model.cut(&photo, &tiles)?.into_pyarray(image.py()));
        };
        // Only the patches are copied, since the image may be large.
        let view = image.as_array();
        let mut patches = Vec::new();
        let (height, width, _) = view.dim();
        for (x, y) in positions {
            if x.saturating_add(side) > width || y.saturating_add(side) > height {
                let problem = format!(
                    "{side}×{side} pixels at {x},{y} do not fit in a photo of {width}×{height}"
                );
                return Err(PyValueError::new_err(problem));
            }
            let patch = photo(view.slice(s![y..y + side, x..x + side, ..]))?;
            patches.extend(model.cut(&patch, &[Position::default()])?);
        }
        Ok(patches.into_pyarray(image.py()))
    }

    /// The hits of the rows of `array`, which are `patches` or else codes.
    fn query<'py>(
        &self,
        array: PyReadonlyArray2<'py, u8>,
        patches: bool,
        settings: Settings,
    ) -> PyResult<Hits<'py>> {
        hits::search(array.py(), &self.0, self.query_with(settings)?, rows(&array)?, patches)
    }

    /// The contact sheet of a few queries.
    fn sheet<'py>(
        &self,
        array: PyReadonlyArray2<'py, u8>,
        patches: bool,
        settings: Settings,
    ) -> PyResult<Image<'py>> {
        let query = self.query_with(settings)?;
        let values = rows(&array)?;
        let model = self.0.model();
        let sheet = job::run(array.py(), None, |_| {
            let queries = Queries::of_rows(values, patches);
            let no_limit = usize::MAX / model.shape().values();
            let mut rows = SheetRow::of_queries(model, &queries, no_limit)?;
            query.stream(&queries, |batch| {
                for hit in batch.into_iter().flatten() {
                    rows[hit.query].hits.push(hit);
                }
                Ok(())
            })?;
            render::contact_sheet(&self.0, &rows)
        })?;
        pixels(array.py(), sheet)
    }

    fn decode<'py>(&self, py: Python<'py>, path: PathBuf) -> PyResult<Image<'py>> {
        pixels(py, job::run(py, None, |progress| self.0.decode(self.0.find(&path)?, progress))?)
    }

    /// A photo's pixels, and whether they are its own.
    fn pixels<'py>(&self, py: Python<'py>, path: PathBuf) -> PyResult<(Image<'py>, bool)> {
        let found = job::run(py, None, |progress| self.0.pixels(self.0.find(&path)?, progress))?;
        Ok((pixels(py, found.photo)?, found.is_original))
    }

    /// The values of some patches, and whether each has its own.
    fn patches<'py>(
        &self,
        ids: PyReadonlyArray1<'py, u64>,
        margin: usize,
    ) -> PyResult<(Flat<'py, u8>, Flat<'py, bool>)> {
        let py = ids.py();
        let ids = ids.as_slice()?;
        let found = job::run(py, None, |progress| self.0.patches(ids, margin, progress))?;
        Ok((found.values.into_pyarray(py), found.is_original.into_pyarray(py)))
    }

    fn codes<'py>(&self, ids: PyReadonlyArray1<'py, u64>) -> PyResult<Flat<'py, u8>> {
        let py = ids.py();
        let ids = ids.as_slice()?;
        Ok(bytemuck::cast_vec(py.detach(|| self.0.codes_of(ids))?).into_pyarray(py))
    }

    fn field<'py>(
        &self,
        image: &Bound<'py, PyAny>,
        stride: Stride,
        settings: Settings,
        paint: bool,
    ) -> PyResult<similar::Field<'py>> {
        let photo = pictures::read(image, self.0.range())?;
        similar::field(image.py(), &self.0, self.query_with(settings)?, &photo, stride, paint)
    }

    fn similar<'py>(
        &self,
        image: &Bound<'py, PyAny>,
        area: Option<[u32; 4]>,
        mask: Option<PyReadonlyArray2<'py, u8>>,
        settings: Settings,
        draw: bool,
    ) -> PyResult<similar::Lookalikes<'py>> {
        let mut region = pictures::read(image, self.0.range())?;
        if let Some(mask) = mask {
            // `masked` checks only the length, so a mask of another width is given as an empty one.
            let has_its_width = mask.as_array().ncols() == region.width() as usize;
            region = region.masked(if has_its_width { rows(&mask)? } else { &[] })?;
        }
        if let Some([x, y, width, height]) = area {
            region = region.crop(Position { x, y }, width, height)?;
        }
        similar::lookalikes(image.py(), &self.0, self.query_with(settings)?, region, draw)
    }

    fn locate(
        &self,
        image: &Bound<'_, PyAny>,
        name: PathBuf,
        draw: bool,
    ) -> PyResult<similar::Location> {
        let crop = pictures::read(image, self.0.range())?;
        similar::locate(image.py(), &self.0, &crop, &name, draw)
    }
}
