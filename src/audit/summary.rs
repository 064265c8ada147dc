//! The result of an audit: its pairs with their groups, the removal plan, and the counts.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use super::given::{Decision, Given};
use super::groups::build_groups;
use super::inventory::{Edge, Image, Inventory};
use super::listing::RemovalTable;
use super::removal::Reason;
use crate::photo::SkipReport;
use crate::region::{Comparison, Kind, Pair, list_comparisons};
use crate::support::names;

/// What sets of photos, or the photos of one, have in common.
#[derive(Debug)]
pub struct Overlap<'a> {
    /// The pairs of the [chosen kinds](Comparison::kinds), in order of group. Two photos make at most one.
    pub pairs: Vec<Pair<'a>>,
    /// The photos of all sets but the first, or of the only one.
    pub photos: usize,
    /// Those of them that are in a pair with a photo of an earlier set, or with another of the only one.
    pub affected: usize,
    /// Those of them that are in no pair, but in one of the user's groups with a photo of an earlier set.
    pub affected_by_group: usize,
    /// With [`Comparison::groups`], every photo of each set in turn, with its group.
    /// Photos that are linked by shared regions have the same, and should stay on one side of a split.
    pub groups: Vec<(&'a Path, usize)>,
    /// With [`Comparison::drop`], what to remove. Of several sets, that is each photo that leaks into a
    /// later one. Of one set, it is each duplicate that a kept file replaces.
    pub drop: Vec<&'a Path>,
    /// The same paths, each with the file that is kept for it.
    pub removals: Vec<Removal<'a>>,
    /// The files that would be in `drop`, but that a file which stays is a link to.
    pub link_targets: Vec<&'a Path>,
    /// The number of pairs of each of [`Kind::ALL`], whether it was chosen or not.
    pub pair_counts: [usize; Kind::ALL.len()],
    /// For each two sets, or for the only one, the photos that are affected.
    pub table: Vec<Affected>,
    /// The files of all sets that were not read, and so are in no pair.
    pub account: SkipReport,
    pub(crate) review: Review<'a>,
}

/// What the review view needs beside the pairs.
#[derive(Debug)]
pub(crate) struct Review<'a> {
    /// The set, the entry and the path of each image of all sets.
    pub images: Vec<(usize, usize, &'a Path)>,
    pub table: Option<RemovalTable>,
    /// The pairs that the user has decided to be different.
    pub dismissed: Vec<Pair<'a>>,
    pub given: Given,
}

/// A file to remove.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Removal<'a> {
    /// Its path.
    #[serde(serialize_with = "names::as_text")]
    pub path: &'a Path,
    /// The file that replaces it, or that it leaks into.
    #[serde(serialize_with = "names::as_text")]
    pub kept: &'a Path,
    /// Why that one is kept.
    pub reason: Reason,
    /// Its masks and label files, which are removed with it.
    #[serde(serialize_with = "names::as_texts")]
    pub labels: Vec<PathBuf>,
}

impl fmt::Display for Removal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} {}", self.path.display(), self.kept.display(), self.reason.describe())
    }
}

impl<'a> Overlap<'a> {
    /// Groups and counts the `pairs` of a matcher of all shards. Their order does not matter.
    pub(super) fn from_pairs(
        inventory: Inventory<'a>,
        pairs: Vec<Pair<'a>>,
        table: Option<RemovalTable>,
        options: Comparison,
    ) -> Self {
        let Inventory { ref images, set_count, ref given, .. } = inventory;
        let user_groups = &given.groups;
        let mut pairs: Vec<(Edge, Pair)> =
            pairs.into_iter().map(|pair| (inventory.get_edge(&pair), pair)).collect();
        let is_chosen = |edge: &Edge| {
            given
                .get_decision(edge.ends)
                .map_or(options.kinds.contains(edge.kind), |own| own == Decision::Same)
        };
        let mut links: Vec<_> =
            pairs.iter().filter(|(edge, _)| is_chosen(edge)).map(|(edge, _)| edge.ends).collect();
        links.extend(
            user_groups.iter().flat_map(|group| group.iter().map(|&index| [group[0], index])),
        );
        // Pairs within one of several sets only connect groups.
        let get_sets = |edge: &Edge| edge.ends.map(|index| images[index].set);
        pairs.retain(|(edge, _)| set_count == 1 || get_sets(edge)[0] != get_sets(edge)[1]);
        pairs.sort_by_key(|(edge, _)| (get_sets(edge), edge.ends));
        for (edge, pair) in &mut pairs {
            let [a, b] = edge.ends.map(|index| &images[index]);
            for (side, image) in [(&mut pair.a, a), (&mut pair.b, b)] {
                (side.set, side.entry, side.path) = (image.set, image.entry, image.path);
            }
            pair.is_label_conflict = pair.kind.is_duplicate()
                && a.class.as_ref().zip(b.class.as_ref()).is_some_and(|(a, b)| a != b);
        }
        let is_dismissed = |(edge, _): &mut (Edge, Pair)| {
            given.get_decision(edge.ends) == Some(Decision::Different)
        };
        let dismissed = pairs.extract_if(.., is_dismissed).map(|(_, pair)| pair).collect();
        let all_edges: Vec<Edge> = pairs.iter().map(|&(edge, _)| edge).collect();
        let (edges, mut pairs): (Vec<Edge>, Vec<Pair>) =
            pairs.into_iter().filter(|(edge, _)| is_chosen(edge)).unzip();

        let photos = (0..images.len()).filter(|&index| images[index].is_compared);
        let listed = photos.clone().filter(|_| options.groups);
        let members = edges.iter().map(|edge| edge.ends[0]).chain(listed.clone());
        let mut group_of = vec![0; images.len()];
        for (number, group) in build_groups(images.len(), links, members).iter().enumerate() {
            group.iter().for_each(|&index| group_of[index] = number);
        }
        pairs.iter_mut().zip(&edges).for_each(|(pair, edge)| pair.group = group_of[edge.ends[0]]);
        pairs.sort_by_key(|pair| pair.group);

        let (mut removals, mut link_targets) = (Vec::<Removal>::new(), Vec::new());
        for (table, entry) in
            table.iter().flat_map(|table| table.entries.iter().map(move |entry| (table, entry)))
        {
            let Some(ground) = table.find_ground(entry.image, given) else { continue };
            let path = images[entry.image].path;
            match (table.is_listed(entry, given), entry.is_label, removals.last_mut()) {
                (true, true, Some(removal)) => removal.labels.push(entry.path.clone()),
                (true, false, _) => removals.push(Removal {
                    path,
                    kept: images[ground.kept].path,
                    reason: ground.reason,
                    labels: Vec::new(),
                }),
                (false, false, _) => link_targets.push(path),
                _ => {}
            }
        }
        let comparisons = list_comparisons(set_count, Comparison { groups: false, ..options });
        let paired = find_closest_kinds(images, edges.iter());
        let grouped = user_groups.iter().flat_map(|group| {
            group.iter().filter(|&&index| {
                images[index].set > images[group[0]].set && !paired.contains_key(&index)
            })
        });
        let affected_by_group = grouped.collect::<HashSet<_>>().len();
        Self {
            pairs,
            photos: photos.filter(|&index| set_count == 1 || images[index].set > 0).count(),
            affected: paired.len() + affected_by_group,
            affected_by_group,
            groups: listed.map(|index| (images[index].path, group_of[index])).collect(),
            drop: removals.iter().map(|removal| removal.path).collect(),
            removals,
            link_targets,
            pair_counts: Kind::ALL
                .map(|kind| all_edges.iter().filter(|edge| edge.kind == kind).count()),
            table: comparisons
                .into_iter()
                .map(|sets| Affected::count(images, &all_edges, sets))
                .collect(),
            review: Review {
                images: images.iter().map(|image| (image.set, image.entry, image.path)).collect(),
                table,
                dismissed,
                given: inventory.given,
            },
            account: inventory.skipped,
        }
    }

    pub(super) fn count_conflicts(&self) -> usize {
        self.pairs.iter().filter(|pair| pair.is_label_conflict).count()
    }

    /// The paths of [`drop`](Self::drop), each followed by those of its labels.
    pub fn list_removed_paths(&self) -> Vec<&Path> {
        self.removals
            .iter()
            .flat_map(|removal| {
                [removal.path].into_iter().chain(removal.labels.iter().map(PathBuf::as_path))
            })
            .collect()
    }

    /// The affected photos, as a percentage.
    pub fn affected_percent(&self) -> f64 {
        100.0 * self.affected as f64 / self.photos.max(1) as f64
    }

    /// The same if each picture that could not be read were one more affected photo.
    pub fn at_risk_percent(&self) -> f64 {
        let unread = self.account.unread.len();
        100.0 * (self.affected + unread) as f64 / (self.photos + unread).max(1) as f64
    }
}

/// A sentence on the affected photos, and on the files that were not read.
impl fmt::Display for Overlap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { affected, photos, .. } = self;
        let percent = self.affected_percent();
        let pairs = self.pairs.len();
        write!(
            f,
            "{affected} of {photos} photos ({percent:.1}%) are affected, in {pairs} pair(s)"
        )?;
        let found = Kind::ALL.into_iter().zip(self.pair_counts).filter(|&(_, count)| count > 0);
        let counts: Vec<String> =
            found.map(|(kind, count)| format!("{count} {}", kind.name())).collect();
        if !counts.is_empty() {
            write!(f, "; pairs found: {}", counts.join(", "))?;
        }
        if let count @ 1.. = self.review.dismissed.len() {
            write!(f, "; {count} pair(s) were decided to be different")?;
        }
        if let count @ 1.. = self.affected_by_group {
            write!(f, "; {count} only by a given group or decision")?;
        }
        if let [first, ..] = self.link_targets[..] {
            let count = self.link_targets.len();
            write!(
                f,
                "; {count} file(s), such as {}, are not listed, since a file that stays is a link to each",
                first.display()
            )?;
        }
        let conflicts = self.count_conflicts();
        if conflicts > 0 {
            write!(f, "; {conflicts} pair(s) of copies have different classes")?;
        }
        if !self.account.is_empty() {
            write!(f, "; {}", self.account)?;
        }
        Ok(())
    }
}

/// The closest kind of each image that `edges` affect: the later image of an edge between sets, and
/// both of an edge within one.
fn find_closest_kinds<'a>(
    images: &[Image],
    edges: impl Iterator<Item = &'a Edge>,
) -> HashMap<usize, Kind> {
    let mut closest = HashMap::new();
    for &Edge { ends, kind } in edges {
        for index in ends.into_iter().filter(|&index| images[index].set == images[ends[1]].set) {
            closest.entry(index).and_modify(|known| *known = kind.min(*known)).or_insert(kind);
        }
    }
    closest
}

/// The photos of one set that share content with an earlier set, or with their own. Each counts once,
/// under its closest kind.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Affected {
    /// The number of the set whose photos are counted.
    pub set: usize,
    /// The number of the set that they share content with.
    pub with: usize,
    /// All photos of the set.
    pub photos: u64,
    /// Those that have the same pixels as one there.
    pub identical: usize,
    /// Those that have a copy there.
    pub copy: usize,
    /// Those that share only a part.
    pub part: usize,
    /// Those that have a variant there.
    pub variant: usize,
    /// Those that share only a backdrop.
    pub backdrop: usize,
}

impl Affected {
    fn count(images: &[Image], edges: &[Edge], [with, set]: [usize; 2]) -> Self {
        let is_compared = |edge: &&Edge| edge.ends.map(|index| images[index].set) == [with, set];
        let closest = find_closest_kinds(images, edges.iter().filter(is_compared));
        let [identical, copy, variant, part, backdrop] =
            Kind::ALL.map(|kind| closest.values().filter(|&&own| own == kind).count());
        let photos = images.iter().filter(|image| image.set == set && image.is_compared).count();
        Self { set, with, photos: photos as u64, identical, copy, part, variant, backdrop }
    }

    /// The columns of a table of them.
    pub const COLUMNS: [&str; 8] =
        ["photos of", "that are in", "identical", "copy", "variant", "part", "backdrop", "of all"];

    /// Its row of that table, given the `names` of the sets.
    pub fn cells(&self, names: &[String]) -> [String; 8] {
        let Self { set, with, photos, identical, copy, part, variant, backdrop } = self;
        let cells: [&dyn fmt::Display; 8] =
            [&names[*set], &names[*with], identical, copy, variant, part, backdrop, photos];
        cells.map(ToString::to_string)
    }
}
