//! A photo is known by its content, whatever happens to its name and its time.

use std::fs::{self, File};
use std::time::SystemTime;

use crate::{TestDirectory, column, cut, fields, text};

/// Each photo's path with its first id.
fn listed(directory: &TestDirectory, index: &str) -> Vec<String> {
    let rows = directory.rows(&format!("info {index} --photos"));
    rows.iter().map(|row| fields(row, "path first_id file").join(" ")).collect()
}

#[test]
fn renumbered_files_of_one_size_and_time_each_get_their_own_codes() {
    let directory = TestDirectory::new();
    for (name, source) in [("1", "chelsea.png"), ("2", "coffee.png"), ("3", "astronaut.png")] {
        let name = format!("photos/{name}.bmp");
        directory.save(&name, &cut(source, (150, 100), (50, 50)));
        let file = File::options().write(true).open(directory.path(name)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    directory.rows("index photos -o index");
    directory.rename("photos/2.bmp", "photos/1.bmp");
    directory.rename("photos/3.bmp", "photos/2.bmp");
    assert_eq!(
        column(&directory.rows("info index --photos"), "file"),
        ["changed", "changed", "gone"]
    );
    assert_eq!(
        fields(&directory.row("index photos -o index"), "encoded moved photos"),
        ["0", "2", "2"]
    );
    assert_eq!(
        listed(&directory, "index"),
        ["photos/1.bmp 100 current", "photos/2.bmp 200 current"]
    );
}

#[test]
fn a_folder_that_is_renamed_or_copied_keeps_its_ids() {
    let directory = TestDirectory::with_index("");
    directory.rename("photos", "album");
    assert_eq!(
        fields(&directory.row("index album -o index"), "encoded moved photos"),
        ["0", "3", "3"]
    );
    let expected = ["album/a.png 0 current", "album/b.png 600 current", "album/c.png 1200 current"];
    for name in directory.names("album") {
        directory.write(format!("copy/{name}"), directory.read(&format!("album/{name}")));
    }
    fs::remove_dir_all(directory.path("album")).unwrap();
    directory.rename("copy", "album");
    assert_eq!(listed(&directory, "index"), expected);
    assert_eq!(
        fields(&directory.row("index album -o index"), "encoded moved unchanged"),
        ["0", "0", "3"]
    );
    assert_eq!(listed(&directory, "index"), expected);
}

#[test]
fn a_copy_beside_its_original_is_a_new_photo_and_new_metadata_is_not() {
    let directory = TestDirectory::with_index("");
    let png = directory.read("photos/a.png");
    directory.write("photos/a.png", &png);
    directory.write("more/a.png", &png);
    assert_eq!(
        fields(&directory.row("index more -o index"), "encoded moved photos"),
        ["1", "0", "4"]
    );
    directory.write("photos/a.png", [&png[..], b"a tag"].concat());
    assert_eq!(directory.row("index photos -o index")["encoded"], "0");
    assert_eq!(listed(&directory, "index")[0], "photos/a.png 0 current");
}

#[test]
fn every_command_that_shows_a_changed_file_says_so() {
    let directory = TestDirectory::with_index("");
    directory.save("crop.png", &cut("chelsea.png", (160, 110), (120, 80)));
    directory.save("test/x.png", &cut("rocket.jpg", (200, 100), (150, 100)));
    directory.write("photos/a.png", directory.read("test/x.png"));
    directory.refuses("overlap index test", &["photos/a.png has changed", "patchdex index"]);
    assert_eq!(
        fields(&directory.row("locate index crop.png --html page.html"), "path file"),
        ["photos/a.png", "changed"]
    );
    assert!(text(&directory.read("page.html")).contains("has changed"));
    for line in ["query index crop.png --at 0,0 -q", "decode index --image a.png -o out.png -q"] {
        assert!(text(&directory.run(line).stderr).contains("photos/a.png has changed"), "{line}");
    }
    directory.rows("index photos -o index");
    assert_eq!(directory.row("overlap index test")["kind"], "identical");
}

#[test]
#[cfg(unix)]
fn a_link_to_a_photo_or_to_its_folder_is_a_leak() {
    let directory = TestDirectory::with_photos();
    fs::create_dir(directory.path("photos/test")).unwrap();
    std::os::unix::fs::symlink("../a.png", directory.path("photos/test/x.png")).unwrap();
    assert_eq!(
        fields(&directory.row("overlap photos"), "path_a path_b kind"),
        ["photos/a.png", "photos/test/x.png", "identical"]
    );
    directory.save("data/train/1.png", &directory.photo("photos/b.png"));
    std::os::unix::fs::symlink("train", directory.path("data/val")).unwrap();
    assert_eq!(
        fields(&directory.row("overlap data"), "path_b kind"),
        ["data/val/1.png", "identical"]
    );
}

#[test]
fn a_folder_that_has_lost_every_photo_is_kept_and_named() {
    let directory = TestDirectory::with_photos();
    for name in ["photos/my nas/2019/d.png", "photos/old/e.png"] {
        directory.save(name, &cut("rocket.jpg", (0, 0), (20, 20)));
    }
    directory.rows("index photos -o index");
    for name in ["photos/my nas/2019", "photos/old"] {
        fs::remove_dir_all(directory.path(name)).unwrap();
    }
    let message = text(&directory.run("index photos -o index --prune -q").stderr);
    assert!(
        message.contains("patchdex remove index '") && message.contains("photos/my nas'"),
        "{message}"
    );
    assert_eq!(
        column(&directory.rows("info index --photos"), "path")[3..],
        ["photos/my nas/2019/d.png"]
    );
}

#[test]
fn shards_of_different_listings_or_with_a_gap_are_not_merged() {
    let directory = TestDirectory::with_photos();
    directory.rows("index photos -o 0 --shard 0/2");
    directory.save("photos/0.png", &cut("rocket.jpg", (0, 0), (20, 20)));
    directory.rows("index photos -o 1 --shard 1/2");
    directory.refuses("merge 0 1 -o all", &["different lists"]);
    directory.refuses("merge 1 -o all", &["shard 0/2 is missing", "--partial"]);
    directory.rows("index photos -o 0 --shard 0/2");
    directory.rows("merge 1 -o half --partial");
    directory.refuses("merge half -o all", &["shard 0/2 is missing"]);
    assert_eq!(directory.row("merge 0 half -o all")["photos"], "4");
}

#[test]
fn codes_of_another_model_are_refused() {
    let directory = TestDirectory::with_index("");
    directory.npy(
        "p.npy",
        "|u1",
        false,
        "(600, 5, 5, 3)",
        &crate::tiles(&directory.photo("photos/a.png")),
    );
    for input in ["photos", "p.npy"] {
        directory.rows(&format!("encode {input} -o codes.npy --model paper"));
        for line in ["query index codes.npy", "index codes.npy -o index"] {
            directory.refuses(line, &["codes.npy", "paper-", "search-"]);
        }
        directory.rows(&format!("encode {input} -o codes.npy --model index"));
        assert_eq!(directory.row("query index codes.npy -k 1")["hamming"], "0");
    }
}

/// Adds an image at `name`, and checks that `overlap` refuses `index` until the image is gone.
#[track_caller]
fn assert_stale_after_adding(directory: &TestDirectory, index: &str, name: &str) {
    let line = format!("overlap {index}");
    directory.rows(&line);
    directory.save(name, &cut("rocket.jpg", (200, 100), (150, 100)));
    directory.refuses(&line, &["stale", name, "patchdex index"]);
    fs::remove_file(directory.path(name)).unwrap();
    directory.rows(&line);
}

#[test]
fn an_index_is_stale_once_an_image_is_added_below_its_inputs() {
    let directory = TestDirectory::with_index("");
    directory.write("photos/labels.txt", "text");
    for name in ["photos/leak.png", "photos/class/leak.png", "photos/.old/leak.png"] {
        assert_stale_after_adding(&directory, "index", name);
    }
    directory.save("photos/leak.png", &directory.photo("photos/a.png"));
    directory.rows("index photos/leak.png -o index");
    assert_eq!(directory.row("overlap index")["kind"], "identical");

    fs::create_dir(directory.path("moved")).unwrap();
    directory.rename("index", "moved/index");
    directory.rename("photos", "moved/photos");
    assert_stale_after_adding(&directory, "moved/index", "moved/photos/new.png");
    directory.rows("compact moved/index");
    assert_stale_after_adding(&directory, "moved/index", "moved/photos/new.png");
}

#[test]
fn an_index_of_a_deliberate_subset_is_not_stale() {
    let directory = TestDirectory::with_index("");
    directory.rows("remove index photos/b.png");
    assert_stale_after_adding(&directory, "index", "photos/leak.png");
    for shard in ["0", "1"] {
        directory.rows(&format!("index photos -o {shard} --shard {shard}/2"));
        directory.rows(&format!("overlap {shard}"));
    }
    directory.rows("merge 0 1 -o merged");
    assert_stale_after_adding(&directory, "merged", "photos/leak.png");

    directory.write("list.txt", "photos/a.png\nphotos/b.png");
    directory.rows("index --files-from list.txt -o listed");
    directory.save("photos/d.png", &directory.photo("photos/a.png"));
    assert!(directory.rows("overlap listed").is_empty());
}

#[test]
fn an_index_that_stores_no_inputs_is_stale_if_it_had_its_whole_directory() {
    let directory = TestDirectory::with_index("");
    directory.rows("index photos/a.png photos/b.png -o subset");
    for index in ["index", "subset"] {
        let mut writer = patchdex::index::Writer::open(directory.path(index)).unwrap();
        writer.retain_attachments(|name| name != "inputs");
        writer.commit().unwrap();
    }
    for name in ["photos/leak.png", "photos/class/leak.png"] {
        assert_stale_after_adding(&directory, "index", name);
    }
    directory.save("photos/leak.png", &directory.photo("photos/a.png"));
    assert!(directory.rows("overlap subset").is_empty());
    directory.rows("compact index");
    directory.refuses("overlap index", &["stale", "photos/leak.png"]);
}
