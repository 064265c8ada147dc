//! Fig. 2 and 10: even partitions of the intensities of two neighbouring pixels.

use std::collections::BTreeMap;

use image::{Rgb, RgbImage};
use rand::RngExt;

use super::{Outcome, Study, entropy};
use crate::photo::PatchShape;
use crate::render::Canvas;
use crate::support::random::{Generator, stream};
use crate::train::partition::{Pair, Partition};
use crate::{Photo, Progress, Result};

/// Where the pairs of intensities come from.
#[derive(Clone, Copy)]
enum Source {
    Photos,
    Gaussian,
}

/// One figure's partition.
struct Setting {
    file: &'static str,
    figure: &'static str,
    dimensions: usize,
    /// The states in each dimension.
    states: usize,
    source: Source,
    default_steps: u64,
}

const USUAL: Setting = Setting {
    file: "",
    figure: "",
    dimensions: 1,
    states: 0,
    source: Source::Photos,
    default_steps: 3000,
};
const SETTINGS: [Setting; 5] = [
    Setting { file: "fig02a", figure: "Fig. 2a", states: 16, ..USUAL },
    Setting { file: "fig02b", figure: "Fig. 2b", states: 200, source: Source::Gaussian, ..USUAL },
    // Two fine partitions take longest to become independent of each other.
    Setting {
        file: "fig02c",
        figure: "Fig. 2c",
        dimensions: 2,
        states: 10,
        default_steps: 12_000,
        ..USUAL
    },
    Setting { file: "fig10a", figure: "Fig. 10a", states: 64, ..USUAL },
    Setting { file: "fig10b", figure: "Fig. 10b", dimensions: 2, states: 3, ..USUAL },
];

/// The Gaussian's mean and standard deviation, in grey levels.
const MEAN: f32 = 128.0;
const DEVIATION: f32 = 36.0;
/// One pair in this many is kept out of training, to measure evenness on.
const HELD_OUT_ONE_IN: usize = 5;
/// The side of the drawn plane, with two pixels for each grey level.
const SIDE: u32 = 512;
/// The colour of each dimension's boundaries.
const BOUNDARY_COLOURS: [[u8; 3]; 2] = [Canvas::MARK, [20, 120, 255]];
/// The commonest pair is drawn this many levels darker than white.
const DARKEST: f32 = 225.0;

pub(super) fn run(study: &Study, progress: &dyn Progress) -> Result<Outcome> {
    let squares = study.sample(PatchShape { side: 2, channels: 1 }, progress)?;
    let natural: Vec<Pair> = squares.chunks(4).map(|square| [square[0], square[1]]).collect();
    let random = &mut stream(study.seed, "gaussian", 0);
    let gaussian: Vec<Pair> = natural.iter().map(|_| [normal(random), normal(random)]).collect();
    // Every possible pair, in the order of `cell`.
    let plane: Vec<Pair> = (0..=u16::MAX).map(u16::to_le_bytes).collect();

    let mut outcome = Outcome::default();
    for Setting { file, figure, dimensions, states, source, default_steps } in SETTINGS {
        let steps = study.steps.unwrap_or(default_steps);
        let label = format!("{} states", vec![states.to_string(); dimensions].join("×"));
        progress.stage(&format!("Learning {label}"), steps);
        let (pairs, source_name) = match source {
            Source::Photos => (&natural, "neighbouring pixels"),
            Source::Gaussian => (&gaussian, "a Gaussian"),
        };
        let (held_out, training) = pairs.split_at(pairs.len() / HELD_OUT_ONE_IN);
        let partition =
            Partition::train(training, dimensions, states, steps, study.seed, progress)?;
        let cells = partition.states(&plane)?;

        let largest_entropy = dimensions as f64 * (states as f64).ln();
        let evenness = entropy_of_states(held_out, &cells) / largest_entropy;
        let quantity = format!("entropy of {label}, as a share of the largest");
        outcome.find(figure, &quantity, "even", evenness);

        let picture = draw(&format!("{figure}: {label} on {source_name}"), pairs, &cells);
        let percent = 100.0 * evenness;
        let caption =
            format!("{percent:.1}% of the largest entropy. Grey is the log of the count.");
        outcome.picture(file, &picture, &caption)?;
    }
    Ok(outcome)
}

/// A grey level from the Gaussian.
fn normal(random: &mut Generator) -> u8 {
    // Twelve uniform numbers sum to very nearly a normal one, of mean 6 and variance 1.
    let sum: f32 = (0..12).map(|_| random.random::<f32>()).sum();
    (MEAN + DEVIATION * (sum - 6.0)) as u8
}

/// The number of a pair among all 256×256.
fn cell(pair: Pair) -> usize {
    u16::from_le_bytes(pair).into()
}

/// The entropy of the joint states of `pairs`. `cells` has the states of every possible pair.
fn entropy_of_states(pairs: &[Pair], cells: &[Vec<u32>]) -> f64 {
    let mut shares = BTreeMap::new();
    for &pair in pairs {
        *shares.entry(&cells[cell(pair)]).or_insert(0.0) += 1.0 / pairs.len() as f64;
    }
    entropy(shares.into_values())
}

/// The density of `pairs`, under the boundaries of each dimension in a colour of its own.
fn draw_plane(pairs: &[Pair], cells: &[Vec<u32>]) -> RgbImage {
    let mut counts = vec![1.0f32; cells.len()];
    for &pair in pairs {
        counts[cell(pair)] += 1.0;
    }
    let log_most = counts.iter().copied().fold(2.0, f32::max).ln();
    let level = |pixel: u32| (pixel.min(SIDE - 1) / 2) as u8;
    // The second intensity grows upwards.
    let cell_at = |x: u32, y: u32| cell([level(x), u8::MAX - level(y)]);
    RgbImage::from_fn(SIDE, SIDE, |x, y| {
        let here = &cells[cell_at(x, y)];
        let right = &cells[cell_at(x + 1, y)];
        let below = &cells[cell_at(x, y + 1)];
        match (0..here.len()).find(|&d| here[d] != right[d] || here[d] != below[d]) {
            Some(dimension) => Rgb(BOUNDARY_COLOURS[dimension]),
            None => Rgb([(255.0 - DARKEST * counts[cell_at(x, y)].ln() / log_most) as u8; 3]),
        }
    })
}

/// The plane, with a title and labelled axes.
fn draw(title: &str, pairs: &[Pair], cells: &[Vec<u32>]) -> Photo {
    let left = 4 * Canvas::CHARACTER;
    let top = Canvas::LINE + 6;
    let bottom = top + SIDE;
    let mut canvas = Canvas::new(left + SIDE + 4, bottom + Canvas::LINE + 2);
    canvas.paste(&draw_plane(pairs, cells).into(), (left, top), 1);
    canvas.frame((left, top), (SIDE, SIDE), [120; 3], 1);
    canvas.text(title, (left, 0), SIDE);
    canvas.text("255", (0, top), SIDE);
    canvas.text("x_b", (0, top + SIDE / 2), SIDE);
    canvas.text("  0", (0, bottom), SIDE);
    canvas.text("x_a", (left + SIDE / 2, bottom), SIDE);
    canvas.text("255", (left + SIDE - 3 * Canvas::CHARACTER, bottom), SIDE);
    canvas.finish()
}
