//! What `jvmprof heap` prints.

use jvmprof_analysis::heap::{ClassRow, HeapSummary};

use super::paths::Names;
use super::phrases::{self, Section};
use crate::table::table;
use crate::units::{bytes, grouped, signed};

const DEFAULT_FINDINGS: usize = 5;
const DEFAULT_CLASSES: usize = 15;
const WRAP_WIDTH: usize = 110;

/// Breaks a long path between its steps.
fn wrapped(detail: &str) -> String {
    let mut lines = vec![String::new()];
    for step in detail.split_inclusive(" > ") {
        match lines.last_mut().filter(|line| line.is_empty() || line.len() + step.len() <= WRAP_WIDTH) {
            Some(line) => *line += step,
            None => lines.push(step.into()),
        }
    }
    Vec::from_iter(lines.iter().map(|line| line.trim_end())).join("\n            ")
}

fn section(Section { heading, findings }: &Section) -> String {
    let mut text = format!("{heading}\n");
    for finding in findings {
        text += &format!("  {}\n", finding.text);
        text.extend(finding.details.iter().map(|detail| format!("      {}\n", wrapped(detail))));
    }
    text
}

fn class_table(summary: &HeapSummary, max_rows: usize) -> String {
    let size = |count: u64| bytes(count as f64);
    let row = |row: &ClassRow| {
        let change = row
            .change
            .map(|change| format!("{} in {}", signed(change.shallow, size), signed(change.count, grouped)));
        [
            String::new(),
            change.unwrap_or_default(),
            grouped(row.count),
            size(row.shallow),
            size(row.retained),
            Names::Qualified.class(&row.name),
        ]
    };
    let heading = ["", "Change", "Objects", "Shallow", "Retained", "Class"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(summary.classes.iter().take(max_rows).map(row)).collect();
    match summary.base {
        Some(_) => format!("Classes, by growth of their shallow size\n{}", table(&rows)),
        None => {
            let rows: Vec<_> = rows.into_iter().map(|[indent, _, a, b, c, d]| [indent, a, b, c, d]).collect();
            format!("Classes, by retained size\n{}", table(&rows))
        }
    }
}

/// Each list has at most `max_rows` rows, or else a default number.
pub fn text(summary: &HeapSummary, max_rows: Option<usize>) -> String {
    let max_findings = max_rows.unwrap_or(DEFAULT_FINDINGS);
    let mut parts = vec![
        section(&phrases::suspects(summary, max_findings)),
        class_table(summary, max_rows.unwrap_or(DEFAULT_CLASSES)),
    ];
    parts.extend(phrases::other_sections(summary, max_findings).iter().map(section));
    parts.push(phrases::totals(&summary.totals) + "\n");
    parts.join("\n")
}
