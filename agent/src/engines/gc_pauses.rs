//! Records GC pauses, in every run.

use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use jni::JNIEnv;
use jvmprof_collector::Collector;
use jvmprof_jvm::hotspot::HeapUsage;
use jvmprof_jvm::jvmti::Capability;
use jvmprof_jvm::jvmti::Event::{self, *};
use jvmprof_model::{GcEvent, Pause};
use jvmprof_options::Options;
use jvmprof_sampler::clock;
use jvmprof_sampler::memory::GuardedMemory;

use crate::context::{Engine, FlushReason, RunContext};
use crate::process;
use crate::sync::lock;
use crate::vm::Vm;

const EVENTS: &[Event] = &[JVMTI_EVENT_GARBAGE_COLLECTION_START, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH];
/// At most this many pauses are queued between two flushes; later ones are dropped.
const MAX_QUEUED: usize = 10_000;

#[derive(Default)]
struct PauseLog {
    current: Option<GcEvent>,
    finished: Vec<GcEvent>,
    count: u64,
}

#[derive(Default)]
struct GcPauses {
    heap: OnceLock<(HeapUsage, GuardedMemory)>,
    /// The GC callbacks take this lock at a safepoint, so its holder must never call the JVM.
    log: Mutex<PauseLog>,
}

pub(super) fn prepare(_: &Options) -> Result<Option<Arc<dyn Engine>>> {
    Ok(Some(Arc::new(GcPauses::default())))
}

impl Engine for GcPauses {
    fn on_vm_init(&self, _: &Arc<RunContext>, _: &mut JNIEnv) -> Result<()> {
        let (vm, memory) = (Vm::require()?, process::guarded_memory()?);
        self.heap.get_or_init(|| (HeapUsage::of(&vm.hotspot, &memory), memory));
        let outcome = vm
            .jvmti
            .add_capability(Capability::GenerateGarbageCollectionEvents)
            .and_then(|()| vm.jvmti.set_events(EVENTS, true));
        outcome.context("cannot record the garbage collector's pauses")
    }

    fn flush(&self, _: &RunContext, collector: &mut Collector, _: FlushReason) {
        let finished = std::mem::take(&mut lock(&self.log).finished);
        finished.iter().for_each(|collection| collector.report_gc(collection));
    }

    fn stop(&self, _: &RunContext) {
        Vm::get().map(|vm| vm.set_events(EVENTS, false));
    }

    fn on_gc_start(&self) {
        let Some((heap, memory)) = self.heap.get() else { return };
        let (start, heap_before) = (clock::now(), heap.bytes(memory));
        lock(&self.log).current =
            Some(GcEvent { start, heap_before, collector: heap.collector.into(), ..GcEvent::default() });
    }

    fn on_gc_finish(&self) {
        let Some((heap, memory)) = self.heap.get() else { return };
        let (end, mut log) = (clock::now(), lock(&self.log));
        let Some(current) = log.current.take().filter(|_| log.finished.len() < MAX_QUEUED) else { return };
        let (duration, cause) = (end - current.start, heap.cause(memory).unwrap_or_default());
        let heap_after = heap.bytes(memory).or_else(|| heap.perf_data_bytes(memory));
        // ZGC frees nothing in a pause.
        let heap_before = if heap.collector == "Z" { heap_after } else { current.heap_before };
        let finished = GcEvent {
            id: log.count,
            duration,
            cause,
            pauses: vec![Pause { start: current.start, duration }],
            heap_before,
            heap_after,
            ..current
        };
        log.finished.push(finished);
        log.count += 1;
    }
}
