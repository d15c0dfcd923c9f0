//! The waits that have begun, and which of those that end are recorded.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_jvm::hotspot::object_address;
use jvmprof_sampler::clock::{self, nanos};
use jvmprof_sampler::memory::Guarded;
use jvmprof_sampler::own_stack::{self, Request};
use jvmprof_sampler::payload::{LockOwner, Object, Payload, Wait};

use crate::chance::by_chance;
use crate::sync::lock;
use crate::vm::Vm;

const CLOSED: u64 = u64::MAX;
const SHARDS: usize = 64;

/// The key is the id of the Java thread, since a virtual thread may end its wait on another carrier.
#[derive(Default)]
#[repr(align(64))]
struct Shard(Mutex<BTreeMap<u64, Begun>>);

#[derive(Clone, Copy)]
pub struct Begun {
    pub start: Duration,
    pub owner: LockOwner,
    pub address: u64,
}

pub struct Waits {
    vm: &'static Vm,
    pub threshold: Duration,
    pub memory: Guarded,
    /// When the run began, in nanoseconds since boot. Waits from before belong to another run.
    opened: AtomicU64,
    shards: Box<[Shard]>,
}

impl Waits {
    pub fn new(vm: &'static Vm, threshold: Duration) -> Result<Self> {
        let shards = std::iter::repeat_with(Shard::default).take(SHARDS).collect();
        Ok(Self { vm, threshold, memory: vm.guarded_memory()?, opened: AtomicU64::new(CLOSED), shards })
    }

    pub fn open(&self) {
        self.opened.store(nanos(clock::now()), Ordering::Release);
    }

    pub fn is_open(&self) -> bool {
        self.opened.load(Ordering::Acquire) != CLOSED
    }

    /// Returns how many waits had not ended.
    pub fn close(&self) -> usize {
        self.opened.store(CLOSED, Ordering::Release);
        self.shards.iter().map(|shard| std::mem::take(&mut *lock(&shard.0)).len()).sum()
    }

    pub fn address_of(&self, object: &JObject) -> u64 {
        object_address(&self.memory, object).unwrap_or(0)
    }

    fn shard(&self, thread: u64) -> &Mutex<BTreeMap<u64, Begun>> {
        &self.shards[thread as usize % SHARDS].0
    }

    pub fn begin(&self, thread: u64, begun: Begun) {
        if self.is_open() {
            lock(self.shard(thread)).insert(thread, begun);
        }
    }

    pub fn end(&self, thread: u64) -> Option<Begun> {
        lock(self.shard(thread)).remove(&thread)
    }

    /// Records a wait for `lock` that ends now. A wait below the threshold is recorded by chance, and then counts for
    /// the whole threshold.
    pub fn record(
        &self,
        env: &mut JNIEnv,
        Begun { start, owner, address }: Begun,
        lock: &JObject,
        own_frames: usize,
        payload: impl FnOnce(Wait) -> Payload,
    ) {
        let (end, threshold) = (clock::now(), nanos(self.threshold));
        let duration = end.saturating_sub(start);
        if nanos(start) >= self.opened.load(Ordering::Acquire)
            && by_chance(nanos(duration), threshold, end)
            && let Ok(class) = env.get_object_class(lock)
        {
            let payload = payload(Wait { class: Object::default(), duration, owner, address });
            let weight = nanos(duration).max(threshold);
            self.vm.jvmti.with_class_name(&class, |class| {
                own_stack::record(&Request { payload, time: start, weight, class, own_frames })
            });
        }
    }
}
