//! Long work tells of its progress, and stops when it is asked to.

use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use patchdex::{Collection, Error, KeypointModel, Progress, Result};

use crate::TestDirectory;

/// Cancels once it has been asked this many times.
struct After(AtomicIsize);

impl Progress for After {
    fn cancelled(&self) -> bool {
        self.0.fetch_sub(1, Relaxed) <= 0
    }
}

#[test]
fn every_long_call_can_be_cancelled_at_any_point_and_leaves_nothing() {
    let directory = TestDirectory::with_index("");
    directory.rows("remove index photos/c.png");
    let path = directory.path("index");
    let photos = Collection::open(&path).unwrap();
    let crop = directory.photo("photos/a.png");
    type Call<'a> = &'a dyn Fn(&dyn Progress) -> Result<()>;
    let calls: [Call; 6] = [
        &|stop| photos.locate_with(&crop, stop).map(drop),
        &|stop| photos.overlap(None, Default::default(), stop).map(drop),
        &|stop| photos.nearest(crop.patch_at(0, 0)?).progress(stop).run().map(drop),
        &|stop| photos.verify(stop),
        &|stop| patchdex::region::clones(&crop, &KeypointModel::default(), stop).map(drop),
        &|stop| Collection::compact_with(&path, stop),
    ];
    let files = directory.names("index");
    for (number, call) in calls.into_iter().enumerate() {
        for asked in 0..2 {
            assert!(matches!(call(&After(asked.into())), Err(Error::Cancelled)), "call {number}");
            assert_eq!(directory.names("index"), files);
        }
    }
}

#[test]
fn an_index_whose_build_was_stopped_gives_no_all_clear() {
    let directory = TestDirectory::with_photos();
    let stopped = (0..100).any(|asked| {
        let stop = After(asked.into());
        let builder =
            Collection::builder(directory.path("index")).add(directory.path("photos")).unwrap();
        builder.progress(&stop).run().is_err() && directory.path("index").exists()
    });
    assert!(stopped);
    directory.refuses("overlap index photos", &["stopped before the end"]);
    directory.refuses("merge index -o merged", &["stopped before the end"]);
    directory.rows("index photos -o index");
    assert_eq!(directory.rows("overlap index photos").len(), 3);
}

#[test]
#[cfg(unix)]
fn a_pipe_gets_progress_and_a_signal_leaves_no_temporary_directory() {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    // A named pipe holds the command up for as long as the test needs.
    let start = |hangup_handler: libc::sighandler_t| {
        let directory = TestDirectory::with_photos();
        std::fs::create_dir(directory.path("tmp")).unwrap();
        assert!(Command::new("mkfifo").arg(directory.path("slow.png")).status().unwrap().success());
        let mut command = directory.command("overlap photos slow.png");
        let set_handler = move || {
            // SAFETY: the handler is `SIG_DFL` or `SIG_IGN`.
            unsafe { libc::signal(libc::SIGHUP, hangup_handler) };
            Ok(())
        };
        // SAFETY: `signal` is async-signal-safe, so it may run between `fork` and `exec`.
        unsafe { command.pre_exec(set_handler) };
        let child = command
            .env("TMPDIR", directory.path("tmp"))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        (directory, child)
    };
    let cases = [
        ("-INT", libc::SIG_DFL, Some(130)),
        ("-TERM", libc::SIG_DFL, Some(143)),
        ("-HUP", libc::SIG_DFL, Some(129)),
        // Under `nohup`, SIGHUP does not replace the exit code.
        ("-TERM -HUP", libc::SIG_IGN, Some(143)),
        ("-KILL", libc::SIG_DFL, None),
    ];
    for ((directory, mut child), signals, code) in
        cases.map(|(signals, handler, code)| (start(handler), signals, code))
    {
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().starts_with("Encoding photos 0/1")));
        let run_another = || {
            let mut command = directory.command("overlap photos");
            assert!(
                command.env("TMPDIR", directory.path("tmp")).output().unwrap().status.success()
            );
        };
        run_another();
        assert_eq!(directory.names("tmp").len(), 2);
        for signal in signals.split(' ') {
            Command::new("kill").args([signal, &child.id().to_string()]).status().unwrap();
        }
        if code.is_some() {
            directory.write("slow.png", directory.read("photos/a.png"));
        }
        assert_eq!(child.wait().unwrap().code(), code);
        if code.is_none() {
            run_another();
        }
        assert!(directory.names("tmp").is_empty());
    }
}
