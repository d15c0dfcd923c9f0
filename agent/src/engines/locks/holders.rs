//! Samples the threads that hold the locks for which others wait. A sample weighs the time that those others lose.
//!
//! The sampler thread is parked while no lock with a known owner is contended. It takes a holder's stack as the wall
//! clock does: it walks a sleeping thread itself, and signals a running one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use foldhash::HashMap;
use jvmprof_sampler::clock::{self, nanos};
use jvmprof_sampler::memory::GuardedMemory;
use jvmprof_sampler::payload::{LockOwner, Payload, SampleKind};
use jvmprof_sampler::record::SampleHeader;
use jvmprof_sampler::remote_walker::RemoteWalker;
use jvmprof_sampler::signal;

use crate::context::RunContext;
use crate::engines::procfs::{self, ThreadState};
use crate::spawn::spawn;
use crate::sync::catch_panic;
use crate::virtual_threads::WalkedStack;

pub const INTERVAL: Duration = Duration::from_millis(10);
/// A shorter wait is likely to end before the holder has handled its signal, so it gets no sample of its holder.
const MIN_WAIT: Duration = Duration::from_millis(1);
/// A thread is sampled only within this time of being read as a lock's owner, since it may have released the lock.
const MAX_AGE_OF_OWNER: Duration = Duration::from_millis(5);
/// The sampler thread parks when it has found no holder for this long.
const LINGER: Duration = Duration::from_millis(200);

/// How waiters and the engine reach the sampler thread.
#[derive(Default)]
pub struct HolderSampler {
    thread: OnceLock<Thread>,
    is_parked: AtomicBool,
    is_stopped: AtomicBool,
}

impl HolderSampler {
    /// `holders` returns the holder of each pending wait that has one, and how long that wait has lasted.
    pub fn start(
        self: &Arc<Self>,
        run: &Arc<RunContext>,
        memory: GuardedMemory,
        signal: i32,
        holders: impl Fn() -> Vec<(LockOwner, Duration)> + Send + 'static,
    ) -> Result<()> {
        let (this, run) = (self.clone(), run.clone());
        let work = move || {
            this.thread.get_or_init(thread::current);
            catch_panic(|| this.sample_until_stopped(&run, memory, signal, holders));
        };
        spawn("jvmprof-locks", work).context("cannot start the thread that samples the holders of locks")
    }

    /// Call this after a wait for a lock with a known owner has become pending.
    pub fn wake(&self) {
        if self.is_parked.load(Ordering::SeqCst) && self.is_parked.swap(false, Ordering::SeqCst) {
            self.thread.get().map(Thread::unpark);
        }
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        self.wake();
    }

    fn sample_until_stopped(
        &self,
        run: &RunContext,
        memory: GuardedMemory,
        signal: i32,
        holders: impl Fn() -> Vec<(LockOwner, Duration)>,
    ) {
        let is_stopped = || self.is_stopped.load(Ordering::SeqCst);
        while !is_stopped() {
            self.is_parked.store(true, Ordering::SeqCst);
            if holders().is_empty() && !is_stopped() {
                thread::park();
            }
            self.is_parked.store(false, Ordering::SeqCst);
            // Each tick falls at a random time within its interval, and weighs all intervals that have begun since the last.
            let (mut covered, mut last_found) = (Instant::now(), Instant::now());
            while last_found.elapsed() < LINGER {
                let due = covered + INTERVAL.mul_f64(fastrand::f64());
                thread::sleep(due.saturating_duration_since(Instant::now()));
                if is_stopped() {
                    return;
                }
                let period = INTERVAL * (1 + (nanos(covered.elapsed()) / nanos(INTERVAL)) as u32);
                covered += period;
                let (mut weights, read_at) = (HashMap::<_, u64>::default(), Instant::now());
                for (holder, waited) in holders() {
                    last_found = Instant::now();
                    if waited >= MIN_WAIT && run.session.gate.is_open() {
                        *weights.entry(holder).or_default() += nanos(period.min(waited + INTERVAL));
                    }
                }
                for (holder, weight) in weights {
                    if sample(run, memory, signal, holder, weight, read_at).is_none() {
                        run.session.count_dropped(SampleKind::LockHolder, 1);
                    }
                }
            }
        }
    }
}

/// Fails if the holder is a virtual thread, has ended or blocks the signal, or if the ring buffers have no room. It also
/// fails if this thread has been held up since `read_at`, because the holder may have released the lock meanwhile.
fn sample(
    run: &RunContext,
    memory: GuardedMemory,
    signal: i32,
    holder: LockOwner,
    weight: u64,
    read_at: Instant,
) -> Option<()> {
    let key = run.threads.key_of(holder)?;
    let (slot, cpu) = (run.session.threads.get(key.tid)?, clock::thread_cpu(key.tid)?);
    let state = procfs::state(key.tid)?;
    (read_at.elapsed() < MAX_AGE_OF_OWNER).then_some(())?;
    if let ThreadState::Asleep { pc, sp } = state {
        let mut walker = RemoteWalker::borrow_from_handlers(&run.session, memory)?;
        let walked = walker.walk_blocked(slot, pc, sp).map(WalkedStack::of)?;
        if clock::thread_cpu(key.tid) == Some(cpu) {
            let payload = Payload::Plain(SampleKind::LockHolder);
            let header = SampleHeader { time: clock::now(), thread: key, weight, count: 1, payload };
            return walker.write(&header, walked.body()).then_some(());
        }
    }
    let is_pending = slot.holder_weight.fetch_add(weight, Ordering::Relaxed) > 0;
    if is_pending && procfs::blocks_signal(key.tid, signal) {
        slot.holder_weight.store(0, Ordering::Relaxed);
        return None;
    }
    signal::send(std::process::id(), key.tid, signal);
    Some(())
}
