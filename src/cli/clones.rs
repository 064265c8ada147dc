//! `patchdex clones`

use std::path::PathBuf;

use super::Context;
use super::inputs::{Limit, check_named, check_output};
use super::table::Table;
use super::usage::UsageError;
use crate::error::ensure;
use crate::render::{Report, repeated};
use crate::rows::CloneRow;
use crate::{KeypointModel, Photo, Progress, Result, region};

/// Find the regions that repeat inside each of some images
#[derive(clap::Args)]
#[command(after_help = "Example:\n  patchdex clones figure.png -o marked.png\n  \
                        patchdex clones figures/ --html repeats.html")]
pub(super) struct Args {
    /// The images, or directories or archives of them
    #[arg(value_name = "IMAGE", required = true)]
    images: Vec<PathBuf>,
    /// Draw the only image with each pair of outlines in a colour of its own
    #[arg(short, long, value_name = "OUT.png")]
    output: Option<PathBuf>,
    /// Write one page that shows the pairs side by side
    #[arg(long, value_name = "OUT.html")]
    html: Option<PathBuf>,
    #[command(flatten)]
    limit: Limit,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let images = self.limit.dataset_in_order(&self.images, &context.console)?;
        let count = images.sources.len();
        if let Some(output) = &self.output {
            ensure!(count == 1, UsageError::OutputOfSeveral { count });
            Photo::format_of(output)?;
            check_output(output, &images, &self.images)?;
        }
        check_named(self.html.as_deref(), "html", &self.images)?;

        let mut table =
            Table::for_rows::<CloneRow>(context.format).outliving_reader(self.html.is_some());
        let mut report = Report::new("Regions that repeat");
        let mut affected = 0;
        let model = KeypointModel::default();
        context.console.stage("Matching", count as u64);
        let search = |photo| Ok((region::clones(&photo, &model, &context.console), photo));
        images.for_each_readable(&context.console, search, |source, (repeats, photo)| {
            let repeats = repeats?;
            affected += usize::from(!repeats.is_empty());
            if let Some(output) = &self.output {
                repeated(&photo, &repeats).save(output)?;
            }
            if self.html.is_some() {
                report.add_repeats((&source.path, &photo), &repeats)?;
            }
            for repeat in &repeats {
                table.print_row(&CloneRow::new(&source.path, repeat))?;
            }
            Ok(())
        })?;
        context.console.clear();
        let skipped = context.console.get_skip_report();
        report.add_account(&skipped);
        if let Some(path) = &self.html {
            report.save(path)?;
        }
        table.finish()?;
        let read = count - skipped.unread.len();
        context.console.note(&format!("{affected} of {read} image(s) have a region that repeats"));
        Ok(())
    }
}
