//! Random sequences of changes and searches, against a map from ids to codes.

use std::collections::{BTreeMap, HashMap};

use patchdex_index::{Code, Effort, Engine, Id, IdSet, Index, Writer};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{build, clustered, oracle};

#[derive(Clone, Debug)]
enum Step {
    Add(usize, u64),
    Append(usize, u64),
    Remove(Id, u64),
    Compact,
    Commit,
    /// Drops the writer without a commit.
    Abandon,
}

#[derive(Clone, Debug)]
struct Ask {
    k: Option<usize>,
    radius: Option<u8>,
    only: Option<Vec<(Id, u64)>>,
    per_group: Option<usize>,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => (0..1500usize, 0..4u64).prop_map(|(count, seed)| Step::Add(count, seed)),
        1 => (0..300usize, 0..4u64).prop_map(|(count, seed)| Step::Append(count, seed)),
        3 => (0..4000u64, 0..1200u64).prop_map(|(start, count)| Step::Remove(start, count)),
        1 => Just(Step::Compact),
        3 => Just(Step::Commit),
        1 => Just(Step::Abandon),
    ]
}

fn ask() -> impl Strategy<Value = Ask> {
    use proptest::option::of;
    let ranges = proptest::collection::vec((0..4000u64, 0..300u64), 0..4);
    (of(0..150usize), of(0..40u8), of(ranges), of(1..4usize))
        .prop_map(|(k, radius, only, per_group)| Ask { k, radius, only, per_group })
}

fn check(index: &Index, codes: &BTreeMap<Id, Code>, ask: &Ask) {
    const GROUP: u64 = 97;
    let starts: Vec<Id> = (0..300).map(|group| group * GROUP).collect();
    let only: Option<IdSet> =
        ask.only.as_ref().map(|only| only.iter().map(|&(a, n)| a..a + n).collect());
    let mut search = index.search();
    search = ask.k.into_iter().fold(search, |search, k| search.k(k));
    search = ask.radius.into_iter().fold(search, |search, radius| search.radius(radius));
    search = only.iter().fold(search, |search, only| search.only(only));
    search = ask.per_group.into_iter().fold(search, |search, most| search.per_group(most, &starts));

    let queries = clustered(140, 1);
    let batch = search.many(&queries).unwrap();
    assert_eq!(search.clone().engine(Engine::Scan).many(&queries).unwrap(), batch);
    for (&query, found) in queries.iter().zip(&batch).take(5) {
        let mut expected = oracle(codes.clone(), query);
        let mut taken = HashMap::new();
        let listed = |id| {
            ask.only.as_ref().is_none_or(|only| only.iter().any(|&(a, n)| (a..a + n).contains(&id)))
        };
        expected.retain(|hit| listed(hit.id) && hit.distance <= ask.radius.unwrap_or(96));
        expected.retain(|hit| {
            *taken.entry(hit.id / GROUP).and_modify(|n| *n += 1).or_insert(1)
                <= ask.per_group.unwrap_or(usize::MAX)
        });
        expected.truncate(ask.k.unwrap_or(if ask.radius.is_some() { usize::MAX } else { 10 }));
        assert_eq!((found, &search.one(query).unwrap()), (&expected, &expected));

        let quick = search.clone().effort(Effort::new(1).unwrap()).one(query).unwrap();
        assert!(
            quick
                .iter()
                .all(|hit| listed(hit.id) && codes[&hit.id].distance(query) == hit.distance)
        );
        assert!(ask.radius.is_some() || quick.len() == expected.len());
    }
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_sequence_of_changes_answers_as_the_oracle_does(
        steps in proptest::collection::vec((step(), ask()), 1..14),
        lookup: bool,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Writer::open(&folder).unwrap();
        let mut codes = BTreeMap::new();
let mut committed = BTreeMap::new();
        let last = (Step::Commit, steps[0].1.clone());
        for (step, ask) in steps.into_iter().chain([last]) {
            if lookup {
                writer.keep_lookup();
            }
            match step {
                Step::Add(count, seed) => codes.extend(writer.add(&clustered(count, seed)).unwrap().zip(clustered(count, seed))),
                Step::Append(count, seed) => {
                    let (other, _folder) = build(&clustered(count, seed));
                    codes.extend((writer.append(&other).unwrap()..).zip(clustered(count, seed)));
                }
                Step::Remove(start, count) => {
                    writer.remove(&(start..start + count).into());
                    codes.retain(|id, _| !(start..start + count).contains(id));
                }
                Step::Compact => writer.compact().unwrap(),
                Step::Abandon => {
                    drop(writer);
                    (writer, codes) = (Writer::open(&folder).unwrap(), committed.clone());
                }
                Step::Commit => {
                    writer.commit().unwrap();
                    committed = codes.clone();
                    let index = Index::open(&folder).unwrap();
                    index.verify().unwrap();
                    assert_eq!(index.codes(&index.ids()).unwrap(), codes.values().copied().collect::<Vec<_>>());
                    check(&index, &codes, &ask);
                }
            }
        }
    }
}
