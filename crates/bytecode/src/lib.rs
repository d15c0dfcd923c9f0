//! Adds calls of probes to the methods of a class file.
//!
//! It splices bytes: all that a probe does not touch, unknown attributes and future versions included, stays as
//! it was. Libraries that parse a whole class and write it anew cannot promise that.

#![forbid(unsafe_code)]

mod bytes;
mod class;
mod code;
mod context;
mod error;
mod frames;
mod instructions;
mod pool;
mod probe;
mod probe_class;

pub use class::{MethodInfo, Rewritten, rewrite};
pub use error::Error;
use error::Result;
pub use probe::Probe;
pub use probe_class::{CALL_BACK, ENTER, EXIT, PROBE_CLASS, TWO_FRAMES, probe_class};
