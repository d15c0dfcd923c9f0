//! Events of a thread that have no stack, and so are not samples.

use std::time::Duration;

use crate::ids::ThreadId;
use crate::operation::{Call, CallKind, Stall};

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
    /// A stretch of the thread's work, which the application has marked through async-profiler's API.
    Span { duration: Duration, tag: Option<Box<str>> },
    /// Any other span, or a call of a traced method that is below the method's threshold.
    Call(Box<Call>),
    /// The marker's time is the start of the stall's window.
    Stall(Stall),
    /// An event that the application has emitted through the C API.
    User { name: Box<str>, data: Box<[u8]> },
}

impl MarkerKind {
    /// The duration, if this is a span of any API.
    pub fn span_duration(&self) -> Option<Duration> {
        match self {
            Self::Span { duration, .. } => Some(*duration),
            Self::Call(call) if call.kind != CallKind::Method => Some(call.duration),
            _ => None,
        }
    }
}

impl Marker {
    /// The total length of the marker's strings, for memory accounting.
    pub fn text_len(&self) -> usize {
        match &self.kind {
            MarkerKind::Span { tag: Some(tag), .. } => tag.len(),
            MarkerKind::Call(call) => {
                size_of::<Call>() + call.operation.len() + call.trace_id.len() + call.span_id.len()
            }
            MarkerKind::User { name, data } => name.len() + data.len(),
            _ => 0,
        }
    }
}
