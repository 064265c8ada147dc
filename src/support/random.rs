//! Seeded random streams.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

pub(crate) type Generator = Pcg64Mcg;

/// The generator for one `purpose` at one `position`, such as a step. Nothing is carried from one
/// position to the next, so work can be resumed or spread over threads with the same result.
pub(crate) fn stream(seed: u64, purpose: &str, position: u64) -> Generator {
    let mix = |state: u64, value: u64| Generator::seed_from_u64(state).next_u64() ^ value;
    let purpose = crc32fast::hash(purpose.as_bytes());
    Generator::seed_from_u64(mix(mix(seed, purpose.into()), position))
}

/// `split --seed` and `train --resume` must give the same result with every release of `rand`.
#[test]
fn seeded_streams_are_stable() {
    use rand::prelude::*;
    let random = &mut stream(1, "test", 2);
    let mut order = [0, 1, 2, 3, 4, 5, 6, 7];
    order.shuffle(random);
    assert_eq!((order, random.random_range(0..1000usize)), ([2, 3, 5, 1, 0, 4, 6, 7], 267));
    assert_eq!([random.random(), random.random_range(0.5..2.0)], [0.495_477_02f32, 1.758_149_1]);
}
