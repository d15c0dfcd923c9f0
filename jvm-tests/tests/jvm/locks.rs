//! Each way of waiting for a lock gets the time that it took, under its class and with its holder.

use std::time::Instant;

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Finished, Jdk, Jvm, Observation, on_every_jdk, on_recent_jdks, tolerance};

use crate::support::Showing;
use crate::support::census::all_of;
use crate::support::walking::is_whole;

on_every_jdk!(ends: every_wait_gets_its_time);
on_recent_jdks!(newest: a_virtual_threads_waits_get_their_time);
on_every_jdk!(ends: a_deadlock_is_recorded_at_exit, a_deadlock_is_recorded_at_stop);
on_recent_jdks!(
    a_deadlock_of_virtual_threads_is_recorded_at_exit,
    a_deadlock_of_virtual_threads_is_recorded_at_stop
);

/// The method, the end of the lock's class, and whether anybody holds it.
const WAYS: [(&str, &str, bool); 5] = [
    ("monitor", "Contention$Gate", true),
    ("lock", "ReentrantLock$NonfairSync", true),
    ("condition", "$ConditionObject", false),
    ("semaphore", "Semaphore$NonfairSync", false),
    ("pool", "$ConditionObject", false),
];

fn waits_get_their_time(jvm: Jvm, entry: &str) -> Result<()> {
    let run =
        jvm.agent("start,event=lock,total,file=out.jfr,file=out.collapsed").args(["6", "40000"]).run()?;
    let (recording, collapsed) = (run.recording("out.jfr")?, run.collapsed("out.collapsed")?);
    let check = |method: &str, class: &str, is_held: bool| {
        let frame = format!("Contention.{method}");
        let is_it = |seen: &Observation| seen.stack.has(&frame) && seen.subject.ends_with(class);
        let time =
            recording.amount(|seen| is_it(seen) && seen.thread == "waiter" && is_whole(&seen.stack, entry));
        tolerance::near(time, run.reported(method)?, 0.15)?;
        tolerance::near(
            collapsed.count(|line| line.has(&frame) && line.leaf().ends_with(&format!("{class}_[i]"))),
            time,
            0.01,
        )?;
        let owners: Vec<_> = recording
            .observations
            .iter()
            .filter(|seen| is_it(seen))
            .map(|seen| seen.owner.as_deref())
            .collect();
        ensure!(
            owners.iter().all(|&owner| owner == is_held.then_some("holder")),
            "the owners are {owners:?}"
        );
        Ok(())
    };
    all_of(WAYS.map(|(method, class, is_held)| (method, check(method, class, is_held))))
        .showing(&recording)?;

    let is_idle =
        |seen: &Observation| seen.kind == "jdk.ThreadPark" && seen.thread.to_lowercase().contains("pool");
    let is_sleep = |seen: &Observation| seen.stack.has("Contention.linger");
    ensure!(
        recording.amount(|seen| is_idle(seen) || is_sleep(seen)) < 20_000_000,
        "idle time counts\n{recording}"
    );
    ensure!(run.stdout.lines().count() == WAYS.len(), "the JVM has printed a warning\n{run}");
    Ok(())
}

fn every_wait_gets_its_time(jdk: &'static Jdk) -> Result<()> {
    waits_get_their_time(Jvm::new(jdk, "Contention"), "java.lang.Thread.run")
}

fn a_virtual_threads_waits_get_their_time(jdk: &'static Jdk) -> Result<()> {
    waits_get_their_time(
        Jvm::with_virtual_threads(jdk, "VirtualContention")?,
        "jdk.internal.vm.Continuation.enter",
    )
}

#[test]
fn waits_below_the_threshold_are_sampled_by_their_length() -> Result<()> {
    const THRESHOLD: u64 = 8_000_000;
    let jvm = Jvm::new(Jdk::newest(), "Contention").args(["120", "2000"]);
    let run = jvm.agent(&format!("start,lock={THRESHOLD},total,file=out.collapsed")).run()?;
    let collapsed = run.collapsed("out.collapsed")?;
    let waited = WAYS.iter().map(|(method, ..)| run.reported(method)).sum::<Result<u64>>()?;
    let [waited, threshold] = [waited, THRESHOLD].map(std::time::Duration::from_nanos);
    tolerance::due_samples(collapsed.count_in("Contention.timeWait") / THRESHOLD, waited, threshold)
        .showing(&collapsed)
}

#[derive(PartialEq)]
enum RunEnd {
    Stop,
    Exit,
}

fn profile_deadlock(jvm: Jvm, crowd: u64, end: RunEnd) -> Result<Finished> {
    let mut jvm = jvm.agent("start,event=lock,file=out.jfr").arg(crowd.to_string()).spawn()?;
    jvm.wait_for("deadlocked")?;
    if end == RunEnd::Stop {
        jvmprof(&format!("stop {}", jvm.pid())).run()?;
    }
    jvm.proceed()?;
    jvm.wait()
}

fn deadlock_is_recorded(jvm: Jvm, entry: &str, end: RunEnd) -> Result<()> {
    const CROWD: usize = 600;
    let launch = Instant::now();
    let run = profile_deadlock(jvm, CROWD as u64, end)?;
    let possible = run.reported("waited")?..launch.elapsed().as_nanos() as u64;
    let recording = run.recording("out.jfr")?;
    let check = |thread: &str, method: &str, class: &str, count: usize| {
        let frame = format!("Deadlock.{method}");
        let waits = recording.observations.iter().filter(|seen| {
            seen.thread == thread
                && seen.stack.has(&frame)
                && seen.subject.ends_with(class)
                && is_whole(&seen.stack, entry)
        });
        let found = waits.filter(|seen| possible.contains(&seen.amount)).count();
        ensure!(found == count, "{found} waits of {possible:?} ns, expected {count}");
        Ok(())
    };
    all_of([
        ("monitor", check("left", "enterMonitor", "Deadlock$Gate", 1)),
        ("lock", check("right", "takeLock", "ReentrantLock$NonfairSync", 1)),
        ("semaphore", check("crowd", "acquire", "Semaphore$NonfairSync", CROWD)),
    ])
    .showing(&recording)?;

    let is_ours = |seen: &Observation| ["left", "right", "crowd"].contains(&seen.thread.as_str());
    let idle = recording.observations.iter().find(|seen| !is_ours(seen) && possible.contains(&seen.amount));
    ensure!(idle.is_none(), "an idle thread counts: {idle:?}");
    let dropped = recording.other_accounts["lock"].dropped;
    ensure!(dropped == 0, "{dropped} waits were dropped");
    Ok(())
}

fn a_deadlock_is_recorded_at_exit(jdk: &'static Jdk) -> Result<()> {
    deadlock_is_recorded(Jvm::new(jdk, "Deadlock"), "java.lang.Thread.run", RunEnd::Exit)
}

fn a_deadlock_is_recorded_at_stop(jdk: &'static Jdk) -> Result<()> {
    deadlock_is_recorded(Jvm::new(jdk, "Deadlock"), "java.lang.Thread.run", RunEnd::Stop)
}

/// Before JDK 24, the two threads of the deadlock are pinned to their carriers.
fn virtual_deadlock_is_recorded(jdk: &'static Jdk, end: RunEnd) -> Result<()> {
    let jvm =
        Jvm::with_virtual_threads(jdk, "VirtualDeadlock")?.flag("-Djdk.virtualThreadScheduler.parallelism=3");
    deadlock_is_recorded(jvm, "jdk.internal.vm.Continuation.enter", end)
}

fn a_deadlock_of_virtual_threads_is_recorded_at_exit(jdk: &'static Jdk) -> Result<()> {
    virtual_deadlock_is_recorded(jdk, RunEnd::Exit)
}

fn a_deadlock_of_virtual_threads_is_recorded_at_stop(jdk: &'static Jdk) -> Result<()> {
    virtual_deadlock_is_recorded(jdk, RunEnd::Stop)
}

#[test]
fn a_wait_for_class_initialisation_is_not_charged_to_later_code() -> Result<()> {
    let jvm = Jvm::with_virtual_threads(Jdk::newest(), "VirtualClassInit")?;
    let recording = jvm.agent("start,lock=0,file=out.jfr").run()?.recording("out.jfr")?;
    let waits_in = |method| recording.observations.iter().filter(|seen| seen.stack.has(method)).count();
    ensure!(waits_in("java.util.concurrent.Phaser.arriveAndAwaitAdvance") > 100, "{recording}");
    ensure!(waits_in("VirtualClassInit.rest") == 0, "{recording}");
    Ok(())
}

#[test]
fn unfinished_waits_of_too_many_virtual_threads_count_as_dropped() -> Result<()> {
    const CROWD: u64 = 10_000;
    let jvm = Jvm::with_virtual_threads(Jdk::newest(), "VirtualDeadlock")?;
    let recording = profile_deadlock(jvm, CROWD, RunEnd::Exit)?.recording("out.jfr")?;
    let is_deadlocked = |seen: &&Observation| {
        ["enterMonitor", "takeLock", "acquire"]
            .iter()
            .any(|method| seen.stack.has(&format!("Deadlock.{method}")))
            && seen.amount > 400_000_000
    };
    let recorded = recording.observations.iter().filter(is_deadlocked).count() as u64;
    let dropped = recording.other_accounts["lock"].dropped;
    ensure!(recorded > 1000 && recorded + dropped == CROWD + 2, "{recorded} recorded and {dropped} dropped");
    Ok(())
}
