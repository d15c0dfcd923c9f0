//! The SIGSEGV and SIGBUS handlers that recover from faults in [`GuardedMemory`] reads and in guarded calls.
//!
//! A library may later install its own handler in front of the sampler's. If that handler chains, the sampler still
//! sees every fault. A crash reporter instead calls `JVM_handle_linux_signal`, and treats each fault that HotSpot does
//! not recognise as a crash. Guarded reads therefore go through HotSpot's `SafeFetchN` once that function has been
//! found. On threads where HotSpot would not recover from the fault, [`poll`] switches to reads that first ask the
//! kernel whether the address is mapped.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{
    AtomicBool, AtomicU64,
    Ordering::{Relaxed, Release},
};

use crate::arch;
use crate::arch::safe_fetch::{SafeFetch, callable};
use crate::disposition::{self, Sigaction};
use crate::guarded_call;
use crate::memory::{GuardedMemory, JAVA_LOAD, OTHER_LOAD, checked_load};
use crate::syscall::Errno;

pub(crate) const FAULT_SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];

/// The address of `SafeFetchN`, or 0.
static SAFE_FETCH: AtomicU64 = AtomicU64::new(0);
static SAFE_FETCH_WORKS_ON_ANY_THREAD: AtomicBool = AtomicBool::new(false);
static IS_SUSPENDED: AtomicBool = AtomicBool::new(false);

/// Installs the fault handlers in front of HotSpot's, with their flags and mask. Older JVMs generate `SafeFetchN`
/// while they start, so this must be called again once the JVM is up.
pub fn install(sigaction: Sigaction) -> Result<(), Errno> {
    FAULT_SIGNALS
        .into_iter()
        .try_for_each(|fault| disposition::install(sigaction, fault, on_fault, |_| ()))?;
    if IS_SUSPENDED.swap(false, Relaxed) || SAFE_FETCH.load(Relaxed) == 0 {
        // SAFETY: the handlers have just been installed. Only `libjvm.so` and its stubs are read, which stay mapped.
        let memory = unsafe { GuardedMemory::checked() };
        if let Some(found) = hotspot_handler().and_then(|handler| SafeFetch::find(&memory, handler)) {
            use_safe_fetch(found.address, found.works_on_any_thread);
        }
    }
    Ok(())
}

/// Removes the fault handlers until the next [`install`], for a JVM that is about to install its own. HotSpot would pass
/// each real crash on to a handler that it finds in place, and write no `hs_err` file. `pause` must outlast a stack walk.
pub fn suspend(sigaction: Sigaction, pause: impl Fn()) {
    IS_SUSPENDED.store(true, Relaxed);
    // The second round undoes the work of a `poll` that was under way during the first.
    for _ in 0..2 {
        poll();
        pause();
    }
    FAULT_SIGNALS.into_iter().for_each(|fault| disposition::uninstall(sigaction, fault, on_fault));
}

fn use_safe_fetch(address: u64, works_on_any_thread: bool) {
    SAFE_FETCH_WORKS_ON_ANY_THREAD.store(works_on_any_thread, Relaxed);
    // The handler must know the address before any thread loads through it. The fault orders the thread's reads.
    SAFE_FETCH.store(address, Relaxed);
    // Generated code needs no landing pad.
    let load = if works_on_any_thread { callable(address) } else { address };
    JAVA_LOAD.store(load as *mut (), Release);
    OTHER_LOAD.store(load as *mut (), Release);
}

/// The address of `JVM_handle_linux_signal`.
fn hotspot_handler() -> Option<u64> {
    // SAFETY: both names are C strings, and `RTLD_NOLOAD` only finds a library that is already loaded.
    unsafe {
        let library = libc::dlopen(c"libjvm.so".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).as_mut()?;
        let handler = libc::dlsym(library, c"JVM_handle_linux_signal".as_ptr()) as u64;
        libc::dlclose(library);
        (handler != 0).then_some(handler)
    }
}

/// Switches the reads that HotSpot would not recover to [`checked_load`] while a foreign fault handler is installed.
pub(crate) fn poll() {
    if IS_SUSPENDED.load(Relaxed) {
        return [&JAVA_LOAD, &OTHER_LOAD]
            .iter()
            .for_each(|load| load.store(checked_load as *mut (), Release));
    }
    if SAFE_FETCH_WORKS_ON_ANY_THREAD.load(Relaxed) {
        return;
    }
    let is_first = FAULT_SIGNALS.into_iter().all(|fault| disposition::is_installed(fault, on_fault));
    let safe_fetch = Some(SAFE_FETCH.load(Relaxed) as *mut ()).filter(|address| !address.is_null());
    let fallback = if is_first { arch::guarded_load as *mut () } else { checked_load as *mut () };
    JAVA_LOAD.store(safe_fetch.unwrap_or(fallback), Release);
    OTHER_LOAD.store(safe_fetch.filter(|_| is_first).unwrap_or(fallback), Release);
}

arch::signal_entry! {
    /// Recovers from a fault in a guarded read or call. Every other fault belongs to HotSpot.
    on_fault => handle_fault
}

unsafe extern "C" fn handle_fault(fault: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid context and information.
    unsafe {
        if !arch::recover_load(&mut *context.cast(), SAFE_FETCH.load(Relaxed))
            && !guarded_call::abandon(&mut *context.cast())
            && !disposition::forward(fault, info, context)
        {
            // The instruction runs again and ends the process, as it would have without the sampler.
            disposition::reset(fault);
        }
    }
}
