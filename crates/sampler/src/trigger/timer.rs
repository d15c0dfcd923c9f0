//! CPU timers. The kernel checks them only on its scheduler tick, every 1 to 10 ms.

use core::{mem, ptr};

use super::error::Denial;
use super::quota::TimerReservation;
use crate::clock::{thread_clock, timespec};
use crate::disposition::SIGNAL_COOKIE;
use crate::syscall::{Errno, input, output, syscall};
use crate::tid::Tid;

/// A POSIX timer on one thread's CPU clock.
pub(super) struct Timer {
    id: u64,
    _reservation: TimerReservation,
}

impl Timer {
    /// Sends `signal` to `tid` when its CPU clock reaches `due`, and each `period` nanoseconds after that.
    #[inline(never)]
    pub fn start(tid: Tid, signal: i32, due: u64, period: u64) -> Result<Self, Denial> {
        let reservation = TimerReservation::take()?;
        // SAFETY: zeroes are a valid `sigevent`.
        let mut event: libc::sigevent = unsafe { mem::zeroed() };
        event.sigev_value.sival_ptr = ptr::without_provenance_mut(SIGNAL_COOKIE);
        event.sigev_signo = signal;
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_notify_thread_id = tid.0 as i32;
        let mut id = 0i32;
        // SAFETY: both pointers are valid for the call.
        unsafe {
            syscall(libc::SYS_timer_create, [thread_clock(tid) as u64, input(&event), output(&mut id)])
        }?;
        let timer = Self { id: id as u64, _reservation: reservation };
        let times = libc::itimerspec { it_interval: timespec(period), it_value: timespec(due) };
        // SAFETY: `times` is valid, and the earlier setting is not asked for.
        unsafe { syscall(libc::SYS_timer_settime, [timer.id, libc::TIMER_ABSTIME as u64, input(&times)]) }?;
        Ok(timer)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: this value owns the timer.
        _ = unsafe { syscall(libc::SYS_timer_delete, [self.id]) };
    }
}

/// Sets the process-wide profiling timer, which sends SIGPROF to any running thread. A period of zero stops it.
pub fn set_process_timer(period: core::time::Duration) -> Result<(), Errno> {
    let period = libc::timeval { tv_sec: period.as_secs() as i64, tv_usec: period.subsec_micros().into() };
    let times = libc::itimerval { it_interval: period, it_value: period };
    // SAFETY: `times` is valid, and the earlier setting is not asked for.
    unsafe { syscall(libc::SYS_setitimer, [libc::ITIMER_PROF as u64, input(&times)]) }.map(drop)
}
