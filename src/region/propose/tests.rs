use std::f32::consts::TAU;

use nalgebra::Rotation2;
use rand::RngExt;

use super::consensus::{Consensus, clusters, support};
use super::correspondence::Correspondence;
use crate::keypoint::Keypoint;
use crate::region::geometry::{Linear, Point, Pose};
use crate::support::random::{Generator, stream};

fn anywhere(random: &mut Generator) -> Keypoint {
    let at = [random.random_range(0.0..400.0), random.random_range(0.0..400.0)];
    Keypoint { at, level: random.random_range(0..3), angle: random.random_range(0.0..TAU) }
}

/// A keypoint and its image under `pose`, which doubles lengths, with the detector's errors.
fn true_one(pose: &Pose, random: &mut Generator) -> Correspondence {
    let stored = anywhere(random);
    let linear = pose.linear_at(Point::zeros());
    let direction = linear * Point::new(stored.angle.cos(), stored.angle.sin());
    let error = Point::from_fn(|_, _| random.random_range(-1.0..1.0));
    let query = Keypoint {
        at: (pose.apply(stored.at.into()) + error).into(),
        level: stored.level + 2,
        angle: direction.y.atan2(direction.x) + random.random_range(-0.1..0.1),
    };
    Correspondence::new(stored, query, linear.determinant() < 0.0, random.random_range(0.5..1.0))
}

fn poses() -> [Pose; 3] {
    let turn = Rotation2::new(2.3).into_inner() * 2.0;
    let changes = [[1.0, 0.0, 0.0, 1.0], [-1.0, 0.0, 0.0, 1.0], [1.12, 0.1, 0.0, 0.88]];
    let pose =
        |change| Pose::affine(turn * Linear::from_row_slice(change), Point::zeros(), Point::x());
    changes.each_ref().map(|change| pose(change))
}

#[test]
fn a_dozen_true_correspondences_give_their_pose_among_two_hundred_false_ones() {
    for (pose, seed) in poses().iter().zip(0..) {
        let random = &mut stream(seed, "test", 0);
        let mirrored = pose.0.determinant() < 0.0;
        let mut all: Vec<_> = (0..12).map(|_| true_one(pose, random)).collect();
        for _ in 0..200 {
            let weight = random.random_range(0.0..0.8);
            all.push(Correspondence::new(anywhere(random), anywhere(random), mirrored, weight));
        }
        let found = Consensus::of(&clusters(all, 1)[0]).unwrap();
        assert!((10..=13).contains(&found.inliers.len()), "{}", found.inliers.len());
        let point = Point::new(300.0, 100.0);
        assert!((found.pose.apply(point) - pose.apply(point)).norm() < 3.0);
    }
}

#[test]
fn two_copies_in_one_photo_are_two_clusters() {
    let random = &mut stream(0, "test", 0);
    let first = poses()[0];
    let second = first.then(&Pose::affine(-Linear::identity(), Point::zeros(), Point::zeros()));
    let all = (0..20).map(|i| true_one(if i < 12 { &first } else { &second }, random)).collect();
    assert_eq!(clusters(all, 3).iter().map(Vec::len).collect::<Vec<_>>(), [12, 8]);
}

#[test]
fn one_corner_that_is_matched_on_many_levels_counts_about_once() {
    let at_level = |level| Keypoint { at: [50.0, 50.0], level, angle: 1.0 };
    let same = |level| Correspondence::new(at_level(level), at_level(level), false, 1.0);
    assert!(support(&(0..5).map(same).collect::<Vec<_>>()) < 1.5);
}

#[test]
fn a_map_of_many_keypoints_finds_those_that_a_pass_over_all_does() {
    use super::nearby::{KeypointMap, nearest};
    let random = &mut stream(0, "nearby", 0);
    let mut draw = |number: u128| {
        let at = [random.random_range(0.0..3000.0), random.random_range(0.0..2000.0)];
        (
            Keypoint { at, level: random.random_range(-2..9), angle: 0.0 },
            crate::Code::from_bits(number),
        )
    };
    let all: Vec<_> = (0..20_000).map(&mut draw).collect();
    let map = KeypointMap::new(&all);
    let codes = |found: Vec<(Keypoint, crate::Code)>| {
        found.into_iter().map(|(_, code)| code).collect::<std::collections::BTreeSet<_>>()
    };
    for (point, levels, count) in
        [([5.0, 9.0], -2..=8, 200), ([1500.0, 900.0], 3..=4, 80), ([-90.0, 70.0], 8..=20, 5000)]
    {
        let expected = nearest(all.iter().copied(), point.into(), levels.clone(), count);
        assert_eq!(codes(map.nearest(point.into(), levels, count)), codes(expected));
    }
}
