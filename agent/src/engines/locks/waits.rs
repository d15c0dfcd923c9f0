//! Waits that have begun, and which of those that end are recorded.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jvmprof_sampler::clock::{self, nanos};
use jvmprof_sampler::own_stack::{self, Request};
use jvmprof_sampler::payload::{LockOwner, Object, Payload, SampleKind, Wait};

use crate::engines::by_chance;
use crate::jvmti::{Jni, Local};
use crate::sync::lock;
use crate::vm::Vm;

const CLOSED: u64 = u64::MAX;

/// When the run began, in nanoseconds since boot. Waits from before belong to another.
static OPENED: AtomicU64 = AtomicU64::new(CLOSED);
static THRESHOLD: AtomicU64 = AtomicU64::new(0);

/// By the id of the Java thread: a virtual one may end its wait on another carrier.
#[repr(align(64))]
struct Shard(Mutex<BTreeMap<(u64, Kind), Begun>>);

static SHARDS: [Shard; 64] = [const { Shard(Mutex::new(BTreeMap::new())) }; 64];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Monitor,
    Park,
}

#[derive(Clone, Copy)]
pub struct Begun {
    pub start: Duration,
    pub owner: LockOwner,
    pub address: u64,
}

pub fn open(threshold: Duration) {
    THRESHOLD.store(nanos(threshold), Ordering::Relaxed);
    OPENED.store(nanos(clock::now()), Ordering::Release);
}

pub fn is_open() -> bool {
    OPENED.load(Ordering::Acquire) != CLOSED
}

/// Threads that still wait for a monitor count as dropped. Most that are parked only wait for work.
pub fn close() {
    OPENED.store(CLOSED, Ordering::Release);
    for shard in &SHARDS {
        let unfinished = std::mem::take(&mut *lock(&shard.0)).into_keys();
        unfinished
            .filter(|&(_, kind)| kind == Kind::Monitor)
            .for_each(|_| own_stack::count_dropped(SampleKind::Lock));
    }
}

fn shard(thread: u64) -> &'static Mutex<BTreeMap<(u64, Kind), Begun>> {
    &SHARDS[thread as usize % SHARDS.len()].0
}

pub fn begin(thread: u64, kind: Kind, begun: Begun) {
    if is_open() {
        lock(shard(thread)).insert((thread, kind), begun);
    }
}

pub fn end(thread: u64, kind: Kind) -> Option<Begun> {
    lock(shard(thread)).remove(&(thread, kind))
}

impl Begun {
    /// The wait for `lock` ends now. One below the threshold is recorded by chance, and then counts for all of it.
    pub fn record(
        self,
        vm: &Vm,
        jni: &Jni,
        lock: Local,
        own_frames: usize,
        payload: impl FnOnce(Wait) -> Payload,
    ) -> Option<()> {
        let (end, threshold) = (clock::now(), THRESHOLD.load(Ordering::Relaxed));
        let duration = end.saturating_sub(self.start);
        (nanos(self.start) >= OPENED.load(Ordering::Acquire) && by_chance(nanos(duration), threshold, end))
            .then_some(())?;
        let (payload, weight) = (
            payload(Wait { class: Object::default(), duration, owner: self.owner, address: self.address }),
            nanos(duration).max(threshold),
        );
        let record = |class: &[u8]| {
            _ = own_stack::record(&Request { payload, time: self.start, weight, class, own_frames })
        };
        vm.jvmti.with_class_name(jni.class_of(lock), record)
    }
}
