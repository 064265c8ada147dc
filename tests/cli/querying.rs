//! `query`, in all its forms.

use std::collections::HashSet;
use std::io::Read;
use std::process::Stdio;

use crate::{TestDirectory, column, fields, number, text, tiles};

#[test]
fn every_patch_on_the_grid_is_found_at_distance_zero() {
    for model in ["search", "paper"] {
        let directory = TestDirectory::with_index(&format!("--model {model} --hnsw"));
        for options in ["", "--effort 1", "--engine scan", "--engine hnsw"] {
            let rows = directory.rows(&format!("query index photos -k 1 {options}"));
            assert_eq!(column(&rows, "hamming"), ["0"; 1800], "{model} {options}");
        }
        let own = |row: &&crate::Row| {
            fields(row, "path x y") == fields(row, "query_path query_x query_y")
        };
        assert_eq!(
            directory.rows("query index photos/b.png --radius 0").iter().filter(own).count(),
            600
        );
    }
}

#[test]
fn the_three_formats_hold_the_same_hits_on_any_thread_count() {
    let directory = TestDirectory::with_index("");
    let line = "query index photos/b.png --at 52,31 --at 7,9 -k 3";
    let csv = text(&directory.run(&format!("{line} --format csv")).stdout);
    assert!(csv.starts_with("query,rank,id,hamming,path,x,y\n0,1,") && csv.lines().count() == 7);
    let table = text(&directory.run(&format!("{line} --threads 1")).stdout);
    let json = text(&directory.run(&format!("{line} --format json --threads 5")).stdout);
    for ((csv, table), json) in csv.lines().zip(table.lines()).skip(1).zip(json.lines()) {
        let json: serde_json::Map<String, serde_json::Value> = serde_json::from_str(json).unwrap();
        let json: Vec<String> =
            json.values().map(|value| value.to_string().replace('"', "")).collect();
        assert_eq!(
            [json.join(","), table.split_whitespace().collect::<Vec<_>>().join(",")],
            [csv, csv]
        );
    }
}

#[test]
fn filters_apply_during_the_search_so_k_hits_come_back() {
    let directory = TestDirectory::with_index("--pixels");
    for rank in ["hamming", "pixels", "pixels --effort 1 --shortlist 40"] {
        let paths = |options: &str| {
            let rows = directory
                .rows(&format!("query index photos/a.png --at 50,50 -k 6 --rank {rank} {options}"));
            let mut paths: Vec<String> = rows.iter().map(|row| row["path"][7..8].into()).collect();
            paths.sort();
            paths.concat()
        };
        assert_eq!(paths("--only c.png"), "cccccc");
        assert_eq!(paths("--only photos --exclude a.* --exclude ./photos/c.png"), "bbbbbb");
        assert_eq!(paths("--per-image 2"), "aabbcc");
    }
    directory.refuses("query index photos/a.png --only nothing", &["no photo"]);
    directory.refuses("query index photos/a.png --engine hnsw", &["--hnsw"]);
}

#[test]
fn pixel_ranking_with_a_full_shortlist_gives_the_true_neighbours() {
    let directory = TestDirectory::with_index("--pixels");
    let all: Vec<u8> = ["a", "b", "c"]
        .iter()
        .flat_map(|name| tiles(&directory.photo(&format!("photos/{name}.png"))))
        .collect();
    let query = directory.photo("photos/b.png").patch_at(33, 41).unwrap();
    let squared = |patch: &[u8]| {
        patch.iter().zip(query.image().iter()).map(|(a, b)| u32::from(a.abs_diff(*b)).pow(2)).sum()
    };
    let mut truth: Vec<(u32, u32)> = all.chunks(75).map(squared).zip(0..).collect();
    truth.sort_unstable();
    directory.npy("p.npy", "|u1", false, "(1800, 5, 5, 3)", &all);
    directory.rows("index p.npy -o rows --pixels");
    for index in ["index", "rows"] {
        let rows =
            directory.rows(&format!("query {index} photos/b.png --at 33,41 --shortlist 1800"));
        assert_eq!(
            column(&rows, "id"),
            truth[..10].iter().map(|(_, id)| id.to_string()).collect::<Vec<_>>()
        );
        assert!((number(&rows[0], "rmse") - (f64::from(truth[0].0) / 75.0).sqrt()).abs() < 0.001);
    }
    directory.rows("encode p.npy -o c.npy");
    assert!(!directory.row("query index c.npy").contains_key("rmse"));
    directory.refuses("query index c.npy --rank pixels", &["not codes"]);
    TestDirectory::with_index("").refuses("query index photos/a.png --rank pixels", &["--pixels"]);
}

#[test]
fn a_radius_returns_every_hit_unless_k_is_given() {
    let directory = TestDirectory::with_index("");
    let all = directory.rows("query index photos/a.png --at 1,1 --radius 96");
    assert_eq!(column(&all, "id").into_iter().collect::<HashSet<_>>().len(), 1800);
    let radius = &all[40]["hamming"];
    let within = all.iter().filter(|row| number(row, "hamming") <= radius.parse().unwrap()).count();
    assert_eq!(
        directory.rows(&format!("query index photos/a.png --at 1,1 --radius {radius}")),
        all[..within]
    );
    assert_eq!(directory.rows("query index photos/a.png --at 1,1 --radius 96 -k 5"), all[..5]);
}

#[test]
fn requests_past_the_limits_are_refused() {
    let directory = TestDirectory::with_index("");
    directory.refuses("query index photos/a.png --at 146,0", &["a.png", "146,0", "150×100"]);
    directory.refuses("query index photos/a.png -k 10000001", &["10000000"]);
    assert_eq!(directory.rows("query index photos/a.png --at 145,95 -k 10000000").len(), 1800);
    directory.refuses("query nowhere photos/a.png", &["nowhere", "no index"]);
}

#[test]
fn a_sheet_shows_the_patches_even_when_the_photos_are_gone() {
    let directory = TestDirectory::with_index("");
    let query = directory.photo("photos/b.png");
    directory.save("q.png", &query);
    let first_hit = |sheet: &str| {
        directory.rows(&format!("query index q.png --at 50,50 -k 4 --sheet {sheet}"));
        directory.photo(sheet).image()[(140, 30)].0
    };
    assert_eq!(first_hit("with.png"), query.image()[(50, 50)].0);
    std::fs::remove_dir_all(directory.path("photos")).unwrap();
    assert!(
        first_hit("without.png")
            .iter()
            .zip(query.image()[(50, 50)].0)
            .all(|(a, b)| a.abs_diff(b) < 40)
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let directory = TestDirectory::with_index("");
    for format in ["table", "csv", "json"] {
        let mut command =
            directory.command(&format!("query index photos --radius 96 --format {format}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}
