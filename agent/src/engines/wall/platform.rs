//! Wall-clock samples of platform threads. A running thread gets a signal, and walks its own stack.
//!
//! A sleeping thread never gets a signal, since that ends system calls early and makes some JDKs restart their timeouts
//! (JDK-8237858). The sampler thread walks its stack instead, and repeats that sample until the sleeping thread's CPU
//! clock moves.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering;
use std::time::Duration;

use foldhash::HashMap;
use jvmprof_sampler::payload::Payload;
use jvmprof_sampler::record::{Gap, PackedFrame, RawFrame, SampleBody, SampleHeader};
use jvmprof_sampler::threads::{ThreadKey, ThreadSlot};
use jvmprof_sampler::{clock, last_sample, signal};

use super::sampler_thread::{PeriodicSampler, SampleWriter};
use super::stalls::{Reading, StallPoller, StallQueue};
use super::thread_filter;
use crate::engines::procfs::{self, ThreadState};
use crate::engines::{async_profiler_spans, spans};
use crate::process;
use crate::vm::Vm;

/// A sleeping thread's samples are written together, about this often.
const BATCH_PERIOD: Duration = Duration::from_millis(400);
/// The number of walks to try when a thread keeps waking during them.
const MAX_ATTEMPTS: usize = 3;

struct SleepBatch {
    frames: Box<[PackedFrame]>,
    mounted: Box<[u64]>,
    labels: Box<[u64]>,
    definition_epoch: u64,
    /// The walk has no Java frames if this was 0. The JVM's first threads go to sleep before the agent learns it.
    java_thread: u64,
    /// The number of samples that are not written yet. `times` has the times of the first and the last.
    count: u32,
    times: [Duration; 2],
}

struct SampledThread {
    key: ThreadKey,
    slot: &'static ThreadSlot,
    /// The thread's CPU time at the last tick.
    cpu: Option<Duration>,
    sleep: Option<SleepBatch>,
    run_queue_delay: Reading,
}

pub(super) struct PlatformSampler {
    pid: u32,
    signal: i32,
    filter: Option<Vec<RangeInclusive<u32>>>,
    version: u64,
    sampled: Vec<SampledThread>,
    has_traced_methods: bool,
    stall_queue: StallQueue,
    /// Stalls are polled from the time that the run has any operation.
    stalls: Option<StallPoller>,
}

impl PlatformSampler {
    pub fn new(
        signal: i32,
        filter: Option<Vec<RangeInclusive<u32>>>,
        has_traced_methods: bool,
        stall_queue: StallQueue,
    ) -> Self {
        Self {
            pid: std::process::id(),
            signal,
            filter,
            version: 0,
            sampled: Vec::new(),
            has_traced_methods,
            stall_queue,
            stalls: None,
        }
    }

    fn poll_process_stalls(&mut self, writer: &SampleWriter, now: Duration) {
        let has_operations =
            self.has_traced_methods || spans::are_in_use() || async_profiler_spans::are_in_use();
        if self.stalls.is_none() && has_operations && Vm::get().and_then(Vm::live).is_some() {
            let memory = process::guarded_memory().ok();
            self.stalls = memory.map(|memory| StallPoller::new(self.stall_queue.clone(), memory));
        }
        if let Some(stalls) = &mut self.stalls {
            stalls.poll_process(|tid| writer.run.session.threads.key(tid), now);
        }
    }

    fn refresh(&mut self, writer: &mut SampleWriter) {
        let Some(current) = writer.run.threads.changed_since(&mut self.version) else { return };
        let mut earlier: HashMap<_, _> =
            self.sampled.drain(..).map(|sampled| (sampled.key, sampled)).collect();
        let track = |(key, slot)| {
            earlier.remove(&key).unwrap_or(SampledThread {
                key,
                slot,
                cpu: None,
                sleep: None,
                run_queue_delay: Reading::default(),
            })
        };
        self.sampled.extend(current.into_iter().map(track));
        earlier.values_mut().for_each(|ended| ended.flush(writer));
    }
}

impl PeriodicSampler for PlatformSampler {
    const BACKOFF_FACTOR: u32 = 1;

    fn sample(&mut self, writer: &mut SampleWriter, ticks: u32) {
        self.refresh(writer);
        let now = clock::now();
        self.poll_process_stalls(writer, now);
        for sampled in &mut self.sampled {
            if self
                .filter
                .as_ref()
                .is_none_or(|ids| thread_filter::covers(ids, sampled.key.tid, sampled.slot))
            {
                last_sample::note(sampled.key.tid, now);
                let cpu = sampled.cpu;
                sampled.sample(writer, ticks, now, self.pid, self.signal);
                if let Some(stalls) = &self.stalls {
                    stalls.poll_thread(sampled.key, &mut sampled.run_queue_delay, sampled.cpu != cpu, now);
                }
            } else {
                sampled.flush(writer);
            }
        }
    }

    fn flush(&mut self, writer: &mut SampleWriter) {
        self.sampled.iter_mut().for_each(|sampled| sampled.flush(writer));
    }
}

impl SampledThread {
    fn header(
        &self,
        writer: &SampleWriter,
        is_running: bool,
        count: u32,
        [first, last]: [Duration; 2],
    ) -> SampleHeader {
        let payload = Payload::Wall { is_running, is_of_subset: false, span: last - first };
        SampleHeader {
            time: first,
            thread: self.key,
            weight: writer.run.session.wall_interval,
            count,
            payload,
        }
    }

    fn flush(&mut self, writer: &mut SampleWriter) {
        if let Some(sleep) = self.sleep.as_ref().filter(|sleep| sleep.count > 0) {
            let body = SampleBody {
                mounted: &sleep.mounted,
                labels: &sleep.labels,
                user: &sleep.frames,
                ..SampleBody::default()
            };
            writer.write(&self.header(writer, false, sleep.count, sleep.times), body);
        }
        self.sleep.iter_mut().for_each(|sleep| sleep.count = 0);
    }

    fn sample(
        &mut self,
        writer: &mut SampleWriter,
        ticks: u32,
        now: Duration,
        pid: u32,
        signal: i32,
    ) -> Option<()> {
        let (tid, cpu) = (self.key.tid, clock::thread_cpu(self.key.tid)?);
        let earlier = self.cpu.replace(cpu);
        let has_run = earlier != Some(cpu);
        let java_thread = self.slot.java_thread.load(Ordering::Relaxed);
        if let Some(sleep) = self.sleep.as_mut().filter(|sleep| {
            !has_run
                && (sleep.definition_epoch, sleep.java_thread)
                    == (writer.walker.definition_epoch(), java_thread)
        }) {
            sleep.times = [if sleep.count == 0 { now } else { sleep.times[0] }, now];
            sleep.count = sleep.count.saturating_add(ticks);
            return (now - sleep.times[0] >= BATCH_PERIOD).then(|| self.flush(writer));
        }
        self.flush(writer);
        self.sleep = None;
        if has_run && self.slot.wall_due.load(Ordering::Relaxed) > 0 && procfs::blocks_signal(tid, signal) {
            let count @ 1.. = self.slot.wall_due.swap(0, Ordering::Relaxed) else { return None };
            let label =
                SampleBody { user: &[RawFrame::Gap(Gap::SignalBlocked).pack()], ..SampleBody::default() };
            writer.write(&self.header(writer, true, count, [now; 2]), label);
        }

        // A thread that is seen for the first time gets no samples for missed ticks, as it may not have existed then.
        let ticks = if earlier.is_some() { ticks } else { 1 };
        for _ in 0..MAX_ATTEMPTS {
            let cpu = clock::thread_cpu(tid)?;
            if self.cpu.replace(cpu) != Some(cpu) {
                break;
            }
            let ThreadState::Asleep { pc, sp } = procfs::state(tid)? else { break };
            let definition_epoch = writer.walker.definition_epoch();
            let (frames, mounted, labels) = writer.with_room(ticks, |walker| {
                walker
                    .walk_blocked(self.slot, pc, sp)
                    .map(|body| (body.user.into(), body.mounted.into(), body.labels.into()))
            })?;
            self.cpu = clock::thread_cpu(tid);
            if self.cpu == Some(cpu) {
                self.sleep = Some(SleepBatch {
                    frames,
                    mounted,
                    labels,
                    definition_epoch,
                    java_thread,
                    count: ticks,
                    times: [now; 2],
                });
                // The first sample goes out at once, so that the thread is named while it lives.
                return earlier.is_none().then(|| self.flush(writer));
            }
        }
        self.slot.wall_due.fetch_add(ticks, Ordering::Relaxed);
        signal::send(pid, tid, signal);
        Some(())
    }
}
