//! The event stream that every output is made from.
//!
//! Methods, stacks, threads and labels are defined once under an id, and later events refer to the id.
//! [`Event::EndChunk`] invalidates all ids. The agent never defines an id twice, because JFR readers would keep the
//! first meaning; an importer may.

use std::time::Duration;

use crate::application::ApplicationHints;
use crate::code::CodeEvent;
use crate::gc::GcEvent;
use crate::ids::{MethodId, StackId, ThreadId};
use crate::jit::{JitEvent, Source};
use crate::kind::SampleKind;
use crate::labels::{Labels, LabelsId};
use crate::marker::Marker;
use crate::method::Method;
use crate::operation::OperationHistogram;
use crate::process::ProcessSample;
use crate::sample::{Accounting, Metric, Sample, Timing};
use crate::stack::Stack;
use crate::thread::Thread;

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Method(MethodId, &'a Method),
    Stack(StackId, &'a Stack),
    Thread(ThreadId, &'a Thread),
    Labels(LabelsId, &'a Labels),
    /// When recording began, on the sample clock. Only the first such event counts.
    Start(Duration),
    /// Says what the samples of the metric's kind measure from now on.
    Metric(&'a Metric),
    Sample(Sample),
    /// Begins a snapshot of this kind of sample, which replaces the snapshot before. For locks, it is a snapshot of
    /// the blocked threads, and the waits that have ended stay.
    Snapshot(Duration, SampleKind),
    Marker(&'a Marker),
    Histogram(Duration, &'a OperationHistogram),
    Process(&'a ProcessSample),
    /// Adds to what is known about the application's own classes.
    Application(&'a ApplicationHints),
    Gc(&'a GcEvent),
    Jit(Source, &'a JitEvent),
    /// Code that samples of the same chunk are in. It may come before or after them.
    Code(&'a CodeEvent),
    /// The counts since the previous such event, with the time at which they were taken.
    Accounting(Duration, SampleKind, Accounting),
    /// A method's timing over the whole run so far, which replaces its earlier timings.
    Timing(Duration, MethodId, Timing),
    /// No id that has been defined so far will be used again.
    EndChunk,
}

/// A consumer of the event stream.
pub trait Sink {
    fn accept(&mut self, event: Event);
}
