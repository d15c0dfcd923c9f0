//! Operations and their calls. An operation is a named stretch of work: a traced method, or the spans of one name.

use std::time::Duration;

use crate::histogram::Histogram;

/// The labels that link a sample to a distributed trace.
pub const TRACE_ID: &str = "trace_id";
pub const SPAN_ID: &str = "span_id";

/// The source of a call, which decides how samples are attributed to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    /// A call of a traced method. It has its thread's samples.
    Method,
    /// A span that the application has opened. It has its thread's samples, and any others that have its trace id.
    Span,
    /// The outermost OpenTelemetry span of a trace in this JVM. It has the samples with its trace id.
    TraceRoot,
    /// Another OpenTelemetry span. It has those samples of its trace that have its span id, or are of its thread.
    TraceChild,
}

impl CallKind {
    /// Every kind with its name in JFR, at the index that its discriminant gives.
    pub const ALL: [(&str, Self); 4] = [
        ("method", Self::Method),
        ("span", Self::Span),
        ("trace root", Self::TraceRoot),
        ("trace child", Self::TraceChild),
    ];
}

/// One call of an operation, without a stack. An id that the call lacks is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub operation: Box<str>,
    pub kind: CallKind,
    pub duration: Duration,
    /// Calls shorter than this are sampled, with a probability proportional to their duration.
    pub threshold: Duration,
    pub trace_id: Box<str>,
    pub span_id: Box<str>,
}

/// The durations of all calls of an operation that have ended since its previous such event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OperationHistogram {
    pub operation: Box<str>,
    pub histogram: Histogram,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StallKind {
    /// The JVM had stopped its threads, for the garbage collector or for anything else.
    Safepoint,
    /// The kernel had throttled the process's cgroup. The length is the sum over all processors.
    Throttling,
    /// One thread was runnable, and waited for a processor.
    RunQueue,
}

impl StallKind {
    /// Every kind with its name in JFR, at the index that its discriminant gives.
    pub const ALL: [(&str, Self); 3] =
        [("safepoint", Self::Safepoint), ("throttling", Self::Throttling), ("run queue", Self::RunQueue)];
}

/// Time in which a thread could not run. It is polled from a counter, so only a window that contains it is known.
/// The window begins `length` before the previous poll, and ends at the poll that has seen the counter rise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stall {
    pub kind: StallKind,
    pub window: Duration,
    pub length: Duration,
}

/// The name of a traced method's operation. Overloads share it. The `class` is in the JVM's internal form.
pub fn operation_of_method(class: &str, method: &str) -> String {
    format!("{}.{method}", class.replace('/', "."))
}

/// The name of the operation of one of async-profiler's spans.
pub fn operation_of_tag(tag: Option<&str>) -> &str {
    tag.unwrap_or("[no tag]")
}
