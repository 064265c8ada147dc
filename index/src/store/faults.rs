//! The point, before every change to the disk, at which tests make a writer fail or die.

#[cfg(not(test))]
#[inline]
pub(crate) fn step() -> std::io::Result<()> {
    Ok(())
}

#[cfg(test)]
pub(crate) use tests::step;

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    use crate::{Code, Engine, Index, Result, Writer};

    type Hook = Box<dyn FnMut() -> io::Result<()>>;
    thread_local!(static HOOK: RefCell<Option<Hook>> = const { RefCell::new(None) });

    pub fn step() -> io::Result<()> {
        HOOK.with_borrow_mut(|hook| hook.as_mut().map_or(Ok(()), |hook| hook()))
    }

    fn codes(range: std::ops::Range<u128>) -> Vec<Code> {
        range.map(|i| Code::from_bits(i * 0x9e37_79b9_7f4a_7c15)).collect()
    }

    fn first_commit(path: &Path) -> Result<()> {
        let mut writer = Writer::open(path)?;
        writer.add(&codes(0..100))?;
        writer.attach_bytes("note", b"old")?;
        writer.commit()
    }

    /// Adds, removes, merges two segments on disk and replaces an attachment.
    fn second_commit(path: &Path) -> Result<()> {
        let mut writer = Writer::open(path)?;
        writer.limit_memory(120);
        writer.add(&codes(100..300))?;
        writer.remove(&(10..20).into());
        writer.attach_bytes("note", b"new")?;
        writer.commit()
    }

    /// The number of commits in a whole index at `path`.
    fn commits(path: &Path) -> usize {
        let index = match Index::open(path) {
            Err(crate::Error::Missing(_)) => return 0,
            index => index.unwrap(),
        };
        index.verify().unwrap();
        let found = index.search().radius(96).one(Code::default()).unwrap().len();
        match (found, index.attachment("note").unwrap()) {
            (100, b"old") => 1,
            (290, b"new") => 2,
            other => panic!("a mixture of commits: {other:?}"),
        }
    }

    fn finish_and_check(path: &Path) {
        for commit in &[first_commit, second_commit][commits(path)..] {
            commit(path).unwrap();
        }
        drop(Writer::open(path).unwrap());
        assert_eq!(commits(path), 2);
        assert_eq!(fs::read_dir(path).unwrap().count(), 4, "manifest, lock, segment and note");
    }

    #[test]
    fn a_write_that_fails_at_any_step_leaves_a_whole_commit() {
        for failing in 0.. {
            let directory = tempfile::tempdir().unwrap();
            let mut steps = 0..;
            HOOK.set(Some(Box::new(move || {
                if steps.next() < Some(failing) {
                    Ok(())
                } else {
                    Err(io::ErrorKind::StorageFull.into())
                }
            })));
            let outcome =
                first_commit(directory.path()).and_then(|()| second_commit(directory.path()));
            HOOK.set(None);
            finish_and_check(directory.path());
            if outcome.is_ok() {
                assert!(failing > 20, "only {failing} steps were tried");
                break;
            }
        }
    }

    #[test]
    fn a_leftover_that_cannot_be_deleted_does_not_stop_a_writer() {
        let directory = tempfile::tempdir().unwrap();
        first_commit(directory.path()).unwrap();
        // Like a file that is mapped on Windows, a directory outlasts `remove_file`.
        for number in 2..6 {
            fs::create_dir(directory.path().join(format!("{number:08}.segment"))).unwrap();
        }
        second_commit(directory.path()).unwrap();
        assert_eq!(commits(directory.path()), 2);
    }

    fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
        fs::create_dir_all(to)?;
        let mut files = fs::read_dir(from)?.flatten();
        files.try_for_each(|file| fs::copy(file.path(), to.join(file.file_name())).map(drop))
    }

    /// Does some `work` on the directory `root/live`, and gives what a kill at each step would leave.
    fn remains(root: &Path, work: impl FnOnce(&Path) -> Result<()>) -> Vec<PathBuf> {
        let live = root.join("live");
        let remains = root.join("remains");
        let source = live.clone();
        let target = remains.clone();
        let mut steps = 0..;
        HOOK.set(Some(Box::new(move || {
            copy_folder(&source, &target.join(steps.next().unwrap().to_string()))
        })));
        work(&live).unwrap();
        HOOK.set(None);
        fs::read_dir(remains).unwrap().flatten().map(|copy| copy.path()).collect()
    }

    #[test]
    fn a_writer_that_dies_at_any_step_leaves_a_whole_commit() {
        let root = tempfile::tempdir().unwrap();
        let mut seen = [0; 3];
        for copy in
            remains(root.path(), |live| first_commit(live).and_then(|()| second_commit(live)))
        {
            seen[commits(&copy)] += 1;
            finish_and_check(&copy);
        }
        assert!(seen.iter().all(|&count| count > 0), "{seen:?}");
    }

    #[test]
    fn an_upgrade_that_dies_at_any_step_keeps_the_codes_graphs_attachments_and_removals() {
        let upgrade = |path: &Path| {
            let mut writer = Writer::open(path)?;
            writer.attach_bytes("note", b"new")?;
            writer.commit()
        };
        let content = |path: &Path| {
            let index = Index::open(path).unwrap();
            index.verify().unwrap();
            let ask = |engine| index.search().engine(engine).one(Code::default()).unwrap();
            let hits = [Engine::Tree, Engine::Hnsw].map(ask);
            let catalog = index.verified_attachment("catalog").unwrap().unwrap().to_vec();
            (
                index.ids(),
                index.codes(&index.ids()).unwrap(),
                hits[0].clone(),
                hits[1].len(),
                catalog,
            )
        };
        let golden =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/golden/v1/with-removed/index");
        let root = tempfile::tempdir().unwrap();
        copy_folder(&golden, &root.path().join("live")).unwrap();
        let before = content(&golden);
        let copies = remains(root.path(), upgrade);
        assert!(copies.len() > 10);
        for copy in copies {
            assert!(content(&copy) == before);
            upgrade(&copy).unwrap();
            assert!(content(&copy) == before);
        }
    }
}
