//! Masks, label files and class directories.

use super::{IMAGE_COUNT, IMAGES, MASKS, SETS, create_dataset, run_split};
use crate::audits::scene;
use crate::{TestDirectory, column, text};

/// In the patterns, `#` is a number that both sides of an earlier split use, and `@` is that side.
fn expand(pattern: &str, number: usize) -> String {
    let stem = if pattern.contains('@') { number / 2 } else { number };
    pattern.replace('#', &format!("{stem:02}")).replace('@', ["train", "val"][number % 2])
}

#[test]
fn each_mask_follows_its_image_under_a_name_that_pairs_as_before() {
    // The last two of each row are the ends of the written paths, around what they have in common.
    for (image, mask, image_form, mask_form) in [
        ("imgs/1#.jpg", "masks/1#_mask.png", ["imgs/", ".jpg"], ["masks/", "_mask.png"]),
        ("@/#.jpg", "@annot/#.png", ["", ".jpg"], ["annot/", ".png"]),
        ("img_dir/@/#.jpg", "ann_dir/@/#.png", ["img_dir/", ".jpg"], ["ann_dir/", ".png"]),
        ("@/#.jpg", "@/#.png", ["", ".jpg"], ["", ".png"]),
        ("rgb/#.jpg", "depth/#.png", ["rgb/", ".jpg"], ["depth/", ".png"]),
        ("a/img_#.jpg", "a/mask_#.png", ["a/img_", ".jpg"], ["a/mask_", ".png"]),
        (
            "images/#_training.jpg",
            "1st_manual/#_manual1.png",
            ["images/", "_training.jpg"],
            ["1st_manual/", "_manual1.png"],
        ),
        ("@/case#/image.jpg", "@/case#/mask.png", ["", "/image.jpg"], ["", "/mask.png"]),
        (
            "JPEGImages/clip#/0.jpg",
            "Annotations/clip#/0.png",
            ["JPEGImages/", ".jpg"],
            ["Annotations/", ".png"],
        ),
        (
            "leftImg8bit/@/town/town_#_leftImg8bit.jpg",
            "gtFine/@/town/town_#_gtFine_labelIds.png",
            ["leftImg8bit/", "_leftImg8bit.jpg"],
            ["gtFine/", "_gtFine_labelIds.png"],
        ),
    ] {
        let directory = create_dataset(|number| expand(image, number));
        (0..IMAGE_COUNT).for_each(|number| {
            directory.write(format!("data/{}", expand(mask, number)), &MASKS[number])
        });
        let output = run_split(&directory, "data");
        assert_eq!((output.count_set_images(), output.files.len()), ([16, 2, 2], 40), "{mask}");
        for number in 0..IMAGE_COUNT {
            let (set, path) = output.find_path(&IMAGES[number]).split_once('/').unwrap();
            let key =
                path.strip_prefix(image_form[0]).and_then(|rest| rest.strip_suffix(image_form[1]));
            let expected = format!("{set}/{}{}{}", mask_form[0], key.expect(path), mask_form[1]);
            assert_eq!(output.find_path(&MASKS[number]), expected);
        }
    }
}

#[test]
fn classes_named_train_and_mask_and_directories_of_one_sample_are_balanced() {
    for pattern in ["%/#.jpg", "@/%/#.jpg", "%/case#/image.jpg"] {
        let classes = ["train", "mask"];
        let directory = create_dataset(|number| {
            expand(pattern, number % 10).replace('%', classes[number / 10])
        });
        let output = run_split(&directory, "data");
        for class in classes {
            assert_eq!(
                SETS.map(|set| output.count_images(&format!("{set}/{class}/"))),
                [8, 1, 1],
                "{pattern}"
            );
        }
    }
}

#[test]
fn several_roots_keep_their_classes_or_merge_them() {
    for (pattern, roots) in [
        ("%/#.jpg", "data/cat data/dog"),
        ("@/%/#.jpg", "data/train data/val"),
        ("@_2/x@/%/#.jpg", "data/train_2/xtrain data/val_2/xval"),
    ] {
        let directory = create_dataset(|number| {
            expand(pattern, number).replace('%', ["cat", "dog"][number / 10])
        });
        let output = run_split(&directory, roots);
        assert_eq!(
            SETS.map(|set| output.count_images(&format!("{set}/dog/"))),
            [8, 1, 1],
            "{pattern}"
        );
    }
}

#[test]
fn a_small_class_is_in_every_set_or_is_named_and_has_an_empty_directory() {
    let get_class =
        |number| ["big", "three", "one"][usize::from(number >= 16) + usize::from(number == 19)];
    let directory = create_dataset(|number| format!("{}/{number}.jpg", get_class(number)));
    let output = run_split(&directory, "data");
    assert_eq!(SETS.map(|set| output.count_images(&format!("{set}/three/"))), [1; 3]);
    assert!(output.message.contains("list of classes: one\n"), "{}", output.message);
    assert!(
        SETS.iter().all(|set| directory.names(&format!("clean/{set}")) == ["big", "one", "three"])
    );
}

#[test]
fn unlabeled_test_images_stay_apart_and_background_images_do_not() {
    let by_class =
        |number: usize| format!("{}/{number}.jpg", ["train/a", "train/b", "test"][number / 8]);
    let by_file = |number: usize| format!("images/{}/{number}.jpg", ["train", "test"][number / 16]);
    let directories = [create_dataset(by_class), create_dataset(by_file)];
    (2..16).for_each(|number| {
        directories[1].write(format!("data/labels/train/{number}.txt"), "0 .5 .5 .1 .1")
    });
    for directory in directories {
        let output = run_split(&directory, "data");
        assert!(
            (0..IMAGE_COUNT)
                .all(|number| output.find_path(&IMAGES[number]).starts_with("unlabeled/")
                    == (number >= 16))
        );
        assert!(output.message.contains("4 have no label"), "{}", output.message);
    }
}

#[test]
fn test_images_with_only_a_calibration_or_a_sample_submission_stay_apart() {
    let split = |number: usize| ["training", "testing"][number / 16];
    let directories = [(); 2]
        .map(|()| create_dataset(|number| format!("{}/image_2/{number}.jpg", split(number))));
    for number in 0..IMAGE_COUNT {
        directories[0].write(format!("data/{}/calib/{number}.txt", split(number)), "P0: 1");
    }
    (0..16).for_each(|number| {
        directories[0].write(format!("data/training/label_2/{number}.txt"), "Car")
    });
    directories[1].write("data/sampleSubmission.csv", "id,label\n16,0\n17,0\n18,0\n19,0\n");
    assert!(
        directories
            .iter()
            .all(|directory| run_split(directory, "data").count_images("unlabeled/") == 4)
    );
}

#[test]
fn two_views_of_one_sample_stay_together() {
    let directory =
        create_dataset(|number| format!("{}/{}.jpg", ["rgb", "thermal"][number % 2], number / 2));
    let output = run_split(&directory, "data");
    for pair in IMAGES.chunks(2) {
        assert_eq!(
            output.find_path(&pair[0]).replace("rgb", "thermal"),
            output.find_path(&pair[1])
        );
    }
}

#[test]
fn yolo_gets_a_description_whose_names_are_strings_in_every_version_of_yaml() {
    for (description, names) in [
        (
            "path: /old\ntrain: images/train\nnames: [no, 007, 1.10]\n",
            "names:\n  0: \"no\"\n  1: \"007\"\n  2: \"1.10\"\n",
        ),
        ("val: images/val\nnames:\n  0: on\n  1: 'a: b'\n", "names:\n  0: \"on\"\n  1: \"a: b\"\n"),
        ("train: images/train\nnc: 2\n", "nc: 2\nnames:\n  0: \"class_0\"\n  1: \"class_1\"\n"),
    ] {
        let directory = create_dataset(|number| expand("images/@/#.jpg", number));
        let get_label = |number: usize| format!("{} 0.5 0.5 0.1 0.{number:02}\n", number / 10);
        (0..IMAGE_COUNT).for_each(|number| {
            directory.write(expand("data/labels/@/#.txt", number), get_label(number))
        });
        directory.write("data/data.yaml", description);
        directory.write("data/labels/train.cache", "stale");
        directory.write("data/labels/train/deleted.txt", "0 0.5 0.5 0.1 0.9\n");
        let output = run_split(&directory, "data");
        let sets = "train: \"train/images\"\nval: \"valid/images\"\ntest: \"test/images\"\n";
        assert_eq!(output.read_text("data.yaml"), format!("{sets}{names}"));
        for (number, image) in IMAGES.iter().enumerate() {
            let label = output.find_path(image).replace("images", "labels").replace(".jpg", ".txt");
            assert_eq!(output.read_text(&label), get_label(number));
        }
        assert!(
            ["train.cache: it is a cache", "deleted.txt: it belongs to no image"]
                .iter()
                .all(|line| output.message.contains(line))
        );
    }
}

#[test]
fn a_legend_is_in_every_set_and_a_licence_beside_them() {
    let directory = create_dataset(|number| expand("@/#.jpg", number));
    let legend = "Pixel Value, Class\n0, background\n1, road\n2, wall\n";
    directory.write("data/LICENSE", "CC0");
    directory.write("data/train/_classes.csv", legend);
    directory.write("data/val/_classes.csv", legend.replace("wall", "door"));
    directory.refuses("split data -o clean", &["names other classes", "--manifest"]);
    directory.write("data/val/_classes.csv", legend);
    let output = run_split(&directory, "data");
    assert!(SETS.iter().all(|set| output.read_text(&format!("{set}/_classes.csv")) == legend));
    assert_eq!(output.find_path(b"CC0"), "LICENSE");
}

#[test]
fn labels_that_cannot_be_assigned_stop_the_split_but_not_the_manifest() {
    let lines =
        |format: fn(usize) -> String| (0..IMAGE_COUNT).map(format).collect::<String>().into_bytes();
    for (name, content) in [
        ("annotations.xml", lines(|number| format!("<image name=\"{number}.jpg\"/>"))),
        ("labels.mat", b"MATLAB".into()),
        ("questions.json", br#"{"questions": [{"image_id": "a7"}]}"#.into()),
        ("train.txt", b"bear\nboat\n".into()),
        (
            "ids.csv",
            [b"x,y\n".into(), lines(|number| format!("{number},{}\n", 19 - number))].concat(),
        ),
        ("order.txt", lines(|number| format!("{}\n", ["cat", "dog"][number % 2]))),
        ("boxes.txt", lines(|number| format!("{number}.jpg\n1\n10 20 30 40\n"))),
        ("cut.json", b"[{\"file\": \"0.jpg\"".into()),
        (
            "lists.json",
            format!("{{\"files\": {:?}, \"y\": {:?}}}", ["0.jpg", "1.jpg"], [1, 0]).into(),
        ),
    ] {
        let directory = create_dataset(|number| format!("{number}.jpg"));
        directory.write(format!("data/{name}"), content);
        directory.refuses("split data -o new/clean", &[name, "--manifest"]);
        assert_eq!(directory.names(""), ["data"]);
        assert_eq!(
            column(&directory.rows("split data --manifest sets.csv"), "photos"),
            ["16", "2", "2"]
        );
    }
}

#[test]
fn a_listed_image_takes_its_labels_along_and_no_other_file() {
    let directory = TestDirectory::new();
    for (stem, number) in [("a", 1), ("b", 1), ("c", 4), ("unlabeled", 4)] {
        directory.save(&format!("set/{stem}.png"), &scene(number));
    }
    for stem in ["a", "b", "c"] {
        directory.write(format!("set/masks/{stem}.png"), &MASKS[0]);
        directory.write(format!("set/{stem}.txt"), "0 .5 .5 .1 .1");
    }
    ["b.mov", "b.CR2", "notes/b.txt"]
        .iter()
        .for_each(|name| directory.write(format!("set/{name}"), "precious"));
    for name in ["notes/a.txt", "a.png.json", "b.png.json"] {
        directory.write(format!("set/{name}"), "{}");
    }
    // This is the label of an image that its own directory has lost.
    directory.save("set/dog/d.png", &scene(10));
    directory.write("set/labels/dog/b.txt", "0 .5 .5 .1 .1");
    directory.rows("overlap set --drop drop.txt");
    assert_eq!(text(&directory.read("drop.txt")), "set/b.png\nset/masks/b.png\nset/b.txt\n");
}
