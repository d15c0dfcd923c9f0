//! Adds calls of probes to the methods of a class file.
//!
//! It splices bytes: all that a probe does not touch, unknown attributes and future versions included, stays as
//! it was. Libraries that parse a whole class and write it anew cannot promise that.

#![forbid(unsafe_code)]

mod bytes;
mod class;
mod code;
mod frames;
mod instructions;
mod pool;
mod probe_class;

pub use class::{MethodInfo, Rewritten, rewrite};
pub use probe_class::{CALL_BACK, ENTER, EXIT, PROBE_CLASS, TWO_FRAMES, probe_class};

/// A method with a probe does this:
///
/// ```java
/// long start = calls_enter ? Probe.enter(id) : System.nanoTime();
/// try { /* its own code */ } finally { Probe.exit(start, id); }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub id: i32,
    pub calls_enter: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("its class file is malformed")]
    Malformed,
    #[error("it would outgrow a limit of the class file format")]
    TooLarge,
}

type Result<T> = std::result::Result<T, Error>;
