//! Samples, and what they measure.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::code::CodeSite;
use crate::ids::{MethodId, StackId, ThreadId};
use crate::kind::{Payload, SampleKind, Unit};
use crate::labels::LabelsId;

/// What one run measures for a kind of sample, and at what interval.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metric {
    pub kind: SampleKind,
    /// The name as in `event=`, except that every source of CPU time is called `cpu`.
    pub name: Box<str>,
    pub unit: Unit,
    /// The sampling interval in `unit`, which is also the assumed weight of a dropped sample.
    pub interval: u64,
}

impl Metric {
    /// The metric that has the name and the unit of its kind.
    pub fn of(kind: SampleKind, interval: u64) -> Self {
        Self { kind, name: kind.name().into(), unit: kind.unit(), interval }
    }

    pub fn is_cpu_time(&self) -> bool {
        (self.kind, self.unit) == (SampleKind::Execution, Unit::Nanoseconds)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// The time on the sample clock, which counts from boot in a running JVM and from 1970 in an imported recording.
    pub time: Duration,
    pub thread: ThreadId,
    pub stack: StackId,
    pub labels: Option<LabelsId>,
    /// The weight of each of the `count` samples, in the unit of their metric.
    pub weight: u64,
    pub count: u64,
    pub payload: Payload<MethodId, Option<ThreadId>>,
    /// With the option `code`, an execution sample has this if it has a Java frame.
    pub site: Option<CodeSite>,
}

/// How many samples of one kind were recorded and dropped in some period.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Accounting {
    pub recorded: u64,
    pub dropped: u64,
    /// The number of recorded samples whose stacks are incomplete.
    pub failed_walks: u64,
    /// The weight of the recorded samples.
    pub weight: u64,
    pub process_cpu_time: Duration,
}

impl Accounting {
    /// The number of samples that were taken, whether recorded or dropped.
    pub fn taken(&self) -> u64 {
        self.recorded.saturating_add(self.dropped)
    }
}

impl std::ops::AddAssign for Accounting {
    fn add_assign(&mut self, other: Self) {
        self.recorded = self.recorded.saturating_add(other.recorded);
        self.dropped = self.dropped.saturating_add(other.dropped);
        self.failed_walks = self.failed_walks.saturating_add(other.failed_walks);
        self.weight = self.weight.saturating_add(other.weight);
        self.process_cpu_time = self.process_cpu_time.saturating_add(other.process_cpu_time);
    }
}

/// The statistics of all calls of a method that have returned since the run began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    pub calls: u64,
    pub total: Duration,
    pub shortest: Duration,
    pub longest: Duration,
}

impl Timing {
    pub fn mean(&self) -> Duration {
        Duration::from_nanos((self.total.as_nanos() / u128::from(self.calls.max(1))) as u64)
    }

    pub fn merged(self, other: Self) -> Self {
        Self {
            calls: self.calls.saturating_add(other.calls),
            total: self.total.saturating_add(other.total),
            shortest: self.shortest.min(other.shortest),
            longest: self.longest.max(other.longest),
        }
    }
}

/// Where a profile comes from.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The profilers that recorded the samples, each with its version and engine.
    pub producers: BTreeSet<String>,
    /// When recording began, as the time since 1970.
    pub start: Option<Duration>,
    /// How long recording was on.
    pub duration: Duration,
    /// Whether some code was compiled without `DebugNonSafepoints`, so that its samples move to the nearest safepoint.
    pub has_approximate_lines: bool,
    /// A sentence for each part of an input that was cut short or damaged.
    pub flaws: Vec<String>,
    /// For each JVM that the agent did not fully understand, the line that says what worked there.
    pub limitations: BTreeSet<String>,
}

impl Origin {
    /// The setting under which a recording has its line of [`Self::limitations`].
    pub const LIMITATIONS_SETTING: &str = "limitations";
}

/// Of `count` samples that are spread evenly over `span`, returns how many lie less than `offset` after the first.
pub fn count_before(offset: i128, span: u64, count: u64) -> u64 {
    match offset {
        ..=0 => 0,
        _ if offset > span.into() => count,
        _ => (offset as u128 * u128::from(count.saturating_sub(1))).div_ceil(span.into()) as u64,
    }
}
