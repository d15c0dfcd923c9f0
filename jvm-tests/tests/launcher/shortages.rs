//! When memory or disk space runs short, the application goes on and the user is told what was lost.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use jvm_tests::process::run_tool;
use jvm_tests::{Jdk, Jvm, tolerance};
use nix::sys::signal::Signal;

use crate::support::{MILLISECOND, Target, metric, procfs, says};

/// `Maze.java`, in a JVM that needs no more memory once it has warmed up.
fn maze() -> Jvm {
    let flags = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms32m", "-Xmx32m"];
    // Each further malloc arena would hide 64 MiB of reserved address space.
    Jvm::new(Jdk::newest(), "Maze").flags(flags).env("MALLOC_ARENA_MAX", "1")
}

fn address_space(target: &Target) -> Result<u64> {
    let size = procfs::status(&target.jvm, "VmSize")?;
    Ok(size.split_whitespace().next().context("VmSize is empty")?.parse::<u64>()? << 10)
}

/// Limits the JVM's address space to `room` bytes more than it has now, and returns the limit.
fn limit_address_space(target: &Target, room: u64) -> Result<u64> {
    let limit = address_space(target)? + room;
    run_tool(Command::new("prlimit").args([format!("--pid={}", target.pid), format!("--as={limit}")]))?;
    Ok(limit)
}

#[test]
fn a_run_has_reserved_its_memory_before_the_address_space_is_limited() -> Result<()> {
    let options = "start,interval=1ms,file=out.html,file=out.collapsed";
    let mut target = Target::start_paused(maze().agent(options).args(["200", "3000"]))?;
    limit_address_space(&target, 4 << 20)?;
    target.jvm.proceed()?;
    let run = target.finish()?;
    ensure!(run.text("out.html")?.trim_end().ends_with("</script>"), "the report is incomplete\n{run}");
    let count = run.collapsed("out.collapsed")?.count_in("Cpu.repeat");
    tolerance::due_samples(count, run.cpu_time("total")?, MILLISECOND)
}

#[test]
fn a_run_that_finds_no_more_memory_stops_and_says_so() -> Result<()> {
    let mut target = Target::start_paused(maze().agent("").args(["200", "60000"]))?;
    // Under a limit, the run reserves a small share of it, which is far less than this `memlimit` allows.
    limit_address_space(&target, 1 << 30)?;
    let start = target.jvmprof("start -i 200us --memlimit 1g -f out.jfr -f out.html").run()?;
    let limit = limit_address_space(&target, 40 << 20)?;
    target.jvm.proceed()?;
    target.jvm.wait_for_message("no memory left for the profiler; raise ulimit -v")?;
    let left = limit - address_space(&target)?;
    ensure!(left >= 24 << 20, "the application has only {left} bytes of address space left");
    target.jvm.signal(Signal::SIGTERM)?;
    let run = target.jvm.wait()?;
    ensure!(run.status.code() == Some(143), "{run}");
    ensure!(start.recording("out.jfr")?.count_in("Cpu.repeat") > 0, "the recording is empty");
    Ok(())
}

#[test]
fn no_run_starts_in_the_last_of_the_address_space() -> Result<()> {
    let target = Target::start_paused(maze().agent("").arg("200"))?;
    limit_address_space(&target, 16 << 20)?;
    target.jvmprof("start").fails(1, &["address space", "ulimit -v"])?;
    target.finish().map(drop)
}

#[test]
fn metrics_agree_with_the_recording_and_a_report_states_what_it_lacks() -> Result<()> {
    let target =
        Target::start_paused(maze().agent("start,interval=200us,memlimit=10m,file=out.jfr").arg("2000"))?;
    let dump = target.jvmprof("dump -f out.html").run()?;
    ensure!(says(&dump, "the report lacks") && says(&dump, "jvmprof convert"), "{dump}");
    target.jvmprof("stop").run()?;
    let stated = (metric(&target, "samples_recorded_total")?, metric(&target, "samples_dropped_total")?);
    let in_file = target.finish()?.recording("out.jfr")?.accounting;
    ensure!(
        stated == (in_file.recorded, in_file.dropped),
        "metrics has {stated:?}, and the file {in_file:?}"
    );
    Ok(())
}

#[test]
fn a_chunk_that_is_larger_than_maxsize_is_kept_with_a_warning() -> Result<()> {
    // A batch of these stacks makes a chunk of over 130 KiB. The two chunks that follow the workload take about 10 KiB
    // each, mostly for their types, and must stay under a quarter of the limit together.
    let options = "start,interval=200us,cstack=no,maxsize=120k,file=out.jfr";
    let target = Target::start_paused(maze().agent(options).arg("1000"))?;
    // A dump ends the chunk, and the next one has no sample of the workload.
    target.jvmprof("dump -f copy.jfr").run()?;
    let run = target.finish()?;
    ensure!(run.recording("out.jfr")?.count_in("Cpu.repeat") > 0 && says(&run, "maxsize"), "{run}");
    Ok(())
}
