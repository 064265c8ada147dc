//! `patchdex encode`

use std::path::PathBuf;

use super::Context;
use super::inputs::{Limit, ModelChoice, check_output};
use super::table::print_record;
use super::usage::UsageError;
use crate::codes::{Array, CodeFile, Exported, export_array, export_photos};
use crate::error::{At, FileError, ensure};
use crate::index::Index;
use crate::rows::EncodeRow;
use crate::support::files::{self, has_extension};
use crate::{Collection, Error, Model, Result, Stride};

/// Turn photos or patches into codes
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  patchdex encode cat.jpg -o cat.pdxc\n  patchdex encode photos/ -o codes.npy"
)]
pub(super) struct Args {
    /// A photo; for .npy output, also a directory or archive of photos, or a .npy file of patches
    input: PathBuf,
    /// A .pdxc file, which `decode` reads; or a .npy file of (N, 12) bytes, or (N, 24) with --refine,
    /// with a .csv beside it that gives each photo's rows
    #[arg(short, long, value_name = "OUT.pdxc|OUT.npy")]
    output: PathBuf,
    #[command(flatten)]
    model: ModelChoice,
    /// The step between patches, in pixels [default: their side, 5 for the bundled models]
    #[arg(long, value_name = "N")]
    stride: Option<Stride>,
    /// Add a refinement code to each code, which doubles the size and decodes far more exactly
    #[arg(long)]
    refine: bool,
    #[command(flatten)]
    limit: Limit,
}

impl Args {
    pub fn run(mut self, context: &Context) -> Result<()> {
        if let Some(index) = self.model.model.as_ref().filter(|path| Index::exists(path)) {
            self.limit = self.limit.for_queries(&Collection::open(index)?);
        }
        if !has_extension(&self.output, &["pdxc", "npy"]) {
            return Err(Error::file(
                &self.output,
                FileError::WrongExtension { expected: "pdxc or .npy" },
            ));
        }
        files::check_output(&self.output, self.model.model.iter().chain([&self.input]))?;
        let Exported { photos, patches } =
            self.encode(&self.model.open()?.on(context.device)?, context)?;
        context.console.clear();
        let bytes = self.output.metadata().at(&self.output)?.len();
        let path = self.output.to_string_lossy();
        print_record(context.format, &EncodeRow { path, photos, patches, bytes })
    }

    fn encode(&self, model: &Model, context: &Context) -> Result<Exported> {
        let stride = self.stride.unwrap_or(model.tiling());
        let to_array = Array::is_named(&self.output);
        if Array::is_at(&self.input, model.shape()) {
            ensure!(to_array, UsageError::CodeFileOfSeveral);
            let array = Array::open(&self.input, model.shape())?;
            return export_array(
                model,
                (&array, &self.input),
                &self.output,
                self.refine,
                &context.console,
            );
        }
        let dataset = self.limit.dataset([&self.input], &context.console)?;
        if to_array {
            let table = self.output.with_extension("csv");
            check_output(&table, &dataset, [])?;
            return export_photos(
                model,
                (&dataset, stride),
                (&self.output, &table),
                self.refine,
                &context.console,
            );
        }
        ensure!(dataset.sources.len() == 1, UsageError::CodeFileOfSeveral);
        let source = &dataset.sources[0];
        let photo = source.load(dataset.reading())?;
        photo.checked_grid(model.shape(), stride).map_err(|fault| fault.of(&source.path))?;
        let write = if self.refine { CodeFile::write_refined } else { CodeFile::write };
        let grid = write(&self.output, model, photo, stride, &context.console)?;
        Ok(Exported { photos: 1, patches: grid.patches() as u64 })
    }
}
