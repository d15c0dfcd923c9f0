//! Samples land where the CPU time went, and add up to it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvm_tests::{Jdk, Jvm, on_every_jdk, tolerance};

use crate::support::{JFR, MILLISECOND, Showing, is_burning, total_is_sampled};

on_every_jdk!(a_known_split_of_cpu_time_comes_out);
on_every_jdk!(newest:
    accounting_agrees_with_the_samples_and_the_process,
    phases_in_step_with_the_interval_get_equal_shares,
    weights_add_up_to_cpu_time_on_each_engine,
);

const ENGINES: [&str; 3] = ["cpu", "ctimer", "itimer"];

fn a_known_split_of_cpu_time_comes_out(jdk: &'static Jdk) -> Result<()> {
    let run = Jvm::new(jdk, "Split").agent("start,event=cpu,interval=1ms,file=out.jfr").arg("1000").run()?;
    let recording = total_is_sampled(&run, MILLISECOND, is_burning)?;
    for method in ["large", "medium", "small"] {
        let truth = run.cpu_time(method)?.div_duration_f64(run.cpu_time("total")?);
        let count = recording.count(|sample| sample.stack.has_calls(&["Split.main", method, "Cpu.burn"]));
        tolerance::share(count, recording.count(is_burning), truth).context(method).showing(&recording)?;
    }
    Ok(())
}

fn phases_in_step_with_the_interval_get_equal_shares(jdk: &'static Jdk) -> Result<()> {
    let run = Jvm::new(jdk, "Phases").agent("start,interval=10ms,file=out.collapsed").arg("3000").run()?;
    let profile = run.collapsed("out.collapsed")?;
    let counts: Vec<u64> = (0..10).map(|phase| profile.count_in(&format!("Phases.phase{phase}"))).collect();
    let is_fair = |&count: &u64| tolerance::share(count, counts.iter().sum(), 0.1);
    counts.iter().try_for_each(is_fair).with_context(|| format!("{counts:?}"))
}

fn weights_add_up_to_cpu_time_on_each_engine(jdk: &'static Jdk) -> Result<()> {
    ENGINES.iter().try_for_each(|engine| weights_add_up(jdk, engine, 2, 600))
}

#[test]
fn weights_add_up_at_any_interval_on_perf_events() -> Result<()> {
    weights_add_up_at_any_interval("cpu")
}

#[test]
#[ignore = "for --thorough"]
fn weights_add_up_at_any_interval_on_thread_timers() -> Result<()> {
    weights_add_up_at_any_interval("ctimer")
}

#[test]
#[ignore = "for --thorough"]
fn weights_add_up_at_any_interval_on_the_process_timer() -> Result<()> {
    weights_add_up_at_any_interval("itimer")
}

/// 1 ms is shorter than the kernel's tick, so the timers overrun.
fn weights_add_up_at_any_interval(engine: &str) -> Result<()> {
    [1, 7, 10, 37].into_iter().try_for_each(|interval| weights_add_up(Jdk::newest(), engine, interval, 3000))
}

fn weights_add_up(jdk: &'static Jdk, engine: &str, interval_ms: u32, cpu_ms: u32) -> Result<()> {
    let options = format!("start,event={engine},interval={interval_ms}ms,file=out.jfr");
    let run = Jvm::new(jdk, "Split").agent(&options).arg(cpu_ms.to_string()).run()?;
    let (recording, truth) = (run.recording("out.jfr")?, run.cpu_time("total")?);
    let nominal = MILLISECOND * interval_ms * u32::try_from(recording.count(is_burning))?;
    tolerance::within(recording.weight(is_burning), truth, 0.1)
        .and(tolerance::within(nominal, truth, 0.1).context("samples times the interval"))
        .context(options)
        .showing(&recording)
}

#[test]
fn a_fractional_interval_is_honoured() -> Result<()> {
    let options = "start,interval=10.1ms,file=out.jfr";
    let run = Jvm::new(Jdk::newest(), "Split").agent(options).arg("500").run()?;
    let recording = total_is_sampled(&run, Duration::from_micros(10_100), is_burning)?;
    ensure!(recording.settings["interval"] == "10100000", "{:?}", recording.settings);
    Ok(())
}

fn accounting_agrees_with_the_samples_and_the_process(jdk: &'static Jdk) -> Result<()> {
    // The shell's `times` ends with the user and system time of its children, as in `0m1.25s 0m0.04s`.
    let timed = Jvm::new(jdk, "Split").under(["sh", "-c", r#""$@" && times"#, "sh"]);
    let run = timed.agent(JFR).arg("1500").run()?;
    let times = run.stdout.split_whitespace().rev().take(2);
    let seconds = times.map(|time| time.trim_start_matches("0m").trim_end_matches('s').parse::<f64>());
    let truth = Duration::from_secs_f64(seconds.sum::<Result<f64, _>>()?);

    let recording = run.recording("out.jfr")?;
    let accounting = &recording.accounting;
    ensure!(accounting.recorded == recording.count(|_| true), "{recording}");
    let markers = ["[unknown_Java]", "[unknown_native]", "[signal_blocked]"];
    let marked = recording.count(|sample| markers.iter().any(|marker| sample.stack.has(marker)));
    ensure!(accounting.failed_walks == marked, "{recording}");
    ensure!(accounting.sampled_time == recording.weight(|_| true), "{recording}");
    tolerance::within(accounting.process_cpu_time, truth, 0.1).showing(&recording)?;
    tolerance::within(accounting.sampled_time, accounting.process_cpu_time, 0.1).showing(&recording)
}
