//! What the steps of one search share: the tables that they read, and the candidates that they pass on.

use std::collections::HashMap;

use patchdex_index::Table;

use super::template::Template;
use crate::photo::{Position, Rect};
use crate::search::Query;
use crate::snapshot::coarse::{self, Level};
use crate::snapshot::features::FeatureTable;
use crate::snapshot::pixels::Packs;
use crate::{Model, Photo, Result};

/// A position in a photo where the region may have a lookalike.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub entry: usize,
    /// Its top left corner, in the pixels of the level that it has reached.
    pub at: Position,
    /// By the last comparison, which was of codes or of pixels.
    pub distance: u64,
}

impl Candidate {
    pub fn area(&self, template: &Template) -> Rect {
        Rect { x: self.at.x, y: self.at.y, width: template.width, height: template.height }
    }
}

pub(super) struct Search<'a, 'b> {
    pub query: &'b Query<'a>,
    pub features: FeatureTable<'a>,
    /// The kept pixels, if the collection has them.
    pub packs: Option<Packs<'a>>,
    /// The region's size, in full pixels.
    width: u32,
    height: u32,
}

impl<'a, 'b> Search<'a, 'b> {
    pub fn new(query: &'b Query<'a>, region: &Photo) -> Result<Self> {
        Ok(Self {
            query,
            features: query.snapshot.features(query.progress)?,
            packs: Packs::open(query.snapshot).ok(),
            width: region.width(),
            height: region.height(),
        })
    }

    pub fn model(&self) -> &Model {
        &self.query.snapshot.model
    }

    /// The table that has the tiles of photos that are shrunk so.
    pub fn table(&self, shrink: u32) -> &Table {
        if shrink == 1 { &self.query.snapshot.index } else { self.features.coarse }
    }

    /// The level of an entry that is shrunk so, if the region fits in its photo.
    pub fn level(&self, entry: usize, shrink: u32) -> Option<Level> {
        let entry = &self.features.entries[entry];
        let grid = *entry.grid()?;
        let (width, height) = grid.size();
        if width < self.width || height < self.height {
            return None;
        }
        if shrink == 1 {
            return Some(Level { shrink, grid, first_id: entry.ids.start });
        }
        let ids = &entry.features.coarse;
        coarse::list_levels(grid.size(), self.model().shape(), ids.start)
            .find(|level| level.shrink == shrink && level.ids().end <= ids.end)
    }

    /// The best `count` of `candidates` that do not overlap. A photo may give `limit_factor` times its limit.
    pub fn select_best(
        &self,
        mut candidates: Vec<Candidate>,
        template: &Template,
        count: usize,
        limit_factor: usize,
    ) -> Vec<Candidate> {
        candidates.sort_by_key(|found| (found.distance, found.entry, found.at.y, found.at.x));
        let limit =
            self.query.per_image.map_or(usize::MAX, |limit| limit.saturating_mul(limit_factor));
        let mut taken: HashMap<usize, Vec<Rect>> = HashMap::new();
        let mut best = Vec::with_capacity(count.min(candidates.len()));
        for candidate in candidates {
            if best.len() == count {
                break;
            }
            let area = candidate.area(template);
            let in_photo = taken.entry(candidate.entry).or_default();
            if in_photo.len() < limit && in_photo.iter().all(|other| other.shared(&area) == 0) {
                in_photo.push(area);
                best.push(candidate);
            }
        }
        best
    }
}
