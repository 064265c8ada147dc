//! Proposing candidates: where a tile of a photo is like a window of the template, the template may
//! lie with that window on that tile.

use patchdex_index::{Effort, Id, IdSet};

use super::search::{Candidate, Search};
use super::template::Template;
use crate::Result;
use crate::photo::Position;
use crate::snapshot::coarse::Level;

/// The effort of the search for tiles, unless the query has one.
const DEFAULT_EFFORT: u8 = 2;

impl Search<'_, '_> {
    /// About `count` distinct candidates for `planned_hits` hits, with no distances yet.
    pub fn propose(
        &self,
        template: &Template,
        count: usize,
        planned_hits: usize,
    ) -> Result<Vec<Candidate>> {
        let levels = self.list_allowed_levels(template.shrink);
        let starts: Vec<Id> = levels.iter().map(|(_, level)| level.first_id).collect();
        let ids: IdSet = levels.iter().map(|(_, level)| level.ids()).collect();
        let windows = template.query_windows();
        // Every window may have the same hits, as those of a flat region do.
        let hits_per_window = count.div_ceil(windows.len()).max(planned_hits);
        let effort = self.query.effort.unwrap_or(Effort::new(DEFAULT_EFFORT)?);
        let mut search =
            self.table(template.shrink).search().k(hits_per_window).only(&ids).effort(effort);
        if let Some(per_image) = self.query.per_image {
            let limit = per_image.saturating_mul(hits_per_window / planned_hits);
            search = search.per_group(limit, &starts);
        }
        let codes = self.model().encode_on_cpu(&template.filled_patches(&windows));

        let mut candidates = Vec::new();
        for (window, hits) in windows.iter().zip(search.many(&codes)?) {
            for hit in hits {
                let (entry, level) = levels[starts.partition_point(|&start| start <= hit.id) - 1];
                let tile = level.grid.position((hit.id - level.first_id) as usize);
                let (width, height) = level.grid.size();
                let x = tile.x.saturating_sub(window.x).min(width - template.width);
                let y = tile.y.saturating_sub(window.y).min(height - template.height);
                candidates.push(Candidate { entry, at: Position { x, y }, distance: 0 });
            }
        }
        candidates.sort_by_key(|found| (found.entry, found.at.y, found.at.x));
        candidates.dedup_by_key(|found| (found.entry, found.at));
        Ok(candidates)
    }

    /// Each photo that the query's filters allow, as its entry number and its level at `shrink`.
    fn list_allowed_levels(&self, shrink: u32) -> Vec<(usize, Level)> {
        let mut levels = Vec::new();
        for entry in self.features.photos() {
            let first_id = self.features.entries[entry].ids.start;
            let is_allowed = self.query.allowed.as_ref().is_none_or(|ids| ids.contains(first_id));
            if is_allowed && let Some(level) = self.level(entry, shrink) {
                levels.push((entry, level));
            }
        }
        levels
    }
}
