//! Lays the summary out as text: the findings first, then each event's tables, then how far the figures can be trusted.

use std::fmt::{self, Formatter};

use jvmprof_analysis::summary::{Attribution, EventSummary, HotMethod, Summary};
use jvmprof_model::{SampleKind, printable};

use super::phrases::{self, APPROXIMATE_LINES, description, headline, pauses, quality, title};
use super::{locks, markers};
use crate::latency;
use crate::names::describe_application;
use crate::units::{amount, percent, time};

/// The rows of each event's first table, and of every table if there is only one event.
const ROWS: usize = 10;
const ROWS_OF_FURTHER_TABLES: usize = 5;
const ROWS_OF_GROUPS: usize = 20;

/// The rows of an event's first table, and of its others.
#[derive(Clone, Copy)]
struct Rows {
    first: usize,
    further: usize,
}

/// A share of the event's busy total, and the amount itself.
fn figures(event: &EventSummary, weight: u64) -> String {
    format!("{:>6} {:>9}", percent(weight, event.busy_total()), amount(weight as f64, event.unit))
}

/// A table's heading, which says so if its shares leave idle threads out.
fn write_heading(event: &EventSummary, out: &mut Formatter, heading: &str) -> fmt::Result {
    let busy = amount(event.busy_total() as f64, event.unit);
    let base = if event.busy_total() < event.total {
        format!(", as shares of the {busy} not idle")
    } else {
        String::new()
    };
    writeln!(out, "  {heading}{base}")
}

fn write_application(event: &EventSummary, out: &mut Formatter, rows: usize) -> fmt::Result {
    write_heading(event, out, "Application methods, with their JDK and library calls")?;
    let write = |row: &Attribution| {
        writeln!(out, "  {}  {}", figures(event, row.amount), phrases::attribution(event, row))
    };
    event.by_application.iter().take(rows).chain(&event.outside_application).try_for_each(write)
}

fn write_methods(
    event: &EventSummary,
    out: &mut Formatter,
    heading: &str,
    methods: &[HotMethod],
    rows: usize,
) -> fmt::Result {
    if !methods.is_empty() {
        writeln!(out, "  {heading}\n    self   total")?;
    }
    methods.iter().take(rows).try_for_each(|hot| {
        let line = hot.line.map_or(String::new(), |line| format!(":{line}"));
        let [self_share, total_share] =
            [hot.self_weight, hot.total].map(|weight| percent(weight, event.total));
        writeln!(out, "  {self_share:>6}  {total_share:>6}  {}{line}", hot.method)
    })
}

fn write_sites(event: &EventSummary, out: &mut Formatter, rows: usize) -> fmt::Result {
    if !event.sites.is_empty() {
        let heading = match event.kind {
            SampleKind::Wall => "Where threads run and wait",
            SampleKind::Lock => "Locks and where threads wait for them",
            SampleKind::NativeMemory | SampleKind::NativeLeak => "Native functions that allocate",
            SampleKind::NativeLock => "Native functions that wait",
            _ => "Classes and their allocation sites",
        };
        write_heading(event, out, heading)?;
    }
    event.sites.iter().take(rows).try_for_each(|site| {
        let class = site.class.as_ref().map_or(String::new(), |class| format!("{class} in "));
        let state = site.state.map_or(String::new(), |state| format!(", {state}"));
        writeln!(out, "  {}  {class}{}{state}", figures(event, site.amount), site.method)
    })
}

fn write_event(event: &EventSummary, out: &mut Formatter, rows: Rows, is_only_event: bool) -> fmt::Result {
    writeln!(out, "\n{}", headline(event))?;
    let has_application = !event.by_application.is_empty();
    if has_application {
        write_application(event, out, rows.first)?;
    }
    let leaf_rows = if has_application { rows.further } else { rows.first };
    write_methods(event, out, "Hottest methods by self time", &event.by_self, leaf_rows)?;
    if event.kind == SampleKind::Execution && is_only_event {
        let (heading, methods) = if has_application {
            ("Application methods by total time", &event.application_by_total)
        } else {
            ("Methods by total time", &event.by_total)
        };
        write_methods(event, out, heading, methods, rows.further)?;
    }
    // The sites of waits are the application's frames, so they add something only for stacks that have none.
    let outside: u64 = event.outside_application.iter().map(|row| row.amount).fold(0, u64::saturating_add);
    if !matches!(event.kind, SampleKind::Wall | SampleKind::Lock) || outside > event.busy_total() / 2 {
        write_sites(event, out, leaf_rows)?;
    }
    Ok(())
}

fn write_labels(event: &EventSummary, out: &mut Formatter, keys: usize, rows: usize) -> fmt::Result {
    for label in event.labels.iter().take(keys) {
        let plural = if label.distinct_values == 1 { "" } else { "s" };
        writeln!(out, "  By the label {} ({} value{plural})", printable(&label.key), label.distinct_values)?;
        for row in label.values.iter().take(rows) {
            let [share, sum] = [percent(row.amount, event.total), amount(row.amount as f64, event.unit)];
            writeln!(out, "  {share:>6} {sum:>9}  {}", printable(row.value.as_deref().unwrap_or("[none]")))?;
        }
    }
    Ok(())
}

/// With several events, the top application method of each comes first, so that no answer is below the first screen.
fn write_findings(summary: &Summary, out: &mut Formatter) -> fmt::Result {
    let findings = summary.events.iter().filter_map(|event| Some((event, event.by_application.first()?)));
    for (index, (event, row)) in findings.enumerate() {
        if index == 0 {
            writeln!(out, "\nThe costliest application method of each event")?;
        }
        writeln!(
            out,
            "  {:<12} {}  {}",
            title(event),
            figures(event, row.amount),
            phrases::attribution(event, row)
        )?;
    }
    Ok(())
}

fn write_timed_methods(summary: &Summary, out: &mut Formatter, rows: usize) -> fmt::Result {
    if !summary.timed_methods.is_empty() {
        writeln!(out, "\nTimed methods\n       calls      total    longest")?;
    }
    summary.timed_methods.iter().take(rows).try_for_each(|timed| {
        let [total, longest] = [timed.total_ns, timed.longest_ns].map(|nanos| time(nanos as f64));
        writeln!(out, "  {:>10} {total:>10} {longest:>10}  {}", timed.calls, timed.method)
    })
}

/// Displays a summary as text.
pub struct SummaryText<'a>(pub &'a Summary);

impl fmt::Display for SummaryText<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (summary, is_only_event) = (self.0, self.0.events.len() == 1);
        writeln!(out, "{}", description(summary))?;
        summary.limitations.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        if summary.events.iter().any(|event| event.total > 0) {
            writeln!(out, "{}", describe_application(&summary.application))?;
        }
        let has_no_rows = summary.events.iter().all(|event| event.by_application.is_empty());
        if has_no_rows
            && !summary.application.packages.is_empty()
            && summary.events.iter().any(|event| event.total > 0)
        {
            writeln!(out, "No sample is in the application's code, so the tables show all methods")?;
        }
        let has_stuck_thread = locks::has_stuck_thread(&summary.blocked);
        if has_stuck_thread {
            locks::write_blocked(&summary.blocked, out, summary.top)?;
        }
        let has_notable_wait = markers::has_notable_wait(summary);
        if has_notable_wait {
            markers::write_safepoints(summary, out, summary.top.unwrap_or(ROWS_OF_FURTHER_TABLES))?;
        }
        if !is_only_event {
            write_findings(summary, out)?;
        }
        let further = if is_only_event { ROWS } else { ROWS_OF_FURTHER_TABLES };
        let rows = Rows { first: summary.top.unwrap_or(ROWS), further: summary.top.unwrap_or(further) };
        let (keys, values) =
            if summary.is_grouped { (usize::MAX, ROWS_OF_GROUPS) } else { (1, ROWS_OF_FURTHER_TABLES) };
        for event in &summary.events {
            write_event(event, out, rows, is_only_event)?;
            locks::write_holders(event, out, summary.top)?;
            write_labels(event, out, keys, summary.top.unwrap_or(values))?;
        }
        if !has_stuck_thread {
            locks::write_blocked(&summary.blocked, out, summary.top)?;
        }
        write_timed_methods(summary, out, rows.first)?;
        let heading = "Operations; jvmprof slow explains their slow calls";
        latency::write_percentiles(out, heading, summary.operations.iter().take(rows.first))?;
        markers::write_others(summary, out, rows.first)?;
        if !has_notable_wait {
            markers::write_safepoints(summary, out, 0)?;
        }
        pauses(summary).iter().try_for_each(|pauses| writeln!(out, "\n{pauses}"))?;
        writeln!(out)?;
        summary.events.iter().try_for_each(|event| writeln!(out, "{}", quality(event)))?;
        if summary.approximate_lines { writeln!(out, "{APPROXIMATE_LINES}") } else { Ok(()) }
    }
}
