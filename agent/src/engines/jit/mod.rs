//! Records the JIT compilers' activity. An agent thread polls the JVM's structures, and never calls or stops the JVM.
//!
//! JVMTI's CompiledMethodLoad reports neither tier nor duration, and can crash the JVM (JDK-8173361).

mod nmethod_tracker;
mod poller;
mod tasks;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use jni::JNIEnv;
use jvmprof_collector::Collector;
use jvmprof_options::Options;

use crate::context::{Engine, FlushReason, RunContext};
use crate::spawn::spawn;
use crate::sync::lock;
use crate::vm::Vm;
use poller::CompilerPoller;

const UNSUPPORTED_JVM: &str = "cannot record this JVM's JIT compilations";

/// The poller is `None` once the engine has been released, which ends the polling thread.
struct Jit(Arc<Mutex<Option<CompilerPoller>>>);

pub(super) fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let engine = || {
        Ok(Arc::new(Jit(Arc::new(Mutex::new(Some(CompilerPoller::new(vm).context(UNSUPPORTED_JVM)?))))) as _)
    };
    options.jit.then(engine).transpose()
}

impl Jit {
    fn with_poller<R>(&self, work: impl FnOnce(&mut CompilerPoller) -> R) -> Option<R> {
        lock(&self.0).as_mut().map(work)
    }
}

impl Engine for Jit {
    fn describe(&self) -> Option<String> {
        Some("the JIT compilers".into())
    }

    fn start(&self, _: &Arc<RunContext>) -> Result<()> {
        // The first poll is synchronous, so that all code that is compiled after `start` returns counts as new.
        self.with_poller(CompilerPoller::poll);
        let shared = Self(self.0.clone());
        let work = move || {
            std::iter::from_fn(|| shared.with_poller(CompilerPoller::poll)).for_each(std::thread::sleep)
        };
        spawn("jvmprof-jit", work).context("cannot start the thread that records JIT compilations")
    }

    fn on_vm_init(&self, _: &Arc<RunContext>, _: &mut JNIEnv) -> Result<()> {
        Ok(())
    }

    fn flush(&self, _: &RunContext, collector: &mut Collector, reason: FlushReason) {
        if reason != FlushReason::Poll {
            self.with_poller(CompilerPoller::make_all_due);
            self.with_poller(CompilerPoller::poll);
            // New code is reported only after two polls agree on it.
            std::thread::sleep(Duration::from_millis(1));
            self.with_poller(CompilerPoller::poll);
        }
        let events = self.with_poller(|poller| poller.take(reason == FlushReason::Stop));
        events.iter().flatten().for_each(|event| collector.report_jit(event));
    }

    fn release(&self) {
        lock(&self.0).take();
    }
}
