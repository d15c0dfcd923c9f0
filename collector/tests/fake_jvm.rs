//! The collector against a fake JVM: records go into a ring buffer, and the batches that come out are checked.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jvmprof_collector::{Collector, JavaMethod, Limits, LiveSnapshot, NameResolver, Reference};
use jvmprof_model::{Batch, BatchSink, Event, Method, MethodKind, Metric, SampleKind, Thread};
use jvmprof_sampler::clock;
use jvmprof_sampler::memory::GuardedMemory;
use jvmprof_sampler::payload::{LockOwner, Object, Payload};
use jvmprof_sampler::record::{RawFrame, SampleBody, SampleHeader};
use jvmprof_sampler::remote_walker::RemoteWalker;
use jvmprof_sampler::session::{RingSizing, Session};
use jvmprof_sampler::threads::{ThreadKey, ThreadTable, Tid};
use jvmprof_sampler::walk::{NativeFrames, WalkSettings};
use jvmprof_symbols::{LibraryUnload, Symbols};

/// The class of the method with this id has been unloaded.
const UNLOADED: u64 = 13;

/// The objects that have odd references have been collected.
struct FakeJvm(Arc<Mutex<Vec<u64>>>);

impl NameResolver for FakeJvm {
    fn method(&mut self, id: u64) -> Option<JavaMethod> {
        let method = Method::bare(MethodKind::Java, &id.to_string());
        (id != UNLOADED).then(|| JavaMethod { method, lines: Box::default() })
    }

    fn stub(&mut self, _: u64) -> Option<String> {
        None
    }

    fn thread(&mut self, key: ThreadKey) -> Thread {
        Thread::new(key.tid.0, "worker", None)
    }

    fn key_of(&mut self, _: LockOwner) -> Option<ThreadKey> {
        None
    }

    fn release(&mut self, (Reference::Object(reference) | Reference::Block(reference)): Reference) {
        self.0.lock().unwrap().push(reference);
    }

    fn release_if_freed(&mut self, reference: Reference) -> bool {
        matches!(reference, Reference::Object(word) | Reference::Block(word) if word % 2 == 1)
            .then(|| self.release(reference))
            .is_some()
    }

    fn take_unloads(&mut self) -> Vec<LibraryUnload> {
        Vec::new()
    }
}

#[derive(Default)]
struct Batches {
    all: Mutex<Vec<Batch>>,
    wants_new_chunk: AtomicBool,
}

impl BatchSink for Batches {
    fn send(&self, batch: Batch) {
        self.wants_new_chunk.fetch_and(!batch.ends_chunk, Ordering::Relaxed);
        self.all.lock().unwrap().push(batch);
    }

    fn wants_new_chunk(&self) -> bool {
        self.wants_new_chunk.load(Ordering::Relaxed)
    }
}

struct Bench {
    collector: Collector,
    session: Session,
    batches: Arc<Batches>,
    released: Arc<Mutex<Vec<u64>>>,
}

/// A sample's thread id, and the names of its frames.
type Named = (u32, Vec<String>);

impl Bench {
    fn new(kind: SampleKind, memory: usize) -> Self {
        let (native, features, loader) = (NativeFrames::None, Default::default(), Default::default());
        let settings =
            WalkSettings { depth: 64, truncated_depth: 64, native, uses_vm_structs: true, features, loader };
        let load =
            RingSizing { processors: 1, interval: Duration::from_millis(10), memory, remote_walkers: 1 };
        let table = Box::leak(Box::new(ThreadTable::new().unwrap()));
        let (batches, released): (Arc<Batches>, Arc<Mutex<_>>) = Default::default();
        let metrics = [Metric { kind, name: kind.name().into(), unit: kind.unit(), interval: 1 }];
        let (jvm, limits) =
            (Box::new(FakeJvm(released.clone())), Limits { memory, chunk_time: Duration::from_secs(3600) });
        let collector =
            Collector::new(jvm, Symbols::default(), batches.clone(), limits, &metrics, clock::now());
        Self { collector, session: Session::new(table, settings, load, None).unwrap(), batches, released }
    }

    /// Says whether the ring buffer had room. A sample that finds none is counted as dropped, as a handler's is.
    fn take_sample(&self, tid: u32, methods: &[u64], payload: Payload) -> bool {
        let frames: Vec<_> =
            methods.iter().map(|&method| RawFrame::JavaById { method, bci: 0 }.pack()).collect();
        let (time, thread) = (clock::now(), ThreadKey { tid: Tid(tid), serial: 1 });
        // SAFETY: the walker is only used to write, which reads no memory.
        let writer = RemoteWalker::claim(&self.session, unsafe { GuardedMemory::new() }).unwrap();
        let header = SampleHeader { time, thread, weight: 1, count: 1, payload };
        let is_written =
            writer.write(&header, SampleBody { class: &[0], user: &frames, ..SampleBody::default() });
        self.session.count_dropped(payload.kind(), u32::from(!is_written));
        is_written
    }

    /// Returns the samples and the number of dropped ones. It panics if a batch's accounting is not that of its own
    /// samples, if an id is used that the chunk has not defined, or if an id is defined twice.
    fn replay(&self) -> (Vec<Named>, u64) {
        let (mut samples, mut dropped, mut stack_ids) = (Vec::new(), 0, HashSet::new());
        let (mut methods, mut stacks, mut threads) = (HashMap::new(), HashMap::new(), HashMap::new());
        for batch in self.batches.all.lock().unwrap().iter() {
            let mut accounted = samples.len() as u64;
            for event in batch.events() {
                match event {
                    Event::Method(id, method) => {
                        assert_eq!(methods.insert(id, method.name.to_string()), None)
                    }
                    Event::Thread(id, thread) => assert_eq!(threads.insert(id, thread.tid), None),
                    Event::Stack(id, stack) => {
                        assert!(stack_ids.insert(id));
                        stacks.insert(
                            id,
                            Vec::from_iter(stack.frames.iter().map(|frame| methods[&frame.method].clone())),
                        );
                    }
                    Event::Sample(sample) => {
                        samples.push((threads[&sample.thread], stacks[&sample.stack].clone()))
                    }
                    Event::Accounting(_, _, counts) => {
                        (accounted, dropped) = (accounted + counts.recorded, dropped + counts.dropped)
                    }
                    _ => {}
                }
            }
            assert_eq!(accounted, samples.len() as u64);
            if batch.ends_chunk {
                (methods, stacks, threads) = Default::default();
            }
        }
        (samples, dropped)
    }

    fn chunks(&self) -> usize {
        self.batches.all.lock().unwrap().iter().filter(|batch| batch.ends_chunk).count()
    }
}

#[test]
fn every_sample_comes_out_with_its_own_stack_and_thread_or_is_counted_as_dropped() {
    let (mut total_dropped, mut total_chunks) = (0, 0);
    for seed in 0..8 {
        let (mut bench, mut random) =
            (Bench::new(SampleKind::Execution, 1 << (16 + seed)), fastrand::Rng::with_seed(seed));
        let (mut expected, mut dropped) = (Vec::new(), 0);
        for _ in 0..6000 {
            let (tid, methods) =
                (random.u32(1..9), Vec::from_iter((0..random.usize(1..40)).map(|_| random.u64(1..30))));
            let name = |&id: &u64| if id == UNLOADED { "[unknown_method]".into() } else { id.to_string() };
            if bench.take_sample(tid, &methods, Payload::EXECUTION) {
                expected.push((tid, methods.iter().map(name).collect()));
            } else {
                dropped += 1;
            }
            match random.u32(..2000) {
                0 => bench.collector.round(&bench.session),
                1 => bench.collector.catch_up(&bench.session),
                2 => _ = bench.collector.end_chunk(&bench.session),
                _ => {}
            }
        }
        bench.collector.catch_up(&bench.session);
        assert!(bench.replay() == (expected, dropped), "seed {seed}");
        (total_dropped, total_chunks) = (total_dropped + dropped, total_chunks + bench.chunks());
    }
    assert!(
        total_dropped > 0 && total_chunks > 100,
        "{total_dropped} samples dropped, {total_chunks} chunks"
    );
}

#[test]
fn a_chunk_ends_in_the_next_round_when_an_output_asks_for_that() {
    let mut bench = Bench::new(SampleKind::Execution, 64 << 20);
    for wants_new_chunk in [false, true, false] {
        bench.take_sample(1, &[1, 2], Payload::EXECUTION);
        bench.batches.wants_new_chunk.store(wants_new_chunk, Ordering::Relaxed);
        bench.collector.round(&bench.session);
    }
    bench.collector.catch_up(&bench.session);
    assert_eq!((bench.chunks(), bench.replay().0.len()), (1, 3));
}

#[test]
fn only_the_last_snapshot_of_live_objects_is_final_and_each_reference_is_released_once() {
    let mut bench = Bench::new(SampleKind::Allocation, 64 << 20);
    for weak_reference in 1..=10 {
        bench.take_sample(1, &[1], Payload::Allocation { class: Object { weak_reference }, size: 16 });
    }
    bench.collector.drain(&bench.session);
    for is_for_file in [false, true] {
        bench.collector.report_live(LiveSnapshot { collected_until: Duration::MAX, is_for_file });
    }
    bench.collector.release_live(&bench.session);
    assert_eq!(bench.replay().0.len(), 10 + 5 + 5);
    let is_live =
        |event: &Event| matches!(event, Event::Sample(sample) if sample.payload.kind() == SampleKind::Live);
    assert_eq!(
        bench.batches.all.lock().unwrap().iter().flat_map(Batch::final_events).filter(is_live).count(),
        5
    );
    let mut released = bench.released.lock().unwrap().clone();
    released.sort();
    assert_eq!(released, Vec::from_iter(1..=10));
}
