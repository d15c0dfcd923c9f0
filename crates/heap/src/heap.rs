//! A dump with all that the findings are computed from.

use jvmprof_hprof::Source;

use crate::dominators::DominatorTree;
use crate::error::Error;
use crate::graph::{Graph, Shape};
use crate::load::{self, Dump};
use crate::paths::Paths;
use crate::progress::Progress;

pub struct Heap<'a> {
    pub(crate) dump: Dump<'a>,
    pub(crate) graph: Graph,
    pub(crate) dominators: DominatorTree,
    pub(crate) paths: Paths,
}

impl<'a> Heap<'a> {
    /// Reads a dump, or as much of it as is intact. Fails as soon as it is clear that the analysis would take more than
    /// `available_memory` bytes.
    pub fn read(
        source: &'a dyn Source,
        available_memory: u64,
        progress: &'a dyn Progress,
    ) -> Result<Self, Error> {
        let (dump, graph) = load::load(source, available_memory, progress)?;
        progress.begin("Building the dominator tree", 0);
        let (dominators, paths) = rayon::join(
            || DominatorTree::of(&graph.edges, graph.root, |node| graph.shallow_size(node)),
            || Paths::of(&graph),
        );
        Ok(Self { dump, graph, dominators, paths })
    }

    /// Each reachable node's position in the dominator tree, with the node and its shape. A dominator comes before the
    /// nodes that it dominates.
    pub(crate) fn reachable(&self) -> impl Iterator<Item = (u32, u32, &Shape)> {
        (0..).zip(self.dominators.nodes()).map(|(position, &node)| (position, node, self.graph.shape(node)))
    }
}
