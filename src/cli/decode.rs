//! `patchdex decode`

use std::path::PathBuf;

use super::Context;
use super::inputs::{Limit, ModelChoice};
use super::table::print_record;
use super::usage::UsageError;
use crate::codes::{Array, CodeFile};
use crate::error::ensure;
use crate::rows::{DecodeRow, QualityColumns};
use crate::support::files;
use crate::{Collection, Model, Photo, Result, quality, render};

/// Rebuild a photo from its codes
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  patchdex decode cat.pdxc -o decoded.png --compare cat.jpg\n  \
                        patchdex decode photos.pdx --image photos/cat.jpg -o decoded.png"
)]
pub(super) struct Args {
    /// A .pdxc file, or an index
    #[arg(value_name = "FILE.pdxc|INDEX")]
    input: PathBuf,
    /// The picture to write
    #[arg(short, long, value_name = "OUT.png")]
    output: PathBuf,
    /// Which photo of the index: its path, or the end of it. Its file need not exist
    #[arg(long, value_name = "PATH", conflicts_with = "model")]
    image: Option<PathBuf>,
    #[command(flatten)]
    model: ModelChoice,
    /// Print PSNR and SSIM against ORIGINAL, and write the two side by side to OUT.compare.png
    #[arg(long, value_name = "ORIGINAL")]
    compare: Option<PathBuf>,
    #[command(flatten)]
    limit: Limit,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        Photo::format_of(&self.output)?;
        let comparison = self.output.with_extension("compare.png");
        let mut outputs = vec![&self.output];
        if self.compare.is_some() {
            outputs.push(&comparison);
        }
        let inputs = [
            Some(&self.input),
            self.compare.as_ref(),
            self.image.as_ref(),
            self.model.model.as_ref(),
        ];
        for output in &outputs {
            files::check_output(output, inputs.into_iter().flatten())?;
        }
        let original = self.compare.as_ref().map(|path| self.limit.photo(path)).transpose()?;

        let (decoded, model) = self.decode(&outputs, context)?;
        let (width, height) = decoded.image().dimensions();
        let mut record =
            DecodeRow { path: self.output.to_string_lossy(), width, height, quality: None };
        if let Some(original) = original {
            let original = model.as_seen(original)?;
            let psnr = quality::psnr(&original, &decoded)?;
            let ssim = quality::ssim(&original, &decoded)?;
            let label = format!("decoded: {psnr:.2} dB, SSIM {ssim:.3}");
            render::side_by_side(&[("original", &original), (&label, &decoded)])
                .save(&comparison)?;
            record.quality =
                Some(QualityColumns { psnr, ssim, comparison: comparison.to_string_lossy() });
        }
        decoded.save(&self.output)?;
        context.console.clear();
        print_record(context.format, &record)
    }

    fn decode(&self, outputs: &[&PathBuf], context: &Context) -> Result<(Photo, Model)> {
        ensure!(!Array::is_named(&self.input), UsageError::DecodingArray);
        if !self.input.is_dir() {
            let file = CodeFile::open(&self.input, self.model.chosen()?)?;
            ensure!(self.image.is_none(), UsageError::UnusedImage);
            return Ok((file.decode(&context.console)?, file.model().clone()));
        }
        let collection = Collection::open(&self.input)?;
        let unnamed = || UsageError::MissingImage(self.input.clone());
        let entry = collection.find(self.image.as_ref().ok_or_else(unnamed)?)?;
        for output in outputs {
            files::check_output(output, collection.entries()?.iter().map(|entry| entry.path()))?;
        }
        context.console.warn_of_changes(&collection, [collection.entry_of(entry.ids.start)?.0]);
        Ok((collection.decode(entry, &context.console)?, collection.model().clone()))
    }
}
