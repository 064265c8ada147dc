//! Ctrl-C, SIGTERM and SIGHUP. The first lets the work save what it has and clean up; a second does not wait.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// A shell reports a process that a signal has ended with this, plus the signal's number.
const SIGNALLED: i32 = 128;

/// The exit code for the signal that has come; 0 if none has.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

pub(super) fn listen() {
    let is_stopping = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        let code = SIGNALLED + signal;
        let _ = flag::register_conditional_shutdown(signal, code, is_stopping.clone());
        let _ = flag::register(signal, is_stopping.clone());
        let _ = flag::register_usize(signal, RECEIVED.clone(), code as usize);
    }
    #[cfg(unix)]
    listen_for_hangup();
}

/// A closing terminal may send SIGHUP twice, so a second one does not cut the clean-up short.
#[cfg(unix)]
fn listen_for_hangup() {
    use signal_hook::consts::SIGHUP;
    // SAFETY: all zeros are a valid `sigaction`, and with a null action the call only reads the current one.
    let handler = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &raw mut action);
        action.sa_sigaction
    };
    // Under `nohup` it stays ignored.
    if handler != libc::SIG_IGN {
        let _ = flag::register_usize(SIGHUP, RECEIVED.clone(), (SIGNALLED + SIGHUP) as usize);
    }
}

/// The exit code for the signal that has come.
pub(super) fn received() -> Option<u8> {
    Some(RECEIVED.load(Relaxed) as u8).filter(|&code| code > 0)
}
