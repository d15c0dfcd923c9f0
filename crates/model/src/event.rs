//! The stream that every output is made from.
//!
//! Methods, stacks, threads and labels are announced once under an id, and later events refer to the id. [`Event::EndChunk`]
//! ends the life of all of them. The agent never announces an id twice, as recordings need; a reader of files may.

use std::time::Duration;

use crate::gc::GcEvent;
use crate::ids::{MethodId, StackId, ThreadId};
use crate::jit::{JitEvent, Source};
use crate::kind::SampleKind;
use crate::labels::{Labels, LabelsId};
use crate::method::Method;
use crate::sample::{Accounting, Metric, Sample, Timing};
use crate::stack::Stack;
use crate::thread::Thread;

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Method(MethodId, &'a Method),
    Stack(StackId, &'a Stack),
    Thread(ThreadId, &'a Thread),
    Labels(LabelsId, &'a Labels),
    /// When recording began, on the clock of samples. Only the first counts.
    Start(Duration),
    /// What the samples of its measure are from now on.
    Metric(&'a Metric),
    Sample(Sample),
    Gc(&'a GcEvent),
    Jit(Source, &'a JitEvent),
    /// The amounts since the last such event, at a time since boot.
    Accounting(Duration, SampleKind, Accounting),
    /// It replaces the run's earlier ones of that method.
    Timing(Duration, MethodId, Timing),
    /// No id announced so far will be used again.
    EndChunk,
}

/// Whatever takes the stream.
pub trait Sink {
    fn accept(&mut self, event: Event);
}
