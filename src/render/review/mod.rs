//! The view in which pairs are reviewed, and the report of an overlap, which is that view in one file.

mod data;

use image::codecs::jpeg::JpegEncoder;
use serde_json::Value;

pub(crate) use self::data::{ReviewData, describe_review};
use super::page::{Block, Page, encode_data_url};
use crate::audit::{Affected, Overlap};
use crate::error::ensure_range;
use crate::snapshot::Snapshot;
use crate::{Error, Progress, Result};

/// The name and text of each of the view's modules. Each imports only those before it.
pub(crate) const REVIEW_MODULES: [(&str, &str); 6] = [
    ("address.js", include_str!("address.js")),
    ("elements.js", include_str!("elements.js")),
    ("decisions.js", include_str!("decisions.js")),
    ("alignment.js", include_str!("alignment.js")),
    ("comparison.js", include_str!("comparison.js")),
    ("review.js", include_str!("review.js")),
];
pub(crate) const REVIEW_STYLE: &str = include_str!("review.css");
/// The pixels of all pictures together, and the longest side of one. With more photos each is smaller.
const TOTAL_PIXELS: usize = 120_000_000;
const SIDES: std::ops::RangeInclusive<usize> = 96..=800;
const JPEG_QUALITY: u8 = 70;
/// The photos of a report that have a picture, and its pairs. Browsers hold no string of over 512 MB.
const MAX_PICTURE_COUNT: usize = 40_000;
const MAX_PAIR_COUNT: usize = 300_000;

/// One self-contained HTML page of an `overlap` between `sets`, which have these `names`. It has the list to
/// remove if the overlap was made for [review](crate::audit::AuditOptions::review).
pub fn overlap_page(
    sets: &[&Snapshot],
    names: &[String],
    overlap: &Overlap,
    progress: &dyn Progress,
) -> Result<String> {
    ensure_range!("the number of pairs in a report", overlap.pairs.len(), 0, MAX_PAIR_COUNT);
    let mut page = Page::new("Photos that share content");
    page.add_block(Block::Paragraph(format!("{overlap}.")));
    let rows = overlap.table.iter().map(|affected| affected.cells(names).into());
    page.add_block(Block::Table(&Affected::COLUMNS, rows.collect()));
    page.add_skipped(&overlap.account);
    let mut data = describe_review(sets, names, overlap);
    if !data.photos.is_empty() {
        add_pictures(sets, &mut data, progress)?;
        // A file cannot import another, so the modules become one.
        let modules =
            REVIEW_MODULES.iter().map(|module| module.1).chain([include_str!("report.js")]);
        let lines = modules.flat_map(str::lines).filter(|line| !line.starts_with("import "));
        let script = lines.collect::<Vec<_>>().join("\n");
        page.add_block(Block::Review { data: data.json, style: REVIEW_STYLE, script });
    }
    Ok(page.to_string())
}

/// Gives the photos of `data` a JPEG as their `source`. Of too many, those of the weakest pairs get one.
fn add_pictures(sets: &[&Snapshot], data: &mut ReviewData, progress: &dyn Progress) -> Result<()> {
    let mut scores = vec![f64::MAX; data.photos.len()];
    for pair in data.json["pairs"].as_array().into_iter().flatten() {
        for photo in [0, 1].map(|side| pair["photos"][side].as_u64().unwrap_or(0) as usize) {
            scores[photo] = scores[photo].min(pair["score"].as_f64().unwrap_or(0.0));
        }
    }
    let mut selected: Vec<usize> = (0..data.photos.len()).collect();
    selected.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
    selected.truncate(MAX_PICTURE_COUNT);
    selected.sort_unstable();
    let max_side =
        (TOTAL_PIXELS / selected.len()).isqrt().clamp(*SIDES.start(), *SIDES.end()) as u32;
    progress.stage("Drawing photos", selected.len() as u64);
    let ReviewData { json, photos } = data;
    for numbers in selected.chunk_by(|&a, &b| photos[a].0 == photos[b].0) {
        let set = sets[photos[numbers[0]].0];
        let encode_picture = |&number: &usize| {
            progress.tick(1)?;
            let pixels = set.pixels(set.entry(photos[number].1), &())?;
            let mut file = Vec::new();
            let mut encoder = JpegEncoder::new_with_quality(&mut file, JPEG_QUALITY);
            encoder.encode_image(pixels.photo.shrunk(max_side).image()).map_err(Error::other)?;
            Ok((number, encode_data_url("image/jpeg", &file), pixels.is_original))
        };
        set.in_waves(
            numbers,
            |&number| photos[number].1,
            encode_picture,
            |(number, source, is_original)| {
                json["photos"][number]["source"] = Value::String(source);
                json["photos"][number]["remark"] =
                    (!is_original).then_some("rebuilt from its codes").into();
                Ok(())
            },
        )?;
    }
    Ok(())
}
