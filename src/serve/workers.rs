//! Working out answers on other threads: a few at a time, and only while their clients wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::Semaphore;

use super::reply::Reply;
use crate::Progress;

/// A queue of work, of which a fixed number runs at once. That keeps memory flat.
pub(super) struct Workers(Arc<Semaphore>);

/// Whoever waits for an answer. Work for it is cancelled when it leaves.
#[derive(Default)]
struct Client {
    has_left: AtomicBool,
}

impl Progress for Client {
    fn cancelled(&self) -> bool {
        self.has_left.load(Relaxed)
    }
}

/// The future of an answer is dropped when its connection closes, and this with it.
struct Waiting(Arc<Client>);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.has_left.store(true, Relaxed);
    }
}

impl Workers {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Semaphore::new(count)))
    }

    pub async fn run(&self, work: impl FnOnce(&dyn Progress) -> Reply + Send + 'static) -> Reply {
        let turn = self.0.clone().acquire_owned().await;
        let waiting = Waiting(Arc::default());
        let client = waiting.0.clone();
        let outcome = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&*client)
        });
        outcome.await?
    }
}
