//! The summary's sentences.

use jvmprof_analysis::summary::{Attribution, EventSummary, Summary};
use jvmprof_model::{SampleKind, printable};

use crate::names::without_package;
use crate::units::{amount, percent, time};

/// The parts of an event's total, by their JSON keys.
pub(crate) const PARTS: [(&str, &str); 9] = [
    ("application", "Java and native code"),
    ("jit", "JIT"),
    ("gc", "GC"),
    ("other_vm", "other JVM work"),
    ("kernel", "kernel"),
    ("boxing", "boxing"),
    ("running", "running"),
    ("waiting", "waiting"),
    ("idle", "idle threads"),
];

pub(crate) const APPROXIMATE_LINES: &str = "Line numbers are approximate: code that was compiled before profiling began \
    charges its time to the nearest safepoint, often a loop's first line. For exact lines, start the JVM with the agent, \
    or with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints.";

pub(crate) fn title(event: &EventSummary) -> String {
    match (event.kind, &*event.event) {
        // Collapsed stacks tell only an event's name, so their kind is always that of execution samples.
        (_, name) if name == SampleKind::Execution.name() => SampleKind::Execution.title().into(),
        (_, name) if name == SampleKind::Wall.name() => SampleKind::Wall.title().into(),
        (SampleKind::Execution | SampleKind::Wall, name) => printable(name),
        (kind, _) => kind.title().into(),
    }
}

/// The line with an event's total and its split.
pub(crate) fn headline(event: &EventSummary) -> String {
    let part =
        |(key, name): &(&str, &str)| Some(format!("{name} {}", percent(*event.split.get(key)?, event.total)));
    let parts: Vec<_> = PARTS.iter().filter_map(part).collect();
    let colon = if parts.is_empty() { "" } else { ": " };
    format!("{} {}{colon}{}", title(event), amount(event.total as f64, event.unit), parts.join(", "))
}

/// The line that says how many samples an event has, and how many were lost.
pub(crate) fn quality(event: &EventSummary) -> String {
    let (name, EventSummary { samples, dropped, broken, .. }) = (printable(&event.event), event);
    let mut text = format!("{name}: {samples} samples, {dropped} dropped, {broken} with an incomplete stack");
    if let Some(process) = event.process_cpu_ns {
        let (share, process) = (percent(event.total, process), time(process as f64));
        text += &format!("; they cover {share} of the process's {process} of CPU time");
    }
    if let Some(dropped @ 1..) = event.holders_dropped {
        text += &format!("; {dropped} samples of holders dropped");
    }
    text + if event.has_few_samples() { "; too few samples for precise shares" } else { "" }
}

/// The line that says what was recorded, for how long and by which profiler.
pub(crate) fn description(summary: &Summary) -> String {
    let with_interval = |event: &EventSummary| match (event.kind, event.interval) {
        (kind, 2..) if !kind.is_snapshot() => {
            let threshold = if kind.has_threshold() { "threshold " } else { "" };
            format!("{} ({threshold}{})", event.event, amount(event.interval as f64, event.unit))
        }
        _ => event.event.clone(),
    };
    let events: Vec<_> = summary.events.iter().map(with_interval).collect();
    let sentences = [
        (summary.duration_ns > 0).then(|| format!("Duration {}", time(summary.duration_ns as f64))),
        Some(if events.is_empty() {
            "There are no samples".into()
        } else {
            format!("Events: {}", events.join(", "))
        }),
        (!summary.producers.is_empty()).then(|| format!("Source: {}", summary.producers.join(" and "))),
    ];
    printable(&Vec::from_iter(sentences.into_iter().flatten()).join(". "))
}

/// An application method with its hottest line, and what its cost is mostly spent in.
pub(crate) fn attribution(event: &EventSummary, row: &Attribution) -> String {
    let line = row.line.map_or(String::new(), |line| format!(":{line}"));
    let mut text =
        format!("{}{line}", row.method.as_deref().map_or("(no application frame)", without_package));
    let [class, mostly_in, through] =
        [&row.class, &row.mostly_in, &row.through].map(|name| name.as_deref().map(without_package));
    let is_running = event.kind == SampleKind::Execution || row.state == Some("running");
    // The innermost frames of waits and allocations are the same everywhere, so there the direct callee says more.
    let callee = if is_running { mostly_in } else { through.or(mostly_in) };
    text.extend(row.state.map(|state| format!(", {state}")));
    let object =
        class.map(|class| format!(" {}{class}", if event.kind == SampleKind::Lock { "on " } else { "" }));
    if object.is_some() || callee.is_some() {
        text += if row.state.is_some() { " mostly" } else { ", mostly" };
    }
    text.extend(object);
    text.extend(callee.map(|callee| format!(" in {callee}")));
    text.extend(
        through
            .filter(|&through| callee.is_some_and(|callee| callee != through))
            .map(|through| format!(" (through {through})")),
    );
    text
}

pub(crate) fn pauses(summary: &Summary) -> Option<String> {
    let [total, longest] = [summary.gc.total_ns, summary.gc.longest_ns].map(|nanos| time(nanos as f64));
    let (count, share) = (summary.gc.pauses, percent(summary.gc.total_ns, summary.duration_ns));
    (count > 0)
        .then(|| format!("GC pauses: {count}, total {total} ({share} of the duration), longest {longest}"))
}
