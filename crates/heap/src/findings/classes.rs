//! The class table.

use jvmprof_analysis::heap::{ClassRow, Total};

use crate::dominators::RetainedSum;
use crate::graph::TargetId;
use crate::heap::Heap;

/// The classes of the reachable objects, by descending retained size.
pub fn count(heap: &Heap) -> Vec<ClassRow> {
    let (vocabulary, tree) = (&heap.graph.vocabulary, &heap.dominators);
    let mut sums = vec![(Total::default(), RetainedSum::default()); vocabulary.target_count()];
    for (position, _, shape) in heap.reachable().filter(|(.., shape)| shape.family.is_object()) {
        let (own, retained) = &mut sums[shape.class.0 as usize];
        own.add(tree.shallow_size(position));
        retained.add(tree, position);
    }
    let row = |(id, (own, retained)): (u32, (Total, RetainedSum))| ClassRow {
        name: vocabulary.class_name(TargetId(id)),
        count: own.count,
        shallow: own.bytes,
        retained: retained.bytes,
        change: None,
    };
    let mut rows: Vec<_> = (0..).zip(sums).filter(|(_, (own, _))| own.count > 0).map(row).collect();
    rows.sort_unstable_by(|a, b| (b.retained, &a.name).cmp(&(a.retained, &b.name)));
    rows
}
