//! From an audit to a clean dataset: several sets, `--drop`, label conflicts and `split`.

use std::collections::BTreeMap;
use std::fs;

use image::imageops;
use patchdex::Photo;
use serde_json::{Value, json};

use crate::{TestDirectory, column, cut, jpeg, number, text};

/// One of twenty parts of the sample photos, no two of which share a pixel.
pub fn scene(number: u32) -> Photo {
    let (name, tile) = match number {
        0..9 => ("astronaut.png", number),
        9..15 => ("coffee.png", number - 9),
        _ => ("chelsea.png", number - 15),
    };
    cut(name, (tile % 3 * 150, tile / 3 * 150), (150, 150))
}

fn mirrored(photo: &Photo) -> Vec<u8> {
    jpeg(&imageops::flip_horizontal(photo.image()).into(), 90)
}

/// Every file below `subdirectory`, by its path from there.
pub fn read_files(directory: &TestDirectory, subdirectory: &str) -> BTreeMap<String, Vec<u8>> {
    let walk = walkdir::WalkDir::new(directory.path(subdirectory)).into_iter().flatten();
    let named = |path: &std::path::Path| {
        let name = path.strip_prefix(directory.path(subdirectory)).unwrap().to_str().unwrap();
        (name.replace('\\', "/"), fs::read(path).unwrap())
    };
    walk.filter(|entry| entry.file_type().is_file()).map(|entry| named(entry.path())).collect()
}

#[test]
fn across_sets_each_photo_that_leaks_into_a_later_one_is_dropped() {
    let directory = TestDirectory::new();
    for (name, number) in
        [("train/a", 1), ("train/b", 4), ("train/c", 10), ("val/d", 16), ("test/a", 1)]
    {
        directory.save(&format!("{name}.png"), &scene(number));
    }
    directory.write("val/b.jpg", mirrored(&scene(4)));
    directory.write("test/d.jpg", mirrored(&scene(16)));
    let output = directory.run("overlap train val test --drop drop.txt --summary summary.json");
    assert_eq!(text(&directory.read("drop.txt")), "train/a.png\ntrain/b.png\nval/d.png\n");
    assert!(text(&output.stderr).contains("identical"));
    let summary: Value = serde_json::from_slice(&directory.read("summary.json")).unwrap();
    let cells = |row: &Value| json!([row["with"], row["set"], row["identical"], row["copy"]]);
    let table: Vec<Value> = summary["table"].as_array().unwrap().iter().map(cells).collect();
    assert_eq!(table, [json!([0, 1, 0, 1]), json!([0, 2, 1, 0]), json!([1, 2, 0, 1])]);
}

#[test]
fn a_copy_in_another_class_is_a_conflict_and_stays() {
    let directory = TestDirectory::new();
    let cat = cut("chelsea.png", (0, 0), (450, 300));
    directory.save("set/cats/whole.png", &cat);
    directory.save("set/cats/eye.png", &cut("chelsea.png", (100, 50), (130, 130)));
    let small = imageops::resize(cat.image(), 300, 200, imageops::Triangle);
    directory.write("set/dogs/small.jpg", jpeg(&small.into(), 90));
    let rows = directory.rows("overlap set --drop drop.txt");
    assert_eq!(text(&directory.read("drop.txt")), "");
    let conflicts: Vec<_> = rows.iter().filter(|row| row["conflict"] == "true").collect();
    assert!(conflicts.len() == 1 && conflicts[0]["kind"] == "copy", "{rows:?}");
    directory.rename("set/dogs/small.jpg", "set/cats/small.jpg");
    directory.rows("overlap set --drop drop.txt");
    assert_eq!(text(&directory.read("drop.txt")), "set/cats/small.jpg\n");
}

/// Twenty scenes in two classes, each with a mirrored copy on the other side of an earlier split.
fn leaky_classes() -> TestDirectory {
    let directory = TestDirectory::new();
    for number in 0..20 {
        let class = ["even", "odd"][number as usize % 2];
        directory.save(&format!("data/train/{class}/{number}.png"), &scene(number));
        directory.write(format!("data/test/{class}/{number}.jpg"), mirrored(&scene(number)));
    }
    directory
}

#[test]
fn a_split_parts_no_group_balances_classes_and_loses_nothing_to_equal_names() {
    let directory = leaky_classes();
    let before = read_files(&directory, "data");
    let rows = directory.rows("split data -o clean --ratios train=80,test=20");
    assert_eq!(column(&rows, "photos"), ["32", "8"]);
    assert!(directory.rows("overlap clean/train clean/test").is_empty());
    assert_eq!(
        [directory.names("clean/test/even").len(), directory.names("clean/test/odd").len()],
        [4, 4]
    );
    let contents = |subdirectory| {
        read_files(&directory, subdirectory)
            .into_values()
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert!(contents("clean") == contents("data") && read_files(&directory, "data") == before);

    directory.rows("split data -o again --ratios train=80,test=20");
    directory.rows("split data -o other --ratios train=80,test=20 --seed 1");
    assert!(
        read_files(&directory, "again") == read_files(&directory, "clean")
            && read_files(&directory, "other") != read_files(&directory, "clean")
    );
    let unique = directory.rows("split data -o unique --unique");
    assert_eq!(unique.iter().map(|row| number(row, "photos")).sum::<f64>(), 20.0);
}

#[test]
fn a_split_refuses_to_write_over_anything_and_names_a_group_that_is_too_large() {
    let directory = TestDirectory::new();
    (0..9).for_each(|number| directory.save(&format!("data/{number}.png"), &scene(1)));
    directory.save("data/other.png", &scene(10));
    directory.write("taken/notes.txt", "mine");
    directory.refuses("split data -o taken", &["is there already"]);
    directory.refuses("split data -o data/clean", &["lies in the dataset"]);
    directory.refuses(
        "split data -o clean --ratios train=50,test=50",
        &["9 samples with", "identical", "--kinds"],
    );
    assert_eq!(directory.names(""), ["data", "taken"]);
    assert_eq!(
        column(&directory.rows("split data -o clean --ratios train=80,test=20"), "photos"),
        ["9", "1"]
    );
}
