//! CPU timers. The kernel looks at them only on its scheduler tick, every 1 to 10 ms.

use core::{mem, ptr};

use crate::Errno;
use crate::clock::{thread_clock, timespec};
use crate::threads::Tid;

/// A timer on one thread's CPU clock, by the kernel's id: the C library's wrappers may allocate.
pub(crate) struct Timer(i32);

impl Timer {
    /// Sends `signal` to `tid` when its CPU clock reaches `due`, and each `period` nanoseconds after that.
    pub fn start(tid: Tid, signal: i32, due: u64, period: u64) -> Result<Self, Errno> {
        // SAFETY: zeroes are a valid `sigevent`.
        let mut event: libc::sigevent = unsafe { mem::zeroed() };
        event.sigev_value.sival_ptr = ptr::without_provenance_mut(crate::signal::MARK);
        event.sigev_signo = signal;
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_notify_thread_id = tid.0 as i32;
        let mut id = 0i32;
        // SAFETY: both pointers are valid for the call.
        Errno::check(unsafe { libc::syscall(libc::SYS_timer_create, thread_clock(tid), &event, &mut id) })?;
        let timer = Self(id);
        let times = libc::itimerspec { it_interval: timespec(period), it_value: timespec(due) };
        // SAFETY: `times` is valid, and the earlier setting is not asked for.
        Errno::check(unsafe {
            libc::syscall(libc::SYS_timer_settime, id, libc::TIMER_ABSTIME, &times, 0usize)
        })?;
        Ok(timer)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the timer is ours.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}

/// Sets the process's one profiling timer, which sends SIGPROF to whichever thread runs. Zero stops it.
pub fn set_process_timer(period: core::time::Duration) -> Result<(), Errno> {
    let period = libc::timeval { tv_sec: period.as_secs() as i64, tv_usec: period.subsec_micros().into() };
    let times = libc::itimerval { it_interval: period, it_value: period };
    // SAFETY: `times` is valid, and the earlier setting is not asked for.
    Errno::check(unsafe { libc::syscall(libc::SYS_setitimer, libc::ITIMER_PROF, &times, 0usize) }).map(drop)
}
