//! What only large indexes do, at small sizes: trees that are built on disk, and many segments.

use patchdex_index::{Code, Effort, Engine, Hit, IdSet, Index, Search};

use crate::{clustered, commit, oracle, uniform};

#[test]
fn a_tree_that_is_built_and_merged_on_disk_has_every_code_tag_and_hit() {
    let folder = tempfile::tempdir().unwrap();
    // The first codes are no sample of the rest, and one code alone overflows memory.
    let codes = [uniform(1500, 1), vec![Code::from_bits(7); 4000], clustered(30_000, 2)].concat();
    let tags: Vec<u8> = (0..codes.len()).map(|row| (row % 251) as u8).collect();
    let removed = IdSet::from(1000..2000);
    let mut index = None;
    for rows in [0..20_000, 20_000..codes.len()] {
        index = Some(commit(folder.path(), |writer| {
            writer.limit_memory(1000);
            let mut table = writer.table("tagged", 1);
            table.keep_lookup();
            table.add(&codes[rows.clone()], &tags[rows]).unwrap();
            table.remove(&removed);
        }));
    }
    let index = index.unwrap();
    let table = index.table("tagged").unwrap();
    assert_eq!(table.segments(), 1);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 3);
    let live = || (0..).zip(codes.iter().copied()).filter(|&(id, _)| !removed.contains(id));
    for (id, code) in live().step_by(7) {
        assert_eq!(table.codes(&(id..id + 1).into()).unwrap(), [code]);
        assert_eq!(table.tag(id).unwrap(), [(id % 251) as u8]);
    }
    let queries = [clustered(40, 3), uniform(5, 4), vec![Code::from_bits(6)]].concat();
    let expected: Vec<Vec<Hit>> =
        queries.iter().map(|&query| oracle(live(), query)[..20].into()).collect();
    for engine in [Engine::Tree, Engine::Scan] {
        assert_eq!(table.search().k(20).engine(engine).many(&queries).unwrap(), expected);
    }
}

/// The share of hits that are no farther than the true tenth.
fn recall(exact: Search, level: u8, queries: &[Code]) -> f64 {
    let found = exact.clone().effort(Effort::new(level).unwrap()).many(queries).unwrap();
    let truths = exact.many(queries).unwrap();
    let right = |(hits, truth): (&Vec<Hit>, &Vec<Hit>)| {
        hits.iter().filter(|hit| hit.distance <= truth[9].distance).count()
    };
    found.iter().zip(&truths).map(right).sum::<usize>() as f64 / (10 * queries.len()) as f64
}

#[test]
fn an_effort_keeps_its_recall_with_100_segments_with_a_filter_and_after_removals() {
    let codes = clustered(400_000, 1);
    let queries = clustered(400, 2);
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [one, many] = [(0, u64::MAX), (1, 4000)].map(|(number, most): (usize, u64)| {
        commit(folders[number].path(), |writer| {
            writer.limit_segments(most);
            writer.add(&codes).unwrap();
        })
    });
    assert_eq!(many.segments(), 100);
    let stripes =
        |width: u64| (0..400).map(|stripe| 1000 * stripe..1000 * stripe + width).collect::<IdSet>();
    let thinned: Index = commit(folders[1].path(), |writer| {
        writer.limit_segments(4000);
        writer.remove(&stripes(450));
    });
    let fifth = stripes(200);
    for level in [1, 3, 5] {
        let usual = recall(one.search(), level, &queries);
        let others = [
            many.search(),
            one.search().only(&fifth),
            many.search().only(&fifth),
            thinned.search(),
        ];
        for (case, search) in others.into_iter().enumerate() {
            let found = recall(search, level, &queries);
            assert!(found > usual - 0.02, "effort {level}, case {case}: {found} against {usual}");
            assert!(level < 5 || found >= 0.99, "case {case}: {found}");
        }
    }
}
