//! The engine that runs the [`HolderSampler`] on the pending waits of the engines for monitors and parks.

use std::sync::Arc;

use anyhow::{Context, Result};
use jni::JNIEnv;
use jvmprof_model::{Metric, SampleKind};
use jvmprof_options::Options;
use jvmprof_sampler::clock::nanos;
use jvmprof_sampler::handler;

use super::holders::{HolderSampler, INTERVAL};
use super::monitors::MonitorWaits;
use super::parks::Parks;
use crate::context::{Engine, RunContext};
use crate::process;
use crate::support::Feature;
use crate::vm::Vm;

struct LockHolders {
    vm: &'static Vm,
    signal: i32,
    sampler: Arc<HolderSampler>,
}

pub fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let engine = |_| Arc::new(LockHolders { vm, signal: options.wall_signal, sampler: Arc::default() }) as _;
    Ok(options.events.lock.map(engine))
}

impl Engine for LockHolders {
    fn metrics(&self) -> Vec<Metric> {
        vec![Metric::of(SampleKind::LockHolder, nanos(INTERVAL))]
    }

    fn on_vm_init(&self, run: &Arc<RunContext>, _: &mut JNIEnv) -> Result<()> {
        let signal = self.signal;
        if self.vm.support.fails(Feature::Wall) {
            return Ok(());
        }
        if handler::install(process::sigaction(), signal).is_err() || !handler::is_installed(signal) {
            run.warnings.push(format!(
                "the holders of locks are not sampled, because other code has taken signal {signal}; choose another with signal="
            ));
            return Ok(());
        }
        let monitors = run.engine::<MonitorWaits>().context("the lock engine is missing")?.waits.clone();
        let parks = run.engine::<Parks>().context("the lock engine is missing")?.waits.clone();
        [&monitors, &parks].iter().for_each(|waits| waits.notify(self.sampler.clone()));
        self.sampler.start(run, parks.memory, signal, move || [monitors.holders(), parks.holders()].concat())
    }

    fn stop(&self, _: &RunContext) {
        self.sampler.stop();
    }
}
