//! The work of the collector thread: it drains the ring buffers, symbolises frames, and interns stacks and names.
//!
//! A [`Collector`] turns the sampler's raw records into the model's events, and sends them in batches to a `BatchSink`.
//! Each stack, method, thread and set of labels is sent once in a chunk, and has an id from then on. The collector asks
//! the JVM only through the [`NameResolver`] trait and does no file or network I/O, so its tests run against a fake JVM.

mod code;
mod collector;
mod java_methods;
mod labels;
mod live;
mod markers;
mod rate_limit;
mod records;
mod renames;
mod snapshots;
mod stacks;
mod staging;
mod threads;

pub use code::{Callee, CodeSource, NmethodCopy, OmittedCode};
pub use collector::{Collector, Limits};
pub use java_methods::{JavaMethod, NameResolver, Reference};
pub use markers::CallText;
pub use renames::ThreadRename;
pub use snapshots::LiveSnapshot;
