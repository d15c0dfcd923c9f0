//! A free-running perf_event counter that is kept alive by its mapping alone.

use core::ptr::NonNull;
use core::sync::atomic::{AtomicU64, Ordering};

use crate::Errno;
use crate::arch::PAGE;
use crate::pages;
use crate::threads::Tid;

/// The second version of `perf_event_attr`, which every kernel since 2.6.33 takes.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    wakeup_events: u32,
    breakpoint_access: u32,
    config1: u64,
    config2: u64,
}

const SAMPLE_CALLCHAIN: u64 = 1 << 5;
const DISABLED: u64 = 1;
/// `exclude_kernel` and `exclude_callchain_kernel`. Newer kernels want both of the unprivileged.
const WITHOUT_KERNEL: u64 = 1 << 5 | 1 << 21;
const EXCLUDE_CALLCHAIN_USER: u64 = 1 << 22;
const FLAG_FD_CLOEXEC: u64 = 8;
const IOC_ENABLE: u64 = 0x2400;
const RECORD_LOST: u32 = 2;
const RECORD_SAMPLE: u32 = 9;
/// Entries of a call chain from here up mark a change of context, and are no addresses.
const CONTEXT_MAX: u64 = -4095i64 as u64;
const DATA_HEAD: usize = 1024;
const DATA_TAIL: usize = 1032;
const F_SETSIG: i32 = 10;
const F_SETOWN_EX: i32 = 15;
const F_OWNER_TID: u32 = 0;
/// A record with the longest call chain that the kernel gives by default.
const LONGEST_RECORD: u64 = (2 + 128) * 8;

/// What a counter counts, in the terms of `perf_event_attr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PerfEventSpec {
    pub kind: u32,
    /// For a breakpoint the last two are its address and length; for a probe, a C string and an offset.
    pub config: [u64; 3],
    pub breakpoint_access: u32,
}

impl PerfEventSpec {
    pub const CPU_CLOCK: Self = Self { kind: 1, config: [0; 3], breakpoint_access: 0 };
}

/// Where a counter counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    UserAndKernel,
    User,
}

struct Descriptor(i32);

impl Descriptor {
    fn open(tid: Tid, scope: Scope, counted: PerfEventSpec, period: u64) -> Result<Self, Errno> {
        let PerfEventSpec { kind, config: [config, config1, config2], breakpoint_access } = counted;
        let attributes = Attributes {
            kind,
            size: size_of::<Attributes>() as u32,
            config,
            config1,
            config2,
            breakpoint_access,
            sample_period: period,
            sample_type: SAMPLE_CALLCHAIN,
            flags: DISABLED | EXCLUDE_CALLCHAIN_USER | if scope == Scope::User { WITHOUT_KERNEL } else { 0 },
            ..Attributes::default()
        };
        // SAFETY: `attributes` is as long as its `size` says.
        let fd =
            unsafe { libc::syscall(libc::SYS_perf_event_open, &attributes, tid.0, -1, -1, FLAG_FD_CLOEXEC) };
        Errno::check(fd).map(|fd| Self(fd as i32))
    }

    fn call(&self, number: libc::c_long, command: u64, argument: u64) -> Result<(), Errno> {
        // SAFETY: callers pass commands that take a number, or a pointer to what they read.
        Errno::check(unsafe { libc::syscall(number, self.0, command, argument) }).map(drop)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours. The C library's `close` would act on a pending cancellation.
        unsafe { libc::syscall(libc::SYS_close, self.0) };
    }
}

/// Whether this process may open counters of `scope`. It asks for an event that does not exist, which the
/// kernel finds out after it has checked permission and before its slow first-time set-up.
pub fn permitted(scope: Scope) -> Result<(), Errno> {
    match Descriptor::open(
        Tid(0),
        scope,
        PerfEventSpec { config: [u32::MAX.into(), 0, 0], ..PerfEventSpec::CPU_CLOCK },
        1,
    ) {
        Ok(_) | Err(Errno(libc::ENOENT)) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Makes the kernel do its first-time set-up, 15-25 ms on an idle system. That lasts a second unused.
pub fn warm_up(scope: Scope) -> Result<(), Errno> {
    try_open(PerfEventSpec::CPU_CLOCK, scope)
}

/// Whether the calling thread can sample on `counted`.
pub fn try_open(counted: PerfEventSpec, scope: Scope) -> Result<(), Errno> {
    Descriptor::open(Tid(0), scope, counted, 1 << 40).map(drop)
}

/// How many of the events a thread causes by taking `signal`, for which our handler must be installed.
pub fn caused_by_a_signal(counted: PerfEventSpec, scope: Scope, signal: i32) -> Result<u64, Errno> {
    let fd = Descriptor::open(Tid(0), scope, counted, 1 << 40)?;
    fd.call(libc::SYS_ioctl, IOC_ENABLE, 0)?;
    // SAFETY: `getpid` cannot fail.
    let (pid, tid) = (unsafe { libc::getpid() } as u32, Tid::current());
    let during = |signal: i32| {
        let mut counts = [0u64; 2];
        _ = fd.call(libc::SYS_read, &raw mut counts[0] as u64, 8);
        // A handler that has a run to serve asks for its thread's id. Signal 0 is not delivered.
        crate::signal::send(pid, if signal == 0 { tid } else { Tid::current() }, signal);
        _ = fd.call(libc::SYS_read, &raw mut counts[1] as u64, 8);
        counts[1] - counts[0]
    };
    let least = |signal| (0..5).map(|_| during(signal)).min().unwrap_or(0);
    Ok(least(signal).saturating_sub(least(0)))
}

/// A control page and one page of records.
pub(crate) struct Counter(NonNull<u8>);

// SAFETY: the mapping belongs to the process, not to a thread.
unsafe impl Send for Counter {}

impl Counter {
    /// Starts a counter that sends `signal` to `tid` after each `period` events, or nanoseconds, of its own.
    pub fn start(
        tid: Tid,
        scope: Scope,
        counted: PerfEventSpec,
        signal: i32,
        period: u64,
    ) -> Result<Self, Errno> {
        let fd = Descriptor::open(tid, scope, counted, period)?;
        let counter = Self(pages::map(2 * PAGE, libc::MAP_SHARED, fd.0)?);
        let owner = [F_OWNER_TID, tid.0];
        fd.call(libc::SYS_fcntl, F_SETOWN_EX as u64, owner.as_ptr() as u64)?;
        fd.call(libc::SYS_fcntl, F_SETSIG as u64, signal as u64)?;
        fd.call(libc::SYS_fcntl, libc::F_SETFL as u64, libc::O_ASYNC as u64)?;
        fd.call(libc::SYS_ioctl, IOC_ENABLE, 0)?;
        Ok(counter)
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: callers pass aligned offsets inside the two pages, which live as long as `self`.
        unsafe { self.0.add(offset).cast().as_ref() }
    }

    fn data(&self, position: u64) -> u64 {
        self.word(PAGE + ((position as usize % PAGE) & !7)).load(Ordering::Relaxed)
    }

    /// The overflows that have not been consumed.
    pub fn overflows(&self) -> Overflows<'_> {
        let end = self.word(DATA_HEAD).load(Ordering::Acquire);
        Overflows { counter: self, position: self.word(DATA_TAIL).load(Ordering::Relaxed), end }
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours. With it goes the last reference to the event.
        unsafe { libc::munmap(self.0.as_ptr().cast(), 2 * PAGE) };
    }
}

/// The kernel call chain of each overflow; it is empty for one in user mode.
#[derive(Clone)]
pub(crate) struct Overflows<'a> {
    counter: &'a Counter,
    position: u64,
    end: u64,
}

impl Overflows<'_> {
    /// Whether the page got so full that the kernel may have left overflows out.
    pub fn may_be_incomplete(&self) -> bool {
        self.end.wrapping_sub(self.position) > PAGE as u64 - LONGEST_RECORD
    }

    /// How many overflows the kernel says that it has left out.
    pub fn lost(&self) -> u32 {
        let (mut position, mut lost) = (self.position, 0);
        while position < self.end {
            let header = self.counter.data(position);
            lost += if header as u32 == RECORD_LOST { self.counter.data(position + 16) as u32 } else { 0 };
            position += (header >> 48).max(8);
        }
        lost
    }

    /// Gives the space of all these records back to the kernel.
    pub fn consume(&self) {
        self.counter.word(DATA_TAIL).store(self.end, Ordering::Release);
    }
}

impl<'a> Iterator for Overflows<'a> {
    type Item = Chain<'a>;

    fn next(&mut self) -> Option<Chain<'a>> {
        while self.position < self.end {
            let start = self.position;
            let header = self.counter.data(start);
            self.position += (header >> 48).max(8);
            if header as u32 == RECORD_SAMPLE {
                return Some(Chain { counter: self.counter, position: start + 16, end: self.position });
            }
        }
        None
    }
}

/// Kernel code addresses, leaf first.
#[derive(Clone)]
pub(crate) struct Chain<'a> {
    counter: &'a Counter,
    position: u64,
    end: u64,
}

impl Iterator for Chain<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        while self.position < self.end {
            let entry = self.counter.data(self.position);
            self.position += 8;
            if entry < CONTEXT_MAX {
                return Some(entry);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use core::mem::offset_of;
    use perf_event_open_sys::bindings as kernel;

    #[test]
    fn declarations_agree_with_the_kernel_headers() {
        let mut theirs = kernel::perf_event_attr::default();
        theirs.set_disabled(1);
        theirs.set_exclude_kernel(1);
        theirs.set_exclude_callchain_kernel(1);
        theirs.set_exclude_callchain_user(1);
        theirs.type_ = kernel::PERF_TYPE_SOFTWARE;
        theirs.config = kernel::PERF_COUNT_SW_CPU_CLOCK.into();
        theirs.sample_type = kernel::PERF_SAMPLE_CALLCHAIN as u64;
        // SAFETY: ours is a prefix of theirs, and all integers.
        let ours: Attributes = unsafe { core::mem::transmute_copy(&theirs) };
        assert_eq!(
            (ours.kind, ours.config, ours.sample_type, ours.flags),
            (
                PerfEventSpec::CPU_CLOCK.kind,
                PerfEventSpec::CPU_CLOCK.config[0],
                SAMPLE_CALLCHAIN,
                DISABLED | WITHOUT_KERNEL | EXCLUDE_CALLCHAIN_USER
            )
        );
        assert_eq!(size_of::<Attributes>(), kernel::PERF_ATTR_SIZE_VER1 as usize);
        assert_eq!(offset_of!(Attributes, breakpoint_access), offset_of!(kernel::perf_event_attr, bp_type));
        assert_eq!(RECORD_LOST, kernel::PERF_RECORD_LOST);
        assert_eq!(DATA_HEAD, offset_of!(kernel::perf_event_mmap_page, data_head));
        assert_eq!(DATA_TAIL, offset_of!(kernel::perf_event_mmap_page, data_tail));
        assert_eq!(RECORD_SAMPLE, kernel::PERF_RECORD_SAMPLE);
        assert_eq!(CONTEXT_MAX, kernel::PERF_CONTEXT_MAX);
        assert_eq!(IOC_ENABLE, u64::from(kernel::ENABLE));
        assert_eq!(FLAG_FD_CLOEXEC, u64::from(kernel::PERF_FLAG_FD_CLOEXEC));
    }
}
