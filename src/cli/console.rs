//! Progress, remarks and warnings on standard error.

use std::io::{self, Write};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle, WeakProgressBar};

use super::signals;
use crate::photo::{Counts, SkipReport, SkippedFile, add_counts};
use crate::support::names;
use crate::support::sync::lock;
use crate::{Collection, Error, Progress};

/// A log has no bar. It gets its first line after this long, and each pause is then twice the last.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const REDRAW_INTERVAL: Duration = Duration::from_millis(200);

pub(super) struct Console {
    quiet: bool,
    bar: ProgressBar,
    /// What has not been read, since the last closing line.
    skipped: Mutex<SkipReport>,
}

/// Writes how far the bar is, now and then, for as long as it exists.
fn log(bar: WeakProgressBar) {
    let mut pause = FIRST_PAUSE;
    loop {
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(2 * pause);
        let Some(bar) = bar.upgrade() else { return };
        if !bar.is_finished() && !bar.prefix().is_empty() {
            let total = bar.length().filter(|&total| total > 0);
            let steps =
                total.map(|total| format!(" {}/{total}", bar.position())).unwrap_or_default();
            let line = format!("{}{steps} {}", bar.prefix(), bar.message());
            let _ = writeln!(io::stderr(), "{}", line.trim_end());
        }
    }
}

impl Console {
    pub fn new(quiet: bool) -> Self {
        let target =
            if quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let bar = ProgressBar::with_draw_target(None, target);
        if bar.is_hidden() && !quiet {
            let bar = bar.downgrade();
            thread::spawn(|| log(bar));
        }
        Self { quiet, bar, skipped: Mutex::default() }
    }

    /// Takes the bar off the screen.
    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }

    /// The files that have not been read so far.
    pub fn get_skip_report(&self) -> SkipReport {
        lock(&self.skipped).clone()
    }

    /// Prints the command's last line: the report of the files that it has not read, if there are any.
    pub fn close(&self) {
        let skipped = self.get_skip_report();
        self.close_with(&skipped.to_string(), &skipped);
    }

    /// Prints `verdict` as the last line instead. If its `skipped` has unread pictures, it is printed
    /// even if the console is to be quiet.
    pub fn close_with(&self, verdict: &str, skipped: &SkipReport) {
        *lock(&self.skipped) = SkipReport::default();
        if verdict.is_empty() {
            return;
        }
        if skipped.unread.is_empty() {
            self.note(verdict);
        } else {
            self.warn(verdict);
        }
    }

    /// Warns if the files of the entries at `indices` have changed since they were indexed.
    pub fn warn_of_changes(
        &self,
        collection: &Collection,
        indices: impl IntoIterator<Item = usize>,
    ) {
        if let Some(warning) = collection.describe_changes(indices) {
            self.warn(&warning);
        }
    }
}

impl Progress for Console {
    fn stage(&self, name: &str, total: u64) {
        let template = match total {
            0 => "{spinner} {prefix} {elapsed}",
            _ => "{prefix} [{bar:30}] {human_pos}/{human_len}, {eta} left  {msg}",
        };
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.bar.set_style(style.progress_chars("=> "));
        }
        self.bar.reset();
        self.bar.set_length(total);
        self.bar.set_prefix(name.to_owned());
        self.bar.set_message("");
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(REDRAW_INTERVAL);
        }
    }

    fn advance(&self, steps: u64) {
        self.bar.inc(steps);
    }

    fn status(&self, text: &str) {
        self.bar.set_message(text.to_owned());
    }

    fn warn(&self, text: &str) {
        let _ = self.bar.suspend(|| writeln!(io::stderr(), "{}", names::in_terminal(text)));
    }

    fn passed_over(&self, kinds: &Counts) {
        add_counts(&mut lock(&self.skipped).passed_over, kinds);
    }

    fn note(&self, text: &str) {
        if !self.quiet {
            self.warn(text);
        }
    }

    fn skipped(&self, error: &Error) {
        // Some commands meet a file more than once.
        if let Error::Photo { path, fault } = error
            && !lock(&self.skipped).insert(SkippedFile::new(path, fault))
        {
            return;
        }
        self.warn(&format!("skipped {}", super::remedy::explained(error)));
    }

    fn cancelled(&self) -> bool {
        signals::received().is_some()
    }
}
