//! Samples, and what they measure.

use std::time::Duration;

use crate::{LabelsId, MethodId, StackId, ThreadId};

/// The kinds of sample. Each is added up, and accounted for, on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Measure {
    /// CPU time, or whichever event takes its place.
    Execution,
    Wall,
    Allocation,
    Live,
    Lock,
    Trace,
}

impl Measure {
    pub const COUNT: usize = 6;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Nanoseconds,
    Bytes,
    Events,
    Calls,
    /// Whatever the lines of collapsed stacks count.
    Counts,
}

impl Unit {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Nanoseconds => "ns",
            Self::Bytes => "bytes",
            Self::Events => "events",
            Self::Calls => "calls",
            Self::Counts => "count",
        }
    }
}

/// A measure as one run takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metric {
    pub measure: Measure,
    /// As in `event=`, but `cpu` for every source of CPU time.
    pub name: Box<str>,
    pub unit: Unit,
    /// What a dropped sample is taken to weigh.
    pub interval: u64,
}

impl Metric {
    pub fn is_cpu_time(&self) -> bool {
        (self.measure, self.unit) == (Measure::Execution, Unit::Nanoseconds)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub class: MethodId,
    pub duration: Duration,
    /// The thread that held the lock when the wait began.
    pub owner: Option<ThreadId>,
    pub address: u64,
}

/// When a parked thread would have gone on by itself.
#[derive(Clone, Copy, Debug)]
pub enum ParkLimit {
    None,
    After(Duration),
    /// Since 1970.
    At(Duration),
}

/// Why a sample was taken. Classes are methods of the kind [`crate::MethodKind::Class`].
#[derive(Clone, Copy, Debug)]
pub enum Occasion {
    Execution,
    /// The samples lie in `span`, from their time on. One of a subset stands for other threads too.
    Wall {
        is_running: bool,
        is_of_subset: bool,
        span: Duration,
    },
    Allocation {
        class: MethodId,
        size: u64,
    },
    Live {
        class: MethodId,
        size: u64,
        allocated: Duration,
    },
    Monitor(Wait),
    Park(Wait, ParkLimit),
    /// A call that took as long as the sample's weight.
    Call(MethodId),
}

impl Occasion {
    pub fn measure(self) -> Measure {
        match self {
            Self::Execution => Measure::Execution,
            Self::Wall { .. } => Measure::Wall,
            Self::Allocation { .. } => Measure::Allocation,
            Self::Live { .. } => Measure::Live,
            Self::Monitor(_) | Self::Park(..) => Measure::Lock,
            Self::Call(_) => Measure::Trace,
        }
    }

    /// The class that views show on top of the stack.
    pub fn class(self) -> Option<MethodId> {
        match self {
            Self::Allocation { class, .. } | Self::Live { class, .. } => Some(class),
            Self::Monitor(wait) | Self::Park(wait, _) => Some(wait.class),
            Self::Execution | Self::Wall { .. } | Self::Call(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// Since boot in a running JVM, and since 1970 in a recording that is read.
    pub time: Duration,
    pub thread: ThreadId,
    pub stack: StackId,
    pub labels: Option<LabelsId>,
    /// What each of the `count` samples stands for, in the unit of its metric.
    pub weight: u64,
    pub count: u64,
    pub occasion: Occasion,
}

/// What became of one measure's samples in some stretch of time. Samples taken = `recorded` + `dropped`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Accounting {
    pub recorded: u64,
    pub dropped: u64,
    /// Those of the recorded samples that lack some of their frames.
    pub failed_walks: u64,
    /// The weight of the recorded samples.
    pub weight: u64,
    pub process_cpu_time: Duration,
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

/// All calls of a method that have ended since the run began.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    /// On the clock of samples.
    pub start: Duration,
    pub duration: Duration,
}

/// One run of the garbage collector.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Collection {
    pub id: u64,
    /// On the clock of samples.
    pub start: Duration,
    /// With the time in which the application ran beside it.
    pub duration: Duration,
    pub collector: String,
    pub cause: String,
    pub pauses: Vec<Pause>,
    /// The bytes in use.
    pub heap_before: Option<u64>,
    pub heap_after: Option<u64>,
}

impl Collection {
    pub fn pause_lengths(&self) -> impl Iterator<Item = Duration> {
        self.pauses.iter().map(|pause| pause.duration)
    }

    pub fn paused(&self) -> Duration {
        self.pause_lengths().fold(Duration::ZERO, Duration::saturating_add)
    }

    pub fn longest_pause(&self) -> Duration {
        self.pause_lengths().max().unwrap_or_default()
    }
}

/// How many of `count` samples that are spread evenly over `span` lie less than `reach` after the first.
pub(crate) fn count_before(reach: i128, span: u64, count: u64) -> u64 {
    match reach {
        ..=0 => 0,
        _ if reach > span.into() => count,
        _ => (reach as u128 * u128::from(count.saturating_sub(1))).div_ceil(span.into()) as u64,
    }
}
