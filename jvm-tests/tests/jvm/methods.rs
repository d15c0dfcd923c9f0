//! Calls are counted exactly and timed as their callers see them, in classes that still verify.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvm_tests::{Finished, Jdk, Jvm, on_every_jdk, paths, tolerance};

use crate::support::census::all_of;
use crate::support::walking::is_whole;
use crate::support::{MILLISECOND, Showing, marked_line};

on_every_jdk!(ends: slow_calls_are_timed_through_exceptions_and_recursion);
on_every_jdk!(newest: rewritten_classes_verify_and_work);

fn one_turn(jdk: &'static Jdk, options: &str) -> Result<Finished> {
    let mut jvm = Jvm::new(jdk, "Calls").flag("-Xverify:all").agent(&format!("start,{options}")).spawn()?;
    jvm.proceed()?;
    jvm.wait()?.successful()
}

fn slow_calls_are_timed_through_exceptions_and_recursion(jdk: &'static Jdk) -> Result<()> {
    let run = one_turn(jdk, "trace=Calls.*:4ms,file=out.jfr")?;
    let recording = run.recording("out.jfr")?;
    for (method, calls) in [("work", 2510), ("fail", 10), ("recurse", 30), ("<init>", 10), ("often", 1000)] {
        let timing = recording.timings.get(&format!("Calls.{method}"));
        ensure!(timing.is_some_and(|timing| timing.calls == calls), "{method}: {timing:?}");
    }
    let failing = recording.timings["Calls.fail"];
    ensure!(failing.shortest >= 5 * MILLISECOND && failing.mean >= failing.shortest, "{failing:?}");

    // At each depth of the recursion a call has slept 5 ms for itself and for each call above it.
    let calls_of = |method: &str, caller: &str| -> Vec<Duration> {
        let calls = recording
            .observations
            .iter()
            .filter(|seen| seen.subject == method && is_whole(&seen.stack, "Calls.main"));
        let from_caller = calls.filter(|seen| {
            seen.stack.frames[0].is(method) && seen.stack.frames[1].method.starts_with(caller)
        });
        from_caller.map(|seen| Duration::from_nanos(seen.amount)).collect()
    };
    let check = |method: &str, caller, least: u32| {
        let calls = calls_of(&format!("Calls.{method}"), caller);
        ensure!(calls.len() == 10 && calls.iter().all(|&time| time >= least * MILLISECOND), "{calls:?}");
        ensure!(
            calls.iter().sum::<Duration>() <= run.cpu_time(method)?,
            "{calls:?} are longer than their callers saw"
        );
        Ok(())
    };
    let ways = [("work", "lambda", 5), ("fail", "catchFailure", 5), ("recurse", "lambda", 15)];
    all_of(ways.map(|(method, caller, least)| (method, check(method, caller, least)))).showing(&recording)?;
    ensure!(calls_of("Calls.recurse", "recurse").len() == 20, "{recording}");
    ensure!(recording.observations.iter().all(|seen| seen.amount >= 4_000_000), "{recording}");
    ensure!(run.reported("line")? as i64 == marked_line("Calls", "thrown")?, "{run}");
    Ok(())
}

/// Thousands of methods as javac makes them, some rewritten as they load and some while they run.
fn rewritten_classes_verify_and_work(jdk: &'static Jdk) -> Result<()> {
    let options =
        "start,trace=com.sun.tools.javac.*.*:1s,trace=java.util.*.*:1s,trace=java.lang.*.*:10s,file=out.jfr";
    let sources = ["Contention.java", "Cpu.java"].map(|name| paths::workloads().join(name));
    let javac = Jvm::new(jdk, "com.sun.tools.javac.Main").class_path(jdk.home.join("lib/tools.jar"));
    let run = javac
        .args(["-d", "."])
        .args(sources)
        .flags(["-Xverify:all", "-XX:TieredStopAtLevel=1"])
        .agent(options)
        .run()?;
    let timings = run.recording("out.jfr")?.timings;
    ensure!(run.messages().len() == 1 && run.path("Contention.class").exists(), "{run}");
    ensure!(timings.len() > 3000, "{} methods", timings.len());
    ensure!(
        [
            "java.util.HashMap.put",
            "java.lang.String.<init>",
            "com.sun.tools.javac.parser.JavaTokenizer.readToken"
        ]
        .iter()
        .all(|name| timings.contains_key(*name)),
        "{run}"
    );
    Ok(())
}

#[test]
fn a_method_as_the_event_counts_calls_by_stack() -> Result<()> {
    let run = one_turn(Jdk::newest(), "event=Calls.work(Z),file=out.collapsed,file=out.txt")?;
    let profile = run.collapsed("out.collapsed")?;
    let from = |caller| profile.count(|line| line.frames == ["Calls.main", caller, "Calls.work"]);
    ensure!([from("Calls.often"), from("Calls.seldom"), profile.total()] == [2000, 500, 2510], "{profile}");
    let text = run.text("out.txt")?;
    let row = text.lines().find(|line| line.ends_with("Calls.work(Z)J")).context("no timing")?;
    ensure!(row.split_whitespace().next() == Some("2510") && text.contains("--- 2000 calls"), "{text}");

    let sampled = one_turn(Jdk::newest(), "event=Calls.w*,interval=5,file=out.collapsed")?
        .collapsed("out.collapsed")?;
    tolerance::share(sampled.total(), 2510, 0.2).showing(&sampled)
}

#[test]
fn a_pattern_that_matches_nothing_says_so() -> Result<()> {
    let run = one_turn(Jdk::newest(), "trace=Calls.wrok,quiet,file=out.jfr")?;
    crate::support::only_message(&run, &["Calls.wrok", "matches no method"]).map(drop)
}
