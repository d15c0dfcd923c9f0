//! The state that a run shares with callbacks and hooks, and the interface through which its engines use it.

use std::any::Any;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_collector::Collector;
use jvmprof_jvm::stubs::Stubs;
use jvmprof_model::Metric;
use jvmprof_sampler::session::Session;
use jvmprof_symbols::Departure;

use crate::probes::Probes;
use crate::threads::ThreadTracker;
use crate::vm::Vm;
use crate::walking::Walking;
use crate::warnings::Warnings;

/// The last reference may be dropped by any thread, inside any callback. So dropping this never calls the JVM: the
/// run releases all that needs such a call when it stops.
pub struct RunContext {
    pub vm: &'static Vm,
    pub session: Arc<Session>,
    pub walking: Walking,
    pub threads: Arc<ThreadTracker>,
    pub stubs: Arc<Stubs>,
    /// The libraries that have been unloaded since the collector last asked.
    pub unloaded_libraries: Arc<Mutex<Vec<Departure>>>,
    pub probes: Probes,
    pub warnings: Arc<Warnings>,
    pub engines: Vec<Arc<dyn Engine>>,
    pub vm_init: Mutex<VmInitStep>,
}

/// How far the part of starting is that a run which began at launch leaves until VMInit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VmInitStep {
    NotDue,
    Due,
    Running,
}

impl RunContext {
    /// The run's engine of this type, for the hooks that belong to it.
    pub fn engine<E: Engine>(&self) -> Option<&E> {
        self.engines.iter().find_map(|engine| (engine.as_ref() as &dyn Any).downcast_ref())
    }
}

/// Why an engine is to hand over what it holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FlushReason {
    /// This comes several times a second.
    Routine,
    Dump,
    /// A period of `loop` ends, and its files with it.
    Rotation,
    /// A period ends for the receiver of `push` alone.
    Push,
    /// The engine has been stopped.
    End,
}

/// A source of samples or other events.
///
/// The `on_` methods after [`Engine::release`] receive JVMTI's events on the application's threads. They may be
/// called before `start` and after `stop`.
#[allow(unused_variables)]
pub trait Engine: Any + Send + Sync {
    /// What follows "sampling" in the run's first message, if anything.
    fn describe(&self) -> Option<String> {
        None
    }

    fn metrics(&self) -> Vec<Metric> {
        Vec::new()
    }

    /// The run begins, perhaps in a JVM that is still starting.
    fn start(&self, run: &Arc<RunContext>) -> Result<()> {
        Ok(())
    }

    /// The run has begun, and the JVM has started.
    fn on_vm_init(&self, run: &Arc<RunContext>, env: &mut JNIEnv) -> Result<()>;

    fn flush(&self, run: &RunContext, collector: &mut Collector, reason: FlushReason) {}

    /// The run is about to stop, and all events are still on. The engine records what is still under way.
    fn finish_pending(&self, run: &RunContext, collector: &mut Collector) {}

    /// Undoes all that `start` and `on_vm_init` did to the JVM, however far they got.
    fn stop(&self, run: &RunContext) {}

    /// Gives back what preparing the engine took. This is called once and last, whether or not the run started.
    fn release(&self) {}

    fn on_thread_start(&self, run: &RunContext, env: &mut JNIEnv) {}

    fn on_gc_start(&self) {}

    fn on_gc_finish(&self) {}

    fn on_contended_enter(&self, env: &mut JNIEnv, thread: &JObject, object: &JObject) {}

    fn on_contended_entered(&self, env: &mut JNIEnv, thread: &JObject, object: &JObject) {}

    fn on_allocation(&self, env: &mut JNIEnv, object: &JObject, class: &JObject, size: u64) {}
}
