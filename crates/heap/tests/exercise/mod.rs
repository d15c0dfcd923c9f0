//! Takes any bytes through the analysis and every view. The property tests and the fuzzer share this.

use std::io;

use jvmprof_analysis::heap::HeapSummary;
use jvmprof_heap::{Heap, Request};
use jvmprof_views::{heap as views, write_heap_report};

fn show(summary: &HeapSummary) {
    assert!(views::text(summary, None).chars().all(|character| character == '\n' || !character.is_control()));
    assert_eq!(views::json(summary)["suspects"].as_array().map(Vec::len), Some(summary.suspects.len()));
    write_heap_report(summary, "dump", &mut io::sink()).expect("a sink takes any bytes");
}

/// Returns the summary, unless the bytes are refused.
pub fn exercise(bytes: &[u8]) -> Option<HeapSummary> {
    let heap = Heap::read(&bytes, u64::MAX, &()).ok()?;
    let request = || Request { wants_tree: true, shows_values: true, ..Request::default() };
    let summary = heap.summarise(request()).expect("a dump that was read can be summarised");
    let reachable = summary.totals.reachable.bytes;
    assert_eq!(summary.classes.iter().map(|row| row.shallow).sum::<u64>(), reachable);
    assert_eq!(summary.tree.iter().map(|node| node.own.bytes).sum::<u64>(), reachable);
    assert!(summary.suspects.iter().map(|suspect| suspect.retained).sum::<u64>() <= reachable);
    show(&summary);
    let unchanged =
        heap.summarise(Request { base: Some(heap.baseline(None)), ..request() }).expect("as above");
    assert!(unchanged.suspects.is_empty());
    if let Ok(selected) = heap.summarise(Request { class: Some("*"), ..request() }) {
        assert_eq!(selected.selection, Some(summary.totals.reachable));
        show(&selected);
    }
    Some(summary)
}
