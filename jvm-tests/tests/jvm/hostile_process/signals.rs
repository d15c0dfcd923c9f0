//! The application's own signal handlers and queued signals work beside the agent's.

use anyhow::{Result, ensure};
use jvm_tests::{Jdk, Jvm, compile, on_every_jdk, skip, tolerance};

use super::{says, steps};
use crate::support::privileges::{as_user, have_root, have_user_only_perf_events};
use crate::support::{JFR, MILLISECOND, Showing, is_burning, only_message, total_is_sampled};

on_every_jdk!(a_later_crash_reporter_does_not_take_guarded_reads_for_crashes);
on_every_jdk!(newest:
    a_blocked_real_time_signal_leaves_the_queue_to_the_application,
    a_full_signal_queue_neither_kills_nor_stops_sampling,
    the_wall_clock_queues_one_signal_for_a_thread_that_blocks_it,
    cpu_timers_leave_half_of_the_signal_queue,
    signals_of_other_descriptors_reach_the_earlier_handler,
);

/// The `RLIMIT_SIGPENDING` of the tests that fill it.
const QUEUE: u64 = 400;

/// Pending signals are counted for each user, so each test and JDK has a user of its own.
fn with_short_queue(jdk: &'static Jdk, test: u32, calls: &str) -> Result<Jvm> {
    let jvm = steps(jdk, "signals.c", calls)?.under(["prlimit", &format!("--sigpending={QUEUE}")]);
    Ok(as_user(jvm, 60_000 + 100 * test + jdk.version))
}

fn a_later_crash_reporter_does_not_take_guarded_reads_for_crashes(jdk: &'static Jdk) -> Result<()> {
    // Older JVMs recognise a guarded read only on a Java thread. For other threads the agent must first notice
    // the new handler, which it looks for several times a second.
    let pause = if jdk.version < 17 { 2000 } else { 0 };
    let calls =
        format!("install_crash_reporter mislead_walkers=300 sleep={pause} mislead_in_native_thread=300");
    let run = steps(jdk, "signals.c", &calls)?.agent(JFR).run()?;
    let recording = run.recording("out.jfr")?;
    let used = run.cpu_time("mislead_walkers")? + run.cpu_time("mislead_in_native_thread")?;
    tolerance::due_samples(recording.count_in("mislead"), used, MILLISECOND).showing(&recording)
}

fn a_blocked_real_time_signal_leaves_the_queue_to_the_application(jdk: &'static Jdk) -> Result<()> {
    if !have_user_only_perf_events() {
        return Ok(());
    }
    let jvm = with_short_queue(
        jdk,
        0,
        "block=40 burn=700 unblock=40 burn=300 block=40 burn=500 fill_signal_queue=41",
    )?;
    let run = jvm.agent(&format!("{JFR},signal=40")).run()?;
    ensure!(run.reported("fill_signal_queue")? > QUEUE * 3 / 4, "{run}");
    let recording = run.recording("out.jfr")?;
    ensure!(recording.count(is_burning) > 200, "sampling did not resume\n{recording}");
    let taken = recording.accounting.recorded + recording.accounting.dropped;
    ensure!(taken >= run.cpu_time("total")?.as_millis() as u64 * 9 / 10, "{taken} are counted\n{recording}");
    Ok(())
}

fn a_full_signal_queue_neither_kills_nor_stops_sampling(jdk: &'static Jdk) -> Result<()> {
    if !have_user_only_perf_events() {
        return Ok(());
    }
    let jvm = with_short_queue(jdk, 1, "sleep=200 fill_signal_queue=41 burn=500")?;
    total_is_sampled(&jvm.agent(&format!("{JFR},signal=40")).run()?, MILLISECOND, is_burning).map(drop)
}

fn the_wall_clock_queues_one_signal_for_a_thread_that_blocks_it(jdk: &'static Jdk) -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let jvm = with_short_queue(jdk, 2, "block=40 burn=1500 fill_signal_queue=41")?;
    let run = jvm.agent("start,event=wall,interval=1ms,signal=40,file=out.collapsed").run()?;
    ensure!(run.reported("fill_signal_queue")? > QUEUE * 9 / 10, "{run}");
    let profile = run.collapsed("out.collapsed")?;
    ensure!(profile.count_in("[signal_blocked]") > QUEUE, "{profile}");
    Ok(())
}

fn cpu_timers_leave_half_of_the_signal_queue(jdk: &'static Jdk) -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let jvm = with_short_queue(jdk, 3, &format!("park={QUEUE} fill_signal_queue=41"))?;
    let run = jvm.agent(&format!("{JFR},event=ctimer")).run()?;
    ensure!(run.reported("fill_signal_queue")? >= QUEUE / 2, "{run}");
    says(&run, &["not sampled", "ulimit -i"])
}

fn signals_of_other_descriptors_reach_the_earlier_handler(jdk: &'static Jdk) -> Result<()> {
    let jvm = steps(jdk, "signals.c", "signal_input=200 burn=300 stray_signals")?;
    let run =
        jvm.env("LD_PRELOAD", compile::native("signals.c")?).env("TAKE_SIGPROF", "1").agent(JFR).run()?;
    ensure!(run.reported("signal_input")? == 200 && run.reported("stray_signals")? == 0, "{run}");
    total_is_sampled(&run, MILLISECOND, is_burning).map(drop)
}

#[test]
fn the_jdks_cpu_time_sampler_works_beside_another_signal_and_the_user_is_told_so() -> Result<()> {
    let Some(jdk) = Some(Jdk::newest()).filter(|jdk| jdk.version >= 25) else {
        skip("no JDK from 25 on is installed");
        return Ok(());
    };
    let jvm = |options: &str| {
        let recorder = "-XX:StartFlightRecording=jdk.CPUTimeSample#enabled=true,filename=jdk.jfr";
        Jvm::new(jdk, "Split").flag(recorder).agent(options).arg("400").run()
    };
    says(&jvm(JFR)?, &["jdk.CPUTimeSample", "signal=26"])?;

    let run = jvm(&format!("{JFR},signal=26"))?;
    ensure!(!only_message(&run, &[])?.contains("CPUTimeSample"), "{run}");
    ensure!(run.recording("jdk.jfr")?.counts.get("jdk.CPUTimeSample") > Some(&0), "{run}");
    total_is_sampled(&run, MILLISECOND, is_burning).map(drop)
}
