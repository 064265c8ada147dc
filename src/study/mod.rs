//! The experiments of *Efficient Representation of Natural Image Patches* (Cheng Guo,
//! arXiv:2210.13004), on any photos.

mod decoding;
mod features;
mod goals;
mod pixels;
mod plot;
mod similarity;
mod statistics;
mod tuning;

use std::fs;
use std::path::Path;

use clap::ValueEnum;
use image::{ImageFormat, imageops};

use self::plot::Plot;
use crate::error::{At, RequestError, ensure, ensure_range};
use crate::photo::{PatchShape, Source};
use crate::render::{self, Block, Page};
use crate::support::files;
use crate::support::random::stream;
use crate::train::sampler::Sampler;
use crate::train::{Recipe, Trainer};
use crate::{Dataset, Model, Photo, Progress, Result};

/// The steps of a model of patches that a study trains, unless it is told otherwise.
const DEFAULT_STEPS: u64 = 30_000;

/// A group of the paper's figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Experiment {
    /// Fig. 1, 8 and 9: transmitting and modelling are different goals
    Goals,
    /// Fig. 2 and 10: even partitions of two pixels
    Pixels,
    /// Fig. 3 and 11: the statistics of outputs and codes
    Statistics,
    /// Fig. 4: the nearest patches among a million
    Similarity,
    /// Fig. 5 and 6: edge and orientation-selective nodes
    Features,
    /// Fig. 7, 13 and 14: responses to grey levels and to the spectrum
    Tuning,
    /// Fig. 12: a photo beside its reconstruction
    Decoding,
}

impl Experiment {
    /// Its line in the command's help.
    fn title(self) -> String {
        let help = self.to_possible_value().and_then(|value| value.get_help().cloned());
        help.unwrap_or_default().to_string()
    }
}

/// The settings of a study.
pub(crate) struct Study<'a> {
    /// The photos to measure, and to train on.
    pub photos: &'a Dataset,
    /// The 5×5 colour model.
    pub color: Model,
    /// The 4×4 grey model. Without one, `paper-gray` is trained if an experiment needs it.
    pub gray: Option<Model>,
    /// The model of Appendix G. Without one, `paper-decoder` is trained if an experiment needs it.
    pub decoder: Option<Model>,
    /// The steps of every network that is trained; by default, enough to reproduce the figures.
    pub steps: Option<u64>,
    /// The random patches that are measured.
    pub patches: usize,
    /// The seed of every random choice.
    pub seed: u64,
    /// Where to train the models of patches.
    pub device: crate::Device,
}

/// One of the paper's numbers, beside the one that was measured.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    /// Where the paper has it.
    pub figure: &'static str,
    /// What it is.
    pub quantity: String,
    /// What the paper says.
    pub paper: &'static str,
    /// What was measured.
    pub measured: f64,
}

/// A picture, as the file that holds it.
struct Figure {
    file_name: String,
    media_type: &'static str,
    content: Vec<u8>,
    caption: String,
}

/// What one experiment gives.
#[derive(Default)]
struct Outcome {
    figures: Vec<Figure>,
    findings: Vec<Finding>,
}

impl Outcome {
    fn plot(&mut self, name: &str, plot: &Plot, caption: &str) -> Result<()> {
        self.figures.push(Figure {
            file_name: format!("{name}.svg"),
            media_type: "image/svg+xml",
            content: plot.svg()?.into(),
            caption: caption.into(),
        });
        Ok(())
    }

    fn picture(&mut self, name: &str, picture: &Photo, caption: &str) -> Result<()> {
        self.figures.push(Figure {
            file_name: format!("{name}.png"),
            media_type: "image/png",
            content: picture.to_bytes(ImageFormat::Png)?,
            caption: caption.into(),
        });
        Ok(())
    }

    fn find(&mut self, figure: &'static str, quantity: &str, paper: &'static str, measured: f64) {
        self.findings.push(Finding { figure, quantity: quantity.into(), paper, measured });
    }
}

impl Study<'_> {
    /// Runs `experiments`, and writes their figures and `index.html` into `directory`.
    pub fn run(
        mut self,
        experiments: &[Experiment],
        directory: &Path,
        progress: &dyn Progress,
    ) -> Result<Vec<Finding>> {
        ensure_range!("the number of patches", self.patches, 100, 20_000_000);
        fs::create_dir_all(directory).at(directory)?;
        let mut page = Page::new("Even coding, reproduced");
        let count = self.photos.sources.len();
        let model = self.color.name();
        page.add_block(Block::Paragraph(format!(
            "The figures of arXiv:2210.13004, on {count} photos. The colour model is {model}."
        )));
        let mut findings = Vec::new();
        for &experiment in experiments {
            let outcome = self.outcome(experiment, progress)?;
            for figure in &outcome.figures {
                let path = directory.join(&figure.file_name);
                files::check_output(&path, self.photos.sources.iter().map(|source| &source.path))?;
                files::write(&path, &figure.content)?;
            }
            page.add_block(Block::Heading(experiment.title()));
            let embed = |figure: &Figure| {
                render::Figure::new(figure.media_type, &figure.content, &figure.caption)
            };
            page.add_block(Block::Figures(outcome.figures.iter().map(embed).collect()));
            findings.extend(outcome.findings);
        }
        add_findings(&mut page, &findings);
        files::write(&directory.join("index.html"), page.to_string().as_bytes())?;
        Ok(findings)
    }

    /// Runs one experiment, after training any model that it needs and the study lacks.
    fn outcome(&mut self, experiment: Experiment, progress: &dyn Progress) -> Result<Outcome> {
        if matches!(experiment, Experiment::Statistics | Experiment::Features)
            && self.gray.is_none()
        {
            self.gray = Some(self.train("paper-gray", progress)?);
        }
        if experiment == Experiment::Decoding && self.decoder.is_none() {
            self.decoder = Some(self.train("paper-decoder", progress)?);
        }
        let gray = self.gray.as_ref().unwrap_or(&self.color);
        let decoder = self.decoder.as_ref().unwrap_or(&self.color);
        progress.stage("Measuring", 0);
        match experiment {
            Experiment::Goals => goals::run(),
            Experiment::Pixels => rayon::scope(|_| pixels::run(self, progress)),
            Experiment::Statistics => statistics::run(self, gray, progress),
            Experiment::Similarity => similarity::run(self, progress),
            Experiment::Features => features::run(self, gray, progress),
            Experiment::Tuning => tuning::run(&self.color),
            Experiment::Decoding => decoding::run(self, decoder, progress),
        }
    }

    fn train(&self, recipe: &str, progress: &dyn Progress) -> Result<Model> {
        progress.note(&format!("training a model by the {recipe} recipe"));
        let steps = self.steps.unwrap_or(DEFAULT_STEPS);
        // The paper's figures are of its own decoder.
        let recipe = Recipe {
            seed: self.seed,
            decoder_steps: 0,
            ..Recipe::named(recipe)?.with_steps(steps)
        };
        Trainer { device: self.device, ..Trainer::new(recipe) }.run(self.photos, progress)
    }

    /// The study's random patches, in `shape`.
    fn sample(&self, shape: PatchShape, progress: &dyn Progress) -> Result<Vec<u8>> {
        let random = &mut stream(self.seed, "study", 0);
        Sampler::new(self.photos, shape, progress).spread(self.patches, false, random)
    }

    /// Up to `count` photos to show, spread over the dataset. Each is cut to its middle, of at most
    /// `side` pixels.
    fn examples(&self, count: usize, side: u32, progress: &dyn Progress) -> Result<Vec<Photo>> {
        let sources = &self.photos.sources;
        let mut photos = Vec::new();
        for share in sources.chunks(sources.len().div_ceil(count)) {
            let Some(mut photo) = self.first_usable(share, progress) else { continue };
            let shrink = photo.width().min(photo.height()) / side;
            if shrink > 1 {
                let width = photo.width() / shrink;
                let height = photo.height() / shrink;
                photo = imageops::thumbnail(photo.image(), width, height).into();
            }
            photos.push(photo.middle(side, side)?);
        }
        ensure!(!photos.is_empty(), RequestError::NoLargeImages { side: 16 });
        Ok(photos)
    }

    /// The first of `sources` that can be read and is large enough for any model's patch.
    fn first_usable(&self, sources: &[Source], progress: &dyn Progress) -> Option<Photo> {
        for source in sources {
            match source.load(self.photos.reading()) {
                Ok(photo) if photo.width().min(photo.height()) >= PatchShape::MAX_SIDE as u32 => {
                    return Some(photo);
                }
                Ok(_) => {}
                Err(error) => progress.skipped(&error),
            }
        }
        None
    }
}

fn add_findings(page: &mut Page, findings: &[Finding]) {
    let to_row = |Finding { figure, quantity, paper, measured }: &Finding| {
        vec![figure.to_string(), quantity.clone(), paper.to_string(), format!("{measured:.3}")]
    };
    page.add_block(Block::Heading("The paper's numbers, and these".into()));
    let header = &["Figure", "Quantity", "Paper", "Measured"];
    page.add_block(Block::Table(header, findings.iter().map(to_row).collect()));
}

/// The running sums of `values`, of which the first is the first value.
fn cumulative(values: &[f64]) -> impl Iterator<Item = f64> {
    values.iter().scan(0.0, |sum, value| {
        *sum += value;
        Some(*sum)
    })
}

/// The entropy, in nats, of a distribution that sums to 1.
fn entropy(shares: impl IntoIterator<Item = f64>) -> f64 {
    -shares.into_iter().filter(|&share| share > 0.0).map(|share| share * share.ln()).sum::<f64>()
}
