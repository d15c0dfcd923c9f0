//! The sources of samples. Counters and timers are in [`execution`]; each other source is an [`Engine`].

mod allocation;
mod application;
mod denial;
pub mod execution;
mod gc_pauses;
mod jit;
mod locks;
mod methods;
pub mod perf;
mod thread_renames;
mod wall;

use std::sync::Arc;

use anyhow::Result;
use jvmprof_control::{Message, Severity};
use jvmprof_model::Metric;
use jvmprof_options::Options;

use crate::context::Engine;
use crate::sync::catch_panic;
use crate::vm::Vm;
use execution::{Execution, PreparedExecution};

/// Returns an engine if the options ask for one, or an error if that engine cannot run. Nothing is sampled yet.
type Prepare = fn(&'static Vm, &Options) -> Result<Option<Arc<dyn Engine>>>;

const ALL: &[Prepare] = &[
    wall::prepare,
    allocation::prepare,
    locks::monitors::prepare,
    locks::parks::prepare,
    methods::prepare,
    jit::prepare,
    gc_pauses::prepare,
    application::prepare,
    thread_renames::prepare,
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
    pub fn prepare(vm: &'static Vm, options: &Options) -> Result<Self> {
        let execution = Execution::choose(vm, options)?;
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
        for prepare in ALL {
            set.engines.extend(prepare(vm, options)?);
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
