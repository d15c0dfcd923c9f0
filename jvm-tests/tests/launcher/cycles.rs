//! Starting, dumping and stopping again and again, while the JVM changes under the profiler.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};
use jvm_tests::collapsed::Line;
use jvm_tests::{Collapsed, Jdk, compile, on_every_jdk, tolerance};
use tempfile::TempDir;

use crate::support::{Target, procfs, restless};

on_every_jdk!(newest: classes_that_are_unloaded_between_dumps_keep_their_names);

fn collapsed(target: &Target, line: &str) -> Result<Collapsed> {
    Collapsed::parse(&target.jvmprof(line).args(["-o", "collapsed"]).run()?.stdout)
}

fn classes_that_are_unloaded_between_dumps_keep_their_names(jdk: &'static Jdk) -> Result<()> {
    let is_burning = |line: &Line| line.has("Cpu.burn");
    let is_named =
        |line: &Line| line.frames.iter().any(|frame| frame.starts_with("Hot") && frame.ends_with(".hot"));
    let mut target = Target::start(restless(jdk, "classes")?)?;
    let profile = target.while_going(|target| {
        target.jvmprof("start -i 1ms").run()?;
        let mut burning = 0;
        while burning < 1200 {
            std::thread::sleep(Duration::from_millis(200));
            let now = collapsed(target, "dump")?.count(is_burning);
            ensure!(now >= burning, "a dump has {now} samples, and the one before had {burning}");
            burning = now;
        }
        collapsed(target, "stop")
    })?;
    let run = target.finish()?;
    ensure!(run.reported("unloaded")? >= 40, "the classes stayed\n{run}");
    let (named, all) = (profile.count(|line| is_burning(line) && is_named(line)), profile.count(is_burning));
    ensure!(named * 100 >= all * 99, "{named} of {all} samples are named\n{profile}");
    Ok(())
}

#[test]
fn libraries_come_and_go_while_profiling_starts_and_stops() -> Result<()> {
    let (folder, mut jvm) = (TempDir::new()?, restless(Jdk::newest(), "libraries")?);
    for name in ["libstay.so", "libfirst.so", "libsecond.so"] {
        fs::copy(compile::native("symbols.cpp")?, folder.path().join(name))?;
        jvm = jvm.arg(folder.path().join(name));
    }
    let mut target = Target::start(jvm)?;
    let (mut cycles, mut named, mut all) = (0, 0, 0);
    target.while_going(|target| {
        while cycles < 40 || all < 500 {
            let profile = collapsed(target, "-d 30ms -i 1ms --all-user --lib")?;
            named += profile.count(|line| line.has("Restless.stay") && line.has("libstay.so`public_work"));
            all += profile.count_in("Restless.stay");
            cycles += 1;
            ensure!(cycles < 1000, "only {all} samples are in the library that stays");
        }
        Ok(())
    })?;
    tolerance::share_at_least(named, all, 0.95)?;
    target.finish().map(drop)
}

/// What the JVM holds once the agent's threads have gone, and how much more each may become.
fn holdings(target: &mut Target) -> Result<[(&'static str, usize, usize); 5]> {
    let tasks = format!("/proc/{}/task", target.pid);
    target.jvm.wait_until(|_| {
        let names =
            fs::read_dir(&tasks)?.flatten().filter_map(|task| fs::read(task.path().join("comm")).ok());
        let is_permanent = |name: &[u8]| name == b"jvmprof-control\n" || name == b"jvmprof-exit\n";
        Ok(names.filter(|name| name.starts_with(b"jvmprof") && !is_permanent(name)).count() == 0)
    })?;
    let (jvm, maps) = (&target.jvm, procfs::read(&target.jvm, "maps")?);
    Ok([
        ("descriptors", procfs::descriptors(jvm)?, 0),
        ("timers", procfs::read(jvm, "timers")?.matches("ID:").count(), 0),
        ("counters", maps.matches("[perf_event]").count(), 0),
        // The C library keeps the stacks of some threads that have ended.
        ("mappings", maps.lines().count(), 40),
        ("KiB of memory", usize::try_from(procfs::anonymous_memory(jvm)? >> 10)?, 2048),
    ])
}

/// One mapping lost in five cycles shows, and so do 10 KiB lost in each.
#[test]
fn two_hundred_runs_among_brief_threads_leave_nothing_behind() -> Result<()> {
    let jvm =
        restless(Jdk::newest(), "threads")?.arg(compile::native("threads.c")?).env("MALLOC_ARENA_MAX", "1");
    // Else the C library raises this when it frees the kernel's symbols, and keeps their memory the next time.
    let jvm = jvm.env("MALLOC_MMAP_THRESHOLD_", "131072");
    let steady = ["-Xint", "-XX:+UseSerialGC", "-Xms16m", "-Xmx16m", "-XX:+AlwaysPreTouch"];
    let mut target = Target::start(jvm.flags(steady))?;
    let mut cycle = |count| {
        // Naming kernel frames is most of a short run's cost, so only some runs have them.
        let engines =
            (0..).map(|run| if run % 25 == 0 { "-e cpu" } else { ["--all-user", "-e ctimer"][run % 2] });
        let sampled = target.while_going(|target| {
            let run = |engine| collapsed(target, &format!("-d 10ms -i 1ms -f out.jfr -o jfr {engine}"));
            engines.take(count).map(|engine| Ok(run(engine)?.count_in("Cpu.burn"))).sum::<Result<u64>>()
        })?;
        ensure!(sampled > 0, "no brief thread was sampled");
        holdings(&mut target)
    };
    let (before, after) = (cycle(20)?, cycle(200)?);
    for ((thing, before, slack), (_, after, _)) in before.into_iter().zip(after) {
        ensure!(after <= before + slack, "{thing} went from {before} to {after}");
    }
    target.finish().map(drop)
}
