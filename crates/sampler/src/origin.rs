//! Tells the sampler's own signals from those of the application and of other profilers.

use core::ffi::c_int;

use crate::disposition::{F_GETOWN_EX, F_GETSIG, F_OWNER_TID, SIGNAL_COOKIE};
use crate::syscall::{output, syscall};
use crate::tid::Tid;

/// The `si_code` and `si_band` of a counter's overflow, and of the last overflow of a counter that has a limit.
const OVERFLOW: (c_int, i16) = (1, libc::POLLIN | libc::POLLRDNORM);
const LAST_OVERFLOW: (c_int, i16) = (6, libc::POLLHUP | libc::POLLERR);

/// The part of a `siginfo_t` that a descriptor's signal fills.
#[repr(C)]
struct PollInfo {
    _number_errno_code: [c_int; 3],
    band: libc::c_long,
    fd: c_int,
}

/// Where a signal came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The signal comes from one of the sampler's timers or from its wall clock.
    Sampler,
    /// The signal comes from this descriptor with `O_ASYNC`, which may be one of the sampler's counters.
    Descriptor(c_int),
    /// The signal has `SI_KERNEL`. It is the SIGPROF of the process-wide timer, or the SIGIO that replaces a
    /// descriptor's real-time signal when the signal queue is full.
    Kernel,
    /// The signal queue had no room for the `siginfo_t`, so the sender is unknown.
    Unknown,
    Foreign,
}

impl Origin {
    pub fn of(info: &libc::siginfo_t) -> Self {
        // SAFETY: the kernel fills all of the structure, so any view of it can be read. The code says which is meant.
        let (poll, value, sender) = unsafe {
            (&*core::ptr::from_ref(info).cast::<PollInfo>(), info.si_value().sival_ptr, info.si_pid())
        };
        match info.si_code {
            code if [OVERFLOW, LAST_OVERFLOW].contains(&(code, poll.band as i16)) => {
                Self::Descriptor(poll.fd)
            }
            libc::SI_TIMER | libc::SI_QUEUE if value as usize == SIGNAL_COOKIE => Self::Sampler,
            libc::SI_KERNEL => Self::Kernel,
            libc::SI_USER if sender == 0 => Self::Unknown,
            _ => Self::Foreign,
        }
    }
}

/// Whether `fd` is open and set to send `signal` to the calling thread or its process. The sampler closes the
/// descriptors of its counters at once, so such a descriptor is someone else's.
pub(crate) fn is_signalling(fd: c_int, signal: c_int) -> bool {
    let mut owner = [0u32; 2];
    // SAFETY: the first command takes no argument, and the second writes an `f_owner_ex`.
    let is_set = unsafe {
        syscall(libc::SYS_fcntl, [fd as u64, F_GETSIG]) == Ok(signal as u64)
            && syscall(libc::SYS_fcntl, [fd as u64, F_GETOWN_EX, output(&mut owner)]).is_ok()
    };
    // Another thread may be opening its own counter under this number.
    is_set && (owner[0] != F_OWNER_TID || owner[1] == Tid::current().0)
}
