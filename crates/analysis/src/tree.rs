//! A prefix tree of numbers, in which a stack is the path from the root to a node.

use foldhash::HashMap;

use jvmprof_model::footprint;

/// The parent of the outermost nodes.
pub(crate) const ROOT: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub parent: u32,
    pub value: u32,
}

/// The new nodes of a path are stored consecutively, so only the first of them needs an entry in `branches`.
#[derive(Clone, Default)]
pub struct Tree {
    nodes: Vec<Node>,
    branches: HashMap<Node, u32>,
}

impl Tree {
    /// An empty tree with room for as many nodes as `other` has.
    pub(crate) fn sized_like(other: &Self) -> Self {
        let branches = HashMap::with_capacity_and_hasher(other.branches.len(), Default::default());
        Self { nodes: Vec::with_capacity(other.nodes.len()), branches }
    }

    /// Returns the index of the child of `parent` that has `value`. A missing child is added only if the tree
    /// `may_grow`.
    #[inline(always)]
    pub(crate) fn child(&mut self, parent: u32, value: u32, may_grow: bool) -> Option<u32> {
        let (node, next, end) = (Node { parent, value }, parent.wrapping_add(1), self.nodes.len() as u32);
        match self.nodes.get(next as usize) {
            Some(&following) if following == node => return Some(next),
            Some(_) => match self.branches.get(&node) {
                Some(&known) => return Some(known),
                None if may_grow && end < ROOT => _ = self.branches.insert(node, end),
                None => return None,
            },
            None => (may_grow && end < ROOT).then_some(())?,
        }
        self.nodes.push(node);
        Some(end)
    }

    /// All nodes, each after its parent.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The values from a node to the root.
    pub(crate) fn path(&self, from: u32) -> impl Iterator<Item = u32> {
        let node = |index: u32| self.nodes.get(index as usize);
        std::iter::successors(node(from), move |child| node(child.parent)).map(|node| node.value)
    }

    /// The resident bytes of the two tables. The unused capacity of `nodes` is never touched, so it does not count.
    pub(crate) fn footprints(&self) -> [usize; 2] {
        [size_of_val(&self.nodes[..]), footprint::of_map(&self.branches)]
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn equal_paths_and_no_others_share_a_node(paths in vec(vec(0..3u32, 0..6), 0..60)) {
            let (mut tree, mut known) = (Tree::default(), HashMap::default());
            for path in &paths {
                let mut add = |may_grow| path.iter().try_fold(ROOT, |parent, &value| tree.child(parent, value, may_grow));
                let (before, leaf) = (add(false), add(true).unwrap());
                prop_assert!(before.is_none_or(|before| before == leaf));
                prop_assert_eq!(*known.entry(path).or_insert(leaf), leaf);
                prop_assert!(tree.path(leaf).eq(path.iter().rev().copied()));
            }
        }
    }
}
