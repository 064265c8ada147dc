//! Fig. 3 and 11: how binary the outputs are, and how evenly codes spread.

use rayon::prelude::*;

use super::plot::Axis::{Linear, Log};
use super::plot::{Mark, Plot};
use super::{Outcome, Study, cumulative};
use crate::train::Measurements;
use crate::{Code, Model, Progress, Result};

/// The occupied codes that distances are counted from.
const SITES: usize = 30;
/// Fig. 11a has a logarithmic axis, so the step between its ranks grows by one in this many.
const RANKS_PER_STEP: usize = 50;

pub(super) fn run(study: &Study, gray: &Model, progress: &dyn Progress) -> Result<Outcome> {
    let codes_of = |model: &Model| model.encode_patches(&study.sample(model.shape(), progress)?);
    let mut outcome = Outcome::default();

    let codes = codes_of(&study.color)?;
    if let Some(measurements) = Measurements::of(&study.color) {
        output_values(&mut outcome, &measurements)?;
    }
    node_activity(&mut outcome, study.color.architecture().bits, codes)?;

    let bits = gray.architecture().bits;
    let mut codes = codes_of(gray)?;
    // The codes are in random order until they are sorted.
    let sites = codes[..SITES].to_vec();
    codes.par_sort_unstable();
    code_frequencies(&mut outcome, &codes)?;
    active_nodes(&mut outcome, bits, &codes)?;
    occupancy(&mut outcome, bits, &codes, &sites)?;
    Ok(outcome)
}

/// The share of `codes` with each `value` from 0 to `most`.
fn histogram(codes: &[Code], most: usize, value: impl Fn(Code) -> u8) -> Vec<f64> {
    let mut counts = vec![0; most + 1];
    for &code in codes {
        counts[usize::from(value(code))] += 1;
    }
    counts.into_iter().map(|count| f64::from(count) / codes.len() as f64).collect()
}

/// `values` as points at x = 0, 1, 2 and so on.
fn numbered(values: impl IntoIterator<Item = f64>) -> impl Iterator<Item = (f64, f64)> {
    (0..).map(f64::from).zip(values)
}

fn output_values(outcome: &mut Outcome, measurements: &Measurements) -> Result<()> {
    let counts = &measurements.output_histogram;
    let total: f64 = counts.iter().map(|&count| count as f64).sum();
    let shares = numbered(counts.iter().map(|&count| count as f64 / total));
    let bars = shares.map(|(bin, share)| ((bin + 0.5) / counts.len() as f64, share));
    let plot = Plot::new("Fig. 3a: output values", Linear("output"), Log("share of outputs")).with(
        "",
        Mark::Bars,
        bars,
    );
    let caption = "The float outputs before quantisation, on the model's training photos.";
    outcome.plot("fig03a", &plot, caption)?;
    let binary = measurements.binary_outputs;
    outcome.find("Fig. 3a", "share of outputs within 0.05 of 0 or 1", "the vast majority", binary);
    Ok(())
}

fn node_activity(outcome: &mut Outcome, bits: usize, codes: Vec<Code>) -> Result<()> {
    let share = |node: usize| histogram(&codes, 1, |code| code.bit(node).into())[1];
    let shares: Vec<f64> = (0..bits).into_par_iter().map(share).collect();
    let least = shares.iter().copied().fold(1.0, f64::min);
    let greatest = shares.iter().copied().fold(0.0, f64::max);
    outcome.find("Fig. 3b", "active nodes of the colour model", "not given", shares.iter().sum());
    outcome.find("Fig. 3b", "least probability of activation", "all similar", least);
    outcome.find("Fig. 3b", "greatest probability of activation", "all similar", greatest);
    let plot = Plot::new("Fig. 3b: activation of each node", Linear("node"), Linear("probability"))
        .with("", Mark::Bars, numbered(shares));
    outcome.plot("fig03b", &plot, "The colour model, on random patches.")
}

fn code_frequencies(outcome: &mut Outcome, sorted: &[Code]) -> Result<()> {
    let total = sorted.len() as f64;
    let mut frequencies: Vec<usize> = sorted.chunk_by(PartialEq::eq).map(<[Code]>::len).collect();
    frequencies.sort_unstable_by(|a, b| b.cmp(a));
    let mut points = Vec::new();
    let mut rank = 1;
    while rank <= frequencies.len() {
        points.push((rank as f64, frequencies[rank - 1] as f64 / total));
        rank += 1 + rank / RANKS_PER_STEP;
    }
    let plot = Plot::new("Fig. 11a: frequency of each code", Log("rank"), Log("share of patches"))
        .with("", Mark::Line, points);
    let caption =
        format!("The grey model gives {} distinct codes to {total} patches.", frequencies.len());
    outcome.plot("fig11a", &plot, &caption)
}

fn active_nodes(outcome: &mut Outcome, bits: usize, codes: &[Code]) -> Result<()> {
    let shares = histogram(codes, bits, Code::count_ones);
    let mean = numbered(shares.iter().copied()).map(|(count, share)| count * share).sum();
    outcome.find("Fig. 11b", "active nodes of the grey model", "about 14 of 64", mean);
    let plot =
        Plot::new("Fig. 11b: active nodes", Linear("active nodes"), Linear("share of patches"))
            .with("", Mark::Bars, numbered(shares));
    outcome.plot("fig11b", &plot, &format!("{mean:.1} of {bits} on average."))
}

/// How many of the `codes` lie at each distance from each of the `sites`.
fn occupancy(outcome: &mut Outcome, bits: usize, codes: &[Code], sites: &[Code]) -> Result<()> {
    let total = codes.len() as f64;
    let x_axis = Linear("distance");
    let mut within =
        Plot::new("Fig. 11c: patches within a distance", x_axis, Log("share of patches"));
    let mut occupancy =
        Plot::new("Fig. 11d: occupancy by distance", x_axis, Log("patches per site"));
    for &site in sites {
        let shares = histogram(codes, bits, |code| code.distance(site));
        within = within.with("", Mark::Faint, numbered(cumulative(&shares)));
        let per_site = numbered(shares)
            .map(|(distance, share)| (distance, share * total / binomial(bits, distance as usize)));
        occupancy = occupancy.with("", Mark::Faint, per_site);
    }
    outcome.plot(
        "fig11c",
        &within,
        &format!("One curve for each of {SITES} random occupied codes."),
    )?;
    let caption = "The patches at each distance, over the codes that are possible there.";
    outcome.plot("fig11d", &occupancy, caption)
}

/// The number of ways to choose `k` of `n`.
fn binomial(n: usize, k: usize) -> f64 {
    (0..k).map(|i| (n - i) as f64 / (i + 1) as f64).product()
}
