//! Gathering the links between two sets, or within one.
//!
//! Every distinct photo of the second set is a query to the first (`query.rs`). Further passes find
//! what those queries miss:
//!
//! - Between two sets, the first set's small photos are queries to the second.
//! - Within one set, a photo's candidates among earlier photos are *deferred*, and verified only if
//!   those did not find it themselves.
//! - Within one set, the members of a large group may fill each other's hits. Such *crowded* groups
//!   are searched for again among the other photos.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use imageproc::union_find::DisjointSetForest;

use super::duplicates::{self, Coverage};
use super::link::Link;
use super::query::QueryResult;
use super::set::Set;
use super::{Comparison, Kind, common};
use crate::index::{Id, IdSet};
use crate::snapshot::Entry;
use crate::{Progress, Result};

/// A photo with this many times the pixels of another may miss that one as a part of itself.
const SMALL_PART: u64 = 8;
/// The most photos of a crowded group that are queries again, among the rest.
const QUERIES_PER_GROUP: usize = 24;

/// One comparison of two sets, or of one with itself.
#[derive(Clone, Copy)]
pub(super) struct Matching<'a> {
    pub first: &'a Set<'a>,
    /// The second set, unless the first is compared with itself.
    pub other: Option<&'a Set<'a>>,
    pub settings: Comparison,
    pub progress: &'a dyn Progress,
}

impl<'a> Matching<'a> {
    pub fn second(&self) -> &'a Set<'a> {
        self.other.unwrap_or(self.first)
    }

    /// The links to report, and in order the queries that are in a large group. Within one set, each link has
    /// its earlier entry first.
    pub fn links(&self) -> Result<(Vec<Link>, Vec<usize>)> {
        let queries = self.second().duplicates.firsts();
        let results = self.query_all("Matching photos", &queries)?;
        let crowded: Vec<usize> =
            results.iter().filter(|result| result.is_crowded).map(|result| result.entry).collect();
        let links = self.with_deferred(results)?;
        let links = if self.other.is_some() {
            self.finish_between_sets(links, &queries)?
        } else {
            self.finish_within_set(links, &queries, &crowded)?
        };
        Ok((links, crowded))
    }

    /// Completes the `links` that `queries` found in another set.
    fn finish_between_sets(&self, mut links: Vec<Link>, queries: &[usize]) -> Result<Vec<Link>> {
        links.extend(self.of_small_first_photos()?);
        keep_one_for_each_pair(&mut links);
        let sets = [self.first, self.second()];
        let offsets = [0, self.first.snapshot.entry_count()];
        let mut links = common::without_common(links, sets, offsets, self.progress)?;
        links.extend(queries.iter().filter_map(|&b| self.identical(b)));
        Ok(links.iter().flat_map(|link| self.with_duplicates(link)).collect())
    }

    /// Completes the `links` that `queries` found in their own set.
    fn finish_within_set(
        &self,
        mut links: Vec<Link>,
        queries: &[usize],
        crowded: &[usize],
    ) -> Result<Vec<Link>> {
        self.join_crowded_groups(crowded, &mut links)?;
        let mut links: Vec<Link> = links.into_iter().map(Link::in_order).collect();
        keep_one_for_each_pair(&mut links);
        let links = common::without_common(links, [self.first; 2], [0, 0], self.progress)?;
        let mut all: Vec<Link> = links.iter().flat_map(|link| self.with_duplicates(link)).collect();
        for link in queries.iter().filter_map(|&b| self.identical(b)) {
            let pairs = duplicates::pairs_within(self.first.duplicates_of(link.b));
            all.extend(pairs.into_iter().map(|pair| link.between(pair)));
        }
        Ok(all.into_iter().map(Link::in_order).collect())
    }

    /// The links of those photos of the first set that may be a small part of one of the second. Few
    /// keypoints of the large photo lie in that part, so the small one is a query in its turn.
    fn of_small_first_photos(&self) -> Result<Vec<Link>> {
        let largest = self.second().table.entries.iter().map(Entry::pixels).max().unwrap_or(0);
        let entries = self.first.table.entries;
        let mut queries = self.first.duplicates.firsts();
        queries.retain(|&entry| SMALL_PART * entries[entry].pixels() <= largest);
        let reverse = Self { first: self.second(), other: Some(self.first), ..*self };
        let results = reverse.query_all("Matching small photos", &queries)?;
        Ok(results.into_iter().flat_map(|result| result.links).map(Link::reversed).collect())
    }

    fn query_all(&self, stage: &str, entries: &[usize]) -> Result<Vec<QueryResult>> {
        self.each(stage, entries, |&entry| entry, |&entry| self.query(entry))
    }

    /// What `work` makes of each of `items`, each of which is about one `photo` of the second set.
    fn each<I: Sync, T: Send>(
        &self,
        stage: &str,
        items: &[I],
        photo: impl Fn(&I) -> usize,
        work: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        if !items.is_empty() {
            self.progress.stage(stage, items.len() as u64);
        }
        let mut made = Vec::with_capacity(items.len());
        let work = |item: &I| {
            self.progress.tick(1)?;
            work(item)
        };
        self.second().snapshot.in_waves(items, photo, work, |outcome| {
            made.push(outcome);
            Ok(())
        })?;
        Ok(made)
    }

    /// The link of the second set's photo `b` with the first of the first set's that has its pixels.
    fn identical(&self, b: usize) -> Option<Link> {
        let &a = self.first.duplicates.with_hash(self.second().table.pixel_hash(b)).first()?;
        let frame = self.first.sources.frame(a);
        Some(Link::identical([a, b], frame))
    }

    /// The same link between the duplicates of its two photos.
    fn with_duplicates(&self, link: &Link) -> Vec<Link> {
        // Within one set duplicates are joined to each other. Across two, each photo that leaks has a pair.
        let coverage =
            Coverage { all_of_a: link.kind == Kind::Identical, all_of_b: self.other.is_some() };
        let a = self.first.duplicates_of(link.a());
        let b = self.second().duplicates_of(link.b);
        duplicates::pairs_between(a, b, coverage)
            .into_iter()
            .map(|pair| link.between(pair))
            .collect()
    }

    /// The links of `results`, and those of their deferred candidates in photos that are not linked yet.
    fn with_deferred(&self, mut results: Vec<QueryResult>) -> Result<Vec<Link>> {
        let mut links = Vec::new();
        for result in &mut results {
            links.append(&mut result.links);
        }
        let linked: HashSet<[usize; 2]> = links.iter().map(|link| [link.b, link.a()]).collect();
        for QueryResult { entry, deferred, .. } in &mut results {
            deferred.retain(|candidate| !linked.contains(&[candidate.entry, *entry]));
        }
        results.retain(|result| !result.deferred.is_empty());
        let more = self.each(
            "Checking more pairs",
            &results,
            |result| result.entry,
            |result| self.verify(result.entry, &result.deferred, usize::MAX),
        )?;
        links.extend(more.into_iter().flatten());
        Ok(links)
    }

    /// Adds the links between groups whose photos saw only each other, until no two groups join.
    fn join_crowded_groups(&self, crowded: &[usize], links: &mut Vec<Link>) -> Result<()> {
        let mut groups = DisjointSetForest::new(self.first.snapshot.entry_count());
        for link in links.iter() {
            groups.union(link.a(), link.b);
        }
        let mut unsettled = crowded.to_vec();
        while !unsettled.is_empty() {
            let found = self.links_out_of_groups(&unsettled, &mut groups)?;
            for link in &found {
                groups.union(link.a(), link.b);
            }
            let grown: HashSet<usize> = found.iter().map(|link| groups.root(link.b)).collect();
            unsettled.retain(|&entry| grown.contains(&groups.root(entry)));
            links.extend(found);
        }
        Ok(())
    }

    /// The links that a sample of each group's `crowded` photos find outside that group.
    fn links_out_of_groups(
        &self,
        crowded: &[usize],
        groups: &mut DisjointSetForest,
    ) -> Result<Vec<Link>> {
        #[derive(Default)]
        struct Group {
            crowded: Vec<usize>,
            /// The features of all its photos.
            ids: Vec<Range<Id>>,
        }

        let table = self.first.table;
        let mut by_root: BTreeMap<usize, Group> = BTreeMap::new();
        for &entry in crowded {
            by_root.entry(groups.root(entry)).or_default().crowded.push(entry);
        }
        for entry in table.photos() {
            let root = groups.root(self.first.get_representative(entry));
            if let Some(group) = by_root.get_mut(&root) {
                group.ids.push(table.ids(entry));
            }
        }
        let ids_outside =
            |group: &Group| table.table.ids().difference(&group.ids.iter().cloned().collect());
        let outside: Vec<IdSet> = by_root.values().map(ids_outside).collect();

        let mut queries = Vec::new();
        for (group, outside) in by_root.values().zip(&outside) {
            let step = group.crowded.len().div_ceil(QUERIES_PER_GROUP);
            queries.extend(group.crowded.iter().step_by(step).map(|&entry| (entry, outside)));
        }
        let found = self.each(
            "Joining groups",
            &queries,
            |&(entry, _)| entry,
            |&(entry, outside)| self.query_among(entry, outside),
        )?;
        Ok(found.into_iter().flatten().collect())
    }
}

fn keep_one_for_each_pair(links: &mut Vec<Link>) {
    links.sort_by_key(|link| (link.a(), link.b));
    links.dedup_by_key(|link| (link.a(), link.b));
}
