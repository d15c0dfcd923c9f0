//! The stack walker, which turns a thread's registers into a list of raw frames.

pub mod call_trace;
mod continuations;
mod definitions;
mod frames;
mod java;
mod native;
mod settings;
mod sites;
mod start;
mod state;
#[cfg(test)]
mod tests;
mod top;
mod walker;

pub use settings::{NativeFrames, WalkFeatures, WalkSettings};
pub(crate) use start::WalkStart;
pub(crate) use walker::{WalkContext, WalkResult, Walker};
