//! Fig. 7, 13 and 14: each node's response to a grey ramp and to the spectrum.

use image::{Rgb, RgbImage};

use super::Outcome;
use crate::render::{Canvas, side_by_side};
use crate::{Model, Photo, Result, Stride};

/// The paper's inputs are this wide. They are drawn at a quarter of it.
const WIDTH: u32 = 1920;
const SHRINK: u32 = 4;
/// A run of responses shorter than this many pixels is rounding, not a segment.
const MIN_SEGMENT: usize = 8;
/// The most nodes that Fig. 7 shows.
const EXAMPLE_NODES: usize = 5;
/// The height of the input's strip, and the top of the first node's.
const INPUT_HEIGHT: u32 = 30;
const NODES_TOP: u32 = 36;
/// The height of a node's strip among a few, and among all.
const TALL_STRIP: u32 = 24;
const THIN_STRIP: u32 = 6;

/// The number of stretches of an input on which a node is active, and on which it is not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Segments {
    active: usize,
    inactive: usize,
}

impl Segments {
    fn responds(self) -> bool {
        self.active > 0
    }

    /// Whether the node is activated by one segment, or inhibited by one.
    fn is_single(self) -> bool {
        self.active == 1 || (self.active == 2 && self.inactive == 1)
    }

    fn is_several(self) -> bool {
        self.responds() && !self.is_single()
    }
}

/// An input that varies from left to right, and where each node is active on it.
struct Sweep {
    colours: Vec<[u8; 3]>,
    active: Vec<Vec<bool>>,
}

impl Sweep {
    fn new(model: &Model, colour: impl Fn(f32) -> [u8; 3]) -> Result<Self> {
        let colours: Vec<[u8; 3]> =
            (0..WIDTH).map(|x| colour(x as f32 / (WIDTH - 1) as f32)).collect();
        let input =
            RgbImage::from_fn(WIDTH, model.shape().side as u32, |x, _| Rgb(colours[x as usize]));
        let (_, codes) = model.encode(&input.into(), Stride::MIN)?;
        let active = |node: usize| codes.iter().map(|code| code.bit(node)).collect();
        Ok(Self { colours, active: (0..model.architecture().bits).map(active).collect() })
    }

    fn segments(&self, node: usize) -> Segments {
        let runs = self.active[node].chunk_by(PartialEq::eq).filter(|run| run.len() >= MIN_SEGMENT);
        let mut states: Vec<bool> = runs.map(|run| run[0]).collect();
        states.dedup();
        let active = states.iter().filter(|&&is_active| is_active).count();
        Segments { active, inactive: states.len() - active }
    }

    /// The share of nodes whose segments are `wanted`.
    fn share(&self, wanted: impl Fn(Segments) -> bool) -> f64 {
        let nodes = self.active.len();
        let count = (0..nodes).filter(|&node| wanted(self.segments(node))).count();
        count as f64 / nodes as f64
    }

    /// The input above a strip for each of `nodes`, white where it is active.
    fn draw(&self, nodes: &[usize], height: u32) -> Photo {
        let left = 3 * Canvas::CHARACTER;
        let width = WIDTH / SHRINK;
        let strip = |height: u32, colour: &dyn Fn(usize) -> [u8; 3]| {
            Photo::from(RgbImage::from_fn(width, height, |x, _| Rgb(colour((x * SHRINK) as usize))))
        };
        let bottom = NODES_TOP + nodes.len() as u32 * height;
        let mut canvas = Canvas::new(left + width + 1, bottom + Canvas::LINE / 2);
        canvas.paste(&strip(INPUT_HEIGHT, &|x| self.colours[x]), (left, 0), 1);
        let rows_per_label = Canvas::LINE.div_ceil(height);
        for (row, &node) in (0..).zip(nodes) {
            let top = NODES_TOP + row * height;
            let active = &self.active[node];
            let shade = |x: usize| [255 * u8::from(active[x.min(active.len() - 1)]); 3];
            canvas.paste(&strip(height - 1, &shade), (left, top), 1);
            canvas.frame((left, top), (width, height - 1), [128; 3], 1);
            if row.is_multiple_of(rows_per_label) {
                canvas.text(&format!("{node:2}"), (0, top + height / 2 - Canvas::LINE / 2), left);
            }
        }
        canvas.finish()
    }
}

/// The sRGB colour of light from 400 to 700 nm, by a fit of the CIE 1931 observer in Gaussian lobes.
fn spectrum(position: f32) -> [u8; 3] {
    let nm = 400.0 + 300.0 * position;
    let lobe = |peak: f32, below: f32, above: f32| {
        let deviation = if nm < peak { below } else { above };
        (-0.5 * ((nm - peak) / deviation).powi(2)).exp()
    };
    let x = 1.056 * lobe(599.8, 37.9, 31.0) + 0.362 * lobe(442.0, 16.0, 26.7)
        - 0.065 * lobe(501.1, 20.4, 26.2);
    let y = 0.821 * lobe(568.8, 46.9, 40.5) + 0.286 * lobe(530.9, 16.3, 31.1);
    let z = 1.217 * lobe(437.0, 11.8, 36.0) + 0.681 * lobe(459.0, 26.0, 13.8);
    // From XYZ to linear sRGB.
    let linear = [
        3.2406 * x - 1.5372 * y - 0.4986 * z,
        -0.9689 * x + 1.8758 * y + 0.0415 * z,
        0.0557 * x - 0.204 * y + 1.057 * z,
    ];
    linear.map(|value| (255.0 * (value / 2.0).clamp(0.0, 1.0).powf(1.0 / 2.2)) as u8)
}

pub(super) fn run(model: &Model) -> Result<Outcome> {
    let ramp = Sweep::new(model, |position| [(position * 255.0).round() as u8; 3])?;
    let colours = Sweep::new(model, spectrum)?;
    let mut outcome = Outcome::default();
    let to_grey = ramp.share(Segments::responds);
    let to_colour = colours.share(Segments::responds);
    let single = colours.share(Segments::is_single);
    let several = colours.share(Segments::is_several);
    outcome.find("Fig. 13", "share of nodes that the grey ramp activates", "about 0.6", to_grey);
    outcome.find("Fig. 14", "share of nodes that the spectrum activates", "about 0.75", to_colour);
    outcome.find("Fig. 14", "share tuned to one segment of it", "about 0.25", single);
    outcome.find("Fig. 14", "share tuned to several segments", "about 0.5", several);

    let both = |[left, right]: [&str; 2], nodes: &[usize], height: u32| {
        side_by_side(&[(left, &ramp.draw(nodes, height)), (right, &colours.draw(nodes, height))])
    };
    let titles = ["Fig. 7a: grey levels", "Fig. 7b: the spectrum, 400 to 700 nm"];
    let caption = "Nodes that respond to both inputs, in order of their segments on the spectrum. \
                   White is active.";
    outcome.picture(
        "fig07",
        &both(titles, &example_nodes(&ramp, &colours), TALL_STRIP),
        caption,
    )?;
    let titles = ["Fig. 13: grey levels", "Fig. 14: the spectrum, 400 to 700 nm"];
    let grey = 100.0 * to_grey;
    let colour = 100.0 * to_colour;
    let caption = format!("Every node. {grey:.0}% respond to grey, and {colour:.0}% to colour.");
    let all: Vec<usize> = (0..ramp.active.len()).collect();
    outcome.picture("fig13-14", &both(titles, &all, THIN_STRIP), &caption)?;
    Ok(outcome)
}

/// Nodes that respond to both sweeps, from the simplest tuning to colour to the most divided.
fn example_nodes(ramp: &Sweep, colours: &Sweep) -> Vec<usize> {
    let to_both =
        |&node: &usize| ramp.segments(node).responds() && colours.segments(node).responds();
    let mut nodes: Vec<usize> = (0..ramp.active.len()).filter(to_both).collect();
    nodes.sort_by_key(|&node| colours.segments(node));
    nodes.iter().copied().step_by(nodes.len().div_ceil(EXAMPLE_NODES).max(1)).collect()
}
