//! Decoding photos on all threads, in order, within a budget of memory.
//!
//! 1. Each worker takes the next source, reads its bytes, and learns its size from the header.
//! 2. It waits at the [`Gate`] until all earlier photos have been admitted and the budget has room.
//! 3. It decodes the photo, works on it, and sends the outcome to the calling thread.
//! 4. That thread, the *consumer*, puts the outcomes back in order and hands them to the sink. Only
//!    then do a photo's pixels return to the budget.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Condvar, Mutex, OnceLock, mpsc};
use std::thread;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Dataset, Encoded, Fault, Photo, Source};
use crate::error::{RequestError, ensure};
use crate::support::sync::lock;
use crate::{Error, Progress, Result};

/// The pixels that may be in flight at once. One photo is always let in, however large.
const PIXEL_BUDGET: u64 = 100_000_000;
/// Few photos of this many pixels are in flight at once, so each may use all threads.
const LARGE_PHOTO: u64 = 2_000_000;
/// The photos that each thread may be ahead of the consumer.
const PHOTOS_AHEAD: usize = 8;

/// Lets photos in by turn, so that the one that the consumer waits for is never kept out.
#[derive(Default)]
struct Gate {
    state: Mutex<State>,
    changed: Condvar,
    /// The most photos that may be admitted and not yet consumed.
    most_in_flight: usize,
}

#[derive(Default)]
struct State {
    admitted: usize,
    consumed: usize,
    /// The pixels of the photos in flight.
    pixels: u64,
    closed: bool,
}

impl Gate {
    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock().expect("no code panics under the lock"));
        self.changed.notify_all();
    }

    /// Waits for the turn of photo number `index`, and for room. False if the gate has closed.
    fn enter(&self, index: usize, pixels: u64) -> bool {
        let must_wait = |state: &mut State| {
            let in_flight = state.admitted - state.consumed;
            let has_room = in_flight == 0
                || (in_flight < self.most_in_flight && state.pixels + pixels <= PIXEL_BUDGET);
            !(state.closed || (state.admitted == index && has_room))
        };
        let state = self.state.lock().and_then(|state| self.changed.wait_while(state, must_wait));
        let open = state.is_ok_and(|state| !state.closed);
        self.change(|state| {
            state.admitted += 1;
            state.pixels += pixels;
        });
        open
    }

    /// Makes room, once the oldest photo in flight, of these `pixels`, has been consumed.
    fn leave(&self, pixels: u64) {
        self.change(|state| {
            state.consumed += 1;
            state.pixels -= pixels;
        });
    }
}

/// Closes the gate however the consumer ends.
struct Closer<'a>(&'a Gate);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        self.0.change(|state| state.closed = true);
    }
}

/// What became of a photo.
struct Done<S, T> {
    source: S,
    /// Its share of the budget.
    pixels: u64,
    outcome: thread::Result<Result<T, Fault>>,
}

/// A photo's share of the budget. One whose size is unknown takes none.
fn budget_share(encoded: &Encoded) -> u64 {
    let (width, height) = encoded.dimensions().unwrap_or_default();
    (u64::from(width) * u64::from(height)).min(PIXEL_BUDGET)
}

fn pool(threads: usize) -> Result<ThreadPool> {
    ThreadPoolBuilder::new().num_threads(threads).build().map_err(Error::other)
}

/// Reads each of `sources` and passes it to `work`, on all threads. `sink` gets the outcomes in order
/// on the calling thread, and ends the run by failing.
pub(crate) fn process<S: Borrow<Source> + Send, T: Send>(
    sources: impl Iterator<Item = S> + Send,
    max_pixels: u64,
    work: impl Fn(&Source, &Encoded) -> Result<T, Fault> + Sync,
    mut sink: impl FnMut(&Source, Result<T>) -> Result<()>,
) -> Result<()> {
    let mut finish = |source: &Source, outcome: Result<T, Fault>| {
        sink(source, outcome.map_err(|fault| fault.of(&source.path)))
    };
    let most_sources = sources.size_hint().1.unwrap_or(usize::MAX);
    if most_sources <= 1 {
        for source in sources {
            let source: &Source = source.borrow();
            finish(source, source.read(max_pixels).and_then(|encoded| work(source, &encoded)))?;
        }
        return Ok(());
    }
    let cores = rayon::current_num_threads();
    let threads = cores.min(most_sources);
    let gate = Gate { most_in_flight: PHOTOS_AHEAD * threads, ..Gate::default() };
    // Small photos keep every core busy, so each worker keeps its parallel calls to one thread.
    let pools: Vec<ThreadPool> = (0..threads).map(|_| pool(1)).collect::<Result<_>>()?;
    let shared_pool = OnceLock::new();
    let sources = Mutex::new(sources.enumerate());
    let produce = |sender: mpsc::Sender<(usize, Done<S, T>)>| {
        // A call of its own releases the lock before the loop's body runs.
        let next_source = || lock(&sources).next();
        while let Some((index, source)) = next_source() {
            let encoded = source.borrow().read(max_pixels);
            let pixels = encoded.as_deref().map_or(0, budget_share);
            if !gate.enter(index, pixels) {
                return;
            }
            let borrowed: &Source = source.borrow();
            let run = || catch_unwind(AssertUnwindSafe(|| work(borrowed, &*encoded?)));
            let outcome = if pixels >= LARGE_PHOTO
                && let Ok(pool) = shared_pool.get_or_init(|| pool(cores))
            {
                pool.install(run)
            } else {
                run()
            };
            let _ = sender.send((index, Done { source, pixels, outcome }));
        }
    };
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        let _closer = Closer(&gate);
        for (pool, sender) in pools.iter().zip(vec![sender; threads]) {
            scope.spawn(|| pool.install(|| produce(sender)));
        }
        let mut waiting = BTreeMap::new();
        let mut next = 0;
        for (index, done) in receiver {
            waiting.insert(index, done);
            while let Some(Done { source, pixels, outcome }) = waiting.remove(&next) {
                finish(source.borrow(), outcome.unwrap_or_else(|panic| resume_unwind(panic)))?;
                next += 1;
                gate.leave(pixels);
            }
        }
        Ok(())
    })
}

impl Dataset {
    /// Decodes each photo and passes it to `work`, on all threads. `sink` gets the outcomes in the
    /// dataset's order on the calling thread, and ends the run by failing.
    pub fn for_each<T: Send>(
        &self,
        work: impl Fn(Photo) -> Result<T, Fault> + Sync,
        sink: impl FnMut(&Source, Result<T>) -> Result<()>,
    ) -> Result<()> {
        let work = |_: &Source, encoded: &Encoded| work(encoded.decode(self.reading())?);
        process(self.sources.iter(), self.max_pixels, work, sink)
    }

    /// Like [`for_each`](Self::for_each), but it reports the photos that fail and goes on without
    /// them. It is an error if all do.
    pub(crate) fn for_each_readable<T: Send>(
        &self,
        progress: &dyn Progress,
        work: impl Fn(Photo) -> Result<T, Fault> + Sync,
        mut sink: impl FnMut(&Source, T) -> Result<()>,
    ) -> Result<()> {
        let mut any_read = false;
        self.for_each(work, |source, outcome| {
            any_read |= outcome.is_ok();
            match outcome {
                Err(error) if self.sources.len() > 1 => progress.skipped(&error),
                outcome => sink(source, outcome?)?,
            }
            progress.tick(1)
        })?;
        ensure!(any_read, RequestError::NoReadableImages { count: self.sources.len() });
        Ok(())
    }
}
