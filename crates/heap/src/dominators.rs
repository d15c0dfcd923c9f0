//! The dominator tree: an object dominates another if every path from the root to that other one passes through it.
//!
//! This is the Semi-NCA algorithm (Georgiadis, Tarjan and Werneck). Most objects have a single referrer, which is their
//! parent in the depth-first search, so only the other edges are stored in reverse.

use rayon::slice::ParallelSliceMut;

use crate::graph::{Edges, NULL};

/// Every size is a multiple of this many bytes.
const WORD: u64 = 8;

/// The reachable nodes in preorder, so that the nodes which one dominates are at the positions right after it.
pub struct DominatorTree {
    nodes: Vec<u32>,
    /// The position after each subtree.
    ends: Vec<u32>,
    /// The low 32 bits of the size in words of all nodes before each position.
    words_before: Vec<u32>,
    /// The positions at which `words_before` has wrapped around.
    wraps: Vec<u32>,
}

/// The result of a depth-first search, which numbers the nodes as it finds them. The root has the number 0.
struct Search {
    nodes: Vec<u32>,
    parents: Vec<u32>,
    /// The target and the source of each edge that is not in the search tree and may matter.
    other_edges: Vec<(u32, u32)>,
}

fn search(edges: &Edges, root: u32) -> Search {
    const UNSEEN: u32 = u32::MAX;
    /// The root is known to be this node's immediate dominator, so further edges to the node change nothing.
    const SETTLED: u32 = 0;
    /// As `SETTLED`, for a node that the root refers to and that the search has yet to enter from there.
    const RESERVED: u32 = u32::MAX - 1;
    let mut numbers = vec![UNSEEN; edges.node_count()];
    edges.of(root).iter().filter(|&&node| node != NULL).for_each(|&node| numbers[node as usize] = RESERVED);
    numbers[root as usize] = SETTLED;
    let mut found = Search {
        nodes: Vec::with_capacity(numbers.len()),
        parents: Vec::with_capacity(numbers.len()),
        other_edges: Vec::new(),
    };
    found.nodes.push(root);
    found.parents.push(0);
    // The stack has the index of the next edge of each node from the root to the parent of `current`.
    let (mut stack, mut current, mut top_level) = (Vec::new(), 0, 0);
    let (mut next, mut end) = (edges.starts[root as usize], edges.starts[root as usize + 1]);
    loop {
        if next == end {
            let Some(resumed) = stack.pop() else { return found };
            current = found.parents[current as usize];
            (next, end) = (resumed, edges.starts[found.nodes[current as usize] as usize + 1]);
            continue;
        }
        let target = edges.targets[next as usize] as usize;
        next += 1;
        let Some(number) = numbers.get_mut(target) else { continue };
        match *number {
            SETTLED => {}
            RESERVED if current != 0 => {}
            UNSEEN | RESERVED => {
                let new = found.nodes.len() as u32;
                (*number, top_level) = if current == 0 { (SETTLED, new) } else { (new, top_level) };
                found.nodes.push(target as u32);
                found.parents.push(std::mem::replace(&mut current, new));
                stack.push(next);
                (next, end) = (edges.starts[target], edges.starts[target + 1]);
            }
            // The node was found under an earlier child of the root, so the two paths have only the root in common.
            earlier if earlier < top_level => found.other_edges.push((std::mem::replace(number, SETTLED), 0)),
            earlier => found.other_edges.push((earlier, current)),
        }
    }
}

/// Reduces the edges, which are sorted, to one for each target: the one from the target's semidominator.
fn find_semidominators(parents: &[u32], edges: &mut Vec<(u32, u32)>) {
    // `lowest` has the lowest semidominator on the way from a node up to its entry in `ancestors`.
    let (mut ancestors, mut lowest, mut way) = (parents.to_vec(), parents.to_vec(), Vec::new());
    for incoming in edges.chunk_by_mut(|a, b| a.0 == b.0).rev() {
        let node = incoming[0].0;
        let mut semidominator = parents[node as usize];
        for &(_, source) in &*incoming {
            if source <= node {
                semidominator = semidominator.min(source);
                continue;
            }
            let mut top = source as usize;
            while ancestors[top] > node {
                way.push(top as u32);
                top = ancestors[top] as usize;
            }
            while let Some(below) = way.pop().map(|below| below as usize) {
                (ancestors[below], lowest[below]) = (ancestors[top], lowest[below].min(lowest[top]));
                top = below;
            }
            semidominator = semidominator.min(lowest[source as usize]);
        }
        (lowest[node as usize], incoming[0].1) = (semidominator, semidominator);
    }
    edges.dedup_by_key(|edge| edge.0);
}

/// Turns each parent into the immediate dominator: the nearest dominator of the parent that is not below the
/// semidominator. Skew-binary jump pointers keep that search logarithmic, even in a long linked list.
fn raise_to_dominators(parents: &mut [u32], semidominators: &[(u32, u32)]) {
    let Some(&(last, _)) = semidominators.last() else { return };
    let (mut jumps, mut depths) = (vec![0u32; last as usize + 1], vec![0u32; last as usize + 1]);
    let mut semidominators = semidominators.iter().peekable();
    for node in 1..=last as usize {
        let mut dominator = parents[node] as usize;
        if let Some(&(_, limit)) = semidominators.next_if(|edge| edge.0 as usize == node) {
            while dominator > limit as usize {
                dominator =
                    if jumps[dominator] >= limit { jumps[dominator] } else { parents[dominator] } as usize;
            }
        }
        let jump = jumps[dominator] as usize;
        let is_even = depths[dominator] - depths[jump] == depths[jump] - depths[jumps[jump] as usize];
        parents[node] = dominator as u32;
        depths[node] = depths[dominator] + 1;
        jumps[node] = if is_even { jumps[jump] } else { dominator as u32 };
    }
}

impl DominatorTree {
    /// `shallow_size` gives multiples of 8 below 32 GiB.
    pub fn of(edges: &Edges, root: u32, shallow_size: impl Fn(u32) -> u64) -> Self {
        let Search { nodes, mut parents, mut other_edges } = search(edges, root);
        other_edges.par_sort_unstable_by_key(|edge| edge.0);
        find_semidominators(&parents, &mut other_edges);
        other_edges.shrink_to_fit();
        raise_to_dominators(&mut parents, &other_edges);
        drop(other_edges);

        // `ends` first counts the nodes of each subtree, and then has the position for the subtree's next child.
        let mut ends = vec![1u32; nodes.len()];
        for node in (1..nodes.len()).rev() {
            ends[parents[node] as usize] += ends[node];
        }
        ends[0] = 1;
        let mut positions = parents;
        for node in 1..nodes.len() {
            let dominator = positions[node] as usize;
            positions[node] = ends[dominator];
            ends[dominator] += std::mem::replace(&mut ends[node], positions[node] + 1);
        }
        let in_preorder = |values: Vec<u32>| {
            let mut sorted = vec![0; values.len()];
            positions.iter().zip(values).for_each(|(&position, value)| sorted[position as usize] = value);
            sorted
        };
        let (nodes, ends) = (in_preorder(nodes), in_preorder(ends));

        let (mut words_before, mut wraps, mut words) = (positions, Vec::new(), 0u32);
        for (position, &node) in nodes.iter().enumerate() {
            words_before[position] = words;
            let has_wrapped;
            (words, has_wrapped) = words.overflowing_add((shallow_size(node) / WORD) as u32);
            wraps.extend(has_wrapped.then_some(position as u32 + 1));
        }
        words_before.push(words);
        Self { nodes, ends, words_before, wraps }
    }

    /// The node at each position.
    pub fn nodes(&self) -> &[u32] {
        &self.nodes
    }

    /// The position after the last node that the node at `position` dominates.
    #[inline]
    pub fn end(&self, position: u32) -> u32 {
        self.ends[position as usize]
    }

    #[inline]
    fn bytes_between(&self, start: u32, end: u32) -> u64 {
        let before = |position: u32| {
            let wraps = self.wraps.partition_point(|&wrap| wrap <= position) as u64;
            wraps << 32 | u64::from(self.words_before[position as usize])
        };
        (before(end) - before(start)) * WORD
    }

    #[inline]
    pub fn shallow_size(&self, position: u32) -> u64 {
        self.bytes_between(position, position + 1)
    }

    #[inline]
    pub fn retained_size(&self, position: u32) -> u64 {
        self.bytes_between(position, self.end(position))
    }
}

/// Adds up the retained sizes of a set of nodes, so that a node which another of them dominates counts once.
#[derive(Clone, Copy, Default)]
pub struct RetainedSum {
    pub bytes: u64,
    covered_until: u32,
}

impl RetainedSum {
    /// Positions must come in ascending order. Returns the bytes that this one adds.
    #[inline]
    pub fn add(&mut self, tree: &DominatorTree, position: u32) -> u64 {
        if position < self.covered_until {
            return 0;
        }
        let retained = tree.retained_size(position);
        (self.bytes, self.covered_until) = (self.bytes + retained, tree.end(position));
        retained
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn edges_of<Row: IntoIterator<Item = u32>>(rows: impl IntoIterator<Item = Row>) -> Edges {
        let mut edges = Edges { starts: vec![0], targets: Vec::new() };
        rows.into_iter().for_each(|row| _ = edges.add_node(row));
        edges
    }

    fn reachable(edges: &Edges, removed: u32) -> BTreeSet<u32> {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![0]);
        while let Some(node) = pending.pop() {
            if node != NULL && node != removed && seen.insert(node) {
                pending.extend(edges.of(node));
            }
        }
        seen
    }

    /// Sparse graphs have deep dominator trees, and dense ones many cross edges.
    fn graphs() -> impl Strategy<Value = Vec<Vec<u32>>> {
        (2..40u32, 2..6usize).prop_flat_map(|(count, degree)| {
            vec(vec(prop_oneof![9 => 0..count, 1 => Just(NULL)], 1..=degree), count as usize)
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

        #[test]
        fn a_node_retains_exactly_what_its_removal_makes_unreachable(rows in graphs(), unit in prop_oneof![Just(8u64), Just(1 << 29)]) {
            let (edges, size) = (edges_of(rows), |node: u32| unit * u64::from(node + 1));
            let (tree, all) = (DominatorTree::of(&edges, 0, size), reachable(&edges, NULL));
            prop_assert_eq!(tree.nodes().len(), all.len());
            for (position, &node) in (0..).zip(tree.nodes()) {
                let freed = &all - &reachable(&edges, node);
                let dominated = &tree.nodes()[position as usize..tree.end(position) as usize];
                prop_assert_eq!(&BTreeSet::from_iter(dominated.iter().copied()), &freed);
                prop_assert_eq!(tree.retained_size(position), freed.into_iter().map(size).sum::<u64>());
            }
        }
    }

    /// A search that climbed the list for each value would take hours, and recursion would overflow the stack.
    #[test]
    fn a_long_list_whose_values_are_also_in_an_array_is_handled() {
        const LENGTH: u32 = 500_000;
        let (array, first_link, first_value) = (2, 3, 3 + LENGTH);
        let links = (0..LENGTH).map(|index| {
            vec![if index + 1 < LENGTH { first_link + index + 1 } else { NULL }, first_value + index]
        });
        let start = [vec![1], vec![first_link, array], Vec::from_iter(first_value..first_value + LENGTH)];
        let edges = edges_of(start.into_iter().chain(links).chain((0..LENGTH).map(|_| Vec::new())));
        let tree = DominatorTree::of(&edges, 0, |_| 8);
        let retained =
            |node| tree.retained_size(tree.nodes().iter().position(|&it| it == node).unwrap() as u32) / 8;
        assert_eq!([1, array, first_link].map(retained), [2 + 2 * LENGTH, 1, LENGTH].map(u64::from));
    }
}
