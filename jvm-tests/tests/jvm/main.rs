//! Black-box tests of the agent on real JVMs, one module for each feature.

mod allocation;
mod call_graph;
mod cross_check;
mod durability;
mod engines;
mod fairness;
mod features;
mod formats;
mod hostile_process;
mod java_frames;
mod locks;
mod memory;
mod methods;
mod mixes;
mod native_frames;
mod options;
mod perf_events;
mod safety;
mod shaping;
mod support;
mod threads;
mod tiers;
mod unwinding;
mod virtual_threads;
mod wall;
mod whole_stacks;
