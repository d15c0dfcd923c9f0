//! Asks another thread to take its wall-clock samples.

use core::sync::atomic::Ordering::SeqCst;

pub use crate::disposition::Sigaction;
use crate::disposition::{is_real_time, queue_marked};
use crate::session::Session;
use crate::tid::Tid;

/// Has a thread of this process take the samples that are due for it.
///
/// A real-time signal is not sent while the last one is pending. For a thread that blocks it, each would take another
/// place in the signal queue, which the application shares.
pub fn send(pid: u32, tid: Tid, signal: i32) {
    let slot = is_real_time(signal)
        .then(|| Session::with_active(|session| session.threads.get(tid)))
        .flatten()
        .flatten();
    if slot.is_none_or(|slot| !slot.is_signalled.swap(true, SeqCst))
        && queue_marked(pid, tid, signal).is_err()
    {
        slot.inspect(|slot| slot.is_signalled.store(false, SeqCst));
    }
}
