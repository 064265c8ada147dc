//! Each stage on plain values, without images.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::assign::{AssignmentRequest, assign_sets, repair_sets};
use super::duplicates::propose_comparisons;
use super::files::LinkChain;
use super::given::{Decision, Given};
use super::groups::build_groups;
use super::inventory::{Edge, Image, Inventory};
use super::listing::RemovalTable;
use super::removal::{Duplicate, Reason, RemovalRule, list_duplicate_grounds, list_leak_grounds};
use super::shards::list_tasks;
use super::{Overlap, summarize_groups};
use crate::region::Kind::{self, Backdrop, Copy, Identical, Part, Variant};
use crate::region::{Comparison, CopyEvidence, Geometry, Pair, Pose, PoseGraph, Rect, Side};

fn create_options() -> Comparison {
    Comparison { groups: true, drop: true, ..Comparison::default() }
}

/// Each of `sets` is its paths, separated by spaces. An image's file has a byte for each byte of its path.
fn create_inventory<'a>(sets: &[&'a str]) -> Inventory<'a> {
    let mut inventory = Inventory { set_count: sets.len(), ..Inventory::default() };
    for (set, paths) in sets.iter().enumerate() {
        inventory.starts.push(inventory.images.len());
        inventory.images.extend(paths.split(' ').map(Path::new).enumerate().map(
            |(entry, path)| Image {
                set,
                entry,
                path,
                class: path.to_str().unwrap().split_once('/').map(|(class, _)| class.into()),
                label_kinds: u64::from(path.ends_with("labeled")),
                frame: Rect::of_size((100, 100)),
                file_size: path.as_os_str().len() as u64,
                is_compared: true,
            },
        ));
    }
    inventory
}

/// `edges` index the images of all `sets`.
fn summarize<'a>(
    sets: &[&'a str],
    edges: &[(usize, usize, Kind)],
    options: Comparison,
) -> Overlap<'a> {
    let inventory = create_inventory(sets);
    let to_side = |index: usize| {
        let Image { set, entry, path, .. } = inventory.images[index];
        Side { set, entry, path, area: Rect::default(), share: 1.0 }
    };
    let to_pair = |&(a, b, kind)| Pair {
        a: to_side(a),
        b: to_side(b),
        overlap: 1.0,
        scale: 1.0,
        transform: Default::default(),
        score: 1.0,
        group: 0,
        kind,
        changed: 0.0,
        has_two_exposures: false,
        is_label_conflict: false,
        geometry: Geometry { angle: 0.0, corners: Vec::new(), homography: Default::default() },
    };
    let pairs = edges.iter().map(to_pair).collect();
    Overlap::from_pairs(inventory, pairs, None, options)
}

/// A path `gone` has no file, and `link` is a link to `target`.
fn create_chains(images: &[Image]) -> Vec<LinkChain> {
    let to_chain = |image: &Image| match image.path.to_str() {
        Some("gone") => vec![],
        Some("link") => vec![PathBuf::from("link"), "target".into()],
        _ => vec![image.path.into()],
    };
    images.iter().map(to_chain).collect()
}

fn plan_removal(
    paths: &str,
    duplicates: &[([usize; 2], CopyEvidence)],
) -> Vec<(usize, (usize, Reason))> {
    let images = create_inventory(&[paths]).images;
    let rule = RemovalRule { images: &images, chains: &create_chains(&images), min_coverage: 0.9 };
    let duplicates: Vec<_> =
        duplicates.iter().map(|&(ends, evidence)| Duplicate { ends, evidence }).collect();
    rule.plan_removal(&duplicates).into_iter().collect()
}

const EQUAL: CopyEvidence = CopyEvidence::IDENTICAL;

#[test]
fn groups_follow_the_order_of_members_and_connect_through_non_members() {
    assert_eq!(build_groups(5, [[0, 1], [1, 2]], [4, 2, 0, 2, 3]), [vec![4], vec![2, 0], vec![3]]);
}

#[test]
fn the_better_copy_is_kept_however_small_its_file() {
    for (evidence, reason) in [
        (CopyEvidence { lacks_color: [false, true], ..EQUAL }, Reason::Color),
        (
            CopyEvidence { detail: Ordering::Greater, coverages: [1.0, 0.93], ..EQUAL },
            Reason::Resolution,
        ),
        (CopyEvidence { has_unseen_data: [true, false], ..EQUAL }, Reason::Data),
        (CopyEvidence { paddings: [0.0, 0.2], ..EQUAL }, Reason::Border),
        (CopyEvidence { coverages: [0.93, 1.0], ..EQUAL }, Reason::Coverage),
    ] {
        assert_eq!(plan_removal("a larger", &[([0, 1], evidence)]), [(1, (0, reason))]);
    }
    assert_eq!(plan_removal("a larger", &[([0, 1], EQUAL)]), [(0, (1, Reason::Equal))]);
    assert_eq!(plan_removal("link target", &[([0, 1], EQUAL)]), [(0, (1, Reason::Equal))]);
}

#[test]
fn both_copies_are_kept_if_neither_can_stand_for_the_other() {
    for (paths, evidence) in [
        ("a b", CopyEvidence { lacks_color: [true, false], detail: Ordering::Greater, ..EQUAL }),
        ("a b", CopyEvidence { coverages: [0.8, 0.8], ..EQUAL }),
        ("a b", CopyEvidence { coverages: [1.0, 0.8], detail: Ordering::Greater, ..EQUAL }),
        ("a b", CopyEvidence { has_unseen_data: [true; 2], ..EQUAL }),
        ("cats/a dogs/a", EQUAL),
        ("a gone", EQUAL),
        ("a labeled", EQUAL),
    ] {
        assert_eq!(plan_removal(paths, &[([0, 1], evidence)]), [], "{paths} {evidence:?}");
    }
}

#[test]
fn a_chain_of_copies_removes_only_what_was_compared_with_a_kept_image() {
    let plan = plan_removal("aaaa bbb cc d", &[([0, 1], EQUAL), ([1, 2], EQUAL), ([2, 3], EQUAL)]);
    assert_eq!(plan, [(1, (0, Reason::Equal)), (3, (2, Reason::Equal))]);
}

#[test]
fn the_best_image_is_compared_with_the_rest_of_its_group_once() {
    let images = create_inventory(&["aaaa bbb cc d"]).images;
    let rule = RemovalRule { images: &images, chains: &create_chains(&images), min_coverage: 0.9 };
    let chain = [[0, 1], [1, 2], [2, 3]];
    let graph = PoseGraph::from_edges(chain.map(|ends| (ends, Pose::IDENTITY)));
    let duplicates = chain.map(|ends| Duplicate { ends, evidence: EQUAL });
    let mut compared = HashSet::from(chain);
    let proposals = propose_comparisons(&rule, &graph, &duplicates, &compared);
    assert_eq!(proposals, [([0, 2], Pose::IDENTITY), ([0, 3], Pose::IDENTITY)]);
    compared.extend([[0, 2], [0, 3]]);
    assert_eq!(propose_comparisons(&rule, &graph, &duplicates, &compared), []);
}

#[test]
fn a_leak_is_removed_from_the_earlier_set_unless_the_later_one_links_to_it() {
    let images = create_inventory(&["a target", "b link"]).images;
    let edges = vec![Edge { ends: [0, 2], kind: Variant }, Edge { ends: [1, 3], kind: Identical }];
    let grounds = list_leak_grounds(&images, edges, create_options().kinds, [].into_iter());
    assert_eq!(
        list_paths(&RemovalTable::new(grounds, &images, &create_chains(&images), Vec::new()), &[]),
        ["a"]
    );
}

fn list_paths<'a>(table: &'a RemovalTable, decisions: &[([usize; 2], Decision)]) -> Vec<&'a str> {
    let given = Given { decisions: decisions.iter().copied().collect(), ..Given::default() };
    let listed = table.entries.iter().filter(|entry| table.is_listed(entry, &given));
    listed.map(|entry| entry.path.to_str().unwrap()).collect()
}

#[test]
fn a_decision_takes_a_leak_off_the_list_with_its_label_and_with_what_it_links_to() {
    let images = create_inventory(&["link target floor", "a b"]).images;
    let edges = [([0, 3], Copy), ([1, 3], Copy), ([1, 4], Part), ([2, 4], Backdrop)];
    let edges = edges.map(|(ends, kind)| Edge { ends, kind }).into();
    let grounds = list_leak_grounds(&images, edges, create_options().kinds, [].into_iter());
    let table = RemovalTable::new(
        grounds,
        &images,
        &create_chains(&images),
        vec![("label".into(), vec![1])],
    );
    assert_eq!(list_paths(&table, &[([1, 3], Decision::Different)]), ["link", "target", "label"]);
    assert_eq!(
        list_paths(&table, &[([1, 3], Decision::Different), ([1, 4], Decision::Different)]),
        ["link"]
    );
    assert_eq!(
        list_paths(&table, &[([0, 3], Decision::Different), ([2, 4], Decision::Same)]),
        ["floor"]
    );
}

#[test]
fn a_variant_that_is_called_the_same_is_listed_unless_it_is_kept_for_another() {
    let images = create_inventory(&["a b c d"]).images;
    let variants = [(0, (2, Reason::Equal)), (3, (2, Reason::Equal))].into();
    let grounds = list_duplicate_grounds([(1, (0, Reason::Equal))].into(), variants);
    let table = RemovalTable::new(grounds, &images, &create_chains(&images), Vec::new());
    assert_eq!(list_paths(&table, &[]), ["b"]);
    assert_eq!(
        list_paths(&table, &[([0, 2], Decision::Same), ([2, 3], Decision::Same)]),
        ["b", "d"]
    );
}

#[test]
fn copies_in_different_classes_conflict() {
    let edges = [(0, 1, Identical), (2, 3, Copy), (2, 4, Part)];
    let overlap =
        summarize(&["link file cats/large dogs/a dogs/b other"], &edges, create_options());
    assert_eq!((overlap.affected, overlap.photos), (5, 6));
    assert!(overlap.pairs.iter().all(|pair| pair.is_label_conflict == (pair.kind == Copy)));
    let groups = summarize_groups(&overlap.pairs);
    assert_eq!((&groups[0].entries, &groups[0].kinds), (&[2, 3, 4].into(), &[Copy, Part].into()));
}

#[test]
fn pairs_within_one_of_several_sets_only_connect_groups() {
    let edges = [(2, 3, Part), (0, 2, Copy), (1, 3, Identical)];
    let overlap = summarize(&["a b c", "d e"], &edges, create_options());
    assert_eq!((overlap.pairs.len(), overlap.affected, overlap.photos), (2, 1, 2));
    assert_eq!((overlap.table[0].identical, overlap.table[0].part), (1, 0));
    assert!(overlap.groups.iter().map(|&(_, group)| group).eq([0, 0, 0, 0, 1]));
}

#[test]
fn a_backdrop_is_counted_but_is_listed_and_grouped_only_if_it_is_chosen() {
    let edges = [(0, 1, Variant), (1, 2, Backdrop)];
    let overlap = summarize(&["a b c"], &edges, create_options());
    assert_eq!(
        (overlap.pairs.len(), overlap.affected, overlap.pair_counts),
        (1, 2, [0, 0, 1, 0, 1])
    );
    assert_eq!((overlap.table[0].variant, overlap.table[0].backdrop), (2, 1));
    assert!(overlap.groups.iter().map(|&(_, group)| group).eq([0, 0, 1]));
    let options = Comparison { kinds: "variant, backdrop".parse().unwrap(), ..create_options() };
    assert!(summarize(&["a b c"], &edges, options).groups.iter().all(|&(_, group)| group == 0));
}

#[test]
fn every_two_shards_are_compared_once() {
    assert_eq!(
        list_tasks(&[2], create_options()),
        [vec![(0, 0)], vec![(0, 0), (0, 1)], vec![(0, 1)]]
    );
    assert_eq!(list_tasks(&[2, 3], Comparison::default()).len(), 6);
    assert_eq!(list_tasks(&[2, 3], create_options()).len(), 6 + 3 + 6);
}

#[test]
fn a_user_group_joins_groups_and_affects_the_later_sets() {
    let inventory = Inventory {
        given: Given { groups: vec![vec![0, 2], vec![3, 4]], ..Given::default() },
        ..create_inventory(&["a b", "c d e"])
    };
    assert!(inventory.list_group_leaks().eq([[0, 2]]));
    let overlap = Overlap::from_pairs(inventory, Vec::new(), None, create_options());
    assert_eq!((overlap.affected, overlap.affected_by_group), (1, 1));
    assert!(overlap.groups.iter().map(|&(_, group)| group).eq([0, 1, 0, 2, 2]));
}

/// The samples of `class` in each of three sets.
fn count_class(request: AssignmentRequest, sets: &[usize], class: usize) -> [usize; 3] {
    let mut counts = [0; 3];
    for (group, &set) in request.groups.iter().zip(sets) {
        counts[set] +=
            group.iter().filter(|&&sample| request.classes[sample].contains(&class)).count();
    }
    counts
}

fn create_request<'a>(
    groups: &'a [Vec<usize>],
    classes: &'a [Vec<usize>],
    is_required: &'a [bool],
) -> AssignmentRequest<'a> {
    AssignmentRequest { groups, classes, is_required, fractions: &[0.8, 0.1, 0.1], seed: 0 }
}

#[test]
fn each_set_gets_its_fraction_of_every_class_of_multi_label_groups() {
    let groups: Vec<Vec<usize>> =
        (0..600).collect::<Vec<_>>().chunk_by(|_, next| next % 7 > 2).map(Vec::from).collect();
    let classes: Vec<Vec<usize>> =
        (0..600).map(|sample| (0..5).filter(|class| sample % (class + 2) == 0).collect()).collect();
    let request = create_request(&groups, &classes, &[false; 5]);
    let sets = assign_sets(request);
    for class in 0..5 {
        let total = 600 / (class + 2);
        assert!(
            count_class(request, &sets, class)[1..]
                .iter()
                .all(|count| count.abs_diff(total / 10) <= 1),
            "{class}"
        );
    }
}

#[test]
fn a_required_class_is_in_every_set_and_classes_of_one_sample_leave_the_ratios_alone() {
    let groups: Vec<_> = (0..100).map(|sample| vec![sample]).collect();
    let classes: Vec<_> =
        (0..100).map(|sample| vec![usize::from(sample < 3), 2, 3 + sample]).collect();
    let request = create_request(&groups, &classes, &[true; 103]);
    let sets = assign_sets(request);
    assert_eq!([1, 2].map(|class| count_class(request, &sets, class)), [[1, 1, 1], [80, 10, 10]]);
}

#[test]
fn a_repair_moves_few_samples() {
    let previous: Vec<usize> =
        (0..100).map(|sample| [1, 2].get(sample / 10).copied().unwrap_or(0)).collect();
    let groups: Vec<_> =
        [vec![0, 99]].into_iter().chain((1..99).map(|sample| vec![sample])).collect();
    let classes = vec![vec![0]; 100];
    let request = create_request(&groups, &classes, &[false]);
    let sets = repair_sets(request, &previous);
    assert_eq!(count_class(request, &sets, 0), [80, 10, 10]);
    assert_eq!(
        groups.iter().zip(sets).filter(|(group, set)| previous[group[0]] != *set).count(),
        2
    );
}
