//! Adds up what threads hold in each `ThreadLocal`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jvmprof_analysis::heap::{ThreadLocalRow, Total};

use crate::graph::{Family, LinkId};
use crate::heap::Heap;

const MAX_ROWS: usize = 20;

pub fn largest(heap: &Heap) -> Vec<ThreadLocalRow> {
    let Heap { graph, dominators: tree, paths, .. } = heap;
    // Each total has the retained size and the node of its largest value.
    let mut by_field = BTreeMap::<Option<LinkId>, (Total, (u64, u32))>::new();
    for (position, node, _) in heap.reachable() {
        if paths.label(paths.label_of(node)).link == LinkId::THREAD_LOCAL
            && graph.shape(paths.referrer(node)).family == Family::ThreadLocalEntry
            && !paths.is_inside_collection(node)
        {
            let (total, largest) = by_field.entry(paths.thread_local_of(graph, node)).or_default();
            total.add(tree.retained_size(position));
            *largest = (tree.retained_size(position), node).max(*largest);
        }
    }
    let mut rows = Vec::from_iter(by_field.into_values());
    rows.sort_by_key(|(total, _)| Reverse(total.bytes));
    rows.into_iter()
        .take(MAX_ROWS)
        .map(|(total, (_, node))| ThreadLocalRow { step: paths.step_to(graph, node), total })
        .collect()
}
