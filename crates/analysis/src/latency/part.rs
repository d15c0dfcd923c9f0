//! A part of one call's time.

use std::ops::Range;

use super::figures::CauseKind;

/// What a part is known from, which decides what it yields to when the parts exceed the calls' durations.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Basis {
    GcPause,
    Stall,
    /// A whole wait, or CPU samples. Neither includes the time of a stall.
    Work,
    /// Wall-clock samples, which cannot tell a stall from what the thread did before it.
    WallClock,
    /// Time that counts only as far as nothing else explains it: a wait for a task, which other threads may be working
    /// on, and run-queue delay that may belong to other calls.
    Remainder,
}

pub(super) struct Part {
    pub kind: CauseKind,
    pub basis: Basis,
    pub leaf: Option<u32>,
    /// The stack of the holder of the lock.
    pub holder: Option<u32>,
    pub thread: Option<u32>,
    /// Where the part lies on the call's timeline.
    pub time: Range<u64>,
    pub nanos: u64,
    /// The number of samples that `nanos` is estimated from, or 0 if it is exact.
    pub samples: u64,
}

impl Part {
    pub fn without_stack(
        kind: CauseKind,
        basis: Basis,
        thread: Option<u32>,
        time: Range<u64>,
        nanos: u64,
    ) -> Self {
        Self { kind, basis, leaf: None, holder: None, thread, time, nanos, samples: 0 }
    }

    /// Keeps no more wall-clock samples than ticks can fall within `nanos`.
    pub fn limit_wall_clock_samples(&mut self, nanos: u64) {
        if self.basis == Basis::WallClock
            && let Some(interval @ 1..) = self.nanos.checked_div(self.samples)
        {
            self.samples = self.samples.min(nanos.div_ceil(interval) + 1);
            self.nanos = self.samples * interval;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_call_keeps_only_the_wall_clock_samples_that_fit_into_it() {
        let limited = |basis, call_nanos| {
            let mut part =
                Part { samples: 25, ..Part::without_stack(CauseKind::Sleep, basis, None, 0..0, 100) };
            part.limit_wall_clock_samples(call_nanos);
            (part.samples, part.nanos)
        };
        assert_eq!([3, 100].map(|nanos| limited(Basis::WallClock, nanos)), [(2, 8), (25, 100)]);
        assert_eq!(limited(Basis::Work, 3), (25, 100));
    }
}
