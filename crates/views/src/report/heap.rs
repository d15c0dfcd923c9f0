//! The findings and the class table of a heap dump, in the form that the page reads.

use std::cmp::Reverse;

use jvmprof_analysis::heap::{ClassRow, HeapSummary};
use serde_json::{Value, json};

use crate::heap::{Names, phrases};

/// The flame graph takes at most this many bytes. With the limits below, a page stays under 5 MB.
pub const FLAME_GRAPH_BYTES: usize = 2_500_000;
const MAX_FINDINGS: usize = 10;
/// The table has this many of the largest classes by each of its columns.
const CLASSES_PER_COLUMN: usize = 500;

pub fn encode(summary: &HeapSummary) -> Value {
    let mut shown = Vec::from_iter(0..summary.classes.len().min(CLASSES_PER_COLUMN));
    for column in [|row: &ClassRow| row.count, |row: &ClassRow| row.shallow, |row: &ClassRow| row.retained] {
        let mut order = Vec::from_iter(0..summary.classes.len());
        order.sort_by_key(|&index| Reverse(column(&summary.classes[index])));
        shown.extend(order.into_iter().take(CLASSES_PER_COLUMN));
    }
    shown.sort_unstable();
    shown.dedup();
    let row = |&index: &usize| ClassRow {
        name: Names::Qualified.class(&summary.classes[index].name).into(),
        ..summary.classes[index].clone()
    };
    json!({
        "suspects": phrases::suspects(summary, MAX_FINDINGS),
        "sections": phrases::other_sections(summary, MAX_FINDINGS),
        "totals": phrases::totals(&summary.totals),
        "classes": shown.iter().map(row).collect::<Vec<_>>(),
        "classCount": summary.classes.len(),
    })
}
