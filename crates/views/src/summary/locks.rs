//! The sentences and tables on the holders of locks, on deadlocks and on threads that are still waiting.

use std::fmt::{self, Formatter};

use jvmprof_analysis::locks::{BlockedThread, BlockedThreads, Holder};
use jvmprof_analysis::summary::EventSummary;
use jvmprof_model::printable;

use crate::names::{site, without_package};
use crate::units::time;

const HOLDERS: usize = 3;
const FRAMES_OF_HOLDER: usize = 6;
const WAITING_THREADS: usize = 5;

fn wait(wait: &BlockedThread) -> String {
    let at = site(&wait.site).map_or(String::new(), |site| format!(" in {site}"));
    let lock = wait.lock.as_deref().map_or("a monitor", without_package);
    let holder = wait.holder.as_ref().map_or(String::new(), |holder| format!(", which \"{holder}\" holds"));
    printable(&format!("\"{}\" waits{at} for {lock}{holder}", wait.thread))
}

/// A heading for each deadlock and one for the other waiting threads, each followed by indented lines.
pub fn describe_blocked(blocked: &BlockedThreads, rows: Option<usize>) -> Vec<String> {
    let mut lines = Vec::new();
    for cycle in &blocked.deadlocks {
        let waited = time(cycle.iter().map(|wait| wait.waited_ns).min().unwrap_or(0) as f64);
        lines.push(format!(
            "Deadlock: {} threads have waited for each other for at least {waited}",
            cycle.len()
        ));
        lines.extend(cycle.iter().map(|thread| format!("  {}", wait(thread))));
    }
    match blocked.still_waiting.len() {
        0 => {}
        1 => lines.push("1 thread is still waiting".into()),
        count => lines.push(format!("{count} threads are still waiting")),
    }
    let shown = blocked.still_waiting.iter().take(rows.unwrap_or(WAITING_THREADS));
    lines.extend(
        shown.map(|thread| format!("  {}, for at least {}", wait(thread), time(thread.waited_ns as f64))),
    );
    lines
}

/// Whether another thread keeps some thread waiting, which makes this the first finding.
pub(crate) fn has_stuck_thread(blocked: &BlockedThreads) -> bool {
    !blocked.deadlocks.is_empty() || blocked.still_waiting.iter().any(|wait| wait.holder.is_some())
}

pub(super) fn write_blocked(
    blocked: &BlockedThreads,
    out: &mut Formatter,
    rows: Option<usize>,
) -> fmt::Result {
    let lines = describe_blocked(blocked, rows);
    if lines.is_empty() { Ok(()) } else { writeln!(out, "\n{}", lines.join("\n")) }
}

pub(crate) fn holder(holder: &Holder) -> String {
    let thread =
        holder.thread.as_ref().map_or(String::new(), |thread| format!(", on \"{}\"", printable(thread)));
    format!("{}{thread}", site(&holder.site).unwrap_or("(no Java frame)".into()))
}

pub(super) fn write_holders(event: &EventSummary, out: &mut Formatter, rows: Option<usize>) -> fmt::Result {
    if !event.holders.is_empty() {
        writeln!(out, "  Where the holders were, by the time that others waited")?;
    }
    for row in event.holders.iter().take(rows.unwrap_or(HOLDERS)) {
        writeln!(out, "  {:>16}  {}", time(row.amount as f64), holder(row))?;
        row.stack.iter().take(FRAMES_OF_HOLDER).try_for_each(|frame| writeln!(out, "{:22}at {frame}", ""))?;
    }
    Ok(())
}
