//! Tables whose column names images.

use serde_json::Value;

use super::{IMAGE_COUNT, IMAGES, SETS, create_dataset, run_split};
use crate::{column, parse};

const CLASSES: [&str; 2] = ["cat", "dog"];

fn join_rows(
    header: &str,
    numbers: impl Iterator<Item = usize>,
    format_row: impl Fn(usize) -> String,
) -> String {
    header.to_owned() + &numbers.map(|number| format_row(number) + "\n").collect::<String>()
}

#[test]
fn each_set_has_its_own_rows_in_the_form_that_they_had() {
    // `#` is the image's number, `~` another's, and `%` and `?` its class. Each written row is the last pattern.
    for (name, header, row, expected) in [
        ("labels.csv", "image,label\n", "#.jpg,%", "#.jpg,%"),
        ("labels.csv", "Export 2\n\nid;breed\n", "#;%", "#;%"),
        ("labels.csv", "file, cat, dog\n", "#.JPG, ?", "#.jpg, ?"),
        (
            "labels.tsv",
            "path\ttarget\tsplit\n",
            "images\\train\\#.jpg\t%\ttrain",
            "images/#.jpg\t%\t@",
        ),
        ("meta/labels.csv", "label,path\n", "%,\"/home/old/train/#.jpg\"", "%,images/#.jpg"),
        ("pandas.csv", ",photo,label\n", "~,#,%", "~,#,%"),
        ("ids.csv", "id,image_id,label\n", "~,#,%", "~,#,%"),
        ("attributes.txt", "7\ncat dog\n", "#.jpg  %", "#.jpg  %"),
        ("list.txt", "", "./images/train/#.jpg %", "./images/#.jpg %"),
        (
            "metadata.jsonl",
            "",
            r#"{"file_name": "images/train/#.jpg", "label": "%", "x": NaN}"#,
            r#"{"file_name": "images/#.jpg", "label": "%", "x": NaN}"#,
        ),
        (
            "lines.json",
            "",
            r##"{"image": "#.jpg", "tags": ["%"]}"##,
            r##"{"image": "#.jpg", "tags": ["%"]}"##,
        ),
    ] {
        let expand = |pattern: &str, number: usize| {
            pattern
                .replace('#', &number.to_string())
                .replace('~', &((number + 7) % IMAGE_COUNT).to_string())
                .replace('%', CLASSES[number % 2])
                .replace('?', ["1, 0", "0, 1"][number % 2])
        };
        let directory = create_dataset(|number| format!("images/train/{number}.jpg"));
        directory.write(
            format!("data/{name}"),
            join_rows(header, 0..IMAGE_COUNT + 1, |number| expand(row, number)),
        );
        let output = run_split(&directory, "data");
        assert!(output.message.contains(&format!("{name}, record ")), "{}", output.message);
        for set in SETS {
            let numbers = (0..IMAGE_COUNT)
                .filter(|&number| output.find_path(&IMAGES[number]).starts_with(set));
            let odd_count = numbers.clone().filter(|number| number % 2 == 1).count();
            assert_eq!(2 * odd_count, numbers.clone().count(), "{row}");
            let table =
                join_rows(header, numbers, |number| expand(expected, number).replace('@', set));
            assert_eq!(output.read_text(&format!("{set}/{name}")), table);
        }
    }
}

#[test]
fn tables_of_an_earlier_split_are_merged_with_their_columns_and_follow_a_renamed_image() {
    let directory =
        create_dataset(|number| format!("{}/{}.jpg", ["train", "val"][number / 10], number % 10));
    directory.write(
        "data/train/_classes.csv",
        join_rows("file, n, a, b\n", 0..10, |n| format!("{n}.jpg, {n}, 1, 0")),
    );
    directory.write(
        "data/val/_classes.csv",
        join_rows("file,n,c,b\n", 10..20, |n| format!("{}.jpg,{n},1,0", n % 10)),
    );
    let output = run_split(&directory, "data");
    let mut numbers = Vec::new();
    for set in SETS {
        for row in parse(&output.files[&format!("{set}/_classes.csv")]) {
            let number = output.get_image_number(&format!("{set}/{}", row["file"]));
            let expected = [number, usize::from(number < 10), 0, usize::from(number >= 10)];
            assert_eq!(
                ["n", "a", "b", "c"].map(|name| row[name].parse::<usize>().unwrap()),
                expected
            );
            numbers.push(number);
        }
    }
    numbers.sort();
    assert!(numbers.into_iter().eq(0..IMAGE_COUNT));
}

#[test]
fn the_images_of_one_record_stay_together() {
    let line = |n| format!(r#"{{"images": ["{}.jpg", "{}.jpg"], "text": "t"}}"#, 2 * n, 2 * n + 1);
    let row = |n| format!("{}.jpg,{}.jpg,1", 2 * n, 2 * n + 1);
    for (name, text) in [
        ("pairs.jsonl", join_rows("", 0..10, line)),
        ("pairs.csv", join_rows("img1,img2,same\n", 0..10, row)),
    ] {
        let directory = create_dataset(|number| format!("{number}.jpg"));
        directory.write(format!("data/{name}"), text);
        let output = run_split(&directory, "data");
        assert_eq!(output.count_set_images(), [16, 2, 2]);
        assert!(
            IMAGES
                .chunks(2)
                .all(|pair| output.find_path(&pair[0])[..4] == output.find_path(&pair[1])[..4])
        );
    }
}

#[test]
fn each_set_has_one_voc_list_that_names_its_images_once() {
    let directory = create_dataset(|number| format!("JPEGImages/im_{number}.jpg"));
    for (name, numbers) in
        [("train", 0..10), ("val", 10..15), ("trainval", 0..15), ("test", 15..20)]
    {
        directory.write(
            format!("data/ImageSets/Main/{name}.txt"),
            join_rows("", numbers, |number| format!("im_{number}")),
        );
    }
    let output = run_split(&directory, "data");
    for (set, list) in SETS.into_iter().zip(["train", "val", "test"]) {
        let list = output.read_text(&format!("{set}/ImageSets/Main/{list}.txt"));
        let mut names: Vec<String> = list.lines().map(|stem| format!("{stem}.jpg")).collect();
        names.sort();
        assert_eq!(names, directory.names(&format!("clean/{set}/JPEGImages")));
    }
}

#[test]
fn the_test_images_of_a_competition_stay_apart_with_their_tables() {
    let directory =
        create_dataset(|number| format!("{}_images/{number}.jpg", ["train", "test"][number / 15]));
    directory
        .write("data/train.csv", join_rows("id,age,score\n", 0..15, |n| format!("{n},{n},0.{n}")));
    directory.write("data/test.csv", join_rows("id,age\n", 15..20, |n| format!("{n},{n}")));
    directory
        .write("data/sample_submission.csv", join_rows("id,label\n", 15..20, |n| format!("{n},0")));
    let output = run_split(&directory, "data");
    assert_eq!(
        directory.names("clean/unlabeled"),
        ["images", "sample_submission.csv", "unlabeled.csv"]
    );
    assert_eq!(directory.names("clean/valid"), ["images", "valid.csv"]);
    assert_eq!(output.count_images("unlabeled/"), 5);
}

#[test]
fn a_map_of_names_is_divided_and_an_ambiguous_name_is_refused() {
    let directory =
        create_dataset(|number| format!("{}/{}.jpg", CLASSES[number / 10], number % 10));
    directory.write("data/labels.json", r#"{"1.jpg": 1, "2.jpg": 2}"#);
    directory
        .refuses("split data -o clean", &["labels.json: names 1.jpg", "cat/1.jpg", "dog/1.jpg"]);
    let entries = (0..IMAGE_COUNT)
        .map(|number| (format!("{}/{}.jpg", CLASSES[number / 10], number % 10), number));
    directory.write("data/labels.json", Value::from_iter(entries).to_string());
    let output = run_split(&directory, "data");
    for (set, count) in SETS.into_iter().zip([16, 2, 2]) {
        let map: serde_json::Map<String, Value> =
            serde_json::from_slice(&output.files[&format!("{set}/labels.json")]).unwrap();
        assert_eq!(map.len(), count);
        assert!(
            map.iter()
                .all(|(name, number)| *number == output.get_image_number(&format!("{set}/{name}")))
        );
    }
}

#[test]
fn copies_with_other_classes_in_a_table_conflict_and_both_stay() {
    let directory = create_dataset(|number| format!("{number}.jpg"));
    directory.write("data/same.jpg", &IMAGES[0]);
    directory.write("data/other.jpg", &IMAGES[1]);
    let rows = join_rows("file,label\n", 0..IMAGE_COUNT, |number| format!("{number}.jpg,cat"));
    directory.write("data/labels.csv", rows + "same.jpg,cat\nother.jpg,dog\n");
    assert_eq!(
        column(&directory.rows("overlap data --drop drop.txt"), "conflict"),
        ["false", "true"]
    );
    assert_eq!(directory.read("drop.txt"), b"data/same.jpg\n");
    let output = directory.run("split data -o clean --unique");
    assert!(
        crate::text(&output.stderr)
            .contains("labels.csv, record same.jpg: it is, or belongs to, a duplicate")
    );
}
