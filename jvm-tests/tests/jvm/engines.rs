//! Each source of samples works, and one line says which is in use.

use anyhow::{Result, ensure};
use jvm_tests::{Finished, FrameKind, Jdk, Jvm, Sample, on_every_jdk, tolerance};

use crate::support::privileges::{self, as_user, have_perf_events, have_user_only_perf_events};
use crate::support::{
    JFR, MILLISECOND, Showing, is_burning, only_message, procfs, syscalls, total_is_sampled,
};

on_every_jdk!(kernel_frames_sit_on_the_java_frames_that_caused_them);
on_every_jdk!(newest:
    a_sample_makes_no_system_call_to_rearm_the_counter,
    an_unprivileged_user_gets_user_only_perf_events,
    cpu_timers_stand_in_where_perf_events_are_forbidden,
    cpu_timers_take_over_when_locked_memory_runs_out,
);

const NOBODY: u32 = 65534;

fn is_in_kernel(sample: &Sample) -> bool {
    sample.stack.has_kind(FrameKind::Kernel)
}

fn kernel_frames_sit_on_the_java_frames_that_caused_them(jdk: &'static Jdk) -> Result<()> {
    if !have_perf_events() {
        return Ok(());
    }
    let run = Jvm::new(jdk, "Syscalls").agent(&format!("{JFR},file=out.collapsed")).run()?;
    only_message(&run, &["perf_events", "kernel stacks"])?;
    let recording = run.recording("out.jfr")?;

    let reading = recording.count(|sample| sample.stack.has("vfs_read") && sample.stack.has("readZeros"));
    let due = run.cpu_time("readZeros")?.as_millis().try_into()?;
    tolerance::share_at_least(reading, due, 0.7).showing(&recording)?;
    for sample in recording.samples.iter().filter(|sample| is_in_kernel(sample)) {
        let kinds = sample.stack.frames.iter().map(|frame| frame.kind);
        ensure!(kinds.is_sorted_by_key(|kind| kind != FrameKind::Kernel), "not on top:{}", sample.stack);
        ensure!(!(sample.stack.has("vfs_read") && is_burning(sample)), "misplaced:{}", sample.stack);
    }
    let collapsed = run.collapsed("out.collapsed")?;
    ensure!(collapsed.count_in("vfs_read_[k]") == recording.count_in("vfs_read"), "{collapsed}");
    Ok(())
}

fn a_sample_makes_no_system_call_to_rearm_the_counter(jdk: &'static Jdk) -> Result<()> {
    const SAMPLES: usize = 400;
    if !have_perf_events() {
        return Ok(());
    }
    let mut jvm = Jvm::new(jdk, "Spinner").agent(JFR).spawn()?;
    let mut calls = syscalls::during_signals(jvm.wait_for("tid=")?.parse()?, SAMPLES)?;
    let returns = calls.iter().filter(|&&call| call == libc::SYS_rt_sigreturn).count();
    ensure!(returns >= SAMPLES / 2, "the trace missed the handlers: {calls:?}");
    // What is left is the rare change of period, and the JVM's own safepoints.
    calls.retain(|call| ![libc::SYS_rt_sigreturn, libc::SYS_gettid].contains(call));
    ensure!(calls.len() < SAMPLES / 10, "{SAMPLES} samples made the system calls {calls:?}");
    Ok(())
}

/// Checks that Java code got its samples and that none has a kernel frame.
fn has_user_stacks_only(run: &Finished) -> Result<()> {
    let recording = total_is_sampled(run, MILLISECOND, is_burning)?;
    ensure!(recording.count(is_in_kernel) == 0, "{recording}");
    Ok(())
}

fn an_unprivileged_user_gets_user_only_perf_events(jdk: &'static Jdk) -> Result<()> {
    if !have_user_only_perf_events() {
        return Ok(());
    }
    let run = as_user(Jvm::new(jdk, "Split"), NOBODY).agent(JFR).arg("400").run()?;
    only_message(&run, &["user-only perf_events", "kernel", "perf_event_paranoid"])?;
    has_user_stacks_only(&run)
}

fn cpu_timers_stand_in_where_perf_events_are_forbidden(jdk: &'static Jdk) -> Result<()> {
    let run = privileges::without_perf_events(Jvm::new(jdk, "Split")).agent(JFR).arg("400").run()?;
    only_message(&run, &["CPU timers", "perf_events", "kernel"])?;
    has_user_stacks_only(&run)
}

fn cpu_timers_take_over_when_locked_memory_runs_out(jdk: &'static Jdk) -> Result<()> {
    if !have_user_only_perf_events() {
        return Ok(());
    }
    // Beyond its limit a process may lock an allowance for each CPU, which all of a user's processes share.
    let cpus = std::fs::read_to_string("/proc/cpuinfo")?
        .lines()
        .filter(|line| line.starts_with("processor"))
        .count();
    let pages = procfs::kernel_setting("perf_event_mlock_kb")? / 4 * i64::try_from(cpus)?;
    let limited = Jvm::new(jdk, "Crowd").under(["prlimit", "--memlock=0"]);
    let run =
        as_user(limited, NOBODY - jdk.version).agent(JFR).arg((pages + 20).to_string()).arg("0").run()?;

    let [_engine, warning] = run.messages()[..] else { anyhow::bail!("expected two messages\n{run}") };
    ensure!(warning.contains("locked memory") && warning.contains("CPU timers"), "{run}");
    has_user_stacks_only(&run)
}

#[test]
fn timers_that_were_asked_for_are_named_and_used() -> Result<()> {
    for (engine, name, has_thread_timers) in [("ctimer", "CPU timers", true), ("itimer", "itimer", false)] {
        let mut jvm = Jvm::new(Jdk::newest(), "Spinner").agent(&format!("{JFR},event={engine}")).spawn()?;
        let spinner = format!("tid.{}", jvm.wait_for("tid=")?);
        ensure!(!procfs::read(&jvm, "maps")?.contains("perf_event"), "{engine} uses perf_events");
        ensure!(procfs::read(&jvm, "timers")?.contains(&spinner) == has_thread_timers, "{engine}");
        only_message(&jvm.wait()?.successful()?, &[name])?;
    }
    Ok(())
}

/// At this interval, the kernel's symbols are read only once the run has lasted a while.
#[test]
fn kernel_frames_have_names_at_the_default_interval_too() -> Result<()> {
    if !have_perf_events() {
        return Ok(());
    }
    let recording =
        Jvm::new(Jdk::newest(), "Syscalls").agent("start,file=out.jfr").run()?.recording("out.jfr")?;
    ensure!(recording.count_in("vfs_read") > 10, "{recording}");
    Ok(())
}

#[test]
fn alluser_leaves_out_time_in_the_kernel() -> Result<()> {
    if !have_perf_events() {
        return Ok(());
    }
    let run = Jvm::new(Jdk::newest(), "Syscalls").agent(&format!("{JFR},alluser")).run()?;
    let recording = run.recording("out.jfr")?;
    let computing = recording.count_in("compute");
    tolerance::due_samples(computing, run.cpu_time("compute")?, MILLISECOND).showing(&recording)?;
    ensure!(
        recording.count(is_in_kernel) == 0 && recording.count_in("readZeros") < computing / 2,
        "{recording}"
    );
    Ok(())
}

#[test]
fn another_signal_leaves_sigprof_to_the_application() -> Result<()> {
    for engine in ["cpu", "ctimer"] {
        let options = format!("{JFR},event={engine},signal={}", libc::SIGVTALRM);
        let mut jvm = Jvm::new(Jdk::newest(), "Crowd").agent(&options).args(["0", "0"]).spawn()?;
        jvm.wait_for("parked")?;
        let caught = u64::from_str_radix(&procfs::status(&jvm, "SigCgt")?, 16)?;
        let is_caught = |signal: i32| caught >> (signal - 1) & 1 == 1;
        ensure!(is_caught(libc::SIGVTALRM) && !is_caught(libc::SIGPROF), "{engine} catches {caught:#x}");
        total_is_sampled(&jvm.wait()?.successful()?, MILLISECOND, is_burning)?;
    }
    Ok(())
}
