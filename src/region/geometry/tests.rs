use nalgebra::Rotation2;

use super::*;
use crate::photo::Rect;

const FRAME: Rect = Rect { x: 0, y: 0, width: 100, height: 60 };

fn perspective() -> Pose {
    Pose::of_rows([[0.9, -0.4, 30.0], [0.3, 1.1, -8.0], [0.002, -0.001, 1.0]])
}

fn point_pairs(pose: Pose) -> impl Iterator<Item = PointPair> + Clone {
    let corners = Polygon::from(FRAME).0.into_iter();
    corners.map(move |from| PointPair { from, to: pose.apply(from), weight: 1.0 + from.x })
}

#[test]
fn a_pose_is_undone_by_its_inverse_and_its_linear_part_follows_small_steps() {
    let pose = perspective();
    let point = Point::new(70.0, 20.0);
    let step = Point::new(0.1, -0.2);
    assert!((pose.inverse().apply(pose.apply(point)) - point).norm() < 1e-4);
    let moved = pose.apply(point + step) - pose.apply(point);
    assert!((pose.linear_at(point) * step - moved).norm() < 1e-3);
    assert_eq!(Pose::of_rows(pose.rows()), pose);
}

#[test]
fn the_angle_is_clockwise_after_mirroring_and_each_transform_is_nearest_to_itself() {
    let angles: Vec<_> = Transform::all()
        .map(|transform| {
            let tilted = Rotation2::new(0.7).into_inner() * transform.linear() * 3.0;
            assert_eq!(Transform::nearest(tilted), transform);
            let pose = Pose::affine(transform.linear(), Point::zeros(), Point::zeros());
            (transform.name(), pose.angle_at(Point::zeros()).round() as i32)
        })
        .collect();
    for expected in [("mirror", 0), ("flip", 180), ("rotate-90", 90), ("rotate-270", -90)] {
        assert!(angles.contains(&expected), "{angles:?}");
    }
}

#[test]
fn fits_recover_the_pose_of_their_point_pairs() {
    let turn = Rotation2::new(2.0).into_inner() * 1.7;
    let mirror = Linear::new(-1.0, 0.0, 0.0, 1.0);
    let pose = |linear| Pose::affine(linear, Point::new(5.0, 6.0), Point::new(-40.0, 9.0));
    let sheared = pose(Linear::new(1.0, 0.3, 0.0, 0.6));
    for (fitted, expected) in [
        (similarity(point_pairs(pose(turn)), false), pose(turn)),
        (similarity(point_pairs(pose(turn * mirror)), true), pose(turn * mirror)),
        (affine(point_pairs(sheared)).unwrap(), sheared),
    ] {
        assert!((fitted.0 - expected.0).amax() < 1e-3, "{fitted:?}");
    }
    assert!(affine(point_pairs(sheared).take(1)).is_none());
}

#[test]
fn clipping_by_a_preimage_keeps_just_the_points_that_land_in_the_frame() {
    let everywhere = Polygon::around([Point::zeros()], 2000.0);
    let footprint = everywhere.clipped(perspective().preimage(FRAME));
    let landed = footprint.mapped(&perspective());
    assert!((landed.area() - 6000.0).abs() < 1.0 && landed.bounds(0.0, FRAME) == FRAME);
}

#[test]
fn polygons_share_the_same_area_whichever_way_round_they_run() {
    let square = Polygon::from(Rect { x: 0, y: 0, width: 10, height: 10 });
    let corners = [[10.0, 0.0], [15.0, 5.0], [10.0, 10.0], [5.0, 5.0]];
    let mut diamond = Polygon(corners.map(Point::from).into());
    for _ in 0..2 {
        assert_eq!([square.shared(&diamond), diamond.shared(&square)], [25.0; 2]);
        assert!(diamond.contains(Point::new(12.0, 5.0)) && !diamond.contains(Point::new(6.0, 1.0)));
        diamond.0.reverse();
    }
    assert_eq!(square.shared(&Polygon::default()), 0.0);
}

#[test]
fn simplifying_drops_only_the_corners_that_hardly_bend() {
    let corners = [[0.0, 0.0], [5.0, -0.2], [10.0, 0.0], [10.0, 10.0], [0.0, 10.0]];
    let simple = Polygon(corners.map(Point::from).into()).simplified(0.5);
    assert_eq!(simple, Rect { x: 0, y: 0, width: 10, height: 10 }.into());
}
