//! Events of a thread that have no stack, and so are not samples.

use std::time::Duration;

use crate::ids::ThreadId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    /// When the event began, on the sample clock.
    pub time: Duration,
    pub thread: ThreadId,
    pub kind: MarkerKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MarkerKind {
    /// The thread has freed a block of native memory.
    Free { address: u64 },
    /// The time between a call of the `begin` function and the next call of the `end` function.
    Window { duration: Duration },
    /// The time that the JVM waited for its threads to reach a safepoint.
    TimeToSafepoint { duration: Duration },
    /// A stretch of the thread's work, which the application has marked.
    Span { duration: Duration, tag: Option<Box<str>> },
    /// An event that the application has emitted through the C API.
    User { name: Box<str>, data: Box<[u8]> },
}

impl Marker {
    /// The total length of the marker's strings, for memory accounting.
    pub fn text_len(&self) -> usize {
        match &self.kind {
            MarkerKind::Span { tag: Some(tag), .. } => tag.len(),
            MarkerKind::User { name, data } => name.len() + data.len(),
            _ => 0,
        }
    }
}
