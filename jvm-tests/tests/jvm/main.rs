//! Black-box tests of the agent on real JVMs, one module for each feature.

mod durability;
mod engines;
mod fairness;
mod formats;
mod java_frames;
mod memory;
mod native_frames;
mod options;
mod safety;
mod shaping;
mod support;
mod threads;
