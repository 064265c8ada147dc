//! COCO files and their relatives.

use serde_json::{Value, json};

use super::{IMAGE_COUNT, MASKS, SETS, SplitOutput, create_dataset, run_split};

/// A document of the images `numbers`, whose ids start at 1 and whose `categories` alternate.
fn create_document(
    numbers: impl Iterator<Item = usize>,
    categories: [&str; 2],
    name_image: impl Fn(usize) -> Value,
) -> Value {
    let (mut images, mut annotations) = (Vec::new(), Vec::new());
    for (number, id) in numbers.zip(1..) {
        images.push(name_image(number));
        images.last_mut().unwrap()["id"] = json!(id);
        let category = categories.iter().position(|name| *name == ["even", "odd"][number % 2]);
        annotations.push(json!({"id": id, "image_id": id, "category_id": category, "area": number, "bbox": [1, 2, 3, 4]}));
    }
    let categories = [0, 1].map(|id| json!({"id": id, "name": categories[id]}));
    json!({"annotations": annotations, "images": images, "categories": categories, "info": {"year": 2020}})
}

/// Checks that the documents called `name` have each annotation once, on its image and with its category.
#[track_caller]
fn assert_annotations(output: &SplitOutput, name: &str) -> Vec<(&'static str, Value)> {
    let mut annotations = Vec::new();
    for set in SETS {
        let document: Value =
            serde_json::from_str(&output.read_text(&format!("{set}/{name}")).replace("NaN", "0"))
                .unwrap();
        let find_record = |key: &str, id: &Value| {
            let found: Vec<&Value> = document[key]
                .as_array()
                .unwrap()
                .iter()
                .filter(|record| record["id"] == *id)
                .collect();
            assert_eq!(found.len(), 1, "{key} {id} in {document}");
            found[0]
        };
        for annotation in document["annotations"].as_array().unwrap() {
            let name =
                find_record("images", &annotation["image_id"])["file_name"].as_str().unwrap();
            let number = output.get_image_number(&format!("{set}/{name}"));
            assert_eq!(find_record("annotations", &annotation["id"])["area"], number);
            assert_eq!(
                find_record("categories", &annotation["category_id"])["name"],
                ["even", "odd"][number % 2]
            );
            annotations.push((set, annotation.clone()));
        }
        assert_eq!(document["info"]["year"], 2020);
    }
    annotations.sort_by_key(|(_, annotation)| annotation["area"].as_u64());
    assert!(
        annotations
            .iter()
            .map(|(_, annotation)| annotation["area"].as_u64().unwrap())
            .eq(0..IMAGE_COUNT as u64)
    );
    annotations
}

#[test]
fn every_record_finds_its_image_by_address_in_another_case_and_with_string_ids() {
    for (column, pattern) in [
        ("coco_url", "http://example.test/train2017/im#.jpg"),
        ("file_name", "IM#.JPG"),
        ("file_name", "C:\\old\\im#.jpg"),
    ] {
        let directory = create_dataset(|number| format!("train2017/im{number}.jpg"));
        let mut document = create_document(
            0..IMAGE_COUNT,
            ["even", "odd"],
            |number| json!({column: pattern.replace('#', &number.to_string())}),
        );
        for (key, column) in [("images", "id"), ("annotations", "image_id")] {
            document[key]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(|record| record[column] = json!(format!("i{}", record[column])));
        }
        directory.write(
            "data/annotations/lvis_train.json",
            format!("\u{feff}{document}").replace("[1,2,", "[NaN,2,"),
        );
        let output = run_split(&directory, "data");
        assert_annotations(&output, "lvis.json");
        assert!(output.read_text("test/lvis.json").contains("[NaN,2,"));
    }
}

#[test]
fn documents_with_clashing_ids_and_names_are_merged_and_a_repeated_record_is_written_once() {
    let directory =
        create_dataset(|number| format!("{}/{}.jpg", ["train", "val"][number / 10], number % 10));
    let name_bare = |number: usize| json!({"file_name": format!("{}.jpg", number % 10)});
    let name_whole = |number: usize| json!({"file_name": format!("{}/{}.jpg", ["train", "val"][number / 10], number % 10)});
    for (name, document) in [
        ("instances_train", create_document(0..10, ["even", "odd"], name_bare)),
        ("instances_val", create_document(10..20, ["odd", "even"], name_bare)),
        ("instances_trainval", create_document((0..20).rev(), ["even", "odd"], name_whole)),
        ("captions", create_document(0..20, ["even", "odd"], name_whole)),
    ] {
        directory.write(format!("data/annotations/{name}.json"), format!("{document:#}"));
    }
    let output = run_split(&directory, "data");
    assert_annotations(&output, "instances.json");
    assert_annotations(&output, "captions.json");
}

#[test]
fn a_panoptic_mask_follows_the_record_that_names_it() {
    let directory =
        create_dataset(|number| format!("images/{}/{}.jpg", ["a", "b"][number / 10], number % 10));
    let name_image = |number: usize| json!({"file_name": format!("{}/{}.jpg", ["a", "b"][number / 10], number % 10)});
    let mut document = create_document(0..IMAGE_COUNT, ["even", "odd"], name_image);
    for (number, mask) in MASKS.iter().enumerate() {
        directory.write(format!("data/annotations/panoptic/p{}.png", 100 + number), mask);
        document["annotations"][number]["file_name"] = json!(format!("p{}.png", 100 + number));
    }
    directory.write("data/annotations/panoptic.json", document.to_string());
    let output = run_split(&directory, "data");
    for (mask, (set, annotation)) in MASKS.iter().zip(assert_annotations(&output, "panoptic.json"))
    {
        assert_eq!(
            output.find_path(mask),
            format!("{set}/annotations/panoptic/{}", annotation["file_name"].as_str().unwrap())
        );
    }
}
