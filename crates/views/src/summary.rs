//! The summary as text.

use std::fmt::{self, Formatter};

use jvmprof_analysis::summary::{EventSummary, HotMethod, Summary};
use jvmprof_model::{SampleKind, printable};

use crate::units::{amount, percent, time};

/// All tables together have at most this many rows, so that the summary fits on one screen.
const ROWS: usize = 20;
const PARTS: [(&str, &str); 9] = [
    ("application", "application"),
    ("jit", "JIT"),
    ("gc", "GC"),
    ("other_vm", "other VM"),
    ("kernel", "kernel"),
    ("boxing", "boxing"),
    ("running", "running"),
    ("waiting", "waiting"),
    ("idle", "idle threads"),
];

pub(crate) fn title(event: &EventSummary) -> String {
    match (event.kind, &*event.event) {
        // Collapsed stacks tell only an event's name, so their kind is always that of execution samples.
        (_, name) if name == SampleKind::Execution.name() => SampleKind::Execution.title().into(),
        (_, name) if name == SampleKind::Wall.name() => SampleKind::Wall.title().into(),
        (SampleKind::Execution | SampleKind::Wall, name) => printable(name),
        (kind, _) => kind.title().into(),
    }
}

fn write_methods(
    event: &EventSummary,
    out: &mut Formatter,
    heading: &str,
    methods: &[HotMethod],
    rows: usize,
) -> fmt::Result {
    if !methods.is_empty() {
        writeln!(out, "    self   total  {heading}")?;
    }
    methods.iter().take(rows).try_for_each(|hot| {
        let line = hot.line.map_or(String::new(), |line| format!(":{line}"));
        writeln!(
            out,
            "  {:>6}  {:>6}  {}{line}",
            percent(hot.self_weight, event.total),
            percent(hot.total, event.total),
            hot.method
        )
    })
}

/// The line with an event's total and its split.
pub(crate) fn headline(event: &EventSummary) -> String {
    let part =
        |(key, name): &(&str, &str)| Some(format!("{name} {}", percent(*event.split.get(key)?, event.total)));
    let parts: Vec<_> = PARTS.iter().filter_map(part).collect();
    let colon = if parts.is_empty() { "" } else { ": " };
    format!("{} {}{colon}{}", title(event), amount(event.total as f64, event.unit), parts.join(", "))
}

fn write_event(event: &EventSummary, out: &mut Formatter, rows: usize) -> fmt::Result {
    writeln!(out, "\n{}", headline(event))?;
    write_methods(event, out, "by their own share", &event.by_self, rows)?;
    if event.kind == SampleKind::Execution {
        write_methods(event, out, "with what they call", &event.by_total, rows)?;
    }
    event.sites.iter().take(rows).try_for_each(|site| {
        let class = site.class.as_ref().map_or(String::new(), |class| format!("{class} in "));
        writeln!(
            out,
            "  {:>6} {:>9}  {class}{}",
            percent(site.amount, event.total),
            amount(site.amount as f64, event.unit),
            site.method
        )
    })
}

fn write_labels(event: &EventSummary, out: &mut Formatter, keys: usize, rows: usize) -> fmt::Result {
    for label in event.labels.iter().take(keys) {
        let plural = if label.distinct_values == 1 { "" } else { "s" };
        writeln!(out, "  by {}, of {} value{plural}", printable(&label.key), label.distinct_values)?;
        for row in label.values.iter().take(rows) {
            let [share, sum] = [percent(row.amount, event.total), amount(row.amount as f64, event.unit)];
            writeln!(out, "  {share:>6} {sum:>9}  {}", printable(row.value.as_deref().unwrap_or("[none]")))?;
        }
    }
    Ok(())
}

/// The line that says how many samples an event has, and how many were lost.
pub(crate) fn quality(event: &EventSummary) -> String {
    let mut text = format!(
        "{}: {} samples, {} dropped, {} broken",
        printable(&event.event),
        event.samples,
        event.dropped,
        event.broken
    );
    if let Some(process) = event.process_cpu_ns {
        text += &format!(
            "; they cover {} of the process's {}",
            percent(event.total, process),
            time(process as f64)
        );
    }
    text + if event.has_few_samples() { "; too few for more than a rough picture" } else { "" }
}

/// The line that says what was recorded, for how long and by which profiler.
pub(crate) fn description(summary: &Summary) -> String {
    let how = |event: &EventSummary| match (event.kind, event.interval) {
        (kind, 2..) if !kind.has_threshold() && kind != SampleKind::Live => {
            format!("{} every {}", event.event, amount(event.interval as f64, event.unit))
        }
        _ => event.event.clone(),
    };
    let events: Vec<_> = summary.events.iter().map(how).collect();
    let length = if summary.duration_ns > 0 {
        format!("{} of ", time(summary.duration_ns as f64))
    } else {
        String::new()
    };
    let events = if events.is_empty() { "no samples".into() } else { events.join(", ") };
    printable(&format!("{length}{events}, from {}", summary.producers.join(" and ")))
}

pub(crate) fn pauses(summary: &Summary) -> Option<String> {
    let [total, longest] = [summary.gc.total_ns, summary.gc.longest_ns].map(|nanos| time(nanos as f64));
    let (count, share) = (summary.gc.pauses, percent(summary.gc.total_ns, summary.duration_ns));
    (count > 0)
        .then(|| format!("GC pauses: {count}, {total} in all ({share} of the time), the longest {longest}"))
}

/// Displays a summary as one screen of text.
pub struct SummaryText<'a>(pub &'a Summary);

impl fmt::Display for SummaryText<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let summary = self.0;
        writeln!(out, "{}", description(summary))?;
        let tables =
            summary.events.iter().map(|event| if event.kind == SampleKind::Execution { 2 } else { 1 });
        let rows =
            (ROWS / (tables.sum::<usize>() + usize::from(!summary.timed_methods.is_empty())).max(1)).max(3);
        let (keys, values) = if summary.is_grouped { (usize::MAX, ROWS) } else { (1, rows.min(5)) };
        for event in &summary.events {
            write_event(event, out, rows).and_then(|()| write_labels(event, out, keys, values))?;
        }
        if !summary.timed_methods.is_empty() {
            writeln!(out, "\nTimed methods\n       calls      total    longest")?;
        }
        for timed in summary.timed_methods.iter().take(rows) {
            let [total, longest] = [timed.total_ns, timed.longest_ns].map(|nanos| time(nanos as f64));
            writeln!(out, "  {:>10} {total:>10} {longest:>10}  {}", timed.calls, timed.method)?;
        }
        pauses(summary).iter().try_for_each(|pauses| writeln!(out, "\n{pauses}"))?;
        writeln!(out)?;
        summary.events.iter().try_for_each(|event| writeln!(out, "{}", quality(event)))
    }
}
