//! The garbage collector's pauses, which every run records.

use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use jni::JNIEnv;
use jvmprof_collector::Collector;
use jvmprof_jvm::hotspot::HeapUse;
use jvmprof_jvm::jvmti::Capability;
use jvmprof_jvm::jvmti::Event::{self, *};
use jvmprof_model::{GcEvent, Pause};
use jvmprof_options::Options;
use jvmprof_sampler::clock;
use jvmprof_sampler::memory::Guarded;

use crate::context::{Engine, FlushReason, RunContext};
use crate::sync::lock;
use crate::vm::Vm;

const EVENTS: &[Event] = &[JVMTI_EVENT_GARBAGE_COLLECTION_START, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH];
/// The collector takes them several times a second.
const MAX_WAITING: usize = 10_000;

#[derive(Default)]
struct Log {
    begun: Option<GcEvent>,
    ended: Vec<GcEvent>,
    count: u64,
}

#[derive(Default)]
struct Pauses {
    heap: OnceLock<(HeapUse, Guarded)>,
    /// The JVM takes this lock at a safepoint, so nobody may call the JVM under it.
    log: Mutex<Log>,
}

pub(super) fn prepare(_: &'static Vm, _: &Options) -> Result<Option<Arc<dyn Engine>>> {
    Ok(Some(Arc::new(Pauses::default())))
}

impl Engine for Pauses {
    fn on_vm_init(&self, run: &Arc<RunContext>, _: &mut JNIEnv) -> Result<()> {
        let (vm, memory) = (run.vm, run.vm.guarded_memory()?);
        self.heap.get_or_init(|| (HeapUse::of(&vm.hotspot, &memory), memory));
        let outcome = vm
            .jvmti
            .add(Capability::GenerateGarbageCollectionEvents)
            .and_then(|()| vm.jvmti.set_events(EVENTS, true));
        outcome.context("cannot record the garbage collector's pauses")
    }

    fn flush(&self, _: &RunContext, collector: &mut Collector, _: FlushReason) {
        let ended = std::mem::take(&mut lock(&self.log).ended);
        ended.iter().for_each(|collection| collector.report_collection(collection));
    }

    fn stop(&self, run: &RunContext) {
        _ = run.vm.set_events(EVENTS, false);
    }

    fn on_gc_start(&self) {
        let Some((heap, memory)) = self.heap.get() else { return };
        let (start, heap_before) = (clock::now(), heap.bytes(memory));
        lock(&self.log).begun =
            Some(GcEvent { start, heap_before, collector: heap.collector.into(), ..GcEvent::default() });
    }

    fn on_gc_finish(&self) {
        let Some((heap, memory)) = self.heap.get() else { return };
        let (end, mut log) = (clock::now(), lock(&self.log));
        let Some(begun) = log.begun.take().filter(|_| log.ended.len() < MAX_WAITING) else { return };
        let (duration, cause) = (end - begun.start, heap.cause(memory).unwrap_or_default());
        let heap_after = heap.bytes(memory).or_else(|| heap.counted_bytes(memory));
        // ZGC frees nothing in a pause.
        let heap_before = if heap.collector == "Z" { heap_after } else { begun.heap_before };
        let ended = GcEvent {
            id: log.count,
            duration,
            cause,
            pauses: vec![Pause { start: begun.start, duration }],
            heap_before,
            heap_after,
            ..begun
        };
        log.ended.push(ended);
        log.count += 1;
    }
}
