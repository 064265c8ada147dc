//! A first comparison of candidates by their codes alone, which costs far less than decoding them.

use std::collections::HashMap;

use patchdex_index::{Code, Id};

use super::search::{Candidate, Search};
use super::template::Template;
use crate::Result;
use crate::photo::Position;
use crate::snapshot::coarse::Level;

/// The code of each opaque window of a template, by its `(x, y)`.
type WindowCodes = HashMap<(u32, u32), Code>;

impl Search<'_, '_> {
    /// Gives each candidate the mean squared Hamming distance between the tiles that lie wholly under
    /// `template` and the template's own patches there. One with no such tiles comes last.
    pub fn score_by_codes(&self, template: &Template, candidates: &mut [Candidate]) -> Result<()> {
        let windows = template.opaque_windows();
        let mut patches = Vec::new();
        for &at in &windows {
            template.raster.copy(at, &mut patches);
        }
        let codes = self.model().encode_on_cpu(&patches);
        let window_codes: WindowCodes = windows.iter().map(|at| (at.x, at.y)).zip(codes).collect();

        let mut covered = Vec::with_capacity(candidates.len());
        for candidate in &*candidates {
            if let Some(level) = self.level(candidate.entry, template.shrink) {
                covered.push(covered_tiles(template, &window_codes, &level, candidate.at));
            }
        }
        let mut ids: Vec<Id> = covered.iter().flatten().map(|&(id, _)| id).collect();
        ids.sort_unstable();
        ids.dedup();
        let table = self.table(template.shrink);
        let tile_codes = table.codes(&ids.iter().map(|&id| id..id + 1).collect())?;

        let squared_distance = |&(id, window_code): &(Id, Code)| {
            let tile_code = tile_codes[ids.partition_point(|&other| other < id)];
            (window_code.distance(tile_code) as f32).powi(2)
        };
        for (candidate, tiles) in candidates.iter_mut().zip(&covered) {
            candidate.distance = if tiles.is_empty() {
                u64::MAX
            } else {
                (tiles.iter().map(squared_distance).sum::<f32>() / tiles.len() as f32) as u64
            };
        }
        Ok(())
    }
}

/// The id of each tile of `level` that lies under an opaque window when `template` is put `at`, with
/// that window's code.
fn covered_tiles(
    template: &Template,
    window_codes: &WindowCodes,
    level: &Level,
    at: Position,
) -> Vec<(Id, Code)> {
    let stride = u32::from(level.grid.stride().get());
    // Of patches that overlap, so many are passed over that the rest just touch.
    let step = (template.raster.shape.side / stride as usize).max(1);
    let span = |start: u32, length: u32, count: usize| {
        let first = start.div_ceil(stride) as usize;
        let end = count.min(((start + length) / stride) as usize);
        (first..end).step_by(step)
    };
    let mut tiles = Vec::new();
    for row in span(at.y, template.height, level.grid.rows()) {
        for column in span(at.x, template.width, level.grid.columns()) {
            let tile = level.grid.cell(column, row);
            if let (Some(x), Some(y)) = (tile.x.checked_sub(at.x), tile.y.checked_sub(at.y))
                && let Some(&code) = window_codes.get(&(x, y))
            {
                tiles.push((level.id(column, row), code));
            }
        }
    }
    tiles
}
