//! Polls three counters of the time in which threads could not run, so that slow calls can be charged with it.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jvmprof_jvm::hotspot::PerfData;
use jvmprof_model::{Stall, StallKind};
use jvmprof_sampler::clock;
use jvmprof_sampler::memory::{GuardedMemory, Memory};
use jvmprof_sampler::threads::{ThreadKey, Tid};

use crate::engines::procfs;
use crate::sync::lock;
use crate::vm::Vm;

/// Less than this between two readings is not recorded.
const MIN_LENGTH: Duration = Duration::from_millis(1);
/// At most this many stalls are queued between two flushes; the time of later ones stays unexplained.
const MAX_QUEUED: usize = 10_000;

/// The stalls that the collector has yet to take, each with the start of its window.
pub(super) type StallQueue = Arc<Mutex<Vec<(Duration, ThreadKey, Stall)>>>;

/// The last value of a counter, and when it was last known to hold.
#[derive(Clone, Copy, Default)]
pub(super) struct Reading(Option<(Duration, Duration)>);

impl Reading {
    /// A counter rises when a stall ends, so the stall began at most its own length before the previous reading.
    ///
    /// `now` was taken before `value` was read. The polling thread may have stalled in between, so the window ends later.
    fn advance(&mut self, kind: StallKind, value: Duration, now: Duration) -> Option<(Duration, Stall)> {
        let (before, read_at) = self.0.replace((value, now))?;
        let length = value.saturating_sub(before);
        let start = read_at.saturating_sub(length);
        (length >= MIN_LENGTH).then(|| (start, Stall { kind, window: clock::now() - start, length }))
    }
}

/// Parses `cpu.stat` of either version of cgroups. A cgroup without a CPU limit has had no periods.
fn throttled_time(stat: &str) -> Option<Duration> {
    let field =
        |name: &str| stat.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok());
    field("nr_periods ").filter(|&periods| periods > 0)?;
    field("throttled_usec ").map(Duration::from_micros).or(field("throttled_time ").map(Duration::from_nanos))
}

fn read_throttled_time(file: &PathBuf) -> Option<Duration> {
    let mut buffer = [0; 1024];
    let len = File::open(file).ok()?.read(&mut buffer).ok()?;
    throttled_time(str::from_utf8(&buffer[..len]).ok()?)
}

/// The `cpu.stat` of the innermost cgroup of this process that has a CPU limit.
fn find_limited_cgroup() -> Option<PathBuf> {
    let cgroups = fs::read_to_string("/proc/self/cgroup").ok()?;
    cgroups.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        (controllers.is_empty() || controllers.split(',').any(|name| name == "cpu")).then_some(())?;
        let mount = PathBuf::from("/sys/fs/cgroup").join(controllers);
        let file_of = |cgroup| mount.join(cgroup).join("cpu.stat");
        PathBuf::from(path).ancestors().map(file_of).find(|file| read_throttled_time(file).is_some())
    })
}

pub(super) struct StallPoller {
    queue: StallQueue,
    memory: GuardedMemory,
    /// The address of the JVM's counter of the time at safepoints, in nanoseconds.
    safepoint_time: Option<u64>,
    cpu_stat: Option<PathBuf>,
    safepoints: Reading,
    throttling: Reading,
}

impl StallPoller {
    pub fn new(queue: StallQueue, memory: GuardedMemory) -> Self {
        let find = |vm: &Vm| PerfData::of(&vm.hotspot).address(&memory, "sun.rt.safepointTime");
        let (safepoints, throttling) = Default::default();
        let (safepoint_time, cpu_stat) = (Vm::get().and_then(find), find_limited_cgroup());
        Self { queue, memory, safepoint_time, cpu_stat, safepoints, throttling }
    }

    fn push(&self, thread: ThreadKey, stall: Option<(Duration, Stall)>) {
        if let Some((start, stall)) = stall {
            let mut queue = lock(&self.queue);
            if queue.len() < MAX_QUEUED {
                queue.push((start, thread, stall));
            }
        }
    }

    /// Polls the stalls of the whole process, which are recorded under the calling thread.
    pub fn poll_process(&mut self, own_key: impl Fn(Tid) -> ThreadKey, now: Duration) {
        let paused = self.safepoint_time.and_then(|address| self.memory.word(address));
        let throttled = self.cpu_stat.as_ref().and_then(read_throttled_time);
        let stalls = [
            paused.and_then(|nanos| {
                self.safepoints.advance(StallKind::Safepoint, Duration::from_nanos(nanos), now)
            }),
            throttled.and_then(|time| self.throttling.advance(StallKind::Throttling, time, now)),
        ];
        stalls.into_iter().flatten().for_each(|stall| self.push(own_key(Tid::current()), Some(stall)));
    }

    /// A thread's counter changes only when it gets a processor, so it is read again only if the thread `has_run`.
    pub fn poll_thread(&self, thread: ThreadKey, reading: &mut Reading, has_run: bool, now: Duration) {
        if let Some((_, read_at)) = reading.0.as_mut().filter(|_| !has_run) {
            *read_at = now;
            return;
        }
        let delay = procfs::run_queue_delay(thread.tid);
        // Without the file, the delay stays 0 and a sleeping thread costs no further attempt.
        self.push(
            thread,
            reading.advance(
                StallKind::RunQueue,
                delay.or(reading.0.map(|(last, _)| last)).unwrap_or_default(),
                now,
            ),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_between_the_tick_and_the_reading_lies_within_its_window() {
        let (mut reading, tick) = (Reading::default(), clock::now());
        reading.advance(StallKind::Throttling, Duration::ZERO, tick);
        std::thread::sleep(MIN_LENGTH);
        let (start, stall) = reading.advance(StallKind::Throttling, MIN_LENGTH, tick).expect("a stall");
        assert!(start <= tick && start + stall.window >= tick + MIN_LENGTH);
    }

    #[test]
    fn both_versions_of_cpu_stat_are_read_and_a_cgroup_without_a_limit_is_not() {
        let version_1 = "nr_periods 7\nnr_throttled 2\nthrottled_time 5000000\n";
        let version_2 = "usage_usec 9\nnr_periods 7\nnr_throttled 2\nthrottled_usec 5000\nnr_bursts 0\n";
        let limited = Some(Duration::from_millis(5));
        assert_eq!([version_1, version_2].map(throttled_time), [limited, limited]);
        assert_eq!(["usage_usec 9\n", "nr_periods 0\nthrottled_usec 0\n"].map(throttled_time), [None, None]);
    }
}
