//! An overlap as the JSON that the review view takes. `types.js` describes it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};
use twox_hash::XxHash3_64;

use crate::audit::{Decision, Ground, ListEntry, Overlap, Review, format_path_list};
use crate::region::{Pair, Side};
use crate::render::regions::changes;
use crate::snapshot::Snapshot;
use crate::support::names;

/// The view's data, and the set and entry of each of its `photos`, to which the caller adds a `source`.
pub(crate) struct ReviewData {
    pub json: Value,
    pub photos: Vec<(usize, usize)>,
}

/// Describes an `overlap` between `sets`, which have these `set_names`.
pub(crate) fn describe_review(
    sets: &[&Snapshot],
    set_names: &[String],
    overlap: &Overlap,
) -> ReviewData {
    let Review { images, table, dismissed, given } = &overlap.review;
    let get_image = |side: &Side| images.partition_point(|image| image.0 < side.set) + side.entry;
    let get_ends = |pair: &Pair| [&pair.a, &pair.b].map(get_image);
    let sort_ends = |[a, b]: [usize; 2]| [a.min(b), a.max(b)];
    let pairs: Vec<&Pair> = overlap.pairs.iter().chain(dismissed).collect();
    let pair_numbers: HashMap<[usize; 2], usize> =
        pairs.iter().map(|pair| sort_ends(get_ends(pair))).zip(0..).collect();
    // A ground whose pair is not shown cannot be decided on the page.
    let is_reachable = |image: usize, ground: &Ground| {
        pair_numbers.contains_key(&sort_ends([image, ground.kept]))
            || ground.condition.accepts(None)
    };
    let grounds = table.iter().flat_map(|table| &table.grounds);
    let grounds: Vec<(usize, &Ground)> = grounds
        .flat_map(|(&image, own)| own.iter().map(move |ground| (image, ground)))
        .filter(|&(image, ground)| is_reachable(image, ground))
        .collect();
    let paired = pairs.iter().flat_map(|pair| get_ends(pair));
    let shown: BTreeSet<usize> =
        paired.chain(grounds.iter().flat_map(|&(image, ground)| [image, ground.kept])).collect();
    let numbers: BTreeMap<usize, usize> = shown.into_iter().zip(0..).collect();

    let describe_photo = |&image: &usize| {
        let (set, entry, path) = images[image];
        let (width, height) = sets[set].entry(entry).size();
        json!({"name": path.to_string_lossy(), "cell": names::in_spreadsheet(path), "set": set, "width": width, "height": height, "grounds": []})
    };
    let mut photos: Vec<Value> = numbers.keys().map(describe_photo).collect();
    for (image, ground) in grounds {
        let decisions = [None, Some(Decision::Same), Some(Decision::Different)];
        let accepted: Vec<_> =
            decisions.into_iter().filter(|&decision| ground.condition.accepts(decision)).collect();
        let pair = pair_numbers.get(&sort_ends([image, ground.kept]));
        let value = json!({"kept": numbers[&ground.kept], "reason": ground.reason.describe(), "pair": pair, "accepted": accepted});
        photos[numbers[&image]]["grounds"]
            .as_array_mut()
            .into_iter()
            .for_each(|own| own.push(value.clone()));
    }
    let describe_entry = |ListEntry { path, image, is_label, required }: &ListEntry| {
        let required: Vec<&usize> =
            required.iter().map(|image| numbers.get(image)).collect::<Option<_>>()?;
        let line = format_path_list(&[path]).ok().and_then(|line| String::from_utf8(line).ok());
        Some(
            json!({"name": path.to_string_lossy(), "line": line, "photo": numbers.get(image)?, "isLabel": is_label, "required": required}),
        )
    };
    let describe_pair = |pair: &&Pair| {
        // A decision stays with two files for as long as they keep their names and their content.
        let mut identities = [&pair.a, &pair.b].map(|side| {
            format!("{} {:?}", side.path.display(), sets[side.set].entry(side.entry).file_hash())
        });
        identities.sort();
        let round = |corners: &[[f64; 2]]| {
            corners.iter().map(|corner| corner.map(|at| at.round() as i64)).collect::<Vec<_>>()
        };
        json!({
            "key": format!("{:x}", XxHash3_64::oneshot(identities.concat().as_bytes())),
            "photos": get_ends(pair).map(|image| numbers[&image]),
            "outlines": [round(&pair.geometry.corners), round(&pair.geometry.mapped_corners())],
            "homography": pair.geometry.homography,
            "kind": pair.kind.name(),
            "score": (10.0 * f64::from(pair.score)).round() / 10.0,
            "coverage": (100.0 * pair.a.share.min(pair.b.share)).round(),
            "changed": (1000.0 * f64::from(pair.changed)).round() / 10.0,
            "geometry": changes(pair.scale, pair.transform, &pair.geometry),
            "conflict": pair.is_label_conflict,
            "decision": given.get_decision(get_ends(pair)),
        })
    };
    let other_rows = given
        .rows
        .iter()
        .filter(|row| row.ends.is_none_or(|ends| !pair_numbers.contains_key(&ends)));
    let json = json!({
        "sets": set_names,
        "photos": photos,
        "pairs": Value::from_iter(pairs.iter().map(describe_pair)),
        "groups": crate::audit::build_groups(numbers.len(), pairs.iter().map(|pair| get_ends(pair).map(|image| numbers[&image])), 0..numbers.len()),
        "removals": table.as_ref().map(|table| Value::from_iter(table.entries.iter().filter_map(describe_entry))),
        "otherRows": Value::from_iter(other_rows.map(|row| {
            let [a, b] = row.names.each_ref().map(|name| names::in_spreadsheet(name.as_ref()));
            json!([a, b, row.decision])
        })),
    });
    ReviewData {
        json,
        photos: numbers.keys().map(|&image| (images[image].0, images[image].1)).collect(),
    }
}
