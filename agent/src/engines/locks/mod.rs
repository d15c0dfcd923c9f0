//! Waits for monitors, and parks for what `java.util.concurrent` builds on them.

mod parks;
mod waits;

use std::sync::OnceLock;

use anyhow::{Context, Result};
use jvmprof_model::{Metric, SampleKind, Unit};
use jvmprof_options::Options;
use jvmprof_sampler::clock::{self, nanos};
use jvmprof_sampler::memory::Guarded;
use jvmprof_sampler::payload::{LockOwner, Payload};
use jvmti_sys::jvmtiEvent::{self, *};

use super::Engine;
use crate::hotspot::Monitors;
use crate::jvmti::{Capability, Jni, Local};
use crate::vm::Vm;
pub use parks::{after_virtual_park, before_virtual_park, on_thread_start};
use waits::{Begun, Kind};

const EVENTS: &[jvmtiEvent] = &[JVMTI_EVENT_MONITOR_CONTENDED_ENTER, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED];

static MONITORS: OnceLock<Option<(Monitors, Guarded)>> = OnceLock::new();

struct Locks {
    vm: &'static Vm,
    threshold: std::time::Duration,
}

pub(super) fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Box<dyn Engine>>> {
    let Some(threshold) = options.events.lock else { return Ok(None) };
    vm.with_attached(|_| ());
    vm.jvmti.add(Capability::GenerateMonitorEvents).context("cannot sample locks")?;
    MONITORS.get_or_init(|| Monitors::of(&vm.hotspot).zip(vm.guarded_memory().ok()));
    Ok(Some(Box::new(Locks { vm, threshold })))
}

impl Engine for Locks {
    fn describe(&self) -> String {
        format!("waits for locks, and all from {:?} up", self.threshold)
    }

    fn metrics(&self) -> Vec<Metric> {
        vec![Metric {
            kind: SampleKind::Lock,
            name: "lock".into(),
            unit: Unit::Nanoseconds,
            interval: nanos(self.threshold),
        }]
    }

    fn meet_live_vm(&mut self, jni: &Jni) -> Result<()> {
        waits::open(self.threshold);
        self.vm.jvmti.set_events(EVENTS, true).context("cannot sample monitors")?;
        parks::start(self.vm, jni).context("cannot sample the locks of java.util.concurrent")
    }

    fn stop(&mut self) {
        _ = self.vm.set_events(EVENTS, false);
        waits::close();
        self.vm.with_attached(|jni| parks::stop(self.vm, jni));
    }
}

fn address_of(object: Local) -> u64 {
    MONITORS.get().and_then(Option::as_ref).and_then(|(_, memory)| object.address(memory)).unwrap_or(0)
}

pub fn on_monitor_wanted(vm: &Vm, jni: &Jni, thread: Local, object: Local) -> Option<()> {
    let (start, address) = (clock::now(), address_of(object));
    let owner = MONITORS
        .get()?
        .as_ref()
        .and_then(|(monitors, memory)| monitors.owner(&vm.hotspot, memory, jni.address(), address));
    let begun = Begun { start, owner: owner.unwrap_or(LockOwner::Unknown), address };
    waits::begin(jni.read(thread, vm.live()?.thread_id), Kind::Monitor, begun);
    Some(())
}

pub fn on_monitor_entered(vm: &Vm, jni: &Jni, thread: Local, object: Local) -> Option<()> {
    let begun = waits::end(jni.read(thread, vm.live()?.thread_id), Kind::Monitor)?;
    begun.record(vm, jni, object, 0, Payload::Monitor)
}
