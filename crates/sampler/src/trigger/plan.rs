//! What threads are sampled on, and how often.

use core::time::Duration;

use super::perf_abi::{PERF_COUNT_SW_CPU_CLOCK, PERF_TYPE_SOFTWARE};

/// What a counter counts, in the terms of `perf_event_attr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PerfEventSpec {
    pub kind: u32,
    /// `config`, `config1` and `config2`. The last two are a breakpoint's address and length, or a probe's C string
    /// and offset.
    pub config: [u64; 3],
    pub breakpoint_access: u32,
}

impl PerfEventSpec {
    pub const CPU_CLOCK: Self =
        Self { kind: PERF_TYPE_SOFTWARE, config: [PERF_COUNT_SW_CPU_CLOCK, 0, 0], breakpoint_access: 0 };
}

/// The processor modes in which a counter counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterScope {
    UserAndKernel,
    User,
}

/// How to sample on a perf event other than CPU time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventSampling {
    pub event: PerfEventSpec,
    /// The number of events between two samples.
    pub period: u64,
    /// Whether periods are randomised as they are for CPU time. That needs counters that are quick to replace.
    pub is_randomized: bool,
    /// For a breakpoint on a function: the argument, counted from 1, that gives each call's weight.
    pub argument: Option<u8>,
}

/// How threads are to be sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SamplingPlan {
    pub interval: Duration,
    pub signal: i32,
    /// The scope of perf_event counters, or `None` for CPU timers.
    pub counters: Option<CounterScope>,
    /// What the counters count in place of CPU time.
    pub event_sampling: Option<EventSampling>,
}
