//! The groups of an index's photos. Finding them reads every photo, so it is done once, on a thread of
//! its own, when they are first asked for.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;

use super::snapshot::Snapshot;
use crate::audit::{AuditOptions, Group, find_indexed_overlap, summarize_groups};
use crate::render::{ReviewData, describe_review};
use crate::{Error, Progress};

pub(super) struct AuditResult {
    /// The largest first.
    pub groups: Vec<Group>,
    pub review: ReviewData,
}

#[derive(Default)]
pub(super) struct Groups {
    /// Set by the request that starts the thread.
    begun: OnceLock<()>,
    found: OnceLock<Result<AuditResult, Arc<Error>>>,
    /// How far the search for them has come.
    pub steps: AtomicU64,
    /// Whether the index has a later commit.
    pub is_outdated: AtomicBool,
}

impl Progress for Groups {
    fn advance(&self, steps: u64) {
        self.steps.fetch_add(steps, Relaxed);
    }

    fn cancelled(&self) -> bool {
        self.is_outdated.load(Relaxed)
    }
}

/// The groups of `snapshot`, once they are known.
pub(super) fn poll_groups(snapshot: &Arc<Snapshot>) -> Option<&Result<AuditResult, Arc<Error>>> {
    snapshot.groups.begun.get_or_init(|| {
        let snapshot = snapshot.clone();
        thread::spawn(move || {
            let outcome = find_groups(&snapshot).map_err(Arc::new);
            let _ = snapshot.groups.found.set(outcome);
        });
    });
    snapshot.groups.found.get()
}

fn find_groups(snapshot: &Snapshot) -> crate::Result<AuditResult> {
    // A pool of its own leaves the usual one free for clicks.
    let pool = rayon::ThreadPoolBuilder::new().build().map_err(Error::other)?;
    let (sets, options) =
        ([&*snapshot.collection], AuditOptions { review: true, ..snapshot.audit_options.clone() });
    sets[0].check_finished()?;
    let overlap = pool.install(|| find_indexed_overlap(&sets, &options, &snapshot.groups))?;
    Ok(AuditResult {
        groups: summarize_groups(&overlap.pairs),
        review: describe_review(&sets, &[], &overlap),
    })
}
