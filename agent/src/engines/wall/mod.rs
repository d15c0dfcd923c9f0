//! Wall-clock sampling: a thread of ours looks at every platform thread, and another at virtual ones.

mod kernel;
mod platform;
mod ticker;
mod unmounted;

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jni::JNIEnv;
use jvmprof_collector::Collector;
use jvmprof_model::{Metric, SampleKind, Unit};
use jvmprof_options::Options;
use jvmprof_sampler::clock::nanos;
use jvmprof_sampler::handler;
use jvmprof_sampler::remote_walker::RemoteWalker;

use crate::context::{Engine, FlushReason, RunContext};
use crate::sync::lock;
use crate::vm::{Vm, os_error};
use ticker::Control;

/// How long the collector waits for a thread of ours to hand over what it holds.
const PATIENCE: Duration = Duration::from_secs(5);
const NOT_UNDERSTOOD: &str =
    "cannot sample the wall clock, as the stacks of this JVM's sleeping threads cannot be read";

struct Wall {
    interval: Duration,
    signal: i32,
    filter: Vec<RangeInclusive<u32>>,
    watchers: Mutex<Vec<Arc<Control>>>,
}

pub(super) fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let Some(interval) = options.events.wall else { return Ok(None) };
    let (signal, filter) = (options.wall_signal, options.events.filter.clone());
    ensure!(RemoteWalker::knows_the_jvm(), NOT_UNDERSTOOD);
    handler::install(vm.sigaction, signal)
        .map_err(os_error)
        .with_context(|| format!("cannot handle signal {signal}"))?;
    ensure!(
        handler::is_installed(vm.sigaction, signal),
        "something else in the JVM has taken signal {signal}; choose another with signal="
    );
    Ok(Some(Arc::new(Wall { interval, signal, filter, watchers: Mutex::default() })))
}

impl Engine for Wall {
    fn describe(&self) -> Option<String> {
        Some(format!("the wall clock every {:?}", self.interval))
    }

    fn metrics(&self) -> Vec<Metric> {
        vec![Metric {
            kind: SampleKind::Wall,
            name: "wall".into(),
            unit: Unit::Nanoseconds,
            interval: nanos(self.interval),
        }]
    }

    fn start(&self, run: &Arc<RunContext>) -> Result<()> {
        let watcher = platform::Threads::new(self.signal, self.filter.clone());
        let control = ticker::spawn("jvmprof-wall", run, self.interval, watcher)?;
        lock(&self.watchers).push(control);
        Ok(())
    }

    fn on_vm_init(&self, run: &Arc<RunContext>, _: &mut JNIEnv) -> Result<()> {
        if !RemoteWalker::knows_the_jvm() {
            self.stop(run);
            anyhow::bail!(NOT_UNDERSTOOD);
        }
        // A filter names threads of the kernel's, which these are not.
        if run.vm.may_have_virtual_threads() && self.filter.is_empty() {
            let watcher = unmounted::VirtualThreads::new(run.vm);
            let control = ticker::spawn("jvmprof-virtual", run, self.interval, watcher)?;
            lock(&self.watchers).push(control);
        }
        Ok(())
    }

    fn flush(&self, run: &RunContext, collector: &mut Collector, reason: FlushReason) {
        if reason == FlushReason::Routine {
            return;
        }
        let watchers = lock(&self.watchers).clone();
        watchers.iter().for_each(|watcher| watcher.ask());
        let start = Instant::now();
        while !watchers.iter().all(|watcher| watcher.has_answered()) {
            if start.elapsed() > PATIENCE {
                return run.warnings.push("the last wall-clock samples did not arrive in time".into());
            }
            run.session.wait_for_wakeup(Duration::from_millis(1));
            collector.drain(&run.session);
        }
    }

    fn stop(&self, _: &RunContext) {
        lock(&self.watchers).iter().for_each(|watcher| watcher.end());
    }
}
