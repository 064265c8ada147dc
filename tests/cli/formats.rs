//! Stored files: those of every format version still open, and damaged ones never do harm.
//!
//! The files in `tests/golden` are never made again. `FUZZ_ROUNDS` lengthens the random tests.

use std::path::{Path, PathBuf};

use patchdex::codes::CodeFile;
use patchdex::index::{Index, Writer};
use patchdex::{Collection, Engine, Error, Model, Photo, quality};
use rand::{RngExt, SeedableRng};

use crate::{TestDirectory, cut, number};

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(name)
}

#[test]
fn version_1_files_open_whole() {
    let model = Model::open(golden("v1/model.safetensors")).unwrap();
    let photo = Photo::open(golden("v1/photo.png")).unwrap();
    let (grid, codes) = model.encode(&photo, model.tiling()).unwrap();
    let file = CodeFile::open(&golden("v1/photo.pdxc"), Some(model.clone())).unwrap();
    assert!((file.grid(), file.codes()) == (&grid, &codes[..]));
    let decoded = Photo::open(golden("v1/decoded.png")).unwrap();
    assert!(quality::psnr(&file.decode(&()).unwrap(), &decoded).unwrap() > 60.0);

    let collection = Collection::open(golden("v1/index")).unwrap();
    collection.index().verify().unwrap();
    let entry = collection.find("photo.png".as_ref()).unwrap();
    assert!(
        collection.codes(entry, 0..codes.len()).unwrap() == codes
            && collection.original(entry) == Some(photo.clone())
    );
    for engine in [Engine::Tree, Engine::Hnsw] {
        let hit = collection
            .nearest(photo.patch_at(10, 15).unwrap())
            .engine(engine)
            .run()
            .unwrap()
            .remove(0);
        assert_eq!((hit.position.to_string(), hit.rmse), ("10,15".into(), Some(0.0)));
    }
}

/// A copy of the golden index of `version`, and a turned copy of its photo.
fn with_golden_index(version: &str) -> TestDirectory {
    let directory = TestDirectory::new();
    for file in std::fs::read_dir(golden(version).join("index")).unwrap().flatten() {
        directory
            .write(Path::new("index").join(file.file_name()), std::fs::read(file.path()).unwrap());
    }
    let photo = Photo::open(golden("v1/photo.png")).unwrap();
    directory.save("turned.png", &image::imageops::rotate90(photo.image()).into());
    directory
}

#[test]
fn a_version_1_index_finds_regions_unchanged_and_its_next_writer_stores_the_keypoints() {
    for writer in ["compact index", "index turned.png -o index", "merge index -o merged"] {
        let directory = with_golden_index("v1");
        let manifest = directory.read("index/patchdex.manifest");
        assert_eq!(directory.row("locate index turned.png")["transform"], "rotate-90");
        assert_eq!(directory.row("overlap index turned.png")["kind"], "copy");
        assert_eq!(directory.row("info index")["keypoints"], "0");
        assert!(directory.read("index/patchdex.manifest") == manifest);

        let before = Collection::open(directory.path("index")).unwrap();
        assert!(number(&directory.row(writer), "keypoints") > 0.0, "{writer}");
        let name = if writer.starts_with("merge") { "merged" } else { "index" };
        let after = Collection::open(directory.path(name)).unwrap();
        after.index().verify().unwrap();
        let ids = before.index().ids();
        assert!(before.index().codes(&ids).unwrap() == after.index().codes(&ids).unwrap());
        assert!(
            before.original(&before.entries().unwrap()[0])
                == after.original(&after.entries().unwrap()[0])
        );
        assert!(after.info().hnsw);
        let rows = directory.rows(&format!("locate {name} turned.png"));
        assert!(rows.iter().any(|row| row["transform"] == "rotate-90"), "{writer}");
    }
}

#[test]
fn a_photo_that_was_missing_at_the_upgrade_is_found_by_its_reconstruction() {
    let directory = with_golden_index("v1/without-pixels");
    directory.rows("compact index");
    assert_eq!(directory.row("locate index turned.png")["transform"], "rotate-90");
    assert_eq!(directory.row("info index --photos")["first_id"], "0");
}

#[test]
fn removed_photos_stay_removed_through_the_upgrade() {
    let directory = with_golden_index("v1/with-removed");
    let listed = directory.rows("info index --photos");
    assert!(listed.len() == 1 && listed[0]["first_id"] != "0");
    directory.rows("index turned.png -o index");
    assert_eq!(directory.rows("info index --photos")[0], listed[0]);
    assert_eq!(directory.row("verify index")["photos"], "2");
    assert_eq!(directory.row("overlap index")["kind"], "copy");
}

#[test]
fn an_index_of_any_version_is_stale_once_an_image_is_added_beside_its_photo() {
    for version in ["v1", "v2"] {
        let directory = with_golden_index(version);
        directory.write("photo.png", std::fs::read(golden("v1/photo.png")).unwrap());
        std::fs::remove_file(directory.path("turned.png")).unwrap();
        directory.rows("overlap index");
        directory.save("leak.png", &cut("coffee.png", (0, 0), (40, 40)));
        directory.refuses("overlap index", &["stale", "leak.png"]);
    }
}

#[test]
fn a_version_2_index_opens_whole() {
    let directory = with_golden_index("v2");
    let photo = Photo::open(golden("v1/photo.png")).unwrap();
    let collection = Collection::open(directory.path("index")).unwrap();
    collection.verify(&()).unwrap();
    assert!(collection.original(&collection.entries().unwrap()[0]) == Some(photo.clone()));
    for engine in [Engine::Tree, Engine::Hnsw] {
        let hits =
            collection.nearest(photo.patch_at(10, 15).unwrap()).engine(engine).run().unwrap();
        assert_eq!((hits[0].position.to_string(), hits[0].rmse), ("10,15".into(), Some(0.0)));
    }
    assert!(number(&directory.row("info index"), "keypoints") > 0.0);
    assert_eq!(directory.row("locate index turned.png")["transform"], "rotate-90");
    assert_eq!(directory.row("index turned.png -o index")["photos"], "2");
}

#[test]
fn files_of_the_bundled_models_still_decode() {
    let photo = Photo::open(golden("v1/photo.png")).unwrap();
    for name in ["search", "paper"] {
        let file = CodeFile::open(&golden(&format!("v1/{name}.pdxc")), None).unwrap();
        assert_eq!(file.model().encode(&photo, file.grid().stride()).unwrap().1, file.codes());
    }
}

#[test]
fn a_model_or_code_file_cut_short_or_with_a_flipped_bit_is_named() {
    let directory = TestDirectory::new();
    let model = Model::open(golden("v1/model.safetensors")).unwrap();
    for name in ["model.safetensors", "photo.pdxc"] {
        let whole = std::fs::read(golden("v1").join(name)).unwrap();
        for at in
            (0..40).chain((40..whole.len()).step_by(whole.len() / 50)).chain([whole.len() - 1])
        {
            let mut flipped = whole.clone();
            flipped[at] ^= 1 << (at % 8);
            for bytes in [&flipped, &whole[..at]] {
                directory.write(name, bytes);
                let as_model = || Model::open(directory.path(name)).err();
                let error = if name == "photo.pdxc" {
                    CodeFile::open(&directory.path(name), Some(model.clone())).err()
                } else {
                    as_model()
                };
                assert!(
                    matches!(&error, Some(Error::File { path, .. }) if path.ends_with(name)),
                    "{error:?}"
                );
            }
        }
    }
}

/// Changes a few of the first `reach` bytes, again and again, and gives the percentage that `read` refuses.
fn fuzz(whole: &[u8], reach: usize, mut read: impl FnMut(Vec<u8>) -> bool) -> u64 {
    assert!(read(whole.to_vec()), "the whole file is refused");
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(200, |rounds| rounds.parse().unwrap());
    let refused = (0..rounds).filter(|&seed| {
        let mut bytes = whole.to_vec();
        let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(seed);
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..reach.min(whole.len()));
            bytes[at] = [0, 255, random.random_range(b'0'..=b'9'), random.random()]
                [random.random_range(0..4)];
        }
        !read(bytes)
    });
    100 * refused.count() as u64 / rounds
}

/// Makes the closing checksum right again, so that the parser behind it is reached.
fn resealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len() - 4);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

#[test]
fn scrambled_models_are_refused_or_work() {
    let whole = std::fs::read(golden("v1/model.safetensors")).unwrap();
    let photo = cut("coffee.png", (0, 0), (20, 20));
    // Damage to the header is mostly refused, and damage to the weights mostly gives another model.
    for (reach, expected) in [(1500, 30..100), (usize::MAX, 0..60)] {
        let refused = fuzz(&whole, reach, |bytes| {
            let Ok(model) = Model::from_bytes(resealed(bytes), "model".as_ref()) else {
                return false;
            };
            let (grid, codes) = model.encode(&photo, model.tiling()).unwrap();
            assert_eq!(model.decode(&grid, &codes).unwrap().image().dimensions(), (20, 20));
            true
        });
        assert!(expected.contains(&refused), "{refused}% of those within {reach}");
    }
}

#[test]
fn scrambled_code_files_are_refused_or_decode() {
    let directory = TestDirectory::new();
    let refused = fuzz(&std::fs::read(golden("v1/search.pdxc")).unwrap(), 32, |bytes| {
        directory.write("x.pdxc", resealed(bytes));
        CodeFile::open(&directory.path("x.pdxc"), None).and_then(|file| file.decode(&())).is_ok()
    });
    assert!((50..100).contains(&refused), "{refused}%");
}

#[test]
fn scrambled_catalogues_are_refused_or_answer() {
    for name in ["directory", "entries-0"] {
        let directory = TestDirectory::with_index("--pixels");
        let crop = cut("coffee.png", (160, 110), (120, 80));
        let whole =
            Index::open(directory.path("index")).unwrap().attachment(name).unwrap().to_vec();
        let refused = fuzz(&whole, usize::MAX, |bytes| {
            let mut writer = Writer::open(directory.path("index")).unwrap();
            writer.attach_bytes(name, &bytes).and_then(|()| writer.commit()).unwrap();
            let read = || {
                let collection = Collection::open(directory.path("index"))?;
                collection.nearest(crop.patch_at(0, 0)?).run()?;
                collection
                    .entries()?
                    .iter()
                    .try_for_each(|entry| collection.picture(entry).map(drop))?;
                collection.locate(&crop).map(drop)
            };
            read().is_ok()
        });
        assert!((10..100).contains(&refused), "{refused}% of {name}");
    }
}
