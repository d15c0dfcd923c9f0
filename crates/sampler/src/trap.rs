//! Diverting a function of the JVM's own, by a breakpoint on its first instruction.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicU64, Ordering};

use crate::signal::{self, Sigaction};
use crate::{Errno, arch};

/// Each function's address, and where its callers go instead.
static DIVERSIONS: [[AtomicU64; 2]; 2] = [const { [const { AtomicU64::new(0) }; 2] }; 2];

pub fn install(sigaction: Sigaction) -> Result<(), Errno> {
    signal::install(sigaction, libc::SIGTRAP, on_trap, |action| action.sa_flags = libc::SA_RESTART)
}

/// It holds for good: a thread may be on its way here when the breakpoint is removed.
pub fn divert(index: usize, from: u64, to: u64) {
    if let Some([function, replacement]) = DIVERSIONS.get(index) {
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
        let is_diverted = DIVERSIONS.iter().any(|[from, to]| {
            arch::leave_breakpoint(
                &mut *context.cast(),
                from.load(Ordering::Acquire),
                to.load(Ordering::Acquire),
            )
        });
        if !is_diverted && !signal::forward(trap, info, context) {
            // It ends the process, as it would have without us.
            libc::signal(trap, libc::SIG_DFL);
            libc::syscall(libc::SYS_tkill, crate::threads::Tid::current().0, trap);
        }
    }
}
