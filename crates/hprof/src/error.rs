//! Why a dump, or the rest of one, cannot be read.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "it is not a heap dump in the HPROF format; make one with jvmprof heap PID, or with jcmd PID GC.heap_dump"
    )]
    NotHprof,
    #[error("it is in version 1.0.3 of HPROF, which only Android writes; convert it with hprof-conv")]
    Android,
    #[error("its header gives ids of {0} bytes, and only 4 and 8 are valid")]
    IdSize(u32),
    /// The records before the flaw are intact.
    #[error(transparent)]
    Flaw(#[from] Flaw),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The reason why a dump's intact records end early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("the dump is cut short at byte {0}")]
    Cut(u64),
    #[error("the dump is damaged at byte {0}: {1}")]
    Damaged(u64, &'static str),
}
