//! The handler of breakpoints. It redirects calls of a JVM function, or passes the trap to [`window`].

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicU64, Ordering};

use crate::disposition::{self, Sigaction};
use crate::fault::FAULT_SIGNALS;
use crate::{Errno, arch, window};

/// The address of each redirected function, and the address of its replacement.
static REDIRECTS: [[AtomicU64; 2]; 2] = [const { [const { AtomicU64::new(0) }; 2] }; 2];

pub fn install(sigaction: Sigaction) -> Result<(), Errno> {
    disposition::install(sigaction, libc::SIGTRAP, on_trap, |action| {
        action.sa_flags = libc::SA_RESTART;
        // SAFETY: the set is valid for writing. A nested handler that reached a breakpoint would kill the process.
        unsafe {
            libc::sigfillset(&mut action.sa_mask);
            FAULT_SIGNALS.into_iter().for_each(|fault| _ = libc::sigdelset(&mut action.sa_mask, fault));
        }
    })
}

/// Makes threads that hit a breakpoint at `from` continue at `to`. The entry is permanent, because a thread may already
/// have trapped when the breakpoint is removed.
///
/// # Safety
/// `from` must be the first instruction of a function, and `to` a function that can be called in its place for the life
/// of the process.
pub unsafe fn redirect(index: usize, from: u64, to: u64) {
    if let Some([function, replacement]) = REDIRECTS.get(index) {
        replacement.store(to, Ordering::Release);
        function.store(from, Ordering::Release);
    }
}

arch::signal_entry! {
    /// The handler of SIGTRAP.
    on_trap => handle_trap
}

unsafe extern "C" fn handle_trap(trap: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid context and information.
    unsafe {
        let is_redirected = REDIRECTS.iter().any(|[from, to]| {
            arch::redirect_from_breakpoint(
                &mut *context.cast(),
                from.load(Ordering::Acquire),
                to.load(Ordering::Acquire),
            )
        });
        if !is_redirected
            && !window::on_trap(&mut *context.cast())
            && !disposition::forward(trap, info, context)
        {
            disposition::raise_default(trap);
        }
    }
}
