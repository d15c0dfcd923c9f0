//! Reads the CPU time of threads from `/proc`, and heap, GC and JIT figures from the JVM's performance counters.
//! Neither involves the JVM.

use std::collections::HashMap;
use std::fs;
use std::time::Instant;

use crate::live::target::{PerfData, Process};

/// The unit of times in `/proc`, which is the same on every kernel for x86-64 and aarch64.
const TICKS_PER_SECOND: f64 = 100.0;

pub struct Thread {
    /// The thread's id in the JVM's pid namespace.
    pub tid: u32,
    /// The thread's name, of which the kernel keeps 15 bytes.
    pub name: String,
    pub state: &'static str,
    /// The thread's CPU usage, where 1 is a whole processor.
    pub cpu_share: f64,
    ticks: u64,
}

/// The JVM's performance counters, with times in seconds.
#[derive(Clone, Copy)]
pub struct Counters {
    pub heap_used: u64,
    pub heap_committed: u64,
    pub heap_limit: u64,
    pub collections: u64,
    pub collecting: f64,
    pub compilations: u64,
    pub compiling: f64,
}

pub struct JvmStats {
    taken: Instant,
    /// The seconds since the previous reading.
    pub seconds: f64,
    /// The threads, by their id in the launcher's pid namespace.
    pub threads: HashMap<u32, Thread>,
    /// The counters now and at the previous reading, or `None` if the JVM does not publish them.
    pub counters: Option<[Counters; 2]>,
}

fn counters(process: &Process) -> Option<Counters> {
    let data = PerfData::of(process)?;
    let sum = |names: &mut dyn Iterator<Item = String>| {
        names.filter_map(|name| data.number(&name)).fold(0, u64::saturating_add)
    };
    let of_collectors = |what: &str| sum(&mut (0..3).map(|index| format!("sun.gc.collector.{index}.{what}")));
    let rate = data.number("sun.os.hrt.frequency")?.max(1) as f64;
    let [young, old] =
        [0, 1].map(|index| sum(&mut [format!("sun.gc.generation.{index}.maxCapacity")].into_iter()));
    // Serial, Parallel and CMS divide the heap between "new" and "old". In the others, either generation may fill it.
    let is_divided = data.text("sun.gc.generation.0.name").is_some_and(|name| name == "new");
    Some(Counters {
        heap_limit: if is_divided { young.saturating_add(old) } else { young.max(old) },
        heap_used: data.heap_bytes("used"),
        heap_committed: data.heap_bytes("capacity"),
        collections: of_collectors("invocations"),
        collecting: of_collectors("time") as f64 / rate,
        compilations: data.number("sun.ci.totalCompiles").unwrap_or(0),
        compiling: data.number("java.ci.totalTime").unwrap_or(0) as f64 / rate,
    })
}

fn thread(process: &Process, tid: u32, earlier: Option<&Thread>, seconds: f64) -> Option<Thread> {
    let text = |name| {
        Some(
            String::from_utf8_lossy(&fs::read(process.entry(&format!("task/{tid}/{name}"))).ok()?)
                .into_owned(),
        )
    };
    let stat = text("stat")?;
    let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<_> = fields.split_whitespace().collect();
    let ticks = fields.get(11..13)?.iter().filter_map(|time| time.parse::<u64>().ok()).sum::<u64>();
    let own_tid = || {
        text("status")?
            .lines()
            .find_map(|line| line.strip_prefix("NSpid:")?.split_whitespace().last()?.parse().ok())
    };
    Some(Thread {
        tid: earlier.map(|earlier| earlier.tid).or_else(own_tid).unwrap_or(tid),
        name: name.into(),
        state: match *fields.first()? {
            "R" => "running",
            "S" => "waiting",
            "D" => "in I/O",
            "T" | "t" => "stopped",
            _ => "ending",
        },
        cpu_share: ticks.saturating_sub(earlier.map_or(0, |earlier| earlier.ticks)) as f64
            / TICKS_PER_SECOND
            / seconds,
        ticks,
    })
}

impl JvmStats {
    pub fn read(process: &Process, earlier: Option<&Self>) -> Self {
        let seconds = earlier.map_or(f64::INFINITY, |earlier| earlier.taken.elapsed().as_secs_f64());
        let entries = fs::read_dir(process.entry("task")).into_iter().flatten().flatten();
        let tids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let read = |tid| {
            Some((tid, thread(process, tid, earlier.and_then(|earlier| earlier.threads.get(&tid)), seconds)?))
        };
        let before = earlier.and_then(|earlier| earlier.counters).map(|[before, _]| before);
        let counters = counters(process).map(|now| [now, before.unwrap_or(now)]);
        Self { taken: Instant::now(), seconds, threads: tids.filter_map(read).collect(), counters }
    }
}
