//! Merges the dominator tree by class and field.

use super::groups::{Groups, ROOT};
use crate::graph::Family;
use crate::heap::Heap;
use crate::paths::LabelId;

/// A dominator of the current object.
#[derive(Clone, Copy)]
struct Dominator {
    /// The position at which its subtree ends.
    end: u32,
    group: u32,
    label: LabelId,
}

pub fn merge_dominator_tree<'a>(heap: &'a Heap<'a>) -> Groups<'a> {
    let (Heap { graph, dominators: tree, paths, .. }, mut groups) = (heap, Groups::new(heap));
    let mut dominator = Dominator { end: tree.end(0), group: ROOT, label: paths.label_of(graph.root) };
    let mut above = Vec::new();
    for (position, node, shape) in heap.reachable().skip(1) {
        while position >= dominator.end {
            dominator = above.pop().expect("the root dominates every position");
        }
        let (label, retained) = (paths.label_of(node), tree.retained_size(position));
        let (referrer_label, mut group) = (paths.label_of(paths.referrer(node)), dominator.group);
        if referrer_label != dominator.label {
            // Several paths lead here. The referrer on the shortest is shown, though it does not dominate the object.
            // Every `Thread` is in a thread group too, which says nothing.
            if !(shape.family == Family::Thread && paths.family(referrer_label) == Family::Root) {
                group = groups.enter(group, None, retained);
            }
            group = groups.enter(group, Some(referrer_label), retained);
        }
        if !paths.is_inside_collection(node) {
            group = groups.enter(group, Some(label), retained);
        }
        if shape.family.is_object() {
            groups.count(group, position, tree.shallow_size(position));
        }
        // The links of a long list are all alike, so they do not make the stack grow.
        let end = tree.end(position);
        if end > position + 1 && (group, label) != (dominator.group, dominator.label) {
            let outer = std::mem::replace(&mut dominator, Dominator { end, group, label });
            above.extend((outer.end > end).then_some(outer));
        }
    }
    groups
}
