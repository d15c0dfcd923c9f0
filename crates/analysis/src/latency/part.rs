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
}
