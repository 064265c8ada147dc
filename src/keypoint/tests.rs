use image::imageops;

use super::*;
use crate::Photo;
use crate::photo::Rect;

fn cat() -> GrayImage {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/photos/chelsea.png");
    imageops::crop_imm(&Photo::open(path).unwrap().grey(), 96, 16, 256, 256).to_image()
}

fn stored(grey: &GrayImage) -> Features {
    Features::of(grey, Density::stored(grey.dimensions()), &KeypointModel::default())
}

#[test]
fn planes_shrink_and_blur_as_plain_sums_do() {
    let grey = cat();
    let window = Rect { x: 3, y: 5, width: 203, height: 101 };
    let shrunk = Plane::new(&grey, window, 2).to_grey();
    let blurred = Plane::new(&grey, window, 0).blurred(1.0).to_grey();
    let at = |x: i32, y: i32| {
        f32::from(grey[(3 + x.clamp(0, 202) as u32, 5 + y.clamp(0, 100) as u32)][0])
    };
    assert_eq!(shrunk.dimensions(), (51, 26));
    for (x, y, value) in shrunk.enumerate_pixels() {
        let total: f32 = (0..16).map(|i| at(4 * x as i32 + i % 4, 4 * y as i32 + i / 4)).sum();
        assert!((total / 16.0 - f32::from(value[0])).abs() < 0.52, "{x},{y}");
    }
    let kernel = [1.0, 4.0, 6.0, 4.0, 1.0];
    for (x, y, value) in blurred.enumerate_pixels() {
        let term = |i: i32| {
            kernel[i as usize % 5]
                * kernel[i as usize / 5]
                * at(x as i32 + i % 5 - 2, y as i32 + i / 5 - 2)
        };
        let total: f32 = (0..25).map(term).sum();
        assert!((total / 256.0 - f32::from(value[0])).abs() < 0.52, "{x},{y}");
    }
}

#[test]
fn sampling_interpolates_and_repeats_the_edge_for_any_point() {
    let ramp = GrayImage::from_fn(20, 10, |x, y| [(10 * x + y) as u8].into());
    let plane = Plane::new(&ramp, Rect::of_size((20, 10)), 0);
    let at =
        |x: f32, y: f32| plane.warped(2, 2, [[0.0, 0.0, x], [0.0, 0.0, y]]).to_grey()[(0, 0)][0];
    assert_eq!([at(3.5, 2.5), at(4.0, 2.5), at(-7.0, 1e9), at(1e9, -1e9)], [32, 37, 9, 190]);
    at(f32::NAN, f32::INFINITY);
}

#[test]
fn a_blob_is_found_at_its_middle_on_every_level_that_sees_it() {
    let blob = GrayImage::from_fn(96, 96, |x, y| {
        let squared = (x as f32 + 0.5 - 40.3).powi(2) + (y as f32 + 0.5 - 57.8).powi(2);
        [(40.0 + 200.0 * (-squared / 18.0).exp()).round() as u8].into()
    });
    let found = detect(&blob, Density { count: 20, enlarged: false }, <[Patch]>::to_vec);
    for level in 0..4 {
        let (first, _) = found.iter().find(|(keypoint, _)| keypoint.level == level).unwrap();
        assert!((first.at[0] - 40.3).hypot(first.at[1] - 57.8) < 0.3, "{first:?}");
    }
}

#[test]
fn a_turned_or_mirrored_picture_has_the_same_keypoints_and_codes() {
    let plain = stored(&cat());
    type Move = fn([f32; 2]) -> [f32; 2];
    let changes: [(GrayImage, Move, bool); 2] = [
        (imageops::rotate90(&cat()), |[x, y]| [256.0 - y, x], false),
        (imageops::flip_horizontal(&cat()), |[x, y]| [256.0 - x, y], true),
    ];
    for (changed, moved, mirrored) in changes {
        let changed = stored(&changed);
        let is_found_again = |(keypoint, code): &(Keypoint, Code)| {
            let [x, y] = moved(keypoint.at);
            let code = if mirrored { mirrored_code(*code) } else { *code };
            changed.keypoints().any(|(other, other_code)| {
                (other.at[0] - x).hypot(other.at[1] - y) < 0.5 && code.distance(other_code) <= 10
            })
        };
        let again = plain.keypoints().filter(is_found_again).count();
        assert!(10 * again > 7 * plain.keypoints().count(), "{again}");
    }
}

#[test]
fn the_code_of_a_mirrored_patch_is_its_own_with_the_halves_exchanged() {
    let model = KeypointModel::default();
    for (_, patch) in detect(&cat(), Density { count: 50, enlarged: false }, <[Patch]>::to_vec) {
        let mirrored: Patch = mirrored_patch(&patch).collect::<Vec<_>>().try_into().unwrap();
        let codes = model.encode(&[patch, mirrored]);
        assert_eq!(mirrored_code(codes[0]), codes[1]);
    }
}

#[test]
fn the_count_follows_the_area_and_a_thumbnail_has_enough() {
    let count = |side: u32| {
        stored(&imageops::resize(&cat(), side, side, imageops::CatmullRom)).keypoints().count()
    };
    assert!((12..=24).contains(&count(32)), "{}", count(32));
    assert!((3.5..4.5).contains(&(count(600) as f32 / count(300) as f32)));
    assert_eq!(stored(&GrayImage::new(64, 64)).keypoints().count(), 0);
}

#[test]
fn a_stored_frame_comes_back_within_its_steps() {
    let size = (6000, 4000);
    let keypoint = Keypoint { at: [5999.4, 17.26], level: -2, angle: -0.3 };
    let Frame::Keypoint(back) = StoredFrame::new(Frame::Keypoint(keypoint), size).frame(size)
    else {
        panic!("not a keypoint")
    };
    assert!((back.at[0] - 5999.4).abs() < 0.05 && (back.at[1] - 17.26).abs() < 0.05);
    assert!(back.scale() == 0.5 && (back.angle + 0.3).cos() > 0.9999);
    let whole = Frame::Whole { view: View::MiddleSquare, turns: 3 };
    assert_eq!(StoredFrame::new(whole, size).frame(size), whole);
}
