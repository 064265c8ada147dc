//! Folders, archives and lists as users really have them.

use std::io::{Cursor, Write};

use crate::{TestDirectory, column, fields, parse, text};

#[test]
fn bad_files_are_skipped_named_and_counted_and_sidecars_are_not() {
    let directory = TestDirectory::with_photos();
    let whole = crate::jpeg(&directory.photo("photos/a.png"), 90);
    directory.write("photos/empty.jpg", "");
    directory.write("photos/half.jpg", &whole[..whole.len() / 2]);
    directory.write("photos/page.png", "<html>404</html>");
    directory.write("photos/raw.NEF", "II*\0");
    for sidecar in ["a.txt", "a.xmp", ".DS_Store", "._a.jpg", "Thumbs.db", "@eaDir/b.jpg", "a.json"]
    {
        directory.write(format!("photos/{sidecar}"), "BMW parked outside");
    }
    let output = directory.run("index photos -o index --skipped skipped.csv --format csv");
    assert_eq!(fields(&parse(&output.stdout)[0], "photos skipped"), ["3", "4"]);
    let message = text(&output.stderr);
    assert!(
        message.contains("half.jpg: is damaged")
            && message.contains("1 damaged, 1 empty, 1 not-an-image, 1 unsupported")
    );
    assert_eq!(
        column(&parse(&directory.read("skipped.csv")), "cause"),
        ["empty", "damaged", "not-an-image", "unsupported"]
    );

    directory.refuses("index photos -o strict --strict", &["empty.jpg"]);
    directory.refuses("index photos/empty.jpg photos/half.jpg -o nothing", &["none of"]);
    assert!(!directory.path("strict").exists() && !directory.path("nothing").exists());
    assert_eq!(directory.row("encode photos -o codes.npy")["photos"], "3");
}

#[test]
#[cfg(target_os = "linux")]
fn each_odd_name_and_each_link_is_read_once() {
    use std::os::unix::ffi::OsStrExt;
    let directory = TestDirectory::with_photos();
    let png = directory.read("photos/a.png");
    for name in [
        &b"really-png.jpg"[..],
        b"LOUD.JPG",
        "sub folder/été à.png".as_bytes(),
        b"latin-\xe9.png",
        b"no-extension",
    ] {
        directory
            .write(std::path::Path::new("photos").join(std::ffi::OsStr::from_bytes(name)), &png);
    }
    for (target, link) in [
        ("..", "photos/sub folder/loop"),
        ("a.png", "photos/0-link.png"),
        ("sub folder", "photos/again"),
    ] {
        std::os::unix::fs::symlink(target, directory.path(link)).unwrap();
    }
    assert_eq!(
        fields(&directory.row("index photos photos/a.png ./photos -o index"), "photos skipped"),
        ["10", "0"]
    );
    assert_eq!(directory.row("index photos -o index")["unchanged"], "10");
    let listed = directory.rows("info index --photos");
    assert!(
        ["photos/a.png", "photos/latin-\u{fffd}.png"]
            .iter()
            .all(|name| column(&listed, "path").contains(name))
    );
}

#[test]
#[cfg(unix)]
fn a_hostile_name_stays_text_everywhere() {
    let (directory, name) = (TestDirectory::new(), "=1+1,\"x\"\n<script>\x1b[2J.png");
    directory.save(name, &crate::cut("chelsea.png", (100, 80), (100, 100)));
    let run = |line: &str| text(&directory.command(line).arg(name).output().unwrap().stdout);
    run("index -o index");
    assert_eq!(
        parse(run("query --at 0,0 --format csv index").as_bytes())[0]["path"],
        format!("./{name}")
    );
    let json: serde_json::Value =
        serde_json::from_str(&run("query --at 0,0 -k 1 --format json index")).unwrap();
    assert_eq!(json["path"], name);
    let table = run("query --at 0,0 -k 1 index");
    assert!(table.lines().count() == 2 && !table.contains('\x1b'));
    run("locate --html page.html index");
    let page = text(&directory.read("page.html"));
    assert!(page.contains("&#60;script&#62;") && !page.contains("<script"));
}

#[test]
fn lists_are_read_as_shells_and_windows_write_them() {
    let directory = TestDirectory::with_photos();
    let windows = "\u{feff}\"photos\\a.png\"\r\n\r\n.\\photos\\b.png  \r\n";
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let lists = [
        &b"photos/a.png\nphotos/b.png"[..],
        b"./photos/b.png\0./photos/a.png\0",
        b"photos/a.png\rphotos/b.png\r",
        windows.as_bytes(),
        &utf16,
    ];
    for (number, list) in lists.into_iter().enumerate() {
        directory.write("list.txt", list);
        directory.rows(&format!("index --files-from list.txt -o {number}"));
        assert_eq!(
            column(&directory.rows(&format!("info {number} --photos")), "path"),
            ["photos/a.png", "photos/b.png"]
        );
    }
    directory.write("list.txt", "photos/a.png\nphotos/gone.png\ngone.npy\n");
    assert_eq!(
        fields(&directory.row("index --files-from list.txt -o index"), "photos skipped"),
        ["1", "2"]
    );
}

#[test]
fn tar_and_zip_files_give_the_codes_of_the_folder() {
    let directory = TestDirectory::with_photos();
    directory.write("photos/a.json", "{}");
    directory.write("photos/._a.png", "resource fork");
    let mut tar = tar::Builder::new(Vec::new());
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in
        ["c.png", "a.json", "._a.png", "a.png", "b.png"].map(|name| format!("photos/{name}"))
    {
        tar.append_path_with_name(directory.path(&name), &name).unwrap();
        zip.start_file(&name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&directory.read(&name)).unwrap();
    }
    let tar = tar.into_inner().unwrap();
    directory.write("shards/0.tar", &tar);
    directory.write("shards/1.zip", zip.finish().unwrap().into_inner());
    let codes = ["photos", "shards/0.tar", "shards/1.zip"].map(|input| {
        directory.rows(&format!("encode {input} -o codes.npy"));
        directory.read("codes.npy")
    });
    assert!(codes[0] == codes[1] && codes[0] == codes[2]);
    assert_eq!(fields(&directory.row("index shards -o index"), "photos skipped"), ["6", "0"]);
    assert_eq!(
        directory.row("query index shards/1.zip/photos/b.png --at 50,50")["path"],
        "shards/0.tar/photos/b.png"
    );

    directory.write("shards/0.tar", &tar[..tar.len() * 6 / 10]);
    assert_eq!(
        fields(&directory.row("index shards -o index --prune"), "photos skipped"),
        ["6", "1"]
    );
}

#[test]
fn an_update_tells_of_photos_that_are_gone() {
    let directory = TestDirectory::with_index("");
    std::fs::remove_file(directory.path("photos/b.png")).unwrap();
    assert!(
        text(&directory.run("index photos -o index").stderr)
            .contains("1 indexed photo(s) are gone")
    );
    assert_eq!(directory.row("info index")["photos"], "3");
}
