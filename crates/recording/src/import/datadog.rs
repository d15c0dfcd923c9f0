//! The events of Datadog's profiler. Their fields are declared in `jfrMetadata.cpp` of DataDog/java-profiler.

use jvmprof_jfr::read::{Object, Value};
use jvmprof_model::SampleKind;

pub(super) const CPU_SAMPLE: &str = "datadog.ExecutionSample";
/// The short name of the event that holds the intervals.
pub(super) const CONFIG: &str = "DatadogProfilerConfig";

pub(super) fn kind_of(event_type: &str) -> Option<SampleKind> {
    match event_type {
        CPU_SAMPLE => Some(SampleKind::Execution),
        "datadog.MethodSample" => Some(SampleKind::Wall),
        "datadog.ObjectSample" => Some(SampleKind::Allocation),
        _ => None,
    }
}

/// The intervals in a [`CONFIG`] event, under the names that async-profiler gives these settings.
pub(super) fn settings(config: Object) -> impl Iterator<Item = (String, String)> {
    let intervals = [
        ("interval", config.span("cpuInterval")),
        ("wall", config.span("wallInterval")),
        ("alloc", config.integer("allocInterval")),
    ];
    intervals.into_iter().filter_map(|(name, value)| Some((name.into(), value?.to_string())))
}

/// The thread state that async-profiler would give a sample.
pub(super) fn state(sample: Object, kind: SampleKind) -> Option<&'static str> {
    let is_runnable = || sample.text("state").is_none_or(|state| state.ends_with("RUNNABLE"));
    match kind {
        SampleKind::Execution => Some("STATE_DEFAULT"),
        SampleKind::Wall => Some(if is_runnable() { "STATE_RUNNABLE" } else { "STATE_SLEEPING" }),
        _ => None,
    }
}

/// The number of intervals that a CPU or wall-clock sample stands for. An allocation counts once.
pub(super) fn count(sample: Object) -> u64 {
    sample.integer("weight").map_or(1, |weight| weight.clamp(1, u32::MAX.into()) as u64)
}

/// The bytes that an allocation sample stands for, and the size of its object. Its `weight` is a number of objects.
pub(super) fn allocation(sample: Object) -> (u64, u64) {
    let size = sample.integer("size").unwrap_or(0).max(0) as u64;
    let objects = if let Value::Float(weight) = sample.get("weight") { weight.max(1.0) } else { 1.0 };
    ((size as f64 * objects) as u64, size)
}
