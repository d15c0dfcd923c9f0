//! What the agent makes of good and bad options, and what it says about them.

use anyhow::{Result, ensure};
use jvm_tests::{Finished, Jdk, Jvm, on_every_jdk};

use crate::support::{MILLISECOND, is_burning, only_message, total_is_sampled};

on_every_jdk!(an_unknown_option_stops_the_jvm_and_names_the_nearest);
on_every_jdk!(newest: a_bad_path_leaves_the_application_unprofiled);

/// Runs `Hello`, which must get to say so.
fn hello(jdk: &'static Jdk, options: &str) -> Result<Finished> {
    let run = Jvm::new(jdk, "Hello").agent(options).run()?;
    ensure!(run.stdout.lines().any(|line| line == "hello"), "the application did not run\n{run}");
    Ok(run)
}

fn is_refused(jdk: &'static Jdk, option: &str, words: &[&str]) -> Result<()> {
    let run = Jvm::new(jdk, "Hello").agent(&format!("start,file=out.jfr,{option}")).spawn()?.wait()?;
    ensure!(run.status.code() == Some(1) && !run.stdout.contains("hello"), "the JVM started\n{run}");
    ensure!(!run.path("out.jfr").exists(), "a file was left behind\n{run}");
    only_message(&run, words).map(drop)
}

fn an_unknown_option_stops_the_jvm_and_names_the_nearest(jdk: &'static Jdk) -> Result<()> {
    is_refused(jdk, "treads", &["treads", "threads"])
}

#[test]
fn bad_values_are_refused_by_name() -> Result<()> {
    let intervals = ["interval=-1", "interval=10xs", "interval="];
    let others = ["cstack=bogus", "alloc=abc", "flat=x", "loglevel=loud"];
    for option in intervals.into_iter().chain(others) {
        is_refused(Jdk::newest(), option, &[option.split('=').next().unwrap_or(option)])?;
    }
    Ok(())
}

#[test]
fn a_number_out_of_range_leaves_the_application_unprofiled() -> Result<()> {
    let thirty_digits = format!("interval={}", "9".repeat(30));
    for option in ["interval=0", &thirty_digits, "jstackdepth=0", "signal=9", "memlimit=1"] {
        let run = hello(Jdk::newest(), &format!("start,file=out.jfr,{option}"))?;
        only_message(&run, &[option])?;
        ensure!(
            run.stdout
                == "hello
" && !run.path("out.jfr").exists(),
            "{run}"
        );
    }
    Ok(())
}

#[test]
fn what_async_profiler_accepts_starts_a_run_without_a_word() -> Result<()> {
    for (options, warnings) in [
        ("event=cpu", 0),
        ("event=alloc,interval=10ms", 0),
        ("chunksize=0,chunktime=0", 0),
        ("wall=0", 0),
        ("wall,filter", 0),
        ("features=agct", 0),
        ("trace=Hello.main:100ms,interval=2", 0),
        ("event=ctimer,alluser", 1),
        ("filter", 1),
    ] {
        let run =
            Jvm::new(Jdk::newest(), "Hello").agent_exactly(&format!("start,file=out.jfr,{options}")).run()?;
        ensure!(
            run.stdout
                == "hello
" && run.stderr.lines().count() == warnings,
            "{run}"
        );
        ensure!(run.recording("out.jfr")?.chunks == 1, "{run}");
    }
    Ok(())
}

#[test]
fn keys_ignore_case_and_async_profilers_tuning_options_do_nothing() -> Result<()> {
    let options = "START,cpu,Interval=0.002s,FILE=out.jfr,mcache,jfropts=mem,clock=tsc,tlab";
    let run = Jvm::new(Jdk::newest(), "Split").agent(options).arg("300").run()?;
    only_message(&run, &[])?;
    total_is_sampled(&run, 2 * MILLISECOND, is_burning).map(drop)
}

fn a_bad_path_leaves_the_application_unprofiled(jdk: &'static Jdk) -> Result<()> {
    for (path, cause) in
        [("missing/out.jfr", "no such file"), ("missing/out.txt", "no such file"), (".", "directory")]
    {
        let run = hello(jdk, &format!("start,file={path}"))?;
        let message = only_message(&run, &[path, "file="])?;
        ensure!(message.to_lowercase().contains(cause) && run.stdout == "hello\n", "{run}");
    }
    Ok(())
}

#[test]
fn without_an_action_the_agent_waits() -> Result<()> {
    let run = hello(Jdk::newest(), "event=cpu,file=out.jfr")?;
    ensure!(run.stdout == "hello\n" && run.messages().is_empty() && !run.path("out.jfr").exists(), "{run}");
    Ok(())
}

#[test]
fn version_prints_the_version() -> Result<()> {
    let run = hello(Jdk::newest(), "version")?;
    ensure!(run.stdout.contains(env!("CARGO_PKG_VERSION")), "{run}");
    Ok(())
}

#[test]
fn log_takes_the_messages_off_standard_error() -> Result<()> {
    let run = hello(Jdk::newest(), "start,event=ctimer,file=out.jfr,log=agent.log")?;
    let log = run.text("agent.log")?;
    ensure!(run.stderr.is_empty() && log.lines().count() == 1, "{log}\n{run}");
    ensure!(log.starts_with("[jvmprof] ") && log.contains("CPU timers"), "{log}");
    Ok(())
}

#[test]
fn quiet_and_loglevel_silence_what_is_below_them() -> Result<()> {
    for (options, messages) in [
        ("file=out.jfr,loglevel=info", 1),
        ("file=out.jfr,loglevel=warn", 0),
        ("file=out.jfr,quiet", 0),
        ("file=missing/out.jfr,quiet", 1),
        ("file=missing/out.jfr,loglevel=error", 1),
        ("file=missing/out.jfr,loglevel=none", 0),
    ] {
        let run = hello(Jdk::newest(), &format!("start,event=ctimer,{options}"))?;
        ensure!(run.messages().len() == messages, "expected {messages} messages\n{run}");
    }
    Ok(())
}
