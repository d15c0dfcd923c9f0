//! The holders of locks, deadlocks, and threads that are still waiting.

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Jdk, Jvm, on_every_jdk, on_recent_jdks, tolerance};
use serde_json::Value;

on_every_jdk!(
    lock_samples_alone_show_the_holder_and_its_stack,
    a_deadlock_that_is_older_than_the_run_is_named
);
on_recent_jdks!(newest: a_deadlock_of_virtual_threads_is_named_when_the_run_ends);

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn lock_samples_alone_show_the_holder_and_its_stack(jdk: &'static Jdk) -> Result<()> {
    let run = Jvm::new(jdk, "LockKeeper").agent("start,event=lock,file=out.jfr,file=out.collapsed").run()?;
    let on_file = |line: &str| jvmprof(line).arg(run.path("out.jfr"));
    let summary = on_file("summary --json").run()?.json()?;
    ensure!(list(&summary["events"]).len() == 1, "{summary}");
    let holders = list(&summary["events"][0]["holders"]);
    let in_method = |method: &str| {
        let has_it =
            |holder: &&Value| holder["thread"] == "keeper" && holder["stack"].to_string().contains(method);
        holders.iter().filter(has_it).filter_map(|holder| holder["amount"].as_u64()).sum::<u64>()
    };
    for (lock, method) in [("monitor", "LockKeeper.reload:"), ("lock", "LockKeeper.rebuild:")] {
        tolerance::near(in_method(method), run.reported(lock)?, 0.2)
            .with_context(|| format!("{lock}: {holders:?}"))?;
    }
    // A signal that is sent just before a release arrives after it.
    let inside = in_method("LockKeeper.reload:") + in_method("LockKeeper.rebuild:");
    ensure!(in_method("LockKeeper.") - inside < inside / 20, "{holders:?}");
    let text = on_file("summary").run()?.stdout;
    ensure!(
        text.contains("(Thread.sleep), on \"keeper\"") && text.contains("at LockKeeper.reload:"),
        "{text}"
    );

    // Scripts that read the waits get no stack of a holder among them.
    let held = on_file("convert -e lockholder").arg("-").run()?.stacks()?;
    let waits = [run.collapsed("out.collapsed")?, on_file("convert").arg("-").run()?.stacks()?];
    ensure!(held.count_in("LockKeeper.rebuild") > 20, "{held}");
    ensure!(waits.iter().all(|waits| waits.total() > 0 && waits.count_in("Cpu.burn") == 0), "{}", waits[0]);
    Ok(())
}

fn has_the_cycle(summary: &Value) -> Result<()> {
    let [cycle] = list(&summary["deadlocks"]) else { anyhow::bail!("not one deadlock in {summary}") };
    let mut waits: Vec<_> =
        list(cycle).iter().map(|wait| ["thread", "method", "holder"].map(|key| wait[key].as_str())).collect();
    waits.sort_unstable();
    let expected = [["left", "Deadlock.enterMonitor", "right"], ["right", "Deadlock.takeLock", "left"]];
    ensure!(waits == expected.map(|wait| wait.map(Some)), "{cycle}");
    Ok(())
}

fn a_deadlock_that_is_older_than_the_run_is_named(jdk: &'static Jdk) -> Result<()> {
    let mut jvm = Jvm::new(jdk, "Deadlock").arg("1").spawn()?;
    jvm.wait_for("deadlocked")?;
    let collect =
        jvmprof("-d 2 -e lock -f out.jfr -f out.txt -o summary").arg(jvm.pid().to_string()).run()?;
    jvm.wait()?.successful()?;
    has_the_cycle(&jvmprof("summary --json").arg(collect.path("out.jfr")).run()?.json()?)?;
    let text = collect.text("out.txt")?;
    ensure!(text.lines().take(4).any(|line| line.starts_with("Deadlock: 2 threads")), "{text}");
    collect.recording("out.jfr").map(drop)
}

fn is_named_at_the_end(jvm: Jvm) -> Result<Value> {
    let run = jvm.arg("3").agent("start,event=lock,file=out.jfr").run()?;
    let summary = jvmprof("summary --json").arg(run.path("out.jfr")).run()?.json()?;
    let is_of_crowd = |wait: &&Value| {
        wait["thread"] == "crowd" && wait["method"] == "Deadlock.acquire" && wait["holder"].is_null()
    };
    ensure!(list(&summary["still_waiting"]).iter().filter(is_of_crowd).count() == 3, "{summary}");
    has_the_cycle(&summary).map(|()| summary)
}

#[test]
fn the_threads_that_still_wait_at_the_end_are_listed_and_idle_ones_are_not() -> Result<()> {
    let summary = is_named_at_the_end(Jvm::new(Jdk::newest(), "Deadlock"))?;
    ensure!(
        list(&summary["still_waiting"]).len() == 3
            && summary["deadlocks"].to_string().contains("Deadlock$Gate"),
        "{summary}"
    );
    Ok(())
}

fn a_deadlock_of_virtual_threads_is_named_when_the_run_ends(jdk: &'static Jdk) -> Result<()> {
    let run =
        Jvm::with_virtual_threads(jdk, "VirtualLockCycle")?.agent("start,event=lock,file=out.jfr").run()?;
    let text = jvmprof("summary").arg(run.path("out.jfr")).run()?.stdout;
    let has_edge = |diner: u32| {
        let words = [
            format!("  \"diner-{diner}\" waits in VirtualLockCycle.dine:"),
            format!("\"diner-{}\" holds", (diner + 1) % 3),
        ];
        text.lines().any(|line| line.starts_with(&words[0]) && line.ends_with(&words[1]))
    };
    ensure!(text.contains("Deadlock: 3 threads") && (0..3).all(has_edge), "{text}");
    Ok(())
}

#[test]
fn a_monitor_that_a_pinned_virtual_thread_holds_is_a_part_of_its_cycle() -> Result<()> {
    let Some(jdk) = Jdk::find(21) else {
        jvm_tests::skip("JDK 21 is not installed");
        return Ok(());
    };
    let jvm = Jvm::with_virtual_threads(jdk, "VirtualDeadlock")?;
    is_named_at_the_end(jvm.flag("-Djdk.virtualThreadScheduler.parallelism=3")).map(drop)
}
