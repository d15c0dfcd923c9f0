//! The collector: drains the rings, names frames and feeds the outputs.

mod collector;
mod java;
mod labels;
mod live;
mod naming;
mod stacks;
mod threads;

pub use collector::{Collector, Limits};
pub use java::{JavaMethod, Vm};
pub use naming::Snapshot;
