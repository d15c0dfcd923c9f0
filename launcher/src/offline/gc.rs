//! `jfr gc`.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use jvmprof_model::{GcEvent, printable};
use jvmprof_recording::import::Collections;
use jvmprof_views::{bytes, time};
use serde_json::json;

use super::input::Input;
use crate::cli::offline::GcFormat;
use crate::console;

const PERCENTILES: [(&str, f64); 4] = [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("max", 1.0)];

struct Report {
    /// Since 1970.
    start: Duration,
    collections: Vec<GcEvent>,
    /// Shortest first.
    pauses: Vec<Duration>,
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos() as u64
}

impl Report {
    fn percentile(&self, share: f64) -> Option<u64> {
        let rank = (share * self.pauses.len() as f64).ceil() as usize;
        self.pauses.get(rank.checked_sub(1)?).copied().map(nanos)
    }

    /// Bytes a second: how the heap grew from the end of each collection to the start of the next. Collections that
    /// overlap others, as concurrent cycles do, tell nothing of that.
    fn allocation_rate(&self) -> Option<f64> {
        let (mut grown, mut elapsed) = (0.0, 0.0);
        for pair in self.collections.windows(2).filter(|pair| pair[1].id > pair[0].id) {
            let between = pair[1].start.checked_sub(pair[0].start.saturating_add(pair[0].duration));
            if let Some((between, (after, before))) = between.zip(pair[0].heap_after.zip(pair[1].heap_before))
            {
                grown += before.saturating_sub(after) as f64;
                elapsed += (between + pair[0].paused().min(pair[0].duration)).as_secs_f64();
            }
        }
        (elapsed > 0.0).then(|| grown / elapsed)
    }

    fn seconds(&self, collection: &GcEvent) -> String {
        format!("{:.3}s", collection.start.saturating_sub(self.start).as_secs_f64())
    }

    fn log(&self) -> String {
        let line = |collection: &GcEvent| {
            let GcEvent { id, collector, cause, .. } = collection;
            let heap = collection
                .heap_before
                .zip(collection.heap_after)
                .map(|(before, after)| format!(" {}M->{}M", before >> 20, after >> 20));
            let millis = collection.paused().as_secs_f64() * 1e3;
            printable(&format!(
                "[{}] GC({id}) {collector} ({cause}){} {millis:.3}ms",
                self.seconds(collection),
                heap.unwrap_or_default()
            )) + "\n"
        };
        self.collections.iter().map(line).collect()
    }

    fn table(&self) -> String {
        let heap = |used: Option<u64>| used.map_or("-".into(), |used| bytes(used as f64));
        let row = |collection: &GcEvent| {
            let [paused, longest] =
                [collection.paused(), collection.longest_pause()].map(|span| time(nanos(span) as f64));
            let GcEvent { id, collector, cause, pauses, heap_before, heap_after, .. } = collection.clone();
            [
                id.to_string(),
                self.seconds(collection),
                collector,
                pauses.len().to_string(),
                paused,
                longest,
                heap(heap_before),
                heap(heap_after),
                cause,
            ]
        };
        let heading =
            ["id", "at", "collector", "pauses", "paused", "longest", "heap before", "heap after", "cause"]
                .map(String::from);
        let rows: Vec<_> = [heading].into_iter().chain(self.collections.iter().map(row)).collect();
        let percentiles = PERCENTILES
            .iter()
            .filter_map(|&(name, share)| Some(format!(", {name} {}", time(self.percentile(share)? as f64))));
        let total =
            time(self.pauses.iter().map(|&pause| nanos(pause) as f64).fold(0.0, |sum, pause| sum + pause));
        let rate = self.allocation_rate().map_or("not known".into(), |rate| format!("{}/s", bytes(rate)));
        format!(
            "{}\nPauses: {}, {total} in all{}\nAllocation rate: {rate}\n",
            console::table(&rows),
            self.pauses.len(),
            percentiles.collect::<String>()
        )
    }

    fn json(&self) -> serde_json::Value {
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
            "collections": self.collections.iter().map(collection).collect::<Vec<_>>(),
            "pause_ns": PERCENTILES.iter().map(|&(name, share)| (name, self.percentile(share))).collect::<serde_json::Value>(),
            "allocated_bytes_per_second": self.allocation_rate(),
        })
    }
}

pub fn report(file: &Path, format: GcFormat) -> Result<ExitCode> {
    let (mut pending, mut collections, mut start) = (Collections::default(), Vec::new(), i64::MAX);
    Input::for_each_chunk(file, |chunk| {
        start = start.min(chunk.header.start);
        collections.extend(pending.add(chunk));
        Ok(())
    })?;
    collections.extend(pending.finish());
    collections.sort_by_key(|collection| (collection.start, collection.id));
    let mut pauses: Vec<_> = collections.iter().flat_map(GcEvent::pause_lengths).collect();
    pauses.sort();
    if collections.is_empty() {
        console::error(&format!("{} holds no garbage collection", file.display()));
    }
    let report = Report { start: Duration::from_nanos(start as u64), collections, pauses };
    match format {
        GcFormat::Json => console::print_json(&report.json()),
        GcFormat::Log => console::print(&report.log()),
        GcFormat::Table => console::print(&report.table()),
    }
}
