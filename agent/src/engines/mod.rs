//! The sources of samples. Counters and timers are in [`execution`]; each other one is an [`Engine`].

pub mod allocation;
pub mod execution;
mod jit;
pub mod locks;
mod methods;
pub mod pauses;
pub mod perf;
mod wall;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use jvmprof_collector::Collector;
use jvmprof_control::{Message, Severity};
use jvmprof_model::Metric;
use jvmprof_options::Options;
use jvmprof_sampler::session::Session;

use crate::jvmti::Jni;
use crate::names::Names;
use crate::sync::lock;
use crate::vm::Vm;
use execution::Execution;

/// Gives its engine if the options ask for it, or says why that cannot run. Nothing is sampled yet.
type Prepare = fn(&'static Vm, &Options) -> Result<Option<Box<dyn Engine>>>;

const ALL: [Prepare; 6] =
    [wall::prepare, allocation::prepare, locks::prepare, methods::prepare, jit::prepare, pauses::prepare];

/// Why an engine is to hand over what it holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// It comes several times a second.
    Routine,
    Dump,
    /// A period ends, and with it the files of that.
    Rotation,
    /// A period ends for the receiver of `push` alone.
    Push,
    /// The engine has been stopped.
    End,
}

pub trait Engine: Send {
    /// What follows "sampling" in the run's first message, if anything.
    fn describe(&self) -> String;

    fn metrics(&self) -> Vec<Metric>;

    /// The run begins, perhaps in a JVM that is still starting.
    fn begin(&mut self, _session: &Arc<Session>) -> Result<()> {
        Ok(())
    }

    /// The run has begun, and the JVM has started.
    fn meet_live_vm(&mut self, jni: &Jni) -> Result<()>;

    fn report(&mut self, _collector: &mut Collector<Names>, _session: &Session, _moment: Moment) {}

    /// Undoes all that it has done to the JVM, however far it got.
    fn stop(&mut self);
}

/// All that a run samples with.
pub struct Choice {
    pub execution: Option<Execution>,
    pub engines: Vec<Box<dyn Engine>>,
    pub metrics: Vec<Metric>,
    /// The line that says so.
    pub message: Message,
}

impl Choice {
    pub fn new(vm: &'static Vm, options: &Options) -> Result<Self> {
        let (execution, first) = Execution::choose(vm, options)?.unzip();
        let engines: Vec<_> =
            ALL.iter().filter_map(|prepare| prepare(vm, options).transpose()).collect::<Result<_>>()?;
        let of_execution = execution.map(|execution| execution.metric(options));
        let mut metrics: Vec<_> =
            of_execution.into_iter().chain(engines.iter().flat_map(|engine| engine.metrics())).collect();
        metrics.sort_by_key(|metric| metric.kind as u8);
        let severity = first.as_ref().map_or(Severity::Info, |first| first.severity);
        let texts: Vec<_> = first
            .map(|first| first.text)
            .into_iter()
            .chain(engines.iter().map(|engine| engine.describe()).filter(|text| !text.is_empty()))
            .collect();
        let message = Message { severity, text: format!("sampling {}", texts.join("; ")) };
        Ok(Self { execution, engines, metrics, message })
    }
}

static RUNNING: Mutex<Vec<Box<dyn Engine>>> = Mutex::new(Vec::new());
static PROBLEMS: Mutex<Vec<Message>> = Mutex::new(Vec::new());
/// More than this between two looks are left unsaid.
const MAX_PROBLEMS: usize = 20;

pub fn begin(engines: Vec<Box<dyn Engine>>, session: &Arc<Session>) -> Result<()> {
    take_problems();
    let mut running = lock(&RUNNING);
    *running = engines;
    running.iter_mut().try_for_each(|engine| engine.begin(session))
}

/// Returns the first failure. The other engines run all the same.
pub fn meet_live_vm(jni: &Jni) -> Result<()> {
    let outcomes: Vec<_> = lock(&RUNNING).iter_mut().map(|engine| engine.meet_live_vm(jni)).collect();
    outcomes.into_iter().collect()
}

pub fn report(collector: &mut Collector<Names>, session: &Session, moment: Moment) {
    lock(&RUNNING).iter_mut().for_each(|engine| engine.report(collector, session, moment));
}

pub fn stop() -> Vec<Box<dyn Engine>> {
    let mut engines = std::mem::take(&mut *lock(&RUNNING));
    engines.iter_mut().for_each(|engine| engine.stop());
    engines
}

/// Tells the user, from any thread, of something that the run lacks.
pub fn warn(text: String) {
    let mut problems = lock(&PROBLEMS);
    if problems.len() < MAX_PROBLEMS {
        problems.push(Message { severity: Severity::Warning, text });
    }
}

pub fn take_problems() -> Vec<Message> {
    std::mem::take(&mut lock(&PROBLEMS))
}

/// Whether a draw from `0..out_of` is below `part`. Any `time` in nanoseconds is seed enough.
pub fn by_chance(part: u64, out_of: u64, time: std::time::Duration) -> bool {
    part >= out_of || fastrand::Rng::with_seed(time.as_nanos() as u64).u64(..out_of) < part
}
