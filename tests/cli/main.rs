//! The `patchdex` command as its users run it, on inputs that the tests make.

mod accounts;
mod audits;
mod codes;
mod columns;
mod containers;
mod datasets;
mod decisions;
mod edits;
mod false_pairs;
mod formats;
mod identity;
mod indexing;
mod kinds;
mod photos;
mod querying;
mod refinement;
mod regions;
mod removal;
mod similar;
mod split;
mod stopping;
mod training;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use patchdex::{Photo, Position};
use tempfile::TempDir;

type Row = HashMap<String, String>;

/// A temporary directory in which commands run.
struct TestDirectory(TempDir);

impl TestDirectory {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With three small photos in `photos/`: `a.png`, `b.png` and `c.png`, of 600 tiles each.
    fn with_photos() -> Self {
        let directory = Self::new();
        for (name, source) in [("a", "chelsea.png"), ("b", "coffee.png"), ("c", "astronaut.png")] {
            directory.save(&format!("photos/{name}.png"), &cut(source, (150, 100), (150, 100)));
        }
        directory
    }

    /// And with them indexed in `index`.
    fn with_index(options: &str) -> Self {
        let directory = Self::with_photos();
        directory.rows(&format!("index photos -o index {options}"));
        directory
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn save(&self, name: &str, photo: &Photo) {
        self.write(name, photo.to_bytes(Photo::format_of(name.as_ref()).unwrap()).unwrap());
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// The names in a folder, in order.
    fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn photo(&self, name: &str) -> Photo {
        Photo::open(self.path(name)).unwrap()
    }

    /// Writes a version 1 `.npy` file.
    fn npy(&self, name: &str, dtype: &str, fortran: bool, shape: &str, values: &[u8]) {
        let order = if fortran { "True" } else { "False" };
        let header = format!(
            "{:117}\n",
            format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': {shape}}}")
        );
        self.write(name, [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), values].concat());
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_patchdex"));
        command.current_dir(&self.0).args(line.split_whitespace());
        command
    }

    /// Runs a command after `setup`, a line for the shell such as a `ulimit`.
    #[cfg(unix)]
    fn run_after(&self, setup: &str, line: &str) -> Output {
        let mut shell = Command::new("bash");
        shell.current_dir(&self.0).args([
            "-c",
            &format!("{setup}; exec \"$0\" {line}"),
            env!("CARGO_BIN_EXE_patchdex"),
        ]);
        shell.output().unwrap()
    }

    fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// The CSV rows of a command that must succeed.
    #[track_caller]
    fn rows(&self, line: &str) -> Vec<Row> {
        let output = self.run(&format!("{line} --format csv"));
        assert!(output.status.success(), "{line}: {}", text(&output.stderr));
        parse(&output.stdout)
    }

    #[track_caller]
    fn row(&self, line: &str) -> Row {
        self.rows(line).remove(0)
    }

    /// Checks that a command fails with exit code 1, saying each of `words`.
    #[track_caller]
    fn refuses(&self, line: &str, words: &[&str]) {
        let output = self.run(line);
        let message = text(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{line}: {message}");
        assert!(words.iter().all(|word| message.contains(word)), "{line}: {message}");
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

fn parse(csv: &[u8]) -> Vec<Row> {
    csv::Reader::from_reader(csv).deserialize().map(Result::unwrap).collect()
}

fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| &row[name][..]).collect()
}

fn fields<'a>(row: &'a Row, names: &str) -> Vec<&'a str> {
    names.split(' ').map(|name| &row[name][..]).collect()
}

fn number(row: &Row, name: &str) -> f64 {
    row[name].parse().unwrap()
}

fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/photos")
}

/// A part of a sample photo.
fn cut(name: &str, (x, y): (u32, u32), (width, height): (u32, u32)) -> Photo {
    Photo::open(samples().join(name)).unwrap().crop(Position { x, y }, width, height).unwrap()
}

fn jpeg(photo: &Photo, quality: u8) -> Vec<u8> {
    let mut bytes = Vec::new();
    image::codecs::jpeg::JpegEncoder::new_with_quality(&mut bytes, quality)
        .encode_image(photo.image())
        .unwrap();
    bytes
}

/// Every patch of a photo's tiles, one after another.
fn tiles(photo: &Photo) -> Vec<u8> {
    let model = patchdex::Model::default();
    let grid = photo.grid(model.shape(), model.tiling()).unwrap();
    model.cut(photo, &grid.positions(0).collect::<Vec<_>>()).unwrap()
}

#[test]
fn wrong_usage_exits_with_2_and_every_command_shows_an_example() {
    let directory = TestDirectory::new();
    for line in [
        "",
        "index",
        "query a b -k 0",
        "query a b --effort 10",
        "index a -o b --stride 0",
        "index a -o b --shard 2/2",
    ] {
        assert_eq!(directory.run(line).status.code(), Some(2), "{line}");
    }
    let help = text(&directory.run("--help").stdout);
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names: Vec<_> = commands
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(names.len() > 14);
    for name in names.iter().filter(|name| **name != "help") {
        assert!(
            text(&directory.run(&format!("{name} --help")).stdout)
                .contains(&format!("  patchdex {name} ")),
            "{name}"
        );
    }
    assert!(text(&directory.run("completions bash").stdout).contains("--per-image"));
}

#[test]
#[cfg(not(feature = "cuda"))]
fn asking_for_cuda_without_the_feature_says_how_to_get_it() {
    TestDirectory::with_photos()
        .refuses("index photos -o index --device cuda", &["--features cuda"]);
}

#[test]
fn a_command_that_has_no_work_for_a_gpu_refuses_one() {
    let directory = TestDirectory::with_photos();
    for command in ["overlap photos", "clones photos", "info index", "serve index"] {
        directory.refuses(&format!("{command} --device cuda"), &["only on the CPU"]);
    }
}
