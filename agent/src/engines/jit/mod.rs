//! What the JIT compilers do. A thread of ours reads the JVM's structures, and never calls or stops it.
//!
//! JVMTI's CompiledMethodLoad would tell neither tier nor duration, and can crash the JVM (JDK-8173361).

mod code;
mod tasks;
mod watcher;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvmprof_collector::Collector;
use jvmprof_model::Metric;
use jvmprof_options::Options;
use jvmprof_sampler::remote_walker::RemoteWalker;
use jvmprof_sampler::session::Session;

use super::{Engine, Moment};
use crate::jvmti::Jni;
use crate::names::Names;
use crate::sync::{self, lock};
use crate::vm::Vm;
use watcher::Watcher;

const CANNOT: &str = "cannot watch this JVM's compilers";

struct Jit(Arc<Mutex<Watcher>>);

pub(super) fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Box<dyn Engine>>> {
    let engine = || Ok(Box::new(Jit(Arc::new(Mutex::new(Watcher::new(vm).context(CANNOT)?)))) as _);
    options.jit.then(engine).transpose()
}

impl Engine for Jit {
    fn describe(&self) -> String {
        "the JIT compilers".into()
    }

    fn metrics(&self) -> Vec<Metric> {
        Vec::new()
    }

    fn begin(&mut self, _: &Arc<Session>) -> Result<()> {
        // The code that an attach finds is told from new code before the caller goes on.
        lock(&self.0).look();
        let watcher = Arc::downgrade(&self.0);
        let look = move || watcher.upgrade().map(|watcher| lock(&watcher).look());
        let work = move || _ = sync::catch_panic(|| std::iter::from_fn(&look).for_each(std::thread::sleep));
        sync::spawn("jvmprof-jit", work).context("cannot start a thread to watch the compilers")
    }

    fn meet_live_vm(&mut self, _: &Jni) -> Result<()> {
        ensure!(RemoteWalker::knows_the_jvm(), "{CANNOT}, as its code cache is not understood");
        Ok(())
    }

    fn report(&mut self, collector: &mut Collector<Names>, _: &Session, moment: Moment) {
        if moment != Moment::Routine {
            lock(&self.0).hurry();
            lock(&self.0).look();
            // New code counts once two looks agree on it.
            std::thread::sleep(Duration::from_millis(1));
            lock(&self.0).look();
        }
        let facts = lock(&self.0).take(moment == Moment::End);
        facts.iter().for_each(|fact| collector.report_jit(fact));
    }

    fn stop(&mut self) {}
}
