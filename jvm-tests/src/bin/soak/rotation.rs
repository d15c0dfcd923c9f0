//! Checks that the agent's memory stays flat while it rotates its files every second.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Jdk, Jvm};

use crate::table;

const OPTIONS: &str = "start,cpu=1ms,wall=10ms,alloc,lock,loop=1s,maxage=30s,file=%n.jfr,file=%n.pb.gz,quiet";
/// These flags keep the Java heap and the JIT compilers from changing the RSS.
const FLAGS: [&str; 5] =
    ["-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"];
const PERIODS: u32 = 6;
/// The allowed growth from the fourth period to the last: of the agent's own memory, and of the whole process beyond the growth
/// of an unprofiled JVM. The latter covers what the agent makes the JVM allocate, and varies with the JVM's `malloc`.
const MAX_GROWTH_KIB: [f64; 2] = [64.0, 512.0];

/// A process's anonymous RSS, in KiB.
fn anonymous_rss_kib(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).context("the JVM has ended")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

/// The resident KiB of the agent's heap and tables. Only their mappings have both `MAP_NORESERVE` and `MADV_NOHUGEPAGE`.
fn agent_rss_kib(pid: u32) -> Result<f64> {
    let (mut sum, mut of_mapping) = (0.0, 0.0);
    for line in fs::read_to_string(format!("/proc/{pid}/smaps"))?.lines() {
        if let Some(size) = line.strip_prefix("Anonymous:") {
            of_mapping = size.trim_end_matches("kB").trim().parse()?;
        } else if line.starts_with("VmFlags:") && line.contains(" nr ") && line.contains(" nh ") {
            sum += of_mapping;
        }
    }
    ensure!(sum > 0.0, "the agent's mappings were not found");
    Ok(sum)
}

/// Runs for `length`, and returns whether the memory stayed flat and the agent printed no message.
pub fn run(length: Duration) -> Result<bool> {
    let jvm = || anyhow::Ok(Jvm::with_api(Jdk::newest(), "AlwaysOn")?.flags(FLAGS).timeout(2 * length));
    let (mut profiled, mut plain) = (jvm()?.agent(OPTIONS).spawn()?, jvm()?.spawn()?);
    profiled.wait_for("ready").and(plain.wait_for("ready"))?;
    let (start, mut rows, mut overheads) = (Instant::now(), Vec::new(), Vec::new());
    for period in 1..=PERIODS {
        let (mut sums, mut readings) = ([0.0; 3], 0.0);
        while start.elapsed() < length * period / PERIODS {
            std::thread::sleep(Duration::from_millis(370));
            let now = [
                anonymous_rss_kib(profiled.pid())?,
                anonymous_rss_kib(plain.pid())?,
                agent_rss_kib(profiled.pid())?,
            ];
            sums.iter_mut().zip(now).for_each(|(sum, kib)| *sum += kib);
            readings += 1.0;
        }
        let [with, without, own] = sums.map(|sum| sum / readings);
        let count = |folder| anyhow::Ok(fs::read_dir(folder)?.count().to_string());
        let (descriptors, files) =
            (count(format!("/proc/{}/fd", profiled.pid()).into())?, count(profiled.path(""))?);
        let memories = [with, without, with - without, own].map(|kib| format!("{:.2}", kib / 1024.0));
        rows.push([&[start.elapsed().as_secs().to_string()][..], &memories, &[descriptors, files]].concat());
        overheads.push([own, with - without]);
    }
    let metrics = jvmprof(&format!("metrics {}", profiled.pid())).run()?.stdout;
    let run = profiled.wait()?.successful()?;
    let headings =
        ["Until, s", "Profiled, MiB", "Plain, MiB", "Difference", "The agent's own", "Descriptors", "Files"];
    table::print("A rotation every second", &headings, &rows);
    println!();
    metrics
        .lines()
        .filter(|line| line.starts_with("jvmprof_samples"))
        .chain(run.messages())
        .for_each(|line| println!("{line}"));
    let (middle, last) = (overheads[PERIODS as usize / 2], overheads[PERIODS as usize - 1]);
    let mut is_flat = true;
    for (index, name) in ["The agent's own memory", "The difference"].into_iter().enumerate() {
        let (growth, allowed) = (last[index] - middle[index], MAX_GROWTH_KIB[index]);
        println!("{name} has grown by {growth:.0} KiB since the fourth period; {allowed} are allowed.");
        is_flat &= growth <= allowed;
    }
    Ok(is_flat && run.messages().is_empty())
}
