//! `patchdex info`, `verify`, `compact`, `remove` and `merge`

use std::path::{Path, PathBuf};

use super::Context;
use super::table::{Table, print_record};
use crate::rows::EntryRow;
use crate::{Collection, Progress, Result};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Show the size and settings of an index
    #[command(after_help = "Example:\n  patchdex info photos.pdx --photos --format csv")]
    Info {
        /// The index's directory
        index: PathBuf,
        /// List its photos instead, with their sizes and ids
        #[arg(long)]
        photos: bool,
    },
    /// Read every file of an index and check its checksum
    #[command(after_help = "Example:\n  patchdex verify photos.pdx")]
    Verify {
        /// The index's directory
        index: PathBuf,
    },
    /// Rewrite an index into as few segments as can be, without what was removed
    #[command(after_help = "Example:\n  patchdex compact photos.pdx")]
    Compact {
        /// The index's directory
        index: PathBuf,
        /// Drop its HNSW graph, and keep none from now on
        #[arg(long)]
        no_hnsw: bool,
    },
    /// Remove photos from an index; their files are not touched
    #[command(after_help = "Example:\n  patchdex remove photos.pdx photos/2019 photos/cat.jpg")]
    Remove {
        /// The index's directory
        index: PathBuf,
        /// Photos, or directories or archives whose photos all go
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
    },
    /// Join indexes into a new one without encoding again
    #[command(after_help = "Example:\n  patchdex merge part-0.pdx part-1.pdx -o all.pdx")]
    Merge {
        /// Indexes with the same model and stride; their ids are numbered in this order
        #[arg(value_name = "INDEX", required = true)]
        inputs: Vec<PathBuf>,
        /// The new index's directory
        #[arg(short, long, value_name = "INDEX")]
        output: PathBuf,
        /// Allow that some shards are missing, to be merged in later
        #[arg(long)]
        partial: bool,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        let console = &context.console;
        let index = match self {
            Self::Info { index, photos: true } => return list_entries(&index, context),
            Self::Info { index, .. } => index,
            Self::Verify { index } => {
                Collection::open(&index)?.verify(console)?;
                console.note(&format!("{}: every file is whole", index.display()));
                index
            }
            Self::Compact { index, no_hnsw } => {
                if no_hnsw {
                    Collection::drop_hnsw(&index, console)?;
                }
                Collection::compact_with(&index, console)?;
                index
            }
            Self::Remove { index, paths } => {
                let removed = Collection::remove_with(&index, &paths, console)?;
                console.note(&format!("removed {removed}"));
                index
            }
            Self::Merge { inputs, output, partial } => {
                if partial {
                    Collection::merge_partial(&inputs, &output, console)?;
                } else {
                    Collection::merge(&inputs, &output, console)?;
                }
                output
            }
        };
        console.clear();
        print_record(context.format, &Collection::open(index)?.info())
    }
}

fn list_entries(index: &Path, context: &Context) -> Result<()> {
    let collection = Collection::open(index)?;
    let mut table = Table::for_rows::<EntryRow>(context.format);
    for entry in collection.entries()? {
        (&context.console as &dyn Progress).tick(0)?;
        let (width, height) = entry.grid().map(|grid| grid.size()).unzip();
        table.print_row(&EntryRow {
            path: collection.name(entry).to_string_lossy(),
            width,
            height,
            first_id: entry.ids.start,
            patches: entry.patches(),
            file: collection.file_state(entry).name(),
        })?;
    }
    table.finish()
}
