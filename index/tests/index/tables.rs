//! More tables beside the main one, and the tags of their codes.

use patchdex_index::{Code, Error, Hit, IdSet, RequestError, Table};

use crate::{clustered, commit, ranked, uniform};

/// A tag of three bytes for each of `numbers`.
fn tags(numbers: impl IntoIterator<Item = u64>) -> Vec<u8> {
    numbers.into_iter().flat_map(|number| [number as u8, (number >> 8) as u8, 7]).collect()
}

#[test]
fn a_table_has_its_own_ids_and_its_tags_follow_them_through_every_change() {
    let [folder, merged] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let codes = clustered(1100, 1);
    commit(folder.path(), |writer| {
        writer.add(&uniform(5, 0)).unwrap();
        assert_eq!(writer.table("more", 3).add(&codes[..1000], &tags(0..1000)).unwrap(), 0..1000);
        let outcome = writer.table("more", 3).add(&codes[..2], &[0; 5]);
        assert!(matches!(
            outcome,
            Err(Error::Invalid(RequestError::TagLength { expected: 6, actual: 5 }))
        ));
    });
    let index = commit(folder.path(), |writer| {
        writer.table("more", 3).add(&codes[1000..], &tags(1000..1100)).unwrap();
    });
    let table = index.table("more").unwrap();
    assert_eq!((index.len(), table.len(), table.segments()), (5, 1100, 2));
    assert_eq!(table.search().one(codes[3]).unwrap(), ranked(&codes, codes[3])[..10]);
    assert_eq!(table.tags(&(990..1010).into()), tags(990..1010));
    assert!(index.table("other").is_none());

    let index = commit(folder.path(), |writer| {
        writer.table("more", 3).remove(&(10..500).into());
        writer.compact().unwrap();
    });
    let index = commit(merged.path(), |writer| {
        writer.table("more", 3).skip_ids(50).unwrap();
        assert_eq!(
            writer.table("more", 3).append(index.table("more").unwrap(), &|| false).unwrap(),
            50
        );
    });
    let table = index.table("more").unwrap();
    assert_eq!(table.ids(), IdSet::from_iter([50..60, 550..1150]));
    assert_eq!(table.tags(&table.ids()), tags((0..10).chain(500..1100)));
    assert_eq!((table.tag(550), table.tag(549)), (Some(&tags([500])[..]), None));
    index.verify().unwrap();
}

#[test]
fn a_table_in_memory_answers_as_one_on_disk_does() {
    let codes = clustered(3000, 2);
    let hits = Table::in_memory(&codes).unwrap().search().one(codes[9]).unwrap();
    assert_eq!(hits, ranked(&codes, codes[9])[..10]);
    assert!(Table::in_memory(&[]).unwrap().search().one(codes[9]).unwrap().is_empty());
}

#[test]
fn a_limit_for_each_code_leaves_room_beside_one_that_repeats() {
    let codes: Vec<Code> = [0; 20].into_iter().chain([1, 3, 7]).map(Code::from_bits).collect();
    let table = Table::in_memory(&codes).unwrap();
    let hits = table.search().k(4).per_code(2).one(codes[0]).unwrap();
    assert_eq!(hits.iter().map(|hit| hit.id).collect::<Vec<_>>(), [0, 1, 20, 21]);
}

#[test]
fn a_reset_main_table_takes_its_codes_back_with_tags_and_searches_return_them() {
    let directory = tempfile::tempdir().unwrap();
    let codes = clustered(1000, 3).repeat(2);
    commit(directory.path(), |writer| assert_eq!(writer.add(&codes).unwrap(), 0..2000));
    let index = commit(directory.path(), |writer| {
        writer.reset(3);
        assert_eq!(writer.add_tagged(&codes, &tags(0..2000)).unwrap(), 0..2000);
    });
    assert_eq!(index.tags(&index.ids()), tags(0..2000));
    for search in [index.search().k(301).unordered(), index.search().k(20).per_group(7, &[0, 900])]
    {
        let check = |query: usize, hits: Vec<Hit>, found: Vec<Code>| {
            assert!(hits.iter().map(|hit| codes[hit.id as usize]).eq(found));
            assert_eq!(hits.len(), search.one(codes[query]).unwrap().len());
        };
        search.stream_with_codes(&codes[..20], true, check, |_| Ok::<_, Error>(())).unwrap();
    }
}
