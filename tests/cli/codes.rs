//! `encode`, `decode` and `eval`, and `.npy` files.

use std::fs;

use patchdex::{Error, Model, RequestError};

use crate::{TestDirectory, column, cut, fields, number, parse, samples, tiles};

#[test]
fn a_photo_decodes_the_same_from_its_file_and_from_an_index_alone() {
    let directory = TestDirectory::new();
    directory.save("cat.png", &cut("chelsea.png", (100, 60), (203, 151)));
    let psnr = |stride: u32| {
        directory.rows(&format!("encode cat.png -o cat.pdxc --stride {stride}"));
        number(
            &directory.row(&format!("decode cat.pdxc -o {stride}.png --compare cat.png")),
            "psnr",
        )
    };
    let [dense, tiled, sparse] = [1, 5, 8].map(psnr);
    assert!(dense > tiled + 2.0 && tiled > 30.0 && sparse > 22.0, "{dense} {tiled} {sparse}");
    assert!(directory.photo("5.compare.png").width() > 2 * 203);

    directory.rows("index cat.png -o index");
    fs::remove_file(directory.path("cat.png")).unwrap();
    directory.rows("decode index --image cat.png -o again.png");
    assert!(directory.photo("again.png") == directory.photo("5.png"));
    directory.refuses("decode index -o x.png", &["--image"]);
    directory.refuses("decode index --image dog.png -o x.png", &["dog.png", "not in the index"]);
}

#[test]
fn tiny_photos_decode_to_their_own_size_or_are_called_too_small() {
    let directory = TestDirectory::new();
    for size in [(5, 5), (5, 9), (13, 7)] {
        directory.save("in.png", &cut("coffee.png", (30, 30), size));
        directory.rows("encode in.png -o in.pdxc");
        assert!(
            number(&directory.row("decode in.pdxc -o out.png --compare in.png"), "psnr") > 30.0
        );
        assert_eq!(directory.photo("out.png").image().dimensions(), size);
    }
    directory.save("small.png", &cut("coffee.png", (0, 0), (4, 4)));
    for line in
        ["encode small.png -o x.pdxc", "encode small.png -o x.npy", "index small.png -o index"]
    {
        directory.refuses(line, &["small.png", "too small"]);
    }
}

#[test]
fn a_folder_encodes_to_an_array_with_a_table_of_its_rows() {
    let directory = TestDirectory::with_photos();
    directory.rows("encode photos -o codes.npy");
    let table = parse(&directory.read("codes.csv"));
    assert_eq!(
        fields(&table[1], "path start end columns rows stride"),
        ["photos/b.png", "600", "1200", "30", "20", "5"]
    );
    let bytes = directory.read("codes.npy");
    let array = npyz::NpyFile::new(&bytes[..]).unwrap();
    assert_eq!(array.shape(), [1800, 12]);
    let expected =
        Model::default().encode_patches(&tiles(&directory.photo("photos/b.png"))).unwrap();
    assert_eq!(
        array.into_vec::<u8>().unwrap()[7200..14400],
        *bytemuck::cast_slice::<_, u8>(&expected)
    );

    directory.rows("index codes.npy -o index");
    let hits = directory.rows("query index photos/b.png --at 5,5 --radius 0");
    assert!(
        column(&hits, "id").contains(&"631") && fields(&hits[0], "path x") == ["codes.npy", ""]
    );
}

#[test]
fn fortran_order_gives_the_same_codes_and_other_arrays_are_explained() {
    let directory = TestDirectory::with_photos();
    let patches = tiles(&directory.photo("photos/a.png"));
    let fortran: Vec<u8> = (0..patches.len())
        .map(|i| patches[i % 600 * 75 + i / 600 % 5 * 15 + i / 3000 % 5 * 3 + i / 15000])
        .collect();
    directory.npy("c.npy", "|u1", false, "(600, 5, 5, 3)", &patches);
    directory.npy("f.npy", "|u1", true, "(600, 5, 5, 3)", &fortran);
    directory.rows("encode c.npy -o from-c.npy");
    directory.rows("encode f.npy -o from-f.npy");
    assert_eq!(directory.read("from-c.npy"), directory.read("from-f.npy"));

    for (dtype, shape, found) in [
        ("<f4", "(10, 5, 5, 3)", "<f4"),
        ("|u1", "(10, 3, 5, 5)", "(10, 3, 5, 5)"),
        ("|u1", "()", "()"),
    ] {
        directory.npy("bad.npy", dtype, false, shape, &patches);
        directory.refuses("index bad.npy -o index", &["bad.npy", "(N, 5, 5, 3)", "uint8", found]);
    }
    directory.npy("bad.npy", "|u1", false, "(9999999999999, 12)", &patches);
    directory.refuses("index bad.npy -o index", &["cut short"]);
}

#[test]
fn codes_are_never_decoded_with_the_wrong_model() {
    let directory = TestDirectory::with_photos();
    directory.rows("encode photos/a.png -o a.pdxc --model paper");
    assert!(number(&directory.row("decode a.pdxc -o a.png --compare photos/a.png"), "psnr") > 22.0);
    directory.refuses("decode a.pdxc -o a.png --model search", &["a.pdxc", "--model"]);
}

#[test]
fn no_command_overwrites_its_input() {
    let directory = TestDirectory::with_index("");
    directory.rows("encode photos -o codes.npy");
    directory.rows("encode photos/a.png -o a.pdxc");
    let before = directory.read("photos/a.png");
    for line in [
        "encode codes.npy -o ./codes.npy",
        "decode a.pdxc -o photos/../photos/a.png --compare photos/a.png",
        "decode index --image a.png -o photos/a.png",
        "query index photos/b.png --sheet photos/a.png",
        "train photos -o photos/a.png",
        "clones photos/a.png -o photos/a.png",
    ] {
        directory.refuses(line, &["also an input"]);
    }
    directory.refuses("locate index photos/b.png --html photos/a.png", &[".html"]);
    assert_eq!(directory.read("photos/a.png"), before);
}

#[test]
#[cfg(unix)]
fn an_output_that_cannot_be_finished_leaves_the_old_one() {
    let directory = TestDirectory::with_photos();
    directory.write("out/codes.npy", "old");
    assert_eq!(
        directory
            .run_after("trap '' XFSZ; ulimit -f 10", "encode photos -o out/codes.npy")
            .status
            .code(),
        Some(1)
    );
    assert_eq!(
        (directory.read("out/codes.npy"), fs::read_dir(directory.path("out")).unwrap().count()),
        (b"old".into(), 1)
    );
}

#[test]
fn eval_finds_search_better_than_the_papers_model() {
    let directory = TestDirectory::new();
    let [search, paper] = ["search", "paper"].map(|m| {
        directory.row(&format!("eval {} --patches 20000 --model {m}", samples().display()))
    });
    for measure in ["recall_10_at_100", "distinct_codes", "psnr"] {
        assert!(number(&search, measure) > number(&paper, measure), "{search:?} {paper:?}");
    }
    assert!(
        ["recall_10_at_10", "recall_10_at_100", "recall_10_at_1000"]
            .map(|name| number(&search, name))
            .is_sorted()
    );
}

#[test]
fn the_table_beside_an_array_replaces_only_an_earlier_one() {
    let directory = TestDirectory::with_photos();
    directory.write("labels.csv", "name,label\n");
    directory.refuses("encode photos -o labels.npy", &["labels.csv", "another output name"]);
    assert!(
        directory.read("labels.csv") == b"name,label\n" && !directory.path("labels.npy").exists()
    );
    directory.rows("encode photos -o codes.npy");
    directory.rows("encode photos/a.png -o codes.npy");
    assert_eq!(parse(&directory.read("codes.csv")).len(), 1);
}

#[test]
fn slips_in_the_arguments_are_named() {
    let directory = TestDirectory::with_index("--model paper");
    directory.refuses("query photos/a.png index", &["index", "comes first"]);
    directory.refuses("locate photos/a.png index", &["index", "comes first"]);
    directory.write("mine.safetensors", Model::default().bytes());
    directory.refuses("eval mine.safetensors photos", &["mine.safetensors", "--model"]);
    directory.rows("encode photos/a.png -o a.npy --model index");
    directory.refuses("decode a.npy -o a.png", &[".pdxc"]);
    let hits = directory.rows("query index a.npy -k 1");
    assert!(column(&hits, "hamming").iter().all(|&bits| bits == "0"), "the index's model encodes");
}

#[test]
fn codes_are_not_read_past_a_photo_or_decoded_on_another_models_grid() {
    let directory = TestDirectory::with_index("");
    let photos = patchdex::Collection::open(directory.path("index")).unwrap();
    assert!(photos.codes(&photos.entries().unwrap()[0], 599..600).is_ok());
    let codes = photos.codes(&photos.entries().unwrap()[0], 599..601);
    assert!(matches!(
        codes,
        Err(Error::Invalid(RequestError::OutOfRange { max: 600.0, actual: 601.0, .. }))
    ));
    let model = photos.model();
    let shape = patchdex::photo::PatchShape { side: 4, channels: 3 };
    let grid = directory.photo("photos/a.png").grid(shape, model.tiling()).unwrap();
    let decoded = model.decode(&grid, &vec![Default::default(); grid.patches()]);
    assert!(matches!(decoded, Err(Error::Invalid(RequestError::WrongGrid { side: 5 }))));
}

#[test]
fn the_model_of_codes_is_checked_after_a_spreadsheet_saved_their_table() {
    let directory = TestDirectory::with_photos();
    directory.rows("encode photos -o codes.npy --model paper");
    let table = crate::text(&directory.read("codes.csv"));
    let mut lines: Vec<&str> = table.lines().collect();
    lines[1..].reverse();
    let tabbed = format!("\u{feff}{}", table.replace(',', "\t"));
    for saved in [
        format!("\u{feff}sep=;\r\n{}", table.replace(',', ";").replace('\n', "\r\n")).into_bytes(),
        table.replace(",1800,", ",\"1,800\",").into_bytes(),
        lines.join("\n").into_bytes(),
        tabbed.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        directory.write("codes.csv", saved);
        directory.refuses("index codes.npy -o index", &["codes.csv", "paper-"]);
        directory.rows("index codes.npy -o paper --model paper");
    }
}
