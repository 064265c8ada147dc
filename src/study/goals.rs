//! Fig. 1 and Appendix C: maximising H_Q and minimising H_q are different goals.

use std::iter::{once, repeat_n};

use super::plot::Axis::Linear;
use super::plot::{Mark, Plot};
use super::{Outcome, cumulative, entropy};
use crate::Result;

/// The input states, M.
const STATES: usize = 2000;

/// What a step function makes of a distribution `p`.
struct Coding {
    /// The probability of each output (Eq. 4).
    outputs: Vec<f64>,
    /// The model of `p` that it implies (Eq. 7).
    q: Vec<f64>,
}

impl Coding {
    /// The groups of inputs lie between successive `edges`.
    fn new(p: &[f64], edges: &[usize]) -> Self {
        let groups = edges.windows(2).map(|pair| &p[pair[0]..pair[1]]);
        let outputs: Vec<f64> = groups.clone().map(|group| group.iter().sum()).collect();
        let mut q = Vec::with_capacity(p.len());
        for (group, output) in groups.zip(&outputs) {
            q.extend(repeat_n(output / group.len() as f64, group.len()));
        }
        Self { outputs, q }
    }
}

/// The probability of each state, in proportion to a `density` over 0..1.
fn distribution(density: impl Fn(f64) -> f64) -> Vec<f64> {
    let values: Vec<f64> = (0..STATES).map(|i| density((i as f64 + 0.5) / STATES as f64)).collect();
    let total: f64 = values.iter().sum();
    values.iter().map(|value| value / total).collect()
}

/// A distribution as a density over x/M.
fn density(p: &[f64]) -> impl Iterator<Item = (f64, f64)> {
    p.iter().enumerate().map(|(i, p)| (i as f64 / STATES as f64, p * STATES as f64))
}

pub(super) fn run() -> Result<Outcome> {
    let mut outcome = Outcome::default();
    even_coding(&mut outcome)?;
    two_optima(&mut outcome)?;
    Ok(outcome)
}

/// Fig. 1: a step function whose outputs are equally probable.
fn even_coding(outcome: &mut Outcome) -> Result<()> {
    const OUTPUTS: usize = 7;
    let bump = |x: f64, centre: f64, width: f64| (-((x - centre) / width).powi(2)).exp();
    let p = distribution(|x| bump(x, 0.3, 0.14) + 0.55 * bump(x, 0.68, 0.12) + 0.03);
    // The probability of all the states below each.
    let below: Vec<f64> = once(0.0).chain(cumulative(&p)).take(STATES).collect();
    let edge = |j: usize| below.partition_point(|&sum| sum < j as f64 / OUTPUTS as f64);
    let edges: Vec<usize> = (0..=OUTPUTS).map(edge).collect();
    let Coding { outputs, q } = Coding::new(&p, &edges);
    let log_m = (STATES as f64).ln();
    let h_p = entropy(p.iter().copied()) - log_m;
    let h_q = entropy(q.iter().copied()) - log_m;
    let h_outputs = entropy(outputs.iter().copied());

    let plot = Plot::new("Fig. 1a: p and its model q", Linear("x / M"), Linear("M × probability"));
    let plot = plot.with("p(x)", Mark::Line, density(&p)).with("q(x)", Mark::Line, density(&q));
    let caption = format!("H_p − log M = {h_p:.3} and H_q − log M = {h_q:.3} nats.");
    outcome.plot("fig01a", &plot, &caption)?;

    let output_of = |state: usize| edges.partition_point(|&edge| edge <= state);
    let steps = (0..STATES).map(|state| (state as f64 / STATES as f64, output_of(state) as f64));
    let plot = Plot::new("Fig. 1b: the step function", Linear("x / M"), Linear("y = f(x)"));
    let plot = plot.with("", Mark::Line, steps);
    outcome.plot("fig01b", &plot, "Seven groups of equal probability.")?;

    let bars = (1..).map(f64::from).zip(outputs);
    let plot =
        Plot::new("Fig. 1c: the outputs", Linear("y"), Linear("Q(y)")).with("", Mark::Bars, bars);
    let caption = format!("H_Q = {h_outputs:.3} nats; log 7 = {:.3}.", 7f64.ln());
    outcome.plot("fig01c", &plot, &caption)
}

/// Fig. 8 and 9: with two outputs, the two goals put the boundary `a` at different states.
fn two_optima(outcome: &mut Outcome) -> Result<()> {
    let p = distribution(|x| 1.0 - x);
    let coding = |a: usize| Coding::new(&p, &[0, a, STATES]);
    let curve = |value: &dyn Fn(Coding) -> f64| -> Vec<(f64, f64)> {
        (1..STATES).map(|a| (a as f64 / STATES as f64, value(coding(a)))).collect()
    };
    let transmitted = curve(&|coding| entropy(coding.outputs));
    let modelled = curve(&|coding| entropy(coding.q) - (STATES as f64).ln());
    let by_value = |a: &(f64, f64), b: &(f64, f64)| a.1.total_cmp(&b.1);
    let most = transmitted.iter().copied().max_by(by_value).unwrap_or_default();
    let least = modelled.iter().copied().min_by(by_value).unwrap_or_default();
    let (most_at, _) = most;
    let (least_at, _) = least;
    outcome.find("App. C", "a/M that maximises H_Q", "0.293", most_at);
    outcome.find("App. C", "a/M that minimises H_q", "0.602", least_at);

    let q_at = |boundary: f64| coding((boundary * STATES as f64).round() as usize).q;
    let plot =
        Plot::new("Fig. 8: two outputs for a linear p", Linear("x / M"), Linear("M × probability"))
            .with("p(x)", Mark::Line, density(&p))
            .with("q, most H_Q", Mark::Line, density(&q_at(most_at)))
            .with("q, least H_q", Mark::Line, density(&q_at(least_at)));
    outcome.plot("fig08", &plot, "The best boundary depends on the goal.")?;
    let plot = Plot::new("Fig. 9: the two optima", Linear("a / M"), Linear("nats"))
        .with("H_Q", Mark::Line, transmitted)
        .with("H_q − log M", Mark::Line, modelled)
        .with("optima", Mark::Dots, [most, least]);
    let caption = format!("H_Q is greatest at {most_at:.3}, and H_q least at {least_at:.3}.");
    outcome.plot("fig09", &plot, &caption)
}
