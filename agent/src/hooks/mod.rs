//! Hooks on `pthread_create`, `dlsym`, `dlclose` and the functions that end the process, in every library.
//!
//! JVMTI reports only Java threads, and late. A hook on `pthread_create` sees every thread from its first instruction.
//! The JVM calls `dlsym` between loading a library and running any of its functions, which is the time to hook that
//! library. `dlopen` is not hooked, because it searches the paths of its caller. When several libraries use one address
//! in turn, the time of a `dlclose` tells which of them a sample was in.

pub mod engine_hooks;
pub mod exit;
mod imports;
pub mod jvm_creation;
pub mod sample;
pub mod thread_lifetime;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering};

use jvmprof_sampler::arch::Jump;
use jvmprof_sampler::{clock, detour};
use jvmprof_symbols::{LibraryUnload, loaded};

use crate::current_run;
use crate::process::preserving_errno;
use crate::sync::{catch_panic, lock};
use crate::vm::Vm;
pub use imports::ImportHook;

/// The loader's count of library loads when all libraries were last patched. This is a static because the hooks outlive
/// runs.
static PATCHED_LOADS: AtomicU64 = AtomicU64::new(0);

/// Hooks the libraries that have been loaded since the last call, and keeps their symbols within reach. The hooks stay,
/// idle, after a run.
pub fn patch_new_libraries() {
    let always: [(_, *const (), *const ()); 3] = [
        (c"pthread_create", libc::pthread_create as _, pthread_create_hook as _),
        (c"dlsym", libc::dlsym as _, dlsym_hook as _),
        (c"dlclose", libc::dlclose as _, dlclose_hook as _),
    ];
    let hook = |(name, from, to)| ImportHook { name, from: from as u64, to: to as u64 };
    let mut hooks: Vec<_> = always.into_iter().chain(exit::hooks()).map(hook).collect();
    if Vm::get().is_none() && loaded::generation().loads != PATCHED_LOADS.load(Ordering::Acquire) {
        hooks.extend(jvm_creation::jvm_function(jvm_creation::NAME).map(jvm_creation::hook));
    }
    let mut complete = true;
    let hooked = PATCHED_LOADS.load(Ordering::Acquire);
    let mut new_libraries = Vec::new();
    let loads = loaded::for_each_since(hooked, |image| {
        complete &= imports::patch_imports(image, &hooks) & engine_hooks::patch(image);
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

detour!(dlsym_hook, before_dlsym);

unsafe extern "C" fn before_dlsym(handle: *mut c_void, name: *const c_char) -> Jump {
    extern "C" fn identity(value: usize) -> usize {
        value
    }
    let mut substitute = None;
    if current_run::exists() || Vm::get().is_none() {
        preserving_errno(|| {
            patch_new_libraries();
            // SAFETY: these are the arguments of `dlsym`.
            substitute = unsafe { hook_in_place_of(handle, name) };
        });
    }
    match substitute {
        Some(hook) => Jump { target: identity as *const () as usize, argument: hook as usize },
        None => Jump { target: libc::dlsym as *const () as usize, argument: handle as usize },
    }
}

/// Returns the hook for a function that is being looked up, if it has one. Java's foreign function API finds `free` that way.
///
/// # Safety
/// The arguments must be valid for `dlsym`.
unsafe fn hook_in_place_of(handle: *mut c_void, name: *const c_char) -> Option<u64> {
    // A caller of `RTLD_NEXT` wraps the function itself, and the hook would call that wrapper again.
    // SAFETY: promised by the caller.
    let name = (!name.is_null() && handle != libc::RTLD_NEXT).then(|| unsafe { CStr::from_ptr(name) })?;
    // SAFETY: promised by the caller.
    let found = || Some(unsafe { libc::dlsym(handle, name.as_ptr()) } as u64).filter(|&address| address != 0);
    match name == jvm_creation::NAME {
        true => Some(jvm_creation::hook(found()?).to),
        false => engine_hooks::find(name).filter(|hook| Some(hook.from) == found()).map(|hook| hook.to),
    }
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
