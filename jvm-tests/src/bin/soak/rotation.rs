//! Checks that the agent's memory stays flat while it rotates its files every second.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Jdk, Jvm};

use crate::table;

const OPTIONS: &str = "start,cpu=1ms,wall=10ms,alloc,lock,loop=1s,maxage=30s,file=%n.jfr,file=%n.pb.gz,quiet";
/// These flags keep the Java heap and the JIT compilers from changing the RSS.
const FLAGS: [&str; 5] =
    ["-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"];
const PERIODS: u32 = 6;
/// The allowed growth from the second period to the last, beyond the growth of an unprofiled JVM.
const MAX_GROWTH_KIB: f64 = 1024.0;

/// A process's anonymous RSS, in KiB.
fn anonymous_rss_kib(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).context("the JVM has ended")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

/// Runs for `length`, and returns whether the memory stayed flat and the agent printed no message.
pub fn run(length: Duration) -> Result<bool> {
    let jvm = || anyhow::Ok(Jvm::with_api(Jdk::newest(), "AlwaysOn")?.flags(FLAGS).timeout(2 * length));
    let (mut profiled, mut plain) = (jvm()?.agent(OPTIONS).spawn()?, jvm()?.spawn()?);
    profiled.wait_for("ready").and(plain.wait_for("ready"))?;
    let (start, mut rows, mut overheads) = (Instant::now(), Vec::new(), Vec::new());
    for period in 1..=PERIODS {
        let (mut sums, mut readings) = ([0.0; 2], 0.0);
        while start.elapsed() < length * period / PERIODS {
            std::thread::sleep(Duration::from_millis(370));
            (sums, readings) = (
                [sums[0] + anonymous_rss_kib(profiled.pid())?, sums[1] + anonymous_rss_kib(plain.pid())?],
                readings + 1.0,
            );
        }
        let [with, without] = sums.map(|sum| sum / readings);
        let count = |folder| anyhow::Ok(fs::read_dir(folder)?.count().to_string());
        let (descriptors, files) =
            (count(format!("/proc/{}/fd", profiled.pid()).into())?, count(profiled.path(""))?);
        let memories = [with, without, with - without].map(|kib| format!("{:.2}", kib / 1024.0));
        rows.push([&[start.elapsed().as_secs().to_string()][..], &memories, &[descriptors, files]].concat());
        overheads.push(with - without);
    }
    let metrics = jvmprof(&format!("metrics {}", profiled.pid())).run()?.stdout;
    let run = profiled.wait()?.successful()?;
    let headings = ["Until, s", "Profiled, MiB", "Plain, MiB", "Difference", "Descriptors", "Files"];
    table::print("A rotation every second", &headings, &rows);
    println!();
    metrics
        .lines()
        .filter(|line| line.starts_with("jvmprof_samples"))
        .chain(run.messages())
        .for_each(|line| println!("{line}"));
    let growth = overheads[overheads.len() - 1] - overheads[1];
    println!(
        "The agent has grown by {growth:.0} KiB since the second stretch; {MAX_GROWTH_KIB} are allowed."
    );
    Ok(growth <= MAX_GROWTH_KIB && run.messages().is_empty())
}
