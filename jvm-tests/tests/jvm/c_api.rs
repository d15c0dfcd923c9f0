//! async-profiler's C API and `ASPROF_COMMAND`, in a program that has no JVM or creates one later.

use anyhow::{Result, ensure};
use jvm_tests::launcher::Program;
use jvm_tests::{Finished, Jdk, Jvm, compile, on_every_jdk, paths, tolerance};

use crate::support::{COLLAPSED, JFR, MILLISECOND, Showing};

on_every_jdk!(ends: a_preloaded_library_profiles_java);

fn embedder() -> Result<Program> {
    Ok(Program::new(compile::native_program("embedder.c")?).env("CLASSPATH", compile::workloads()?))
}

fn opening() -> String {
    format!("open={}", paths::agent().display())
}

/// The step that creates a JVM. It is the oldest, because the others may need a C library of their own.
fn java() -> String {
    format!("java={}", Jdk::all()[0].libjvm().display())
}

fn has_samples(run: &Finished, frame: &str, reported: &str) -> Result<()> {
    let profile = run.collapsed("out.collapsed")?;
    tolerance::due_samples(profile.count_in(frame), run.cpu_time(reported)?, MILLISECOND).showing(&profile)
}

#[test]
fn a_program_without_a_jvm_profiles_itself() -> Result<()> {
    let run = embedder()?
        .args([
            &opening(),
            "do=stop",
            "do=start,intervall=1",
            &format!("do={JFR},file=out.collapsed"),
            "burn",
            "event",
        ])
        .args(["do=status", "do=stop", "do=start,leak,tail=0,total", "leak", "do=stop,collapsed"])
        .run()?;
    has_samples(&run, "compute", "burned")?;
    for text in [
        "not running",
        "unknown option 'intervall'",
        "at most 2048 bytes",
        "Profiling is running",
        "sampled=1",
        "main;leak;malloc_hook 3000000",
    ] {
        ensure!(run.stdout.contains(text), "no {text} in {run}");
    }
    ensure!(run.recording("out.jfr")?.counts["profiler.UserEvent"] == 3 && run.stderr.is_empty(), "{run}");
    Ok(())
}

#[test]
fn a_preloaded_library_profiles_until_the_exit() -> Result<()> {
    let run =
        embedder()?.env("LD_PRELOAD", paths::agent()).env("ASPROF_COMMAND", COLLAPSED).arg("burn").run()?;
    has_samples(&run, "compute", "burned")
}

#[test]
fn a_run_gets_java_frames_once_the_program_has_created_a_jvm() -> Result<()> {
    let run = embedder()?.args([&opening(), &format!("do={COLLAPSED}"), "burn", &java(), "do=stop"]).run()?;
    has_samples(&run, "compute", "burned")?;
    has_samples(&run, "Cpu.burn", "java")
}

#[test]
fn a_jvm_that_was_there_first_is_found() -> Result<()> {
    let run = embedder()?.args([&java(), &opening(), "do=list"]).run()?;
    ensure!(run.stdout.contains("alloc") && !run.stdout.contains("error"), "{run}");
    Ok(())
}

fn a_preloaded_library_profiles_java(jdk: &'static Jdk) -> Result<()> {
    let jvm = Jvm::new(jdk, "Syscalls").arg("200").env("LD_PRELOAD", paths::agent());
    has_samples(&jvm.env("ASPROF_COMMAND", COLLAPSED).run()?, "Syscalls.compute", "compute")
}
