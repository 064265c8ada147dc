//! How long calls report on their work and learn that they should stop.

use patchdex_index::Cancellation;

use crate::error::Counts;
use crate::{Error, Result};

/// Receives the progress of a long call, from any thread. `()` ignores it all.
pub trait Progress: Sync {
    /// A new stage of `total` steps begins.
    fn stage(&self, _name: &str, _total: u64) {}
    /// The current stage has done `steps` more.
    fn advance(&self, _steps: u64) {}
    /// A short, changing remark on the stage, such as the loss.
    fn status(&self, _text: &str) {}
    /// Something that the user should be told once.
    fn note(&self, _text: &str) {}
    /// Something that the user must be told, even one who asked for quiet.
    fn warn(&self, text: &str) {
        self.note(text);
    }
    /// Files were found that are not taken for photos; this many of each kind.
    fn passed_over(&self, _kinds: &Counts) {}
    /// A file could not be read, and the work goes on without it.
    fn skipped(&self, _error: &Error) {}
    /// Whether to stop soon with [`Error::Cancelled`].
    fn cancelled(&self) -> bool {
        false
    }
}

impl Progress for () {}

impl Cancellation for &dyn Progress {
    fn is_cancelled(&self) -> bool {
        self.cancelled()
    }
}

impl dyn Progress + '_ {
    /// Advances by `steps`, and fails if the work was cancelled.
    pub(crate) fn tick(&self, steps: u64) -> Result<()> {
        self.advance(steps);
        Ok(self.check_cancelled()?)
    }
}
