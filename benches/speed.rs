//! Times library calls. `cargo bench` runs them on the sample photos; `compare.sh` runs them one at
//! a time on the inputs that it also gives the peers, and reads the seconds that they print.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use clap::Parser;
use patchdex::codes::Array;
use patchdex::collection::Queries;
use patchdex::index::Index;
use patchdex::photo::Source;
use patchdex::train::{Recipe, Trainer};
use patchdex::{
    Code, Collection, Dataset, Device, Effort, Engine, Error, Model, Photo, Progress, Result,
    Stride,
};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    call: Option<Call>,
    /// Where to compute
    #[arg(long, value_enum, global = true, default_value_t)]
    device: Device,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true, global = true)]
    bench: bool,
}

#[derive(clap::Subcommand)]
enum Call {
    /// Encode a .npy file of patches
    Encode { model: PathBuf, patches: PathBuf },
    /// Decode the patches of each photo in a directory
    Decode { photos: PathBuf, model: PathBuf, stride: Stride },
    /// A billion products of bytes on one core, by AVX-512's `vpdpbusd` and nothing else
    Peak,
    /// Search for a .npy file of codes: `batch`, `single` or `scan`, or at an effort of 1 to 9
    Search { index: PathBuf, queries: PathBuf, how: String },
    /// Encode an image of 4096×4096 random pixels at stride 1
    Noise { model: PathBuf },
    /// The exact top `k` of a .npy file of codes in an index of photos, with the hits' paths
    Nearest { index: PathBuf, queries: PathBuf, k: usize },
    /// Open an index
    Open { index: PathBuf },
    /// Open an index of photos, query one patch of a photo, and locate a crop
    Photos { index: PathBuf, photo: PathBuf, crop: PathBuf },
    /// One training step of a recipe's encoder, and one of its decoder
    Train { recipe: String, photos: PathBuf },
}

/// The least of three timings, in seconds.
fn best<T>(mut call: impl FnMut() -> Result<T>) -> Result<f64> {
    let mut time = || {
        let start = Instant::now();
        call().map(|_| start.elapsed().as_secs_f64())
    };
    Ok(time()?.min(time()?).min(time()?))
}

fn search(index: &Index, queries: &[Code], how: &str) -> Result<f64> {
    let engine = if how == "scan" { Engine::Scan } else { Engine::Tree };
    let search =
        index.search().engine(engine).effort(how.parse().ok().map(Effort::new).transpose()?);
    best(|| match how {
        "single" => Ok(queries.iter().try_for_each(|&query| search.one(query).map(drop))?),
        _ => Ok(search.many(queries).map(drop)?),
    })
}

/// The seconds for a billion products; `None` on a CPU without the instruction.
fn peak() -> Option<f64> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vnni") {
        const ROUNDS: u32 = 10_000_000;
        const PRODUCTS_IN_ROUND: f64 = 16.0 * 64.0;
        let multiply = || {
            for _ in 0..ROUNDS {
                // SAFETY: the CPU has the instruction, and the registers are declared as changed.
                unsafe {
                    std::arch::asm!(
                        ".irp i,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
                        "vpdpbusd zmm\\i, zmm30, zmm31",
                        ".endr",
                        clobber_abi("sysv64"),
                    );
                }
            }
            Ok(())
        };
        return Some(best(multiply).ok()? * 1e9 / (f64::from(ROUNDS) * PRODUCTS_IN_ROUND));
    }
    None
}

/// The time of every step of the two stages of training.
#[derive(Default)]
struct Steps(Mutex<(Option<usize>, [Vec<Instant>; 2])>);

impl Progress for Steps {
    fn stage(&self, name: &str, _: u64) {
        self.0.lock().unwrap().0 =
            ["Training the encoder", "Fitting the decoder"].iter().position(|n| *n == name);
    }

    fn advance(&self, steps: u64) {
        if let ((Some(stage), times), 1) = (&mut *self.0.lock().unwrap(), steps) {
            times[*stage].push(Instant::now());
        }
    }

    fn cancelled(&self) -> bool {
        self.0.lock().unwrap().1[1].len() > 1000
    }
}

/// The mean time of a step in the second half of each stage, drawing its batch included.
fn train(recipe: &str, photos: &Path, device: Device) -> Result<[f64; 2]> {
    let mut recipe = Recipe::named(recipe)?.with_steps(1000);
    let steps = Steps::default();
    recipe.fitting.min_steps = 1000;
    match (Trainer { device, ..Trainer::new(recipe) }).run(&Dataset::find([photos])?, &steps) {
        Ok(_) | Err(Error::Cancelled) => {}
        Err(error) => return Err(error),
    }
    let mean = |times: &[Instant]| {
        (times[times.len() - 1] - times[0]).as_secs_f64() / (times.len() - 1) as f64
    };
    Ok(steps.0.into_inner().unwrap().1.map(|times| mean(&times[times.len() / 2..])))
}

fn on_the_samples(device: Device) -> Result<()> {
    let photos = Path::new("examples/photos");
    let cat = Photo::open(photos.join("chelsea.png"))?;
    let folder = tempfile::tempdir().expect("a temporary folder");
    let report = |name: &str, seconds: f64, count: usize| {
        println!("{name:32} {:10.3} µs each", 1e6 * seconds / count as f64)
    };
    for name in ["search", "paper"] {
        let model = Model::open(name)?.on(device)?;
        let (grid, codes) = model.encode(&cat, Stride::MIN)?;
        report(
            &format!("encode a patch, {name}"),
            best(|| model.encode(&cat, Stride::MIN))?,
            codes.len(),
        );
        report(
            &format!("decode a patch, {name}"),
            best(|| model.decode(&grid, &codes))?,
            codes.len(),
        );
    }
    let others =
        ["astronaut.png", "coffee.png", "hubble_deep_field.jpg", "retina.jpg", "rocket.jpg"];
    let builder = Collection::builder(&folder).stride(1);
    let collection = others
        .iter()
        .try_fold(builder, |builder, name| builder.add(photos.join(name)))?
        .commit()?
        .on(device)?;
    let (_, queries) = collection.model().encode(&cat, collection.model().tiling())?;
    println!("top 10 among {} patches:", collection.info().patches);
    for how in ["batch", "single", "scan", "1", "5", "9"] {
        report(&format!("search, {how}"), search(collection.index(), &queries[..2000], how)?, 2000);
    }
    let query = collection.nearest(Queries::Codes(queries[..2000].into()));
    report("search, with paths", best(|| query.run())?, 2000);
    let crop = Photo::open(photos.join("coffee.png"))?.crop(
        patchdex::Position { x: 203, y: 101 },
        128,
        128,
    )?;
    for recipe in Recipe::NAMES {
        report(&format!("a training step, {recipe}"), train(recipe, photos, device)?[0], 1);
    }
    report("locate a crop", best(|| collection.locate(&crop))?, 1);
    Ok(())
}

/// The seconds for a patch.
fn encode_noise(model: &Model) -> Result<f64> {
    const SIDE: u32 = 4096;
    let mut pixels = vec![0; (3 * SIDE * SIDE) as usize];
    Pcg64Mcg::seed_from_u64(0).fill_bytes(&mut pixels);
    let photo = Photo::from_pixels(SIDE, SIDE, pixels)?;
    let patch_count = photo.grid(model.shape(), Stride::MIN)?.patches();
    Ok(best(|| model.encode(&photo, Stride::MIN))? / patch_count as f64)
}

fn main() -> Result<()> {
    // SAFETY: no other thread exists yet. The command does the same.
    unsafe { std::env::set_var("CANDLE_NUM_THREADS", "1") };
    let Cli { call, device, .. } = Cli::parse();
    let seconds = match call {
        None => return on_the_samples(device),
        Some(Call::Noise { model }) => vec![encode_noise(&Model::open(model)?.on(device)?)?],
        Some(Call::Nearest { index, queries, k }) => {
            let collection = Collection::open(index)?.on(device)?;
            let array = Array::open(&queries, collection.model().shape())?;
            let queries = Queries::Codes(array.codes(collection.model(), 0..array.rows())?.into());
            let query = collection.query().k(k);
            vec![best(|| query.stream(&queries, |_| Ok(())))? / array.rows() as f64]
        }
        Some(Call::Encode { model, patches }) => {
            let model = Model::open(model)?.on(device)?;
            let array = Array::open(&patches, model.shape())?;
            vec![best(|| array.codes(&model, 0..array.rows()))?]
        }
        Some(Call::Decode { photos, model, stride }) => {
            let model = Model::open(model)?;
            let encode = |source: &Source| model.encode(&Photo::open(&source.path)?, stride);
            let encoded: Vec<_> =
                Dataset::find([photos])?.sources.iter().map(encode).collect::<Result<_>>()?;
            let tiles: usize = encoded.iter().map(|(grid, _)| grid.patches()).sum();
            let decode =
                || encoded.iter().try_for_each(|(grid, codes)| model.decode(grid, codes).map(drop));
            vec![best(decode)? / tiles as f64]
        }
        Some(Call::Peak) => peak().into_iter().collect(),
        Some(Call::Search { index, queries, how }) => {
            let model = Model::default();
            let index = Index::open(index)?;
            let array = Array::open(&queries, model.shape())?;
            vec![search(&index, &array.codes(&model, 0..array.rows())?, &how)?]
        }
        Some(Call::Open { index }) => vec![best(|| Collection::open(&index))?],
        Some(Call::Photos { index, photo, crop }) => {
            let photos = Collection::open(&index)?;
            let crop = Photo::open(crop)?;
            let query = photos.nearest(Photo::open(photo)?.patch_at(9, 9)?);
            vec![
                best(|| Collection::open(&index))?,
                best(|| query.run())?,
                best(|| photos.locate(&crop))?,
            ]
        }
        Some(Call::Train { recipe, photos }) => train(&recipe, &photos, device)?.into(),
    };
    println!("{seconds:?}");
    Ok(())
}
