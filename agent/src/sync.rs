//! Locks, waits and panics, as they must be inside someone else's process.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};

/// The standard mutex is a bare futex. `parking_lot` registers a thread-local destructor when it waits,
/// which takes the loader's lock; we lock in threads that a library's constructor is waiting for.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes a lock whose holder may be blocked in the JVM. Returns `None` if `timeout` is over first.
pub fn try_lock_for<T>(mutex: &Mutex<T>, timeout: Duration) -> Option<MutexGuard<'_, T>> {
    let mut guard = None;
    wait_until(timeout, Duration::from_micros(200), || {
        guard = match mutex.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        };
        guard.is_some()
    });
    guard
}

/// Keeps a panic from crossing into the JVM.
pub fn catch_panic<R>(work: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Polls `is_done` every `pause`, and returns false if `timeout` is over first.
pub fn wait_until(timeout: Duration, pause: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let mut deadline = None;
    while !is_done() {
        if Instant::now() > *deadline.get_or_insert_with(|| Instant::now() + timeout) {
            return false;
        }
        std::thread::sleep(pause);
    }
    true
}
