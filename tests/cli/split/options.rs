//! Manifests, folds, the user's groups, links, and stopping.

use std::collections::HashSet;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use patchdex::split::Split;
use patchdex::{Error, Progress};

use super::{IMAGE_COUNT, IMAGES, create_dataset, run_split};
use crate::{TestDirectory, column, fields, parse, text};

/// Ten patients of two images each, one on each side of an earlier split.
fn create_patients() -> TestDirectory {
    create_dataset(|number| {
        format!(
            "{}/{}/p{}_{number}.jpg",
            ["train", "test"][number % 2],
            ["ill", "well"][number / 10],
            number / 2
        )
    })
}

#[test]
fn a_manifest_has_the_assignment_that_would_be_written() {
    let directory = create_patients();
    directory.rows("split data --manifest sets.csv --seed 3");
    assert_eq!(directory.names(""), ["data", "sets.csv"]);
    assert!(directory.read("sets.csv").starts_with(b"path,set,group,class\n"));
    let (rows, output) =
        (parse(&directory.read("sets.csv")), run_split(&directory, "data --seed 3"));
    assert_eq!(rows.len(), IMAGE_COUNT);
    for row in rows {
        assert!(
            output
                .find_path(&directory.read(&row["path"]))
                .starts_with(&fields(&row, "set class").join("/"))
        );
    }
    directory.write("data/labels.csv", "mine");
    directory.refuses("split data --manifest data/labels.csv", &["labels.csv"]);
}

#[test]
fn folds_are_equal_and_each_has_a_yolo_description() {
    let directory = create_dataset(|number| format!("images/{number}.jpg"));
    directory.write("data/data.yaml", "names: [ant]");
    let rows = directory.rows("split data -o clean --folds 4");
    assert_eq!(
        (column(&rows, "set"), column(&rows, "photos")),
        (vec!["fold0", "fold1", "fold2", "fold3"], vec!["5"; 4])
    );
    let expected =
        "train: [\"fold0/images\",\"fold2/images\",\"fold3/images\"]\nval: \"fold1/images\"\n";
    assert!(text(&directory.read("clean/fold1.yaml")).starts_with(expected));
    for arguments in [
        "",
        "-o x --manifest x.csv",
        "-o x --folds 1",
        "-o x --folds 2 --ratios a=1",
        "-o x --group-by p.+",
    ] {
        assert_eq!(
            directory.run(&format!("split data {arguments}")).status.code(),
            Some(2),
            "{arguments}"
        );
    }
}

#[test]
fn the_users_groups_are_leaks_to_overlap_and_are_not_divided() {
    for option in [r"--group-by p(\d+)_", "--groups-from groups.csv"] {
        let directory = create_patients();
        let rows = (0..IMAGE_COUNT).map(|number| format!("p{0}_{number}.jpg;{0}\r\n", number / 2));
        directory
            .write("groups.csv", format!("\u{feff}Path;Group\r\n{}", rows.collect::<String>()));
        let output = directory
            .run(&format!("overlap data/train data/test --fail-over 0 --drop drop.txt {option}"));
        assert_eq!(
            (output.status.code(), text(&directory.read("drop.txt")).lines().count()),
            (Some(3), 10)
        );
        let output = run_split(&directory, &format!("data {option}"));
        let get_set = |image: &Vec<u8>| output.find_path(image).split('/').next();
        assert!(IMAGES.chunks(2).all(|pair| get_set(&pair[0]) == get_set(&pair[1])));
        directory
            .rows(&format!("overlap clean/train clean/valid clean/test --fail-over 0 {option}"));
        directory.rows(&format!("overlap data --groups found.csv {option}"));
        assert_eq!(
            HashSet::<&str>::from_iter(column(&parse(&directory.read("found.csv")), "group")).len(),
            10
        );
        assert_eq!(
            column(
                &directory.rows("split data --manifest sets.csv --groups-from found.csv"),
                "groups"
            ),
            ["8", "1", "1"]
        );
    }
    create_patients()
        .refuses("split data -o clean --group-by video(.)", &["matches the path of no image"]);
}

#[test]
fn editing_a_written_image_changes_the_original_only_with_link() {
    for (option, is_linked) in [("", false), ("--link", true)] {
        let directory = create_dataset(|number| format!("{number}.jpg"));
        let output = run_split(&directory, &format!("data {option}"));
        directory.write(format!("clean/{}", output.find_path(&IMAGES[0])), "edited");
        assert_eq!(directory.read("data/0.jpg") == b"edited", is_linked);
    }
}

#[test]
#[cfg(unix)]
fn a_failed_write_leaves_nothing() {
    let directory = create_dataset(|number| format!("{number}.jpg"));
    directory.write("data/0.bin", vec![1; 9 << 20]);
    let output = directory.run_after("trap '' XFSZ; ulimit -f 8192", "split data -o new/clean");
    assert!(
        output.status.code() == Some(1) && text(&output.stderr).contains("new/clean/"),
        "{}",
        text(&output.stderr)
    );
    assert_eq!(directory.names(""), ["data"]);
}

/// Cancels at the given poll of the given stage.
struct StageCanceller {
    stage: &'static str,
    poll_count: isize,
    remaining: AtomicIsize,
}

impl Progress for StageCanceller {
    fn stage(&self, name: &str, _total: u64) {
        self.remaining
            .store(if name == self.stage { self.poll_count } else { isize::MAX }, Relaxed);
    }

    fn cancelled(&self) -> bool {
        self.remaining.fetch_sub(1, Relaxed) <= 0
    }
}

#[test]
fn reading_and_writing_labels_can_be_cancelled_at_each_record() {
    let directory = create_dataset(|number| format!("{number}.jpg"));
    directory.write(
        "data/boxes.csv",
        (0..2000).map(|row| format!("{}.jpg,{row}\n", row % IMAGE_COUNT)).collect::<String>(),
    );
    for (stage, poll_count) in
        [("Reading labels", 1000), ("Reading labels", 6000), ("Writing", 1000)]
    {
        let canceller = StageCanceller { stage, poll_count, remaining: isize::MAX.into() };
        let outcome =
            Split::default().run(&[directory.path("data")], &directory.path("clean"), &canceller);
        assert!(matches!(outcome, Err(Error::Cancelled)), "{stage} {poll_count}");
        assert_eq!(directory.names(""), ["data"]);
    }
}
