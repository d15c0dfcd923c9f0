//! Summarises the events that have no stack: times to safepoint, spans and other processes.

use std::cmp::Reverse;
use std::time::Duration;

use jvmprof_model::{Frame, Method, MethodKind};
use serde::Serialize;

use crate::profile::{Durations, Profile, SafepointWait};
use crate::roles::{self, ACC_NATIVE};
use crate::tally::Tally;

#[derive(Serialize)]
pub struct DurationSummary {
    pub count: u64,
    pub total_ns: u64,
    pub longest_ns: u64,
}

#[derive(Serialize)]
pub struct SafepointSummary {
    #[serde(flatten)]
    pub totals: DurationSummary,
    /// The longest waits, longest first.
    pub longest: Vec<TimeToSafepoint>,
}

#[derive(Serialize)]
pub struct TimeToSafepoint {
    /// When the wait began, counted from the start of the profile.
    pub offset_ns: u64,
    pub duration_ns: u64,
    /// The method, with its line, that the last thread to reach the safepoint was in. `None` if no sample shows it.
    pub method: Option<String>,
    /// The nearest application method that called it, if it is not the application's own.
    pub caller: Option<String>,
}

#[derive(Serialize)]
pub struct SpanSummary {
    pub tag: String,
    #[serde(flatten)]
    pub totals: DurationSummary,
}

#[derive(Serialize)]
pub struct ProcessSummary {
    pub pid: u32,
    pub name: String,
    /// The number of readings in which the process was busy or large.
    pub samples: u64,
    /// The mean CPU usage in those readings, where 1 is one processor.
    pub cpu: f64,
    pub peak_resident: u64,
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos() as u64
}

impl From<Durations> for DurationSummary {
    fn from(Durations { count, total, longest }: Durations) -> Self {
        Self { count, total_ns: nanos(total), longest_ns: nanos(longest) }
    }
}

/// Returns the top Java frame of a stack whose thread the JVM has to wait for. It does not wait for a thread that is in a
/// native method, unless that method has called back into the JVM.
fn holder(profile: &Profile, leaf: u32) -> Option<Frame> {
    let is_java = |frame: &Frame| profile.method(*frame).kind == MethodKind::Java;
    let top = profile.frames_from(leaf).find(is_java)?;
    let mut callees = profile.frames_from(leaf).take_while(|frame| !is_java(frame));
    let is_in_vm = |method: &Method| roles::is_vm_code(method) || method.kind == MethodKind::Stub;
    let is_native = profile.method(top).modifiers & ACC_NATIVE != 0;
    (!is_native || callees.any(|frame| is_in_vm(profile.method(frame)))).then_some(top)
}

/// The stack of the last thread to arrive. The other threads stop early, so it has most samples in the wait's second half.
fn last_to_arrive(profile: &Profile, wait: &SafepointWait) -> Option<u32> {
    let holders = || wait.samples.iter().filter(|&&(_, leaf)| holder(profile, leaf).is_some());
    let last = holders().map(|&(time, _)| time).max()?;
    let mut stacks = Tally::default();
    holders()
        .filter(|&&(time, _)| last - time <= nanos(wait.duration) / 2)
        .for_each(|&(_, leaf)| stacks.add(leaf, 1));
    stacks.heaviest().map(|(_, leaf)| leaf)
}

/// `is_own` says whether each method is the application's, by its id.
pub(super) fn safepoints(
    profile: &Profile,
    is_own: &[bool],
    max_rows: usize,
    format: impl Fn(Frame) -> String,
) -> Option<SafepointSummary> {
    let row = |wait: &SafepointWait| {
        let leaf = last_to_arrive(profile, wait);
        let top = leaf.and_then(|leaf| holder(profile, leaf));
        let own =
            leaf.and_then(|leaf| profile.frames_from(leaf).find(|frame| is_own[frame.method.0 as usize]));
        TimeToSafepoint {
            offset_ns: nanos(wait.start.saturating_sub(profile.timeline.start.unwrap_or(wait.start))),
            duration_ns: nanos(wait.duration),
            method: top.map(&format),
            caller: own.filter(|&own| Some(own) != top).map(&format),
        }
    };
    let waits = &profile.markers.safepoints;
    let longest = waits.longest.iter().take(max_rows).map(row).collect();
    (waits.totals.count > 0).then(|| SafepointSummary { totals: waits.totals.into(), longest })
}

pub(super) fn spans(profile: &Profile, max_rows: usize) -> Vec<SpanSummary> {
    let mut spans = Vec::from_iter(&profile.markers.spans);
    spans.sort_by_key(|(_, totals)| Reverse(totals.total));
    let row = |(tag, &totals): (&String, &Durations)| SpanSummary { tag: tag.clone(), totals: totals.into() };
    spans.into_iter().take(max_rows).map(row).collect()
}

pub(super) fn processes(profile: &Profile, max_rows: usize) -> Vec<ProcessSummary> {
    let mut processes = Vec::from_iter(&profile.markers.processes);
    processes.sort_by(|a, b| b.1.cpu_shares.total_cmp(&a.1.cpu_shares));
    let rows = processes.into_iter().take(max_rows).map(|(&pid, usage)| ProcessSummary {
        pid,
        name: usage.name.to_string(),
        samples: usage.samples,
        cpu: usage.cpu_shares / usage.samples as f64,
        peak_resident: usage.peak_resident,
    });
    rows.collect()
}
