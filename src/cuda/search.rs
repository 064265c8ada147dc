//! Exact top k on the GPU, by a scan of the index a chunk at a time.

use std::sync::Mutex;

use candle_core::{DType, Device, Tensor};
use patchdex_index::{Code, Hit, Id, IdSet, Table};
use rayon::prelude::*;

use super::program::SEARCH;
use super::{Array, driver};
use crate::Result;
use crate::support::sync::lock;

/// The largest `k`: each thread keeps its nearest by insertion.
pub(crate) const MAX_K: usize = 128;
/// The codes in one launch: 192 MiB.
const CHUNK: u64 = 1 << 24;
/// The threads that fill a large card, and the hits that they may hold together: 64 MiB.
const THREADS: usize = 1 << 19;
const LISTED: usize = 1 << 23;
/// What an unused place in a list holds.
pub(super) const UNUSED: u32 = u32::MAX;

/// A chunk stays on the card only while this many bytes of it are free.
const SPARE_MEMORY: usize = 1 << 30;

/// The chunks of one index that the last search left on the card, each with its ids.
#[derive(Default)]
pub(crate) struct CodesOnCard(Mutex<Vec<(IdSet, Tensor)>>);

impl CodesOnCard {
    /// Chunk number `number` of a search, which has these `ids`.
    fn chunk(&self, scan: &Scan, number: usize, ids: &IdSet) -> Result<Tensor> {
        let mut kept = lock(&self.0);
        match kept.get(number) {
            Some((kept_ids, codes)) if kept_ids == ids => return Ok(codes.clone()),
            _ => kept.truncate(number),
        }
        // Four codes at a time: their first words, their second words, their third.
        let interleaved = |four: &[Code]| {
            let mut words = [[0; 4]; 3];
            for (lane, &code) in four.iter().enumerate() {
                [words[0][lane], words[1][lane], words[2][lane]] =
                    bytemuck::cast::<_, [u32; 3]>(code);
            }
            words
        };
        let words: Vec<[[u32; 4]; 3]> =
            scan.index.codes(ids)?.par_chunks(4).map(interleaved).collect();
        let codes = Tensor::new(words.into_flattened().into_flattened(), scan.device)?;
        if kept.len() == number && driver::free_memory(scan.device)? >= SPARE_MEMORY {
            kept.push((ids.clone(), codes.clone()));
        }
        Ok(codes)
    }

    #[cfg(test)]
    pub(super) fn uploads(&self) -> Vec<candle_core::TensorId> {
        lock(&self.0).iter().map(|(_, codes)| codes.id()).collect()
    }
}

/// The settings of a search.
pub(crate) struct Scan<'a> {
    pub device: &'a Device,
    pub index: &'a Table,
    pub on_card: &'a CodesOnCard,
    pub ids: IdSet,
    pub k: usize,
    pub radius: u8,
}

impl Scan<'_> {
    /// The most queries that [`run`](Self::run) takes at once.
    /// With a full chunk, that keeps a launch well under a second.
    pub const BATCH: usize = 1 << 13;
    /// The tree answers fewer queries than this without reading every code, and with no round trip.
    pub const MIN_QUERIES: usize = 64;

    pub fn run(&self, queries: &[Code]) -> Result<Vec<Vec<Hit>>> {
        self.run_in_chunks(queries, CHUNK)
    }

    pub(super) fn run_in_chunks(&self, queries: &[Code], size: u64) -> Result<Vec<Vec<Hit>>> {
        let mut hits = vec![Vec::new(); queries.len()];
        // A small first chunk gives every query a limit, so that the threads of later ones insert little.
        let mut places = 0..size.div_ceil(256);
        for number in 0.. {
            if places.start >= self.ids.len() || self.k == 0 || queries.is_empty() {
                break;
            }
            let chunk = self.ids.slice(places.clone());
            self.search(&chunk, &self.on_card.chunk(self, number, &chunk)?, queries, &mut hits)?;
            places = places.end..places.end + size;
        }
        Ok(hits)
    }

    /// Improves `hits` with the `codes` of `chunk`, whose ids follow all that have been searched.
    fn search(
        &self,
        chunk: &IdSet,
        codes: &Tensor,
        queries: &[Code],
        hits: &mut [Vec<Hit>],
    ) -> Result<()> {
        let k = self.k;
        let count = chunk.len() as usize;
        let probe = |(&query, hits): (&Code, &Vec<Hit>)| {
            let [a, b, c]: [u32; 3] = bytemuck::cast(query);
            [a, b, c, hits.get(k - 1).map_or(self.radius + 1, |last| last.distance).into()]
        };
        let probes: Vec<u32> = queries.iter().zip(&*hits).flat_map(probe).collect();
        let slices = (THREADS.min(LISTED / k) / queries.len()).clamp(1, count.div_ceil(1024));
        let slice = count.div_ceil(slices).next_multiple_of(4);
        let threads = slices * queries.len();

        let probes = Tensor::new(probes, self.device)?;
        let lists = Tensor::full(UNUSED, threads * k * 2, self.device)?.contiguous()?;
        let arrays = [
            Array(codes, DType::U32, 3 * count.next_multiple_of(4)),
            Array(&probes, DType::U32, 4 * queries.len()),
            Array(&lists, DType::U32, threads * k * 2),
        ];
        // SAFETY: the codes are padded to whole fours, and each thread has a list of `k` pairs.
        unsafe {
            SEARCH.run("nearest_codes", threads, &[queries.len(), count, slice, k], &arrays)
        }?;
        let lists = lists.to_vec1::<u32>()?;
        hits.par_iter_mut().enumerate().for_each(|(query, hits)| {
            let own = lists.as_chunks().0.chunks(k).skip(query).step_by(queries.len()).flatten();
            let hit = |&[distance, place]: &[u32; 2]| {
                Some(Hit { id: chunk.select(place as Id)?, distance: distance as u8 })
            };
            hits.extend(own.filter(|pair| pair[0] != UNUSED).filter_map(hit));
            hits.sort_unstable();
            hits.truncate(k);
        });
        Ok(())
    }
}
