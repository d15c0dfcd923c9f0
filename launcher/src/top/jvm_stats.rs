//! What the kernel and the JVM's own counters say. Reading them asks nothing of the JVM.

use std::collections::HashMap;
use std::fs;
use std::time::Instant;

use crate::target::{PerfData, Process};

/// The unit of times in `/proc`, which is the same on every kernel for x86-64.
const TICKS_PER_SECOND: f64 = 100.0;

pub struct Thread {
    /// As the JVM sees it.
    pub tid: u32,
    /// The kernel keeps 15 bytes of it.
    pub name: String,
    pub state: &'static str,
    /// Of one processor.
    pub cpu_share: f64,
    ticks: u64,
}

/// The times are in seconds.
#[derive(Clone, Copy)]
pub struct Counters {
    pub heap_used: u64,
    pub heap_committed: u64,
    pub collections: u64,
    pub collecting: f64,
    pub compilations: u64,
    pub compiling: f64,
}

pub struct JvmStats {
    taken: Instant,
    /// Since the reading before.
    pub seconds: f64,
    /// By the id that we see.
    pub threads: HashMap<u32, Thread>,
    /// Now, and at the reading before. `None` if the JVM does not share them.
    pub counters: Option<[Counters; 2]>,
}

fn counters(process: &Process) -> Option<Counters> {
    let data = PerfData::of(process)?;
    let sum = |names: &mut dyn Iterator<Item = String>| {
        names.filter_map(|name| data.number(&name)).fold(0, u64::saturating_add)
    };
    let of_spaces = |what: &str| {
        sum(&mut (0..6).map(|index| format!("sun.gc.generation.{}.space.{}.{what}", index / 3, index % 3)))
    };
    let of_collectors = |what: &str| sum(&mut (0..3).map(|index| format!("sun.gc.collector.{index}.{what}")));
    let rate = data.number("sun.os.hrt.frequency")?.max(1) as f64;
    Some(Counters {
        heap_used: of_spaces("used"),
        heap_committed: of_spaces("capacity"),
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
