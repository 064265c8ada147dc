//! Comparing candidates by their pixels, and moving each to its best offset nearby.

use std::ops::Range;

use super::decode::decode_areas;
use super::search::{Candidate, Search};
use super::template::Template;
use crate::Result;
use crate::photo::{Position, Raster, Rect};
use crate::snapshot::coarse::Level;

/// About this many pixels of candidates are in memory at a time.
const BATCH_PIXELS: u64 = 1 << 24;

impl Search<'_, '_> {
    /// The `candidates` with their distances, each moved by up to `reach` pixels to where it is nearest.
    pub fn compare(
        &self,
        template: &Template,
        candidates: Vec<Candidate>,
        reach: u32,
    ) -> Result<Vec<Candidate>> {
        let mut compared = Vec::with_capacity(candidates.len());
        let mut areas = Vec::with_capacity(candidates.len());
        for candidate in candidates {
            if let Some(level) = self.level(candidate.entry, template.shrink) {
                areas.push((level, search_area(template, &level, candidate.at, reach)));
                compared.push(candidate);
            }
        }
        let pixels_each = Rect::of_size((template.width, template.height)).area();
        let batch = (BATCH_PIXELS / pixels_each).max(1) as usize;
        for (candidates, areas) in compared.chunks_mut(batch).zip(areas.chunks(batch)) {
            self.query.progress.tick(0)?;
            let rasters = self.pixels(template.shrink, candidates, areas)?;
            for ((candidate, (_, area)), raster) in candidates.iter_mut().zip(areas).zip(rasters) {
                align(candidate, template, *area, &raster);
            }
        }
        Ok(compared)
    }

    /// The pixels of each candidate's area: kept ones at full size, and otherwise decoded ones.
    fn pixels(
        &self,
        shrink: u32,
        candidates: &[Candidate],
        areas: &[(Level, Rect)],
    ) -> Result<Vec<Raster<'static>>> {
        let packs = match &self.packs {
            Some(packs) if shrink == 1 => packs,
            _ => return decode_areas(areas, self.table(shrink), self.query.snapshot),
        };
        let mut rasters = Vec::with_capacity(areas.len());
        for (candidate, (_, area)) in candidates.iter().zip(areas) {
            let values = packs.area(&self.features.entries[candidate.entry], *area)?;
            rasters.push(Raster::new(values, area.width, self.model().shape()));
        }
        Ok(rasters)
    }
}

/// The part of `level` that `template` may cover if it moves up to `reach` pixels from `at`.
fn search_area(template: &Template, level: &Level, at: Position, reach: u32) -> Rect {
    let span = |start: u32, length: u32, level_length: u32| -> Range<u32> {
        let start = start.min(level_length - length);
        start.saturating_sub(reach)..(start + length + reach).min(level_length)
    };
    let (width, height) = level.grid.size();
    let xs = span(at.x, template.width, width);
    let ys = span(at.y, template.height, height);
    Rect { x: xs.start, y: ys.start, width: xs.end - xs.start, height: ys.end - ys.start }
}

/// Moves `candidate` to its best offset within `area`, whose `pixels` these are, and sets its distance.
fn align(candidate: &mut Candidate, template: &Template, area: Rect, pixels: &Raster) {
    let last = Position { x: area.width - template.width, y: area.height - template.height };
    let start = Position {
        x: (candidate.at.x - area.x).min(last.x),
        y: (candidate.at.y - area.y).min(last.y),
    };
    let (offset, distance) = local_minimum(start, last, |at| template.distance(pixels, at));
    candidate.at = Position { x: area.x + offset.x, y: area.y + offset.y };
    candidate.distance = distance;
}

/// Steps from `start` to a neighbour for as long as that lowers `cost`, and no farther than `last`.
/// Returns where it stops, and the cost there.
fn local_minimum(
    start: Position,
    last: Position,
    cost: impl Fn(Position) -> u64,
) -> (Position, u64) {
    let mut best = start;
    let mut best_cost = cost(start);
    let mut tried = vec![start];
    loop {
        let centre = best;
        // All eight neighbours, since along a slanted edge only a diagonal step may be better.
        for y in centre.y.saturating_sub(1)..=last.y.min(centre.y + 1) {
            for x in centre.x.saturating_sub(1)..=last.x.min(centre.x + 1) {
                let next = Position { x, y };
                if tried.contains(&next) {
                    continue;
                }
                tried.push(next);
                let next_cost = cost(next);
                if next_cost < best_cost {
                    best = next;
                    best_cost = next_cost;
                }
            }
        }
        if best == centre {
            return (best, best_cost);
        }
    }
}
