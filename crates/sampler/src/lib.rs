//! Everything that runs inside a signal handler.
//!
//! Code reached from [`handler::on_signal`], [`fault::on_fault`] or [`trap::on_trap`] must not allocate, lock, wait, touch a
//! thread-local or panic. `tests/gate.rs` enforces that at link time.
//!
//! Walkers compute addresses from garbage, so arithmetic wraps here in every build profile.

#![cfg_attr(not(test), no_std)]

pub mod arch;
pub mod clock;
pub mod fault;
pub mod handler;
pub mod hotspot;
pub mod jvm;
pub mod labels;
pub mod memory;
pub mod own_stack;
mod pages;
pub mod payload;
pub mod record;
pub mod remote_walker;
pub mod ring;
pub mod session;
pub mod signal;
pub mod threads;
pub mod trap;
pub mod trigger;
pub mod try_lock;
pub mod unwind;
pub mod walk;

/// An error number from the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub i32);

impl Errno {
    fn last() -> Self {
        // SAFETY: the C library returns the calling thread's own, always valid, `errno`.
        Self(unsafe { *libc::__errno_location() })
    }

    fn restore(self) {
        // SAFETY: as in `last`.
        unsafe { *libc::__errno_location() = self.0 }
    }

    /// Turns the result of a system call into a `Result`.
    fn check(result: libc::c_long) -> Result<libc::c_long, Self> {
        if result < 0 { Err(Self::last()) } else { Ok(result) }
    }
}
