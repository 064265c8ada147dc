//! Similarity beyond one patch: regions, true neighbours, fields, and pixels given back.

use image::{DynamicImage, Rgba};
use patchdex::collection::Queries;
use patchdex::photo::Rect;
use patchdex::{Collection, Error, Model, Photo, RequestError, Stride, index, quality};

use crate::{TestDirectory, column, cut, fields, number, samples, tiles};

fn area(row: &crate::Row) -> Rect {
    fields(row, "x y width height").join(",").parse().unwrap()
}

#[test]
fn a_box_of_any_size_finds_itself_first_with_the_files_gone_and_hits_do_not_overlap() {
    for options in ["", "--pixels", "--stride 2"] {
        let directory = TestDirectory::with_index(options);
        directory.rename("photos", "gone");
        for wanted in
            ["59,33,8,8", "52,41,16,16", "23,17,32,32", "11,9,90,12", "41,22,64,64", "0,0,150,100"]
        {
            let rows =
                directory.rows(&format!("query index gone/a.png --box {wanted} --sheet sheet.png"));
            let first = (&*rows[0]["path"], area(&rows[0]));
            assert_eq!(first, ("photos/a.png", wanted.parse().unwrap()), "{options}");
            assert!(rows.len() >= 3 && rows.is_sorted_by_key(|row| number(row, "rmse")));
            for (i, a) in rows.iter().enumerate() {
                assert!(
                    rows[..i]
                        .iter()
                        .all(|b| a["path"] != b["path"] || area(a).shared(&area(b)) == 0)
                );
            }
        }
    }
}

#[test]
fn a_box_obeys_the_filters_and_is_refused_if_it_does_not_fit() {
    let directory = TestDirectory::with_index("");
    let rows =
        directory.rows("query index photos/a.png --box 23,17,32,32 --per-image 1 --exclude a.png");
    let mut paths = column(&rows, "path");
    paths.sort();
    assert_eq!(paths, ["photos/b.png", "photos/c.png"]);
    directory.refuses("query index photos/a.png --box 140,0,32,32", &["do not fit"]);
    directory.refuses("query index photos/a.png --box 0,0,3,32", &["too small"]);
    assert_eq!(directory.run("query index photos/a.png --box 0,0,0,9").status.code(), Some(2));
}

#[test]
fn transparent_pixels_of_a_box_do_not_count() {
    let directory = TestDirectory::with_index("--pixels");
    let mut holed =
        DynamicImage::from(directory.photo("photos/b.png").image().clone()).into_rgba8();
    image::imageops::replace(
        &mut holed,
        &image::RgbaImage::from_pixel(30, 30, Rgba([0; 4])),
        50,
        30,
    );
    holed.save(directory.path("holed.png")).unwrap();
    let best = directory.row("query index holed.png --box 42,22,46,46");
    assert_eq!(fields(&best, "path x y rmse"), ["photos/b.png", "42", "22", "0.000"]);
}

#[test]
fn sketches_find_the_true_neighbours_through_updates_and_removals() {
    let directory = TestDirectory::with_index("--pixels --stride 1");
    directory.save("photos/d.png", &cut("rocket.jpg", (200, 100), (60, 60)));
    directory.rows("index photos -o index");
    directory.rows("remove index photos/c.png");
    let photos = Collection::open(directory.path("index")).unwrap();
    let ids: Vec<u64> = photos.index().ids().ranges().flatten().collect();
    let all = photos.patches(&ids, 0, &()).unwrap().values;
    let queries = tiles(&cut("chelsea.png", (20, 200), (50, 50)));
    let hits = photos.nearest(Queries::Patches(queries[..].into())).run().unwrap();
    let mut right = 0;
    for (query, hits) in queries.chunks(75).zip(hits.chunks(10)) {
        let squared = |patch: &[u8]| {
            patch.iter().zip(query).map(|(&a, &b)| u32::from(a.abs_diff(b)).pow(2)).sum()
        };
        let mut distances: Vec<u32> = all.chunks(75).map(squared).collect();
        let tenth = (*distances.select_nth_unstable(9).1 as f32 / 75.0).sqrt();
        right += hits.iter().filter(|hit| hit.rmse.unwrap() <= tenth).count();
        let own = photos.model().encode_patches(query).unwrap()[0];
        assert_eq!(hits[0].hamming, own.distance(photos.codes_of(&[hits[0].id]).unwrap()[0]));
    }
    assert!(right >= 950, "{right} of 1,000");
}

#[test]
fn patches_come_back_true_or_decoded_and_say_which() {
    let directory = TestDirectory::with_index("");
    let cat = directory.photo("photos/a.png");
    std::fs::remove_file(directory.path("photos/b.png")).unwrap();
    let photos = Collection::open(directory.path("index")).unwrap();
    let patches = photos.patches(&[631, 31, 0], 2, &()).unwrap();
    assert_eq!((patches.side, &patches.is_original[..]), (9, &[false, true, true][..]));
    let around = cat.crop(patchdex::Position { x: 3, y: 3 }, 9, 9).unwrap();
    assert_eq!(patches.values[243..486], around.image().as_raw()[..]);
    assert_eq!(patches.values[486..495], cat.image()[(0, 0)].0.repeat(3));
    let patches = photos.patches(&[1800], 0, &());
    assert!(matches!(patches, Err(Error::Invalid(RequestError::UnknownId(1800)))));
    let codes = photos.codes_of(&[u64::MAX]);
    assert!(matches!(
        codes,
        Err(Error::Index(index::Error::Invalid(index::RequestError::UnknownIds { .. })))
    ));
}

#[test]
fn a_field_has_the_hits_of_every_patch_and_paints_the_image() {
    let directory = TestDirectory::with_index("--pixels");
    let photos = Collection::open(directory.path("index")).unwrap();
    let image = cut("chelsea.png", (10, 10), (42, 31));
    let field = photos.query().k(3).field(&image, Stride::new(2).unwrap()).unwrap();
    assert_eq!((field.grid.rows(), field.grid.columns(), field.k), (14, 20, 3));
    let hits = photos.nearest(image.patch_at(37, 4).unwrap()).k(3).run().unwrap();
    assert!(hits.iter().map(|hit| &hit.id).eq(&field.ids[3 * 59..3 * 60]));
    directory.rows("query index photos/a.png --rebuild same.png -k 1");
    assert!(directory.photo("same.png") == directory.photo("photos/a.png"));
    let row =
        directory.row("query index photos/a.png --rebuild other.png --stride 1 --exclude a.png");
    assert!((22.0..45.0).contains(&number(&row, "psnr")), "{row:?}");
}

#[test]
fn neighbours_make_decoded_tiles_better_than_each_alone() {
    let model = Model::default();
    let photo = Photo::open(samples().join("rocket.jpg"))
        .unwrap()
        .crop(Default::default(), 638, 423)
        .unwrap();
    let (grid, codes) = model.encode(&photo, model.tiling()).unwrap();
    let mut alone = photo.image().clone();
    for (patch, at) in model.decode_patches(&codes).chunks(75).zip(grid.positions(0)) {
        let patch = Photo::from_pixels(5, 5, patch.into()).unwrap();
        image::imageops::replace(&mut alone, patch.image(), at.x.into(), at.y.into());
    }
    let [refined, alone] = [model.decode(&grid, &codes).unwrap(), alone.into()]
        .map(|decoded| quality::psnr(&photo, &decoded).unwrap());
    assert!(refined > alone + 0.3, "{refined} against {alone}");
}

#[test]
fn short_codes_and_64_bit_words_are_indexed_as_they_are() {
    let directory = TestDirectory::new();
    let words = [0u64, 7, u64::MAX];
    directory.npy("words.npy", "<u8", false, "(3,)", bytemuck::cast_slice(&words));
    directory.npy("bytes.npy", "|u1", false, "(1, 2)", &[3, 0]);
    directory.rows("index words.npy -o index");
    assert_eq!(column(&directory.rows("query index bytes.npy"), "hamming"), ["1", "2", "62"]);
}
