//! The result of explaining slow calls. The field names are the keys of `slow --json`.

use std::ops::Range;

use jvmprof_model::{Bucket, Histogram};
use serde::Serialize;

use crate::application::Application;
use crate::sites::CallSite;

#[derive(Serialize)]
pub struct Latency {
    pub application: Application,
    /// The operation whose slow calls lose the most time comes first.
    pub operations: Vec<OperationLatency>,
}

/// The distribution of all calls of an operation.
#[derive(Clone, Serialize)]
pub struct Percentiles {
    pub name: String,
    pub count: u64,
    pub p50_ns: u64,
    pub p90_ns: u64,
    pub p99_ns: u64,
    pub max_ns: u64,
}

impl Percentiles {
    pub(crate) fn of(name: &str, durations: &Histogram) -> Self {
        let [p50_ns, p90_ns, p99_ns] = [50, 90, 99].map(|percent| durations.percentile(percent));
        let (count, max_ns) = (durations.count(), durations.longest.as_nanos() as u64);
        Self { name: name.into(), count, p50_ns, p90_ns, p99_ns, max_ns }
    }
}

#[derive(Serialize)]
pub struct OperationLatency {
    #[serde(flatten)]
    pub percentiles: Percentiles,
    /// A call is slow if it takes at least this long.
    pub slow_from_ns: u64,
    pub slow_calls: u64,
    /// The time that the slow calls took beyond what as many typical calls take.
    pub extra_ns: u64,
    /// The parts of `extra_ns`, largest first.
    pub causes: Vec<Cause>,
    pub slowest: Vec<CallDetail>,
    pub caveats: Vec<Caveat>,
    #[serde(skip)]
    pub distribution: Distribution,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    Cpu,
    Lock,
    Io,
    Sleep,
    /// A wait for a pool's resource, for a queue or a condition, or for a task that no sample shows.
    Pool,
    Gc,
    Safepoint,
    RunQueue,
    Throttling,
    Unexplained,
}

#[derive(Serialize)]
pub struct Cause {
    pub kind: CauseKind,
    /// Where the calls were. Pauses and stalls have no site.
    #[serde(flatten)]
    pub site: CallSite,
    /// For a lock, the application method that its holder was mostly in.
    pub holder: Option<String>,
    pub holder_line: Option<u16>,
    /// The method that `holder` was calling.
    pub holder_callee: Option<String>,
    pub extra_ns: u64,
}

#[derive(Serialize)]
pub struct CallDetail {
    pub duration_ns: u64,
    /// When the call began, counted from the start of the profile.
    pub offset_ns: u64,
    pub start_unix_ns: Option<u64>,
    pub thread: String,
    pub trace_id: Option<String>,
    #[serde(skip)]
    pub timeline: Vec<Segment>,
}

/// A stretch of one call's timeline.
pub struct Segment {
    /// `None` for a pause or a stall of the whole JVM.
    pub thread: Option<String>,
    /// Nanoseconds from the start of the call. The ends of a sampled stretch are uncertain by half an interval.
    pub time: Range<u64>,
    pub kind: CauseKind,
    pub site: CallSite,
    pub holder: Option<CallSite>,
}

/// What limits the verdict on an operation.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Caveat {
    /// The recording has no histogram, so the percentiles are those of the calls that it has recorded.
    OnlyRecordedCalls,
    /// No slow call was recorded, because all are far below the threshold of `trace` or `span`.
    NoSlowCallRecorded,
    /// No typical call was recorded, so the causes are not reduced by what such calls spend on them.
    NoTypicalCallRecorded,
    /// The causes come from the latest calls alone.
    OlderCallsLeftOut,
    /// Much is unexplained, and the extra time is too short for enough samples. This interval would give enough.
    FewSamples { samples: u64, better_interval_ns: u64 },
    /// Much is unexplained, and no wall-clock samples show where threads waited.
    NoWallClock,
    /// A lock is among the causes, and no lock samples show its holder.
    NoLockSamples,
}

/// The time that the calls in one bar of the histogram spent in one stack.
pub struct StackTime {
    pub bar: Bucket,
    pub kind: CauseKind,
    /// The stack's leaf in the profile's tree of calls.
    pub(crate) leaf: Option<u32>,
    pub nanos: u64,
    pub samples: u64,
}

/// What the report needs beyond the figures. A bar is known by its first bucket.
#[derive(Default)]
pub struct Distribution {
    pub durations: Histogram,
    /// The calls that are shorter than this are typical.
    pub typical_until_ns: u64,
    /// The longest interval of the samples, in nanoseconds.
    pub interval: u64,
    /// How many calls the recorded calls of each bar stand for.
    pub represented: Vec<(Bucket, f64)>,
    pub stacks: Vec<StackTime>,
    /// The slowest calls, and the slowest of each bar, longest first.
    pub examples: Vec<CallDetail>,
}

/// A bar of the report's histogram has this many buckets, which makes eight bars for each power of two.
pub const BUCKETS_PER_BAR: u16 = 4;

pub fn bar_of(nanos: u64) -> Bucket {
    Bucket(Bucket::of(nanos).0 / BUCKETS_PER_BAR * BUCKETS_PER_BAR)
}
