//! The edges of a graph, in compressed sparse rows.

/// An edge that leads nowhere.
pub const NULL: u32 = u32::MAX;

pub struct Edges {
    /// The index of each node's first edge, followed by the number of edges.
    pub starts: Vec<u32>,
    pub targets: Vec<u32>,
}

impl Edges {
    pub fn node_count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn of(&self, node: u32) -> &[u32] {
        &self.targets[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    pub fn add_node(&mut self, targets: impl IntoIterator<Item = u32>) -> u32 {
        self.targets.extend(targets);
        self.starts.push(self.targets.len() as u32);
        self.node_count() as u32 - 1
    }
}
