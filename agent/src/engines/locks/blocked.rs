//! Scans the platform threads for those that have long been waiting for another thread's lock. A scan also finds the
//! waits that are older than the run, such as those of a deadlock.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashMap;
use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_collector::Collector;
use jvmprof_jvm::hotspot::Monitors;
use jvmprof_options::Options;
use jvmprof_sampler::clock;
use jvmprof_sampler::memory::GuardedMemory;
use jvmprof_sampler::payload::{LockOwner, Object, Payload, Wait};
use jvmprof_sampler::record::SampleHeader;
use jvmprof_sampler::remote_walker::RemoteWalker;

use super::park_fields::ParkFields;
use crate::context::{Engine, FlushReason, RunContext};
use crate::process;
use crate::support::Structures;
use crate::sync::lock;
use crate::virtual_threads::WalkedStack;
use crate::vm::Vm;

/// A thread counts as blocked once it has waited for this long.
pub const MIN_BLOCKED: Duration = Duration::from_millis(200);
const SCAN_PERIOD: Duration = Duration::from_secs(1);
/// The pause after a scan is at least this many times the CPU time that the scan took.
const BACKOFF_FACTOR: u32 = 1000;
/// A thread that has used more CPU time than this between two scans has not stayed in one wait.
const MAX_CPU_OF_WAITER: Duration = Duration::from_millis(1);
/// A snapshot has at most this many threads. Lock owners come first, since every thread of a deadlock is one.
const MAX_REPORTED: usize = 100;

/// A thread's wait, as one scan has found it.
#[derive(PartialEq)]
struct FoundWait {
    owner: LockOwner,
    /// The class of a `java.util.concurrent` lock. It is empty for a monitor, whose object cannot be read.
    class: Vec<u8>,
}

struct Waiter {
    wait: FoundWait,
    since: Duration,
    cpu: Duration,
}

#[derive(Default)]
struct ScanState {
    next_scan: Option<Instant>,
    /// The key is the thread's `Thread.getId()`.
    waiters: HashMap<u64, Waiter>,
    /// Whether the last snapshot had any thread, so that an empty one must replace it.
    has_reported: bool,
}

struct BlockedThreads {
    vm: &'static Vm,
    memory: GuardedMemory,
    state: Mutex<ScanState>,
}

pub fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    if options.events.lock.or(options.events.wall).is_none() {
        return Ok(None);
    }
    Ok(Some(Arc::new(BlockedThreads { vm, memory: process::guarded_memory()?, state: Mutex::default() })))
}

/// Returns the waits by thread id, and the CPU time that finding them took.
fn find_waits(vm: &Vm, env: &mut JNIEnv, memory: GuardedMemory) -> Option<(Vec<(u64, FoundWait)>, Duration)> {
    let own_cpu = || clock::thread_cpu(jvmprof_sampler::threads::Tid::current()).unwrap_or_default();
    let (start, live) = (own_cpu(), vm.live()?);
    let (monitors, parks) = (Monitors::of(&vm.hotspot).ok(), ParkFields::find(vm, env)?);
    let wait_of = |env: &mut JNIEnv, thread: &JObject| {
        if vm.jvmti.is_blocked_on_monitor(thread) {
            let monitor = monitors.as_ref()?.pending(&memory, live.java_thread.get(env, thread))?;
            let owner = monitors.as_ref()?.owner(&vm.hotspot, &memory, monitor, None)?;
            return Some(FoundWait { owner, class: Vec::new() });
        }
        let blocker = parks.blocker(env, thread)?;
        let (owner, class) = (parks.owner(env, &blocker)?, env.get_object_class(&blocker).ok()?);
        Some(FoundWait { owner, class: vm.jvmti.with_class_name(&class, <[u8]>::to_vec)? })
    };
    let mut waits = Vec::new();
    for thread in vm.jvmti.all_threads(env).ok()? {
        let wait = env.with_local_frame(8, |env| jni::errors::Result::Ok(wait_of(env, &thread))).ok()?;
        waits.extend(wait.map(|wait| (live.thread_id.get(env, &thread), wait)));
    }
    Some((waits, own_cpu().saturating_sub(start)))
}

impl BlockedThreads {
    fn scan(&self, run: &RunContext, collector: &mut Collector, state: &mut ScanState) -> Option<()> {
        let memory = self.memory;
        state.next_scan = Some(Instant::now() + SCAN_PERIOD);
        let (waits, cost) = run.jvm_proxy.call(move |vm, env| find_waits(vm, env, memory))??;
        state.next_scan = Some(Instant::now() + SCAN_PERIOD.max(cost * BACKOFF_FACTOR));
        let (now, earlier) = (clock::now(), std::mem::take(&mut state.waiters));
        for (id, wait) in waits {
            let cpu = run.threads.find_java_thread(id).and_then(|(key, _)| clock::thread_cpu(key.tid));
            let Some(cpu) = cpu else { continue };
            let is_same = |last: &&Waiter| last.wait == wait && cpu < last.cpu + MAX_CPU_OF_WAITER;
            let since = earlier.get(&id).filter(is_same).map_or(now, |last| last.since);
            state.waiters.insert(id, Waiter { wait, since, cpu });
        }
        let mut blocked: Vec<_> =
            state.waiters.iter().filter(|(_, it)| now - it.since >= MIN_BLOCKED).collect();
        if !std::mem::replace(&mut state.has_reported, !blocked.is_empty()) && blocked.is_empty() {
            return Some(());
        }
        let owners: foldhash::HashSet<_> =
            blocked.iter().filter_map(|(_, waiter)| run.threads.key_of(waiter.wait.owner)).collect();
        blocked.sort_by_cached_key(|&(&id, waiter)| {
            (
                !run.threads.find_java_thread(id).is_some_and(|(key, _)| owners.contains(&key)),
                waiter.since,
                id,
            )
        });
        collector.begin_blocked_threads();
        for (&id, waiter) in blocked.into_iter().take(MAX_REPORTED) {
            self.write(run, id, waiter, now);
            collector.drain(&run.session);
        }
        Some(())
    }

    fn write(&self, run: &RunContext, id: u64, waiter: &Waiter, now: Duration) -> Option<bool> {
        let (key, slot) = run.threads.find_java_thread(id)?;
        let mut walker = RemoteWalker::borrow_from_handlers(&run.session, self.memory)?;
        let walked = walker.walk_java(slot).map(WalkedStack::of)?;
        let FoundWait { owner, ref class } = waiter.wait;
        let wait = Wait { class: Object::default(), duration: now - waiter.since, owner, address: 0 };
        let header = SampleHeader {
            time: waiter.since,
            thread: key,
            weight: 0,
            count: 0,
            payload: Payload::Blocked(wait),
        };
        Some(walked.write_with_class(&walker, &header, class))
    }

    fn can_walk(&self) -> bool {
        !self.vm.support.lacks(Structures::Stacks)
    }
}

impl Engine for BlockedThreads {
    fn flush(&self, run: &RunContext, collector: &mut Collector, reason: FlushReason) {
        let mut state = lock(&self.state);
        let is_due = match reason {
            FlushReason::Poll => state.next_scan.is_none_or(|next| next <= Instant::now()),
            FlushReason::Dump | FlushReason::Rotation => !state.waiters.is_empty(),
            FlushReason::Push | FlushReason::Stop => false,
        };
        if is_due && self.can_walk() {
            self.scan(run, collector, &mut state);
        }
    }

    fn finish_pending(&self, run: &RunContext, collector: &mut Collector) {
        self.flush(run, collector, FlushReason::Dump);
    }
}
