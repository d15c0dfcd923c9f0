//! Builds the inlining tree of a compilation from decisions that the compiler makes in any order.

use foldhash::HashMap;
use serde::Serialize;

use super::names::Text;

/// Real inlining trees have at most a few thousand calls.
const MAX_CALLS: usize = 100_000;
/// No compiler inlines this deep.
const MAX_DEPTH: u16 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Inlined,
    Intrinsic,
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Call {
    /// The inlining depth, which is 0 for a call in the compiled method itself.
    pub depth: u16,
    pub bci: u16,
    pub method: Text,
    pub decision: Decision,
    pub reason: Text,
}

/// The index of a call in the tree, or `None` for the compiled method.
pub type Node = Option<usize>;

#[derive(Default)]
pub struct Inlining {
    calls: Vec<(Node, Call)>,
    latest: HashMap<(Node, u16, Text), usize>,
}

impl Inlining {
    /// Adds the call, or revises the earlier decision on it. The call's depth is set from its caller's.
    pub fn decide(&mut self, caller: Node, call: Call) -> Node {
        let depth = caller.map_or(0, |caller| self.calls[caller].1.depth + 1);
        let key = (caller, call.bci, call.method.clone());
        if let Some(&known) = self.latest.get(&key) {
            self.calls[known].1 = Call { depth, ..call };
            return Some(known);
        }
        (self.calls.len() < MAX_CALLS && depth < MAX_DEPTH).then(|| {
            self.calls.push((caller, Call { depth, ..call }));
            *self.latest.entry(key).or_insert(self.calls.len() - 1)
        })
    }

    pub fn find(&self, caller: Node, bci: u16, method: &Text) -> Node {
        self.latest.get(&(caller, bci, method.clone())).copied()
    }

    /// Returns the calls in depth-first order.
    pub fn finish(self) -> Vec<Call> {
        let mut callees = vec![Vec::new(); self.calls.len() + 1];
        for (index, (caller, _)) in self.calls.iter().enumerate().rev() {
            callees[caller.map_or(0, |caller| caller + 1)].push(index);
        }
        let (mut ordered, mut next) = (Vec::with_capacity(self.calls.len()), callees[0].clone());
        while let Some(index) = next.pop() {
            ordered.push(self.calls[index].1.clone());
            next.extend(&callees[index + 1]);
        }
        ordered
    }
}
