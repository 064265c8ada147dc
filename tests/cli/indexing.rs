//! Building an index, and its life afterwards.

use std::fs;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use patchdex::{Collection, Error, Progress};

use crate::{TestDirectory, column, cut, fields, number, samples, text, tiles};

#[test]
fn a_build_announces_its_size_and_ends_with_a_summary() {
    let directory = TestDirectory::with_photos();
    assert!(text(&directory.run("index photos -o index").stderr).contains("about 1,800 patches"));
    let info = directory.run("info index --format csv");
    assert!(
        text(&info.stdout).starts_with("photos,patches,distinct_codes,segments,bytes,model,stride")
    );
    assert_eq!(
        fields(&directory.row("verify index"), "photos patches segments stride"),
        ["3", "1800", "1", "5"]
    );
}

#[test]
fn an_update_encodes_the_new_and_the_edited_and_prunes_the_deleted() {
    let directory = TestDirectory::with_index("--pixels");
    directory.save("photos/d.png", &cut("rocket.jpg", (0, 0), (50, 50)));
    directory.save("photos/b.png", &cut("coffee.png", (0, 0), (100, 50)));
    fs::remove_file(directory.path("photos/a.png")).unwrap();
    assert_eq!(
        fields(&directory.row("index photos -o index"), "encoded unchanged pruned photos"),
        ["2", "1", "0", "4"]
    );
    assert_eq!(
        fields(&directory.row("index photos -o index --prune"), "encoded pruned patches"),
        ["0", "1", "900"]
    );
    let before = number(&directory.row("info index"), "bytes");
    assert!(number(&directory.row("compact index"), "bytes") < before);
    assert_eq!(
        column(&directory.rows("info index --photos"), "first_id"),
        ["1200", "1800", "2000"]
    );
    assert_eq!(
        fields(&directory.row("query index photos/c.png --at 5,0"), "id rmse"),
        ["1201", "0.000"]
    );
}

#[test]
fn prune_refuses_a_missing_or_empty_path_and_leaves_other_paths_alone() {
    let directory = TestDirectory::with_index("");
    fs::rename(directory.path("photos"), directory.path("unmounted")).unwrap();
    directory.save("other/d.png", &cut("rocket.jpg", (0, 0), (50, 50)));
    directory.refuses("index photos -o index --prune", &["photos"]);
    fs::create_dir(directory.path("photos")).unwrap();
    directory.refuses("index photos other -o index --prune", &["not mounted"]);
    assert_eq!(directory.row("index other -o index --prune")["photos"], "4");
}

#[test]
fn a_photo_that_becomes_unreadable_keeps_its_codes() {
    let directory = TestDirectory::with_index("");
    directory.write("photos/a.png", "");
    assert_eq!(
        fields(&directory.row("index photos -o index --prune"), "photos skipped"),
        ["3", "1"]
    );
}

#[test]
fn remove_takes_all_that_is_named_or_nothing() {
    let directory = TestDirectory::with_index("");
    directory.refuses("remove index photos/a.png photos/z.png", &["z.png", "not in the index"]);
    assert_eq!(directory.row("remove index photos/b.png")["photos"], "2");
    assert!(!column(&directory.rows("query index photos/b.png"), "path").contains(&"photos/b.png"));
    assert_eq!(directory.row("remove index photos")["patches"], "0");
    assert!(directory.rows("query index photos/b.png").is_empty());
}

#[test]
fn an_existing_index_keeps_its_settings_and_refuses_others() {
    let directory = TestDirectory::with_index("--stride 3 --model paper");
    assert_eq!(fields(&directory.row("index photos -o index"), "stride unchanged"), ["3", "3"]);
    directory.refuses("index photos -o index --stride 5", &["stride 3"]);
    directory.refuses("index photos -o index --model search", &["paper-"]);
    directory.refuses("index photos -o index --pixels", &["without pixels"]);
}

#[test]
fn merged_shards_answer_as_one_build_does() {
    let directory = TestDirectory::with_photos();
    directory.npy(
        "p.npy",
        "|u1",
        false,
        "(600, 5, 5, 3)",
        &tiles(&directory.photo("photos/a.png")),
    );
    for (name, input) in [("f", "photos"), ("n", "p.npy")] {
        directory.rows(&format!("index {input} -o {name} --pixels"));
        (0..4).for_each(|i| {
            drop(directory.rows(&format!("index {input} -o {name}{i} --pixels --shard {i}/4")))
        });
        directory.rows(&format!("merge {name}0 {name}1 {name}2 {name}3 -o {name}-merged"));
        let answers =
            |index: &str| directory.rows(&format!("query {index} photos/b.png --random 50"));
        assert_eq!(answers(&format!("{name}-merged")), answers(name));
    }
    assert_eq!(directory.row("merge f f1 -o twice --partial")["photos"], "3");
    directory.rows("index photos -o other --model paper --pixels");
    directory.refuses("merge f other -o mixed", &["paper-", "search-"]);
    directory.refuses("merge f0 f1 f2 f3 -o f", &["already"]);
}

#[test]
fn paths_resolve_after_a_move_and_from_another_folder() {
    let directory = TestDirectory::with_index("");
    fs::create_dir_all(directory.path("new/deeper")).unwrap();
    for name in ["index", "photos"] {
        fs::rename(directory.path(name), directory.path("new").join(name)).unwrap();
    }
    assert_eq!(
        directory.row("query new/index new/photos/b.png --at 50,50")["path"],
        "new/photos/b.png"
    );
    assert_eq!(directory.row("index new/photos -o new/index")["unchanged"], "3");
    fs::rename(directory.path("new/index"), directory.path("new/deeper/index")).unwrap();
    assert_eq!(directory.row("info new/deeper/index --photos")["path"], "new/photos/a.png");
}

#[test]
fn a_folder_that_holds_other_files_is_not_touched() {
    let directory = TestDirectory::with_photos();
    directory.refuses("index photos -o photos", &["holds other files"]);
    assert_eq!(fs::read_dir(directory.path("photos")).unwrap().count(), 3);
}

#[test]
fn a_damaged_file_of_an_index_is_named() {
    let directory = TestDirectory::with_index("--pixels");
    for file in fs::read_dir(directory.path("index"))
        .unwrap()
        .flatten()
        .filter(|f| f.file_name() != "patchdex.lock")
    {
        let mut bytes = fs::read(file.path()).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 4;
        fs::write(file.path(), &bytes).unwrap();
        directory.refuses("verify index", &[file.file_name().to_str().unwrap(), "damaged"]);
        bytes[middle] ^= 4;
        fs::write(file.path(), &bytes).unwrap();
    }
}

#[test]
fn a_cancelled_build_keeps_its_photos_and_goes_on_from_there() {
    struct StopAfterOne(AtomicU64);
    impl Progress for StopAfterOne {
        fn advance(&self, steps: u64) {
            self.0.fetch_add(steps, Relaxed);
        }
        fn cancelled(&self) -> bool {
            self.0.load(Relaxed) > 0
        }
    }
    let directory = TestDirectory::with_photos();
    let stop = StopAfterOne(0.into());
    let builder =
        Collection::builder(directory.path("index")).add(directory.path("photos")).unwrap();
    assert!(matches!(builder.progress(&stop).run(), Err(Error::Cancelled)));
    assert_eq!(
        fields(&directory.row("index photos -o index"), "unchanged encoded patches"),
        ["1", "2", "1800"]
    );
}

#[test]
fn a_killed_build_leaves_the_last_commit_and_can_be_finished() {
    let directory = TestDirectory::with_index("--stride 2");
    let line = format!("index {} -o index -q", samples().display());
    for wait in [5, 40, 120, 250] {
        let mut child =
            directory.command(&line).stdout(std::process::Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(wait));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(["3", "9"].contains(&&*directory.row("verify index")["photos"]));
    }
    assert_eq!(directory.row(&line)["photos"], "9");
    assert_eq!(
        fs::read_dir(directory.path("index")).unwrap().count(),
        11,
        "manifest, lock, directory, entries, account, inputs, two models and three segments"
    );
}

#[test]
#[cfg(unix)]
fn a_full_disk_leaves_the_last_commit_and_can_be_recovered_from() {
    let directory = TestDirectory::with_index("");
    let line = format!("index {} -o index", samples().display());
    let output = directory.run_after("trap '' XFSZ; ulimit -f 200", &line);
    assert!(
        output.status.code() == Some(1) && text(&output.stderr).contains("segment"),
        "{output:?}"
    );
    assert_eq!(directory.row("verify index")["photos"], "3");
    assert_eq!(directory.row(&line)["photos"], "9");
}

#[test]
fn many_small_updates_keep_few_files() {
    let directory = TestDirectory::new();
    let cat = cut("chelsea.png", (0, 0), (400, 20));
    for i in 0..40 {
        directory.save(
            &format!("{i}.png"),
            &cat.crop(patchdex::Position { x: 9 * i, y: 0 }, 20, 20).unwrap(),
        );
        Collection::builder(directory.path("index"))
            .pixels(true)
            .add(directory.path(format!("{i}.png")))
            .unwrap()
            .run()
            .unwrap();
    }
    assert!(fs::read_dir(directory.path("index")).unwrap().count() < 24);
    assert_eq!(
        fields(&directory.row("query index 3.png --at 5,10"), "path rmse"),
        ["3.png", "0.000"]
    );
}

#[test]
fn an_index_that_moves_alone_is_not_bound_to_namesakes() {
    let directory = TestDirectory::with_index("");
    directory.save("elsewhere/photos/a.png", &cut("rocket.jpg", (0, 0), (150, 100)));
    fs::rename(directory.path("index"), directory.path("elsewhere/index")).unwrap();
    assert_eq!(directory.row("info elsewhere/index --photos")["path"], "photos/a.png");
}

#[test]
fn each_row_of_an_array_is_held_once_through_shards_merges_and_updates() {
    let directory = TestDirectory::with_photos();
    directory.rows("encode photos/a.png -o c.npy");
    for line in [
        "index c.npy -o whole",
        "index c.npy -o 0 --shard 0/2",
        "index c.npy -o 1 --shard 1/2",
        "merge 1 0 -o both",
    ] {
        directory.rows(line);
    }
    directory.refuses("merge whole 0 -o overlapping --partial", &["c.npy", "overlapping"]);
    for index in ["both", "1"] {
        assert_eq!(directory.row(&format!("index c.npy -o {index}"))["patches"], "600");
    }
    directory.npy("c.npy", "|u1", false, "(0, 12)", &[]);
    assert_eq!(directory.row("index c.npy -o whole")["patches"], "0");
}

#[test]
#[cfg(unix)]
fn photos_behind_a_link_survive_its_drive_and_can_be_removed_by_name() {
    let directory = TestDirectory::with_photos();
    directory.write("drive/d.png", directory.read("photos/a.png"));
    std::os::unix::fs::symlink("../drive", directory.path("photos/link")).unwrap();
    directory.write("list.txt", "photos/a.png\ndrive");
    directory.rows("index photos -o index");
    directory.rows("index --files-from list.txt -o listed");
    fs::rename(directory.path("drive"), directory.path("unmounted")).unwrap();
    assert_eq!(directory.row("index photos -o index --prune")["photos"], "4");
    directory.refuses("index --files-from list.txt -o listed --prune", &["drive", "not mounted"]);
    fs::rename(directory.path("unmounted"), directory.path("drive")).unwrap();
    assert_eq!(directory.row("remove index photos/link/d.png")["photos"], "3");
}
