//! What the controller needs from the JVM that it profiles.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jvmprof_collector::{CodeSource, Collector};
use jvmprof_control::Message;
use jvmprof_control::fdtransfer::CounterSource;
use jvmprof_model::Metric;
use jvmprof_options::{Options, StackMode};
use jvmprof_output::{Capacity, ChunkSource};
use jvmprof_sampler::session::Session;
use jvmprof_symbols::Symbols;

use crate::context::FlushReason;

/// A recording of the JDK's own recorder, for `jfrsync`.
pub struct JdkRecording {
    pub chunks: Box<dyn ChunkSource>,
    pub has_gc_events: bool,
    pub has_long_settings: bool,
}

pub trait ProfiledJvm: Send + Sync {
    /// False in a process that has not created a JVM.
    fn has_jvm(&self) -> bool;

    /// Whether the JVM has finished starting.
    fn is_live(&self) -> bool;

    /// Chooses the engines for `options`, without sampling anything yet.
    fn prepare(&self, options: &Options, source: Option<CounterSource>) -> Result<Box<dyn Sampler>>;

    /// Starts the JDK's recorder, if the options ask for it.
    fn start_jdk_recorder(&self, options: &Options) -> Result<Option<JdkRecording>>;

    /// What the option `code` reads the code from.
    fn code_source(&self) -> Result<Box<dyn CodeSource>>;

    /// The answer to `list`.
    fn list_events(&self) -> String;

    /// The line that says what works in this JVM, if not everything does.
    fn limitations(&self) -> Option<String>;

    /// The processors and the heap that the process may use.
    fn capacity(&self) -> Capacity;

    /// Starts the collector thread, which may call the JVM.
    fn spawn_collector(&self, work: Box<dyn FnOnce() + Send>) -> io::Result<()>;
}

/// The engines, the thread registry and the ring buffers of one run. Dropping it turns sampling off.
pub trait Sampler: Send {
    fn metrics(&self) -> &[Metric];

    /// The line that tells the user what is sampled.
    fn start_message(&self) -> Message;

    /// The name of the counters or timers behind execution samples, if the run has any.
    fn execution_engine(&self) -> Option<&'static str>;

    /// The stack mode in effect, which may change once the JVM has started.
    fn stack_mode(&self) -> StackMode;

    /// Whether samples hold JVMTI method ids, which must be resolved before their class is unloaded.
    fn uses_method_ids(&self) -> bool;

    /// Whether the JVM has compiled code without `DebugNonSafepoints`.
    fn has_approximate_lines(&self) -> bool;

    /// As [`ProfiledJvm::limitations`]. The line may change during the run.
    fn limitations(&self) -> Option<String>;

    fn session(&self) -> &Arc<Session>;

    /// What the collector names Java frames and threads with, and what it names native frames with.
    fn resolvers(&self) -> (Box<dyn jvmprof_collector::NameResolver>, Symbols);

    fn start(&mut self) -> Result<()>;

    /// The collector thread calls this after each drain of the ring buffers.
    fn end_round(&mut self);

    /// The collector thread calls this several times a second. An error ends the run.
    fn poll(&mut self) -> Result<()>;

    /// Has the engines hand over the samples and events that they hold.
    fn flush(&mut self, collector: &mut Collector, reason: FlushReason);

    fn take_warnings(&mut self) -> Vec<Message>;

    /// Says, at most once and only under `dumpon=oom`, that the JVM has run out of memory.
    fn take_out_of_memory(&mut self) -> Option<&'static str>;

    /// The collector thread calls this when it learns that the run is to stop, before it drains the ring buffers again.
    fn before_last_round(&mut self) {}

    /// Stops sampling. Names can still be resolved until the sampler is dropped.
    fn stop(&mut self, collector: &mut Collector);
}

/// The deadlines of the controller's waits.
#[derive(Clone, Copy)]
pub struct Timeouts {
    /// For opening a command's files, and for a new JFR file's first write.
    pub open: Duration,
    /// For the collector thread to answer a request, or to stop. Stopping `live` takes a full garbage collection.
    pub collector: Duration,
    /// For the collector thread to stop in a process that ends without VMDeath, where the JVM may be blocking it.
    pub collector_at_abrupt_exit: Duration,
    /// For a command's outputs.
    pub outputs: Duration,
    /// For all outputs together, when the JVM exits.
    pub outputs_at_exit: Duration,
}

impl Timeouts {
    /// A launcher gives up on a command after 60 s. An exit also waits a moment for the log and for threads to detach,
    /// and is to be delayed by no more than 10 s.
    pub const DEFAULT: Self = Self {
        open: Duration::from_secs(5),
        collector: Duration::from_secs(15),
        collector_at_abrupt_exit: Duration::from_secs(3),
        outputs: Duration::from_secs(20),
        outputs_at_exit: Duration::from_millis(8500),
    };
}
