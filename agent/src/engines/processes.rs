//! Samples the CPU and memory usage of the machine's processes, which shows what the JVM has competed with.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use jvmprof_collector::Collector;
use jvmprof_model::ProcessSample;
use jvmprof_options::Options;
use jvmprof_sampler::arch::page_size;
use jvmprof_sampler::clock;
use nix::time::ClockId;

use crate::context::{Engine, FlushReason, RunContext};
use crate::spawn::spawn;
use crate::sync::lock;

/// A process is recorded if it uses this share of one processor, or of the machine's memory.
const MIN_SHARE: f32 = 0.05;
/// Of more processes than this, the busiest are recorded.
const MAX_PROCESSES: usize = 1000;
const MAX_COMMAND_LINE_BYTES: u64 = 2048;
/// `/proc` counts CPU time in hundredths of a second on every processor.
const TICK: Duration = Duration::from_millis(10);

#[derive(Default)]
struct Shared {
    /// The samples that the collector has yet to take, or `None` once the run has stopped.
    samples: Mutex<Option<Vec<ProcessSample>>>,
    stopped: Condvar,
}

struct Processes {
    interval: Duration,
    shared: Arc<Shared>,
}

pub(super) fn prepare(options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    Ok(options.process_interval.map(|interval| Arc::new(Processes { interval, shared: Arc::default() }) as _))
}

/// Parses `/proc/PID/stat`. The result's `started` counts from boot.
fn parse_stat(stat: &str) -> Option<ProcessSample> {
    let ((pid, _), (head, rest)) = (stat.split_once(' ')?, stat.rsplit_once(") ")?);
    let fields: Vec<_> = rest.split(' ').collect();
    // The manual numbers the fields from 1, and the state is the third.
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    let time = |number| Some(Duration::from_millis(field(number)?.saturating_mul(TICK.as_millis() as u64)));
    Some(ProcessSample {
        pid: pid.parse().ok()?,
        name: head.split_once('(')?.1.into(),
        state: rest.bytes().next()?,
        parent_pid: field(4)? as u32,
        minor_faults: field(10)?,
        major_faults: field(12)?,
        user_time: time(14)?,
        system_time: time(15)?,
        threads: field(20)? as u32,
        started: time(22)?,
        virtual_size: field(23)?,
        resident: field(24)?.saturating_mul(page_size() as u64),
        ..ProcessSample::default()
    })
}

fn read_text(path: String, limit: u64) -> String {
    let mut bytes = Vec::new();
    _ = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into()
}

/// The first number in the line of `text` that starts with `key`, or 0.
fn number_after(text: &str, key: &str) -> u64 {
    text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}

/// Adds what takes more files to read.
fn complete(process: ProcessSample, boot_time: Duration) -> ProcessSample {
    let read = |name: &str, limit| read_text(format!("/proc/{}/{name}", process.pid), limit);
    let (status, io) = (read("status", 1 << 16), read("io", 1 << 16));
    ProcessSample {
        command_line: read("cmdline", MAX_COMMAND_LINE_BYTES)
            .trim_end_matches('\0')
            .replace('\0', " ")
            .into(),
        uid: number_after(&status, "Uid:") as u32,
        started: boot_time + process.started,
        resident_parts: ["RssAnon:", "RssFile:", "RssShmem:"].map(|key| number_after(&status, key) << 10),
        bytes_read: number_after(&io, "read_bytes:"),
        bytes_written: number_after(&io, "write_bytes:"),
        ..process
    }
}

/// The CPU time of each process, by its pid and its start.
type CpuTimes = BTreeMap<(u32, Duration), Duration>;

/// Reads every process, and returns the busy or large ones. A process that is not in `earlier` has started since.
fn read_all(earlier: &CpuTimes, elapsed: Duration) -> (CpuTimes, Vec<ProcessSample>) {
    let (mut cpu_times, mut notable) = (CpuTimes::new(), Vec::new());
    let memory = number_after(&read_text("/proc/meminfo".into(), 4096), "MemTotal:") << 10;
    let pids = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|it| it.file_name().to_str()?.parse().ok());
    for process in pids.filter_map(|pid: u32| parse_stat(&read_text(format!("/proc/{pid}/stat"), 4096))) {
        let (key, cpu_time) = ((process.pid, process.started), process.user_time + process.system_time);
        let cpu_share =
            cpu_time.saturating_sub(earlier.get(&key).copied().unwrap_or_default()).div_duration_f32(elapsed);
        cpu_times.insert(key, cpu_time);
        if cpu_share >= MIN_SHARE || process.resident as f32 >= MIN_SHARE * memory as f32 {
            notable.push(ProcessSample { time: clock::now(), cpu_share, ..process });
        }
    }
    notable.sort_by(|a, b| b.cpu_share.total_cmp(&a.cpu_share));
    notable.truncate(MAX_PROCESSES);
    (cpu_times, notable)
}

/// This has a thread of its own, because reading another process's command line can block.
fn sample_until_stopped(shared: &Shared, interval: Duration) {
    let uptime = ClockId::CLOCK_BOOTTIME.now().map(Duration::from).unwrap_or_default();
    let boot_time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(uptime);
    let (mut last, (mut cpu_times, _)) = (clock::now(), read_all(&CpuTimes::new(), Duration::MAX));
    loop {
        let waited =
            shared.stopped.wait_timeout_while(lock(&shared.samples), interval, |samples| samples.is_some());
        if waited.unwrap_or_else(PoisonError::into_inner).0.is_none() {
            return;
        }
        let (now, notable);
        now = clock::now();
        (cpu_times, notable) = read_all(&cpu_times, now - std::mem::replace(&mut last, now));
        let complete: Vec<_> = notable.into_iter().map(|process| complete(process, boot_time)).collect();
        if let Some(samples) = &mut *lock(&shared.samples) {
            samples.extend(complete);
        }
    }
}

impl Engine for Processes {
    fn describe(&self) -> Option<String> {
        Some(format!("the machine's processes every {:?}", self.interval))
    }

    fn start(&self, _: &Arc<RunContext>) -> Result<()> {
        let (shared, interval) = (self.shared.clone(), self.interval);
        *lock(&shared.samples) = Some(Vec::new());
        spawn("jvmprof-proc", move || sample_until_stopped(&shared, interval))
            .context("cannot start the thread that samples processes")
    }

    fn flush(&self, _: &RunContext, collector: &mut Collector, _: FlushReason) {
        let samples = lock(&self.shared.samples).as_mut().map(std::mem::take);
        samples.iter().flatten().for_each(|process| collector.report_process(process));
    }

    fn finish_pending(&self, run: &RunContext, collector: &mut Collector) {
        self.flush(run, collector, FlushReason::Stop);
    }

    fn stop(&self, _: &RunContext) {
        *lock(&self.shared.samples) = None;
        self.shared.stopped.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_hold_spaces_and_brackets() {
        let process =
            parse_stat("12 (a) b (c) R 7 0 0 0 0 0 31 0 2 0 150 50 0 0 20 0 9 0 500 4096 3 0\n").unwrap();
        assert_eq!(
            (process.pid, &*process.name, process.state, process.parent_pid),
            (12, "a) b (c", b'R', 7)
        );
        assert_eq!([process.user_time, process.started], [1500, 5000].map(Duration::from_millis));
        assert_eq!((process.threads, process.resident), (9, 3 * page_size() as u64));
    }
}
