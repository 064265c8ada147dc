//! Deleting what `overlap --drop` lists loses no image.

use std::fs;

use image::{Rgb, RgbImage, imageops};
use patchdex::Photo;
use serde_json::{Value, json};

use crate::audits::scene;
use crate::regions::resized;
use crate::{TestDirectory, column, cut, jpeg, text};

/// The paths that `overlap ARGUMENTS` lists.
fn list_removals(directory: &TestDirectory, arguments: &str) -> Vec<String> {
    directory.rows(&format!("overlap {arguments} --drop drop.txt --summary summary.json"));
    text(&directory.read("drop.txt")).lines().map(String::from).collect()
}

fn read_summary(directory: &TestDirectory) -> Value {
    serde_json::from_slice(&directory.read("summary.json")).unwrap()
}

#[test]
fn the_worse_copy_is_listed_with_the_reason_however_large_its_file() {
    let directory = TestDirectory::new();
    let original = cut("chelsea.png", (20, 0), (400, 300));
    let mut bordered = RgbImage::from_pixel(460, 360, Rgb([255; 3]));
    imageops::replace(&mut bordered, original.image(), 30, 30);
    let grey = image::DynamicImage::from(imageops::grayscale(original.image())).to_rgb8();
    let enlarged = imageops::resize(original.image(), 800, 600, imageops::CatmullRom);
    directory.write("set/original.jpg", jpeg(&original, 90));
    for (copy, reason) in [
        (grey, "color"),
        (enlarged, "resolution"),
        (imageops::blur(original.image(), 1.2), "resolution"),
        (Photo::from_bytes(&jpeg(&original, 30), u64::MAX).unwrap().image().clone(), "resolution"),
        (bordered, "border"),
        (cut("chelsea.png", (20, 0), (380, 300)).image().clone(), "coverage"),
    ] {
        directory.save("set/copy.png", &copy.into());
        assert_eq!(list_removals(&directory, "set"), ["set/copy.png"], "{reason}");
        let expected = json!([{"path": "set/copy.png", "kept": "set/original.jpg", "reason": reason, "labels": []}]);
        assert_eq!(read_summary(&directory)["removals"], expected);
    }
}

#[test]
fn colour_variants_both_stay() {
    let directory = TestDirectory::new();
    directory.save("set/a.png", &scene(10));
    directory.save("set/b.png", &imageops::huerotate(scene(10).image(), 60).into());
    assert_eq!(list_removals(&directory, "set"), [""; 0]);
}

#[test]
fn a_file_that_holds_more_than_was_compared_is_listed_only_if_its_bytes_are_kept() {
    let directory = TestDirectory::new();
    let load_image = |number| image::DynamicImage::from(scene(number).image().clone());
    for (name, second) in [("a.gif", 4), ("b.gif", 10), ("c.gif", 10)] {
        let mut bytes = Vec::new();
        let frames = [1, second].map(|number| image::Frame::new(load_image(number).to_rgba8()));
        image::codecs::gif::GifEncoder::new_with_speed(&mut bytes, 30)
            .encode_frames(frames)
            .unwrap();
        directory.write(format!("set/{name}"), bytes);
    }
    load_image(16).to_rgb16().save(directory.path("set/deep.png")).unwrap();
    directory.save("set/shallow.bmp", &directory.photo("set/deep.png"));
    assert_eq!(list_removals(&directory, "set"), ["set/c.gif", "set/shallow.bmp"]);
}

#[test]
fn each_listed_frame_of_a_pan_is_covered_by_a_kept_one() {
    let directory = TestDirectory::new();
    for left in (0..=400).step_by(16) {
        directory.write(
            format!("set/{left:03}.jpg"),
            jpeg(&cut("coffee.png", (left, 100), (200, 200)), 90),
        );
    }
    let parse_left = |path: &Value| path.as_str().unwrap()[4..7].parse::<u32>().unwrap();
    for (options, max_shift) in [("", 20), ("--min-coverage 0.7", 60)] {
        let listed = list_removals(&directory, &format!("set {options}"));
        assert!(listed.len() >= 13, "{listed:?}");
        for removal in read_summary(&directory)["removals"].as_array().unwrap() {
            assert!(
                parse_left(&removal["path"]).abs_diff(parse_left(&removal["kept"])) <= max_shift
            );
            assert!(!listed.iter().any(|path| removal["kept"] == **path));
        }
    }
}

#[test]
fn of_many_copies_only_the_best_stays() {
    let directory = TestDirectory::new();
    let original = cut("coffee.png", (100, 50), (300, 240));
    directory.save("set/original.png", &original);
    for index in 0..24 {
        let copy = resized(&original, 0.5 + index as f32 / 80.0);
        directory.write(format!("set/{index}.jpg"), jpeg(&copy, 90));
    }
    let listed = list_removals(&directory, "set");
    assert!(listed.len() == 24 && !listed.contains(&"set/original.png".into()), "{listed:?}");
}

#[test]
fn a_nested_set_is_no_part_of_the_outer_one_and_no_set_is_named_twice() {
    let directory = TestDirectory::new();
    for (name, number) in [("train/a", 1), ("train/b", 4), ("test/c", 10), ("test/leak", 4)] {
        directory.save(&format!("data/{name}.png"), &scene(number));
    }
    assert_eq!(list_removals(&directory, "data data/test"), ["data/train/b.png"]);
    assert_eq!(directory.run("overlap data ./data/../data/").status.code(), Some(2));
}

#[test]
fn the_last_copy_of_a_deleted_file_is_not_listed() {
    let directory = TestDirectory::new();
    directory.save("set/better.png", &scene(1));
    directory.write("set/worse.jpg", jpeg(&resized(&scene(1), 0.8), 90));
    directory.rows("index set -o index --pixels");
    assert_eq!(list_removals(&directory, "index"), ["set/worse.jpg"]);
    fs::remove_file(directory.path("set/better.png")).unwrap();
    assert_eq!(list_removals(&directory, "index"), [""; 0]);
}

#[test]
fn masks_are_not_compared_but_a_class_named_mask_is() {
    let directory = TestDirectory::new();
    let mask = Photo::from(RgbImage::from_fn(150, 150, |x, _| Rgb([u8::from(x > 70); 3])));
    for number in [1, 4] {
        directory.save(&format!("set/{number}.jpg"), &scene(number));
        directory.save(&format!("set/{number}_mask.png"), &mask);
        directory.save(&format!("set/labels/{number}.png"), &mask);
        directory.save(&format!("set/mask/{number}.png"), &scene(10));
    }
    assert_eq!(list_removals(&directory, "set"), ["set/mask/4.png"]);
    assert_eq!(read_summary(&directory)["passed_over"]["mask"], 4);
}

#[test]
fn an_output_replaces_no_label_inside_a_set() {
    let directory = TestDirectory::with_photos();
    for (option, name) in
        [("--summary", "labels.json"), ("--drop", "a.txt"), ("--groups", "classes.csv")]
    {
        directory.write(format!("photos/{name}"), "labels");
        directory.refuses(&format!("overlap photos {option} photos/{name}"), &[name]);
        assert_eq!(directory.read(&format!("photos/{name}")), b"labels");
    }
    for _ in 0..2 {
        let rows = directory.rows(
            "overlap photos --summary photos/s.json --groups photos/g.csv --html photos/r.html",
        );
        assert_eq!(column(&rows, "kind"), [""; 0]);
    }
}

#[cfg(unix)]
mod links {
    use std::os::unix::fs::symlink;
    use std::path::PathBuf;

    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::*;

    #[test]
    fn a_linked_directory_has_no_duplicates_to_delete() {
        let directory = TestDirectory::new();
        directory.save("set/images/a.png", &scene(1));
        symlink("images", directory.path("set/data")).unwrap();
        assert_eq!(list_removals(&directory, "set"), [""; 0]);
    }

    #[test]
    fn a_training_image_that_a_test_image_links_to_is_reported_and_not_listed() {
        let directory = TestDirectory::new();
        directory.save("train/a.png", &scene(1));
        directory.save("test/b.png", &scene(4));
        symlink("../train/a.png", directory.path("test/a.png")).unwrap();
        symlink("../test/b.png", directory.path("train/b.png")).unwrap();
        assert_eq!(list_removals(&directory, "train test"), ["train/b.png"]);
        let summary = read_summary(&directory);
        assert_eq!(
            (&summary["affected"], &summary["link_targets"]),
            (&json!(2), &json!(["train/a.png"]))
        );
    }

    /// What a file shows: a window of 150 pixels of one of two photos, from a left edge on.
    type Window = (&'static str, u32);

    /// Fills `data/images` and `data/test` with windows, reduced copies and links, and links a directory.
    fn create_tree(directory: &TestDirectory, random: &mut Pcg64Mcg) -> Vec<(PathBuf, Window)> {
        let mut files: Vec<(PathBuf, Window)> = Vec::new();
        for index in 0..14 {
            // The first two make both directories.
            let subdirectory =
                ["images", "test"][if index < 2 { index } else { random.random_range(0..2) }];
            let name = format!("data/{subdirectory}/{index}.png");
            let path = directory.path(&name);
            let window = match (files.choose(random), random.random_range(0..5)) {
                (Some((target, window)), 0) if index >= 2 => {
                    symlink(target, &path).map(|()| *window).unwrap()
                }
                (Some((target, window)), 1) if index >= 2 => {
                    fs::hard_link(target, &path).map(|()| *window).unwrap()
                }
                (_, choice) => {
                    let window = (
                        *["coffee.png", "chelsea.png"].choose(random).unwrap(),
                        100 + 12 * random.random_range(0..5),
                    );
                    let image = cut(window.0, (window.1, 100), (150, 150));
                    directory.save(&name, &if choice == 2 { resized(&image, 0.8) } else { image });
                    window
                }
            };
            files.push((path, window));
        }
        if random.random() {
            symlink(*["images", "test"].choose(random).unwrap(), directory.path("data/img"))
                .unwrap();
        }
        files
    }

    #[test]
    fn after_deleting_the_list_every_image_is_covered_and_the_last_set_is_whole() {
        let mut listed_count = 0;
        for seed in 0..24 {
            let (directory, random) = (TestDirectory::new(), &mut Pcg64Mcg::seed_from_u64(seed));
            let mut files = create_tree(&directory, random);
            let sets =
                ["data", "index", "data data/test", "data/images data/test"][seed as usize % 4];
            if sets == "index" {
                directory.rows("index data -o index --pixels");
                fs::remove_file(&files.choose(random).unwrap().0).unwrap();
                files.retain(|(path, _)| path.exists());
            }
            for path in list_removals(&directory, sets) {
                // A linked directory lets two listed paths name one file.
                listed_count += usize::from(fs::remove_file(directory.path(path)).is_ok());
            }
            let remaining: Vec<Window> = files
                .iter()
                .filter(|(path, _)| Photo::open(path).is_ok())
                .map(|file| file.1)
                .collect();
            for (path, (photo, left)) in &files {
                let is_covered = remaining
                    .iter()
                    .any(|other| other.0 == *photo && other.1.abs_diff(*left) <= 15);
                let is_in_test = path.parent().unwrap().ends_with("test");
                let is_kept =
                    if sets.contains(' ') { !is_in_test || path.exists() } else { is_covered };
                assert!(is_kept, "seed {seed}: {}", path.display());
            }
        }
        assert!(listed_count > 100, "{listed_count}");
    }
}
