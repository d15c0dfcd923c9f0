//! The engines beside CPU time, started and stopped in a JVM that runs on.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jvm_tests::{Collapsed, Jdk, Jvm, Recording, on_every_jdk, tolerance};

use crate::support::Target;

on_every_jdk!(newest: stopping_restores_the_classes_and_nothing_carries_over);

const INTERVAL: Duration = Duration::from_millis(10);

/// Profiles the wall clock for about `time`. The run lasted at least the first duration, and at most the second.
fn wall_profile(target: &Target, flags: &str, time: Duration) -> Result<(Collapsed, [Duration; 2])> {
    let before = Instant::now();
    target.jvmprof(&format!("start -e wall -i 10ms -o collapsed {flags}")).run()?;
    std::thread::sleep(time);
    let profile = Collapsed::parse(&target.jvmprof("stop").run()?.stdout)?;
    Ok((profile, [time, before.elapsed()]))
}

fn is_between(samples: f64, [least, most]: [Duration; 2], slack: f64) -> Result<()> {
    let [least, most] = [least, most].map(|time| time.div_duration_f64(INTERVAL));
    ensure!(
        (least * (1.0 - slack)..=most * (1.0 + slack)).contains(&samples),
        "{samples} samples, not {least:.0} to {most:.0}"
    );
    Ok(())
}

#[test]
fn each_of_2000_idle_threads_gets_its_samples() -> Result<()> {
    let target = Target::start(Jvm::new(Jdk::newest(), "Idlers").args(["2000", "0"]))?;
    let (profile, times) = wall_profile(&target, "-t", Duration::from_secs(2))?;
    let mut by_thread = HashMap::<&str, u64>::new();
    for line in profile
        .lines
        .iter()
        .filter(|line| line.thread() == Some("idler") && line.has("java/lang/Thread.sleep"))
    {
        *by_thread.entry(&line.frames[0]).or_default() += line.count;
    }
    ensure!(by_thread.len() == 2000, "{} threads\n{profile}", by_thread.len());
    by_thread.values().try_for_each(|&samples| is_between(samples as f64, times, 0.02))?;

    let (filtered, _) =
        wall_profile(&target, &format!("-t --filter 1,{0}-{0}", target.pid), Duration::from_millis(50))?;
    let own = format!("tid={}]", target.pid);
    ensure!(
        filtered.total() > 0 && filtered.lines.iter().all(|line| line.frames[0].ends_with(&own)),
        "{filtered}"
    );
    target.finish().map(drop)
}

#[test]
fn a_subset_of_100000_virtual_threads_stands_for_all() -> Result<()> {
    let Some(jdk) = Some(Jdk::newest()).filter(|jdk| jdk.version >= 21) else {
        jvm_tests::skip("no JDK has virtual threads");
        return Ok(());
    };
    let target = Target::start(Jvm::with_virtual_threads(jdk, "Parked")?.args(["100000", "1000"]))?;
    let (profile, times) = wall_profile(&target, "", Duration::from_secs(3))?;
    for (method, threads) in [("Parked.most", 75_000.0), ("Parked.rest", 25_000.0)] {
        is_between(profile.count_in(method) as f64 / threads, times, 0.15)
            .with_context(|| format!("{method}\n{profile}"))?;
    }
    target.finish().map(drop)
}

#[test]
fn no_sample_moves_between_sleeps_or_dumps() -> Result<()> {
    let mut target = Target::start(Jvm::new(Jdk::newest(), "Idlers").args(["0", "2000"]))?;
    target.jvmprof("start -e wall -i 10ms -o collapsed").run()?;
    let dump = |target: &Target| Collapsed::parse(&target.jvmprof("dump").run()?.stdout);
    let mut firsts = Vec::new();
    let mut earliest = Instant::now();
    target.jvm.proceed()?;
    for method in ["first", "second"] {
        target.jvm.wait_for(method)?;
        std::thread::sleep(Duration::from_millis(700));
        let profile = dump(&target)?;
        let so_far = profile.count_in(&format!("Idlers.{method}"));
        is_between(so_far as f64, [Duration::from_millis(700), earliest.elapsed()], 0.05)
            .with_context(|| profile.to_string())?;
        firsts.push(profile.count_in("Idlers.first"));
        earliest += Duration::from_secs(2);
    }
    target.jvm.wait_for("done")?;
    let profile = Collapsed::parse(&target.jvmprof("stop").run()?.stdout)?;
    let run = target.finish()?;
    for method in ["first", "second"] {
        tolerance::within(
            INTERVAL * profile.count_in(&format!("Idlers.{method}")) as u32,
            run.cpu_time(method)?,
            0.03,
        )?;
    }
    ensure!(firsts[1] == profile.count_in("Idlers.first"), "{firsts:?}\n{profile}");
    Ok(())
}

/// Records one turn of `Calls`.
fn turn(target: &mut Target, flags: &str) -> Result<Recording> {
    let start = target.jvmprof(&format!("start -f out.jfr {flags}")).run()?;
    target.jvm.proceed()?;
    target.jvm.wait_for("ready")?;
    target.jvmprof("stop").run()?;
    start.recording("out.jfr")
}

fn kinds(recording: &Recording) -> BTreeSet<&str> {
    let others = recording.observations.iter().map(|seen| &*seen.kind);
    others
        .chain(recording.samples.first().map(|_| "cpu"))
        .chain(recording.timings.keys().map(|_| "timing"))
        .collect()
}

fn stopping_restores_the_classes_and_nothing_carries_over(jdk: &'static Jdk) -> Result<()> {
    // A probe moves the call that the method sleeps in.
    let places_of_sleep = |recording: &Recording| -> BTreeSet<i64> {
        let asleep = recording
            .observations
            .iter()
            .filter(|seen| seen.stack.has_calls(&["Calls.fail", "java.lang.Thread.sleep"]));
        asleep.filter_map(|seen| seen.stack.frame("Calls.fail")).map(|frame| frame.bci).collect()
    };
    let mut target = Target::start(Jvm::new(jdk, "Calls"))?;
    for _ in 0..2 {
        let probed = turn(&mut target, "--all --wall 1ms --alloc 1k --trace Calls.fail")?;
        ensure!(
            probed.timings.get("Calls.fail").is_some_and(|timing| timing.calls == 10),
            "{:?}",
            probed.timings
        );
        let restored = turn(&mut target, "--wall 1ms")?;
        let places = [&probed, &restored].map(places_of_sleep);
        ensure!(places[0].first() > Some(&3) && places[1] == BTreeSet::from([3]), "{places:?}");
        ensure!(kinds(&restored) == BTreeSet::from(["profiler.WallClockSample"]), "{:?}", kinds(&restored));
    }
    target.finish().map(drop)
}

#[test]
fn a_cpu_profile_after_a_lock_profile_has_no_lock_event() -> Result<()> {
    let mut jvm = Jvm::new(Jdk::newest(), "Contention")
        .args(["100000", "2000"])
        .agent("start,event=lock,file=locks.jfr")
        .spawn()?;
    jvm.wait_for_message("sampling")?;
    let target = Target { pid: jvm.pid(), jvm };
    while !target.jvmprof("dump -o collapsed").run()?.stdout.contains("Contention.pool") {}
    target.jvmprof("stop").run()?;
    let mut seen = Vec::new();
    for events in ["cpu", "alloc,cpu,lock", "lock,alloc,cpu", "cpu,lock,alloc", "cpu"] {
        let recording =
            target.jvmprof(&format!("-d 0.4 -i 100us -e {events} -f out.jfr")).run()?.recording("out.jfr")?;
        let mut accounts: Vec<_> = recording.other_accounts.keys().cloned().collect();
        accounts.sort();
        let has_locks =
            kinds(&recording).is_superset(&BTreeSet::from(["jdk.ThreadPark", "jdk.JavaMonitorEnter"]));
        ensure!(
            !recording.samples.is_empty() && has_locks != recording.observations.is_empty(),
            "{events}: {recording}"
        );
        seen.push(format!("{accounts:?} {has_locks} {}", recording.settings["interval"]));
    }
    let [alone, mixed] = ["[] false 100000", r#"["alloc", "lock", "lockholder"] true 100000"#];
    ensure!(seen == [alone, mixed, mixed, mixed, alone], "{seen:?}");
    Ok(())
}
