//! Platform threads. One that runs gets a signal, and walks its own stack.
//!
//! One that sleeps never does, since a signal ends system calls early and makes some JDKs restart their
//! timeouts (JDK-8237858). We walk its stack from here, and repeat that sample until its CPU clock moves.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering;
use std::time::Duration;

use foldhash::HashMap;
use jvmprof_sampler::payload::Payload;
use jvmprof_sampler::record::{Body, Gap, Packed, RawFrame, SampleHeader};
use jvmprof_sampler::threads::{Slot, ThreadKey};
use jvmprof_sampler::{clock, signal};

use super::kernel::{self, State};
use super::ticker::{Out, Watcher};

/// A sleeping thread's samples are written together, about this often.
const BATCH: Duration = Duration::from_millis(400);
/// How often a thread that wakes while we walk it is tried again.
const ATTEMPTS: usize = 3;

struct Sleep {
    frames: Box<[Packed]>,
    mounted: Box<[u64]>,
    labels: Box<[u64]>,
    names_epoch: u64,
    /// The samples that are not written yet, and the times of the first and the last.
    count: u32,
    times: [Duration; 2],
}

struct Watched {
    key: ThreadKey,
    slot: &'static Slot,
    /// Its CPU time at the last look.
    cpu: Option<Duration>,
    sleep: Option<Sleep>,
}

pub(super) struct Threads {
    pid: u32,
    signal: i32,
    filter: Vec<RangeInclusive<u32>>,
    version: u64,
    watched: Vec<Watched>,
}

impl Threads {
    pub fn new(signal: i32, filter: Vec<RangeInclusive<u32>>) -> Self {
        Self { pid: std::process::id(), signal, filter, version: 0, watched: Vec::new() }
    }

    fn refresh(&mut self, out: &mut Out) {
        let Some(mut current) = out.run.threads.changed_since(&mut self.version) else { return };
        current.retain(|(key, _)| {
            self.filter.is_empty() || self.filter.iter().any(|range| range.contains(&key.tid.0))
        });
        let mut earlier: HashMap<_, _> =
            self.watched.drain(..).map(|watched| (watched.key, watched)).collect();
        let watch =
            |(key, slot)| earlier.remove(&key).unwrap_or(Watched { key, slot, cpu: None, sleep: None });
        self.watched.extend(current.into_iter().map(watch));
        earlier.values_mut().for_each(|ended| ended.flush(out));
    }
}

impl Watcher for Threads {
    const REST: u32 = 1;

    fn look(&mut self, out: &mut Out, ticks: u32) {
        self.refresh(out);
        let now = clock::now();
        for watched in &mut self.watched {
            watched.look(out, ticks, now, self.pid, self.signal);
        }
    }

    fn flush(&mut self, out: &mut Out) {
        self.watched.iter_mut().for_each(|watched| watched.flush(out));
    }
}

impl Watched {
    fn header(&self, out: &Out, is_running: bool, count: u32, [first, last]: [Duration; 2]) -> SampleHeader {
        let payload = Payload::Wall { is_running, is_of_subset: false, span: last - first };
        SampleHeader { time: first, thread: self.key, weight: out.run.session.wall_interval, count, payload }
    }

    fn flush(&mut self, out: &mut Out) {
        if let Some(sleep) = self.sleep.as_ref().filter(|sleep| sleep.count > 0) {
            let body = Body {
                mounted: &sleep.mounted,
                labels: &sleep.labels,
                user: &sleep.frames,
                ..Body::default()
            };
            out.write(&self.header(out, false, sleep.count, sleep.times), body);
        }
        self.sleep.iter_mut().for_each(|sleep| sleep.count = 0);
    }

    fn look(&mut self, out: &mut Out, ticks: u32, now: Duration, pid: u32, signal: i32) -> Option<()> {
        let (tid, cpu) = (self.key.tid, clock::thread_cpu(self.key.tid)?);
        let earlier = self.cpu.replace(cpu);
        let has_run = earlier != Some(cpu);
        if let Some(sleep) =
            self.sleep.as_mut().filter(|sleep| !has_run && sleep.names_epoch == out.observer.names_epoch())
        {
            sleep.times = [if sleep.count == 0 { now } else { sleep.times[0] }, now];
            sleep.count = sleep.count.saturating_add(ticks);
            return (now - sleep.times[0] >= BATCH).then(|| self.flush(out));
        }
        self.flush(out);
        self.sleep = None;
        if has_run && self.slot.wall_due.load(Ordering::Relaxed) > 0 && kernel::blocks(tid, signal) {
            let count @ 1.. = self.slot.wall_due.swap(0, Ordering::Relaxed) else { return None };
            let label = Body { user: &[RawFrame::Gap(Gap::SignalBlocked).pack()], ..Body::default() };
            out.write(&self.header(out, true, count, [now; 2]), label);
        }

        // A thread that we see for the first time was not there for the ticks that we have missed.
        let ticks = if earlier.is_some() { ticks } else { 1 };
        for _ in 0..ATTEMPTS {
            let cpu = clock::thread_cpu(tid)?;
            if self.cpu.replace(cpu) != Some(cpu) {
                break;
            }
            let State::Asleep { pc, sp } = kernel::state(tid)? else { break };
            let names_epoch = out.observer.names_epoch();
            let (frames, mounted, labels) = out.with_room(ticks, |observer| {
                observer
                    .walk_asleep(self.slot, pc, sp)
                    .map(|body| (body.user.into(), body.mounted.into(), body.labels.into()))
            })?;
            self.cpu = clock::thread_cpu(tid);
            if self.cpu == Some(cpu) {
                self.sleep =
                    Some(Sleep { frames, mounted, labels, names_epoch, count: ticks, times: [now; 2] });
                // The first sample goes out at once, so that the thread is named while it lives.
                return earlier.is_none().then(|| self.flush(out));
            }
        }
        self.slot.wall_due.fetch_add(ticks, Ordering::Relaxed);
        signal::send(pid, tid, signal);
        Some(())
    }
}
