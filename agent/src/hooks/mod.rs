//! Hooks on `pthread_create`, `dlsym`, `dlclose` and the functions that end the process, in every library.
//!
//! JVMTI reports only Java threads, and late. A hook on `pthread_create` sees every thread from its first instruction.
//! The JVM calls `dlsym` between loading a library and running any of its functions, which is the time to hook that
//! library. `dlopen` is not hooked, because it searches the paths of its caller. When several libraries use one address
//! in turn, the time of a `dlclose` tells which of them a sample was in.

pub mod exit;
mod imports;
pub mod thread_lifetime;

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering};

use jvmprof_sampler::arch::Jump;
use jvmprof_sampler::{clock, detour};
use jvmprof_symbols::{LibraryUnload, loaded};

use crate::current_run;
use crate::sync::{catch_panic, lock};
use imports::ImportHook;

/// The loader's count of library loads when all libraries were last patched. This is a static because the hooks outlive
/// runs.
static PATCHED_LOADS: AtomicU64 = AtomicU64::new(0);

/// Hooks the libraries that have been loaded since the last call, and keeps their symbols within reach. The hooks stay,
/// idle, after a run.
pub fn patch_new_libraries() {
    let always = [
        ImportHook { name: c"pthread_create", from: libc::pthread_create as _, to: pthread_create_hook as _ },
        ImportHook { name: c"dlsym", from: libc::dlsym as _, to: dlsym_hook as _ },
        ImportHook { name: c"dlclose", from: libc::dlclose as _, to: dlclose_hook as _ },
    ];
    let of_exits = exit::hooks().map(|(name, from, to)| ImportHook { name, from, to });
    let hooks: Vec<_> = always.into_iter().chain(of_exits).collect();
    let mut complete = true;
    let hooked = PATCHED_LOADS.load(Ordering::Acquire);
    let mut new_libraries = Vec::new();
    let loads = loaded::for_each_since(hooked, |image| {
        complete &= imports::patch_imports(image, &hooks);
        // The first call visits the libraries that were there all along, which nobody is about to delete.
        new_libraries.extend(image.identity().filter(|_| hooked > 0));
    });
    jvmprof_symbols::keep_files(new_libraries);
    if complete {
        PATCHED_LOADS.fetch_max(loads, Ordering::Release);
    }
}

unsafe extern "C" fn dlclose_hook(handle: *mut c_void) -> c_int {
    let before =
        catch_panic(|| current_run::exists().then(|| (loaded::generation().unloads, loaded::identities())))
            .flatten();
    // SAFETY: the caller's argument is passed on.
    let result = unsafe { libc::dlclose(handle) };
    let time = clock::now();
    if let Some((_, mut gone)) = before.filter(|&(unloads, _)| unloads != loaded::generation().unloads) {
        preserving_errno(|| {
            let left = loaded::identities();
            gone.retain(|library| !left.contains(library));
            if let Some(run) = current_run::get() {
                lock(&run.unloaded_libraries)
                    .extend(gone.into_iter().map(|library| LibraryUnload { library, time }));
            }
        });
    }
    result
}

fn preserving_errno(work: impl FnOnce()) {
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
        preserving_errno(patch_new_libraries);
    }
    Jump { target: libc::dlsym as *const () as usize, argument: handle }
}

type StartRoutine = extern "C" fn(*mut c_void) -> *mut c_void;

unsafe extern "C" fn pthread_create_hook(
    thread: *mut libc::pthread_t,
    attributes: *const libc::pthread_attr_t,
    routine: StartRoutine,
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
        let detour = std::mem::transmute::<unsafe extern "C" fn(), StartRoutine>(thread_start);
        let error = libc::pthread_create(thread, attributes, detour, start.cast());
        if error != 0 {
            libc::free(start.cast());
        }
        error
    }
}

detour!(thread_start, before_routine);

unsafe extern "C" fn before_routine(start: *mut Jump) -> Jump {
    preserving_errno(thread_lifetime::on_start);
    // SAFETY: `pthread_create_hook` allocated and filled `start` for this thread alone.
    unsafe {
        let jump = start.read();
        libc::free(start.cast());
        jump
    }
}
