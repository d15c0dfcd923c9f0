//! The identity of a loaded library.

use std::ops::Range;
use std::path::PathBuf;

/// Distinguishes a loaded library from any other, and its file from a file that has replaced it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub path: PathBuf,
    pub(crate) bias: u64,
    pub code: Range<u64>,
    /// The checksum and the length of the library's first bytes, which hold the headers and usually the build id.
    pub(crate) head: (u32, usize),
}
