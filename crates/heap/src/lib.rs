//! Analyses a heap dump: what fills the heap, and who holds it.
//!
//! [`Heap::read`] makes two passes over the file, which give the object graph. From the graph come the dominator tree,
//! which says what each object retains, and the shortest path from a GC root to each object. [`Heap::summarise`] then
//! computes the figures of `jvmprof_analysis::heap`, perhaps against the [`Baseline`] of an earlier dump.
//!
//! An object is a node, which is its index in the order of the file. All that is kept for each object is in flat arrays
//! of 32-bit numbers, and no algorithm recurses on the graph.

#![forbid(unsafe_code)]

mod dominators;
mod error;
mod findings;
mod graph;
mod heap;
mod load;
mod paths;
mod progress;

pub use error::Error;
pub use findings::{Baseline, Request};
pub use heap::Heap;
pub use progress::Progress;
