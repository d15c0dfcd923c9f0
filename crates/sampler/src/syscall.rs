//! System calls that bypass the C library.
//!
//! The library's wrappers write `errno`, which needs a valid thread pointer. Some act on a pending cancellation, and
//! preloaded allocators and tracers replace others with code that takes locks.

use core::ffi::c_long;

use crate::arch;

/// An error number from the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub i32);

/// A system call returns an error as the negated error number, which is never below this value.
const MIN_ERROR: i64 = -4095;

/// Makes system call `number` with up to six arguments.
///
/// # Safety
/// The arguments must be valid for that call, and its effects must not break Rust's assumptions.
#[inline]
pub(crate) unsafe fn syscall<const N: usize>(number: c_long, arguments: [u64; N]) -> Result<u64, Errno> {
    let argument = |index: usize| arguments.get(index).copied().unwrap_or(0);
    // SAFETY: promised by the caller.
    let result = unsafe {
        arch::syscall(number, [argument(0), argument(1), argument(2), argument(3), argument(4), argument(5)])
    };
    check(result)
}

/// Converts the raw result of a system call to a value or an error.
#[inline]
pub(crate) fn check(result: i64) -> Result<u64, Errno> {
    if (MIN_ERROR..0).contains(&result) { Err(Errno(-result as i32)) } else { Ok(result as u64) }
}

/// The address of `value`, as an argument that the kernel reads through.
pub(crate) fn input<T: ?Sized>(value: &T) -> u64 {
    core::ptr::from_ref(value).cast::<u8>() as u64
}

/// The address of `value`, as an argument that the kernel writes through.
pub(crate) fn output<T: ?Sized>(value: &mut T) -> u64 {
    core::ptr::from_mut(value).cast::<u8>() as u64
}

/// A file descriptor that is closed when it is dropped.
pub(crate) struct OwnedFd(pub u64);

impl Drop for OwnedFd {
    fn drop(&mut self) {
        // SAFETY: this value owns the descriptor.
        _ = unsafe { syscall(libc::SYS_close, [self.0]) };
    }
}

/// The soft limit on `resource`, such as `RLIMIT_NOFILE`.
pub(crate) fn soft_limit(resource: u32) -> u64 {
    let mut limits = [u64::MAX; 2];
    // SAFETY: `limits` has the layout of an `rlimit64`, and no new limit is given.
    _ = unsafe { syscall(libc::SYS_prlimit64, [0, resource.into(), 0, output(&mut limits)]) };
    limits[0]
}
