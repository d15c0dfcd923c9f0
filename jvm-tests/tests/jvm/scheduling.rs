//! The options about processors, scheduling policies, other processes and the rate of samples.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Finished, Jdk, Jvm, skip, tolerance};
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

use crate::support::{COLLAPSED, MILLISECOND, Showing};

fn computing(wrapper: &[&str], options: &str) -> Result<Finished> {
    Jvm::new(Jdk::newest(), "Syscalls").under(wrapper).agent(options).arg("150").run()
}

#[test]
fn stacks_are_grouped_by_their_scheduling_policy() -> Result<()> {
    let profile =
        computing(&["chrt", "--batch", "0"], &format!("{COLLAPSED},sched"))?.collapsed("out.collapsed")?;
    let grouped = profile.count(|line| line.has("Syscalls.compute") && line.frames[0] == "[SCHED_BATCH]");
    ensure!(grouped > 50 && grouped == profile.count_in("Syscalls.compute"), "{profile}");
    Ok(())
}

#[test]
fn samples_have_their_processor_and_can_be_confined_to_one() -> Result<()> {
    let allowed = sched_getaffinity(Pid::this())?;
    let mut processors = (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true));
    let (Some(other), Some(own)) = (processors.next(), processors.next()) else {
        skip("there is only one processor");
        return Ok(());
    };
    let pinned =
        |options: String| computing(&["taskset", "-c", &own.to_string()], &format!("{COLLAPSED},{options}"));
    let run = pinned(format!("record-cpu,target-cpu={own},file=out.jfr"))?;
    let profile = run.collapsed("out.collapsed")?;
    let grouped =
        profile.count(|line| line.has("Syscalls.compute") && line.frames[0] == format!("[CPU-{own}]"));
    tolerance::due_samples(grouped, run.cpu_time("compute")?, MILLISECOND).showing(&profile)?;
    let converted = jvmprof("convert").arg(run.path("out.jfr")).arg("-").run()?.stacks()?;
    ensure!(converted.count_in(&format!("[CPU-{own}]")) == profile.total(), "{converted}");

    let elsewhere = pinned(format!("target-cpu={other}"))?.collapsed("out.collapsed")?;
    ensure!(elsewhere.total() + elsewhere.dropped == 0, "{elsewhere}");
    Ok(())
}

#[test]
fn samples_over_the_rate_limit_are_counted_as_dropped() -> Result<()> {
    let start = Instant::now();
    let run = computing(&[], "start,interval=1ms,ratelimit=cpu:50,file=out.jfr")?;
    let (most, recording) = (50 * (start.elapsed().as_secs() + 2), run.recording("out.jfr")?);
    let (kept, dropped) = (recording.samples.len() as u64, recording.accounting.dropped);
    ensure!((50..=most).contains(&kept) && kept + dropped >= 250, "{recording}");
    Ok(())
}

#[test]
fn a_busy_process_is_recorded() -> Result<()> {
    let mut neighbour = Jvm::new(Jdk::newest(), "Service").arg("busy").spawn()?;
    neighbour.wait_for("ready")?;
    let mut jvm = Jvm::new(Jdk::newest(), "Service").agent("start,proc=1,file=out.jfr").spawn()?;
    jvm.wait_for("ready")?;
    jvm.wait_until(|jvm| {
        std::thread::sleep(200 * MILLISECOND);
        let summary = jvmprof("summary --json --top 1000").arg(jvm.path("out.jfr")).spawn()?.wait()?;
        let is_busy = |row: &serde_json::Value| {
            row["pid"] == neighbour.pid() && row["name"] == "java" && row["cpu"].as_f64() > Some(0.05)
        };
        Ok(summary
            .json()
            .is_ok_and(|json| json["processes"].as_array().is_some_and(|rows| rows.iter().any(is_busy))))
    })?;
    let recording = jvm.wait()?.successful()?.recording("out.jfr")?;
    recording.counts.get("profiler.ProcessSample").context("the JDK's parser finds no process").map(drop)
}
