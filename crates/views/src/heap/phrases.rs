//! The sentences about a heap dump, which the text and the report share.

use jvmprof_analysis::heap::{
    HeapSummary, HeapTotals, Link, LoaderLeak, Path, Suspect, Total, Waste, WasteKind,
};
use serde::Serialize;

use super::paths::Names;
use crate::units::{bytes, grouped, percent, signed};

const SHORT: Names = Names::WithoutPackage;
/// A suspect's classes with a smaller fraction of its size are not mentioned.
const MIN_CONTENT_FRACTION: u64 = 20;
/// A thread-local or a holder of waste with a smaller fraction of the heap is not mentioned.
const MIN_ROW_FRACTION: u64 = 1000;

/// A line, with the lines that are indented below it.
#[derive(Serialize)]
pub struct Finding {
    pub text: String,
    pub details: Vec<String>,
}

#[derive(Serialize)]
pub struct Section {
    pub heading: String,
    pub findings: Vec<Finding>,
}

fn size(count: u64) -> String {
    bytes(count as f64)
}

fn in_so_many(Total { count, bytes }: Total, noun: &str) -> String {
    format!("{} in {} {noun}{}", size(bytes), grouped(count), if count == 1 { "" } else { "s" })
}

fn objects(total: Total) -> String {
    in_so_many(total, "object")
}

/// Returns `None` for a path that has only a static field and its objects, which the holder's line has already named.
fn path_line(path: &Path) -> Option<String> {
    let is_plain = path.0.len() <= 2 && path.holder() == 0 && matches!(path.0[0].link, Link::Static { .. });
    (!is_plain).then(|| format!("Path: {}", SHORT.steps(path).join(" > ")))
}

/// How much the reachable objects have grown since the earlier dump.
fn net_growth(summary: &HeapSummary) -> Option<i64> {
    summary.base.map(|base| summary.totals.reachable.bytes as i64 - base.reachable.bytes as i64)
}

fn suspect(summary: &HeapSummary, suspect: &Suspect) -> Finding {
    let (class, holder) = (SHORT.class(&suspect.class), SHORT.holder(&suspect.path));
    let (retained, count) = (size(suspect.retained), grouped(suspect.count));
    let text = match suspect.growth {
        Some(Total { count: 0, bytes }) => {
            format!("+{} in {count} {class} (now {retained}), held by {holder}", size(bytes))
        }
        Some(Total { count: new, bytes }) => {
            format!(
                "+{} in {} more {class} (now {retained} in {count}), held by {holder}",
                size(bytes),
                grouped(new)
            )
        }
        None => {
            let share = percent(suspect.retained, summary.totals.reachable.bytes);
            format!("{retained} ({share}) in {count} {class}, held by {holder}")
        }
    };
    let allocated_at = suspect.allocated_at.as_ref().map(|found| {
        let sites = Vec::from_iter(found.sites.iter().map(|site| SHORT.class(site))).join(", ");
        let of_class = if found.class == suspect.class {
            String::new()
        } else {
            format!(" (their {})", SHORT.class(&found.class))
        };
        format!("{} at: {sites}{of_class}", if found.is_certain { "Allocated" } else { "Probably allocated" })
    });
    let large =
        suspect.contents.iter().filter(|(_, bytes)| *bytes >= suspect.retained / MIN_CONTENT_FRACTION);
    let contents: Vec<_> =
        large.clone().map(|(class, bytes)| format!("{} of {}", size(*bytes), SHORT.class(class))).collect();
    let contents = large
        .clone()
        .any(|(class, _)| *class != suspect.class)
        .then(|| format!("Contents: {}", contents.join(", ")));
    let shared = suspect
        .is_shared
        .then(|| "Another path leads to them too, such as a thread that is using them".into());
    Finding {
        text,
        details: [allocated_at, path_line(&suspect.path), contents, shared].into_iter().flatten().collect(),
    }
}

/// The first `max_rows` suspects, under the line that says what they are a share of.
pub fn suspects(summary: &HeapSummary, max_rows: usize) -> Section {
    let heap = size(summary.totals.reachable.bytes);
    let heading = match (summary.selection, net_growth(summary)) {
        (Some(Total { count, bytes }), None) => {
            format!(
                "Holders of {} matching objects, which retain {} of a heap of {heap}",
                grouped(count),
                size(bytes)
            )
        }
        (Some(Total { count, bytes }), Some(_)) => {
            format!(
                "Holders of the new ones among {} matching objects, which retain {}",
                grouped(count),
                size(bytes)
            )
        }
        (None, Some(growth)) => {
            format!("Holders of the growth: the heap has changed by {} to {heap}", signed(growth, size))
        }
        (None, None) => format!("Leak suspects, in a heap of {heap}"),
    };
    let mut findings: Vec<_> =
        summary.suspects.iter().take(max_rows).map(|found| suspect(summary, found)).collect();
    if findings.is_empty() {
        let text =
            if summary.base.is_some() { "No holder has grown much" } else { "No holder has 2% of the heap" };
        findings.push(Finding { text: text.into(), details: Vec::new() });
    }
    Section { heading, findings }
}

fn loader_leak(leak: &LoaderLeak) -> Finding {
    let LoaderLeak { class, count, closed, classes, duplicate_class, retained, path } = leak;
    let (count, class, holder) = (grouped(*count), SHORT.class(class), SHORT.holder(path));
    let evidence = [
        (*closed > 0).then(|| format!("Closed but still held: {}", grouped(*closed))),
        duplicate_class.as_ref().map(|class| {
            format!("Most of their classes are loaded more than once, such as {}", SHORT.class(class))
        }),
    ];
    Finding {
        text: format!(
            "{} in {count} {class} (classes: {}), held by {holder}",
            size(*retained),
            grouped(*classes)
        ),
        details: evidence.into_iter().flatten().chain(path_line(path)).collect(),
    }
}

fn waste(summary: &HeapSummary, Waste { kind, total, holders }: &Waste, max_rows: usize) -> Finding {
    let what = match kind {
        WasteKind::DuplicateStrings => "duplicate strings",
        WasteKind::EmptyCollections => "empty collections",
        WasteKind::OversizedCollections => "oversized collections, as unused capacity",
        WasteKind::BoxedNumbers => "boxed numbers",
    };
    let heap = summary.totals.reachable.bytes;
    let large = holders.iter().filter(|(_, total)| total.bytes >= heap / MIN_ROW_FRACTION).take(max_rows);
    let holders = large.map(|(step, total)| {
        format!("{} in {}, held by {}", size(total.bytes), grouped(total.count), SHORT.step(step))
    });
    let values =
        summary.duplicate_values.iter().filter(|_| *kind == WasteKind::DuplicateStrings).take(max_rows);
    let values = values.map(|value| {
        format!("{} in {} copies of {:?}", size(value.wasted), grouped(value.copies), value.value)
    });
    Finding {
        text: format!(
            "{} ({}) in {} {what}",
            size(total.bytes),
            percent(total.bytes, heap),
            grouped(total.count)
        ),
        details: holders.chain(values).collect(),
    }
}

/// The sections on class loaders, thread-locals and waste that have anything to say.
pub fn other_sections(summary: &HeapSummary, max_rows: usize) -> Vec<Section> {
    let large = summary
        .thread_locals
        .iter()
        .filter(|row| row.total.bytes >= summary.totals.reachable.bytes / MIN_ROW_FRACTION);
    let thread_locals = large.map(|row| Finding {
        text: format!("{} of {}", in_so_many(row.total, "value"), SHORT.step(&row.step)),
        details: Vec::new(),
    });
    let sections: [(_, Vec<_>); 3] = [
        ("Class loader leaks", summary.class_loaders.iter().take(max_rows).map(loader_leak).collect()),
        ("Thread-locals", thread_locals.take(max_rows).collect()),
        ("Waste", summary.waste.iter().map(|kind| waste(summary, kind, max_rows)).collect()),
    ];
    let sections = sections.into_iter().filter(|(_, findings)| !findings.is_empty());
    sections.map(|(heading, findings)| Section { heading: heading.into(), findings }).collect()
}

/// The line that says what the dump holds, and what the sizes are based on.
pub fn totals(HeapTotals { reachable, weakly_reachable, unreachable, layout, .. }: &HeapTotals) -> String {
    format!(
        "Reachable: {}. Only softly or weakly reachable: {}. Unreachable: {}. Headers take {} bytes and references {}{}",
        objects(*reachable),
        objects(*weakly_reachable),
        objects(*unreachable),
        layout.header,
        layout.reference,
        if layout.is_assumed { " (assumed, since the dump's addresses do not show it)" } else { "" }
    )
}
