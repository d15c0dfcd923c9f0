//! Each way of waiting for a lock gets the time that it took, under its class and with its holder.

use anyhow::{Result, ensure};
use jvm_tests::{Jdk, Jvm, Observation, on_every_jdk, on_recent_jdks, tolerance};

use crate::support::Showing;
use crate::support::census::all_of;
use crate::support::walking::is_whole;

on_every_jdk!(ends: every_wait_gets_its_time);
on_recent_jdks!(newest: a_virtual_threads_waits_get_their_time);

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
