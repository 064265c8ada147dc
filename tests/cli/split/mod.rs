//! `split` on the layouts that datasets have. Each label holds the number of its image, so a wrong join shows.

mod companions;
mod conservation;
mod documents;
mod options;
mod tables;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use image::{ImageFormat, Rgb, RgbImage};
use patchdex::Photo;

use crate::audits::{read_files, scene};
use crate::{TestDirectory, jpeg, text};

const SETS: [&str; 3] = ["train", "valid", "test"];
const IMAGE_COUNT: usize = 20;

/// JPEG files of images that share no content.
static IMAGES: LazyLock<Vec<Vec<u8>>> =
    LazyLock::new(|| (0..IMAGE_COUNT as u32).map(|number| jpeg(&scene(number), 90)).collect());
/// A PNG mask for each.
static MASKS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let draw_mask =
        |number: u32| RgbImage::from_fn(150, 150, |x, _| Rgb([u8::from(x > 60 + number); 3]));
    let encode = |mask: RgbImage| Photo::from(mask).to_bytes(ImageFormat::Png).unwrap();
    (0..IMAGE_COUNT as u32).map(draw_mask).map(encode).collect()
});

/// A directory whose `data` has image `number` at `get_path(number)`.
fn create_dataset(get_path: impl Fn(usize) -> String) -> TestDirectory {
    let directory = TestDirectory::new();
    for (number, image) in IMAGES.iter().enumerate() {
        directory.write(format!("data/{}", get_path(number)), image);
    }
    directory
}

/// The files that a split wrote, and what it printed on standard error.
struct SplitOutput {
    files: BTreeMap<String, Vec<u8>>,
    message: String,
}

/// Splits into `clean`, and checks that the result passes the audit.
#[track_caller]
fn run_split(directory: &TestDirectory, arguments: &str) -> SplitOutput {
    let output = directory.run(&format!("split {arguments} -o clean"));
    let message = text(&output.stderr);
    assert!(output.status.success(), "{message}");
    directory.rows("overlap clean/train clean/valid clean/test --fail-over 0");
    SplitOutput { files: read_files(directory, "clean"), message }
}

impl SplitOutput {
    /// The path of the only file that has `content`.
    #[track_caller]
    fn find_path(&self, content: &[u8]) -> &str {
        let paths: Vec<&String> =
            self.files.iter().filter(|file| file.1 == content).map(|file| file.0).collect();
        assert_eq!(paths.len(), 1, "{paths:?} in {:?}", self.files.keys());
        paths[0]
    }

    #[track_caller]
    fn get_image_number(&self, path: &str) -> usize {
        let content =
            self.files.get(path).unwrap_or_else(|| panic!("{path} in {:?}", self.files.keys()));
        IMAGES.iter().position(|image| image == content).unwrap()
    }

    #[track_caller]
    fn read_text(&self, path: &str) -> String {
        text(self.files.get(path).unwrap_or_else(|| panic!("{path} in {:?}", self.files.keys())))
    }

    fn count_images(&self, prefix: &str) -> usize {
        self.files
            .iter()
            .filter(|(path, content)| path.starts_with(prefix) && IMAGES.contains(content))
            .count()
    }

    fn count_set_images(&self) -> [usize; 3] {
        SETS.map(|set| self.count_images(&format!("{set}/")))
    }
}
