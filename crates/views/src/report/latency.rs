//! The operations of the Latency tab, in the form that the page reads.

use jvmprof_analysis::latency::{BUCKETS_PER_BAR, CallDetail, OperationLatency, Segment, bar_of};
use jvmprof_model::Bucket;
use serde_json::{Value, json};

use crate::latency;

/// The tab has this many operations: those whose slow calls lose the most time.
pub const MAX_OPERATIONS: usize = 30;

/// The bars of an operation's histogram, without the empty ones at either end.
pub struct Bars {
    first: u16,
    count: u16,
}

impl Bars {
    pub fn of(operation: &OperationLatency) -> Self {
        let distribution = &operation.distribution;
        let buckets =
            distribution.durations.counts.keys().chain(distribution.represented.iter().map(|(bar, _)| bar));
        let indices = buckets.map(|bucket| bucket.0 / BUCKETS_PER_BAR);
        let first = indices.clone().min().unwrap_or(0);
        Self { first, count: indices.max().unwrap_or(0) - first + 1 }
    }

    /// The index of the bar that has this bucket. A bucket outside the bars gets the nearest end.
    pub fn index(&self, bucket: Bucket) -> usize {
        usize::from((bucket.0 / BUCKETS_PER_BAR).saturating_sub(self.first).min(self.count))
    }
}

fn example(call: &CallDetail, bars: &Bars) -> Value {
    let segment = |Segment { thread, time, kind, site, holder }: &Segment| {
        let text = latency::activity(*kind, site, holder.as_ref());
        json!({ "thread": thread, "from": time.start, "to": time.end, "kind": kind, "text": text })
    };
    json!({
        "duration": call.duration_ns,
        "bar": bars.index(bar_of(call.duration_ns)),
        "text": latency::call(call),
        "segments": call.timeline.iter().map(segment).collect::<Vec<_>>(),
    })
}

/// The `cells` have the index of a bar as their slot.
pub fn encode(operation: &OperationLatency, bars: &Bars, cells: Value) -> Value {
    let distribution = &operation.distribution;
    let (mut counts, mut represented) = (vec![0u64; bars.count.into()], vec![0.0; bars.count.into()]);
    for (&bucket, &count) in &distribution.durations.counts {
        counts[bars.index(bucket)] = counts[bars.index(bucket)].saturating_add(count);
    }
    distribution.represented.iter().for_each(|&(bar, calls)| represented[bars.index(bar)] = calls);
    let edges = (bars.first..=bars.first + bars.count).map(|bar| Bucket(bar * BUCKETS_PER_BAR).start());
    // The tab opens on the bars that have slow calls alone, or else on the last.
    let first_slow =
        edges.clone().take_while(|&start| start < operation.slow_from_ns).count().min(counts.len() - 1);
    json!({
        "name": operation.percentiles.name,
        "distribution": latency::distribution(&operation.percentiles),
        "verdict": latency::verdict(operation),
        "causes": operation.causes.iter().map(|cause| latency::cause(operation, cause)).collect::<Vec<_>>(),
        "caveats": operation.caveats.iter().map(|&caveat| latency::caveat(caveat)).collect::<Vec<_>>(),
        "edges": edges.collect::<Vec<_>>(),
        "counts": counts,
        "represented": represented,
        "firstSlowBar": first_slow,
        "lastTypicalBar": bars.index(Bucket::of(distribution.typical_until_ns.saturating_sub(1))),
        "interval": distribution.interval,
        "cells": cells,
        "examples": distribution.examples.iter().map(|call| example(call, bars)).collect::<Vec<_>>(),
    })
}
