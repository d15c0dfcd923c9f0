//! Reports the start and the exit of the calling thread to the current run.

use std::sync::OnceLock;

use crate::current_run;
use crate::sync::catch_panic;

/// Starts sampling the calling thread, which is new, until it exits.
pub fn on_start() {
    if let Some(run) = current_run::get() {
        run.threads.add_current();
    }
    register_exit_destructor();
}

pub fn on_exit() {
    if let Some(run) = current_run::get() {
        run.threads.remove_current();
    }
}

/// Has the C library call [`on_exit`] when the calling thread exits.
pub fn register_exit_destructor() {
    /// This is a static because threads keep their value for the key beyond the run that set it.
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    extern "C" fn destructor(_: *mut libc::c_void) {
        catch_panic(on_exit);
    }
    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` is valid for writing, and the library is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(destructor)) } == 0).then_some(key)
    });
    // SAFETY: the key exists. Any value but null makes its destructor run.
    key.map(|key| unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) });
}
