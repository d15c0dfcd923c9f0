//! Why a dump cannot be analysed, and the limits on its size.

use jvmprof_hprof::Flaw;

/// Nodes and edges are numbered in 32 bits. The rest of that range is for threads and frames.
pub(crate) const MAX_NODES: u64 = 4_000_000_000;
pub(crate) const MAX_EDGES: u64 = 4_000_000_000;
pub(crate) const MAX_SUPERCLASSES: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] jvmprof_hprof::Error),
    #[error("{0}, before its first object; take the dump again")]
    NoObjects(Flaw),
    #[error("it has no objects; take the dump again")]
    Empty,
    #[error("it has more objects than the limit of {MAX_NODES}")]
    TooManyObjects,
    #[error("it has more reference fields and array elements than the limit of {MAX_EDGES}")]
    TooManyReferences,
    #[error("a class has more superclasses than the limit of {MAX_SUPERCLASSES}, or extends itself")]
    TooDeep,
    #[error(
        "its analysis needs about {} MiB of memory, and {} MiB are available; free some, raise the limit, or use a larger machine",
        .needed >> 20, .available >> 20
    )]
    TooLargeForMemory { needed: u64, available: u64 },
    #[error("no reachable object's class matches '{pattern}'; {advice}")]
    NoMatch { pattern: String, advice: String },
}
