//! The waits that are under way, who holds their locks, and which of those that end are recorded.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;
use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_jvm::hotspot::{Monitors, object_address};
use jvmprof_sampler::clock::{self, nanos};
use jvmprof_sampler::memory::GuardedMemory;
use jvmprof_sampler::payload::{LockOwner, Object, ParkLimit, Payload, Wait};
use jvmprof_sampler::sync_sample::SampleRequest;

use super::holders::HolderSampler;
use crate::bernoulli::bernoulli_trial;
use crate::own_stack;
use crate::process;
use crate::sync::lock;
use crate::vm::Vm;

const SHARDS: usize = 64;
/// A shard empties its cache of class names when the cache has this many.
const MAX_SHARED_NAMES: usize = 256;
/// A shard keeps this many of its latest handovers.
const MAX_HANDOVERS: usize = 16;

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
    /// The owner when the wait began.
    owner: LockOwner,
    address: u64,
    /// The address of the `ObjectMonitor`, from which the current owner can be read.
    monitor: Option<u64>,
    /// For a park, the owner that the latest thread to begin or end a wait for the same lock has seen.
    latest: SeenOwner,
}

/// The owner of a lock at some time.
#[derive(Clone, Copy)]
struct SeenOwner {
    time: Duration,
    owner: LockOwner,
}

#[derive(Default)]
#[repr(align(64))]
struct Shard {
    /// The key is the id of the Java thread, since a virtual thread may end its wait on another carrier.
    waits: BTreeMap<u64, PendingWait>,
    class_names: BTreeSet<Arc<[u8]>>,
    /// The address and the next owner of each lock for which a park has ended.
    handovers: VecDeque<(u64, SeenOwner)>,
}

/// The table of pending waits. The thread that removes a wait from the table records it, so no wait is recorded twice.
pub struct Waits {
    pub vm: &'static Vm,
    pub threshold: Duration,
    pub memory: GuardedMemory,
    /// This is `None` if the owners of this JVM's monitors cannot be read.
    monitors: Option<Monitors>,
    holder_sampler: OnceLock<Arc<HolderSampler>>,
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
            monitors: Monitors::of(&vm.hotspot).ok(),
            holder_sampler: OnceLock::new(),
            is_closed: AtomicBool::new(false),
            shards,
        })
    }

    fn shard(&self, thread: u64) -> &Mutex<Shard> {
        &self.shards[thread as usize % SHARDS]
    }

    /// Has `sampler` woken whenever a wait for a lock with a known owner begins.
    pub fn notify(&self, sampler: Arc<HolderSampler>) {
        self.holder_sampler.get_or_init(|| sampler);
    }

    fn owner_of_monitor(&self, monitor: u64, object: Option<u64>) -> Option<LockOwner> {
        self.monitors.as_ref()?.owner(&self.vm.hotspot, &self.memory, monitor, object)
    }

    /// Notes that `thread` is about to wait for `object`. The caller knows the `owner` only of a park's lock.
    pub fn begin(
        &self,
        env: &mut JNIEnv,
        thread: &JObject,
        object: &JObject,
        kind: WaitKind,
        owner: Option<LockOwner>,
    ) -> Option<()> {
        let (start, address) = (clock::now(), object_address(&self.memory, object).unwrap_or(0));
        let monitors = self.monitors.as_ref().filter(|_| matches!(kind, WaitKind::Monitor));
        let monitor = monitors.and_then(|it| it.contended(&self.memory, env.get_raw() as u64, address));
        let owner = owner.or_else(|| self.owner_of_monitor(monitor?, Some(address))).unwrap_or_default();
        let (latest, thread) = (SeenOwner { time: start, owner }, self.vm.live()?.thread_id.get(env, thread));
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
                shard
                    .waits
                    .insert(thread, PendingWait { start, class, kind, owner, address, monitor, latest });
            }
        })?;
        if let Some(sampler) =
            self.holder_sampler.get().filter(|_| monitor.is_some() || owner != LockOwner::Unknown)
        {
            sampler.wake();
        }
        Some(())
    }

    /// Records the wait that the calling `thread` has just ended, if it began during this run. `owner` reads the owner of a
    /// park's lock. A thread that finds the lock free is about to take it.
    pub fn end(
        &self,
        env: &mut JNIEnv,
        thread: &JObject,
        agent_frames: usize,
        owner: impl FnOnce(&mut JNIEnv) -> Option<LockOwner>,
    ) -> Option<()> {
        let id = self.vm.live()?.thread_id.get(env, thread);
        let wait = self.take(id)?;
        if matches!(wait.kind, WaitKind::Park(_)) && wait.owner != LockOwner::Unknown {
            let seen =
                SeenOwner { time: clock::now(), owner: owner(env).unwrap_or(LockOwner::JavaThread(id)) };
            let handovers = &mut lock(self.shard(id)).handovers;
            handovers.truncate(MAX_HANDOVERS - 1);
            handovers.push_front((wait.address, seen));
        }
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
        bernoulli_trial(nanos(duration), threshold, nanos(end))
            .then_some((payload, nanos(duration).max(threshold)))
    }

    /// A wait as a part of the snapshot of blocked threads.
    pub fn as_blocked(&self, wait: &PendingWait) -> Wait {
        let (duration, owner) = (clock::now().saturating_sub(wait.start), self.current_owner(wait));
        Wait { class: Object::default(), duration, owner, address: wait.address }
    }

    /// A virtual thread that has left its carrier cannot be found as a monitor's first owner, but may have been before.
    fn current_owner(&self, wait: &PendingWait) -> LockOwner {
        let Some((monitor, monitors)) = wait.monitor.zip(self.monitors.as_ref()) else {
            return wait.latest.owner;
        };
        let unchanged = || monitors.has_first_owner(&self.memory, monitor).then_some(wait.owner);
        self.owner_of_monitor(monitor, None).or_else(unchanged).unwrap_or_default()
    }

    /// Returns the current holder of each wait's lock, where that is known, and how long the wait has lasted.
    ///
    /// A release of a `java.util.concurrent` lock wakes the first waiter, which then takes the lock or parks again. So
    /// the latest thread to end or begin a wait has seen the current owner.
    pub fn holders(&self) -> Vec<(LockOwner, Duration)> {
        let mut latest = HashMap::<u64, SeenOwner>::default();
        for shard in &self.shards {
            let Shard { waits, handovers, .. } = &mut *lock(shard);
            let parks =
                waits.values().filter(|wait| wait.monitor.is_none() && wait.owner != LockOwner::Unknown);
            for (address, seen) in parks.map(|wait| (wait.address, wait.latest)).chain(handovers.drain(..)) {
                let known = latest.entry(address).or_insert(seen);
                *known = if seen.time > known.time { seen } else { *known };
            }
        }
        let (mut waits, now) = (Vec::new(), clock::now());
        for shard in &self.shards {
            for wait in lock(shard).waits.values_mut() {
                let newer = latest.get(&wait.address).filter(|seen| seen.time > wait.latest.time);
                wait.latest = *newer.filter(|_| wait.owner != LockOwner::Unknown).unwrap_or(&wait.latest);
                waits.push((wait.monitor, wait.latest.owner, now.saturating_sub(wait.start)));
            }
        }
        // Finding a monitor's owner may search all threads, so it is done once, and with no lock held.
        let mut owners = HashMap::default();
        let holder = |(monitor, owner, waited): (Option<u64>, _, _)| match monitor {
            Some(monitor) => Some((
                (*owners.entry(monitor).or_insert_with(|| self.owner_of_monitor(monitor, None)))?,
                waited,
            )),
            None => (owner != LockOwner::Unknown).then_some((owner, waited)),
        };
        waits.into_iter().filter_map(holder).collect()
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
