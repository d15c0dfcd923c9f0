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
use jvmprof_symbols::LibraryUnload;

use crate::jvm_proxy::JvmProxy;
use crate::probes::Probes;
use crate::threads::ThreadTracker;
use crate::walk_policy::WalkPolicy;
use crate::warnings::Warnings;

/// The state of one run that callbacks and hooks can reach. Any thread may drop the last reference, inside any
/// callback, so the drop never calls the JVM. The run releases everything that needs such a call when it stops.
pub struct RunContext {
    pub session: Arc<Session>,
    pub walk_policy: WalkPolicy,
    pub threads: Arc<ThreadTracker>,
    pub jvm_proxy: Arc<JvmProxy>,
    pub stubs: Arc<Stubs>,
    /// The libraries that have been unloaded since the collector last asked.
    pub unloaded_libraries: Arc<Mutex<Vec<LibraryUnload>>>,
    pub probes: Probes,
    pub warnings: Arc<Warnings>,
    pub engines: Vec<Arc<dyn Engine>>,
    pub vm_init: Mutex<VmInitStep>,
}

/// The progress of the start-up work that a run which began at launch defers until VMInit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VmInitStep {
    NotDue,
    Due,
    Running,
}

impl RunContext {
    /// Returns the run's engine of this type. An engine's hooks find their state through this.
    pub fn engine<E: Engine>(&self) -> Option<&E> {
        self.engines.iter().find_map(|engine| (engine.as_ref() as &dyn Any).downcast_ref())
    }
}

/// The reason for passing an engine's buffered data to the collector.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FlushReason {
    /// The collector's regular poll, several times a second.
    Poll,
    Dump,
    /// A `loop` period ends, and its files are closed.
    Rotation,
    /// A `push` period ends, while the files stay open.
    Push,
    /// The engine has been stopped.
    Stop,
}

/// A source of samples or other events.
///
/// The `on_` methods after [`Engine::release`] receive JVMTI's events on the application's threads. They may be
/// called before `start` and after `stop`.
#[allow(unused_variables)]
pub trait Engine: Any + Send + Sync {
    /// Returns the text that follows the word "sampling" in the run's first message.
    fn describe(&self) -> Option<String> {
        None
    }

    fn metrics(&self) -> Vec<Metric> {
        Vec::new()
    }

    /// Called when the run begins. The JVM may still be starting.
    fn start(&self, run: &Arc<RunContext>) -> Result<()> {
        Ok(())
    }

    /// Called after `start`, as soon as the JVM has started. That is never in a process without one.
    fn on_vm_init(&self, run: &Arc<RunContext>, env: &mut JNIEnv) -> Result<()> {
        Ok(())
    }

    fn flush(&self, run: &RunContext, collector: &mut Collector, reason: FlushReason) {}

    /// Called before `stop`, while all events are still enabled. The engine records what is still under way.
    fn finish_pending(&self, run: &RunContext, collector: &mut Collector) {}

    /// Undoes every change that `start` and `on_vm_init` made to the JVM, even if they failed halfway.
    fn stop(&self, run: &RunContext) {}

    /// Frees what was acquired when the engine was prepared. This is called once and last, whether or not the run
    /// started.
    fn release(&self) {}

    fn on_thread_start(&self, run: &RunContext, env: &mut JNIEnv) {}

    fn on_gc_start(&self) {}

    fn on_gc_finish(&self) {}

    fn on_out_of_memory(&self, run: &RunContext, is_of_heap: bool) {}

    fn on_contended_enter(&self, env: &mut JNIEnv, thread: &JObject, object: &JObject) {}

    fn on_contended_entered(&self, env: &mut JNIEnv, thread: &JObject, object: &JObject) {}

    fn on_allocation(&self, env: &mut JNIEnv, object: &JObject, class: &JObject, size: u64) {}
}
