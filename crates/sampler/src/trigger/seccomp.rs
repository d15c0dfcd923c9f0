//! Keeps `perf_event_open` away from seccomp filters that kill on it, as systemd's `SystemCallFilter=` does.
//!
//! A process cannot read its own filters, so a short-lived child makes the call first. Filters belong to threads and can
//! be added at any time, but never removed. So the number of filters that a thread has tells whether the probe still
//! holds for it. A filter that appears during a run is not probed, since it may kill on `clone` as well.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::error::Denial;
use super::perf_abi::PERF_FLAG_FD_CLOEXEC;
use crate::syscall::{self, Errno, input, output, syscall};
use crate::try_lock::TryLock;
use crate::{arch, procfs};

/// The number of filters at the last probe that survived, and at the last probe that was killed. Zero means none.
static SAFE_FILTER_COUNT: AtomicU64 = AtomicU64::new(0);
static FATAL_FILTER_COUNT: AtomicU64 = AtomicU64::new(0);

fn prctl(option: i32, argument: u64) -> Result<u64, Errno> {
    // SAFETY: callers pass options that take and return plain numbers.
    unsafe { syscall(libc::SYS_prctl, [option as u64, argument]) }
}

/// How many filters the calling thread has. Before Linux 5.9 any number of them counts as one.
fn count_filters() -> Result<u64, Denial> {
    const STATUS: &core::ffi::CStr = c"/proc/thread-self/status";
    let count = procfs::number_after(STATUS, b"Seccomp_filters:").transpose();
    let count = count
        .unwrap_or_else(|| procfs::number_after(STATUS, b"Seccomp:").map(|mode| (mode > Some(0)).into()));
    count.map_err(|_| Denial::SeccompUnprobed)
}

/// Whether the calling thread may have a filter. A kernel without seccomp answers `EINVAL`.
fn is_filtered() -> bool {
    !matches!(prctl(libc::PR_GET_SECCOMP, 0), Ok(0) | Err(Errno(libc::EINVAL)))
}

/// Checks, without a new probe, that `perf_event_open` will not kill the process. A signal handler may call this.
///
/// `before_reading` runs before a file is opened to count the filters, and its error ends the check.
pub(super) fn check(before_reading: impl FnOnce() -> Result<(), Denial>) -> Result<(), Denial> {
    let (is_filtered, harmless) = (is_filtered(), SAFE_FILTER_COUNT.load(Relaxed));
    if is_filtered && harmless == 0 {
        return Err(Denial::SeccompUnprobed);
    }
    before_reading()?;
    if is_filtered && count_filters()? != harmless { Err(Denial::SeccompUnprobed) } else { Ok(()) }
}

/// Finds out whether the calling thread's filters, if it has any, kill on `perf_event_open`.
pub(super) fn probe() -> Result<(), Denial> {
    static PROBING: TryLock<()> = TryLock::new(());

    let filters = if is_filtered() { count_filters()? } else { 0 };
    if filters == 0 {
        return Ok(());
    }
    let _only_probe = loop {
        match PROBING.try_lock() {
            Some(guard) => break guard,
            // SAFETY: the call has no arguments.
            None => _ = unsafe { syscall(libc::SYS_sched_yield, []) },
        }
    };
    // The kernel logs each kill, so filters that are known to be fatal are not probed again.
    if filters != FATAL_FILTER_COUNT.load(Relaxed) && child_survives().ok_or(Denial::SeccompUnprobed)? {
        SAFE_FILTER_COUNT.store(filters, Relaxed);
        return Ok(());
    }
    FATAL_FILTER_COUNT.store(filters, Relaxed);
    Err(Denial::SeccompKills)
}

/// Calls `perf_event_open` in a child process. Returns `None` if that cannot be done safely.
fn child_survives() -> Option<bool> {
    // The child shares the address space, so that no page table is copied. Before Linux 5.16, a process that starts to
    // dump core kills all others in its address space. An address space that is not dumpable prevents that and the
    // core file alike. The setting 2, for set-user-ID programs, could not be restored.
    let dumpable = prctl(libc::PR_GET_DUMPABLE, 0).ok().filter(|&setting| setting <= 1)?;
    // No handler of the application may run in the child, which has no stack of its own.
    let mask = set_signal_mask(u64::MAX)?;
    let status = prctl(libc::PR_SET_DUMPABLE, 0).ok().and_then(|_| run_child());
    _ = prctl(libc::PR_SET_DUMPABLE, dumpable);
    set_signal_mask(mask);
    let status = status?;
    // A filter that kills on `exit` would also have killed the application's threads.
    (libc::WIFEXITED(status) || libc::WTERMSIG(status) == libc::SIGSYS).then_some(libc::WIFEXITED(status))
}

/// Sets the calling thread's signal mask, and returns the previous one.
fn set_signal_mask(mask: u64) -> Option<u64> {
    let mut earlier = 0u64;
    // SAFETY: both sets have the 8 bytes that the call is told.
    let result = unsafe {
        syscall(libc::SYS_rt_sigprocmask, [libc::SIG_SETMASK as u64, input(&mask), output(&mut earlier), 8])
    };
    result.ok().map(|_| earlier)
}

/// Returns the child's wait status. All signals must be blocked.
fn run_child() -> Option<i32> {
    // The flags name no signal for the child's exit. So the application gets no SIGCHLD, and its `wait` sees no child.
    let flags = (libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_FS | libc::CLONE_FILES) as u64;
    // The attributes are null, so a call that passes the filter fails and creates nothing.
    let arguments = [0, 0, -1i64 as u64, -1i64 as u64, PERF_FLAG_FD_CLOEXEC];
    // SAFETY: signals are blocked, and the child's call writes to no memory.
    let child =
        syscall::check(unsafe { arch::syscall_in_child(flags, libc::SYS_perf_event_open, arguments) })
            .ok()?;
    let mut status = 0i32;
    // SAFETY: `status` is valid for writing.
    unsafe { syscall(libc::SYS_wait4, [child, output(&mut status), libc::__WALL as u64]) }
        .ok()
        .map(|_| status)
}
