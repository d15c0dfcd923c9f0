//! Describes a single call, with its timeline.

use std::cmp::Reverse;
use std::time::Duration;

use super::breakdown::Breakdown;
use super::figures::{CallDetail, Segment};
use super::intervals::length;
use super::part::Part;
use crate::profile::LoggedCall;
use crate::sites::{Sites, thread_name};

/// A timeline keeps this many of its longest segments.
const MAX_SEGMENTS: usize = 300;

fn timeline(sites: &Sites, breakdown: &Breakdown, call: &LoggedCall) -> Vec<Segment> {
    let (mut parts, identity) =
        (breakdown.of(call), |part: &Part| part.thread.map(|it| breakdown.evidence.identity(it)));
    let method = |part: &Part| part.leaf.and_then(|leaf| sites.method_of(leaf));
    parts.sort_by_key(|part| (identity(part), part.time.start));
    parts.dedup_by(|next, last| {
        let gap = next.time.start.saturating_sub(last.time.end);
        let is_same = (identity(next), next.kind, method(next)) == (identity(last), last.kind, method(last));
        // Samples come at irregular times, so a small gap between two is no break in the work.
        let continues = is_same && gap <= next.nanos.checked_div(next.samples).unwrap_or(0);
        if continues {
            last.time.end = last.time.end.max(next.time.end);
        }
        continues
    });
    parts.sort_by_key(|part| Reverse(length(&part.time)));
    let segment = |part: Part| Segment {
        thread: part.thread.map(|thread| thread_name(sites.profile.thread_at(thread))),
        time: part.time.start - call.time.start..part.time.end - call.time.start,
        kind: part.kind,
        site: part.leaf.map(|leaf| sites.describe(leaf)).unwrap_or_default(),
        holder: part.holder.map(|leaf| sites.describe(leaf)),
    };
    parts.into_iter().take(MAX_SEGMENTS).map(segment).collect()
}

pub(super) fn describe(sites: &Sites, breakdown: &Breakdown, call: &LoggedCall) -> CallDetail {
    let (profile, nanos) = (sites.profile, |time: Duration| time.as_nanos() as u64);
    let offset_ns = call.time.start.saturating_sub(profile.timeline.start.map_or(0, nanos));
    // The agent's own profile counts from boot, and an imported one from 1970.
    let since_1970 = |start: u64| {
        if call.time.start > start / 2 { call.time.start } else { start.saturating_add(offset_ns) }
    };
    CallDetail {
        duration_ns: length(&call.time),
        offset_ns,
        start_unix_ns: profile.origin.start.map(nanos).map(since_1970),
        thread: thread_name(profile.thread_at(call.thread)),
        trace_id: (!call.trace_id.is_empty()).then(|| call.trace_id.to_string()),
        timeline: timeline(sites, breakdown, call),
    }
}
