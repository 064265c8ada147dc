//! `--decisions`: what the user has marked `same` or `different` decides the leaks, the list and the split.

use image::imageops;

use crate::audits::scene;
use crate::{TestDirectory, column, cut, parse, text};

fn list_removals(
    directory: &TestDirectory,
    sets: &str,
    rows: &str,
) -> (String, Option<i32>, String) {
    directory.write("decisions.csv", format!("path_a,path_b,decision\n{rows}"));
    let output = directory
        .run(&format!("overlap {sets} --decisions decisions.csv --drop drop.txt --fail-over 0"));
    (text(&directory.read("drop.txt")), output.status.code(), text(&output.stderr))
}

#[test]
fn different_is_no_leak_same_is_one_and_a_row_whose_file_is_gone_is_named() {
    let directory = TestDirectory::new();
    for (name, number) in [("train/a", 1), ("train/b", 4), ("test/a", 1), ("test/c", 10)] {
        directory.save(&format!("{name}.png"), &scene(number));
    }
    let different = "test/a.png,./train/a.png,Different\n";
    assert_eq!(list_removals(&directory, "train test", "").0, "train/a.png\n");
    let (list, code, message) = list_removals(
        &directory,
        "train test",
        &format!("{different}train/c.png,train/b.png,same\n"),
    );
    assert_eq!((&*list, code), ("", Some(0)));
    assert!(message.contains("row 2 is not used, since train/c.png is in no set"), "{message}");
    let (list, code, _) = list_removals(
        &directory,
        "train test",
        &format!("{different}train/b.png,test/c.png,same\n"),
    );
    assert_eq!((&*list, code), ("train/b.png\n", Some(3)));
    for (rows, cause) in [
        ("train/a.png,test/a.png,maybe\n", "\"maybe\""),
        (&*format!("{different}train/a.png,test/a.png,same"), "contradicts"),
    ] {
        directory.write("decisions.csv", format!("path_a,path_b,decision\n{rows}"));
        directory.refuses("overlap train test --decisions decisions.csv", &[cause]);
    }
}

#[test]
fn within_a_set_different_keeps_a_copy_and_same_lists_the_worse_variant() {
    let directory = TestDirectory::new();
    let original = cut("chelsea.png", (20, 0), (400, 300));
    let mut variant = original.image().clone();
    imageops::replace(&mut variant, cut("coffee.png", (200, 100), (50, 50)).image(), 20, 200);
    directory.save("set/original.png", &original);
    directory
        .save("set/variant.png", &imageops::resize(&variant, 240, 180, imageops::Triangle).into());
    directory.save("set/x.png", &scene(1));
    directory.save("set/y.png", &scene(1));
    assert_eq!(list_removals(&directory, "set", "").0, "set/y.png\n");
    let rows = "set/x.png,set/y.png,different\nset/variant.png,set/original.png,same\n";
    assert_eq!(list_removals(&directory, "set", rows).0, "set/variant.png\n");
}

#[test]
fn a_split_honours_decisions_and_so_does_the_audit_of_its_copies() {
    let directory = TestDirectory::new();
    directory.write("data/a.jpg", crate::jpeg(&scene(1), 90));
    for (name, number) in [("b", 1), ("c", 4), ("d", 10)] {
        directory.save(&format!("data/{name}.png"), &scene(number));
    }
    let rows =
        "data/a.jpg,data/b.png,different\ndata/a.jpg,data/c.png,same\ndata/b.png,data/d.png,same\n";
    directory.write("decisions.csv", format!("path_a,path_b,decision\n{rows}"));
    directory.rows("split data --folds 2 --decisions decisions.csv --manifest sets.csv");
    assert_eq!(column(&parse(&directory.read("sets.csv")), "group"), ["0", "1", "0", "1"]);
    directory.rows("split data --folds 2 --decisions decisions.csv -o clean");
    directory.rows("overlap clean/fold0 clean/fold1 --fail-over 0 --decisions decisions.csv");
    assert_eq!(
        directory.run("overlap clean/fold0 clean/fold1 --fail-over 0").status.code(),
        Some(3)
    );
}
