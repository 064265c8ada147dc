//! Telling copies from variants and backdrops.

use image::{Rgb, RgbImage, imageops};
use imageproc::drawing::{draw_filled_circle_mut, draw_filled_rect_mut};
use imageproc::noise::gaussian_noise;
use imageproc::rect::Rect;
use patchdex::Photo;

use crate::edits::turned;
use crate::false_pairs::{BLACK, unrelated, write};
use crate::regions::resized;
use crate::{Row, TestDirectory, column, cut, fields, jpeg, number, text};

fn load_scene() -> RgbImage {
    cut("coffee.png", (100, 50), (400, 300)).image().clone()
}

/// The scene with a small subject at each of `positions`.
fn add_subjects(positions: &[(i64, i64)]) -> Photo {
    let (mut frame, subject) = (load_scene(), cut("astronaut.png", (190, 60), (44, 60)));
    positions.iter().for_each(|&(x, y)| imageops::replace(&mut frame, subject.image(), x, y));
    frame.into()
}

/// The only pair of two images, if they are one.
fn compare_images(first: &Photo, second: &Photo) -> Option<Row> {
    let directory = TestDirectory::new();
    directory.write("set/0.jpg", jpeg(first, 95));
    directory.write("set/1.jpg", jpeg(second, 85));
    directory.rows("overlap set --kinds identical,copy,variant,part,backdrop").pop()
}

#[test]
fn an_edit_of_the_whole_image_is_a_copy() {
    let scene = Photo::from(load_scene());
    let edits: [(&str, Photo); 6] = [
        ("resized", resized(&scene, 0.6)),
        ("turned", turned(&scene, 9.0, 1.0)),
        ("grey", image::DynamicImage::from(imageops::grayscale(scene.image())).to_rgb8().into()),
        ("darker", imageops::contrast(scene.image(), -30.0).into()),
        ("blurred", imageops::blur(scene.image(), 1.5).into()),
        ("noisy", gaussian_noise(scene.image(), 0.0, 8.0, 0).into()),
    ];
    for (name, edited) in edits {
        let pair = compare_images(&scene, &edited).unwrap();
        assert_eq!(fields(&pair, "kind changed"), ["copy", "0.000"], "{name}");
    }
}

#[test]
fn the_frames_of_a_burst_are_variants_and_only_a_repost_is_listed() {
    let directory = TestDirectory::new();
    for index in 0..5 {
        directory
            .write(format!("set/{index}.jpg"), jpeg(&add_subjects(&[(30 + 70 * index, 180)]), 90));
    }
    directory.write("set/0-repost.jpg", jpeg(&resized(&directory.photo("set/0.jpg"), 0.75), 90));
    let rows = directory.rows("overlap set --drop drop.txt");
    assert_eq!(text(&directory.read("drop.txt")), "set/0-repost.jpg\n");
    let variants: Vec<_> = rows.iter().filter(|row| row["kind"] == "variant").collect();
    assert_eq!((variants.len(), rows.len()), (14, 15));
    assert!(variants.iter().all(|row| (0.02..0.12).contains(&number(row, "changed"))), "{rows:?}");
    assert_eq!(directory.rows("overlap set --kinds identical,copy").len(), 1);
    let best_score = rows.iter().map(|row| number(row, "score")).fold(0.0, f64::max);
    assert!(best_score < 15.9 && directory.rows("overlap set --min-score 15.9").is_empty());
}

#[test]
fn another_caption_or_modality_or_one_small_object_makes_a_variant() {
    let add_caption = |caption: &str| {
        let mut image = load_scene();
        write(&mut image, caption, (20, 10), 1, (255, 1.0));
        Photo::from(image)
    };
    // One structure has its contrast inverted, as a tissue has in another modality.
    let slice = imageproc::map::map_pixels(&load_scene(), |pixel| Rgb([pixel[1]; 3]));
    let mut other_modality = slice.clone();
    for (x, y, pixel) in other_modality.enumerate_pixels_mut() {
        if (x as f32 - 200.0).hypot(y as f32 - 150.0) < 45.0 {
            pixel.0 = pixel.0.map(|level| 255 - level);
        }
    }
    let mut with_spot = load_scene();
    draw_filled_circle_mut(&mut with_spot, (330, 250), 3, Rgb([255; 3]));
    for (first, second) in [
        (add_caption("MONDAY AGAIN"), add_caption("FRIDAY AGAIN")),
        (slice.into(), other_modality.into()),
        (load_scene().into(), with_spot.into()),
    ] {
        assert_eq!(compare_images(&first, &second).unwrap()["kind"], "variant");
    }
}

#[test]
fn a_fixed_cameras_images_are_grouped_by_their_subjects() {
    let directory = TestDirectory::new();
    let take_frame = |positions: &[(i64, i64)]| {
        let seed = positions.iter().map(|&(x, y)| (1000 * x + y) as u64).sum();
        jpeg(&gaussian_noise(add_subjects(positions).image(), 0.0, 6.0, seed).into(), 95)
    };
    let get_position = |index: i64| (10 + index % 6 * 65, 10 + index / 6 * 72);
    for index in 0..20 {
        directory.write(format!("set/{index:02}.jpg"), take_frame(&[get_position(index)]));
    }
    // Two more show nearly one arrangement, and one is a repost.
    let arrangement = [20, 21, 22, 23].map(get_position);
    directory.write("set/three.jpg", take_frame(&arrangement[..3]));
    directory.write("set/four.jpg", take_frame(&arrangement));
    directory.write("set/repost.jpg", jpeg(&directory.photo("set/07.jpg"), 60));

    let rows = directory.rows("overlap set --drop drop.txt");
    let pairs: Vec<_> =
        rows.iter().map(|row| fields(row, "path_a path_b kind").join(" ")).collect();
    assert_eq!(pairs, ["set/07.jpg set/repost.jpg copy", "set/four.jpg set/three.jpg variant"]);
    assert_eq!(text(&directory.read("drop.txt")), "set/repost.jpg\n");
    assert!(text(&directory.run("overlap set").stderr).contains(" backdrop"));
    let rows = directory.rows("overlap set --kinds copy,variant,backdrop");
    assert!(rows.len() > 20 && column(&rows, "group").iter().all(|&group| group == "0"));

    // Between sets, only the images with the same subjects leak.
    directory.write("test/notes.txt", "");
    for name in ["repost", "three", "00", "01", "02", "03", "04", "05"] {
        directory.rename(&format!("set/{name}.jpg"), &format!("test/{name}.jpg"));
    }
    assert_eq!(
        column(&directory.rows("overlap set test"), "path_a"),
        ["set/07.jpg", "set/four.jpg"]
    );
}

#[test]
fn many_local_edits_of_one_exposure_are_variants_with_any_output() {
    let directory = TestDirectory::new();
    for index in 0..20 {
        let edited = add_subjects(&[(10 + index % 6 * 65, 10 + index / 6 * 72)]);
        directory.write(
            format!("{}/{index}.jpg", if index < 15 { "train" } else { "test" }),
            jpeg(&edited, 90),
        );
    }
    for output in ["", "--drop drop.txt", "--groups groups.csv"] {
        let verdict = text(&directory.run(&format!("overlap train test {output}")).stderr);
        assert!(verdict.contains("5 of 5 photos") && !verdict.contains(" backdrop;"), "{verdict}");
    }
}

#[test]
fn one_other_digit_in_a_large_screenshot_makes_a_variant() {
    let directory = TestDirectory::new();
    for (name, amount) in [("a", "1,250.00"), ("b", "7,250.00")] {
        let mut screen = RgbImage::from_pixel(2560, 1440, Rgb([255; 3]));
        imageops::replace(&mut screen, cut("retina.jpg", (0, 0), (1400, 1400)).image(), 0, 0);
        write(&mut screen, amount, (1801, 502), 1, BLACK);
        directory.save(&format!("set/{name}.bmp"), &screen.into());
    }
    assert_eq!(directory.row("overlap set --drop drop.txt")["kind"], "variant");
    assert!(directory.read("drop.txt").is_empty());
}

#[test]
fn different_objects_on_one_floor_are_a_backdrop_and_overlapping_tiles_are_a_part() {
    let floor =
        imageops::brighten(cut("hubble_deep_field.jpg", (200, 200), (520, 420)).image(), 60);
    let take_photo = |object: &RgbImage, angle: f32, seed: u64| {
        let mut scene = floor.clone();
        imageops::replace(
            &mut scene,
            &imageops::resize(object, 330, 290, imageops::Triangle),
            95,
            65,
        );
        let view = turned(&scene.into(), angle, 1.0);
        Photo::from(gaussian_noise(
            &imageops::crop_imm(view.image(), 15, 15, 490, 390).to_image(),
            0.0,
            10.0,
            seed,
        ))
    };
    let objects = unrelated();
    let pair = compare_images(&take_photo(&objects[0], 0.0, 0), &take_photo(&objects[4], 2.0, 1));
    assert_eq!(pair.unwrap()["kind"], "backdrop");
    let tiles =
        [(200, 200), (440, 200)].map(|corner| cut("hubble_deep_field.jpg", corner, (320, 320)));
    assert_eq!(compare_images(&tiles[0], &tiles[1]).unwrap()["kind"], "part");
}

#[test]
fn empty_fields_with_one_scale_bar_are_no_pair() {
    let directory = TestDirectory::new();
    for seed in 0..2 {
        let mut field =
            gaussian_noise(&RgbImage::from_pixel(220, 170, Rgb([14; 3])), 0.0, 4.0, seed);
        write(&mut field, "A", (8, 4), 2, (255, 1.0));
        write(&mut field, "50 um", (120, 115), 2, (255, 1.0));
        draw_filled_rect_mut(&mut field, Rect::at(120, 152).of_size(80, 5), Rgb([255; 3]));
        directory.save(&format!("set/{seed}.png"), &field.into());
    }
    assert!(directory.rows("overlap set").is_empty());
    directory.write("set/copy.jpg", jpeg(&directory.photo("set/0.png"), 97));
    assert_eq!(column(&directory.rows("overlap set"), "path_a"), ["set/0.png"]);
}

#[test]
fn scanned_receipts_of_one_shop_are_no_pair() {
    let scan_receipt = |items: [&str; 2], angle: f32, seed: u64| {
        let mut page = RgbImage::from_pixel(380, 420, Rgb([240; 3]));
        write(&mut page, "CORNER MARKET", (70, 30), 2, BLACK);
        let header =
            ["12 Station Road, open 7 to 22", "VAT 204 5517 83", "Telephone 0117 496 0000"];
        let footer = [
            "Card payment, approved",
            "Keep this receipt for returns",
            "within thirty days of purchase",
            "THANK YOU",
        ];
        for (line, row) in header.iter().chain(&items).chain(&footer).zip(0..) {
            write(&mut page, line, (40, 90 + 32 * row), 1, BLACK);
        }
        Photo::from(gaussian_noise(turned(&page.into(), angle, 1.0).image(), 0.0, 4.0, seed))
    };
    let first = scan_receipt(["Milk       2 x 1.15", "TOTAL  2.30"], 1.0, 0);
    let second = scan_receipt(["Candles 6 x 0.89 offer", "TOTAL 15.34"], -1.5, 1);
    assert_eq!(compare_images(&first, &second), None);
}

#[test]
fn a_small_emblem_on_black_pairs_with_its_resized_copy() {
    let mut image = RgbImage::new(512, 512);
    imageops::replace(&mut image, cut("astronaut.png", (130, 340), (72, 72)).image(), 220, 220);
    let emblem = Photo::from(image);
    assert_eq!(compare_images(&emblem, &resized(&emblem, 0.75)).unwrap()["kind"], "copy");
}
