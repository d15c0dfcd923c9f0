//! The reasons why a thread is not sampled as planned, and a log of those that have occurred.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicI32, AtomicU32};

use super::plan::SamplingPlan;
use crate::syscall::Errno;

/// Why a counter or a timer was not created.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denial {
    Kernel(Errno),
    /// A seccomp filter kills the process that calls `perf_event_open`.
    SeccompKills,
    /// The thread has a seccomp filter that could not be probed, or that was installed after the probe.
    SeccompUnprobed,
    /// The process is close to `vm.max_map_count`.
    Mappings,
    /// The process is close to `RLIMIT_NOFILE`.
    Descriptors,
    /// The sampler's timers have used their share of `RLIMIT_SIGPENDING`.
    SignalQueue,
}

impl From<Errno> for Denial {
    fn from(errno: Errno) -> Self {
        Self::Kernel(errno)
    }
}

/// Why a thread is not sampled as its plan asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArmError {
    /// The thread has a CPU timer in place of a counter.
    TimerFallback(Denial),
    /// The thread is not sampled.
    NotSampled(Denial),
    /// The thread is no longer sampled, because taking a sample caused the event that triggered the next one.
    Feedback,
    /// The kernel paused a counter that overflowed too often.
    Throttled,
    /// The kernel multiplexed a hardware counter with other events.
    Multiplexed,
    /// A counter of events stopped while its real-time signal was blocked, and missed an unknown number of them.
    SignalBlocked,
    /// The C library keeps thread-specific data in an unknown place, so Java threads are not recognised.
    UnknownLibc,
}

const DENIALS: [Denial; 6] = [
    Denial::Kernel(Errno(0)),
    Denial::SeccompKills,
    Denial::SeccompUnprobed,
    Denial::Mappings,
    Denial::Descriptors,
    Denial::SignalQueue,
];
const PLAIN: [ArmError; 5] = [
    ArmError::Feedback,
    ArmError::Throttled,
    ArmError::Multiplexed,
    ArmError::SignalBlocked,
    ArmError::UnknownLibc,
];
/// How many errors [`ErrorLog`] tells apart.
pub const ERROR_KINDS: usize = 2 * DENIALS.len() + PLAIN.len();

/// The errors that have occurred in a session. Signal handlers may add to it.
#[derive(Default)]
pub(crate) struct ErrorLog {
    /// Bit `n` is set once an error of kind `n` has occurred.
    kinds: AtomicU32,
    /// The latest error numbers behind `TimerFallback` and `NotSampled`.
    errnos: [AtomicI32; 2],
}

impl ArmError {
    /// The error of a thread that was denied the counter of `plan`. Only CPU time can be sampled with a timer instead.
    pub fn without_counter(plan: SamplingPlan, denial: Denial) -> Self {
        if plan.event_sampling.is_some() { Self::NotSampled(denial) } else { Self::TimerFallback(denial) }
    }
}

impl ErrorLog {
    fn of_kind(&self, kind: usize) -> Option<ArmError> {
        let Some(&denial) = DENIALS.get(kind / 2) else {
            return PLAIN.get(kind - 2 * DENIALS.len()).copied();
        };
        let denial = match denial {
            Denial::Kernel(_) => Denial::Kernel(Errno(self.errnos[kind % 2].load(Relaxed))),
            other => other,
        };
        Some(if kind.is_multiple_of(2) {
            ArmError::TimerFallback(denial)
        } else {
            ArmError::NotSampled(denial)
        })
    }

    #[cold]
    pub fn add(&self, error: ArmError) {
        let kind = match error {
            ArmError::TimerFallback(Denial::Kernel(errno)) => Some(self.with_errno(0, errno)),
            ArmError::NotSampled(Denial::Kernel(errno)) => Some(self.with_errno(1, errno)),
            _ => (0..ERROR_KINDS).find(|&kind| self.of_kind(kind) == Some(error)),
        };
        self.kinds.fetch_or(kind.map_or(0, |kind| 1 << kind), Release);
    }

    fn with_errno(&self, kind: usize, errno: Errno) -> usize {
        self.errnos[kind % 2].store(errno.0, Relaxed);
        kind
    }

    /// The latest error of each kind that has occurred.
    pub fn all(&self) -> [Option<ArmError>; ERROR_KINDS] {
        let kinds = self.kinds.load(Acquire);
        core::array::from_fn(|kind| self.of_kind(kind).filter(|_| kinds >> kind & 1 != 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_error_comes_back_alone() {
        let denials = DENIALS.into_iter().skip(1).chain([Denial::Kernel(Errno(libc::EPERM))]);
        let with_denial =
            denials.flat_map(|denial| [ArmError::TimerFallback(denial), ArmError::NotSampled(denial)]);
        for error in with_denial.chain(PLAIN) {
            let log = ErrorLog::default();
            log.add(error);
            assert_eq!(log.all().into_iter().flatten().collect::<Vec<_>>(), [error]);
        }
    }
}
