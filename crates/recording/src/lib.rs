//! Writes the event stream to files, and reads it back from them.
//!
//! [`Recording`] is a sink that writes the stream as JFR. [`import`] turns JFR recordings, collapsed stacks and
//! compile logs back into the stream.

#![forbid(unsafe_code)]

pub mod import;
mod write;

pub use write::{Description, JdkClock, Recording};
