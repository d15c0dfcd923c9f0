//! Measures what the option `code` adds: to a sample in a hot loop, and to the agent's threads while javac warms up.

use std::collections::HashMap;
use std::time::Duration;
use std::{fs, thread};

use anyhow::Result;

use crate::probe::{Probe, RoundResult, Variant};
use crate::profiler::{Profiler, RECORDING};
use crate::statistics::Estimate;
use crate::verdict::{self, Verdict};
use crate::{Bench, table};

const INTERVAL: Duration = Duration::from_millis(1);
const DEPTH: u16 = 60;
const TARGET: f64 = 1.1;
const CONTENDERS: [Profiler; 2] = [Profiler::Jvmprof, Profiler::JvmprofWithCode];

fn print(title: &str, costs: [&[f64]; 2]) {
    let row =
        |(profiler, cost): (Profiler, &[f64])| vec![profiler.to_string(), Estimate::mean(cost).to_string()];
    table::print(
        title,
        &["Contender", "µs"],
        &CONTENDERS.into_iter().zip(costs).map(row).collect::<Vec<_>>(),
    );
}

pub fn in_a_hot_loop(bench: &Bench) -> Result<Verdict> {
    let probe = Probe::new(bench, DEPTH)?;
    let variants = [Profiler::None, CONTENDERS[0], CONTENDERS[1]].map(|it| (Variant::Profiler(it), INTERVAL));
    let rounds = bench.rounds(12).map(|_| probe.round(&variants)).collect::<Result<Vec<_>>>()?;
    let time = |result: &RoundResult| result.gaps + result.other_threads;
    let [without, with] = [1, 2].map(|index| {
        Vec::from_iter(
            rounds.iter().map(|round| (time(&round[index]) - time(&round[0])) / round[index].samples),
        )
    });
    print(&format!("One sample, {DEPTH} frames deep, every {INTERVAL:?}"), [&without, &with]);
    Ok(verdict::check_target(Estimate::ratio(&with, &without), TARGET, "a sample without code"))
}

/// The CPU time of the agent's threads for each sample, in microseconds. The threads are read until the JVM ends.
fn agent_time_per_sample(bench: &Bench, profiler: Profiler) -> Result<f64> {
    let jvm = bench.jvm("JavacThread").args([".", "/javac/util/", "8000"]);
    let (running, mut nanos) = (profiler.add_to(bench, INTERVAL, jvm)?.spawn()?, HashMap::new());
    let tasks = format!("/proc/{}/task", running.pid());
    while fs::read_dir(&tasks)?.count() > 1 || nanos.is_empty() {
        for task in fs::read_dir(&tasks)?.flatten().map(|task| task.path()) {
            let read = |name| fs::read_to_string(task.join(name)).unwrap_or_default();
            let time = read("schedstat").split(' ').next().and_then(|time| time.parse::<u64>().ok());
            nanos.extend(
                time.filter(|_| read("comm").starts_with("jvmprof")).map(|time| (task.clone(), time)),
            );
        }
        thread::sleep(Duration::from_millis(50));
    }
    let samples = running.wait()?.successful()?.recording(RECORDING)?.samples.len();
    Ok(nanos.values().sum::<u64>() as f64 / 1e3 / samples as f64)
}

pub fn on_javac(bench: &Bench) -> Result<()> {
    let times = bench.interleave(3, &CONTENDERS, |&profiler| agent_time_per_sample(bench, profiler))?;
    print("The agent's threads for each sample, in javac's first 8 s", [&times[0], &times[1]]);
    Ok(())
}
