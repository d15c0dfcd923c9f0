//! The SIGSEGV and SIGBUS handlers behind [`crate::memory::Guarded`].

use core::ffi::{c_int, c_void};

use crate::signal::{self, Sigaction};
use crate::{Errno, arch};

pub(crate) const FAULTS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];

/// Goes in front of HotSpot's handlers, with their flags and mask.
pub fn install(sigaction: Sigaction) -> Result<(), Errno> {
    FAULTS.into_iter().try_for_each(|fault| signal::install(sigaction, fault, on_fault, |_| ()))
}

arch::signal_entry! {
    /// Recovers from a fault in a guarded load. Every other fault belongs to HotSpot.
    on_fault => handle_fault
}

unsafe extern "C" fn handle_fault(fault: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid context and information.
    unsafe {
        if !arch::resume_guarded_load(&mut *context.cast()) && !signal::forward(fault, info, context) {
            // The instruction runs again and ends the process, as it would have without us.
            libc::signal(fault, libc::SIG_DFL);
        }
    }
}
