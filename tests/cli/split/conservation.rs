//! Each input file and record is written exactly once, beside its image, or is named.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde_json::{Value, json};

use super::{IMAGE_COUNT, IMAGES, MASKS, SplitOutput};
use crate::audits::read_files;
use crate::{TestDirectory, text};

/// Writes a dataset with a random layout. Each label's text has the token `<NUMBER:INDEX>`, where `INDEX` makes it
/// unique. It returns the tokens with their images. A `!` marks the token of an image that cannot be written.
fn create_random_dataset(directory: &TestDirectory, random: &mut Pcg64Mcg) -> Vec<(String, usize)> {
    let pattern =
        *["@/%/#", "images/@/#", "@/images/#", "%/#", "@_images/#", "@/#"].choose(random).unwrap();
    let (stem_count, prefix) = (
        *[10, 20].choose(random).unwrap(),
        *["", "1", "10", "im_", "a.b-"].choose(random).unwrap(),
    );
    let get_stem = |number: usize| {
        let path = pattern
            .replace('@', ["train", "test"][number / 10])
            .replace('%', ["ant", "train", "bee"][number % 3]);
        path.replace('#', &format!("{prefix}{}", number % stem_count))
    };
    // One image is missing and one is damaged.
    let [missing, damaged] = [random.random_range(0..10), random.random_range(10..20)];
    for (number, image) in IMAGES.iter().enumerate().filter(|own| own.0 != missing) {
        directory.write(
            format!("data/{}.jpg", get_stem(number)),
            &image[..if number == damaged { 900 } else { image.len() }],
        );
    }
    let mut tokens = Vec::new();
    let mut create_token = |number: usize| {
        tokens.push((format!("<{number}:{}>", tokens.len()), number));
        tokens[tokens.len() - 1].0.clone()
    };
    let numbers = || (0..IMAGE_COUNT).filter(|&number| number != missing);
    for suffix in [".txt", "_meta.json", ".jpg.xml"]
        .into_iter()
        .filter(|_| random.random())
        .collect::<Vec<_>>()
    {
        for number in numbers() {
            directory.write(
                format!("data/{}{suffix}", get_stem(number).replace("images", "labels")),
                create_token(number),
            );
        }
    }
    if random.random() {
        numbers().for_each(|number| {
            directory.write(format!("data/{}_mask.png", get_stem(number)), &MASKS[number])
        });
    }
    let mut list_records = |random: &mut Pcg64Mcg| -> Vec<(usize, String, String)> {
        let numbers = (0..IMAGE_COUNT).chain((0..10).map(|_| random.random_range(0..IMAGE_COUNT)));
        numbers
            .map(|number| (number, format!("{}.jpg", get_stem(number)), create_token(number)))
            .collect()
    };
    if random.random() {
        let rows = list_records(random)
            .into_iter()
            .map(|(_, path, token)| format!("{path},\"a,\n{token}\"\n"));
        directory.write("data/table.csv", format!("path,text\n{}", rows.collect::<String>()));
    }
    if random.random() {
        let lines = list_records(random)
            .into_iter()
            .map(|(_, path, token)| format!("{}\n", json!({"file_name": path, "text": token})));
        directory.write("data/metadata.jsonl", lines.collect::<String>());
    }
    if random.random() {
        let records = list_records(random);
        let images: Vec<Value> = records[..IMAGE_COUNT]
            .iter()
            .map(|(id, path, _)| json!({"id": id, "file_name": path}))
            .collect();
        let captions: Vec<Value> = records
            .iter()
            .map(|(id, _, token)| json!({"image_id": id, "caption": token}))
            .collect();
        directory.write(
            "data/captions.json",
            json!({"images": images, "annotations": captions}).to_string(),
        );
    }
    tokens
        .iter_mut()
        .filter(|token| [missing, damaged].contains(&token.1))
        .for_each(|token| token.0.insert(0, '!'));
    tokens
}

#[test]
fn every_file_and_record_is_written_once_with_its_image_or_is_named() {
    let mut token_count = 0;
    for seed in 0..16 {
        let directory = TestDirectory::new();
        let tokens = create_random_dataset(&directory, &mut Pcg64Mcg::seed_from_u64(seed));
        let output = directory.run("split data -o clean");
        let (is_success, message) = (output.status.success(), text(&output.stderr));
        assert!(is_success, "seed {seed}: {message}");
        let output = SplitOutput { files: read_files(&directory, "clean"), message };
        let get_set = |path: &str| path.split('/').next().unwrap().to_owned();
        for (path, content) in read_files(&directory, "data") {
            let is_named = output.message.contains(&format!("left out data/{path}"));
            if !is_named {
                let written = output.find_path(&content);
                if let Some(number) = MASKS.iter().position(|mask| *mask == content) {
                    assert_eq!(
                        written.replace("_mask.png", ".jpg"),
                        output.find_path(&IMAGES[number]),
                        "seed {seed}"
                    );
                }
            }
        }
        for (token, number) in &tokens {
            let holders = output.files.iter().flat_map(|(path, content)| {
                vec![get_set(path); text(content).matches(token.trim_start_matches('!')).count()]
            });
            let expected =
                (!token.starts_with('!')).then(|| get_set(output.find_path(&IMAGES[*number])));
            assert_eq!(
                holders.collect::<Vec<_>>(),
                Vec::from_iter(expected),
                "seed {seed}: {token}"
            );
        }
        for (path, content) in output.files.iter().filter(|file| file.0.ends_with(".jsonl")) {
            for record in
                text(content).lines().map(|line| serde_json::from_str::<Value>(line).unwrap())
            {
                let number = output.get_image_number(&format!(
                    "{}/{}",
                    get_set(path),
                    record["file_name"].as_str().unwrap()
                ));
                assert!(
                    record["text"].as_str().unwrap().starts_with(&format!("<{number}:")),
                    "seed {seed}"
                );
            }
        }
        token_count += tokens.len();
    }
    assert!(token_count > 1000, "{token_count}");
}
