use image::{GrayImage, imageops};
use nalgebra::Rotation2;

use super::*;
use crate::Photo;
use crate::photo::Rect;
use crate::region::found::Extent;
use crate::region::geometry::{Linear, Point, Polygon};
use crate::region::propose::Precision;

fn sample(name: &str) -> GrayImage {
    Photo::open(format!("{}/examples/photos/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap().grey()
}

/// What a picture of 240×200 shows of `photo` under `pose`.
fn view(photo: &GrayImage, pose: Pose) -> GrayImage {
    let inverse = pose.inverse();
    GrayImage::from_fn(240, 200, |x, y| {
        let at = inverse.apply(Point::new(x as f32 + 0.5, y as f32 + 0.5)).add_scalar(-0.5);
        imageops::interpolate_bilinear(photo, at.x, at.y).unwrap_or([0].into())
    })
}

const MIDDLE: Point = Point::new(120.0, 100.0);

fn true_pose() -> Pose {
    let tilt = Pose::of_rows([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0008, -0.0004, 1.0]]);
    let turn = Rotation2::new(0.4).into_inner() * 1.2;
    let to_middle = Pose::affine(Linear::identity(), Point::zeros(), MIDDLE);
    Pose::affine(turn, Point::new(220.0, 150.0), Point::zeros()).then(&tilt).then(&to_middle)
}

/// Verifies `picture` against the cat, from a pose as rough as one keypoint's.
fn verified(picture: GrayImage) -> Option<Match> {
    let error = Rotation2::new(0.06).into_inner() * 1.07;
    let candidate = Candidate {
        entry: 0,
        pose: true_pose().then(&Pose::affine(error, MIDDLE, MIDDLE.add_scalar(1.0))),
        precision: Precision::Rough,
        support: Polygon::around([MIDDLE], 24.0),
        strength: 1.0,
    };
    let source = Source::whole(sample("chelsea.png").into());
    verify(&source, &Picture::new(picture.into()), &candidate, Scope::TwoPictures)
}

#[test]
fn a_rough_pose_becomes_the_true_homography_whatever_the_tone_and_blur() {
    let plain = view(&sample("chelsea.png"), true_pose());
    let gamma = imageproc::map::map_subpixels(&plain, |v| (f32::from(v).powi(2) / 400.0) as u8);
    let blurred = imageops::blur(&plain, 2.5);
    for (picture, same_tone) in [(plain, Some(true)), (gamma, Some(false)), (blurred, None)] {
        let found = verified(picture).unwrap();
        assert!(found.extent == Extent::Footprint && found.score > 5.0, "{found:?}");
        assert!(same_tone.is_none_or(|same| found.has_same_tone == same));
        assert_eq!(found.outline, Rect::of_size((240, 200)).into());
        let error = true_pose().inverse().then(&found.pose);
        assert!(found.outline.0.iter().all(|&at| (error.apply(at) - at).norm() < 1.5), "{found:?}");
    }
}

#[test]
fn a_part_amid_other_content_is_an_inset_with_its_own_outline() {
    let mut picture =
        view(&sample("astronaut.png"), Pose::affine(Linear::identity(), MIDDLE * 2.0, MIDDLE));
    let part =
        imageops::crop_imm(&view(&sample("chelsea.png"), true_pose()), 70, 60, 110, 90).to_image();
    imageops::replace(&mut picture, &part, 70, 60);
    let found = verified(picture).unwrap();
    let pasted = Polygon::from(Rect { x: 70, y: 60, width: 110, height: 90 });
    assert_eq!(found.extent, Extent::Inset);
    assert!(found.outline.shared(&pasted) > 0.8 * found.outline.area().max(pasted.area()));
}

#[test]
fn another_photo_does_not_verify() {
    for name in ["astronaut.png", "coffee.png", "rocket.jpg"] {
        assert!(verified(view(&sample(name), true_pose())).is_none_or(|found| found.score < 1.0));
    }
}

#[test]
fn flat_areas_and_plain_edges_are_no_evidence_even_of_themselves() {
    let shades: [fn(u32, u32) -> u32; 3] =
        [|_, _| 90, |x, y| x + y, |x, y| if 2 * x < y + 60 { 30 } else { 200 }];
    for shade in shades {
        let grey = GrayImage::from_fn(100, 100, |x, y| [shade(x, y) as u8].into());
        assert!(own_score(&Picture::new(grey.into())) < 0.6);
    }
    assert!(own_score(&Picture::new(sample("chelsea.png").into())) > 12.0);
}
