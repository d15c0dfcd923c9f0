//! A free-running perf_event counter that is kept alive by its mapping alone.

use core::ptr::NonNull;

use super::error::Denial;
use super::perf_abi::*;
use super::perf_buffer::PerfBuffer;
use super::plan::{CounterScope, PerfEventSpec};
use super::quota::{self, MappingReservation};
use super::seccomp;
use crate::disposition::{self, F_OWNER_TID, F_SETOWN_EX, F_SETSIG};
use crate::pages;
use crate::syscall::{Errno, OwnedFd, input, output, syscall};
use crate::tid::Tid;

/// A period so long that a counter which is opened only as a test never overflows.
const NEVER: u64 = 1 << 40;

/// Proof that the calling thread may call `perf_event_open` without harming the application.
pub(super) struct Permit(());

impl Permit {
    /// Checks the limits and the result of an earlier seccomp probe. A signal handler may call this.
    #[inline(never)]
    pub fn get() -> Result<Self, Denial> {
        seccomp::check(quota::check_descriptors).map(Self)
    }

    fn after_probe() -> Result<Self, Denial> {
        quota::check_descriptors().and_then(|()| seccomp::probe()).map(Self)
    }
}

/// An open perf event.
struct PerfEvent(OwnedFd);

impl PerfEvent {
    /// Opens the event disabled. `Tid(0)` is the calling thread.
    fn open(
        _: Permit,
        tid: Tid,
        scope: CounterScope,
        spec: PerfEventSpec,
        period: u64,
    ) -> Result<Self, Errno> {
        // Newer kernels refuse an unprivileged process unless it also excludes the kernel's call chain.
        let excluded =
            if scope == CounterScope::User { EXCLUDE_KERNEL | EXCLUDE_CALLCHAIN_KERNEL } else { 0 };
        // The second version of `perf_event_attr`, which every kernel since 2.6.33 takes.
        let mut attributes = [0u64; PERF_ATTR_SIZE_VER1 / 8];
        let mut set = |offset: usize, value: u64| {
            if let Some(word) = attributes.get_mut(offset / 8) {
                *word |= value << (offset % 8 * 8);
            }
        };
        set(ATTR_TYPE, spec.kind.into());
        set(ATTR_SIZE, PERF_ATTR_SIZE_VER1 as u64);
        set(ATTR_CONFIG, spec.config[0]);
        set(ATTR_CONFIG1, spec.config[1]);
        set(ATTR_CONFIG2, spec.config[2]);
        set(ATTR_BP_TYPE, spec.breakpoint_access.into());
        set(ATTR_SAMPLE_PERIOD, period);
        set(ATTR_SAMPLE_TYPE, PERF_SAMPLE_CALLCHAIN);
        set(ATTR_FLAGS, DISABLED | EXCLUDE_CALLCHAIN_USER | excluded);
        let (any_cpu, no_group) = (-1i64 as u64, -1i64 as u64);
        let arguments = [input(&attributes), tid.0.into(), any_cpu, no_group, PERF_FLAG_FD_CLOEXEC];
        // SAFETY: `attributes` is as long as its size field says.
        unsafe { syscall(libc::SYS_perf_event_open, arguments) }.map(|fd| Self(OwnedFd(fd)))
    }

    /// Sends `signal` to `tid` at each overflow.
    fn direct_signals(&self, tid: Tid, signal: i32) -> Result<(), Errno> {
        let owner = [F_OWNER_TID, tid.0];
        [
            (F_SETOWN_EX, input(&owner)),
            (F_SETSIG, signal as u64),
            (libc::F_SETFL as u64, libc::O_ASYNC as u64),
        ]
        .into_iter()
        .try_for_each(|(command, value)| {
            // SAFETY: the first command reads an `f_owner_ex`, and the others take a number.
            unsafe { syscall(libc::SYS_fcntl, [self.0.0, command, value]) }.map(drop)
        })
    }

    /// With `max_overflows`, the kernel disables the event again after that many.
    fn enable(&self, max_overflows: Option<u32>) -> Result<(), Errno> {
        let (command, count) =
            max_overflows.map_or((PERF_EVENT_IOC_ENABLE, 0), |count| (PERF_EVENT_IOC_REFRESH, count));
        // SAFETY: both commands take a number.
        unsafe { syscall(libc::SYS_ioctl, [self.0.0, command, count.into()]) }.map(drop)
    }

    fn count(&self) -> u64 {
        let mut count = 0u64;
        // SAFETY: `count` has room for the 8 bytes.
        _ = unsafe { syscall(libc::SYS_read, [self.0.0, output(&mut count), 8]) };
        count
    }
}

/// Checks that this process may open counters of `scope`. It asks for an event that does not exist, which the kernel
/// finds out after it has checked permission and before its slow first-time set-up.
pub fn check_permission(scope: CounterScope) -> Result<(), Denial> {
    match try_open(PerfEventSpec { config: [u32::MAX.into(), 0, 0], ..PerfEventSpec::CPU_CLOCK }, scope) {
        Err(Denial::Kernel(Errno(libc::ENOENT))) => Ok(()),
        outcome => outcome,
    }
}

/// Makes the kernel do its first-time set-up, which takes 15-25 ms and is undone after a second without counters.
/// [`check_permission`] must have been called first.
pub fn warm_up(scope: CounterScope) -> Result<(), Denial> {
    Ok(PerfEvent::open(Permit::get()?, Tid(0), scope, PerfEventSpec::CPU_CLOCK, NEVER).map(drop)?)
}

/// Checks that the calling thread can sample on `spec`.
pub fn try_open(spec: PerfEventSpec, scope: CounterScope) -> Result<(), Denial> {
    Ok(PerfEvent::open(Permit::after_probe()?, Tid(0), scope, spec, NEVER).map(drop)?)
}

/// Opens a disabled counter of another process's thread, with kernel stacks, and returns its descriptor. This is for a
/// process of jvmprof's own, which nothing but the kernel's permission check restricts.
pub fn open_for_transfer(tid: Tid, spec: PerfEventSpec, period: u64) -> Result<i32, Errno> {
    let event = PerfEvent::open(Permit(()), tid, CounterScope::UserAndKernel, spec, period)?;
    Ok(core::mem::ManuallyDrop::new(event).0.0 as i32)
}

/// Measures how many events the delivery of one `signal` causes. The profiling handler must be installed.
pub fn events_per_signal(spec: PerfEventSpec, scope: CounterScope, signal: i32) -> Result<u64, Denial> {
    let event = PerfEvent::open(Permit::get()?, Tid(0), scope, spec, NEVER)?;
    event.enable(None)?;
    // SAFETY: `getpid` cannot fail.
    let (pid, tid) = (unsafe { libc::getpid() } as u32, Tid::current());
    let events_during = |signal: i32| {
        let before = event.count();
        // During a session the handler also asks for its thread's id. Signal 0 is not delivered.
        _ = disposition::queue_with_cookie(pid, if signal == 0 { tid } else { Tid::current() }, signal);
        event.count() - before
    };
    let fewest = |signal| (0..5).map(|_| events_during(signal)).min().unwrap_or(0);
    Ok(fewest(signal).saturating_sub(fewest(0)))
}

/// A counter that signals its thread at each overflow.
pub(super) struct Counter {
    buffer: NonNull<u64>,
    /// The number of the counter's descriptor, now closed, which its signals still carry as `si_fd`.
    pub fd: i32,
    /// The kernel stops the counter after this many overflows.
    pub max_overflows: Option<u32>,
    _reservation: MappingReservation,
}

// SAFETY: the mapping belongs to the process, not to a thread.
unsafe impl Send for Counter {}

/// The thread that a counter signals, the signal, and the limit on overflows.
pub(super) struct Delivery {
    pub tid: Tid,
    pub signal: i32,
    pub max_overflows: Option<u32>,
}

impl Counter {
    /// Starts a counter that overflows after each `period` events, or nanoseconds, of the thread.
    #[inline(never)]
    pub fn start(
        permit: Permit,
        scope: CounterScope,
        spec: PerfEventSpec,
        period: u64,
        delivery: Delivery,
    ) -> Result<Self, Errno> {
        Self::enable(&PerfEvent::open(permit, delivery.tid, scope, spec, period)?, delivery)
    }

    /// Starts a counter that [`open_for_transfer`] has opened. The descriptor stays the caller's.
    pub fn adopt(fd: i32, delivery: Delivery) -> Result<Self, Errno> {
        Self::enable(&core::mem::ManuallyDrop::new(PerfEvent(OwnedFd(fd as u64))), delivery)
    }

    fn enable(event: &PerfEvent, Delivery { tid, signal, max_overflows }: Delivery) -> Result<Self, Errno> {
        let fd = event.0.0 as i32;
        let buffer = pages::map(PerfBuffer::size(), libc::MAP_SHARED, fd)?.cast();
        let counter = Self { buffer, fd, max_overflows, _reservation: MappingReservation::take() };
        event.direct_signals(tid, signal)?;
        event.enable(max_overflows).map(|()| counter)
    }

    pub fn buffer(&self) -> &PerfBuffer {
        // SAFETY: the mapping has that size and lives as long as `self`.
        unsafe { PerfBuffer::at(self.buffer) }
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        // SAFETY: this value owns the mapping, which holds the last reference to the event.
        _ = unsafe { syscall(libc::SYS_munmap, [self.buffer.as_ptr() as u64, PerfBuffer::size() as u64]) };
    }
}
