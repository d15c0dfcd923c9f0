//! What can go wrong in reading: errors, which end it, and flaws, which it continues after.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not a JFR recording")]
    NotJfr,
    #[error(
        "it is in JFR format {0}.{1}, and jvmprof reads formats 1.0 to 2.1; record with JDK 8u262 or later"
    )]
    Version(u16, u16),
    #[error("its chunk at offset {0} is larger than the limit of 2 GiB; record with a smaller chunk size")]
    TooLarge(u64),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A part of the input that could not be read. Offsets count from the start of the reader's input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("it is cut short at offset {0}, or is still being written")]
    Cut(u64),
    #[error("it is damaged at offset {offset}, so {len} bytes were skipped")]
    Damaged { offset: u64, len: u64 },
    #[error("the chunk at offset {0} has no readable metadata, so it was skipped")]
    NoMetadata(u64),
    #[error("it cannot be read past offset {0}: {1}")]
    Unreadable(u64, String),
}
