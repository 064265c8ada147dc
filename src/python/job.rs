//! Running a long call without the GIL, while Python still sees Ctrl-C and draws progress.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::pictures;
use crate::photo::Source;
use crate::support::sync::lock;
use crate::{Error, Progress, Result};

/// How often Python gets to handle signals and draw progress.
const PAUSE: Duration = Duration::from_millis(50);
/// The pictures that may wait between Python and the threads.
const WAITING_PICTURES: usize = 8;

/// This process's threads. A forked child, such as a data loader's, inherits none, and so makes its own.
fn pool() -> PyResult<Arc<ThreadPool>> {
    /// The pool, and the id of the process that made it.
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let this_process = std::process::id();
    let mut kept = lock(&POOL);
    if let Some((owner, pool)) = &*kept
        && *owner == this_process
    {
        return Ok(pool.clone());
    }
    let pool = create_pool()?;
    // The parent's pool is not dropped, since its threads do not exist here.
    std::mem::forget(kept.replace((this_process, pool.clone())));
    Ok(pool)
}

fn create_pool() -> PyResult<Arc<ThreadPool>> {
    let pool = ThreadPoolBuilder::new().build();
    Ok(Arc::new(pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?))
}

/// What Python's listener is told.
#[derive(Clone, Default)]
struct Report {
    stage: String,
    done: u64,
    total: u64,
    status: String,
    /// Those since the last report.
    warnings: Vec<String>,
}

/// The progress that the work writes and Python's thread reads.
#[derive(Default)]
struct Watch {
    report: Mutex<Report>,
    cancelled: AtomicBool,
}

impl Progress for Watch {
    fn stage(&self, name: &str, total: u64) {
        let report = &mut *lock(&self.report);
        let warnings = std::mem::take(&mut report.warnings);
        *report = Report { stage: name.into(), total, warnings, ..Report::default() };
    }

    fn advance(&self, steps: u64) {
        lock(&self.report).done += steps;
    }

    fn status(&self, text: &str) {
        lock(&self.report).status = text.into();
    }

    fn warn(&self, text: &str) {
        lock(&self.report).warnings.push(text.into());
    }

    fn skipped(&self, error: &Error) {
        lock(&self.report).warnings.push(format!("skipped {error}"));
    }

    fn cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }
}

impl Watch {
    /// Lets Python handle signals, and calls `listener` with the report.
    fn show(&self, py: Python<'_>, listener: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        py.check_signals()?;
        let mut report = lock(&self.report);
        let Report { stage, done, total, status, warnings } = report.clone();
        report.warnings.clear();
        drop(report);
        if let Some(listener) = listener {
            listener.call1((stage, done, total, status, warnings))?;
        }
        Ok(())
    }
}

/// Runs `work` on the pool. An exception in Python meanwhile cancels it, and is raised when it ends.
pub(super) fn run<T: Send>(
    py: Python<'_>,
    listener: Option<&Bound<'_, PyAny>>,
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send,
) -> PyResult<T> {
    run_fed(py, listener, None, |progress, _| work(progress))
}

/// The same for work that takes `pictures`: names, each with a picture. They are taken on this thread,
/// since an iterator may be bound to it.
pub(super) fn run_fed<T: Send>(
    py: Python<'_>,
    listener: Option<&Bound<'_, PyAny>>,
    pictures: Option<Bound<'_, PyIterator>>,
    work: impl FnOnce(&dyn Progress, Option<mpsc::Receiver<Source>>) -> Result<T> + Send,
) -> PyResult<T> {
    let watch = &Watch::default();
    let (picture_sender, picture_receiver) = mpsc::sync_channel(WAITING_PICTURES);
    let picture_receiver = pictures.is_some().then_some(picture_receiver);
    let (outcome_sender, outcome_receiver) = mpsc::channel();
    // `detach` needs to share it.
    let outcome_receiver = Mutex::new(outcome_receiver);
    // The work blocks a thread while it waits for `pictures`, whose iterator may itself need the pool.
    let pool = if pictures.is_some() { create_pool()? } else { pool()? };
    pool.in_place_scope(|scope| {
        scope.spawn(move |_| {
            let _ = outcome_sender.send(work(watch, picture_receiver));
        });
        // Python's first exception, which cancels the work.
        let mut exception = None;
        if let Some(pictures) = pictures {
            exception = feed(pictures, &picture_sender, || watch.show(py, listener)).err();
        }
        watch.cancelled.store(exception.is_some(), Relaxed);
        drop(picture_sender);

        let outcome = loop {
            let received = py.detach(|| lock(&outcome_receiver).recv_timeout(PAUSE));
            if exception.is_none() {
                exception = watch.show(py, listener).err();
            }
            watch.cancelled.store(exception.is_some(), Relaxed);
            match received {
                Ok(outcome) => break outcome,
                Err(mpsc::RecvTimeoutError::Disconnected) => break Err(Error::Cancelled),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
            }
        };
        match exception {
            Some(exception) => Err(exception),
            None => Ok(outcome?),
        }
    })
}

/// Sends `pictures` until they end or are no longer taken.
fn feed(
    pictures: Bound<'_, PyIterator>,
    sender: &mpsc::SyncSender<Source>,
    show: impl Fn() -> PyResult<()>,
) -> PyResult<()> {
    let py = pictures.py();
    let mut shown = Instant::now();
    for item in pictures {
        let (name, picture): (std::path::PathBuf, Bound<'_, PyAny>) = item?.extract()?;
        let source = Source::in_memory(name, pictures::encoded(&picture)?);
        if py.detach(|| sender.send(source)).is_err() {
            break;
        }
        if shown.elapsed() > PAUSE {
            shown = Instant::now();
            show()?;
        }
    }
    Ok(())
}

/// Like [`run`], but on this thread if the work is `small`: then it must start no parallel work.
pub(super) fn run_sized<T: Send>(
    py: Python<'_>,
    small: bool,
    work: impl FnOnce(&dyn Progress) -> Result<T> + Send,
) -> PyResult<T> {
    if small { Ok(py.detach(|| work(&()))?) } else { run(py, None, work) }
}
