//! Instruments the methods of a class file with entry and exit probes, and [`list`]s bytecode as text.
//!
//! [`rewrite`] shows each [`MethodInfo`] to its caller, adds the [`Probe`] that the caller chooses, and returns the
//! [`Rewritten`] class. The probes call the class that [`probe_class`] generates.
//!
//! The rewriter splices bytes, so everything that a probe does not touch stays as it was, including unknown attributes
//! and features of future versions. Libraries that parse a whole class and write it anew cannot promise that.

#![forbid(unsafe_code)]

mod bytes;
mod class;
mod code;
mod context;
mod error;
mod frames;
mod instructions;
mod listing;
mod pool;
mod probe;
mod probe_class;

pub use class::{MethodInfo, Rewritten, rewrite};
pub use error::Error;
use error::Result;
pub use instructions::instruction_len;
pub use listing::{Listed, list, mnemonic, opcode_named};
pub use probe::Probe;
pub use probe_class::{CALL_BACK, ENTER, EXIT, PROBE_CLASS, TWO_FRAMES, probe_class};
