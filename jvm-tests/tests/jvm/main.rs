//! Black-box tests of the agent on real JVMs, one module for each feature.

mod call_graph;
mod cross_check;
mod durability;
mod engines;
mod fairness;
mod features;
mod formats;
mod java_frames;
mod memory;
mod native_frames;
mod options;
mod safety;
mod shaping;
mod support;
mod threads;
mod tiers;
mod unwinding;
mod virtual_threads;
mod whole_stacks;
