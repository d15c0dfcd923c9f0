//! The summary's sections on times to safepoint, windows, spans and other processes.

use std::fmt::{self, Formatter};

use jvmprof_analysis::summary::{DurationSummary, SafepointSummary, Summary, TimeToSafepoint};
use jvmprof_model::{Unit, printable};

use crate::names::without_package;
use crate::units::{amount, time};

/// A shorter wait harms nobody, and rarely holds a sample.
const NOTABLE_WAIT_NS: u64 = 1_000_000;

fn totals(totals: &DurationSummary) -> String {
    format!(
        "{}, total {}, longest {}",
        totals.count,
        time(totals.total_ns as f64),
        time(totals.longest_ns as f64)
    )
}

fn cause(wait: &TimeToSafepoint) -> String {
    let Some(method) = &wait.method else { return "no sample shows what held it up".into() };
    let caller =
        wait.caller.as_deref().map_or(String::new(), |caller| format!(", from {}", without_package(caller)));
    format!("{}{caller}", without_package(method))
}

/// The sentence on times to safepoint in the HTML report.
pub(crate) fn safepoint_sentence(summary: &Summary) -> Option<String> {
    let SafepointSummary { totals: all, longest } = summary.safepoints.as_ref()?;
    Some(format!("Times to safepoint: {} ({})", totals(all), cause(longest.first()?)))
}

/// Whether a thread has kept the JVM waiting for long enough to be the first finding.
pub(super) fn has_notable_wait(summary: &Summary) -> bool {
    summary.safepoints.as_ref().is_some_and(|safepoints| safepoints.totals.longest_ns >= NOTABLE_WAIT_NS)
}

pub(super) fn write_safepoints(summary: &Summary, out: &mut Formatter, rows: usize) -> fmt::Result {
    let Some(safepoints) = &summary.safepoints else { return Ok(()) };
    writeln!(out, "\nTimes to safepoint: {}", totals(&safepoints.totals))?;
    if has_notable_wait(summary) {
        writeln!(out, "       pause         at  held up by")?;
    }
    let notable = safepoints.longest.iter().filter(|wait| wait.duration_ns >= NOTABLE_WAIT_NS);
    notable.take(rows).try_for_each(|wait| {
        let [duration, offset] = [wait.duration_ns, wait.offset_ns].map(|nanos| time(nanos as f64));
        writeln!(out, "  {duration:>10} {offset:>10}  {}", cause(wait))
    })
}

pub(super) fn write_others(summary: &Summary, out: &mut Formatter, rows: usize) -> fmt::Result {
    if let Some(windows) = &summary.windows {
        writeln!(out, "\nWindows between begin and end: {}", totals(windows))?;
    }
    if !summary.spans.is_empty() {
        writeln!(out, "\nSpans\n       count      total    longest")?;
    }
    for span in summary.spans.iter().take(rows) {
        let [total, longest] = [span.totals.total_ns, span.totals.longest_ns].map(|nanos| time(nanos as f64));
        writeln!(out, "  {:>10} {total:>10} {longest:>10}  {}", span.totals.count, printable(&span.tag))?;
    }
    if !summary.processes.is_empty() {
        writeln!(out, "\nThe machine's busiest processes\n         CPU   resident        pid")?;
    }
    summary.processes.iter().take(rows).try_for_each(|process| {
        let resident = amount(process.peak_resident as f64, Unit::Bytes);
        writeln!(
            out,
            "  {:>9.0}% {resident:>10} {:>10}  {}",
            100.0 * process.cpu,
            process.pid,
            printable(&process.name)
        )
    })
}
