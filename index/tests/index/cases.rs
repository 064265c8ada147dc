//! Inputs that are known to break indexes of this kind.

use std::fs;

use fearless_simd::Level;
use patchdex_index::{
    Code, Effort, Engine, Error, IdSet, Index, MAX_IDS, RequestError, Search, Writer,
};

use crate::{build, clustered, commit, ranked, uniform};

/// Each engine, and the tree at its least and greatest effort.
fn engines(index: &Index) -> Vec<Search<'_>> {
    let exact =
        [Engine::Tree, Engine::Scan, Engine::Hnsw].map(|engine| index.search().engine(engine));
    exact
        .into_iter()
        .chain([1, 9].map(|level| index.search().effort(Effort::new(level).unwrap())))
        .collect()
}

fn with_graphs(path: &std::path::Path, codes: &[Code]) -> Index {
    commit(path, |writer| {
        writer.keep_graphs();
        writer.add(codes).unwrap();
    })
}

#[test]
fn every_code_finds_itself_among_2000_copies_of_one() {
    let folder = tempfile::tempdir().unwrap();
    let others = uniform(101, 1);
    let codes = [vec![others[0]; 2000], others[1..].to_vec()].concat();
    let index = with_graphs(folder.path(), &codes);
    assert_eq!(index.distinct_codes(), 101);
    for search in engines(&index) {
        for (hits, query) in search.many(&others).unwrap().iter().zip(&others) {
            assert_eq!((hits.len(), hits[0].distance, codes[hits[0].id as usize]), (10, 0, *query));
        }
    }
}

#[test]
fn a_million_codes_that_are_95_percent_identical_are_stored_once() {
    let mut codes = uniform(1_000_000, 2);
    let common = codes[1];
    codes.iter_mut().enumerate().filter(|(i, _)| i % 20 != 0).for_each(|(_, code)| *code = common);
    let (index, _folder) = build(&codes);
    assert_eq!(index.distinct_codes(), 50_001);
    assert!(index.bytes() < 5_000_000);
    for query in [common, codes[20]] {
        assert_eq!(index.search().one(query).unwrap(), ranked(&codes, query)[..10]);
    }
}

#[test]
fn far_codes_appended_to_a_tight_cluster_are_reachable() {
    let folder = tempfile::tempdir().unwrap();
    with_graphs(folder.path(), &(0..3000).map(Code::from_bits).collect::<Vec<_>>());
    let far = uniform(20, 3);
    let index = with_graphs(folder.path(), &far);
    for search in engines(&index) {
        let first: Vec<_> = search.many(&far).unwrap().iter().map(|hits| hits[0].id).collect();
        assert_eq!(first, (3000..3020).collect::<Vec<_>>());
    }
}

#[test]
fn top_five_is_a_prefix_of_top_twenty_on_any_thread_count() {
    let ties = (0..50).rev().map(|bit| Code::from_bits(1 << bit));
    let codes: Vec<Code> = uniform(5000, 4).into_iter().chain(ties).collect();
    let (index, _folder) = build(&codes);
    let expected = ranked(&codes, Code::default());
    for threads in [1, 2, 7] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        for k in [5, 20] {
            let found = pool.install(|| index.search().k(k).many(&[Code::default(); 300]).unwrap());
            assert!(found.iter().all(|hits| hits[..] == expected[..k]));
        }
    }
}

#[test]
fn a_mask_on_all_codes_and_queries_changes_nothing() {
    let codes = clustered(20_000, 5);
    let queries = clustered(200, 6);
    let mask = uniform(1, 7)[0];
    let masked = |codes: &[Code]| codes.iter().map(|&code| code ^ mask).collect::<Vec<_>>();
    let plain = build(&codes).0.search().many(&queries).unwrap();
    assert_eq!(build(&masked(&codes)).0.search().many(&masked(&queries)).unwrap(), plain);
}

#[test]
fn small_indexes_give_no_padding_rows() {
    for count in [0, 2] {
        let folder = tempfile::tempdir().unwrap();
        for search in engines(&with_graphs(folder.path(), &uniform(count, 8))) {
            assert_eq!(search.k(10).one(Code::default()).unwrap().len(), count);
        }
    }
}

#[test]
fn each_bit_counts_once_and_a_byte_eight_times() {
    let code = uniform(1, 9)[0];
    let folder = tempfile::tempdir().unwrap();
    for search in engines(&with_graphs(folder.path(), &[code])) {
        let distance = |bits: u128| search.one(code ^ Code::from_bits(bits)).unwrap()[0].distance;
        assert!((0..96).all(|bit| distance(1 << bit) == 1));
        assert!((0..12).all(|byte| distance(0xff << (8 * byte)) == 8));
    }
}

#[test]
fn a_radius_is_inclusive_and_returns_every_hit() {
    let codes = [clustered(40_000, 10), vec![!Code::default()]].concat();
    let (index, _folder) = build(&codes);
    for query in [codes[0], Code::default()] {
        let all = ranked(&codes, query);
        for radius in [0, all[20_000].distance, 96] {
            let expected = &all[..all.partition_point(|hit| hit.distance <= radius)];
            assert_eq!(index.search().radius(radius).one(query).unwrap(), expected);
        }
    }
}

#[test]
fn wide_radius_searches_are_streamed_in_bounded_batches() {
    let (index, _folder) = build(&uniform(40_000, 11));
    let mut batches = Vec::new();
    let sink = |counts: Vec<usize>| {
        batches.push(counts.iter().sum::<usize>());
        Ok::<_, Error>(())
    };
    index.search().radius(96).stream(&uniform(250, 12), |_, hits| hits.len(), sink).unwrap();
    assert_eq!(batches.iter().sum::<usize>(), 250 * 40_000);
    assert!(batches.iter().all(|&hits| hits < 5_000_000), "{batches:?}");
}

#[test]
fn searches_are_exact_at_every_instruction_level_on_any_codes() {
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_mut))]
    let mut levels = vec![Level::baseline(), Level::new()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(
        [Level::new().as_sse4_2().map(Level::Sse4_2), Level::new().as_avx2().map(Level::Avx2)]
            .iter()
            .flatten(),
    );
    for (make, count) in
        [uniform, clustered].into_iter().flat_map(|make| [(make, 30_000), (make, 700)])
    {
        let codes = make(count, 13);
        let queries = make(200, 14);
        let (index, _folder) = build(&codes);
        let expected: Vec<_> =
            queries.iter().map(|&query| ranked(&codes, query)[..10].to_vec()).collect();
        for (&level, engine) in levels.iter().flat_map(|l| [(l, Engine::Tree), (l, Engine::Scan)]) {
            let search = index.search().engine(engine).level(level);
            assert_eq!(search.many(&queries).unwrap(), expected);
            assert_eq!(search.one(queries[0]).unwrap(), expected[0]);
        }
    }
}

#[test]
fn more_effort_finds_more_and_always_k() {
    let codes = clustered(100_000, 15);
    let queries = clustered(500, 16);
    let (index, _folder) = build(&codes);
    let exact = index.search().many(&queries).unwrap();
    let recall = |level| {
        let found = index.search().effort(Effort::new(level).unwrap()).many(&queries).unwrap();
        assert!(found.iter().all(|hits| hits.len() == 10 && hits.is_sorted()));
        let good = found
            .iter()
            .zip(&exact)
            .map(|(f, e)| f.iter().filter(|h| h.distance <= e[9].distance).count());
        good.sum::<usize>() as f64 / 5000.0
    };
    let recalls = [1, 5, 9].map(recall);
    assert!(recalls.is_sorted() && recalls[1] > 0.97 && recalls[2] > 0.998, "{recalls:?}");
}

#[test]
fn ids_beyond_32_bits_work_up_to_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    let codes = clustered(200, 17);
    let index = commit(folder.path(), |writer| {
        writer.skip_ids((1 << 32) - 50).unwrap();
        writer.add(&codes[..100]).unwrap();
        writer.skip_ids(MAX_IDS - 100 - writer.next_id()).unwrap();
        writer.add(&codes[100..]).unwrap();
        let expected = RequestError::TooManyCodes { first: MAX_IDS, count: 1 };
        assert!(matches!(writer.add(&codes[..1]), Err(Error::Invalid(error)) if error == expected));
    });
    let ids = ((1 << 32) - 50..(1 << 32) + 50).chain(MAX_IDS - 100..MAX_IDS);
    let expected = crate::oracle(ids.zip(codes.iter().copied()), codes[70]);
    assert_eq!(index.search().k(200).one(codes[70]).unwrap(), expected);
    assert_eq!(index.codes(&index.ids()).unwrap(), codes);
}

#[test]
#[ignore = "writes 4 GiB"]
fn file_offsets_beyond_32_bits_work() {
    let folder = tempfile::tempdir().unwrap();
    let index = commit(folder.path(), |writer| {
        let mut file = writer.new_attachment().unwrap();
        let zeros = vec![0; 1 << 26];
        (0..64).for_each(|_| file.put(&zeros).unwrap());
        assert_eq!(file.position(), 1 << 32);
        file.put(b"beyond").unwrap();
        writer.attach("large", file).unwrap();
    });
    assert_eq!(&index.verified_attachment("large").unwrap().unwrap()[1 << 32..], b"beyond");
}

#[test]
fn a_second_writer_is_refused() {
    let (_, folder) = build(&uniform(5, 18));
    let first = Writer::open(&folder).unwrap();
    assert!(matches!(Writer::open(&folder), Err(Error::Locked(_))));
    drop(first);
    assert!(Writer::open(&folder).is_ok());
}

#[test]
fn a_reader_during_writes_sees_whole_commits() {
    let (old, folder) = build(&uniform(100, 19));
    std::thread::scope(|scope| {
        let writing = scope.spawn(|| {
            (0..30).for_each(|i| drop(commit(folder.path(), |w| drop(w.add(&uniform(100, i))))))
        });
        while !writing.is_finished() {
            let index = Index::open(&folder).unwrap();
            let hits = index.search().radius(96).one(Code::default()).unwrap();
            assert!(hits.len() as u64 == index.len() && hits.len().is_multiple_of(100));
        }
    });
    assert_eq!(old.search().radius(96).one(Code::default()).unwrap().len(), 100);
    assert!(!old.is_current().unwrap());
}

#[test]
fn a_folder_with_other_files_is_refused_and_untouched() {
    for name in ["holiday.jpg", "00000000.segment"] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(name), "mine").unwrap();
        assert!(matches!(Writer::open(&folder), Err(Error::Occupied(_))));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

#[test]
fn many_small_commits_leave_few_segments() {
    let folder = tempfile::tempdir().unwrap();
    let codes = clustered(3000, 20);
    let mut writer = Writer::open(&folder).unwrap();
    for part in codes.chunks(10) {
        writer.add(part).and_then(|_| writer.commit()).unwrap();
        assert!(Index::open(&folder).unwrap().segments() <= 5);
    }
    assert_eq!(
        Index::open(&folder).unwrap().search().one(codes[7]).unwrap(),
        ranked(&codes, codes[7])[..10]
    );
}

#[test]
fn the_graph_skips_removed_codes_and_refuses_what_it_cannot_serve() {
    let folder = tempfile::tempdir().unwrap();
    let codes = uniform(500, 21);
    with_graphs(folder.path(), &codes);
    let index = commit(folder.path(), |writer| writer.remove(&(0..200).into()));
    let graph = index.search().engine(Engine::Hnsw);
    assert!(
        graph
            .many(&codes)
            .unwrap()
            .iter()
            .all(|hits| hits.len() == 10 && hits.iter().all(|h| h.id >= 200))
    );
    let some = IdSet::from(0..300);
    for search in [graph.clone().radius(3), graph.clone().only(&some), graph.per_group(1, &[0])] {
        assert!(matches!(
            search.one(codes[0]),
            Err(Error::Invalid(RequestError::UnsupportedByGraph))
        ));
    }
    let error = build(&codes).0.search().engine(Engine::Hnsw).one(codes[0]).unwrap_err();
    assert!(matches!(error, Error::NoGraph { has_part: false }));
}

#[test]
fn an_approximate_answer_is_the_same_alone_and_in_a_large_batch() {
    let few_bits = |codes: Vec<Code>| {
        codes.into_iter().map(|code| code & Code::from_bits(u64::MAX.into())).collect()
    };
    for (codes, queries) in [
        (clustered(60_000, 0), clustered(1200, 1)),
        // These run out of their budget.
        (few_bits(uniform(60_000, 2)), few_bits(uniform(1200, 3))),
    ] {
        let (index, _folder) = build(&codes);
        for level in [2, 3, 4, 9] {
            let search = index.search().effort(Effort::new(level).unwrap());
            let alone: Vec<_> = queries.iter().map(|&query| search.one(query).unwrap()).collect();
            assert!(search.many(&queries).unwrap() == alone, "effort {level}");
        }
    }
}
