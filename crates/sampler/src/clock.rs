//! The clocks that samples are measured by.

use core::time::Duration;

use crate::threads::Tid;

/// Time since boot. It is read through the vDSO, without a system call.
pub fn now() -> Duration {
    read(libc::CLOCK_MONOTONIC).unwrap_or_default()
}

/// CPU time that the whole process has used.
pub fn process_cpu() -> Duration {
    read(libc::CLOCK_PROCESS_CPUTIME_ID).unwrap_or_default()
}

/// CPU time that a thread has used, or `None` once it has ended.
pub fn thread_cpu(tid: Tid) -> Option<Duration> {
    read(thread_clock(tid))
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

fn read(clock: libc::clockid_t) -> Option<Duration> {
    let mut time = timespec(0);
    // SAFETY: `time` is valid for writing.
    let failed = unsafe { libc::clock_gettime(clock, &mut time) } != 0;
    let nanos = (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64);
    (!failed).then(|| Duration::from_nanos(nanos))
}
