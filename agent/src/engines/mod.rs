//! The sources of samples. Counters and timers are in [`execution`]; each other source is an [`Engine`].

mod allocation;
mod application;
pub mod async_profiler_spans;
mod denial;
pub mod execution;
mod fdtransfer;
mod gc_pauses;
mod jit;
mod locks;
mod methods;
mod native_locks;
mod native_memory;
pub mod out_of_memory;
pub mod perf;
mod processes;
mod procfs;
mod spans;
mod thread_renames;
pub mod wall;
mod window;

use std::sync::Arc;

use anyhow::Result;
use jvmprof_control::fdtransfer::CounterSource;
use jvmprof_control::{Message, Severity};
use jvmprof_model::Metric;
use jvmprof_options::Options;

use crate::context::Engine;
use crate::sync::catch_panic;
use crate::vm::Vm;
use Prepare::{Anywhere, InJvm};
use execution::{Execution, PreparedExecution};

/// An engine if the options ask for one, or an error if that engine cannot run. Nothing is sampled yet.
type Prepared = Result<Option<Arc<dyn Engine>>>;

#[derive(Clone, Copy)]
enum Prepare {
    Anywhere(fn(&Options) -> Prepared),
    /// The engine is left out in a process that has no JVM yet.
    InJvm(fn(&'static Vm, &Options) -> Prepared),
}

const ALL: &[Prepare] = &[
    Anywhere(wall::prepare),
    InJvm(allocation::prepare),
    // This follows the allocation engine, so that a dump for an `OutOfMemoryError` has the live objects.
    InJvm(out_of_memory::prepare),
    // At the end of a run, the lock engine adds to this engine's last snapshot.
    InJvm(locks::blocked::prepare),
    InJvm(locks::monitors::prepare),
    InJvm(locks::parks::prepare),
    InJvm(locks::prepare_holders),
    InJvm(methods::prepare),
    InJvm(jit::prepare),
    Anywhere(native_memory::prepare),
    Anywhere(native_locks::prepare),
    Anywhere(processes::prepare),
    Anywhere(window::prepare),
    Anywhere(gc_pauses::prepare),
    Anywhere(application::prepare),
    Anywhere(thread_renames::prepare),
    Anywhere(spans::prepare),
    Anywhere(async_profiler_spans::prepare),
];

/// The engines of one run. Dropping the set releases them, which may call the JVM.
pub struct EngineSet {
    execution: Option<PreparedExecution>,
    pub engines: Vec<Arc<dyn Engine>>,
    pub metrics: Vec<Metric>,
    /// The line that tells the user what is sampled.
    pub message: Message,
}

impl EngineSet {
    pub fn prepare(options: &Options, source: Option<CounterSource>) -> Result<Self> {
        let execution = Execution::choose(options, source.as_ref())?;
        let first = execution.as_ref().map(|execution| execution.message.clone());
        let mut set = Self {
            metrics: execution.iter().map(|execution| execution.engine.metric(options)).collect(),
            execution,
            engines: Vec::new(),
            message: Message {
                severity: first.as_ref().map_or(Severity::Info, |first| first.severity),
                text: String::new(),
            },
        };
        if let Some((source, plan)) =
            source.zip(set.execution().and_then(|execution| execution.plan(options)))
        {
            set.engines.push(Arc::new(fdtransfer::CounterTransfer::new(source, plan)));
        }
        for &prepare in ALL {
            set.engines.extend(match (prepare, Vm::get()) {
                (Anywhere(prepare), _) => prepare(options)?,
                (InJvm(prepare), Some(vm)) => prepare(vm, options)?,
                (InJvm(_), None) => None,
            });
        }
        set.metrics.extend(set.engines.iter().flat_map(|engine| engine.metrics()));
        set.metrics.sort_by_key(|metric| metric.kind as u8);
        let others = set.engines.iter().filter_map(|engine| engine.describe());
        let texts: Vec<_> = first.map(|first| first.text).into_iter().chain(others).collect();
        set.message.text = format!("sampling {}", texts.join("; "));
        Ok(set)
    }

    pub fn execution(&self) -> Option<Execution> {
        self.execution.as_ref().map(|execution| execution.engine)
    }
}

impl Drop for EngineSet {
    fn drop(&mut self) {
        for engine in &self.engines {
            catch_panic(|| engine.release());
        }
    }
}
