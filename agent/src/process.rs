//! The process that the agent is in, which need not have a JVM.

use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock};

use anyhow::{Result, anyhow};
use jvmprof_jvm::hotspot::Library;
use jvmprof_sampler::memory::GuardedMemory;
use jvmprof_sampler::signal::Sigaction;
use jvmprof_sampler::threads::Tid;
use jvmprof_sampler::{Errno, fault};

/// This is a static because the agent's threads outlive runs.
pub static OWN_THREADS: Mutex<BTreeSet<Tid>> = Mutex::new(BTreeSet::new());

pub fn os_error(errno: Errno) -> std::io::Error {
    std::io::Error::from_raw_os_error(errno.0)
}

/// The C library's own `sigaction`, even if `libjsig` is preloaded.
pub fn sigaction() -> Sigaction {
    /// This is a static because the lookup takes the loader's lock, which some callers must not.
    static FOUND: OnceLock<Sigaction> = OnceLock::new();
    *FOUND.get_or_init(|| {
        let own =
            Library::containing(libc::getpid as *const () as u64).and_then(|libc| libc.symbol("sigaction"));
        // SAFETY: that is the function's signature.
        own.map_or(libc::sigaction as Sigaction, |address| unsafe {
            std::mem::transmute::<u64, Sigaction>(address)
        })
    })
}

/// Installs the fault handlers, and returns a reader for which a bad address is harmless.
pub fn guarded_memory() -> Result<GuardedMemory> {
    fault::install(sigaction()).map_err(|errno| {
        anyhow!("cannot install the handlers for SIGSEGV and SIGBUS: {}", os_error(errno))
    })?;
    // SAFETY: the handlers have just been installed. The JVM's threads do not block faults, nor do the threads that
    // they start.
    Ok(unsafe { GuardedMemory::new() })
}

/// Runs `work` for a hook, whose caller expects `errno` to stay as it is. No panic gets out.
pub fn preserving_errno(work: impl FnOnce()) {
    // SAFETY: the C library returns the calling thread's own `errno`.
    unsafe {
        let errno = *libc::__errno_location();
        crate::sync::catch_panic(work);
        *libc::__errno_location() = errno;
    }
}
