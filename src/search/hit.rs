//! What a search returns: the index's hits, each with its photo and position.

use std::path::Path;

use patchdex_index::Id;

use super::Ranking;
use crate::Result;
use crate::photo::Position;
use crate::snapshot::{Content, Snapshot};

/// A patch that was found.
#[derive(Clone, Debug, PartialEq)]
pub struct Hit<'a> {
    /// The number of the query, from 0.
    pub query: usize,
    /// Its rank among that query's hits, from 1.
    pub rank: usize,
    /// The patch's id.
    pub id: Id,
    /// The bits in which its code differs from the query's.
    pub hamming: u8,
    /// The root mean square difference of its pixels, when ranked by them.
    pub rmse: Option<f32>,
    /// Whether `rmse` is an estimate from decoded pixels.
    pub estimated: bool,
    /// The number of its photo or array among the collection's [entries](Snapshot::entries).
    pub entry: usize,
    /// That one's path.
    pub path: &'a Path,
    /// Where it lies in its photo; `0,0` if it is from an array.
    pub position: Position,
    /// Its row, if it is from an array.
    pub row: Option<u64>,
}

/// Numbers the hits that were `found` for one query, each with its RMSE if it has one, and looks
/// up where they lie.
pub(super) fn resolve_hits(
    snapshot: &Snapshot,
    query: usize,
    ranking: Ranking,
    found: impl Iterator<Item = (patchdex_index::Hit, Option<f32>)>,
) -> Result<Vec<Hit<'_>>> {
    let mut hits = Vec::with_capacity(found.size_hint().0);
    for ((hit, rmse), rank) in found.zip(1..) {
        let (number, entry) = snapshot.entry_of(hit.id)?;
        let patch = hit.id - entry.ids.start;
        let (position, row) = match &entry.content {
            Content::Photo(grid) => (grid.position(patch as usize), None),
            Content::Rows(first) => (Position::default(), Some(first + patch)),
        };
        hits.push(Hit {
            query,
            rank,
            id: hit.id,
            hamming: hit.distance,
            rmse,
            estimated: ranking == Ranking::Decoded,
            entry: number,
            path: snapshot.name(entry),
            position,
            row,
        });
    }
    Ok(hits)
}
