//! What the JIT compilers do. A thread of ours reads the JVM's structures, and never calls or stops it.
//!
//! JVMTI's CompiledMethodLoad would tell neither tier nor duration, and can crash the JVM (JDK-8173361).

mod code;
mod tasks;
mod watcher;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jni::JNIEnv;
use jvmprof_collector::Collector;
use jvmprof_options::Options;
use jvmprof_sampler::remote_walker::RemoteWalker;

use crate::context::{Engine, FlushReason, RunContext};
use crate::spawn::spawn;
use crate::sync::lock;
use crate::vm::Vm;
use watcher::Watcher;

const CANNOT: &str = "cannot watch this JVM's compilers";

/// The watcher is `None` once the engine has been released, which ends its thread.
struct Jit(Arc<Mutex<Option<Watcher>>>);

pub(super) fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let engine = || Ok(Arc::new(Jit(Arc::new(Mutex::new(Some(Watcher::new(vm).context(CANNOT)?))))) as _);
    options.jit.then(engine).transpose()
}

impl Jit {
    fn with_watcher<R>(&self, work: impl FnOnce(&mut Watcher) -> R) -> Option<R> {
        lock(&self.0).as_mut().map(work)
    }
}

impl Engine for Jit {
    fn describe(&self) -> Option<String> {
        Some("the JIT compilers".into())
    }

    fn start(&self, _: &Arc<RunContext>) -> Result<()> {
        // The code that an attach finds is told from new code before the caller goes on.
        self.with_watcher(Watcher::look);
        let shared = Self(self.0.clone());
        let work =
            move || std::iter::from_fn(|| shared.with_watcher(Watcher::look)).for_each(std::thread::sleep);
        spawn("jvmprof-jit", work).context("cannot start a thread to watch the compilers")
    }

    fn on_vm_init(&self, _: &Arc<RunContext>, _: &mut JNIEnv) -> Result<()> {
        ensure!(RemoteWalker::knows_the_jvm(), "{CANNOT}, as its code cache is not understood");
        Ok(())
    }

    fn flush(&self, _: &RunContext, collector: &mut Collector, reason: FlushReason) {
        if reason != FlushReason::Routine {
            self.with_watcher(Watcher::hurry);
            self.with_watcher(Watcher::look);
            // New code counts once two looks agree on it.
            std::thread::sleep(Duration::from_millis(1));
            self.with_watcher(Watcher::look);
        }
        let events = self.with_watcher(|watcher| watcher.take(reason == FlushReason::End));
        events.iter().flatten().for_each(|event| collector.report_jit(event));
    }

    fn release(&self) {
        lock(&self.0).take();
    }
}
