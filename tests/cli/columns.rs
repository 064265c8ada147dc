//! The name, order and precision of every output column. Scripts depend on them.

use serde_json::{Map, Value};

use crate::{TestDirectory, cut, fields, text};

const INFO: &str = "photos,patches,distinct_codes,segments,bytes,model,stride,pixels,hnsw";
const HIT: &str = "query,rank,id,hamming,path,x,y";
const JSON_ONLY: &str = ",corners,homography";

fn get_first_line(bytes: &[u8]) -> String {
    text(bytes).lines().next().unwrap_or_default().into()
}

fn get_keys(json: &[u8]) -> String {
    let object: Map<String, Value> = serde_json::from_slice(json).unwrap();
    object.keys().cloned().collect::<Vec<_>>().join(",")
}

/// Asserts that `command` prints the `expected` columns as CSV, and those and `json_only` as JSON.
/// A `%` in `command` is replaced by the format, so that the two runs can write different paths.
#[track_caller]
fn assert_columns(directory: &TestDirectory, command: &str, expected: &str, json_only: &str) {
    let run = |format: &str| {
        let output = directory.run(&format!("{} --format {format}", command.replace('%', format)));
        assert!(output.status.success(), "{command}: {}", text(&output.stderr));
        get_first_line(&output.stdout)
    };
    assert_eq!(run("csv"), expected, "{command}");
    assert_eq!(get_keys(run("json").as_bytes()), format!("{expected}{json_only}"), "{command}");
}

#[test]
fn index_commands_keep_their_columns() {
    let directory = TestDirectory::with_index("");
    directory.write("photos/empty.png", "");
    let build = "encoded,unchanged,pruned,skipped,seconds,patches_per_second,moved,\
                 skipped_by_cause,passed_over";
    for (command, expected) in [
        (
            "index photos -o index --skipped skipped.csv",
            format!("{INFO},{build},keypoints,range,refined"),
        ),
        ("info index", format!("{INFO},keypoints,range,refined")),
        ("info index --photos", "path,width,height,first_id,patches,file".into()),
        ("encode photos/a.png -o a.pdxc", "path,photos,patches,bytes".into()),
        ("encode photos -o codes.npy", "path,photos,patches,bytes".into()),
        ("decode a.pdxc -o a.png", "path,width,height".into()),
        (
            "decode a.pdxc -o a.png --compare photos/a.png",
            "path,width,height,psnr,ssim,comparison".into(),
        ),
    ] {
        assert_columns(&directory, command, &expected, "");
    }
    assert_eq!(get_first_line(&directory.read("skipped.csv")), "path,cause,message");
    assert_eq!(
        get_first_line(&directory.read("codes.csv")),
        "path,start,end,width,height,columns,rows,stride,model"
    );
}

#[test]
fn queries_keep_their_columns() {
    let directory = TestDirectory::with_index("--pixels");
    for name in ["first.npy", "second.npy"] {
        directory.npy(name, "|u1", false, "(1, 12)", &[0; 12]);
    }
    directory.rows("index first.npy second.npy -o arrays");
    for (command, expected) in [
        ("query index photos/a.png --at 5,5 --rank hamming", HIT.into()),
        ("query index photos/a.png --at 5,5", format!("{HIT},rmse")),
        (
            "query index photos/a.png --random 1 --rank decoded",
            format!("{HIT},rmse,query_path,query_x,query_y,estimated"),
        ),
        ("query index photos/a.png --random 1", format!("{HIT},rmse,query_path,query_x,query_y")),
        ("query arrays first.npy", format!("{HIT},row")),
        (
            "query index photos/a.png --box 5,5,32,32",
            "query,rank,path,x,y,width,height,rmse,estimated".into(),
        ),
        ("query index photos/a.png --rebuild out.png", "path,patches,k,psnr".into()),
    ] {
        assert_columns(&directory, command, &expected, "");
    }
}

#[test]
fn region_commands_keep_their_columns_and_precision() {
    let directory = TestDirectory::with_index("");
    directory.write("test/a.png", directory.read("photos/a.png"));
    directory.save("flat.png", &image::RgbImage::new(64, 64).into());
    let mut cloned = cut("astronaut.png", (0, 0), (400, 300)).into_image();
    let face = cut("astronaut.png", (170, 70), (110, 110));
    image::imageops::replace(&mut cloned, face.image(), 20, 180);
    directory.save("cloned.png", &cloned.into());

    let locate = "query,status,path,x,y,width,height,scale,transform,score,angle,file";
    let overlap = "path_a,x_a,y_a,width_a,height_a,path_b,x_b,y_b,width_b,height_b,overlap,score,\
                   scale,transform,group,angle,kind,conflict,changed";
    let clones =
        "x_a,y_a,width_a,height_a,x_b,y_b,width_b,height_b,scale,transform,score,angle,path";
    for (command, expected) in [
        ("locate index test/a.png", locate),
        ("locate index flat.png", locate),
        ("overlap photos test --groups groups.csv --summary summary.json", overlap),
        ("clones cloned.png", clones),
    ] {
        assert_columns(&directory, command, expected, JSON_ONLY);
    }
    let pair = directory.row("overlap photos test");
    assert_eq!(fields(&pair, "overlap score scale angle"), ["1.000", "16.00", "1.000", "0.0"]);
    assert_eq!(text(&directory.run("overlap photos --format csv").stdout), format!("{overlap}\n"));
    assert_eq!(get_first_line(&directory.read("groups.csv")), "path,group");

    let summary = directory.read("summary.json");
    assert_eq!(
        get_keys(&summary),
        "sets,photos,affected,pairs,table,skipped,unread,passed_over,kinds,removals,link_targets"
    );
    let summary: Value = serde_json::from_slice(&summary).unwrap();
    assert_eq!(
        summary["table"][0].to_string(),
        r#"{"set":1,"with":0,"photos":1,"identical":1,"copy":0,"part":0,"variant":0,"backdrop":0}"#
    );

    assert_columns(
        &directory,
        "split photos -o split-% --folds 3",
        "set,photos,percent,groups",
        "",
    );
    assert_eq!(directory.row("split photos -o all --ratios train=1")["percent"], "100.0");
}

#[test]
fn model_commands_keep_their_columns() {
    let directory = TestDirectory::with_photos();
    for (command, expected) in [
        (
            "train photos -o %.safetensors --steps 30",
            "path,model,steps,bits_set,binary_outputs,patches,distinct_codes,seconds",
        ),
        (
            "eval photos --patches 2000",
            "model,patches,recall_10_at_10,recall_10_at_100,recall_10_at_1000,distinct_codes,\
             bits_set,psnr,ssim",
        ),
        ("study photos -o % --only similarity --patches 2000", "figure,quantity,paper,measured"),
    ] {
        assert_columns(&directory, command, expected, "");
    }
}
