//! Regions that were edited: any angle, size, tone or view.

use image::{Rgb, RgbImage, Rgba, RgbaImage, imageops};
use imageproc::geometric_transformations::{Border, Interpolation, Projection, warp_into};
use patchdex::Photo;
use serde_json::Value;

use crate::regions::{assert_box, indexed, resized};
use crate::{TestDirectory, column, cut, jpeg, number, parse, text};

/// `photo` under `projection`, on a black picture of `size`.
fn warped(photo: &Photo, projection: Projection, size: (u32, u32)) -> Photo {
    let mut out = RgbImage::new(size.0, size.1);
    let black = Border::Constant(Rgb([0; 3]));
    warp_into(photo.image(), projection, Interpolation::Bicubic, black, &mut out);
    out.into()
}

/// The map that turns clockwise and resizes about `from`, and puts that point at `to`.
fn about(from: (f32, f32), degrees: f32, scale: f32, to: (f32, f32)) -> Projection {
    Projection::translate(to.0 - 0.5, to.1 - 0.5)
        * Projection::scale(scale, scale)
        * Projection::rotate(degrees.to_radians())
        * Projection::translate(0.5 - from.0, 0.5 - from.1)
}

/// `photo` turned clockwise and resized about its middle, in its own frame.
pub fn turned(photo: &Photo, degrees: f32, scale: f32) -> Photo {
    let middle = (photo.width() as f32 / 2.0, photo.height() as f32 / 2.0);
    warped(photo, about(middle, degrees, scale, middle), photo.image().dimensions())
}

fn cat() -> Photo {
    cut("chelsea.png", (0, 0), (451, 300))
}

fn json(directory: &TestDirectory, line: &str) -> Vec<Value> {
    let output = directory.run(&format!("{line} --format json"));
    text(&output.stdout).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn corners(row: &Value) -> Vec<[f64; 2]> {
    serde_json::from_value(row["corners"].clone()).unwrap()
}

fn mapped(row: &Value, [x, y]: [f64; 2]) -> [f64; 2] {
    let rows: [[f64; 3]; 3] = serde_json::from_value(row["homography"].clone()).unwrap();
    let [u, v, w] = rows.map(|[a, b, c]| a * x + b * y + c);
    [u / w, v / w]
}

#[track_caller]
fn assert_near(found: [f64; 2], expected: [f64; 2], slack: f64) {
    assert!((found[0] - expected[0]).hypot(found[1] - expected[1]) <= slack, "{found:?}");
}

/// Each kind of edit of the cat, in `edits/`, by name.
fn write_edits(directory: &TestDirectory) -> Vec<String> {
    let part = cut("chelsea.png", (90, 40), (280, 220));
    let grey = Photo::from_pixels(280, 220, imageops::grayscale(part.image()).into_raw()).unwrap();
    let mut padded = RgbImage::from_pixel(451, 300, Rgb([114; 3]));
    imageops::replace(&mut padded, resized(&cat(), 0.4).image(), 135, 90);
    let frame = [(0.0, 0.0), (451.0, 0.0), (451.0, 300.0), (0.0, 300.0)];
    let aslant = [(10.0, 0.0), (330.0, 55.0), (330.0, 245.0), (10.0, 300.0)];
    let aslant = Projection::from_control_points(frame, aslant).unwrap();
    let dark = imageproc::map::map_subpixels(part.image(), |value| value / 5);
    let edits: [(&str, Photo); 9] = [
        ("aslant", warped(&cat(), aslant, (340, 300))),
        ("blurred", imageops::blur(part.image(), 4.0).into()),
        ("brighter", imageops::brighten(resized(&part, 1.3).image(), 40).into()),
        ("dark", dark.into()),
        ("enlarged", resized(&part, 3.0)),
        ("grey", grey),
        ("padded", padded.into()),
        ("thumbnail", resized(&cat(), 0.1)),
        ("turned", turned(&cat(), 5.0, 1.0)),
    ];
    let write = |(name, photo): (&str, Photo)| {
        directory.write(format!("edits/{name}.jpg"), jpeg(&photo, 80));
        format!("edits/{name}.jpg")
    };
    edits.map(write).into()
}

#[test]
fn edited_copies_are_found_by_overlap_in_either_order_and_by_locate_with_the_files_gone() {
    let directory = indexed("");
    let names = write_edits(&directory);
    let pairs = directory.rows("overlap index edits");
    assert_eq!(column(&pairs, "path_b"), names);
    assert_eq!(column(&pairs, "path_a"), ["photos/chelsea.png"; 9]);
    assert!((number(&pairs[8], "angle") - 5.0).abs() < 0.2 && pairs[8]["kind"] == "copy");
    assert_eq!(pairs[6]["kind"], "part");
    assert_box(&pairs[6], "_b", [135, 90, 180, 120], 1.0);
    assert_eq!(column(&directory.rows("overlap edits index"), "path_a"), names);

    let places = directory.rows("locate index edits");
    assert_eq!(column(&places, "query"), names);
    assert_eq!(column(&places, "path"), ["photos/chelsea.png"; 9]);
    assert_box(&places[7], "", [0, 0, 451, 300], 0.0);
}

#[test]
fn a_crop_at_any_angle_has_its_angle_corners_and_homography() {
    let directory = indexed("");
    for (degrees, scale, mirrored) in [(37.0, 1.5, false), (-112.0, 0.7, false), (160.0, 1.0, true)]
    {
        let side = (128.0 * scale) as u32;
        let half = side as f32 / 2.0;
        let mut photo = cat();
        let mut middle = (200.0, 140.0);
        if mirrored {
            photo = imageops::flip_horizontal(photo.image()).into();
            middle.0 = 451.0 - middle.0;
        }
        let crop = warped(&photo, about(middle, degrees, scale, (half, half)), (side, side));
        directory.write("crop.jpg", jpeg(&crop, 85));
        let [row] = &json(&directory, "locate index crop.jpg")[..] else { panic!("not one place") };
        assert!((row["angle"].as_f64().unwrap() - f64::from(degrees)).abs() < 0.5, "{row}");
        assert_near(mapped(row, [200.0, 140.0]), [half.into(); 2], 1.0);
        let side = f64::from(side);
        let frame = [[0.0, 0.0], [side, 0.0], [side, side], [0.0, side]];
        assert_eq!(corners(row).len(), 4);
        for (corner, expected) in corners(row).into_iter().zip(frame) {
            assert_near(mapped(row, corner), expected, 0.1);
        }
    }
}

#[test]
fn a_box_of_an_indexed_photo_is_found_in_every_copy_of_it() {
    let directory = TestDirectory::new();
    for scale in [0.6, 0.75, 1.0] {
        directory.save(&format!("photos/{scale}.png"), &resized(&cat(), scale));
    }
    directory.save("photos/turned.png", &turned(&cat(), 20.0, 1.0));
    directory.rows("index photos -o index");
    for side in [48, 100, 220] {
        directory.save("box.png", &cut("chelsea.png", (140, 70), (side, side)));
        let rows = directory.rows("locate index box.png");
        let mut found = column(&rows, "path");
        found.sort_unstable();
        assert_eq!(found, ["0.6", "0.75", "1", "turned"].map(|name| format!("photos/{name}.png")));
    }
}

#[test]
fn each_part_of_a_collage_has_its_own_region() {
    let directory = indexed("");
    let parts = [
        ("chelsea.png", [110, 50, 200, 220], [0, 0]),
        ("coffee.png", [160, 30, 260, 220], [200, 0]),
        ("rocket.jpg", [100, 250, 460, 150], [0, 220]),
    ];
    let mut collage = RgbImage::new(460, 370);
    for (name, [x, y, width, height], [left, top]) in parts {
        imageops::replace(&mut collage, cut(name, (x, y), (width, height)).image(), left, top);
    }
    directory.write("collage.jpg", jpeg(&collage.into(), 90));
    for (line, suffix) in [("locate", ""), ("overlap", "_a")] {
        let rows = directory.rows(&format!("{line} index collage.jpg"));
        assert_eq!(rows.len(), 3, "{rows:?}");
        for (name, area, _) in parts {
            let row = rows.iter().find(|row| row[&format!("path{suffix}")].ends_with(name));
            assert_box(row.unwrap(), suffix, area, 20.0);
        }
    }
}

#[test]
fn transparent_pixels_of_a_crop_do_not_count() {
    let directory = indexed("");
    let part = cut("coffee.png", (180, 60), (200, 200));
    // A ring: most of it is transparent, and hides other content.
    let other = cut("astronaut.png", (100, 50), (200, 200));
    let ring = RgbaImage::from_fn(200, 200, |x, y| {
        let is_shown = (45.0..80.0).contains(&(x as f32 - 100.0).hypot(y as f32 - 100.0));
        let [r, g, b] = if is_shown { &part } else { &other }.image()[(x, y)].0;
        Rgba([r, g, b, 255 * u8::from(is_shown)])
    });
    ring.save(directory.path("ring.png")).unwrap();
    let rows = directory.rows("locate index ring.png");
    assert_eq!(column(&rows, "path"), ["photos/coffee.png"]);
    assert_box(&rows[0], "", [200, 80, 160, 160], 3.0);
    RgbaImage::new(50, 50).save(directory.path("empty.png")).unwrap();
    assert_eq!(directory.row("locate index empty.png")["status"], "too-little-detail");
}

#[test]
fn a_pair_has_a_kind_and_needs_the_least_overlap() {
    let directory = TestDirectory::new();
    directory.save("a/cat.png", &cut("chelsea.png", (0, 0), (300, 300)));
    directory.save("b/1.bmp", &cut("chelsea.png", (0, 0), (300, 300)));
    directory.write("b/2.jpg", jpeg(&cut("chelsea.png", (0, 0), (300, 300)), 90));
    directory.save("b/3.png", &cut("chelsea.png", (240, 0), (211, 300)));
    assert_eq!(column(&directory.rows("overlap a b"), "kind"), ["identical", "copy", "part"]);
    assert_eq!(
        column(&directory.rows("overlap a b --min-overlap 0.3"), "kind"),
        ["identical", "copy"]
    );
    assert_eq!(directory.run("overlap a b --min-overlap 30").status.code(), Some(2));
}

#[test]
fn a_small_group_lists_every_pair_and_video_frames_only_enough_to_be_one_group() {
    let directory = TestDirectory::new();
    let scene = cut("astronaut.png", (0, 0), (512, 512));
    for frame in 0..100 {
        // Two shots of fifty frames, which hardly move within each.
        let middle = (200.0 + (frame / 50 * 50) as f32 + frame as f32 / 10.0, 160.0);
        let picture =
            warped(&scene, about(middle, frame as f32 / 50.0, 1.0, (80.0, 60.0)), (160, 120));
        directory.write(format!("video/{frame:03}.jpg"), jpeg(&picture, 85));
        if frame < 6 {
            directory.write(format!("burst/{frame}.jpg"), jpeg(&picture, 85));
        }
    }
    assert_eq!(directory.rows("overlap burst").len(), 15);
    let pairs = directory.rows("overlap video --groups groups.csv").len();
    assert!((99..=600).contains(&pairs), "{pairs}");
    assert_eq!(column(&parse(&directory.read("groups.csv")), "group"), ["0"; 100]);
    let verdict = text(&directory.run("overlap burst video").stderr);
    assert!(verdict.contains("100 of 100 photos"), "{verdict}");
}

#[test]
fn five_thousand_copies_of_one_file_are_each_paired_once() {
    let directory = TestDirectory::new();
    let file = jpeg(&cut("chelsea.png", (150, 100), (48, 48)), 90);
    (0..5000).for_each(|number| directory.write(format!("photos/{number}.jpg"), &file));
    assert_eq!(column(&directory.rows("overlap photos"), "kind"), ["identical"; 4999]);
    assert_eq!(directory.rows("overlap photos/0.jpg photos").len(), 4999);
}

#[test]
fn clones_takes_many_images_and_finds_a_round_region_at_an_odd_angle() {
    let directory = TestDirectory::new();
    let photo = cut("coffee.png", (0, 0), (600, 400));
    let moved = warped(&photo, about((360.0, 280.0), 53.0, 1.3, (90.0, 90.0)), (600, 400));
    let forged = RgbImage::from_fn(600, 400, |x, y| {
        let is_pasted = (x as f32 - 90.0).hypot(y as f32 - 90.0) < 45.0;
        if is_pasted { &moved } else { &photo }.image()[(x, y)]
    });
    directory.write("images/forged.jpg", jpeg(&forged.into(), 90));
    directory.save("images/clean.png", &photo);
    directory.save("images/speck.png", &cut("coffee.png", (0, 0), (2, 1)));
    let [row] = &json(&directory, "clones images --html page.html")[..] else {
        panic!("not one pair")
    };
    assert_eq!(row["path"], "images/forged.jpg");
    assert!((row["angle"].as_f64().unwrap() + 53.0).abs() < 1.0, "{row}");
    assert_near(mapped(row, [90.0, 90.0]), [360.0, 280.0], 1.5);
    corners(row).into_iter().for_each(|corner| assert_near(corner, [90.0, 90.0], 65.0));
    assert!(text(&directory.read("page.html")).contains("images/forged.jpg: 1 repeated"));
    directory.refuses("clones images -o marked.png", &["one image", "--html"]);
}

#[test]
fn keypoints_follow_their_photos_through_updates_removals_and_merges() {
    let directory = TestDirectory::with_photos();
    directory.npy("codes.npy", "|u1", false, "(2, 12)", &[7; 24]);
    directory.rows("index photos/a.png -o first");
    directory.rows("index codes.npy photos/b.png -o first");
    directory.rows("index photos/c.png -o second");
    directory.rows("remove first photos/a.png");
    directory.rows("merge first second -o index");
    directory.rows("compact index");
    for name in ["a", "b", "c"] {
        let photo = directory.photo(&format!("photos/{name}.png"));
        directory.save(&format!("turned/{name}.png"), &turned(&photo, 25.0, 1.0));
    }
    assert_eq!(
        column(&directory.rows("locate index turned"), "path"),
        ["", "photos/b.png", "photos/c.png"]
    );
}

#[test]
fn pictures_of_any_shape_are_compared_without_a_panic() {
    let directory = TestDirectory::new();
    for (width, height) in [(5, 5), (5, 400), (400, 5), (6, 7), (9, 9), (17, 300), (33, 31)] {
        for copy in 0..2 {
            let photo = cut("astronaut.png", (100 + copy, 60), (width, height));
            directory.save(&format!("photos/{width}x{height}-{copy}.png"), &photo);
        }
    }
    directory.rows("index photos -o index");
    let pairs = directory.rows("overlap photos --thorough");
    assert!(pairs.iter().any(|pair| pair["path_b"] == "photos/17x300-1.png"));
    assert!(directory.rows("locate index photos").len() >= 14);
    assert!(directory.rows("clones photos").is_empty());
}

#[test]
fn a_collage_is_grouped_with_both_of_two_large_groups() {
    let directory = TestDirectory::new();
    let mut collage = RgbImage::new(400, 200);
    for (name, left) in [("astronaut", 0), ("coffee", 200)] {
        let photo = cut(&format!("{name}.png"), (150, 50), (200, 200));
        imageops::replace(&mut collage, photo.image(), left, 0);
        (60..74).for_each(|quality| {
            directory.write(format!("a/{name}{quality}.jpg"), jpeg(&photo, quality))
        });
    }
    directory.save("b/collage.png", &collage.into());
    directory.rows("overlap a b --groups groups.csv");
    assert_eq!(column(&parse(&directory.read("groups.csv")), "group"), ["0"; 29]);
}

#[test]
fn many_equal_photos_do_not_hide_an_edited_copy() {
    let directory = TestDirectory::new();
    let photo = cut("coffee.png", (100, 30), (320, 300));
    for number in 0..20 {
        directory.save(&format!("photos/plain{number}.png"), &photo);
        directory.save(&format!("photos/turned{number}.png"), &turned(&photo, 20.0, 1.4));
    }
    directory.rows("overlap photos --groups groups.csv");
    assert_eq!(column(&parse(&directory.read("groups.csv")), "group"), ["0"; 40]);
    let pairs = directory.rows("overlap photos photos/plain0.png");
    assert!(pairs.iter().any(|pair| pair["path_a"].contains("turned")));
}

#[test]
fn small_crops_of_a_large_photo_pair_with_it_in_either_order() {
    let directory = TestDirectory::new();
    directory.save("large/sky.png", &cut("hubble_deep_field.jpg", (0, 0), (1000, 872)));
    for number in 0..8 {
        let crop = cut("hubble_deep_field.jpg", (37 + 111 * number, 21 + 97 * number), (80, 80));
        directory.save(&format!("crops/{number}.png"), &crop);
    }
    assert_eq!(directory.rows("overlap large crops").len(), 8);
    let pairs = directory.rows("overlap crops large");
    assert_eq!(pairs.len(), 8);
    assert_box(&pairs[1], "_b", [148, 118, 80, 80], 0.0);
}

#[test]
fn white_icons_that_differ_only_in_opacity_are_not_identical() {
    let directory = TestDirectory::new();
    for (name, edge) in [("a", 10), ("b", 20), ("c", 20)] {
        let icon =
            RgbaImage::from_fn(32, 32, |x, _| Rgba([255, 255, 255, 255 * u8::from(x < edge)]));
        icon.save(directory.path(format!("{name}.png"))).unwrap();
    }
    assert_eq!(column(&directory.rows("overlap ."), "path_a"), ["b.png"]);
}
