//! The result of summarising a profile. The field names are the keys of `summary --json`.

use std::collections::BTreeMap;

use jvmprof_model::{SampleKind, Unit};
use serde::Serialize;

use super::markers::{DurationSummary, ProcessSummary, SafepointSummary, SpanSummary};
use crate::application::Application;
use crate::latency::Percentiles;
use crate::locks::{BlockedThreads, Holder};

/// Each ranking has at most this many rows, unless `--top` asks for more.
pub(super) const TOP: usize = 20;

/// With fewer samples than this, a share of 10% has an error of over a third of its size.
const FEW_SAMPLES: u64 = 300;

#[derive(Serialize)]
pub struct Summary {
    pub producers: Vec<String>,
    pub start_unix_ns: Option<u64>,
    pub duration_ns: u64,
    pub application: Application,
    /// Whether line numbers in compiled code may be those of the nearest safepoint.
    pub approximate_lines: bool,
    /// For each JVM that the agent did not fully understand, the line that says what worked there.
    pub limitations: Vec<String>,
    pub events: Vec<EventSummary>,
    pub gc: PauseSummary,
    pub timed_methods: Vec<TimedMethod>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<Percentiles>,
    #[serde(flatten)]
    pub blocked: BlockedThreads,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub safepoints: Option<SafepointSummary>,
    /// The windows between the functions `begin` and `end`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub windows: Option<DurationSummary>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<SpanSummary>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<ProcessSummary>,
    /// Whether the user asked for the split by labels, which is then shown in full.
    #[serde(skip)]
    pub is_grouped: bool,
    /// How many rows the user asked for.
    #[serde(skip)]
    pub top: Option<usize>,
}

#[derive(Serialize)]
pub struct PauseSummary {
    pub pauses: u64,
    pub total_ns: u64,
    pub longest_ns: u64,
}

#[derive(Serialize)]
pub struct TimedMethod {
    pub method: String,
    pub calls: u64,
    pub total_ns: u64,
    pub longest_ns: u64,
}

/// The figures of one event, with amounts in its `unit`. The JSON omits the fields that do not apply to the event.
#[derive(Serialize)]
pub struct EventSummary {
    pub event: String,
    #[serde(skip)]
    pub kind: SampleKind,
    pub unit: Unit,
    pub interval: u64,
    pub samples: u64,
    pub dropped: u64,
    pub broken: u64,
    /// The weight of the stacks that pass the filters.
    pub total: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process_cpu_ns: Option<u64>,
    /// Parts of the total that do not overlap, by name.
    pub split: BTreeMap<&'static str, u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_self: Vec<HotMethod>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_total: Vec<HotMethod>,
    /// The application's methods, each charged with the samples in which it is the nearest application frame.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_application: Vec<Attribution>,
    /// The samples that have no application frame, apart from those of idle threads. There is one row for each state.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outside_application: Vec<Attribution>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub application_by_total: Vec<HotMethod>,
    /// The places where most is allocated, or where threads run or wait longest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<Site>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<LabelSummary>,
    /// For locks, where their holders were while other threads waited.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub holders: Vec<Holder>,
    /// For locks, the number of samples of holders that could not be taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holders_dropped: Option<u64>,
}

#[derive(Clone, Serialize)]
pub struct HotMethod {
    pub method: String,
    /// The line with the most self time.
    pub line: Option<u16>,
    #[serde(rename = "self")]
    pub self_weight: u64,
    pub total: u64,
    #[serde(skip)]
    pub(super) is_java: bool,
    #[serde(skip)]
    pub(super) is_own: bool,
}

/// The cost of an application method, including its calls into the JDK and into libraries.
#[derive(Serialize)]
pub struct Attribution {
    /// `None` for the samples that have no application frame.
    pub method: Option<String>,
    /// The line with the largest part of the amount.
    pub line: Option<u16>,
    pub amount: u64,
    /// `running` or `waiting`, for the wall clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<&'static str>,
    /// The leaf, or else the innermost public callee, that has over half of the amount.
    pub mostly_in: Option<String>,
    /// The direct callee that has over half of the amount.
    pub through: Option<String>,
    /// The class of object or lock that has over half of the amount.
    pub class: Option<String>,
}

#[derive(Serialize)]
pub struct Site {
    pub class: Option<String>,
    /// The method's name, with the line number.
    pub method: String,
    pub amount: u64,
    /// `running` or `waiting`, for the wall clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<&'static str>,
}

#[derive(Serialize)]
pub struct LabelSummary {
    pub key: String,
    pub distinct_values: usize,
    /// The values with the most weight, heaviest first.
    pub values: Vec<LabelValue>,
}

#[derive(Serialize)]
pub struct LabelValue {
    /// The label's value, or `None` for the samples that lack the label.
    pub value: Option<String>,
    pub amount: u64,
}

impl EventSummary {
    /// The total without the waits of idle threads. The shares of methods are shares of this.
    pub fn busy_total(&self) -> u64 {
        self.total.saturating_sub(self.split.get("idle").copied().unwrap_or(0))
    }

    /// Whether the event is sampled, and has too few samples for its shares to be reliable.
    pub fn has_few_samples(&self) -> bool {
        let is_native_memory = matches!(self.kind, SampleKind::NativeMemory | SampleKind::NativeLeak);
        let is_exact = self.unit == Unit::Calls || is_native_memory && self.interval <= 1;
        let is_sampled = !self.kind.has_threshold() && !is_exact;
        is_sampled && self.samples < FEW_SAMPLES
    }
}
