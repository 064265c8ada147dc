//! A run accounts for every file, and answers from no damaged byte.

use std::fs;

use crate::{TestDirectory, text};

/// `photos` as a training set, and a test set whose only leak is cut short.
#[cfg(unix)]
fn with_unread_leak() -> TestDirectory {
    let directory = TestDirectory::with_photos();
    let whole = crate::jpeg(&directory.photo("photos/a.png"), 90);
    directory.write("test/<leak>.jpg", &whole[..whole.len() / 2]);
    directory.save("test/other.png", &crate::cut("rocket.jpg", (200, 100), (150, 100)));
    directory
}

#[test]
#[cfg(unix)]
fn a_picture_that_was_not_read_counts_against_the_limit_and_is_on_the_page() {
    let directory = with_unread_leak();
    directory.rows("index test -o index");
    for sets in ["photos test", "test photos", "photos index"] {
        let output = directory.run(&format!("overlap {sets} --fail-over 0 --html page.html -q"));
        assert_eq!(output.status.code(), Some(3), "{sets}");
        assert!(text(&output.stderr).trim_end().ends_with("skipped 1: 1 damaged"), "{output:?}");
        assert!(text(&directory.read("page.html")).contains("test/&#60;leak&#62;.jpg"));
    }
    assert!(directory.run("overlap photos test --fail-over 50").status.success());
    fs::remove_file(directory.path("test/<leak>.jpg")).unwrap();
    assert!(directory.run("overlap photos index --fail-over 0").status.success());
}

#[test]
fn what_is_not_read_is_counted_by_cause_and_kind() {
    let directory = TestDirectory::with_photos();
    directory.write("photos/.hidden.jpg", directory.read("photos/a.png"));
    for name in ["clip.MP4", "labels.txt", ".git/config"] {
        directory.write(format!("photos/{name}"), "text");
    }
    let counts = "skipped 2: 1 hidden, 1 video; passed over 2: 1 hidden-folder, 1 other";
    for line in [
        "index photos -o index --strict",
        "overlap photos",
        "encode photos -o c.npy",
        "clones photos",
    ] {
        let output = directory.run(line);
        assert!(output.status.success(), "{line}: {output:?}");
        assert!(text(&output.stderr).trim_end().ends_with(counts), "{line}: {output:?}");
    }
    let summary = directory.run("index photos -o index --format json").stdout;
    let summary: serde_json::Value = serde_json::from_slice(&summary).unwrap();
    assert_eq!(summary["passed_over"]["other"], 1);
}

#[test]
fn whatever_may_hold_an_image_fails_the_gate_and_nothing_else_does() {
    let directory = TestDirectory::with_photos();
    let image = directory.read("photos/a.png");
    directory.save("test/other.png", &crate::cut("rocket.jpg", (200, 100), (150, 100)));
    for name in [".git/a.png", ".ipynb_checkpoints/a.png", "._a.png", "__MACOSX/a.png"] {
        directory.write(format!("test/{name}"), &image);
    }
    directory.write("test/.cache/a.png.lock", "");
    directory.npy("test/codes.npy", "|u1", false, "(100, 12)", &[0; 1200]);
    let get_exit_code = || directory.run("overlap photos test --fail-over 0").status.code();
    assert_eq!(get_exit_code(), Some(0));
    directory.npy("stack.npy", "|u1", false, "(1, 20, 20)", &[0; 400]);
    let array = directory.read("stack.npy");
    for name in [".old/a.png", ".a.png", "a.png.gz", "clip.mp4", "all.h5", "stack.npy"] {
        directory.write(format!("test/{name}"), if name == "stack.npy" { &array } else { &image });
        assert_eq!(get_exit_code(), Some(3), "{name}");
        fs::remove_file(directory.path("test").join(name)).unwrap();
    }
}

#[test]
fn a_hidden_directory_or_an_array_that_is_named_is_read_beside_its_parent() {
    let directory = TestDirectory::with_photos();
    directory.write("photos/.old/a.png", directory.read("photos/a.png"));
    directory.npy("photos/stack.npy", "|u1", false, "(2, 20, 20)", &[0; 800]);
    let row = directory.row("index photos photos/.old photos/stack.npy -o index");
    assert_eq!(crate::fields(&row, "photos skipped"), ["6", "0"]);
    assert!(directory.run("overlap index").status.success());
}

#[test]
fn a_flipped_bit_is_named_without_verify_or_changes_no_answer() {
    let directory = TestDirectory::with_index("--pixels");
    directory.save("crop.png", &crate::cut("chelsea.png", (160, 110), (120, 80)));
    fs::remove_dir_all(directory.path("photos")).unwrap();
    let lines =
        ["query index crop.png", "locate index crop.png", "decode index --image a.png -o out.png"];
    let right =
        lines.map(|line| (directory.run(line).stdout, fs::read(directory.path("out.png")).ok()));
    let mut named = 0;
    for name in directory.names("index").iter().filter(|name| !name.starts_with("patchdex")) {
        let file = format!("index/{name}");
        let whole = directory.read(&file);
        for at in [1, 2, 3].map(|quarter| whole.len() * quarter / 4) {
            let mut flipped = whole.clone();
            flipped[at] ^= 16;
            directory.write(&file, flipped);
            for (line, (rows, picture)) in lines.iter().zip(&right) {
                let output = directory.run(line);
                if output.status.success() {
                    assert!(output.stdout == *rows, "{line}, {name}");
                    assert!(
                        picture.as_ref().is_none_or(|right| *right == directory.read("out.png"))
                    );
                } else {
                    assert!(text(&output.stderr).contains(name), "{line}: {output:?}");
                    named += 1;
                }
            }
        }
        directory.write(&file, whole);
    }
    assert!(named > 20, "{named}");
}

#[test]
#[cfg(unix)]
fn a_reader_that_leaves_early_does_not_cost_the_file() {
    let directory = TestDirectory::with_index("");
    for (line, file) in [
        ("query index photos -k 100 --sheet s.png", "s.png"),
        ("locate index photos --html l.html", "l.html"),
        ("overlap index photos --html o.html", "o.html"),
    ] {
        directory.run_after("true", &format!("{line} | true"));
        assert!(directory.path(file).exists(), "{line}");
    }
}

#[test]
fn past_the_cap_of_the_graph_the_codes_are_committed_and_the_graph_can_be_dropped() {
    let directory = TestDirectory::with_index("--hnsw");
    let count = patchdex::index::MAX_GRAPH_CODES;
    let codes: Vec<u8> = (0..count).flat_map(|i| patchdex::Code::from_bits(i.into()).0).collect();
    directory.npy("many.npy", "|u1", false, &format!("({count}, 12)"), &codes);
    directory.refuses("index many.npy -o index", &["committed", "--no-hnsw"]);
    directory.refuses("merge index -o merged", &["committed", "--no-hnsw"]);
    directory.refuses("query index photos/a.png --engine hnsw", &["HNSW"]);
    let row = directory.row("compact merged --no-hnsw");
    assert_eq!(crate::fields(&row, "patches hnsw"), ["2001800", "false"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_photo_that_memory_cannot_hold_is_named_so_and_the_rest_are_kept() {
    let directory = TestDirectory::with_photos();
    let mut huge = crate::jpeg(&directory.photo("photos/a.png"), 90);
    let frame = huge.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    huge[frame + 5..frame + 9].copy_from_slice([10_000u16.to_be_bytes(); 2].as_flattened());
    directory.write("photos/huge.jpg", huge);
    let output = directory.run_after("ulimit -d 300000", "index photos -o index --threads 2");
    assert!(text(&output.stderr).contains("not enough memory"), "{output:?}");
    assert_eq!(directory.row("info index")["photos"], "3");
}
