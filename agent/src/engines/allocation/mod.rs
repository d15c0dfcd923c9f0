//! Allocations, from the JVM's heap sampler, and which of them are still alive.

mod tlab;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use jvmprof_collector::{Collector, Snapshot};
use jvmprof_model::{Metric, SampleKind, Unit};
use jvmprof_options::Options;
use jvmprof_sampler::clock;
use jvmprof_sampler::own_stack::{self, Request};
use jvmprof_sampler::payload::{Object, Payload};
use jvmprof_sampler::session::Session;

use super::{Engine, Moment};
use crate::jvmti::{Capability, Jni, Local, SAMPLED_OBJECT_ALLOC};
use crate::names::Names;
use crate::vm::{self, Vm};

const FIRST_RELEASE_WITH_SAMPLER: u32 = 11;
/// What the JVM starts with.
const USUAL_INTERVAL: i32 = 512 << 10;

/// In bytes; 0 while allocations are not sampled.
static INTERVAL: AtomicU64 = AtomicU64::new(0);
static WATCHES_OBJECTS: AtomicBool = AtomicBool::new(false);

struct Allocations {
    vm: &'static Vm,
    interval: u64,
    live: bool,
    /// Set on JDK 8.
    tlabs: Option<tlab::Hooks>,
}

pub(super) fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Box<dyn Engine>>> {
    let Some(interval) = options.events.allocation else { return Ok(None) };
    let has_sampler = vm.jvmti.release() >= FIRST_RELEASE_WITH_SAMPLER;
    let live = options.events.live && (has_sampler || !options.events.is_all);
    ensure!(
        has_sampler || !live,
        "cannot tell live objects before JDK 11, which brought heap sampling; leave out live"
    );
    let tlabs = (!has_sampler).then(|| tlab::Hooks::find(vm)).transpose()?;
    if has_sampler {
        vm.with_attached(|_| ());
        let taken = "cannot sample allocations, as another agent does; the JVM allows only one";
        vm.jvmti.add(Capability::GenerateSampledObjectAllocEvents).context(taken)?;
    }
    Ok(Some(Box::new(Allocations { vm, interval, live, tlabs })))
}

impl Engine for Allocations {
    fn describe(&self) -> String {
        let what = if self.live { "live objects" } else { "allocations" };
        format!("{what} once in {} bytes", self.interval)
    }

    fn metrics(&self) -> Vec<Metric> {
        let metric =
            |kind, name: &str| Metric { kind, name: name.into(), unit: Unit::Bytes, interval: self.interval };
        [Some(metric(SampleKind::Allocation, "alloc")), self.live.then(|| metric(SampleKind::Live, "live"))]
            .into_iter()
            .flatten()
            .collect()
    }

    fn begin(&mut self, _: &std::sync::Arc<Session>) -> Result<()> {
        WATCHES_OBJECTS.store(self.live, Ordering::Relaxed);
        INTERVAL.store(self.interval, Ordering::Relaxed);
        // A thread draws its first distance as it starts.
        if self.tlabs.is_none() {
            self.vm.jvmti.set_heap_sampling_interval(self.interval as i32)?;
        }
        Ok(())
    }

    fn meet_live_vm(&mut self, _: &Jni) -> Result<()> {
        let outcome = match &self.tlabs {
            Some(hooks) => hooks.insert(self.vm),
            None => self.vm.jvmti.set_event(SAMPLED_OBJECT_ALLOC, None, true).map_err(Into::into),
        };
        outcome.context("cannot sample allocations")
    }

    fn report(&mut self, collector: &mut Collector<Names>, session: &Session, moment: Moment) {
        if !self.live || moment == Moment::Routine {
            return;
        }
        collector.drain(session);
        if matches!(moment, Moment::Rotation | Moment::Push) {
            // A full collection in each period would harm the application.
            return collector.report_live(Snapshot {
                is_exact: false,
                ends_file: moment == Moment::Rotation,
                is_last: false,
            });
        }
        // The threads of these collectors may have been stopped, and a collection would wait for them for ever.
        let is_too_late =
            vm::is_ending() && ["UseZGC", "UseShenandoahGC"].iter().any(|flag| self.vm.hotspot.is_on(flag));
        let is_exact =
            !is_too_late && self.vm.with_attached(|_| self.vm.jvmti.collect_garbage().is_ok()) == Some(true);
        if !is_exact {
            super::warn("no collection could run at the end, so live has the objects that outlived an earlier one; stop profiling before the JVM exits".into());
        }
        collector.report_live(Snapshot {
            is_exact,
            ends_file: moment == Moment::End,
            is_last: moment == Moment::End,
        });
    }

    fn stop(&mut self) {
        INTERVAL.store(0, Ordering::Relaxed);
        match &self.tlabs {
            Some(hooks) => hooks.remove(),
            None => {
                self.vm.with_attached(|_| ());
                _ = self.vm.jvmti.set_event(SAMPLED_OBJECT_ALLOC, None, false);
                _ = self.vm.jvmti.set_heap_sampling_interval(USUAL_INTERVAL);
            }
        }
    }
}

impl Drop for Allocations {
    /// `list` prepares an engine too, perhaps while another one runs.
    fn drop(&mut self) {
        if self.tlabs.is_none() && INTERVAL.load(Ordering::Relaxed) == 0 {
            self.vm.jvmti.relinquish(Capability::GenerateSampledObjectAllocEvents);
        }
    }
}

/// Distances between samples are exponential, so an object is hit with the chance `1 - exp(-size / interval)`.
fn weight(size: u64, interval: u64) -> u64 {
    (size as f64 / -(-(size as f64) / interval as f64).exp_m1()) as u64
}

pub fn on_sample(vm: &Vm, jni: &Jni, object: Local, class: Local, size: u64) {
    let interval @ 1.. = INTERVAL.load(Ordering::Relaxed) else { return };
    vm.jvmti.with_class_name(class, |class| {
        let reference = if WATCHES_OBJECTS.load(Ordering::Relaxed) { jni.watch(object) } else { 0 };
        let payload = Payload::Allocation { class: Object { weak_reference: reference }, size };
        let request =
            Request { payload, time: clock::now(), weight: weight(size, interval), class, own_frames: 0 };
        if !own_stack::record(&request) && reference != 0 {
            // SAFETY: nobody else has it.
            unsafe { jni.release(reference) };
        }
    });
}
