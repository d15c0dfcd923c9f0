//! Every output is written when the process ends of its own accord without VMDeath, and the process ends as it would
//! unprofiled.

use std::os::unix::process::ExitStatusExt;

use anyhow::{Result, ensure};
use jvm_tests::{Finished, Jdk, Jvm, compile, on_every_jdk, tolerance};

use crate::support::{EVERY_FORMAT, MILLISECOND, Showing};

on_every_jdk!(exit_on_out_of_memory_error_leaves_every_output);
on_every_jdk!(ends: crash_on_out_of_memory_error_leaves_every_output, an_exit_during_a_safepoint_leaves_every_output);
on_every_jdk!(newest: an_exit_from_native_code_leaves_every_output, the_exit_of_a_forked_child_leaves_the_run_on);

fn ending_with(jdk: &'static Jdk, way: &str) -> Result<Jvm> {
    let jvm = Jvm::with_plugin(jdk, "AbruptExit")?.under(["prlimit", "--core=0"]).flag("-Xmx32m");
    Ok(jvm.agent(EVERY_FORMAT).arg(compile::native("exits.c")?).arg(way))
}

/// Checks all outputs against the CPU time that the workload reported as `name`.
fn has_every_output(run: &Finished, name: &str) -> Result<()> {
    let count = run.collapsed("out.collapsed")?.count_in("Cpu.burn");
    tolerance::due_samples(count, run.cpu_time(name)?, MILLISECOND).showing(run)?;
    ensure!(run.recording("out.jfr")?.count_in("Cpu.burn") == count, "the recording differs\n{run}");
    ensure!(run.text("out.txt")?.contains("AbruptExit.main"), "the text is incomplete\n{run}");
    Ok(())
}

fn exit_on_out_of_memory_error_leaves_every_output(jdk: &'static Jdk) -> Result<()> {
    let run = ending_with(jdk, "out_of_memory")?.flag("-XX:+ExitOnOutOfMemoryError").spawn()?.wait()?;
    ensure!(run.status.code() == Some(3), "{run}");
    has_every_output(&run, "total")
}

fn crash_on_out_of_memory_error_leaves_every_output(jdk: &'static Jdk) -> Result<()> {
    let jvm = ending_with(jdk, "out_of_memory")?.flag("-XX:+CrashOnOutOfMemoryError");
    let run = jvm.spawn()?.wait_even_for_a_crash()?;
    ensure!(run.status.signal() == Some(libc::SIGABRT) && run.crash_report()?.is_some(), "{run}");
    has_every_output(&run, "total")
}

/// HotSpot runs the command inside a safepoint, and the command lasts as long as the JVM. No JNI call returns meanwhile.
fn an_exit_during_a_safepoint_leaves_every_output(jdk: &'static Jdk) -> Result<()> {
    let jvm = ending_with(jdk, "exit_later")?.flag("-XX:OnOutOfMemoryError=tail --pid=%p -f /dev/null");
    let run = jvm.spawn()?.wait()?;
    ensure!(run.status.code() == Some(7), "{run}");
    has_every_output(&run, "total")?;
    let recording = run.recording("out.jfr")?;
    let on_main = recording.count(|sample| sample.stack.has("Cpu.burn") && sample.thread.name == "main");
    ensure!(
        on_main == recording.count_in("Cpu.burn"),
        "some samples lack the thread's Java name\n{recording}"
    );
    Ok(())
}

fn an_exit_from_native_code_leaves_every_output(jdk: &'static Jdk) -> Result<()> {
    for way in ["call_exit", "call_posix_exit", "call_quick_exit", "call_abort"] {
        let run = ending_with(jdk, way)?.spawn()?.wait()?;
        let expected = if way == "call_abort" { (None, Some(libc::SIGABRT)) } else { (Some(7), None) };
        ensure!((run.status.code(), run.status.signal()) == expected, "{run}");
        has_every_output(&run, "total")?;
    }
    Ok(())
}

fn the_exit_of_a_forked_child_leaves_the_run_on(jdk: &'static Jdk) -> Result<()> {
    let run = ending_with(jdk, "exit_in_child")?.run()?;
    ensure!(run.reported("result")? == 7, "{run}");
    has_every_output(&run, "in_all")
}
