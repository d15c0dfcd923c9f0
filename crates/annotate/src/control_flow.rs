//! Finds the loops in a graph of instructions.
//!
//! A backward jump is not enough, because compiled code puts its slow paths last and jumps back from them. A loop is a
//! strongly connected component. Its inner loops are the components that remain without the edges into its entry.

use foldhash::HashMap;
use petgraph::Graph;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::NodeIndex;

/// Loops that are nested deeper count as a part of the loop around them.
const MAX_DEPTH: usize = 12;

/// The instructions to which control can pass from one instruction.
pub type Successors = [Option<usize>; 2];

pub struct Cycle {
    pub parent: Option<usize>,
    pub depth: usize,
}

pub struct LoopNest {
    /// An outer loop comes before its inner loops, and otherwise the order is that of the code.
    pub cycles: Vec<Cycle>,
    /// The innermost cycle of each instruction.
    pub innermost: Vec<Option<usize>>,
}

struct Finder<'a> {
    successors: &'a [Successors],
    /// The place of each instruction in the order in which control can first reach it.
    order: Vec<usize>,
    /// The entries of the loops that have been found. The edges into them no longer count.
    is_entry: Vec<bool>,
    nest: LoopNest,
}

impl Finder<'_> {
    fn components(&self, members: &[usize]) -> Vec<Vec<usize>> {
        let mut graph = Graph::<usize, ()>::new();
        let nodes: HashMap<usize, NodeIndex> = members.iter().map(|&it| (it, graph.add_node(it))).collect();
        for &from in members {
            let targets = self.successors[from].into_iter().flatten().filter(|&to| !self.is_entry[to]);
            targets.filter_map(|to| nodes.get(&to)).for_each(|&to| _ = graph.add_edge(nodes[&from], to, ()));
        }
        let is_cyclic = |nodes: &Vec<NodeIndex>| nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0]);
        let cyclic = kosaraju_scc(&graph).into_iter().filter(is_cyclic);
        let mut all: Vec<Vec<usize>> =
            cyclic.map(|nodes| nodes.iter().map(|&it| graph[it]).collect()).collect();
        all.iter_mut().for_each(|component| component.sort_unstable());
        all.sort_unstable();
        all
    }

    fn search(&mut self, members: &[usize], parent: Option<usize>, depth: usize) {
        for component in self.components(members) {
            let index = Some(self.nest.cycles.len());
            self.nest.cycles.push(Cycle { parent, depth });
            component.iter().for_each(|&member| self.nest.innermost[member] = index);
            let entry = component.iter().copied().min_by_key(|&member| self.order[member]).unwrap_or(0);
            self.is_entry[entry] = true;
            if depth < MAX_DEPTH {
                self.search(&component, index, depth + 1);
            }
        }
    }
}

/// Numbers the instructions from the method's entry on. Handlers, padding and the targets of jump tables come later, so
/// padding before a loop is not taken for a way into it.
fn discovery_order(successors: &[Successors]) -> Vec<usize> {
    let (mut order, mut count) = (vec![usize::MAX; successors.len()], 0);
    let mut next: Vec<_> = (0..successors.len()).rev().collect();
    while let Some(index) = next.pop() {
        if order[index] == usize::MAX {
            (order[index], count) = (count, count + 1);
            next.extend(successors[index].into_iter().flatten());
        }
    }
    order
}

pub fn find_loops(successors: &[Successors]) -> LoopNest {
    let (len, order) = (successors.len(), discovery_order(successors));
    let nest = LoopNest { cycles: Vec::new(), innermost: vec![None; len] };
    let mut finder = Finder { successors, order, is_entry: vec![false; len], nest };
    finder.search(&Vec::from_iter(0..len), None, 1);
    finder.nest
}
