//! Counters leave the application its last mappings and descriptors.

use anyhow::{Result, ensure};
use jvm_tests::{Jdk, on_every_jdk, skip};

use super::{says, steps};
use crate::support::privileges::have_perf_events;
use crate::support::{JFR, MILLISECOND, is_burning, procfs, syscalls, total_is_sampled};

on_every_jdk!(newest:
    threads_start_near_the_limit_on_mappings,
    counters_give_way_as_the_application_nears_the_limit_on_mappings,
    the_last_descriptors_are_left_to_the_application,
);

/// Some distributions allow two billion mappings, more than a test can make.
fn can_fill_mappings() -> Result<bool> {
    let limit: u64 = std::fs::read_to_string("/proc/sys/vm/max_map_count")?.trim().parse()?;
    if limit > 1 << 20 {
        skip("vm.max_map_count is too large to reach");
    }
    Ok(limit <= 1 << 20 && have_perf_events())
}

fn threads_start_near_the_limit_on_mappings(jdk: &'static Jdk) -> Result<()> {
    if !can_fill_mappings()? {
        return Ok(());
    }
    // Each thread's stack takes two mappings, so there is no room for a third. Each malloc arena takes two as well.
    let jvm = steps(jdk, "limits.c", "sleep=200 leave_mappings=1900 park=800 burn_in_thread=300")?;
    let run = jvm.env("MALLOC_ARENA_MAX", "4").agent(JFR).run()?;
    says(&run, &["CPU timers", "vm.max_map_count"])?;
    total_is_sampled(&run, MILLISECOND, is_burning).map(drop)
}

fn counters_give_way_as_the_application_nears_the_limit_on_mappings(jdk: &'static Jdk) -> Result<()> {
    if !can_fill_mappings()? {
        return Ok(());
    }
    let calls = "park=500 sleep=200 pause leave_mappings=2000 pause leave_mappings=250 burn=300";
    let mut jvm = steps(jdk, "limits.c", calls)?.agent(JFR).spawn()?;
    let counters = |jvm: &_| anyhow::Ok(procfs::read(jvm, "maps")?.matches("[perf_event]").count());
    jvm.wait_for("paused")?;
    jvm.wait_until(|jvm| Ok(counters(jvm)? >= 500))?;
    jvm.proceed()?;
    jvm.wait_for_message("vm.max_map_count")?;
    ensure!(counters(&jvm)? == 0, "{} counters are left", counters(&jvm)?);
    total_is_sampled(&jvm.wait()?.successful()?, MILLISECOND, is_burning).map(drop)
}

fn the_last_descriptors_are_left_to_the_application(jdk: &'static Jdk) -> Result<()> {
    if !have_perf_events() {
        return Ok(());
    }
    // Tracing switches contexts so often that a counter misses a tenth of the CPU time, so the traced step does not count.
    let calls = "sleep=300 burn=50 leave_descriptors=4 thread_id spin=1200 burn=800 burn_in_thread=300";
    let mut jvm = steps(jdk, "limits.c", calls)?.under(["prlimit", "--nofile=256"]).agent(JFR).spawn()?;
    // A counter is due for replacement after 512 samples.
    let calls = syscalls::during_signals(jvm.wait_for("thread_id=")?.parse()?, 600)?;
    ensure!(!calls.contains(&libc::SYS_perf_event_open), "the handler took a descriptor");
    let run = jvm.wait()?.successful()?;
    says(&run, &["CPU timers", "ulimit -n"])?;
    total_is_sampled(&run, MILLISECOND, is_burning).map(drop)
}
