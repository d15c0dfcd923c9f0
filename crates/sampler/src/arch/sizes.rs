//! The sizes of words and pages.

/// Bytes in a stack slot or a pointer.
pub const WORD: u64 = 8;
/// Bytes in a page of memory.
pub const PAGE: usize = 4096;
