//! Locks, threads and panics, as they must be inside someone else's process.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

/// The standard mutex is a bare futex. `parking_lot` registers a thread-local destructor when it waits,
/// which takes the loader's lock; we lock in threads that a library's constructor is waiting for.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps a panic from crossing into the JVM.
pub fn catch_panic<R>(work: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Starts a thread of our own. Its CPU time is sampled like any other's, so that profiles show what we cost.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    task(name, work).map(drop)
}

/// Work that a thread of ours is doing.
pub struct Task<R>(JoinHandle<R>);

pub fn task<R: Send + 'static>(name: &str, work: impl FnOnce() -> R + Send + 'static) -> io::Result<Task<R>> {
    std::thread::Builder::new().name(name.into()).spawn(|| crate::threads::as_ours(work)).map(Task)
}

impl<R> Task<R> {
    pub fn is_done(&self) -> bool {
        self.0.is_finished()
    }

    /// `None` if it has panicked.
    pub fn wait(self) -> Option<R> {
        self.0.join().ok()
    }
}
