//! Reads the events that have no stack and that the views show: windows, spans, calls, stalls, histograms and process samples.

use std::time::Duration;

use jvmprof_jfr::read::{Object, Value};
use jvmprof_model::{
    Bucket, Call, CallKind, Histogram, MarkerKind, OperationHistogram, ProcessSample, Stall, StallKind,
};
use jvmprof_options::Window;

use super::producer::Producer;
use super::time::to_duration;

/// The short names of the event types that [`kind_of`] reads.
pub(super) const TYPES: [&str; 5] = ["Window", "Span", "SafepointBegin", "Call", "Stall"];

fn named<T: Copy>(event: Object, all: &[(&str, T)]) -> Option<T> {
    let name = event.text("kind")?;
    all.iter().find(|(known, _)| *known == name).map(|&(_, kind)| kind)
}

pub(super) fn kind_of(event: Object, producer: &Producer) -> Option<MarkerKind> {
    let duration = to_duration(event.span("duration")?);
    Some(match event.kind.short_name() {
        "Span" => MarkerKind::Span { duration, tag: event.text("tag").map(Into::into) },
        "Call" => {
            let [operation, trace_id, span_id] =
                ["operation", "traceId", "spanId"].map(|field| event.text(field).unwrap_or_default().into());
            let (kind, threshold) = (named(event, &CallKind::ALL)?, to_duration(event.span("threshold")?));
            MarkerKind::Call(Box::new(Call { operation, kind, duration, threshold, trace_id, span_id }))
        }
        "Stall" => MarkerKind::Stall(Stall {
            kind: named(event, &StallKind::ALL)?,
            window: duration,
            length: to_duration(event.span("length")?),
        }),
        "Window" if producer.setting("begin") != Window::SAFEPOINT[0] => MarkerKind::Window { duration },
        // With `ttsp`, jvmprof's own chunks have the same safepoints.
        "SafepointBegin" if producer.follows_ttsp => return None,
        _ => MarkerKind::TimeToSafepoint { duration },
    })
}

pub(super) fn histogram(event: Object) -> Option<OperationHistogram> {
    let [Value::Array(starts), Value::Array(counts)] =
        ["bucketStarts", "counts"].map(|field| event.get(field))
    else {
        return None;
    };
    let mut histogram = Histogram { longest: to_duration(event.span("longest")?), ..Histogram::default() };
    for pair in starts.iter().zip(counts.iter()) {
        let (Value::Integer(start @ 0..), Value::Integer(count @ 1..)) = pair else { return None };
        histogram.add_to(Bucket::of(start as u64), count as u64);
    }
    Some(OperationHistogram { operation: event.text("operation")?.into(), histogram })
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
