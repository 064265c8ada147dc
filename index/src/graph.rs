//! The optional HNSW graph over a segment's distinct codes, on hnsw_rs.

use std::path::Path;

use hnsw_rs::prelude::{AnnT, Distance, Hnsw, HnswIo};
use rayon::prelude::*;

use crate::error::NEVER;
use crate::segment::Tree;
use crate::store::{Kind, Stored};
use crate::{Cancelled, Code, Error, Result};

/// The most distinct codes in an index with graphs. A graph takes about 3 KB of memory for each.
pub const MAX_GRAPH_CODES: u64 = 2_000_000;

const LINKS: usize = 16;
const BUILD_WIDTH: usize = 100;
/// hnsw_rs writes only graphs with exactly this many layers.
const LAYERS: usize = 16;

/// The Hamming distance in bits; hnsw_rs's own counts unequal elements. Graph files hold this name.
#[derive(Default)]
struct Popcount;

impl Distance<u32> for Popcount {
    fn eval(&self, a: &[u32], b: &[u32]) -> f32 {
        a.iter().zip(b).map(|(a, b)| (a ^ b).count_ones()).sum::<u32>() as f32
    }
}

pub(crate) struct Graph(Hnsw<'static, u32, Popcount>);

fn words(code: Code) -> [u32; 3] {
    bytemuck::cast(code)
}

impl Graph {
    /// Builds the graph of `tree` and writes it as file `number`.
    pub fn write(
        tree: &Tree,
        directory: &Path,
        number: u64,
        cancelled: Cancelled,
    ) -> Result<[Stored; 2]> {
        let mut codes: Vec<(u32, Code)> = tree.distinct().collect();
        tree.segment.content.check()?;
        // The tree's order would link each region before any other exists.
        codes.sort_unstable_by_key(|(code_number, _)| code_number.wrapping_mul(0x9e37_79b9));
        let mut graph = Hnsw::new(LINKS, codes.len(), LAYERS, BUILD_WIDTH, Popcount);
        graph.set_keeping_pruned(true);
        codes.par_iter().try_for_each(|&(code_number, code)| {
            graph.insert_slice((&words(code), code_number as usize));
            cancelled.check_cancelled()
        })?;
        graph.file_dump(directory, &Kind::stem(number)).map_err(|error| Error::Io {
            path: directory.join(Kind::Graph.name(number)),
            source: std::io::Error::other(error),
        })?;
        let adopt = |kind| Stored::adopt(directory, kind, number);
        Ok([adopt(Kind::Graph)?, adopt(Kind::GraphData)?])
    }

    pub fn load(directory: &Path, files: &[Stored; 2]) -> Result<Self> {
        // hnsw_rs exits the process on a damaged file, so it must never see one.
        files.iter().try_for_each(|file| file.open(directory)?.verify(NEVER))?;
        // A graph borrows its loader, which holds only these two names.
        let loader = Box::leak(Box::new(HnswIo::new(directory, &Kind::stem(files[0].number))));
        let graph = loader.load_hnsw();
        graph.map(Self).map_err(|error| Error::damaged(&directory.join(files[0].name()), error))
    }

    /// The numbers and distances of about the `k` nearest codes, searching `width` at a time.
    pub fn nearest(&self, query: Code, k: usize, width: usize) -> impl Iterator<Item = (u32, u8)> {
        let found = self.0.search(&words(query), k, width.max(k)).into_iter();
        found.map(|neighbour| (neighbour.d_id as u32, neighbour.distance as u8))
    }
}
