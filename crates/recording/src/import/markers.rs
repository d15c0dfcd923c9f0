//! Reads the events that have no stack and that the summary shows: windows, spans and process samples.

use std::time::Duration;

use jvmprof_jfr::read::{Object, Value};
use jvmprof_model::{MarkerKind, ProcessSample};
use jvmprof_options::Window;

use super::producer::Producer;
use super::time::to_duration;

/// The short names of the event types that [`kind_of`] reads.
pub(super) const TYPES: [&str; 3] = ["Window", "Span", "SafepointBegin"];

pub(super) fn kind_of(event: Object, producer: &Producer) -> Option<MarkerKind> {
    let duration = to_duration(event.span("duration")?);
    Some(match event.kind.short_name() {
        "Span" => MarkerKind::Span { duration, tag: event.text("tag").map(Into::into) },
        "Window" if producer.setting("begin") != Window::SAFEPOINT[0] => MarkerKind::Window { duration },
        // With `ttsp`, jvmprof's own chunks have the same safepoints.
        "SafepointBegin" if producer.follows_ttsp => return None,
        _ => MarkerKind::TimeToSafepoint { duration },
    })
}

/// Reads the fields that the summary needs.
pub(super) fn process(event: Object, time: Duration) -> Option<ProcessSample> {
    let Value::Float(cpu_share) = event.get("cpuPercent") else { return None };
    Some(ProcessSample {
        time,
        pid: event.integer("pid")? as u32,
        name: event.text("name")?.into(),
        cpu_share: cpu_share as f32,
        resident: event.integer("vmRss")?.max(0) as u64,
        ..ProcessSample::default()
    })
}
