//! The waits that are under way, and which of those that end are recorded.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_jvm::hotspot::object_address;
use jvmprof_sampler::clock::{self, nanos};
use jvmprof_sampler::memory::GuardedMemory;
use jvmprof_sampler::payload::{LockOwner, Object, ParkLimit, Payload, Wait};
use jvmprof_sampler::sync_sample::SampleRequest;

use crate::bernoulli::bernoulli_trial;
use crate::own_stack;
use crate::process;
use crate::sync::lock;
use crate::vm::Vm;

const SHARDS: usize = 64;
/// A shard empties its cache of class names when the cache has this many.
const MAX_SHARED_NAMES: usize = 256;

#[derive(Clone, Copy)]
pub enum WaitKind {
    Monitor,
    Park(ParkLimit),
}

pub struct PendingWait {
    pub start: Duration,
    /// The name of the lock's class, in modified UTF-8.
    pub class: Arc<[u8]>,
    kind: WaitKind,
    owner: LockOwner,
    address: u64,
}

#[derive(Default)]
#[repr(align(64))]
struct Shard {
    /// The key is the id of the Java thread, since a virtual thread may end its wait on another carrier.
    waits: BTreeMap<u64, PendingWait>,
    class_names: BTreeSet<Arc<[u8]>>,
}

/// The table of pending waits. The thread that removes a wait from the table records it, so no wait is recorded twice.
pub struct Waits {
    pub vm: &'static Vm,
    pub threshold: Duration,
    pub memory: GuardedMemory,
    is_closed: AtomicBool,
    shards: Box<[Mutex<Shard>]>,
}

impl Waits {
    pub fn new(vm: &'static Vm, threshold: Duration) -> Result<Self> {
        let shards = std::iter::repeat_with(Mutex::default).take(SHARDS).collect();
        Ok(Self {
            vm,
            threshold,
            memory: process::guarded_memory()?,
            is_closed: AtomicBool::new(false),
            shards,
        })
    }

    fn shard(&self, thread: u64) -> &Mutex<Shard> {
        &self.shards[thread as usize % SHARDS]
    }

    /// Notes that `thread` is about to wait for `object`. `owner` takes the object's address.
    pub fn begin(
        &self,
        env: &mut JNIEnv,
        thread: &JObject,
        object: &JObject,
        kind: WaitKind,
        owner: impl FnOnce(u64) -> Option<LockOwner>,
    ) -> Option<()> {
        let (start, address) = (clock::now(), object_address(&self.memory, object).unwrap_or(0));
        let (owner, thread) =
            (owner(address).unwrap_or_default(), self.vm.live()?.thread_id.get(env, thread));
        let class = env.get_object_class(object).ok()?;
        self.vm.jvmti.with_class_name(&class, |name| {
            let mut shard = lock(self.shard(thread));
            let class = shard.class_names.get(name).cloned().unwrap_or_else(|| {
                if shard.class_names.len() >= MAX_SHARED_NAMES {
                    shard.class_names.clear();
                }
                let class = Arc::<[u8]>::from(name);
                shard.class_names.insert(class.clone());
                class
            });
            if !self.is_closed.load(Ordering::Acquire) {
                shard.waits.insert(thread, PendingWait { start, class, kind, owner, address });
            }
        })
    }

    /// Records the wait that the calling `thread` has just ended, if it began during this run.
    pub fn end(&self, env: &mut JNIEnv, thread: &JObject, agent_frames: usize) -> Option<()> {
        let wait = self.take(self.vm.live()?.thread_id.get(env, thread))?;
        let (payload, weight) = self.sample(&wait)?;
        own_stack::record(&SampleRequest {
            payload,
            time: wait.start,
            weight,
            class: &wait.class,
            agent_frames,
        })
        .then_some(())
    }

    /// Returns the payload and the weight of a wait that ends now. A wait below the threshold is sampled by chance, and
    /// then counts for the whole threshold.
    pub fn sample(
        &self,
        &PendingWait { start, kind, owner, address, .. }: &PendingWait,
    ) -> Option<(Payload, u64)> {
        let (end, threshold) = (clock::now(), nanos(self.threshold));
        let duration = end.saturating_sub(start);
        let wait = Wait { class: Object::default(), duration, owner, address };
        let payload = match kind {
            WaitKind::Monitor => Payload::Monitor(wait),
            WaitKind::Park(limit) => Payload::Park(wait, limit),
        };
        bernoulli_trial(nanos(duration), threshold, end).then_some((payload, nanos(duration).max(threshold)))
    }

    pub fn kind_of(&self, thread: u64) -> Option<WaitKind> {
        lock(self.shard(thread)).waits.get(&thread).map(|wait| wait.kind)
    }

    pub fn take(&self, thread: u64) -> Option<PendingWait> {
        lock(self.shard(thread)).waits.remove(&thread)
    }

    /// Ignores the waits that begin from now on, and returns the threads that are still waiting.
    pub fn close(&self) -> Vec<u64> {
        self.is_closed.store(true, Ordering::Release);
        self.shards.iter().flat_map(|shard| Vec::from_iter(lock(shard).waits.keys().copied())).collect()
    }

    /// Closes and empties the table, and returns how many waits it had.
    pub fn clear(&self) -> usize {
        self.is_closed.store(true, Ordering::Release);
        self.shards.iter().map(|shard| std::mem::take(&mut *lock(shard)).waits.len()).sum()
    }
}
