//! The garbage collections of a recording as a log, a table or JSON.

use std::time::Duration;

use jvmprof_analysis::gc::GcStatistics;
use jvmprof_model::{GcEvent, printable};
use serde_json::json;

use crate::units::{bytes, time};

const PERCENTILES: [(&str, f64); 4] = [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("max", 1.0)];

fn nanos(time: Duration) -> u64 {
    time.as_nanos() as u64
}

fn seconds(gc: &GcStatistics, collection: &GcEvent) -> String {
    format!("{:.3}s", gc.offset(collection).as_secs_f64())
}

/// One line for each collection, in the style of `-Xlog:gc`.
pub fn log(gc: &GcStatistics) -> String {
    let line = |collection: &GcEvent| {
        let GcEvent { id, collector, cause, .. } = collection;
        let heap = collection
            .heap_before
            .zip(collection.heap_after)
            .map(|(before, after)| format!(" {}M->{}M", before >> 20, after >> 20));
        let millis = collection.paused().as_secs_f64() * 1e3;
        printable(&format!(
            "[{}] GC({id}) {collector} ({cause}){} {millis:.3}ms",
            seconds(gc, collection),
            heap.unwrap_or_default()
        )) + "\n"
    };
    gc.collections.iter().map(line).collect()
}

/// A table of the collections, followed by the percentiles of the pauses and the allocation rate.
pub fn table(gc: &GcStatistics) -> String {
    let heap = |used: Option<u64>| used.map_or("-".into(), |used| bytes(used as f64));
    let row = |collection: &GcEvent| {
        let [paused, longest] =
            [collection.paused(), collection.longest_pause()].map(|span| time(nanos(span) as f64));
        let GcEvent { id, collector, cause, pauses, heap_before, heap_after, .. } = collection.clone();
        [
            id.to_string(),
            seconds(gc, collection),
            collector,
            pauses.len().to_string(),
            paused,
            longest,
            heap(heap_before),
            heap(heap_after),
            cause,
        ]
    };
    let heading = [
        "id",
        "start",
        "collector",
        "pauses",
        "total pause",
        "longest pause",
        "heap before",
        "heap after",
        "cause",
    ]
    .map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(gc.collections.iter().map(row)).collect();
    let percentiles = PERCENTILES
        .iter()
        .filter_map(|&(name, share)| Some(format!(", {name} {}", time(nanos(gc.percentile(share)?) as f64))));
    let total = time(gc.total_pause().as_nanos() as f64);
    let rate = gc.allocation_rate().map_or("unknown".into(), |rate| format!("{}/s", bytes(rate)));
    format!(
        "{}\nPauses: {}, total {total}{}\nAllocation rate: {rate}\n",
        crate::table::table(&rows),
        gc.pause_count(),
        percentiles.collect::<String>()
    )
}

pub fn json(gc: &GcStatistics) -> serde_json::Value {
    let collection = |collection: &GcEvent| {
        json!({
            "id": collection.id,
            "start_unix_ns": nanos(collection.start),
            "duration_ns": nanos(collection.duration),
            "collector": collection.collector,
            "cause": collection.cause,
            "pauses_ns": collection.pause_lengths().map(nanos).collect::<Vec<_>>(),
            "heap_before": collection.heap_before,
            "heap_after": collection.heap_after,
        })
    };
    json!({
        "collections": gc.collections.iter().map(collection).collect::<Vec<_>>(),
        "pause_ns": PERCENTILES.iter().map(|&(name, share)| (name, gc.percentile(share).map(nanos))).collect::<serde_json::Value>(),
        "allocated_bytes_per_second": gc.allocation_rate(),
    })
}
