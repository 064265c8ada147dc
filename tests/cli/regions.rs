//! `locate`, `overlap` and `clones`.

use image::{Rgb, RgbImage, imageops};
use patchdex::Photo;

use crate::{Row, TestDirectory, column, cut, fields, jpeg, number, parse, samples, text};

/// With three sample photos indexed, and their files gone.
pub fn indexed(options: &str) -> TestDirectory {
    let directory = TestDirectory::new();
    for name in ["chelsea.png", "coffee.png", "rocket.jpg"] {
        directory.write(format!("photos/{name}"), std::fs::read(samples().join(name)).unwrap());
    }
    directory.rows(&format!("index photos -o index {options}"));
    std::fs::remove_dir_all(directory.path("photos")).unwrap();
    directory
}

#[track_caller]
pub fn assert_box(row: &Row, suffix: &str, expected: [u32; 4], slack: f64) {
    let found = ["x", "y", "width", "height"].map(|name| number(row, &format!("{name}{suffix}")));
    assert!(found.iter().zip(expected).all(|(a, b)| (a - f64::from(b)).abs() <= slack), "{row:?}");
}

pub fn resized(photo: &Photo, scale: f32) -> Photo {
    let [width, height] =
        [photo.width(), photo.height()].map(|side| (side as f32 * scale).round() as u32);
    imageops::resize(photo.image(), width, height, imageops::CatmullRom).into()
}

#[test]
fn a_crop_is_found_off_the_grid_however_it_was_changed() {
    let crop = cut("chelsea.png", (133, 87), (96, 72));
    let image = crop.image();
    let changes: [(Photo, &str, f64); 8] = [
        (crop.clone(), "none", 1.0),
        (imageops::brighten(image, 15).into(), "none", 1.0),
        (imageops::flip_horizontal(image).into(), "mirror", 1.0),
        (imageops::flip_vertical(image).into(), "flip", 1.0),
        (imageops::rotate90(image).into(), "rotate-90", 1.0),
        (resized(&crop, 0.5), "none", 0.5),
        (resized(&crop, 2.0), "none", 2.0),
        (resized(&imageops::rotate270(image).into(), 1.25), "rotate-270", 1.25),
    ];
    for options in ["", "--stride 2", "--stride 7"] {
        let directory = indexed(options);
        for (changed, transform, scale) in &changes {
            directory.write("crop.jpg", jpeg(changed, 85));
            let rows = directory.rows("locate index crop.jpg");
            assert_eq!(
                fields(&rows[0], "query status path transform"),
                ["crop.jpg", "match", "photos/chelsea.png", transform]
            );
            assert!(
                rows.len() == 1 && (number(&rows[0], "scale") / scale - 1.0).abs() < 0.03,
                "{rows:?}"
            );
            assert_box(&rows[0], "", [133, 87, 96, 72], if *scale == 1.0 { 0.0 } else { 2.0 });
        }
    }
}

#[test]
fn flat_and_two_tone_crops_have_too_little_detail_and_strangers_no_match() {
    let directory = indexed("");
    let tones: [fn(u32, u32) -> bool; 4] =
        [|_, _| true, |x, _| x < 30, |x, y| x < y, |x, y| (x / 8 + y / 8) % 2 == 0];
    for (number, tone) in tones.into_iter().enumerate() {
        directory.write(
            format!("flat/{number}.jpg"),
            jpeg(
                &RgbImage::from_fn(64, 64, |x, y| Rgb([if tone(x, y) { 30 } else { 220 }; 3]))
                    .into(),
                95,
            ),
        );
    }
    directory.save("flat/tiny.png", &cut("chelsea.png", (150, 100), (3, 3)));
    assert_eq!(column(&directory.rows("locate index flat"), "status"), ["too-little-detail"; 5]);
    for (number, at) in [(180, 60), (120, 330), (280, 330)].into_iter().enumerate() {
        directory.save(&format!("strangers/{number}.png"), &cut("astronaut.png", at, (80, 80)));
    }
    assert_eq!(column(&directory.rows("locate index strangers"), "status"), ["no-match"; 3]);
}

#[test]
fn every_copy_of_a_photo_is_reported() {
    let directory = TestDirectory::new();
    (0..15).for_each(|i| {
        directory.save(&format!("photos/{i}.png"), &cut("chelsea.png", (100, 60), (120, 100)))
    });
    directory.save("photos/larger.png", &resized(&cut("chelsea.png", (100, 60), (120, 100)), 1.5));
    directory.save("crop.png", &cut("chelsea.png", (133, 87), (64, 64)));
    directory.rows("index photos -o index");
    assert_eq!(directory.rows("locate index crop.png").len(), 16);
}

#[test]
fn a_page_of_repeated_symbols_gives_a_bounded_answer() {
    let directory = TestDirectory::new();
    let ink = |x: u32, y: u32| {
        (x % 14 < 9 && y % 18 < 11) && (x % 14 < 2 || y % 18 < 2 || x % 14 == y % 18)
    };
    let page = RgbImage::from_fn(900, 1200, |x, y| Rgb([if ink(x, y) { 0 } else { 255 }; 3]));
    directory.save("pages/a.png", &page.clone().into());
    directory.save("pages/b.png", &imageops::crop_imm(&page, 3, 4, 800, 900).to_image().into());
    directory.save("crop.png", &imageops::crop_imm(&page, 101, 203, 90, 90).to_image().into());
    directory.rows("index pages -o index");
    let places = directory.rows("locate index crop.png");
    assert!(
        (2..=200).contains(&places.len()) && places.iter().all(|place| place["status"] == "match")
    );
    assert_eq!(directory.rows("overlap index").len(), 1);
    let repeats = directory.rows("clones pages/b.png");
    assert!((1..=50).contains(&repeats.len()), "{}", repeats.len());
}

/// `first/scene.png`, and in `second/` the tiles that overlap it by 50%, 10% and not at all.
fn tiles(grey: bool) -> TestDirectory {
    let directory = TestDirectory::new();
    let tile = |x: u32| {
        let tile = cut("astronaut.png", (x, 201), (250, 256));
        if grey {
            Photo::from_pixels(250, 256, imageops::grayscale(tile.image()).into_raw()).unwrap()
        } else {
            tile
        }
    };
    directory.save("first/scene.png", &tile(1));
    for (name, x) in [("50", 126), ("10", 226), ("0", 251)] {
        directory.write(format!("second/{name}.jpg"), jpeg(&tile(x), 90));
    }
    directory.save("second/other.png", &cut("coffee.png", (0, 0), (256, 256)));
    directory
}

#[test]
fn tiles_that_overlap_by_half_and_by_a_tenth_are_reported_in_colour_and_grey() {
    for directory in [tiles(false), tiles(true)] {
        let rows = directory.rows("overlap first second --html pairs.html");
        assert_eq!(column(&rows, "path_b"), ["second/10.jpg", "second/50.jpg"]);
        assert_box(&rows[0], "_a", [225, 0, 25, 256], 0.0);
        assert_box(&rows[1], "_b", [0, 0, 125, 256], 0.0);
        assert_eq!(column(&rows, "overlap"), ["0.100", "0.500"]);
        assert_eq!(text(&directory.read("pairs.html")).matches("data:image/").count(), 3);
    }
}

#[test]
fn overlap_gives_groups_and_a_verdict_and_needs_no_files() {
    let directory = tiles(false);
    let output = directory.run("overlap first second --fail-over 49");
    assert!(
        output.status.code() == Some(3)
            && text(&output.stderr).contains("second: 2 of 4 photos (50.0%)")
    );
    assert!(directory.run("overlap first second --fail-over 50").status.success());

    directory.rows("index second -o index");
    std::fs::remove_dir_all(directory.path("second")).unwrap();
    assert_eq!(directory.rows("overlap index --groups groups.csv").len(), 3);
    assert_eq!(column(&parse(&directory.read("groups.csv")), "group"), ["0", "0", "0", "1"]);
}

#[test]
fn resized_and_mirrored_copies_overlap() {
    let directory = TestDirectory::new();
    let cat = cut("chelsea.png", (0, 0), (451, 300));
    directory.save("a/cat.png", &cat);
    directory.write("b/mirrored.jpg", jpeg(&imageops::flip_horizontal(cat.image()).into(), 85));
    directory.write("b/smaller.jpg", jpeg(&resized(&cat, 0.7), 85));
    let rows = directory.rows("overlap a b");
    assert_eq!(column(&rows, "transform"), ["mirror", "none"]);
    assert!(rows.iter().all(|row| number(row, "overlap") > 0.9), "{rows:?}");
}

#[test]
fn whole_copies_overlap_at_any_size_and_shape_in_either_order() {
    let directory = TestDirectory::new();
    let cat = cut("chelsea.png", (0, 0), (451, 300));
    let squashed = |side: u32| imageops::resize(cat.image(), side, side, imageops::CatmullRom);
    let grey = imageops::grayscale(&imageops::rotate90(&squashed(64)));
    directory.save("a/cat.png", &cat);
    directory.save("a/coffee.png", &cut("coffee.png", (0, 0), (451, 300)));
    directory.write("b/032.jpg", jpeg(&squashed(32).into(), 75));
    directory.save("b/064.png", &Photo::from_pixels(64, 64, grey.into_raw()).unwrap());
    directory.write("b/224.jpg", jpeg(&squashed(224).into(), 85));
    let rows = directory.rows("overlap a b");
    assert_eq!(column(&rows, "path_a"), ["a/cat.png"; 3]);
    assert_eq!(column(&rows, "transform"), ["none", "rotate-90", "none"]);
    assert_box(&rows[0], "_a", [0, 0, 451, 300], 0.0);
    assert_eq!(column(&directory.rows("overlap b a"), "transform"), ["none", "rotate-270", "none"]);
}

#[test]
fn equal_photos_overlap_however_plain_they_are() {
    let directory = TestDirectory::new();
    for (name, value) in [("a/white", 255), ("b/white", 255), ("b/grey", 200)] {
        directory
            .save(&format!("{name}.png"), &RgbImage::from_pixel(40, 40, Rgb([value; 3])).into());
    }
    for value in 0..12 {
        directory
            .save(&format!("a/{value}.png"), &RgbImage::from_pixel(40, 40, Rgb([value; 3])).into());
    }
    assert_eq!(column(&directory.rows("overlap a b"), "path_b"), ["b/white.png"]);
}

#[test]
fn groups_also_link_the_copies_within_each_set_and_unread_files_are_counted() {
    let directory = TestDirectory::new();
    for (name, source) in
        [("a/1", "chelsea"), ("a/2", "chelsea"), ("b/3", "coffee"), ("b/4", "coffee")]
    {
        directory
            .save(&format!("{name}.png"), &cut(&format!("{source}.png"), (100, 60), (120, 100)));
    }
    directory.write("b/broken.jpg", "not a photo");
    let output = directory.run("overlap a b --groups groups.csv --fail-over 0 --quiet");
    assert!(output.status.code() == Some(3) && text(&output.stderr).contains("skipped 1"));
    assert_eq!(column(&parse(&directory.read("groups.csv")), "group"), ["0", "0", "1", "1"]);
}

#[test]
fn the_same_bars_or_background_do_not_make_a_pair() {
    let directory = TestDirectory::new();
    for (number, name) in
        ["chelsea.png", "coffee.png", "astronaut.png", "rocket.jpg"].into_iter().enumerate()
    {
        for (folder, ground, x) in [("bars", 0, 0), ("white", 255, 40)] {
            let mut framed = RgbImage::from_pixel(240, 240, Rgb([ground; 3]));
            imageops::replace(
                &mut framed,
                cut(name, (150, 80), (240 - 2 * x, 140)).image(),
                x.into(),
                50,
            );
            directory.write(format!("{folder}/{number}.jpg"), jpeg(&framed.into(), 90));
        }
    }
    assert!(
        directory.rows("overlap bars").is_empty() && directory.rows("overlap white").is_empty()
    );
}

#[test]
fn a_pasted_region_is_found_and_a_clean_photo_has_none() {
    let directory = TestDirectory::new();
    let photo = cut("astronaut.png", (0, 0), (512, 512));
    directory.save("clean.png", &photo);
    assert!(directory.rows("clones clean.png").is_empty());
    let mut forged = photo.image().clone();
    imageops::replace(&mut forged, cut("astronaut.png", (131, 342), (70, 60)).image(), 403, 47);
    directory.write("forged.jpg", jpeg(&forged.into(), 90));
    let rows = directory.rows("clones forged.jpg -o marked.png");
    assert_eq!(rows.len(), 1);
    assert_box(&rows[0], "_a", [403, 47, 70, 60], 12.0);
    assert_box(&rows[0], "_b", [131, 342, 70, 60], 12.0);
    let corner = (number(&rows[0], "x_b") as u32, number(&rows[0], "y_b") as u32);
    let marked = directory.photo("marked.png");
    let top_edge = (corner.0..corner.0 + 70).map(|x| marked.image()[(x, corner.1)].0);
    assert!(top_edge.filter(|&pixel| pixel == [255, 40, 90]).count() > 10);
}

#[test]
fn small_pasted_regions_are_found_among_edges_and_flat_areas() {
    let directory = TestDirectory::new();
    let part = cut("coffee.png", (330, 250), (56, 56));
    let copies: [(Photo, &str); 3] = [
        (part.clone(), "none"),
        (imageops::flip_horizontal(part.image()).into(), "mirror"),
        (resized(&part, 1.25), "none"),
    ];
    for (copy, transform) in copies {
        let mut forged = cut("coffee.png", (0, 0), (600, 400)).image().clone();
        imageops::replace(&mut forged, copy.image(), 452, 83);
        directory.write("forged.jpg", jpeg(&forged.into(), 90));
        let row = directory.row("clones forged.jpg");
        assert_box(&row, "_b", [330, 250, 56, 56], 15.0);
        assert_eq!(row["transform"], transform);
    }
}

#[test]
fn many_equal_photos_make_one_group_without_every_pair() {
    let directory = TestDirectory::new();
    let cat = cut("chelsea.png", (150, 100), (64, 64));
    (0..60).for_each(|i| directory.save(&format!("photos/{i}.png"), &cat));
    let rows = directory.rows("overlap photos --groups groups.csv");
    assert!(rows.len() < 60 * 59 / 2);
    assert_eq!(column(&parse(&directory.read("groups.csv")), "group"), ["0"; 60]);
}

#[test]
fn a_file_that_was_edited_to_the_same_size_is_not_taken_for_the_indexed_one() {
    let directory = TestDirectory::new();
    let mut cat = cut("chelsea.png", (0, 0), (451, 300)).image().clone();
    directory.save("cat.bmp", &cat.clone().into());
    directory.rows("index cat.bmp -o index");
    let photos = patchdex::Collection::open(directory.path("index")).unwrap();
    directory.save("cat.bmp", &cat.clone().into());
    assert!(photos.original(&photos.entries().unwrap()[0]).is_some());
    imageops::replace(&mut cat, cut("coffee.png", (0, 0), (30, 30)).image(), 0, 0);
    directory.save("cat.bmp", &cat.into());
    assert!(photos.original(&photos.entries().unwrap()[0]).is_none());
}

#[test]
fn an_index_too_sparse_for_its_tiles_to_vote_is_searched_by_its_keypoints() {
    let directory = TestDirectory::with_index("--stride 40");
    directory.save("crop.png", &cut("chelsea.png", (170, 110), (100, 80)));
    assert_box(&directory.row("locate index crop.png"), "", [20, 10, 100, 80], 0.0);
}

#[test]
fn different_small_drawings_of_the_same_strokes_are_no_pair() {
    let directory = TestDirectory::new();
    for (name, bars) in [("3", [4, 13, 22].as_slice()), ("7", &[4]), ("9", &[4, 13])] {
        let ink = |x: u32, y: u32| {
            let on_bar = bars.iter().any(|&bar| (bar..bar + 3).contains(&y));
            (8..21).contains(&x) && (4..25).contains(&y) && (x >= 18 || on_bar)
        };
        let digit = RgbImage::from_fn(28, 28, |x, y| Rgb([255 * u8::from(ink(x, y)); 3]));
        directory.save(&format!("digits/{name}.png"), &digit.into());
    }
    assert!(directory.rows("overlap digits").is_empty());
}

#[test]
fn a_thumbnail_of_the_middle_square_overlaps_in_either_order() {
    let directory = TestDirectory::new();
    directory.save("a/cat.png", &cut("chelsea.png", (0, 0), (451, 300)));
    directory
        .write("b/cat.jpg", jpeg(&resized(&cut("chelsea.png", (75, 0), (300, 300)), 0.11), 85));
    assert_box(&directory.row("overlap a b"), "_a", [75, 0, 300, 300], 0.0);
    assert_box(&directory.row("overlap b a"), "_b", [75, 0, 300, 300], 0.0);
}
