//! Files that hold many photos: archives in archives, stacks and arrays.

use std::io::{Cursor, Write};

use tar::{EntryType, Header};
use tiff::encoder::{TiffEncoder, colortype};
use tiff::tags::Tag;

use crate::{TestDirectory, column, cut, fields, text};

/// A tar file of `members`. A link's content is its target.
fn tar(members: &[(&str, EntryType, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(name, kind, content) in members {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(if kind.is_file() { content.len() as u64 } else { 0 });
        match kind.is_file() {
            true => builder.append_data(&mut header, name, content).unwrap(),
            false => builder.append_link(&mut header, name, text(content)).unwrap(),
        }
    }
    builder.into_inner().unwrap()
}

fn zip(name: &str, content: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(content).unwrap();
    zip.finish().unwrap().into_inner()
}

fn indexed(directory: &TestDirectory, input: &str) -> Vec<String> {
    directory.rows(&format!("index {input} -o {input}.pdx"));
    directory
        .rows(&format!("info {input}.pdx --photos"))
        .iter()
        .map(|row| row["path"].clone())
        .collect()
}

#[test]
fn nested_linked_and_joined_archives_give_every_member() {
    let directory = TestDirectory::with_photos();
    let [a, b] = ["a", "b"].map(|name| directory.read(&format!("photos/{name}.png")));
    let inner = tar(&[
        ("x/a.png", EntryType::Regular, &a),
        ("y/hard.png", EntryType::Link, b"x/a.png"),
        ("y/soft.png", EntryType::Symlink, b"../x/a.png"),
    ]);
    let outer = tar(&[
        ("n01.tar", EntryType::Regular, &inner),
        ("z.zip", EntryType::Regular, &zip("in.tar", &inner)),
    ]);
    directory.write("all.tar", [outer, tar(&[("b.png", EntryType::Regular, &b)])].concat());
    let names = indexed(&directory, "all.tar");
    assert_eq!(names.len(), 7);
    assert_eq!(
        names[..3],
        ["all.tar/b.png", "all.tar/n01.tar/x/a.png", "all.tar/n01.tar/y/hard.png"]
    );
    assert!(directory.photo("all.tar/z.zip/in.tar/y/soft.png") == directory.photo("photos/a.png"));
    assert_eq!(directory.row("encode all.tar/n01.tar/y -o y.npy")["photos"], "2");
}

#[test]
fn archives_past_the_limit_of_nesting_are_refused_by_name() {
    let directory = TestDirectory::with_photos();
    let nested =
        (0..8).fold(zip("a.png", &directory.read("photos/a.png")), |inner, _| zip("z.zip", &inner));
    directory.write("deep.zip", nested);
    directory.refuses("index deep.zip -o index", &["z.zip", "more than 6 deep"]);
}

#[test]
fn a_tar_that_is_cut_between_members_is_named_and_its_lost_members_stay() {
    let directory = TestDirectory::with_photos();
    let a = directory.read("photos/a.png");
    let whole = tar(&[("a.png", EntryType::Regular, &a), ("b.png", EntryType::Regular, &a)]);
    directory.write("shard.tar", &whole);
    directory.rows("index shard.tar -o index");
    directory.write("shard.tar", &whole[..512 + a.len().next_multiple_of(512)]);
    assert!(
        text(&directory.run("index shard.tar -o index --prune").stderr)
            .contains("shard.tar: is damaged or cut short")
    );
    assert_eq!(directory.row("info index")["photos"], "2");
}

/// A TIFF of grey pages, each with its side and its subfile type. A side of 0 is a blank page.
fn stack(source: &str, pages: &[(u32, u32)]) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut bytes).unwrap();
    for (&(side, kind), number) in pages.iter().zip(0..) {
        let grey = match side {
            0 => image::GrayImage::new(80, 80),
            _ => image::imageops::grayscale(
                cut(source, (85 * (number % 4), 90 * (number / 4)), (side, side)).image(),
            ),
        };
        let mut page = encoder.new_image::<colortype::Gray8>(grey.width(), grey.height()).unwrap();
        page.encoder().write_tag(Tag::NewSubfileType, kind).unwrap();
        page.write_data(&grey).unwrap();
    }
    bytes.into_inner()
}

#[test]
fn each_page_of_a_stack_is_a_photo_in_order_but_for_thumbnails_and_levels() {
    let directory = TestDirectory::new();
    directory.write("stack.tif", stack("coffee.png", &[(80, 0); 12]));
    let expected: Vec<String> = (0..12).map(|page| format!("stack.tif/{page}")).collect();
    assert_eq!(indexed(&directory, "stack.tif"), expected);
    assert_eq!(
        fields(&directory.row("locate stack.tif.pdx stack.tif/10"), "path file"),
        ["stack.tif/10", "current"]
    );
    directory.write("pyramid.tif", stack("coffee.png", &[(20, 1), (80, 0), (40, 1), (20, 1)]));
    assert_eq!(indexed(&directory, "pyramid.tif"), ["pyramid.tif"]);
    assert_eq!(directory.photo("pyramid.tif").width(), 80);
}

#[test]
fn members_of_one_name_are_all_read_and_the_last_keeps_it() {
    let directory = TestDirectory::with_photos();
    let [a, b, c] = ["a", "b", "c"].map(|name| directory.read(&format!("photos/{name}.png")));
    let members: [(&str, EntryType, &[u8]); 5] = [
        ("frame.png", EntryType::Regular, &a),
        ("hard.png", EntryType::Link, b"frame.png"),
        ("soft.png", EntryType::Symlink, b"frame.png"),
        ("./frame.png", EntryType::Regular, &b),
        ("frame.png", EntryType::Regular, &c),
    ];
    directory.write("train.tar", tar(&members));
    let pairs = directory.rows("overlap train.tar photos");
    let mut pairs: Vec<String> =
        pairs.iter().map(|row| fields(row, "path_a path_b").join(" ")).collect();
    pairs.sort();
    let expected =
        [("frame", "c"), ("frame~1", "a"), ("frame~2", "b"), ("hard", "a"), ("soft", "c")];
    assert_eq!(pairs, expected.map(|(a, b)| format!("train.tar/{a}.png photos/{b}.png")));
}

#[test]
fn a_member_that_is_appended_makes_the_index_stale() {
    let directory = TestDirectory::with_photos();
    let image = directory.read("photos/a.png");
    let members = ["a.png", "leak.png"].map(|name| (name, EntryType::Regular, &image[..]));
    directory.write("train.tar", tar(&members[..1]));
    directory.rows("index train.tar -o index");
    directory.write("train.tar", tar(&members));
    directory.refuses("overlap index", &["stale", "train.tar/leak.png"]);
}

#[test]
fn stacks_and_animations_that_begin_with_a_blank_make_no_pair() {
    let directory = TestDirectory::new();
    for (name, source) in [("a", "coffee.png"), ("b", "astronaut.png")] {
        directory.write(format!("all/{name}.tif"), stack(source, &[(0, 0), (80, 0)]));
        let shown = image::DynamicImage::from(cut(source, (300, 200), (80, 80)).image().clone());
        let frames = [image::RgbaImage::from_pixel(80, 80, [255; 4].into()), shown.into_rgba8()];
        let mut gif = Vec::new();
        image::codecs::gif::GifEncoder::new(&mut gif)
            .encode_frames(frames.map(image::Frame::new))
            .unwrap();
        directory.write(format!("all/{name}.gif"), gif);
    }
    assert_eq!(indexed(&directory, "all").len(), 6);
    assert!(directory.rows("overlap all").is_empty());
}

#[test]
fn an_array_of_images_is_as_many_photos_however_its_type_is_spelt() {
    let directory = TestDirectory::with_photos();
    let pixels = ["a", "b"]
        .map(|name| directory.photo(&format!("photos/{name}.png")).image().to_vec())
        .concat();
    for dtype in ["|u1", "u1", "B"] {
        directory.npy("images.npy", dtype, false, "(2, 100, 150, 3)", &pixels);
        assert_eq!(indexed(&directory, "images.npy"), ["images.npy/0", "images.npy/1"]);
        directory.npy("codes.npy", dtype, false, "(3, 12)", &pixels);
        assert_eq!(directory.rows("query images.npy.pdx codes.npy -k 1").len(), 3);
    }
    let pairs = directory.rows("overlap images.npy photos");
    assert_eq!(column(&pairs, "kind"), ["identical"; 2]);
}

#[test]
fn a_range_is_kept_with_its_index_and_applies_to_queries() {
    let directory = TestDirectory::new();
    let grey = image::imageops::grayscale(cut("coffee.png", (100, 100), (100, 100)).image());
    let deep: Vec<u16> = grey.iter().map(|&value| 1000 + 3 * u16::from(value)).collect();
    directory.npy("deep.npy", "<u2", false, "(1, 100, 100)", bytemuck::cast_slice(&deep));
    directory.npy("top.npy", "<u2", false, "(1, 10, 100)", bytemuck::cast_slice(&deep));
    assert_eq!(
        directory.row("index deep.npy -o index --range 1000,1765 --pixels")["range"],
        "1000,1765"
    );
    assert!(
        column(&directory.rows("query index top.npy -k 1"), "rmse")
            .iter()
            .all(|rmse| *rmse == "0.000")
    );
    directory.refuses("index deep.npy -o index --range 0,4095", &["range 1000,1765"]);
    assert_eq!(directory.run("index deep.npy -o other --range 5,5").status.code(), Some(2));
}
