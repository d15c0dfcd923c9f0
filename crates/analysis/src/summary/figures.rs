//! The result of summarising a profile. The field names are the keys of `summary --json`.

use std::collections::BTreeMap;

use jvmprof_model::{SampleKind, Unit};
use serde::Serialize;

/// Each ranking has at most this many rows.
pub(super) const TOP: usize = 20;

/// With fewer samples than this, a share of 10% has an error of over a third of its size.
const FEW_SAMPLES: u64 = 300;

#[derive(Serialize)]
pub struct Summary {
    pub producers: Vec<String>,
    pub start_unix_ns: Option<u64>,
    pub duration_ns: u64,
    pub events: Vec<EventSummary>,
    pub gc: PauseSummary,
    pub timed_methods: Vec<TimedMethod>,
    /// Whether the user asked for the split by labels, which is then shown in full.
    #[serde(skip)]
    pub is_grouped: bool,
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
    /// The places where most is allocated, or where threads wait longest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<Site>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<LabelSummary>,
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
}

#[derive(Serialize)]
pub struct Site {
    pub class: Option<String>,
    /// The method's name, with the line number.
    pub method: String,
    pub amount: u64,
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
    /// Whether the event is sampled, and has too few samples for its shares to be reliable.
    pub fn has_few_samples(&self) -> bool {
        let is_sampled = !self.kind.has_threshold() && self.unit != Unit::Calls;
        is_sampled && self.samples < FEW_SAMPLES
    }
}
