//! Waits to enter a monitor, from JVMTI's contention events.

use std::sync::Arc;

use anyhow::{Context, Result};
use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_jvm::hotspot::Monitors;
use jvmprof_jvm::jvmti::Capability;
use jvmprof_jvm::jvmti::Event::{self, *};
use jvmprof_model::{Metric, SampleKind, Unit};
use jvmprof_options::Options;
use jvmprof_sampler::clock::{self, nanos};
use jvmprof_sampler::payload::{LockOwner, Payload};

use super::waits::{Begun, Waits};
use crate::context::{Engine, RunContext};
use crate::vm::Vm;

const EVENTS: &[Event] = &[JVMTI_EVENT_MONITOR_CONTENDED_ENTER, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED];

struct MonitorWaits {
    vm: &'static Vm,
    /// This is `None` if the owners of this JVM's monitors cannot be read.
    monitors: Option<Monitors>,
    waits: Waits,
}

pub fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let Some(threshold) = options.events.lock else { return Ok(None) };
    vm.with_jvmti(|jvmti| jvmti.add(Capability::GenerateMonitorEvents)).context("cannot sample locks")?;
    Ok(Some(Arc::new(MonitorWaits {
        vm,
        monitors: Monitors::of(&vm.hotspot),
        waits: Waits::new(vm, threshold)?,
    })))
}

impl Engine for MonitorWaits {
    fn describe(&self) -> Option<String> {
        Some(format!("waits for locks, and all from {:?} up", self.waits.threshold))
    }

    fn metrics(&self) -> Vec<Metric> {
        let interval = nanos(self.waits.threshold);
        vec![Metric { kind: SampleKind::Lock, name: "lock".into(), unit: Unit::Nanoseconds, interval }]
    }

    fn on_vm_init(&self, _: &Arc<RunContext>, _: &mut JNIEnv) -> Result<()> {
        self.waits.open();
        self.vm.jvmti.set_events(EVENTS, true).context("cannot sample monitors")
    }

    fn stop(&self, run: &RunContext) {
        _ = self.vm.set_events(EVENTS, false);
        run.session.count_dropped(SampleKind::Lock, self.waits.close() as u32);
    }

    fn on_contended_enter(&self, env: &mut JNIEnv, thread: &JObject, object: &JObject) {
        let Some(live) = self.vm.live() else { return };
        let (start, address) = (clock::now(), self.waits.address_of(object));
        let owner = |monitors: &Monitors| {
            monitors.owner(&self.vm.hotspot, &self.waits.memory, env.get_raw() as u64, address)
        };
        let owner = self.monitors.as_ref().and_then(owner).unwrap_or(LockOwner::Unknown);
        self.waits.begin(live.thread_id.get(env, thread), Begun { start, owner, address });
    }

    fn on_contended_entered(&self, env: &mut JNIEnv, thread: &JObject, object: &JObject) {
        if let Some(begun) = self.vm.live().and_then(|live| self.waits.end(live.thread_id.get(env, thread))) {
            self.waits.record(env, begun, object, 0, Payload::Monitor);
        }
    }
}
