//! Samples allocations with JVMTI's heap sampler, and gives each sampled object a weak reference for `live`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_collector::Collector;
use jvmprof_jvm::java::Weak;
use jvmprof_jvm::jvmti::{Capability, SAMPLED_OBJECT_ALLOC};
use jvmprof_model::{Metric, SampleKind, Unit};
use jvmprof_sampler::clock;
use jvmprof_sampler::payload::{Object, Payload};
use jvmprof_sampler::sync_sample::SampleRequest;

use super::live::LiveTracker;
use crate::context::{Engine, FlushReason, RunContext};
use crate::own_stack;
use crate::sync::try_lock_for;
use crate::vm::Vm;

/// How long to wait while another thread adds or relinquishes the capability.
const CAPABILITY_TIMEOUT: Duration = Duration::from_secs(2);
/// The JVM's default sampling interval, in bytes.
const DEFAULT_INTERVAL: i32 = 512 << 10;

pub struct HeapSampler {
    vm: &'static Vm,
    interval: u64,
    live: Option<LiveTracker>,
}

impl HeapSampler {
    pub fn new(vm: &'static Vm, interval: u64, live: bool) -> Result<Self> {
        let mut users = try_lock_for(&vm.heap_sampler_users, CAPABILITY_TIMEOUT).context(
            "cannot sample allocations, because an earlier request to the JVM is still pending; try again",
        )?;
        let taken = "cannot sample allocations, because another agent is using the JVM's only heap sampler; stop that agent, or leave out alloc";
        vm.with_jvmti(|jvmti| jvmti.add_capability(Capability::GenerateSampledObjectAllocEvents))
            .context(taken)?;
        *users += 1;
        Ok(Self { vm, interval, live: live.then(|| LiveTracker::new(vm)) })
    }
}

impl Engine for HeapSampler {
    fn describe(&self) -> Option<String> {
        let what = if self.live.is_some() { "live objects" } else { "allocations" };
        Some(format!("{what} every {} bytes", self.interval))
    }

    fn metrics(&self) -> Vec<Metric> {
        let metric =
            |kind, name: &str| Metric { kind, name: name.into(), unit: Unit::Bytes, interval: self.interval };
        [
            Some(metric(SampleKind::Allocation, "alloc")),
            self.live.as_ref().map(|_| metric(SampleKind::Live, "live")),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn start(&self, _: &Arc<RunContext>) -> Result<()> {
        // The interval is set before VMInit, because a thread draws the distance to its first sample when it starts.
        self.vm.with_jvmti(|jvmti| jvmti.set_heap_sampling_interval(self.interval as i32))
    }

    fn on_vm_init(&self, _: &Arc<RunContext>, _: &mut JNIEnv) -> Result<()> {
        self.vm.jvmti.set_event(SAMPLED_OBJECT_ALLOC, None, true).context("cannot sample allocations")
    }

    fn flush(&self, run: &RunContext, collector: &mut Collector, reason: FlushReason) {
        self.live.iter().for_each(|live| live.flush(run, collector, reason));
    }

    fn on_gc_finish(&self) {
        self.live.iter().for_each(LiveTracker::on_gc_finish);
    }

    fn on_out_of_memory(&self, run: &RunContext, is_of_heap: bool) {
        self.live.iter().filter(|_| is_of_heap).for_each(|live| live.on_heap_exhausted(run));
    }

    fn stop(&self, _: &RunContext) {
        _ = self.vm.with_jvmti(|jvmti| jvmti.set_event(SAMPLED_OBJECT_ALLOC, None, false));
        _ = self.vm.with_jvmti(|jvmti| jvmti.set_heap_sampling_interval(DEFAULT_INTERVAL));
    }

    /// The users are counted because `list` prepares an engine too, perhaps while another one runs.
    fn release(&self) {
        self.vm.with_attached(|_| ());
        if self.vm.java.allows_calls()
            && let Some(mut users) = try_lock_for(&self.vm.heap_sampler_users, CAPABILITY_TIMEOUT)
        {
            *users -= 1;
            if *users == 0 {
                self.vm.jvmti.relinquish_capability(Capability::GenerateSampledObjectAllocEvents);
            }
        }
    }

    fn on_allocation(&self, env: &mut JNIEnv, object: &JObject, class: &JObject, size: u64) {
        self.vm.jvmti.with_class_name(class, |class| {
            let reference = self
                .live
                .as_ref()
                .and_then(|_| Weak::new(&self.vm.java, env, object))
                .map_or(0, Weak::into_word);
            let payload = Payload::Allocation { class: Object { weak_reference: reference }, size };
            let weight = weight(size, self.interval);
            let request = SampleRequest { payload, time: clock::now(), weight, class, agent_frames: 0 };
            if !own_stack::record(&request) && reference != 0 {
                // SAFETY: the word has not reached a ring, so nothing else owns it.
                drop(unsafe { Weak::from_word(&self.vm.java, reference) });
            }
        });
    }
}

/// Returns the bytes that a sampled object stands for. The distances between samples are exponential, so an object is
/// sampled with the probability `1 - exp(-size / interval)`.
fn weight(size: u64, interval: u64) -> u64 {
    (size as f64 / -(-(size as f64) / interval as f64).exp_m1()) as u64
}
