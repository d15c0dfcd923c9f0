//! Asks another thread to take its samples of the wall clock, or as the holder of a lock.

pub use crate::disposition::Sigaction;
use crate::disposition::{is_real_time, queue_with_cookie};
use crate::session::Session;
use crate::tid::Tid;

/// Signals a thread of this process, so that it takes the samples that are due.
///
/// A real-time signal is not sent while the previous one is pending. If the thread blocks the signal, each one would
/// take another entry in the signal queue, which the application shares.
pub fn send(pid: u32, tid: Tid, signal: i32) {
    let slot = is_real_time(signal)
        .then(|| Session::with_active(|session| session.threads.get(tid)))
        .flatten()
        .flatten();
    if slot.is_none_or(|slot| slot.claim_signal()) && queue_with_cookie(pid, tid, signal).is_err() {
        slot.inspect(|slot| slot.cancel_signal());
    }
}
