//! Has the JVM report its first `OutOfMemoryError`, for `live` and for `dumpon=oom`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use jni::JNIEnv;
use jvmprof_collector::Collector;
use jvmprof_jvm::jvmti::Capability;
use jvmprof_jvm::jvmti::Event::JVMTI_EVENT_RESOURCE_EXHAUSTED;
use jvmprof_options::Options;

use crate::context::{Engine, FlushReason, RunContext};
use crate::vm::Vm;

/// Under these flags HotSpot ends the process before it reports the error.
const FATAL_FLAGS: [&str; 2] = ["ExitOnOutOfMemoryError", "CrashOnOutOfMemoryError"];

pub struct OutOfMemoryWatch {
    vm: &'static Vm,
    /// Whether `live` waits for an error of the Java heap, whatever other errors come first.
    awaits_full_heap: bool,
    /// What has happened, as a clause for the log.
    cause: OnceLock<&'static str>,
    /// Whether `dumpon` has yet to be told of an error.
    is_dump_wanted: AtomicBool,
}

pub(super) fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let (awaits_full_heap, is_dump_wanted) = (options.events.live, options.dumps.awaits_out_of_memory());
    Ok((awaits_full_heap || is_dump_wanted).then(|| {
        let (cause, is_dump_wanted) = (OnceLock::new(), is_dump_wanted.into());
        Arc::new(OutOfMemoryWatch { vm, awaits_full_heap, cause, is_dump_wanted }) as _
    }))
}

impl OutOfMemoryWatch {
    /// Returns the cause for a dump, at most once in a run.
    pub fn take_dump_cause(&self) -> Option<&'static str> {
        let cause = *self.cause.get()?;
        self.is_dump_wanted.swap(false, Ordering::Relaxed).then_some(cause)
    }
}

impl Engine for OutOfMemoryWatch {
    fn on_vm_init(&self, _: &Arc<RunContext>, _: &mut JNIEnv) -> Result<()> {
        let jvmti = self.vm.jvmti;
        let enabled = jvmti.add_capability(Capability::GenerateResourceExhaustionHeapEvents);
        enabled
            .and_then(|()| jvmti.set_events(&[JVMTI_EVENT_RESOURCE_EXHAUSTED], true))
            .context("cannot watch for an OutOfMemoryError")
    }

    fn flush(&self, _: &RunContext, _: &mut Collector, reason: FlushReason) {
        let is_abrupt_exit = reason == FlushReason::Stop && !self.vm.java.allows_calls();
        if is_abrupt_exit && FATAL_FLAGS.iter().any(|flag| self.vm.hotspot.is_on(flag)) {
            _ = self.cause.set("the JVM is ending abruptly, as its flags make it do at an OutOfMemoryError");
        }
    }

    fn stop(&self, _: &RunContext) {
        _ = self.vm.set_events(&[JVMTI_EVENT_RESOURCE_EXHAUSTED], false);
    }

    fn on_out_of_memory(&self, run: &RunContext, is_of_heap: bool) {
        _ = self.cause.set("the JVM has thrown an OutOfMemoryError");
        if is_of_heap || !self.awaits_full_heap {
            // HotSpot logs a line to standard output for each event that it posts.
            self.stop(run);
        }
    }
}
