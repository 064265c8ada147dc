//! The training pool's pixel neighbours on the GPU.

use candle_core::{DType, Device, Tensor};

use super::Array;
use super::program::SEARCH;
use super::search::UNUSED;
use crate::support::nearest::{Neighbour, by_brightness};
use crate::{Progress, Result};

/// The queries in one launch.
const BATCH: usize = 1 << 13;

/// For each of the first `count` patches, its `k` nearest among the `reach` closest in brightness.
pub(crate) fn nearest_patches(
    device: &Device,
    (patches, width): (&[u8], usize),
    count: usize,
    (k, reach): (usize, usize),
    progress: &dyn Progress,
) -> Result<Vec<Vec<Neighbour>>> {
    let order: Vec<u32> =
        by_brightness(patches, width).into_iter().map(|(_, index)| index).collect();
    let reach = reach.min(order.len());
    let sorted = Tensor::from_slice(patches, ((), width), device)?
        .index_select(&Tensor::new(&order[..], device)?, 0)?;
    // In order of brightness, neighbouring threads read nearly the same patches.
    let places: Vec<u32> = (0..)
        .zip(&order)
        .filter(|(_, index)| (**index as usize) < count)
        .map(|(place, _)| place)
        .collect();
    let mut found = vec![Vec::new(); count];
    for places in places.chunks(BATCH) {
        let start = |&place: &u32| {
            (place as usize).saturating_sub(reach / 2).min(order.len() - reach) as u32
        };
        let starts = Tensor::from_iter(places.iter().map(start), device)?;
        let queries = sorted.index_select(&Tensor::new(places, device)?, 0)?;
        let lists = Tensor::full(UNUSED, places.len() * k * 2, device)?.contiguous()?;
        let arrays = [
            Array(&sorted, DType::U8, order.len() * width),
            Array(&queries, DType::U8, places.len() * width),
            Array(&starts, DType::U32, places.len()),
            Array(&lists, DType::U32, places.len() * k * 2),
        ];
        // SAFETY: `reach` patches follow every start, and each thread has a query and a list of `k` pairs.
        unsafe { SEARCH.run("nearest_patches", places.len(), &[width, reach, k], &arrays) }?;
        for (&place, list) in places.iter().zip(lists.to_vec1::<u32>()?.as_chunks().0.chunks(k)) {
            let neighbour =
                |&[distance, place]: &[u32; 2]| Some((distance, *order.get(place as usize)?));
            found[order[place as usize] as usize] = list.iter().filter_map(neighbour).collect();
        }
        progress.tick(places.len() as u64)?;
    }
    Ok(found)
}
