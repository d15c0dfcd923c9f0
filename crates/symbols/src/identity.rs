//! The identity of a loaded library.

use std::ops::Range;
use std::path::PathBuf;

/// What tells a loaded library from another, and its file from one that has replaced it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub path: PathBuf,
    pub bias: u64,
    pub code: Range<u64>,
    /// A checksum and the length of its first bytes: headers and, as a rule, the build id.
    pub(crate) head: (u32, usize),
}
