//! `dumpon` writes the rolling buffer when a condition holds.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvm_tests::heap::holders;
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Finished, Jdk, Jvm, Recording, on_every_jdk, tolerance};
use tempfile::TempDir;

use crate::support::{MILLISECOND, Target, files_in, read_collapsed, says, service};

on_every_jdk!(ends: the_first_out_of_memory_error_is_dumped_however_it_ends);

const WRITTEN: &str = "so the rolling buffer was written to";

fn incidents() -> Jvm {
    Jvm::new(Jdk::newest(), "Incidents").flags(["-Xmx64m", "-XX:+UseSerialGC"])
}

fn take_step(target: &mut Target, step: &str) -> Result<()> {
    target.jvm.send(&format!("{step}\n"))?;
    target.jvm.wait_for("done").map(drop)
}

/// Checks that the run has written one file, and that one message gives its path and this cause.
fn only_dump(run: &Finished, cause: &str) -> Result<Recording> {
    let (files, mut messages) = (files_in(&run.path(""), ".jfr")?, run.messages());
    messages.retain(|message| message.contains(WRITTEN));
    let ([file], [message]) = (&files[..], &messages[..]) else { anyhow::bail!("{files:?}\n{run}") };
    let name = file.file_name().and_then(|name| name.to_str()).context("no name")?;
    ensure!(name.starts_with(&format!("jvmprof-{}-2", run.pid())), "{name}");
    ensure!(message.starts_with(cause) && message.ends_with(&format!("/{name}")), "{run}");
    run.recording(name)
}

#[test]
fn a_slow_call_is_dumped_with_what_came_before_it_and_starts_the_cooldown() -> Result<()> {
    let options = "start,event=cpu,interval=1ms,trace=Incidents.handle,maxage=5m,dumpon=call:400ms";
    let mut target = Target::start(incidents().agent(options))?;
    take_step(&mut target, "quick")?;
    take_step(&mut target, "slow")?;
    target.jvm.wait_for_message(WRITTEN)?;
    take_step(&mut target, "slow")?;
    let run = target.jvm.wait()?.successful()?;
    let dump = only_dump(&run, "a traced call took")?;
    let calls = dump.amount(|seen| seen.kind == "jdk.MethodTrace");
    ensure!(
        dump.counts["jdk.MethodTrace"] == 2 && Duration::from_nanos(calls) >= 500 * MILLISECOND,
        "{dump}"
    );
    tolerance::due_samples(dump.count_in("Incidents.prepare"), run.cpu_time("burned")?, MILLISECOND)
}

#[test]
fn dumps_overwrite_nothing_and_end_at_their_cap() -> Result<()> {
    let mut target = Target::start(incidents())?;
    let options = "--maxage 5m --trace Incidents.handle --dumpon call:400ms --dumpcooldown 0 --dumpmax 2";
    let started = target.jvmprof(&format!("start {options} --dumpfile slow.collapsed")).run()?;
    fs::write(started.path("slow.collapsed"), "taken 1\n")?;
    for message in ["slow.1.collapsed", "slow.2.collapsed", "dumpmax allows it no more files"] {
        take_step(&mut target, "slow")?;
        target.jvm.wait_for_message(message)?;
    }
    target.finish()?;
    let files = files_in(&started.path(""), ".collapsed")?;
    let calls: Vec<_> = files
        .iter()
        .map(|file| Ok(read_collapsed(file)?.count_in("Incidents.handle")))
        .collect::<Result<_>>()?;
    ensure!(calls == [1, 2, 0] && started.text("slow.collapsed")? == "taken 1\n", "{files:?} have {calls:?}");
    Ok(())
}

#[test]
fn lasting_cpu_usage_is_dumped() -> Result<()> {
    let fifth_of_a_processor = 20.0 / std::thread::available_parallelism()?.get() as f64;
    let options = format!("start,maxage=5m,dumpon=cpu:{fifth_of_a_processor}%/2s,file=/dev/null,collapsed");
    let mut target = Target::start(service().arg("busy").agent(&options))?;
    target.jvm.wait_for_message(WRITTEN)?;
    let dump = only_dump(&target.finish()?, "CPU usage has been above")?;
    ensure!(dump.count_in("Service.busy") > 0, "{dump}");
    Ok(())
}

#[test]
fn a_heap_that_stays_full_is_dumped_and_garbage_is_not() -> Result<()> {
    let mut target = Target::start(incidents().agent("start,maxage=5m,dumpon=heap:25%/300ms"))?;
    take_step(&mut target, "garbage")?;
    take_step(&mut target, "quick")?;
    ensure!(files_in(&target.jvm.path(""), ".jfr")?.is_empty(), "{}", target.jvm);
    take_step(&mut target, "leak")?;
    let run = target.jvm.wait()?.successful()?;
    let dump = only_dump(&run, "the heap after GC has been above 16.0 MiB for 300 ms, and is 2")?;
    ensure!(dump.count_in("Incidents.prepare") > 0, "{dump}");
    Ok(())
}

fn the_first_out_of_memory_error_is_dumped_however_it_ends(jdk: &'static Jdk) -> Result<()> {
    const HEAP: u64 = 64 << 20;
    const THROWN: &str = "the JVM has thrown an OutOfMemoryError";
    let live = if jdk.version > 8 { ",live" } else { "" };
    for (steps, sign, cause) in [
        ("overflow", '-', THROWN),
        ("survive survive", '-', THROWN),
        ("overflow", '+', "the JVM is ending abruptly"),
    ] {
        let jvm =
            holders(jdk, steps).flags([format!("-Xmx{HEAP}"), format!("-XX:{sign}ExitOnOutOfMemoryError")]);
        let run = jvm.agent(&format!("start,alloc=4k{live},maxage=5m,dumpon=oom")).spawn()?.wait()?;
        let dump = only_dump(&run, cause)?;
        let kind = if live.is_empty() { "jdk.ObjectAllocationInNewTLAB" } else { "profiler.LiveObject" };
        let bytes = dump.amount(|seen| seen.kind == kind);
        ensure!(bytes > HEAP / 2, "{kind} has {bytes} bytes\n{run}");
    }
    Ok(())
}

#[test]
fn full_metaspace_is_dumped_and_an_orderly_exit_is_not() -> Result<()> {
    let options = "start,maxage=5m,dumpon=oom";
    let mut target = Target::start(incidents().flag("-XX:MaxMetaspaceSize=8m").agent(options))?;
    take_step(&mut target, "classes")?;
    only_dump(&target.jvm.wait()?.successful()?, "the JVM has thrown an OutOfMemoryError")?;
    let run = incidents().flag("-XX:+ExitOnOutOfMemoryError").agent(options).run()?;
    ensure!(files_in(&run.path(""), ".jfr")?.is_empty() && says(&run, "dumpon writes to"), "{run}");
    Ok(())
}

#[test]
fn a_folder_that_cannot_take_dumps_is_refused_at_the_start() -> Result<()> {
    let (target, folder) = (Target::start(service().agent_exactly(""))?, TempDir::new()?);
    let file = folder.path().join("absent/dump.jfr");
    let start = jvmprof("start --maxage 1m --dumpon oom --dumpfile").arg(file).arg(target.pid.to_string());
    start.fails(1, &["cannot write dumps in", "absent: No such file", "dumpfile="])?;
    ensure!(!target.is_running()?);
    Ok(())
}
