//! Kernel thread ids.

use crate::syscall::syscall;

/// The kernel's id of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Tid(pub u32);

impl Tid {
    /// The kernel's `PID_MAX_LIMIT`.
    pub const LIMIT: u32 = 1 << 22;

    pub fn current() -> Self {
        // SAFETY: `gettid` has no arguments and cannot fail.
        Self(unsafe { syscall(libc::SYS_gettid, []) }.unwrap_or(0) as u32)
    }
}

/// Identifies a thread even if its id is reused. The serial is 0 if the thread has no slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadKey {
    pub tid: Tid,
    pub serial: u32,
}
