//! Reads the monotonic clock and the CPU clocks.

use core::time::Duration;

use crate::syscall::{output, syscall};
use crate::tid::Tid;

/// The time since boot, which the vDSO reads without a system call.
pub fn now() -> Duration {
    let mut time = timespec(0);
    // SAFETY: `time` is valid for writing. The call cannot fail, so it leaves `errno` alone.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    duration(time)
}

/// CPU time that the whole process has used.
pub fn process_cpu() -> Duration {
    read(libc::CLOCK_PROCESS_CPUTIME_ID).unwrap_or_default()
}

/// CPU time that a thread has used, or `None` once it has ended.
pub fn thread_cpu(tid: Tid) -> Option<Duration> {
    read(thread_clock(tid))
}

/// The part of a thread's CPU time that was in user mode.
pub(crate) fn thread_user_cpu(tid: Tid) -> Option<Duration> {
    // This is `MAKE_THREAD_CPUCLOCK(tid, CPUCLOCK_VIRT)`.
    read((!tid.0 << 3 | 5) as libc::clockid_t)
}

/// The kernel's `MAKE_THREAD_CPUCLOCK(tid, CPUCLOCK_SCHED)`.
pub(crate) fn thread_clock(tid: Tid) -> libc::clockid_t {
    (!tid.0 << 3 | 6) as libc::clockid_t
}

/// A duration in whole nanoseconds; 64 bits hold 584 years.
pub fn nanos(duration: Duration) -> u64 {
    duration.as_nanos() as u64
}

pub(crate) fn timespec(nanos: u64) -> libc::timespec {
    libc::timespec { tv_sec: (nanos / 1_000_000_000) as i64, tv_nsec: (nanos % 1_000_000_000) as i64 }
}

fn duration(time: libc::timespec) -> Duration {
    Duration::from_nanos((time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64))
}

/// Reads a CPU clock, which the vDSO cannot do.
fn read(clock: libc::clockid_t) -> Option<Duration> {
    let mut time = timespec(0);
    // SAFETY: `time` is valid for writing.
    unsafe { syscall(libc::SYS_clock_gettime, [clock as u64, output(&mut time)]) }
        .ok()
        .map(|_| duration(time))
}
