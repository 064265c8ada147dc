//! `patchdex query`

mod answers;
mod pictures;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rand::RngExt;

use self::answers::Answers;
use super::Context;
use super::inputs::{Limit, check_output, open_index};
use crate::cli::usage::UsageError;
use crate::codes::Array;
use crate::collection::{Query, Ranking};
use crate::error::ensure;
use crate::photo::Rect;
use crate::support::files;
use crate::support::random::stream;
use crate::{
    Collection, Dataset, Device, Effort, Engine, Photo, Position, Progress, Result, Stride,
};

/// Find the indexed patches nearest to patches of a photo, or to patches or codes in a file
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  patchdex query photos.pdx cat.jpg --at 120,80 --sheet nearest.png\n  \
                        patchdex query photos.pdx cat.jpg --box 120,80,48,48 --per-image 1\n  \
                        patchdex query photos.pdx patches.npy -k 100 --effort 5 --format csv"
)]
pub(super) struct Args {
    /// The index's directory
    index: PathBuf,
    /// A photo, a directory or archive of photos, or a .npy file of uint8 patches or codes
    input: PathBuf,
    /// Query the patch whose top-left pixel is here; may be repeated [default: every tile]
    #[arg(long, value_name = "X,Y")]
    at: Vec<Position>,
    /// Find the regions that look like this one of the photo, of any size; may be repeated
    #[arg(long = "box", value_name = "X,Y,WIDTH,HEIGHT", conflicts_with_all = ["at", "random", "radius", "rank", "shortlist", "engine"])]
    boxes: Vec<Rect>,
    /// Paint the photo from the nearest patches of all its own
    #[arg(long, value_name = "OUT.png", conflicts_with_all = ["at", "random", "radius", "boxes", "sheet"])]
    rebuild: Option<PathBuf>,
    /// The step between the patches of --rebuild [default: their side]
    #[arg(long, value_name = "N", requires = "rebuild")]
    stride: Option<Stride>,
    /// Query N random patches of each photo, or N random rows of a .npy file
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    random: Option<u32>,
    /// The seed of --random
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[arg(short, help = k_help())]
    k: Option<NonZeroUsize>,
    /// Only hits that differ in R bits or fewer
    #[arg(long, value_name = "R", value_parser = clap::value_parser!(u8).range(0..=96))]
    radius: Option<u8>,
    /// Search approximately, from 1 (fastest) to 9 (most thorough) [default: exact, but 8 by sketches and 2 for --box]
    #[arg(long, value_name = "1-9", value_parser = clap::value_parser!(u8).range(1..=9))]
    effort: Option<u8>,
    /// What answers: the tree, a scan of every code, or the graph of `index --hnsw`
    #[arg(long, default_value = "tree", value_parser = PossibleValuesParser::new(["tree", "scan", "hnsw"]).map(|name| engine(&name)))]
    engine: Engine,
    /// What to order hits by [default: pixels if the index and the input have them, or else decoded with `index --refine`]
    #[arg(long, value_enum)]
    rank: Option<Ranking>,
    /// Rank the N nearest codes; for --rank pixels, in place of the nearest sketches [default: 1000]
    #[arg(long, value_name = "N")]
    shortlist: Option<NonZeroUsize>,
    /// At most N hits from one photo
    #[arg(long, value_name = "N")]
    per_image: Option<NonZeroUsize>,
    /// Look only in photos whose path, its end or a directory on it matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Leave out the photos that match; may be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Draw the first queries and their hits, enlarged
    #[arg(long, value_name = "OUT.png")]
    sheet: Option<PathBuf>,
    #[command(flatten)]
    limit: Limit,
}

fn k_help() -> String {
    format!("The hits for each query [default: {}, or all within --radius]", Query::DEFAULT_K)
}

fn engine(name: &str) -> Engine {
    match name {
        "scan" => Engine::Scan,
        "hnsw" => Engine::Hnsw,
        _ => Engine::Tree,
    }
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let collection =
            open_index(&self.index, std::slice::from_ref(&self.input))?.on(context.device)?;
        let query = self.settings(&collection)?.progress(&context.console);
        for picture in self.sheet.iter().chain(&self.rebuild) {
            Photo::format_of(picture)?;
            let indexed = collection.entries()?.iter().map(|entry| entry.path());
            files::check_output(picture, indexed.chain([&*self.input]))?;
        }
        context.check_device("query --box", self.boxes.is_empty())?;
        if context.device == Device::Cuda && !query.runs_on_gpu(self.has_pixels(&collection)?)? {
            context.console.warn("the GPU only encodes: it searches for up to 128 exact hits by code, with no limit per image");
        }
        if !self.boxes.is_empty() || self.rebuild.is_some() {
            self.query_picture(&collection, &query, context)
        } else if Array::is_at(&self.input, collection.model().shape()) {
            self.query_array(&collection, query, context)
        } else {
            self.query_photos(&collection, query, context)
        }
    }

    /// Answers `--rebuild` or `--box`.
    fn query_picture(
        &self,
        collection: &Collection,
        query: &Query,
        context: &Context,
    ) -> Result<()> {
        let photo = self.limit.for_queries(collection).photo(&self.input)?;
        if let Some(output) = &self.rebuild {
            let stride = self.stride.unwrap_or(collection.model().tiling());
            return pictures::rebuild(collection, query, &photo, stride, output, context);
        }
        pictures::similar(collection, query, &photo, &self.boxes, self.sheet.as_deref(), context)
    }

    fn query_array(&self, collection: &Collection, query: Query, context: &Context) -> Result<()> {
        let array = Array::open_for(&self.input, collection.model())?;
        context.console.stage("Searching", 0);
        let mut answers =
            Answers::new(collection, query, array.has_pixels(), self.sheet.as_deref(), context)?;
        self.ask_rows(&array, &mut answers)?;
        answers.finish()
    }

    fn query_photos(&self, collection: &Collection, query: Query, context: &Context) -> Result<()> {
        let dataset =
            self.limit.for_queries(collection).dataset([&self.input], &context.console)?;
        if let Some(sheet) = &self.sheet {
            check_output(sheet, &dataset, [])?;
        }
        let mut answers = Answers::new(collection, query, true, self.sheet.as_deref(), context)?;
        // Where the user did not choose the patches, each row says which one it is about.
        answers.names_queries =
            self.at.is_empty() || self.random.is_some() || dataset.sources.len() > 1;
        self.ask_photos(&dataset, collection, &mut answers, context)?;
        answers.finish()
    }

    fn has_pixels(&self, collection: &Collection) -> Result<bool> {
        let is_array = Array::is_at(&self.input, collection.model().shape());
        Ok(!is_array || Array::open_for(&self.input, collection.model())?.has_pixels())
    }

    fn settings<'a>(&self, collection: &'a Collection) -> Result<Query<'a>> {
        collection
            .query()
            .k(self.k.map(NonZeroUsize::get))
            .radius(self.radius)
            .effort(self.effort.map(Effort::new).transpose()?)
            .engine(self.engine)
            .rank(self.rank)
            .shortlist(self.shortlist.map(NonZeroUsize::get))
            .per_image(self.per_image.map(NonZeroUsize::get))
            .filter(&self.only, &self.exclude)
    }

    fn ask_rows(&self, array: &Array, answers: &mut Answers) -> Result<()> {
        ensure!(self.at.is_empty(), UsageError::PositionInArray);
        if let Some(count) = self.random {
            let count = array.rows().min(count as usize);
            let random = &mut stream(self.seed, "rows", 0);
            for row in rand::seq::index::sample(random, array.rows(), count) {
                answers.ask_rows(&array.read(row..row + 1))?;
            }
        } else {
            for part in Array::parts(0..array.rows()) {
                answers.ask_rows(&array.read(part))?;
            }
        }
        Ok(())
    }

    fn ask_photos(
        &self,
        dataset: &Dataset,
        collection: &Collection,
        answers: &mut Answers,
        context: &Context,
    ) -> Result<()> {
        let model = collection.model();
        let random = &mut stream(self.seed, "patches", 0);

        context.console.stage("Searching", dataset.sources.len() as u64);
        let work = |photo: Photo| Ok((photo.checked_grid(model.shape(), model.tiling())?, photo));
        dataset.for_each_readable(&context.console, work, |source, (tiles, photo)| {
            let all_patches = photo.grid(model.shape(), Stride::MIN)?;
            let mut positions = self.at.clone();
            for _ in 0..self.random.unwrap_or(0) {
                let number = random.random_range(0..all_patches.patches());
                positions.push(all_patches.position(number));
            }
            if positions.is_empty() {
                positions.extend(tiles.positions(0));
            }
            answers.ask_photo(&source.path, &photo, &positions)
        })
    }
}
