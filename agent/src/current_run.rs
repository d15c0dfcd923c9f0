//! The one slot through which callbacks and hooks reach the run that is sampling.
//!
//! A run holds the slot for as long as it uses anything process-wide: JVMTI events, the active session, the thread
//! table and the probe sites. The lock is held only to copy or replace the pointer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, PoisonError, RwLock};

use crate::context::RunContext;

struct CurrentRun {
    run: RwLock<Option<Arc<RunContext>>>,
    /// Lets idle hooks skip the lock. A forked child clears this flag, since a thread that no longer exists may hold
    /// the lock there.
    is_occupied: AtomicBool,
    fork_handler: Once,
}

/// This is a static because JVMTI callbacks, native methods and patched imports take no argument of ours.
static CURRENT: CurrentRun =
    CurrentRun { run: RwLock::new(None), is_occupied: AtomicBool::new(false), fork_handler: Once::new() };

pub fn exists() -> bool {
    CURRENT.is_occupied.load(Ordering::Acquire)
}

/// Do not keep the result while blocking: it keeps the run's sample buffers mapped.
pub fn get() -> Option<Arc<RunContext>> {
    exists().then(|| CURRENT.run.read().unwrap_or_else(PoisonError::into_inner).clone())?
}

/// Makes `run` the current one. Returns false if another run holds the slot.
pub fn claim(run: &Arc<RunContext>) -> bool {
    extern "C" fn in_child() {
        CURRENT.is_occupied.store(false, Ordering::Release);
    }
    // SAFETY: the handler only stores a flag, and the library is never unloaded.
    CURRENT.fork_handler.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    let mut slot = CURRENT.run.write().unwrap_or_else(PoisonError::into_inner);
    let is_free = slot.is_none();
    if is_free {
        *slot = Some(run.clone());
        CURRENT.is_occupied.store(true, Ordering::Release);
    }
    is_free
}

/// Empties the slot if it holds this very run.
pub fn release(run: &Arc<RunContext>) {
    let mut slot = CURRENT.run.write().unwrap_or_else(PoisonError::into_inner);
    if slot.take_if(|current| Arc::ptr_eq(current, run)).is_some() {
        CURRENT.is_occupied.store(false, Ordering::Release);
    }
}
