//! What the writers need from the process that they run in.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow};
use jvmprof_control::Message;

use crate::promise::{Promise, promise};

pub trait Host: Send + Sync {
    /// Starts a writer thread.
    fn spawn(&self, name: &str, work: Box<dyn FnOnce() + Send>) -> io::Result<()>;

    /// Logs a message without blocking.
    fn log(&self, message: &Message);

    /// Runs `work` with these signals blocked in the calling thread.
    fn without_signals(&self, _signals: [i32; 2], work: &mut dyn FnMut()) {
        work();
    }

    /// Runs before each access to the output called `name`. A test makes the disk stall or fail here.
    fn before_io(&self, _name: &str) -> io::Result<()> {
        Ok(())
    }
}

/// Locks a mutex even if a thread has panicked under it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Turns a panic into an error that holds the panic's message.
pub fn catch_panic<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let literal = panic.downcast_ref::<&str>().copied();
        let text = literal.or(panic.downcast_ref::<String>().map(String::as_str));
        Err(anyhow!("an internal error in jvmprof ({})", text.unwrap_or("a panic")))
    })
}

/// As [`catch_panic`], for work that fails in no other way.
pub fn panic_to_error(work: impl FnOnce()) -> Result<()> {
    catch_panic(|| {
        work();
        Ok(())
    })
}

/// Runs `work` on a new thread.
pub fn spawn_task<R: Send + 'static>(
    host: &dyn Host,
    name: &str,
    work: impl FnOnce() -> Result<R> + Send + 'static,
) -> Promise<R> {
    let (completer, promise) = promise();
    let spawned = host.spawn(name, Box::new(move || completer.settle(catch_panic(work))));
    spawned.context("cannot start a thread").map_or_else(|error| Promise::settled(Err(error)), |()| promise)
}
