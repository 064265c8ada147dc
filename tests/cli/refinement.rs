//! Refinement codes: `encode --refine`, `index --refine`, and all that reads them.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use patchdex::codes::CodeFile;
use patchdex::{Code, Collection, Model, Photo, Stride, quality};

use crate::{Row, TestDirectory, column, cut, fields, number, tiles};

/// The PSNR of `decode ARGUMENTS` against `photos/a.png`.
fn measure_psnr(directory: &TestDirectory, arguments: &str) -> f64 {
    number(&directory.row(&format!("decode {arguments} -o out.png --compare photos/a.png")), "psnr")
}

/// The pixels that `index` decodes for `image`.
fn decode_image(directory: &TestDirectory, index: &str, image: &str) -> Photo {
    directory.rows(&format!("decode {index} --image {image} -o out.png"));
    directory.photo("out.png")
}

/// Writes the tiles of a photo to `name`, and returns their number.
fn write_patches(directory: &TestDirectory, name: &str, photo: &Photo) -> usize {
    let patches = tiles(photo);
    directory.npy(name, "|u1", false, &format!("({}, 5, 5, 3)", patches.len() / 75), &patches);
    patches.len() / 75
}

#[test]
fn a_refined_code_file_has_twice_the_codes_and_decodes_far_better() {
    let directory = TestDirectory::with_photos();
    for options in ["", "--stride 2", "--model paper"] {
        let plain = directory.row(&format!("encode photos/a.png -o plain.pdxc {options}"));
        let refined =
            directory.row(&format!("encode photos/a.png -o refined.pdxc --refine {options}"));
        assert_eq!(
            number(&refined, "bytes") - number(&plain, "bytes"),
            12.0 * number(&plain, "patches")
        );
        let gain =
            measure_psnr(&directory, "refined.pdxc") - measure_psnr(&directory, "plain.pdxc");
        assert!(gain > 6.0, "{options}: {gain} dB");
        let [plain, refined] = ["plain.pdxc", "refined.pdxc"]
            .map(|name| CodeFile::open(&directory.path(name), None).unwrap());
        assert!(plain.codes() == refined.codes() && plain.refinements().is_none());
    }
}

#[test]
fn stored_refinement_codes_keep_their_bits_and_their_pixels() {
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden");
    let photo = Photo::open(golden.join("v1/photo.png")).unwrap();
    for name in ["search", "paper"] {
        let file = CodeFile::open(&golden.join(format!("refined/{name}.pdxc")), None).unwrap();
        let refinements = file.model().refine(&photo, file.grid(), file.codes()).unwrap();
        assert!(file.refinements() == Some(&refinements[..]), "{name}");
        let expected = Photo::open(golden.join(format!("refined/{name}.png"))).unwrap();
        assert!(file.decode(&()).unwrap() == expected, "{name}");
    }
}

#[test]
fn saturated_colours_decode_closely() {
    let get_color = |x: u32| [1, 2, 4].map(|bit| if (x / 60) & bit == 0 { 0 } else { 255 });
    let photo = Photo::from(image::RgbImage::from_fn(480, 20, |x, _| get_color(x).into()));
    let model = Model::default();
    let (grid, codes) = model.encode(&photo, model.tiling()).unwrap();
    let refinements = model.refine(&photo, &grid, &codes).unwrap();
    let plain = quality::psnr(&photo, &model.decode(&grid, &codes).unwrap()).unwrap();
    let refined =
        quality::psnr(&photo, &model.decode_refined(&grid, &codes, &refinements).unwrap());
    assert!(plain > 26.0 && refined.unwrap() > 38.0, "{plain} dB without refinement");
}

#[test]
fn mismatched_arguments_are_errors() {
    let model = Model::default();
    let photo = cut("chelsea.png", (0, 0), (20, 20));
    let (grid, codes) = model.encode(&photo, Stride::MIN).unwrap();
    assert!(model.refine(&photo, &grid, &codes[1..]).is_err());
    assert!(model.refine(&cut("chelsea.png", (0, 0), (19, 20)), &grid, &codes).is_err());
    assert!(model.refine_patches(&[0; 74], &codes[..1]).is_err());
    assert!(model.decode_refined(&grid, &codes, &codes[1..]).is_err());
    assert!(model.decode_refined_patches(&codes, &[Code::default()]).is_err());
}

#[test]
fn an_index_decodes_as_a_code_file_does_after_every_change() {
    let directory = TestDirectory::with_index("--refine");
    directory.rows("encode photos/c.png -o c.pdxc --refine");
    directory.rows("decode c.pdxc -o expected.png");
    let expected = directory.photo("expected.png");
    directory.rows("index photos -o shard0 --refine --shard 0/2");
    directory.rows("index photos -o shard1 --refine --shard 1/2");
    directory.rows("merge shard0 shard1 -o merged");
    directory.rows("remove index photos/a.png");
    directory.rows("compact index");
    // An update keeps refining without the option.
    directory.save("more/d.png", &directory.photo("photos/c.png"));
    assert_eq!(directory.row("index more -o index")["refined"], "true");
    directory.rename("photos", "gone");
    for (index, image) in [("index", "c.png"), ("index", "d.png"), ("merged", "c.png")] {
        assert!(decode_image(&directory, index, image) == expected, "{image} in {index}");
    }
    let collection = Collection::open(directory.path("merged")).unwrap();
    let ids = Vec::from_iter(collection.find("c.png".as_ref()).unwrap().ids.clone());
    assert!(collection.patches(&ids, 0, &()).unwrap().values == tiles(&expected));

    directory.rows("index more -o plain");
    directory.refuses("merge plain index -o mixed", &["without refinement codes"]);
}

#[test]
fn an_existing_index_gains_refinement_codes_under_the_same_ids() {
    for options in ["", "--pixels --hnsw"] {
        let directory = TestDirectory::with_index(options);
        write_patches(&directory, "rows.npy", &cut("rocket.jpg", (300, 200), (50, 50)));
        directory.rows("index rows.npy -o index");
        directory.rows("index photos rows.npy -o fresh --refine");
        directory.rows("remove index photos/b.png");
        let query = "query index photos/b.png --random 20 --rank hamming";
        let (hits, plain) =
            (directory.rows(query), measure_psnr(&directory, "index --image a.png"));
        assert_eq!(
            fields(&directory.row("index photos/a.png -o index --refine"), "encoded refined"),
            ["0", "true"]
        );
        assert!(directory.rows(query) == hits);
        assert!(measure_psnr(&directory, "index --image a.png") > plain + 6.0);
        let query_rows = |index| {
            directory.rows(&format!("query {index} rows.npy -k 1 --rank decoded --only rows.npy"))
        };
        assert_eq!(column(&query_rows("index"), "rmse"), column(&query_rows("fresh"), "rmse"));
        directory.rows("verify index");
    }
}

#[test]
fn an_index_whose_photo_is_gone_stays_unrefined_until_that_is_pruned() {
    let directory = TestDirectory::with_index("");
    fs::remove_file(directory.path("photos/b.png")).unwrap();
    directory.refuses("index photos -o index --refine", &["b.png", "is gone"]);
    assert_eq!(fields(&directory.row("info index"), "photos refined"), ["3", "false"]);
    assert_eq!(
        fields(&directory.row("index photos -o index --refine --prune"), "photos refined"),
        ["2", "true"]
    );
}

#[test]
fn decoded_ranking_finds_true_neighbours_and_marks_its_estimates() {
    let directory = TestDirectory::with_index("--refine --stride 2");
    directory.rows("index photos -o plain --stride 2");
    directory.rows("index photos -o exact --stride 2 --pixels");
    write_patches(&directory, "queries.npy", &cut("chelsea.png", (301, 102), (50, 50)));
    let search = |arguments: &str| directory.rows(&format!("query {arguments} queries.npy"));
    let collect_pairs = |rows: &[Row]| -> HashSet<String> {
        rows.iter().map(|row| fields(row, "query id").join(" ")).collect()
    };
    let exact = search("exact --shortlist 100000");
    let measure_recall = |arguments| {
        collect_pairs(&search(arguments)).intersection(&collect_pairs(&exact)).count() as f64
            / 1000.0
    };
    let [hamming, decoded, refined] =
        ["plain", "plain --rank decoded", "index"].map(measure_recall);
    assert!(
        hamming + 0.1 < decoded && decoded < refined && refined > 0.85,
        "{hamming} {decoded} {refined}"
    );

    let estimates = search("index");
    assert!(column(&estimates, "estimated").iter().all(|&flag| flag == "true"));
    assert!(
        !exact[0].contains_key("estimated")
            && !search("index --rank hamming")[0].contains_key("rmse")
    );
    let error: f64 = estimates
        .iter()
        .zip(&exact)
        .map(|(a, b)| (number(a, "rmse") - number(b, "rmse")).abs())
        .sum();
    assert!(error / 1000.0 < 0.5, "{error}");
    let limited = search("index --per-image 1 --exclude a.png");
    assert!(limited.len() == 200 && !column(&limited, "path").contains(&"photos/a.png"));
}

#[test]
fn regions_and_rebuilds_use_refinement_codes_when_files_are_gone() {
    let directory = TestDirectory::with_index("--refine");
    directory.rows("index photos -o plain");
    directory.rename("photos", "gone");
    let [plain, refined] = ["plain", "index"].map(|index| {
        let region = directory.row(&format!("query {index} gone/b.png --box 40,30,32,32"));
        assert_eq!(fields(&region, "x y estimated"), ["40", "30", "true"]);
        let rebuilt = directory.row(&format!("query {index} gone/b.png --rebuild out.png -k 1"));
        (number(&region, "rmse"), number(&rebuilt, "psnr"))
    });
    assert!(refined.0 < plain.0 / 2.0 && refined.1 > plain.1 + 6.0, "{plain:?} {refined:?}");
    directory.save("crop.png", &cut("coffee.png", (170, 110), (90, 70)));
    assert_eq!(
        fields(&directory.row("locate index crop.png"), "path x y"),
        ["photos/b.png", "20", "10"]
    );
}

#[test]
fn arrays_of_refined_codes_are_indexed_as_their_patches_are() {
    let directory = TestDirectory::new();
    write_patches(&directory, "patches.npy", &cut("coffee.png", (200, 100), (50, 50)));
    directory.rows("encode patches.npy -o refined.npy --refine");
    directory.rows("encode patches.npy -o plain.npy");
    let [from_patches, from_codes] = ["patches", "refined"].map(|name| {
        directory.rows(&format!("index {name}.npy -o {name} --refine"));
        directory.rows(&format!("query {name} patches.npy"))
    });
    assert_eq!(column(&from_patches, "rmse"), column(&from_codes, "rmse"));
    assert!(
        directory.rows("query patches refined.npy") == directory.rows("query patches plain.npy")
    );
    directory.refuses("index plain.npy -o other --refine", &["plain.npy", "refinement codes"]);
    directory.refuses("query patches plain.npy --rank decoded", &["not codes"]);
}

#[test]
fn train_fits_refinement_for_any_patch_shape_and_a_model_without_it_says_so() {
    let directory = TestDirectory::with_photos();
    let train =
        "train photos -o m.safetensors --recipe paper-gray --steps 200 --batch 64 --rate 0.01";
    directory.rows(train);
    for command in ["encode photos/a.png -o a.pdxc", "index photos -o index"] {
        directory.refuses(
            &format!("{command} --refine --model m.safetensors"),
            &["no refinement encoder"],
        );
    }
    for changes in ["", "--patch 6 --channels 3"] {
        directory.rows(&format!("{train} --decoder-steps 30 {changes}"));
        let [plain, dense, refined] = ["", "--stride 1", "--refine"].map(|options| {
            directory
                .rows(&format!("encode photos/a.png -o a.pdxc --model m.safetensors {options}"));
            measure_psnr(&directory, "a.pdxc --model m.safetensors")
        });
        assert!(plain > 17.0 && dense > 17.0 && refined > plain + 6.0, "{plain} {dense} {refined}");
    }
}
