//! Reads HPROF, the format of HotSpot's heap dumps.
//!
//! A [`Reader`] yields the [`Record`]s of a [`Source`] in the order of the file, whether they stand at the top level or
//! inside a heap segment. A record gives its bulk data as a range of the file, which the caller reads only if it needs
//! it. A reader can resume at any [`Position`] that another reader has reached, so several threads can share a dump.

#![forbid(unsafe_code)]

mod cursor;
mod error;
mod reader;
mod record;
mod source;

pub use error::{Error, Flaw};
pub use reader::{MAGIC, Position, Reader};
pub use record::*;
pub use source::Source;
