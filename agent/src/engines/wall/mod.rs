//! Wall-clock sampling. One agent thread samples the platform threads, and another the unmounted virtual threads.

mod platform;
mod sampler_thread;
mod stalls;
pub mod thread_filter;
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

use crate::context::{Engine, FlushReason, RunContext};
use crate::process::{self, os_error};
use crate::support::Feature;
use crate::sync::lock;
use crate::vm::Vm;
use sampler_thread::SamplerHandle;
use stalls::StallQueue;

/// How long the collector waits for the sampler threads to write their batched samples.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

struct WallClock {
    interval: Duration,
    signal: i32,
    filter: Option<Vec<RangeInclusive<u32>>>,
    samplers: Mutex<Vec<Arc<SamplerHandle>>>,
    has_traced_methods: bool,
    stalls: StallQueue,
}

pub(super) fn prepare(options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let Some(interval) = options.events.wall else { return Ok(None) };
    let (signal, filter) = (options.wall_signal, options.events.filter.clone());
    handler::install(process::sigaction(), signal)
        .map_err(os_error)
        .with_context(|| format!("cannot install a handler for signal {signal}"))?;
    ensure!(
        handler::is_installed(signal),
        "other code in the JVM has taken signal {signal}; choose another with signal="
    );
    let (has_traced_methods, (samplers, stalls)) = (!options.events.traces.is_empty(), Default::default());
    Ok(Some(Arc::new(WallClock { interval, signal, filter, samplers, has_traced_methods, stalls })))
}

impl WallClock {
    /// The self-check may fail after the run has begun. The line with the JVM's limitations tells the user.
    fn stop_if_failing(&self) {
        if Vm::get().is_some_and(|vm| vm.support.fails(Feature::Wall)) {
            lock(&self.samplers).drain(..).for_each(|sampler| sampler.request_stop());
        }
    }
}

impl Engine for WallClock {
    fn describe(&self) -> Option<String> {
        Some(format!("wall-clock time every {:?}", self.interval))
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
        let sampler = platform::PlatformSampler::new(
            self.signal,
            self.filter.clone(),
            self.has_traced_methods,
            self.stalls.clone(),
        );
        let handle = sampler_thread::spawn("jvmprof-wall", run, self.interval, sampler)?;
        lock(&self.samplers).push(handle);
        Ok(())
    }

    fn on_vm_init(&self, run: &Arc<RunContext>, _: &mut JNIEnv) -> Result<()> {
        self.stop_if_failing();
        let vm = Vm::require()?;
        // A filter lists kernel thread ids, which virtual threads do not have.
        if vm.may_have_virtual_threads()
            && !vm.support.fails(Feature::VirtualThreads)
            && self.filter.is_none()
        {
            let sampler = unmounted::UnmountedSampler::new(vm);
            let handle = sampler_thread::spawn("jvmprof-virtual", run, self.interval, sampler)?;
            lock(&self.samplers).push(handle);
        }
        Ok(())
    }

    fn flush(&self, run: &RunContext, collector: &mut Collector, reason: FlushReason) {
        let stalls = std::mem::take(&mut *lock(&self.stalls));
        stalls.into_iter().for_each(|(start, thread, stall)| collector.report_stall(start, thread, stall));
        if reason == FlushReason::Poll {
            return self.stop_if_failing();
        }
        let samplers = lock(&self.samplers).clone();
        samplers.iter().for_each(|sampler| sampler.request_flush());
        let start = Instant::now();
        while !samplers.iter().all(|sampler| sampler.is_flushed()) {
            if start.elapsed() > FLUSH_TIMEOUT {
                return run.warnings.push("the last wall-clock samples are missing, because the sampling thread did not deliver them in time".into());
            }
            run.session.wait_for_wakeup(Duration::from_millis(1));
            collector.drain(&run.session);
        }
    }

    fn stop(&self, _: &RunContext) {
        lock(&self.samplers).iter().for_each(|sampler| sampler.request_stop());
    }
}
