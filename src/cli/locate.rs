//! `patchdex locate`

use std::path::{Path, PathBuf};

use super::Context;
use super::inputs::{Limit, check_named, open_index};
use super::table::Table;
use crate::region::Location;
use crate::render::Report;
use crate::rows::{LocateRow, PlaceRow};
use crate::{Progress, Result};

/// Find where crops came from
///
/// A crop may be at any angle, size, tone or view, mirrored, blurred or compressed. Its transparent
/// pixels do not count. The indexed photos may be gone.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  patchdex locate photos.pdx crop.jpg --html found.html")]
pub(super) struct Args {
    /// The index's directory
    index: PathBuf,
    /// The crops, or directories or archives of them
    #[arg(value_name = "IMAGE", required = true)]
    images: Vec<PathBuf>,
    /// Write one page that shows each crop beside its places
    #[arg(long, value_name = "OUT.html")]
    html: Option<PathBuf>,
    #[command(flatten)]
    limit: Limit,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let collection = open_index(&self.index, &self.images)?;
        let crops =
            self.limit.for_queries(&collection).dataset_in_order(&self.images, &context.console)?;
        check_named(self.html.as_deref(), "html", &self.images)?;
        collection.prepare_regions(&context.console)?;

        let mut table = Table::for_rows::<LocateRow<PlaceRow>>(context.format)
            .outliving_reader(self.html.is_some());
        let mut report = Report::new("Where the crops came from");
        context.console.stage("Locating", crops.sources.len() as u64);
        let locate = |crop| Ok((collection.locate_with(&crop, &context.console), crop));
        crops.for_each_readable(&context.console, locate, |source, (location, crop)| {
            let location = location?;
            if self.html.is_some() {
                report.add_location(&collection, (&source.path, &crop), &location)?;
            }
            print_location(&mut table, &source.path, &location)
        })?;
        context.console.clear();
        report.add_account(&context.console.get_skip_report());
        if let Some(path) = &self.html {
            report.save(path)?;
        }
        table.finish()
    }
}

/// Prints a row for each match of `crop`, or else one that has only the status.
fn print_location(table: &mut Table, crop: &Path, location: &Location) -> Result<()> {
    let (query, status) = (&*crop.to_string_lossy(), location.status());
    if location.places().is_empty() {
        return table.print_row(&LocateRow { query, status, place: () });
    }
    let mut places = location.places().iter().map(PlaceRow::from);
    places.try_for_each(|place| table.print_row(&LocateRow { query, status, place }))
}
