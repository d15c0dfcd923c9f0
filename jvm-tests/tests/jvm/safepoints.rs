//! `ttsp` names the method that keeps the JVM waiting, and `begin` and `end` confine sampling to a window.

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Finished, Jdk, Jvm, compile, on_every_jdk, tolerance};

use crate::support::{MILLISECOND, Showing, only_message, stripped_libjvm};

on_every_jdk!(the_method_that_delays_safepoints_is_named);
on_every_jdk!(newest: a_stripped_jvm_gives_the_same_answer, the_jdks_own_events_give_the_same_answer);

const CULPRIT: &str = "SlowSafepoints.withoutPoll";

fn slow_safepoints(jdk: &'static Jdk, options: &str) -> Jvm {
    let jvm =
        Jvm::new(jdk, "SlowSafepoints").flags(["-Xbatch", "-XX:-TieredCompilation", "-XX:+UseSerialGC"]);
    jvm.agent(&format!("start,interval=1ms,file=out.jfr,{options}")).arg("8")
}

/// The longest waits must be the culprit's, and be in the first lines.
fn culprit_is_named(run: &Finished) -> Result<()> {
    let summary = |flags: &str| jvmprof(&format!("summary {flags}")).arg(run.path("out.jfr")).run();
    let (json, text) = (summary("--json")?.json()?, summary("")?);
    let safepoints = &json["safepoints"];
    for wait in (0..3).map(|rank| &safepoints["longest"][rank]) {
        ensure!(wait["method"].as_str().is_some_and(|method| method.starts_with(CULPRIT)), "{safepoints}");
    }
    // The JVM also has safepoints of its own accord.
    ensure!(safepoints["total_ns"].as_u64() > Some(run.reported("waited")? / 2), "{safepoints}\n{run}");
    ensure!(text.stdout.lines().take(8).any(|line| line.contains(CULPRIT)), "{text}");
    Ok(())
}

fn only_the_culprit_is_sampled(jvm: Jvm) -> Result<()> {
    let run = jvm.run()?;
    let recording = run.recording("out.jfr")?;
    let [culprit, innocent] = [CULPRIT, "SlowSafepoints.innocent"].map(|method| recording.count_in(method));
    ensure!(culprit > 50 && innocent * 10 < culprit, "{culprit} and {innocent} samples\n{recording}");
    culprit_is_named(&run)
}

fn the_method_that_delays_safepoints_is_named(jdk: &'static Jdk) -> Result<()> {
    only_the_culprit_is_sampled(slow_safepoints(jdk, "ttsp"))
}

fn a_stripped_jvm_gives_the_same_answer(jdk: &'static Jdk) -> Result<()> {
    let (_copy, flag) = stripped_libjvm(jdk)?;
    only_the_culprit_is_sampled(slow_safepoints(jdk, "ttsp").flag(&flag))?;
    let run = Jvm::new(jdk, "Hello").flags([&flag, "-XX:-UsePerfData"]).agent("start,ttsp").run()?;
    only_message(&run, &["ttsp needs", "debug package", "UsePerfData"]).map(drop)
}

fn the_jdks_own_events_give_the_same_answer(jdk: &'static Jdk) -> Result<()> {
    culprit_is_named(&slow_safepoints(jdk, "jfrsync=+jdk.SafepointBegin").run()?)
}

#[test]
fn nostop_also_samples_outside_the_waits() -> Result<()> {
    let run = slow_safepoints(Jdk::newest(), "ttsp,nostop").run()?;
    let recording = run.recording("out.jfr")?;
    ensure!(
        recording.count_in("SlowSafepoints.main") > 0 && recording.counts["profiler.Window"] >= 8,
        "{recording}"
    );
    culprit_is_named(&run)
}

#[test]
fn only_the_time_between_two_functions_is_sampled() -> Result<()> {
    let library = compile::native("windows.c")?;
    let calls =
        ["before=100000000", "open_window=0", "inside=200000000", "close_window=0", "after=100000000"];
    let run = Jvm::with_plugin(Jdk::newest(), "NativeCalls")?
        .env("LD_PRELOAD", &library)
        .agent("start,interval=1ms,begin=open_window,end=close_window,file=out.jfr")
        .arg(library)
        .args(calls.iter().chain(&calls[..2]).chain(&calls[3..]))
        .run()?;
    let recording = run.recording("out.jfr")?;
    tolerance::due_samples(recording.count_in("inside"), run.cpu_time("inside")?, MILLISECOND)
        .showing(&recording)?;
    ensure!(recording.count_in("before") + recording.count_in("after") == 0, "{recording}");
    ensure!(recording.counts["profiler.Window"] == 2 && run.reported("open_window")? == 7, "{recording}");

    let run = Jvm::new(Jdk::newest(), "Hello").agent("start,begin=no_such_function").run()?;
    only_message(&run, &["no loaded library has the function no_such_function"]).map(drop)
}
