//! Records the waits that are still under way when a run stops, so that a deadlock shows.
//!
//! A thread removes its wait from the table before it returns to Java code, and a closed table takes no new wait. So if
//! a wait is still in the table after a walk, the stack did not change during that walk.

use std::time::Duration;

use anyhow::{Context, Result};
use jni::JNIEnv;
use jvmprof_collector::Collector;
use jvmprof_sampler::payload::{Payload, SampleKind};
use jvmprof_sampler::record::SampleHeader;
use jvmprof_sampler::remote_walker::RemoteWalker;
use jvmprof_sampler::threads::ThreadKey;

use super::blocked::MIN_BLOCKED;
use super::waits::{WaitKind, Waits};
use crate::context::RunContext;
use crate::support::Structures;
use crate::sync::wait_until;
use crate::virtual_threads::{Containers, NO_CARRIER, StackChunkReader, WalkedStack};

/// With more virtual threads than this, a random subset is walked.
const MAX_VIRTUAL_THREADS: usize = 4096;
/// How long to wait for a shard while signal handlers hold all of them.
const SHARD_TIMEOUT: Duration = Duration::from_millis(100);

/// Records the waits with their time so far. Those that cannot be walked count as dropped.
pub fn record_all(waits: &Waits, run: &RunContext, collector: &mut Collector) {
    let (waiting, mut walker) = (waits.close(), None);
    if !waiting.is_empty() && !waits.vm.support.lacks(Structures::Stacks) {
        wait_until(SHARD_TIMEOUT, Duration::from_millis(1), || {
            walker = RemoteWalker::borrow_from_handlers(&run.session, waits.memory);
            walker.is_some()
        });
    }
    if let Some(walker) = walker {
        let mut recorder = Recorder { waits, run, collector, walker };
        let mut has_virtual_threads = false;
        for thread in waiting {
            match recorder.walk_platform(thread) {
                Some((key, walked)) => _ = recorder.write(thread, key, &walked),
                None => has_virtual_threads = true,
            }
        }
        if has_virtual_threads
            && let Some(Err(error)) = waits.vm.with_attached(|env| recorder.record_virtual(env))
        {
            run.warnings.push(format!(
                "the lock waits that virtual threads had not finished count as dropped: {error:#}"
            ));
        }
    }
    run.session.count_dropped(SampleKind::Lock, waits.clear() as u32);
}

struct Recorder<'a> {
    waits: &'a Waits,
    run: &'a RunContext,
    collector: &'a mut Collector,
    walker: RemoteWalker<'a>,
}

impl Recorder<'_> {
    /// Repeats `attempt` once if the ring had no room for what it writes.
    fn with_room<T>(&mut self, mut attempt: impl FnMut(&mut RemoteWalker) -> Option<T>) -> Option<T> {
        attempt(&mut self.walker).or_else(|| {
            self.collector.drain(&self.run.session);
            attempt(&mut self.walker)
        })
    }

    /// Returns `None` unless `thread` is a platform thread.
    fn walk_platform(&mut self, thread: u64) -> Option<(ThreadKey, WalkedStack)> {
        let (key, slot) = self.run.threads.find_java_thread(thread)?;
        Some((key, self.with_room(|walker| walker.walk_java(slot).map(WalkedStack::of))?))
    }

    fn record_virtual(&mut self, env: &mut JNIEnv) -> Result<()> {
        let vm = self.waits.vm;
        if vm.virtual_threads_in_use().is_none() {
            return Ok(());
        }
        let (stacks, id) =
            (StackChunkReader::find(vm, env)?, vm.live().context("the JVM has not started")?.thread_id);
        Containers::find(vm, env)?.draw(env, MAX_VIRTUAL_THREADS, |env, object, _| {
            let thread = id.get(env, object);
            match self.waits.kind_of(thread) {
                None => return,
                // JDK 27 does not always report the end of a virtual thread's wait for a class's initialisation
                // lock, so the thread may have moved on long ago.
                Some(WaitKind::Monitor) if !vm.jvmti.is_blocked_on_monitor(object) => return,
                Some(_) => {}
            }
            let mut carrier = || stacks.carrier(env, object).map(|carrier| id.get(env, &carrier));
            // A thread that is not pinned may leave its carrier during the walk.
            if let Some(before) = carrier()
                && let Some((key, walked)) = self.walk_platform(before)
                && carrier() == Some(before)
            {
                self.write(thread, key, &walked);
                return;
            }
            let walk = |id, chunks: &[u64]| {
                self.with_room(|walker| walker.walk_frozen(id, chunks).map(WalkedStack::of))
            };
            if let Some(walked) = stacks.read(env, object, walk) {
                self.write(thread, NO_CARRIER, &walked);
            }
        })
    }

    fn write(&mut self, thread: u64, key: ThreadKey, walked: &WalkedStack) -> Option<()> {
        (!walked.body().user.is_empty()).then_some(())?;
        let wait = self.waits.take(thread)?;
        let ((payload, weight), blocked) = (self.waits.sample(&wait)?, self.waits.as_blocked(&wait));
        let header = SampleHeader { time: wait.start, thread: key, weight, count: 1, payload };
        let mut write = |header| {
            self.with_room(|walker| walked.write_with_class(walker, &header, &wait.class).then_some(()))
        };
        let is_written = write(header).is_some();
        if blocked.duration >= MIN_BLOCKED {
            write(SampleHeader { weight: 0, count: 0, payload: Payload::Blocked(blocked), ..header });
        }
        if !is_written {
            self.run.session.count_dropped(SampleKind::Lock, 1);
        }
        Some(())
    }
}
