//! Fig. 5 and 6: nodes that detect edges, and nodes that prefer an orientation.

use std::f32::consts::PI;

use image::GrayImage;

use super::{Outcome, Study};
use crate::render::{side_by_side, stacked};
use crate::{Code, Model, Photo, Progress, Result, Stride};

/// The photos that are shown, and the side of each.
const PHOTOS: usize = 3;
const SIDE: u32 = 256;
/// The nodes that Fig. 5 shows.
const EDGE_NODES: usize = 4;
/// The two thresholds of Canny's detector, on the gradient's magnitude.
const CANNY_LOW: f32 = 30.0;
const CANNY_HIGH: f32 = 70.0;
/// Fig. 6 shows up to one node for each of this many ranges of angle.
const ORIENTATIONS: usize = 5;
/// The wheel has this many light spokes, and as many dark ones.
const SPOKES: f32 = 12.0;
/// Responses within this many pixels of the wheel's middle are left out.
const HUB_RADIUS: f32 = 20.0;
/// A node counts as having at least this many responses. With few it would look selective by chance.
const MIN_RESPONSES: f32 = 500.0;
/// The selectivities above which a node may be shown, and is counted as selective.
const SHOWN_SELECTIVITY: f32 = 0.2;
const COUNTED_SELECTIVITY: f32 = 0.5;

/// The code at every position of a photo.
struct Responses {
    columns: u32,
    rows: u32,
    codes: Vec<Code>,
}

impl Responses {
    fn of(model: &Model, photo: &Photo) -> Result<Self> {
        let (grid, codes) = model.encode(photo, Stride::MIN)?;
        Ok(Self { columns: grid.columns() as u32, rows: grid.rows() as u32, codes })
    }

    /// Each code, after its column and row.
    fn iter(&self) -> impl Iterator<Item = (u32, u32, Code)> {
        (0..)
            .zip(&self.codes)
            .map(|(index, &code)| (index % self.columns, index / self.columns, code))
    }

    /// A feature map: white where `node` is active.
    fn map(&self, node: usize) -> Result<Photo> {
        let pixels = self.codes.iter().map(|code| 255 * u8::from(code.bit(node))).collect();
        Photo::from_pixels(self.columns, self.rows, pixels)
    }
}

/// A node whose feature map is shown.
struct Shown {
    node: usize,
    label: String,
}

pub(super) fn run(study: &Study, model: &Model, progress: &dyn Progress) -> Result<Outcome> {
    let examples = study.examples(PHOTOS, SIDE, progress)?;
    let photos: Vec<Photo> =
        examples.into_iter().map(|photo| model.as_seen(photo)).collect::<Result<_>>()?;
    let mut outcome = Outcome::default();
    edges(&mut outcome, model, &photos)?;
    orientations(&mut outcome, model, &photos[0])?;
    Ok(outcome)
}

/// A row of a picture, some of its feature maps, and perhaps one more picture.
fn row(
    model: &Model,
    name: &str,
    photo: &Photo,
    nodes: &[Shown],
    last: Option<(&str, &Photo)>,
) -> Result<Photo> {
    let responses = Responses::of(model, photo)?;
    let maps: Vec<Photo> =
        nodes.iter().map(|shown| responses.map(shown.node)).collect::<Result<_>>()?;
    let mut panels = vec![(name, photo)];
    panels.extend(nodes.iter().map(|shown| shown.label.as_str()).zip(&maps));
    panels.extend(last);
    Ok(side_by_side(&panels))
}

/// Picks the nodes whose activity correlates best with Canny's edges.
fn edges(outcome: &mut Outcome, model: &Model, photos: &[Photo]) -> Result<()> {
    let middle = (model.shape().side as u32 - 1) / 2;
    let mut samples = Vec::new();
    let mut edge_maps = Vec::new();
    for photo in photos {
        let responses = Responses::of(model, photo)?;
        let grey =
            GrayImage::from_raw(photo.width(), photo.height(), photo.luma()).unwrap_or_default();
        let edge_map = imageproc::edges::canny(&grey, CANNY_LOW, CANNY_HIGH);
        for (x, y, code) in responses.iter() {
            samples.push((code, has_edge(&edge_map, x + middle, y + middle)));
        }
        edge_maps.push(Photo::from_pixels(photo.width(), photo.height(), edge_map.into_raw())?);
    }

    let bits = model.architecture().bits;
    let mut ranked: Vec<(usize, f64)> =
        (0..bits).map(|node| (node, edge_correlation(&samples, node))).collect();
    ranked.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let (_, greatest) = ranked[0];
    outcome.find("Fig. 5", "best correlation of a node with Canny's edges", "not given", greatest);

    let mut best = Vec::new();
    for &(node, correlation) in ranked.iter().take(EDGE_NODES) {
        best.push(Shown { node, label: format!("node {node}, r = {correlation:.2}") });
    }
    let mut rows = Vec::new();
    for (photo, edge_map) in photos.iter().zip(&edge_maps) {
        rows.push(row(model, "Fig. 5", photo, &best, Some(("Canny", edge_map)))?);
    }
    let caption = "The feature maps of the nodes that correlate best with Canny's edges.";
    outcome.picture("fig05", &stacked(&rows), caption)
}

/// Whether an edge passes through the 2×2 pixels that begin at `x` and `y`.
fn has_edge(edge_map: &GrayImage, x: u32, y: u32) -> bool {
    let pixels = [(x, y), (x + 1, y), (x, y + 1), (x + 1, y + 1)];
    pixels
        .into_iter()
        .any(|(x, y)| edge_map.get_pixel_checked(x, y).is_some_and(|pixel| pixel[0] > 0))
}

/// The phi coefficient between `node`'s bit in the code of a sample, and whether that is on an edge.
fn edge_correlation(samples: &[(Code, bool)], node: usize) -> f64 {
    let mut counts = [[0.0f64; 2]; 2];
    for &(code, is_edge) in samples {
        counts[usize::from(code.bit(node))][usize::from(is_edge)] += 1.0;
    }
    let [[a, b], [c, d]] = counts;
    (a * d - b * c) / ((a + b) * (c + d) * (a + c) * (b + d)).sqrt().max(1.0)
}

/// A node's responses to the wheel, summed as unit vectors at twice the angle of the spoke there.
/// A node that answers to brightness is active all round, and its vectors cancel.
#[derive(Clone, Default)]
struct Tuning {
    responses: f32,
    cos: f32,
    sin: f32,
}

impl Tuning {
    fn add(&mut self, angle: f32) {
        self.responses += 1.0;
        self.cos += (2.0 * angle).cos();
        self.sin += (2.0 * angle).sin();
    }

    /// One minus the circular variance.
    fn selectivity(&self) -> f32 {
        self.cos.hypot(self.sin) / self.responses.max(MIN_RESPONSES)
    }

    /// The preferred angle, from 0 to π.
    fn angle(&self) -> f32 {
        (self.sin.atan2(self.cos) / 2.0).rem_euclid(PI)
    }

    /// Which of the [`ORIENTATIONS`] has the preferred angle.
    fn orientation(&self) -> usize {
        (self.angle() / PI * ORIENTATIONS as f32) as usize
    }
}

/// Each node's tuning on the `wheel`.
fn tunings(model: &Model, wheel: &Photo) -> Result<Vec<Tuning>> {
    let responses = Responses::of(model, wheel)?;
    let radius = responses.columns as f32 / 2.0;
    let mut tunings = vec![Tuning::default(); model.architecture().bits];
    for (column, row, code) in responses.iter() {
        let x = column as f32 - radius;
        let y = row as f32 - radius;
        if !(HUB_RADIUS..radius).contains(&x.hypot(y)) {
            continue;
        }
        let angle = (-y).atan2(x);
        for (node, tuning) in tunings.iter_mut().enumerate() {
            if code.bit(node) {
                tuning.add(angle);
            }
        }
    }
    Ok(tunings)
}

/// Picks, for each range of angle, the node whose responses to a wheel cluster most.
fn orientations(outcome: &mut Outcome, model: &Model, photo: &Photo) -> Result<()> {
    let wheel = wheel()?;
    let tunings = tunings(model, &wheel)?;
    let mut best = Vec::new();
    for orientation in 0..ORIENTATIONS {
        let candidates = tunings.iter().enumerate().filter(|(_, tuning)| {
            tuning.orientation() == orientation && tuning.selectivity() > SHOWN_SELECTIVITY
        });
        let most_selective =
            candidates.max_by(|(_, a), (_, b)| a.selectivity().total_cmp(&b.selectivity()));
        if let Some((node, tuning)) = most_selective {
            let degrees = tuning.angle().to_degrees();
            let label = format!("node {node}: {degrees:.0}°, {:.2}", tuning.selectivity());
            best.push(Shown { node, label });
        }
    }
    let selective =
        tunings.iter().filter(|tuning| tuning.selectivity() > COUNTED_SELECTIVITY).count();
    let quantity = format!("nodes with an orientation selectivity above {COUNTED_SELECTIVITY}");
    outcome.find("Fig. 6", &quantity, "5 shown", selective as f64);

    let rows = [row(model, "Fig. 6", &wheel, &best, None)?, row(model, "", photo, &best, None)?];
    let caption = "Each node's preferred angle, and its selectivity: one minus the circular \
                   variance of its responses.";
    outcome.picture("fig06", &stacked(&rows), caption)
}

/// Dark and light spokes, which have edges at every angle.
fn wheel() -> Result<Photo> {
    const MIDDLE_GREY: f32 = 128.0;
    const AMPLITUDE: f32 = 55.0;
    let value = |index: u32| {
        let x = (index % SIDE) as f32 - SIDE as f32 / 2.0;
        let y = (index / SIDE) as f32 - SIDE as f32 / 2.0;
        // Near an edge, this is the signed distance from it in pixels.
        let from_edge = (SPOKES * y.atan2(x)).sin() * x.hypot(y) / SPOKES;
        (MIDDLE_GREY + AMPLITUDE * from_edge.clamp(-1.0, 1.0)) as u8
    };
    Photo::from_pixels(SIDE, SIDE, (0..SIDE * SIDE).map(value).collect())
}
