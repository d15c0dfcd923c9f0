//! Hooks on `pthread_create`, `dlsym`, `dlclose` and the functions that end the process, in every library.
//!
//! JVMTI tells only of Java threads, and late. A hook on `pthread_create` sees all of them from their first
//! instruction. The JVM calls `dlsym` between loading a library and running any of its functions, which is
//! the time to hook that library. `dlopen` itself is left alone: it searches the paths of its caller.
//! The time of a `dlclose` tells whose code a sample was in, when libraries take turns at one address.

pub mod exit;
mod imports;
pub mod thread_lifetime;

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering};

use jvmprof_sampler::arch::Jump;
use jvmprof_sampler::{clock, detour};
use jvmprof_symbols::{Departure, loaded};

use crate::current_run;
use crate::sync::{catch_panic, lock};
use imports::Redirection;

/// How many of the libraries that were ever loaded have had their turn. This is a static because the
/// hooks outlive runs.
static HOOKED: AtomicU64 = AtomicU64::new(0);

/// Hooks the libraries that have been loaded since the last call. The hooks stay, idle, after a run.
pub fn refresh() {
    let always = [
        Redirection { name: c"pthread_create", from: libc::pthread_create as _, to: create_thread as _ },
        Redirection { name: c"dlsym", from: libc::dlsym as _, to: dlsym_hook as _ },
        Redirection { name: c"dlclose", from: libc::dlclose as _, to: close_library as _ },
    ];
    let of_exits = exit::hooks().map(|(name, from, to)| Redirection { name, from, to });
    let redirections: Vec<_> = always.into_iter().chain(of_exits).collect();
    let mut complete = true;
    let hooked = HOOKED.load(Ordering::Acquire);
    let loads = loaded::for_each_since(hooked, |image| complete &= imports::redirect(image, &redirections));
    if complete {
        HOOKED.fetch_max(loads, Ordering::Release);
    }
}

unsafe extern "C" fn close_library(handle: *mut c_void) -> c_int {
    let before =
        catch_panic(|| current_run::exists().then(|| (loaded::generation().unloads, loaded::identities())))
            .flatten();
    // SAFETY: the caller's argument is passed on.
    let result = unsafe { libc::dlclose(handle) };
    let time = clock::now();
    if let Some((_, mut gone)) = before.filter(|&(unloads, _)| unloads != loaded::generation().unloads) {
        keeping_errno(|| {
            let left = loaded::identities();
            gone.retain(|library| !left.contains(library));
            if let Some(run) = current_run::get() {
                lock(&run.unloaded_libraries)
                    .extend(gone.into_iter().map(|library| Departure { library, time }));
            }
        });
    }
    result
}

fn keeping_errno(work: impl FnOnce()) {
    // SAFETY: the C library returns the calling thread's own `errno`.
    unsafe {
        let errno = *libc::__errno_location();
        catch_panic(work);
        *libc::__errno_location() = errno;
    }
}

detour!(dlsym_hook, before_dlsym);

extern "C" fn before_dlsym(handle: usize) -> Jump {
    if current_run::exists() {
        keeping_errno(refresh);
    }
    Jump { target: libc::dlsym as *const () as usize, argument: handle }
}

type Routine = extern "C" fn(*mut c_void) -> *mut c_void;

unsafe extern "C" fn create_thread(
    thread: *mut libc::pthread_t,
    attributes: *const libc::pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: the caller's arguments are passed on. The new thread owns `start` once it exists, and the
    // detour takes the same argument as a routine. Running out of memory here must not abort, as `Box` would.
    unsafe {
        let start: *mut Jump =
            if current_run::exists() { libc::malloc(size_of::<Jump>()).cast() } else { std::ptr::null_mut() };
        if start.is_null() {
            return libc::pthread_create(thread, attributes, routine, argument);
        }
        start.write(Jump { target: routine as usize, argument: argument as usize });
        let detour = std::mem::transmute::<unsafe extern "C" fn(), Routine>(thread_start);
        let error = libc::pthread_create(thread, attributes, detour, start.cast());
        if error != 0 {
            libc::free(start.cast());
        }
        error
    }
}

detour!(thread_start, before_routine);

unsafe extern "C" fn before_routine(start: *mut Jump) -> Jump {
    keeping_errno(thread_lifetime::on_start);
    // SAFETY: `create_thread` allocated and filled it for this thread alone.
    unsafe {
        let jump = start.read();
        libc::free(start.cast());
        jump
    }
}
