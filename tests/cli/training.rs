//! `train` and `study`, in runs that are just long enough to learn something.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use patchdex::train::{Recipe, Trainer};
use patchdex::{Dataset, Error, FileError, Progress};

use crate::{TestDirectory, column, number, samples, text};

#[test]
fn every_recipe_gives_a_model_that_works_with_every_command() {
    let directory = TestDirectory::with_photos();
    let changed = "paper-gray --patch 3 --channels 3 --bits 30 --mlps 5 --hidden 18 --loss node-wise --alpha 0.01";
    for (i, recipe) in [
        "search",
        "paper --hidden 8",
        "paper-color --bits 24",
        "paper-gray",
        "paper-decoder",
        changed,
    ]
    .iter()
    .enumerate()
    {
        directory.rows(&format!(
            "train photos -o m.safetensors --steps 200 --batch 64 --rate 0.01 --recipe {recipe}"
        ));
        directory.rows(&format!("index photos -o {i} --model m.safetensors --pixels"));
        assert_eq!(directory.row(&format!("query {i} photos/b.png --at 60,60"))["rmse"], "0.000");
        directory.rows("encode photos/a.png -o a.pdxc --model m.safetensors");
        let psnr = number(
            &directory.row("decode a.pdxc -o a.png --model m.safetensors --compare photos/a.png"),
            "psnr",
        );
        assert!(psnr > 17.0, "{recipe}: {psnr}");
    }
    assert!(!directory.path("m.safetensors.checkpoint").exists());
}

#[test]
fn a_keypoint_model_of_ones_own_is_kept_by_its_index_and_finds_regions() {
    let directory = TestDirectory::with_photos();
    directory.rows(
        "train photos -o k.safetensors --recipe keypoints --steps 150 --batch 128 --hidden 64",
    );
    directory.rows("index photos -o index --keypoint-model k.safetensors");
    directory
        .save("turned/a.png", &crate::edits::turned(&directory.photo("photos/a.png"), 20.0, 1.0));
    directory.rows("index turned -o plain");
    for line in ["overlap index turned", "overlap index plain", "overlap plain index"] {
        assert_eq!(column(&directory.rows(line), "kind"), ["copy"], "{line}");
    }
    directory.refuses("index turned -o plain --keypoint-model k.safetensors", &["keypoint model"]);
    directory.refuses("merge index plain -o both", &["another keypoint model"]);
    patchdex::Model::default().save(directory.path("s.safetensors")).unwrap();
    directory
        .refuses("index photos -o other --keypoint-model s.safetensors", &["`keypoints` recipe"]);
    directory.refuses("train photos -o m.safetensors --recipe keypoints --bits 64", &["96 bits"]);
}

#[test]
fn a_seed_gives_one_model_on_any_thread_count() {
    let directory = TestDirectory::with_photos();
    let train = |options: &str| {
        directory.row(&format!("train photos -o m.safetensors --steps 30 {options}"))["model"]
            .clone()
    };
    assert_eq!(train("--threads 1"), train("--threads 3"));
    assert_ne!(train("--seed 1"), train("--seed 2"));
}

/// Collects the losses, and cancels after so many steps of the encoder.
#[derive(Default)]
struct Watch {
    left: AtomicU64,
    training: Mutex<bool>,
    losses: Mutex<Vec<f32>>,
}

impl Progress for Watch {
    fn stage(&self, name: &str, _: u64) {
        *self.training.lock().unwrap() = name == "Training the encoder";
    }
    fn advance(&self, steps: u64) {
        self.left.fetch_sub(steps * u64::from(*self.training.lock().unwrap()), Relaxed);
    }
    fn status(&self, text: &str) {
        self.losses.lock().unwrap().push(text["loss ".len()..].parse().unwrap());
    }
    fn cancelled(&self) -> bool {
        self.left.load(Relaxed) == 0
    }
}

#[test]
fn the_loss_falls_and_a_resumed_run_ends_as_an_unbroken_one() {
    let directory = TestDirectory::with_photos();
    let photos = Dataset::find([directory.path("photos")]).unwrap();
    for name in ["search", "paper-color"] {
        let mut recipe = Recipe { batch: 50, ..Recipe::named(name).unwrap().with_steps(300) };
        (recipe.sampling.photos, recipe.architecture.hidden, recipe.schedule.rate) = (20, 12, 0.01);
        let mut trainer =
            Trainer { checkpoint: Some(directory.path("state")), ..Trainer::new(recipe) };
        let watch = Watch { left: u64::MAX.into(), ..Watch::default() };
        let unbroken = trainer.run(&photos, &watch).unwrap();
        let losses = watch.losses.into_inner().unwrap();
        assert!(losses[2] < losses[0], "{losses:?}");

        assert!(matches!(
            trainer.run(&photos, &Watch { left: 137.into(), ..Watch::default() }),
            Err(Error::Cancelled)
        ));
        trainer.resume = true;
        assert!(trainer.run(&photos, &()).unwrap() == unbroken, "{name}");
        trainer.recipe.seed += 1;
        assert!(matches!(
            trainer.run(&photos, &()),
            Err(Error::File { problem: FileError::OtherRun { differing: "settings" }, .. })
        ));
    }
}

#[test]
#[cfg(unix)]
fn ctrl_c_saves_a_checkpoint_that_is_not_overwritten_by_mistake() {
    use std::io::{BufRead, BufReader};
    let directory = TestDirectory::with_photos();
    let line = "train photos -o m.safetensors --recipe paper-gray --steps 1000000";
    let mut child = directory.command(line).stderr(std::process::Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(log.next().unwrap().unwrap().contains("loss"));
    directory.run_after(&format!("kill -INT {}", child.id()), "--version");
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(
        log.map_while(Result::ok).any(|line| line.contains("--resume"))
            && !directory.path("m.safetensors").exists()
    );
    directory.refuses(line, &["unfinished run", "--resume"]);
}

#[test]
fn a_collapsed_or_diverged_run_saves_no_model() {
    let directory = TestDirectory::with_photos();
    let line = "train photos -o m.safetensors --recipe paper-gray --steps 200 --batch 50";
    directory.refuses(&format!("{line} --alpha 1000 --rate 0.01"), &["collapsed"]);
    directory.refuses(&format!("{line} --rate 1e30"), &["diverged"]);
    directory.refuses(&format!("{line} --patch 17"), &["16"]);
    assert_eq!(std::fs::read_dir(directory.path("")).unwrap().count(), 1);
}

#[test]
fn a_study_draws_every_figure_and_finds_the_two_optima() {
    let directory = TestDirectory::new();
    let line = format!("study {} -o out --patches 5000", samples().display());
    let pixels = directory.rows(&format!("{line} --only pixels --steps 40"));
    assert!(
        pixels.len() == 5
            && number(&pixels[0], "measured") > 0.5
            && directory.path("out/fig10b.png").exists()
    );
    let rest = "--only goals,statistics,similarity,features,tuning,decoding --gray-model paper --decoder-model paper";
    assert_eq!(
        column(&directory.rows(&format!("{line} {rest}")), "measured")[..2],
        ["0.293", "0.602"]
    );
    assert_eq!(text(&directory.read("out/index.html")).matches("<img").count(), 17);
}
