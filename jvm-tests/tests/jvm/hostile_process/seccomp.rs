//! A seccomp filter that kills on `perf_event_open`, as systemd's `SystemCallFilter=` does, kills nothing of ours.

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Jdk, Jvm, compile, on_every_jdk};
use libc::{SYS_perf_event_open, SYS_swapon};

use super::{says, steps};
use crate::support::privileges::have_perf_events;
use crate::support::{JFR, MILLISECOND, is_burning, only_message, procfs, total_is_sampled};

on_every_jdk!(newest:
    cpu_timers_stand_in_and_the_application_notices_no_probe,
    a_filter_that_allows_perf_events_keeps_them,
    a_filter_that_comes_later_does_not_kill,
);

/// A JVM that starts under a filter that kills on `system_call`.
fn filtered(jdk: &'static Jdk, system_call: i64, calls: &str) -> Result<Jvm> {
    let jvm = steps(jdk, "limits.c", calls)?.env("LD_PRELOAD", compile::native("limits.c")?);
    Ok(jvm.env("KILL_ON", system_call.to_string()))
}

fn cpu_timers_stand_in_and_the_application_notices_no_probe(jdk: &'static Jdk) -> Result<()> {
    let jvm = filtered(jdk, SYS_perf_event_open, "burn=300 pause child_signals is_dumpable")?;
    let mut jvm = jvm.under(["prlimit", "--core=1000000:"]).agent(JFR).spawn()?;
    jvm.wait_for("paused")?;
    for (tid, _) in procfs::thread_cpu_times(&jvm)? {
        let children = procfs::read(&jvm, &format!("task/{tid}/children")).unwrap_or_default();
        ensure!(children.is_empty(), "the probe was left behind");
    }
    let run = jvm.wait()?.successful()?;
    only_message(&run, &["CPU timers", "seccomp", "SystemCallFilter"])?;
    ensure!(run.reported("child_signals")? == 0 && run.reported("is_dumpable")? == 1, "{run}");
    ensure!(!run.files()?.iter().any(|name| name.starts_with("core")), "{:?}", run.files());
    total_is_sampled(&run, MILLISECOND, is_burning).map(drop)
}

fn a_filter_that_allows_perf_events_keeps_them(jdk: &'static Jdk) -> Result<()> {
    if !have_perf_events() {
        return Ok(());
    }
    let run = filtered(jdk, SYS_swapon, "burn_in_thread=700")?.agent(JFR).run()?;
    only_message(&run, &["with perf_events"])?;
    total_is_sampled(&run, MILLISECOND, is_burning).map(drop)
}

/// The handler replaces a counter after 512 samples, and a new thread opens its own.
fn a_filter_that_comes_later_does_not_kill(jdk: &'static Jdk) -> Result<()> {
    if !have_perf_events() {
        return Ok(());
    }
    let calls =
        |install| format!("sleep=300 burn=50 {install}={SYS_perf_event_open} burn=700 burn_in_thread=300");
    for jvm in [
        steps(jdk, "limits.c", &calls("kill_this_thread_on"))?,
        steps(jdk, "limits.c", &calls("kill_all_threads_on"))?,
        filtered(jdk, SYS_swapon, &calls("kill_this_thread_on"))?,
    ] {
        let run = jvm.agent(JFR).run()?;
        says(&run, &["CPU timers", "seccomp"])?;
        total_is_sampled(&run, MILLISECOND, is_burning)?;
    }
    Ok(())
}

#[test]
fn list_and_other_perf_events_name_the_filter() -> Result<()> {
    let mut jvm = filtered(Jdk::newest(), SYS_perf_event_open, "pause")?.agent("quiet").spawn()?;
    jvm.wait_for("paused")?;
    let list = jvmprof(&format!("list {}", jvm.pid())).run()?;
    ensure!(list.stdout.contains("seccomp") && !list.stdout.contains("page-faults"), "{list}");
    jvmprof(&format!("start -e page-faults {}", jvm.pid())).fails(1, &["seccomp"])?;
    jvm.wait()?.successful().map(drop)
}

#[test]
fn doctor_names_the_filter() -> Result<()> {
    let doctor = jvmprof("doctor").env("LD_PRELOAD", compile::native("limits.c")?);
    let run = doctor.env("KILL_ON", SYS_perf_event_open.to_string()).run()?;
    let is_finding = |line: &str| line.starts_with("FAILED") && line.contains("kills");
    ensure!(run.stdout.lines().any(is_finding) && run.stdout.contains("SystemCallFilter"), "{run}");
    Ok(())
}
