//! Waits to enter a monitor, from JVMTI's contention events.

use std::sync::Arc;

use anyhow::{Context, Result};
use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_collector::Collector;
use jvmprof_jvm::jvmti::Capability;
use jvmprof_jvm::jvmti::Event::{self, *};
use jvmprof_model::{Metric, SampleKind, Unit};
use jvmprof_options::Options;
use jvmprof_sampler::clock::nanos;

use super::unfinished;
use super::waits::{WaitKind, Waits};
use crate::context::{Engine, RunContext};
use crate::vm::Vm;

const EVENTS: &[Event] = &[JVMTI_EVENT_MONITOR_CONTENDED_ENTER, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED];

pub(super) struct MonitorWaits {
    vm: &'static Vm,
    pub waits: Arc<Waits>,
}

pub fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let Some(threshold) = options.events.lock else { return Ok(None) };
    vm.with_jvmti(|jvmti| jvmti.add_capability(Capability::GenerateMonitorEvents))
        .context("cannot sample locks")?;
    Ok(Some(Arc::new(MonitorWaits { vm, waits: Arc::new(Waits::new(vm, threshold)?) })))
}

impl Engine for MonitorWaits {
    fn describe(&self) -> Option<String> {
        Some(format!("locks (threshold {:?})", self.waits.threshold))
    }

    fn metrics(&self) -> Vec<Metric> {
        let interval = nanos(self.waits.threshold);
        vec![Metric { kind: SampleKind::Lock, name: "lock".into(), unit: Unit::Nanoseconds, interval }]
    }

    fn on_vm_init(&self, _: &Arc<RunContext>, _: &mut JNIEnv) -> Result<()> {
        self.vm.jvmti.set_events(EVENTS, true).context("cannot sample monitors")
    }

    fn finish_pending(&self, run: &RunContext, collector: &mut Collector) {
        unfinished::record_all(&self.waits, run, collector);
    }

    fn stop(&self, _: &RunContext) {
        _ = self.vm.set_events(EVENTS, false);
        self.waits.clear();
    }

    fn on_contended_enter(&self, env: &mut JNIEnv, thread: &JObject, object: &JObject) {
        self.waits.begin(env, thread, object, WaitKind::Monitor, None);
    }

    fn on_contended_entered(&self, env: &mut JNIEnv, thread: &JObject, _: &JObject) {
        self.waits.end(env, thread, 0, |_| None);
    }
}
