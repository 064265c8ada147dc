//! Damaged files: each is named, and none makes a reader panic, hang or read out of bounds.
//!
//! `FUZZ_ROUNDS` lengthens the random tests.

use std::fs;
use std::path::{Path, PathBuf};

use patchdex_index::{Code, Effort, Engine, Error, IdSet, Index, Result, Writer};
use rand::RngExt;

use crate::{clustered, commit, random};

fn sample(path: &Path, graphs: bool) -> Vec<PathBuf> {
    commit(path, |writer| {
        writer.keep_lookup();
        graphs.then(|| writer.keep_graphs());
        writer.add(&clustered(if graphs { 100 } else { 3000 }, 1)).unwrap();
        writer.remove(&(10..20).into());
        writer.attach_bytes("note", b"some bytes").unwrap();
    });
    let files = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = files.filter(|file| !file.ends_with("patchdex.lock")).collect();
    files.sort();
    files
}

/// Reads the index in every way. Any of them may fail.
fn exercise(index: &Index) {
    let queries = clustered(80, 2);
    let few = IdSet::from(30..60);
    let plain = index.search();
    for search in [
        plain.clone(),
        plain.clone().radius(30),
        plain.clone().only(&few),
        plain.clone().per_group(1, &[0, 500]),
        plain.clone().effort(Effort::new(3).unwrap()),
        plain.clone().engine(Engine::Scan),
        plain.engine(Engine::Hnsw),
    ] {
        let _ = (search.many(&queries), search.one(Code::default()));
    }
    let _ = (index.codes(&few), index.codes(&index.ids()), index.attachment("note"));
}

fn open_and_verify(path: &Path) -> Result<()> {
    let index = Index::open(path)?;
    exercise(&index);
    index.verify()
}

fn rounds() -> u64 {
    std::env::var("FUZZ_ROUNDS").map_or(200, |rounds| rounds.parse().unwrap())
}

#[test]
fn any_file_cut_short_or_with_a_flipped_bit_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let files = sample(folder.path(), true);
    assert_eq!(files.len(), 5);
    for file in files {
        let whole = fs::read(&file).unwrap();
        let cuts =
            [0, 7, 64, whole.len() / 2, whole.len() - 1].map(|length| whole[..length].to_vec());
        let flips = (0..whole.len()).step_by(whole.len() / 23).map(|at| {
            let mut bytes = whole.clone();
            bytes[at] ^= 1 << (at % 8);
            bytes
        });
        for damaged in cuts.into_iter().chain(flips) {
            fs::write(&file, damaged).unwrap();
            let error = open_and_verify(folder.path()).unwrap_err();
            let (Error::Damaged { path, .. } | Error::Version { path, .. }) = &error else {
                panic!("{error}")
            };
            assert_eq!(*path, file);
        }
        fs::write(&file, whole).unwrap();
    }
    open_and_verify(folder.path()).unwrap();
}

/// What each way of reading gives. Each opens the index afresh, to find any damage by itself.
fn answers(path: &Path) -> Vec<Result<String>> {
    let open = || Index::open(path).unwrap();
    let queries = clustered(40, 2);
    let hits = [
        open().search().many(&queries),
        open().search().radius(12).many(&queries),
        open().search().effort(Effort::new(3).unwrap()).many(&queries),
        open().search().engine(Engine::Scan).many(&queries),
    ];
    let codes = [700..800, 0..20_000].map(|ids| open().codes(&ids.into()));
    let hits = hits.into_iter().map(|hits| Ok(format!("{:?}", hits?)));
    hits.chain(codes.map(|codes| Ok(hex(&codes?)))).collect()
}

fn hex(codes: &[Code]) -> String {
    format!("{:x}", crc32fast::hash(bytemuck::cast_slice(codes)))
}

#[test]
fn without_verify_a_zeroed_page_or_flipped_bit_is_named_or_changes_no_answer() {
    let folder = tempfile::tempdir().unwrap();
    commit(folder.path(), |writer| {
        writer.keep_lookup();
        writer.add(&clustered(20_000, 1)).unwrap();
    });
    let segment = folder.path().join("00000000.segment");
    let whole = fs::read(&segment).unwrap();
    let right: Vec<String> = answers(folder.path()).into_iter().map(Result::unwrap).collect();
    let mut refusals = 0;
    for page in (4096..whole.len() - 4096).step_by(4096) {
        let mut zeroed = whole.clone();
        zeroed[page..page + 4096].fill(0);
        let mut flipped = whole.clone();
        flipped[page + page % 4093] ^= 4;
        for damaged in [zeroed, flipped] {
            fs::write(&segment, damaged).unwrap();
            for (answer, right) in answers(folder.path()).into_iter().zip(&right) {
                match answer {
                    Ok(answer) => assert!(answer == *right, "page {page}"),
                    Err(error) => {
                        assert!(matches!(error, Error::Damaged { path, .. } if path == segment));
                        refusals += 1;
                    }
                }
            }
        }
    }
    assert!(refusals > whole.len() / 4096);
}

#[test]
fn a_cancelled_call_leaves_the_index_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let files = sample(folder.path(), false);
    let index = Index::open(folder.path()).unwrap();
    let mut writer = Writer::open(folder.path()).unwrap();
    for outcome in [
        index.verify_unless(&|| true),
        index.search().unless(&|| true).many(&clustered(9, 2)).map(drop),
        writer.compact_unless(&|| true),
    ] {
        assert!(matches!(outcome, Err(Error::Cancelled)));
    }
    drop(writer);
    assert!(index.is_current().unwrap());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), files.len() + 1);
}

#[test]
fn a_scrambled_segment_is_read_safely_and_never_copied() {
    let folder = tempfile::tempdir().unwrap();
    let segment = sample(folder.path(), false)
        .into_iter()
        .find(|f| f.extension().unwrap() == "segment")
        .unwrap();
    let whole = fs::read(&segment).unwrap();
    for seed in 0..rounds() {
        let mut bytes = whole.clone();
        let random = &mut random(seed);
        // The starts, which hold the tree's shape, lie just before the 3,000 places.
        let starts = whole.len() - 12_000 - 700..whole.len() - 12_000;
        for _ in 0..random.random_range(1..40) {
            let at =
                random.random_range(if seed % 2 == 0 { starts.clone() } else { 64..whole.len() });
            bytes[at] = [0, 255, random.random()][random.random_range(0..3)];
        }
        fs::write(&segment, &bytes).unwrap();
        assert_eq!(open_and_verify(folder.path()).is_ok(), bytes == whole);
        assert_eq!(Writer::open(&folder).unwrap().compact().is_ok(), bytes == whole);
    }
}

#[test]
fn a_scrambled_manifest_with_a_right_checksum_is_read_safely() {
    let folder = tempfile::tempdir().unwrap();
    sample(folder.path(), false);
    let manifest = folder.path().join("patchdex.manifest");
    let whole = fs::read(&manifest).unwrap();
    let mut refused = 0;
    for seed in 0..rounds() {
        let mut bytes = whole[..whole.len() - 4].to_vec();
        let random = &mut random(seed);
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(64..bytes.len());
            bytes[at] =
                [0, 255, bytes[at].wrapping_add(1), random.random()][random.random_range(0..4)];
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        fs::write(&manifest, bytes).unwrap();
        refused += u64::from(open_and_verify(folder.path()).is_err());
    }
    assert!(refused > rounds() / 2);
}
