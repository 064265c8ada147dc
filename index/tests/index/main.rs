//! The index as its users see it, checked against a plain comparison with every code.

mod cases;
mod damage;
mod large;
mod sequences;
mod tables;

use std::path::Path;

use patchdex_index::{Code, Hit, Id, Index, Writer};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use tempfile::TempDir;

fn random(seed: u64) -> Pcg64Mcg {
    Pcg64Mcg::seed_from_u64(seed)
}

fn uniform(count: usize, seed: u64) -> Vec<Code> {
    let mut random = random(seed);
    (0..count).map(|_| Code(random.random())).collect()
}

/// Codes that cluster and repeat as those of photos do: signs of projections of a few numbers.
fn clustered(count: usize, seed: u64) -> Vec<Code> {
    let mut planes = random(0);
    let planes: Vec<[f32; 6]> =
        (0..96).map(|_| [(); 6].map(|()| planes.random_range(-1.0..1.0))).collect();
    let mut random = random(seed);
    let mut code = || {
        let scale = random.random::<f32>().powi(2);
        let point: [f32; 6] = std::array::from_fn(|i| {
            random.random_range(-1.0..1.0) * if i < 2 { 1.0 } else { scale }
        });
        let side =
            |plane: &[f32; 6]| plane.iter().zip(point).map(|(a, b)| a * b).sum::<f32>() > 0.0;
        Code::from_bits(planes.iter().fold(0, |bits, plane| bits << 1 | u128::from(side(plane))))
    };
    (0..count).map(|_| code()).collect()
}

fn commit(path: &Path, change: impl FnOnce(&mut Writer)) -> Index {
    let mut writer = Writer::open(path).unwrap();
    change(&mut writer);
    writer.commit().unwrap();
    Index::open(path).unwrap()
}

fn build(codes: &[Code]) -> (Index, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (commit(folder.path(), |writer| writer.add(codes).map(drop).unwrap()), folder)
}

/// Every code, in the order of hits.
fn oracle(codes: impl IntoIterator<Item = (Id, Code)>, query: Code) -> Vec<Hit> {
    let differing =
        |code: Code| (0..96).filter(|&bit| code.bit(bit) != query.bit(bit)).count() as u8;
    let mut hits: Vec<Hit> =
        codes.into_iter().map(|(id, code)| Hit { distance: differing(code), id }).collect();
    hits.sort();
    hits
}

fn ranked(codes: &[Code], query: Code) -> Vec<Hit> {
    oracle((0..).zip(codes.iter().copied()), query)
}
