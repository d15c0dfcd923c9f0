//! The garbage collector's pauses, which every run records.

use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result};
use jvmprof_collector::Collector;
use jvmprof_model::{GcEvent, Metric, Pause};
use jvmprof_options::Options;
use jvmprof_sampler::clock;
use jvmprof_sampler::memory::Guarded;
use jvmprof_sampler::session::Session;
use jvmti_sys::jvmtiEvent::{self, *};

use super::{Engine, Moment};
use crate::hotspot::HeapUse;
use crate::jvmti::{Capability, Jni};
use crate::names::Names;
use crate::sync::lock;
use crate::vm::Vm;

const EVENTS: &[jvmtiEvent] = &[JVMTI_EVENT_GARBAGE_COLLECTION_START, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH];
/// The collector takes them several times a second.
const MAX_WAITING: usize = 10_000;

struct Log {
    begun: Option<GcEvent>,
    ended: Vec<GcEvent>,
    count: u64,
}

static HEAP: OnceLock<(HeapUse, Guarded)> = OnceLock::new();
/// The JVM takes it at a safepoint, so nobody may call the JVM under it.
static LOG: Mutex<Log> = Mutex::new(Log { begun: None, ended: Vec::new(), count: 0 });

struct Pauses(&'static Vm);

pub(super) fn prepare(vm: &'static Vm, _: &Options) -> Result<Option<Box<dyn Engine>>> {
    Ok(Some(Box::new(Pauses(vm))))
}

impl Engine for Pauses {
    fn describe(&self) -> String {
        String::new()
    }

    fn metrics(&self) -> Vec<Metric> {
        Vec::new()
    }

    fn meet_live_vm(&mut self, _: &Jni) -> Result<()> {
        let (vm, memory) = (self.0, self.0.guarded_memory()?);
        HEAP.get_or_init(|| (HeapUse::of(&vm.hotspot, &memory), memory));
        lock(&LOG).begun = None;
        lock(&LOG).ended.clear();
        let outcome = vm
            .jvmti
            .add(Capability::GenerateGarbageCollectionEvents)
            .and_then(|()| vm.jvmti.set_events(EVENTS, true));
        outcome.context("cannot record the garbage collector's pauses")
    }

    fn report(&mut self, collector: &mut Collector<Names>, _: &Session, _: Moment) {
        let ended = std::mem::take(&mut lock(&LOG).ended);
        ended.iter().for_each(|collection| collector.report_collection(collection));
    }

    fn stop(&mut self) {
        _ = self.0.set_events(EVENTS, false);
    }
}

pub fn on_start() -> Option<()> {
    let (heap, memory) = HEAP.get()?;
    let (start, heap_before) = (clock::now(), heap.bytes(memory));
    lock(&LOG).begun =
        Some(GcEvent { start, heap_before, collector: heap.collector.into(), ..GcEvent::default() });
    Some(())
}

pub fn on_finish() -> Option<()> {
    let ((heap, memory), end, mut log) = (HEAP.get()?, clock::now(), lock(&LOG));
    let begun = log.begun.take().filter(|_| log.ended.len() < MAX_WAITING)?;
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
    Some(())
}
