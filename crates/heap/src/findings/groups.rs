//! A tree in which the objects that have the same label under the same parent are one group.

use foldhash::HashMap;
use jvmprof_analysis::heap::{HolderNode, Link, Step, Total};

use crate::heap::Heap;
use crate::paths::LabelId;

pub const ROOT: u32 = 0;
const MAX_DEPTH: usize = 100;
/// Past this many groups, only a large group gets new children. The objects of the others count towards their parent.
const MAX_SMALL_GROUPS: usize = 100_000;
/// A group is large if it has this fraction of the heap.
const LARGE_FRACTION: u64 = 1000;

pub struct Group {
    pub parent: u32,
    /// `None` for the heading over the objects that no single child of the parent retains.
    pub label: Option<LabelId>,
    /// The bytes that have been added to the group's subtree so far.
    entered: u64,
    /// The retained size and the node of the member that retains most.
    pub largest: Option<(u64, u32)>,
    /// The shallow size of the objects that have been counted in the group.
    pub shallow: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Amount {
    /// The group's objects, including the insides of collections, and the bytes that they stand for.
    pub own: Total,
    /// The number of objects without those insides.
    pub members: u64,
}

/// Each group comes after its parent.
pub struct Groups<'a> {
    pub heap: &'a Heap<'a>,
    pub all: Vec<Group>,
    pub amounts: Vec<Amount>,
    children: HashMap<(u32, Option<LabelId>), u32>,
    large_bytes: u64,
}

impl<'a> Groups<'a> {
    pub fn new(heap: &'a Heap<'a>) -> Self {
        let root = Group {
            parent: ROOT,
            label: Some(heap.paths.label_of(heap.graph.root)),
            entered: u64::MAX,
            largest: None,
            shallow: 0,
        };
        let large_bytes = heap.dominators.retained_size(0) / LARGE_FRACTION;
        Self {
            heap,
            all: vec![root],
            amounts: vec![Amount::default()],
            children: HashMap::default(),
            large_bytes,
        }
    }

    /// The group and then its ancestors, without the root.
    pub fn ancestry(&self, group: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(group), |&group| Some(self.all[group as usize].parent))
            .take_while(|&group| group != ROOT)
    }

    /// The earlier group that a field leads back to in a linked structure, such as a list or a tree.
    fn repeated(&self, parent: u32, id: LabelId) -> Option<u32> {
        let paths = &self.heap.paths;
        let label = paths.label(id);
        matches!(self.heap.graph.vocabulary.link(label.link), Link::Field { .. }).then_some(())?;
        let is_of_same_class =
            self.all[parent as usize].label.is_some_and(|above| paths.label(above).target == label.target);
        is_of_same_class
            .then_some(parent)
            .or_else(|| self.ancestry(parent).find(|&group| self.all[group as usize].label == Some(id)))
    }

    /// Returns the group for an object with this label under `parent`, and adds the object's `retained` size to it.
    #[inline]
    pub fn enter(&mut self, parent: u32, label: Option<LabelId>, retained: u64) -> u32 {
        let group = self.children.get(&(parent, label)).copied().unwrap_or_else(|| self.add(parent, label));
        if group > parent {
            self.all[group as usize].entered = self.all[group as usize].entered.saturating_add(retained);
        }
        group
    }

    #[cold]
    fn add(&mut self, parent: u32, label: Option<LabelId>) -> u32 {
        if self.children.len() >= MAX_SMALL_GROUPS && self.all[parent as usize].entered < self.large_bytes {
            return parent;
        }
        let too_deep = self.ancestry(parent).nth(MAX_DEPTH).map(|_| parent);
        let group = label.and_then(|label| self.repeated(parent, label)).or(too_deep).unwrap_or_else(|| {
            self.all.push(Group { parent, label, entered: 0, largest: None, shallow: 0 });
            self.amounts.push(Amount::default());
            self.all.len() as u32 - 1
        });
        *self.children.entry((parent, label)).or_insert(group)
    }

    /// Counts the object at a position of the dominator tree in a group. `bytes` is what it adds to the group's amount.
    #[inline]
    pub fn count(&mut self, group: u32, position: u32, bytes: u64) {
        let Heap { dominators: tree, paths, .. } = self.heap;
        let (node, retained) = (tree.nodes()[position as usize], tree.retained_size(position));
        let (amount, group) = (&mut self.amounts[group as usize], &mut self.all[group as usize]);
        amount.own.add(bytes);
        amount.members += u64::from(!paths.is_inside_collection(node));
        group.shallow += tree.shallow_size(position);
        if group.largest.is_none_or(|(most, _)| retained > most) {
            group.largest = Some((retained, node));
        }
    }

    pub fn step(&self, group: u32) -> Step {
        let label = self.all[group as usize].label;
        label.map_or(Step::heading("shared by several holders"), |label| {
            self.heap.paths.step(&self.heap.graph, label)
        })
    }

    /// The bytes in each group's subtree.
    pub fn totals(&self, amounts: &[Amount]) -> Vec<u64> {
        let mut totals: Vec<_> = amounts.iter().map(|amount| amount.own.bytes).collect();
        for group in (1..totals.len()).rev() {
            totals[self.all[group].parent as usize] += totals[group];
        }
        totals
    }

    /// The groups below the root, with these amounts.
    pub fn tree(&self, amounts: &[Amount]) -> Vec<HolderNode> {
        let node = |group: usize| HolderNode {
            parent: self.all[group].parent.checked_sub(1),
            step: self.step(group as u32),
            own: amounts[group].own,
        };
        (1..self.all.len()).map(node).collect()
    }
}
