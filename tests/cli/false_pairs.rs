//! What unrelated pictures share is no evidence: a letterhead, watermark, stamp, bar or border.

use image::{Rgb, RgbImage, imageops};
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster};
use patchdex::Photo;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::edits::turned;
use crate::regions::resized;
use crate::{TestDirectory, column, cut, fields, jpeg};

/// Fourteen photos of 200 pixels that share nothing. Some are rich, and some mostly sky.
pub fn unrelated() -> Vec<RgbImage> {
    let corners = [
        ("astronaut.png", [(30, 20), (280, 20), (30, 280), (280, 280)].as_slice()),
        ("coffee.png", &[(0, 0), (200, 190), (400, 0)]),
        ("rocket.jpg", &[(0, 0), (220, 20), (430, 0), (220, 225)]),
        ("chelsea.png", &[(10, 50), (240, 50)]),
        ("retina.jpg", &[(600, 600)]),
    ];
    let of_one = |(name, corners): (&'static str, &'static [(u32, u32)])| {
        corners.iter().map(move |&corner| cut(name, corner, (200, 200)).image().clone())
    };
    corners.into_iter().flat_map(of_one).collect()
}

/// Writes `text` in `ink`, at `zoom` times 16 pixels high, letting the picture show through by
/// 1 - `opacity`.
pub fn write(
    picture: &mut RgbImage,
    text: &str,
    at: (u32, u32),
    zoom: u32,
    (ink, opacity): (u8, f32),
) {
    for (character, place) in text.chars().zip(0..) {
        let glyph = get_raster(character, FontWeight::Regular, RasterHeight::Size16).unwrap();
        let cover: Vec<&[u8]> = glyph.rows().collect();
        let width = cover[0].len() as u32 * zoom;
        for y in 0..cover.len() as u32 * zoom {
            for x in 0..width {
                let share =
                    opacity * f32::from(cover[(y / zoom) as usize][(x / zoom) as usize]) / 255.0;
                if let Some(pixel) =
                    picture.get_pixel_mut_checked(at.0 + place * width + x, at.1 + y)
                {
                    *pixel = imageproc::pixelops::interpolate(Rgb([ink; 3]), *pixel, share);
                }
            }
        }
    }
}

fn words(random: &mut Pcg64Mcg, length: usize) -> String {
    let letters = b"eeettaaooinnsshrdlucmwfgypb0123456789     ";
    (0..length).map(|_| char::from(letters[random.random_range(0..letters.len())])).collect()
}

pub const BLACK: (u8, f32) = (0, 1.0);

fn form(seed: u64) -> Photo {
    let random = &mut Pcg64Mcg::seed_from_u64(seed);
    let mut page = RgbImage::from_pixel(620, 800, Rgb([250; 3]));
    write(&mut page, "COUNTY WATER BOARD", (60, 30), 3, BLACK);
    write(&mut page, "Application for a new connection, form 12-B", (60, 90), 1, BLACK);
    let labels = ["Name", "Street", "Town", "Parcel", "Meter", "Pressure", "Date", "Signature"];
    for (label, row) in labels.iter().zip(0..) {
        let top = 150 + 70 * row;
        write(&mut page, &format!("{label} (block letters):"), (40, top), 1, BLACK);
        imageops::replace(&mut page, &RgbImage::new(540, 2), 40, (top + 44).into());
        let length = random.random_range(6..16);
        write(&mut page, &words(random, length), (260, top + 24), 1, BLACK);
    }
    page.into()
}

#[test]
fn forms_that_were_filled_in_differently_are_no_pair_but_a_rescan_is() {
    let directory = TestDirectory::new();
    (0..20).for_each(|seed| directory.write(format!("forms/{seed}.jpg"), jpeg(&form(seed), 85)));
    assert_eq!(column(&directory.rows("overlap forms"), "path_b"), [""; 0]);
    assert!(directory.rows("overlap forms/3.jpg forms/4.jpg").is_empty());

    let scanned = resized(&turned(&form(7), 1.5, 0.98), 0.9);
    let scanned = imageops::brighten(&imageops::blur(scanned.image(), 0.7), -15);
    directory.write("forms/rescan.jpg", jpeg(&scanned.into(), 70));
    let rows = directory.rows("overlap forms");
    assert_eq!(rows.len(), 1, "{rows:?}");
    assert_eq!(fields(&rows[0], "path_a path_b kind"), ["forms/7.jpg", "forms/rescan.jpg", "copy"]);
}

#[test]
fn pages_of_different_text_are_no_pair() {
    let directory = TestDirectory::new();
    let random = &mut Pcg64Mcg::seed_from_u64(0);
    for number in 0..12 {
        let mut page = RgbImage::from_pixel(500, 600, Rgb([255; 3]));
        (0..28)
            .for_each(|line| write(&mut page, &words(random, 60), (30, 20 + 20 * line), 1, BLACK));
        directory.save(&format!("pages/{number}.png"), &page.into());
    }
    assert!(directory.rows("overlap pages").is_empty());
}

/// Checks that unrelated photos with one `mark` make no pair, and that a marked copy still does.
#[track_caller]
fn assert_no_evidence(mark: impl Fn(&mut RgbImage)) {
    let directory = TestDirectory::new();
    for (number, mut photo) in unrelated().into_iter().enumerate() {
        mark(&mut photo);
        directory.write(format!("photos/{number}.jpg"), jpeg(&photo.into(), 90));
    }
    directory.save("photos/unmarked.png", &unrelated().remove(0).into());
    let rows = directory.rows("overlap photos");
    assert_eq!(column(&rows, "path_b"), ["photos/unmarked.png"], "{rows:?}");
    assert_eq!(rows[0]["path_a"], "photos/0.jpg");
}

#[test]
fn a_tiled_translucent_watermark_is_no_evidence() {
    assert_no_evidence(|photo| {
        for row in 0..5 {
            write(photo, "stock stock stock", (row % 2 * 20, 42 * row), 2, (255, 0.35));
        }
    });
}

#[test]
fn a_stamp_or_a_marker_is_no_evidence() {
    let logo = resized(&cut("hubble_deep_field.jpg", (400, 300), (128, 128)), 0.5);
    assert_no_evidence(|photo| imageops::replace(photo, logo.image(), 130, 130));
    assert_no_evidence(|photo| write(photo, "R MLO", (10, 10), 3, (255, 1.0)));
}

#[test]
fn an_apps_bar_is_no_evidence() {
    assert_no_evidence(|photo| {
        imageops::replace(photo, &RgbImage::from_pixel(200, 44, Rgb([30, 60, 140])), 0, 0);
        write(photo, "9:41  LTE 100% [###]", (6, 2), 1, (255, 1.0));
        write(photo, "< Back   Gallery   Edit >", (6, 24), 1, (255, 1.0));
    });
}

#[test]
fn black_corners_or_a_patterned_border_are_no_evidence() {
    assert_no_evidence(|photo| *photo = turned(&photo.clone().into(), 20.0, 1.0).image().clone());
    let wood = cut("hubble_deep_field.jpg", (100, 500), (200, 200));
    assert_no_evidence(|photo| {
        let inner = imageops::crop_imm(photo, 24, 24, 152, 152).to_image();
        *photo = wood.image().clone();
        imageops::replace(photo, &inner, 24, 24);
    });
}

#[test]
fn a_photo_that_was_pasted_into_many_collages_pairs_with_each() {
    let directory = TestDirectory::new();
    let mut photos = unrelated();
    let face = photos.remove(0);
    directory.save("a/face.png", &face.clone().into());
    for (mut collage, number) in photos.into_iter().zip(0..6) {
        let part = imageops::crop_imm(&face, 70, 40, 110, 110).to_image();
        imageops::replace(&mut collage, &part, 15 * number, 80 - 12 * number);
        directory.write(format!("b/{number}.jpg"), jpeg(&collage.into(), 90));
    }
    assert_eq!(directory.rows("overlap a b").len(), 6);
}
