//! The commands that are one request each: `start`, `resume`, `stop`, `dump`, `status`, `metrics`, `list`, `jcmd`.

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use jvm_tests::{Collapsed, Jdk, Recording, on_every_jdk, tolerance};
use tempfile::TempDir;

use crate::support::{MILLISECOND, Target, has_turn, read_collapsed, says, service, service_on};

on_every_jdk!(jcmd_relays_the_answer_and_its_status);
on_every_jdk!(newest: resume_adds_to_the_profile_and_start_does_not);

fn resume_adds_to_the_profile_and_start_does_not(jdk: &'static Jdk) -> Result<()> {
    let (mut target, folder) = (Target::start(service_on(jdk))?, TempDir::new()?);
    let file = folder.path().join("out.jfr");
    let stop = |target: &Target| Collapsed::parse(&target.jvmprof("stop -o collapsed").run()?.stdout);

    target.jvmprof("start -i 1ms").arg("-f").arg(&file).run()?;
    let first = target.burn()?;
    has_turn(&stop(&target)?, "first", first)?;
    target.burn()?;
    let resumed_at = SystemTime::now();
    target.jvmprof("resume -i 1ms").arg("-f").arg(&file).run()?;
    let later = target.burn()?;

    let (profile, recording) = (stop(&target)?, Recording::read(jdk, &file)?);
    for (method, burned) in [("first", first), ("later", later)] {
        has_turn(&profile, method, burned)?;
        let is_due = |time| (time > resumed_at) == (method == "later");
        let count = recording.count(|sample| sample.stack.has(method) && is_due(sample.time));
        ensure!(count == profile.count_in(&format!("Service.{method}")), "{method}\n{profile}\n{recording}");
    }
    ensure!(profile.count_in("Service.second") == 0, "sampled while stopped\n{profile}");

    target.jvmprof("start -i 1ms").arg("-f").arg(&file).run()?;
    let profile = stop(&target)?;
    ensure!(profile.count_in("Service.first") + profile.count_in("Service.later") == 0, "{profile}");
    ensure!(Recording::read(jdk, &file)?.count_in("first") == 0, "the file has kept the old run");
    ensure!(target.agents()?.len() == 1, "{:?}", target.agents());
    target.finish().map(drop)
}

#[test]
fn dump_writes_the_profile_so_far_and_goes_on() -> Result<()> {
    let mut target = Target::start(service())?;
    let start = target.jvmprof("start -i 1ms -f run.jfr -f run.collapsed").run()?;
    let first = target.burn()?;
    let dump = target.jvmprof("dump -f copy.jfr -f copy.collapsed").run()?;
    has_turn(&dump.collapsed("copy.collapsed")?, "first", first)?;
    has_turn(&start.collapsed("run.collapsed")?, "first", first)?;
    ensure!(target.is_running()? && says(&dump, "wrote copy.jfr"), "{dump}");

    let second = target.burn()?;
    let stop = target.jvmprof("stop -f last.jfr").run()?;
    has_turn(&start.collapsed("run.collapsed")?, "second", second)?;
    let (copy, last) = (dump.recording("copy.jfr")?, stop.recording("last.jfr")?);
    tolerance::due_samples(copy.count_in("Service.first"), first, MILLISECOND)?;
    tolerance::due_samples(last.count_in("Service.second"), second, MILLISECOND)?;
    ensure!(copy.count_in("Service.second") == 0 && !target.is_running()?, "{copy}");
    ensure!(
        std::fs::read(start.path("run.jfr"))? == std::fs::read(stop.path("last.jfr"))?,
        "the copy differs"
    );
    target.finish().map(drop)
}

#[test]
fn no_report_overwrites_the_recording_of_the_run() -> Result<()> {
    let mut target = Target::start(service().agent("start,interval=1ms,file=out.jfr"))?;
    let burned = target.burn()?;
    for action in ["dump", "stop"] {
        let command = target.jvmprof(action).args(["-o", "collapsed", "-f"]).arg(target.jvm.path("out.jfr"));
        command.fails(1, &["out.jfr", "would be destroyed"])?;
    }
    let recording = target.finish()?.recording("out.jfr")?;
    tolerance::due_samples(recording.count_in("Service.first"), burned, MILLISECOND)
}

#[test]
fn status_metrics_and_list_tell_the_truth() -> Result<()> {
    let mut target = Target::start(service())?;
    ensure!(!target.is_running()? && target.agents()?.is_empty(), "status has loaded an agent");
    let list = target.jvmprof("list").run()?;
    for event in ["cpu", "ctimer", "itimer"] {
        ensure!(list.stdout.lines().any(|line| line.split_whitespace().next() == Some(event)), "{list}");
    }
    let metric = |target: &Target, name: &str| -> Result<u64> {
        let run = target.jvmprof("metrics").run()?;
        let value = run.stdout.lines().find_map(|line| line.strip_prefix(&format!("jvmprof_{name} ")));
        Ok(value.with_context(|| run.to_string())?.parse()?)
    };

    target.jvmprof("start -e ctimer -i 1ms -o collapsed").run()?;
    let burned = target.burn()?;
    let status = target.jvmprof("status").run()?;
    ensure!(
        status.stdout.starts_with("Profiling is running for") && status.stdout.contains("ctimer"),
        "{status}"
    );
    ensure!(metric(&target, "running")? == 1);
    // It prints in the format that `start` named.
    let profile = Collapsed::parse(&target.jvmprof("stop").run()?.stdout)?;
    has_turn(&profile, "first", burned)?;
    ensure!(
        metric(&target, "running")? == 0 && metric(&target, "samples_recorded_total")? == profile.total()
    );
    ensure!(target.jvmprof("version").run()?.stdout.trim() == env!("CARGO_PKG_VERSION"));
    target.finish().map(drop)
}

#[test]
fn a_run_with_a_duration_stops_by_itself_and_frees_its_file() -> Result<()> {
    let (mut target, folder) = (Target::start(service().arg("busy"))?, TempDir::new()?);
    let (recording, stacks) = (folder.path().join("out.jfr"), folder.path().join("out.collapsed"));
    let start = |target: &Target| {
        target.jvmprof("start -d 1 -i 1ms").arg("-f").arg(&recording).arg("-f").arg(&stacks).run()
    };
    start(&target)?;
    target.jvm.wait_until(|_| Ok(stacks.metadata()?.len() > 0))?;
    while target.is_running()? {}
    ensure!(read_collapsed(&stacks)?.count_in("Service.busy") > 0);
    start(&target)?;
    target.finish().map(drop)
}

#[test]
fn an_agent_from_the_command_line_is_controlled_without_an_attach() -> Result<()> {
    let jvm = service().flag("-XX:+DisableAttachMechanism").agent("start,interval=1ms,file=own.collapsed");
    let mut target = Target::start(jvm)?;
    let burned = target.burn()?;
    has_turn(&target.jvmprof("stop -f out.collapsed").run()?.collapsed("out.collapsed")?, "first", burned)?;
    has_turn(&read_collapsed(&target.jvm.path("own.collapsed"))?, "first", burned)?;
    ensure!(target.agents()?.len() == 1, "{:?}", target.agents());
    target.finish().map(drop)
}

fn jcmd_relays_the_answer_and_its_status(jdk: &'static Jdk) -> Result<()> {
    let target = Target::start(service_on(jdk))?;
    let threads = target.jvmprof("jcmd").args(["Thread.print", "-l"]).run()?;
    ensure!(
        threads.stdout.contains("Service.serve") && threads.stdout.contains("synchronizers"),
        "{threads}"
    );
    // Cleaners of /tmp remove the socket of a JVM that runs for days.
    std::fs::remove_file(target.inside(&format!("/tmp/.java_pid{}", target.pid)))?;
    let unknown = target.jvmprof("jcmd").arg("No.such").spawn()?.wait()?;
    ensure!(
        unknown.status.code() == Some(1) && unknown.stdout.contains("Unknown diagnostic command"),
        "{unknown}"
    );
    ensure!(target.agents()?.is_empty(), "jcmd has loaded an agent");
    target.finish().map(drop)
}

#[test]
fn stop_writes_the_profile_of_a_run_that_has_ended() -> Result<()> {
    let mut target = Target::start(service())?;
    let (_, burned) = target.collect_turn(target.jvmprof(""))?;
    has_turn(&target.jvmprof("stop -o collapsed").run()?.stacks()?, "first", burned)?;
    target.finish().map(drop)
}

#[test]
fn the_operations_of_the_attach_protocol_are_passed_on() -> Result<()> {
    let target = Target::start(service())?;
    ensure!(target.jvmprof("threaddump").run()?.stdout.contains("at Service.serve"));
    ensure!(target.jvmprof("inspectheap").run()?.stdout.contains("java.lang.String"));
    let dump = target.jvm.path("heap.hprof");
    target.jvmprof("dumpheap").arg(&dump).run()?;
    ensure!(std::fs::read(dump)?.starts_with(b"JAVA PROFILE"));
    target.jvmprof("load").arg(jvm_tests::paths::agent()).args(["true", "start"]).run()?;
    ensure!(target.is_running()?);
    target.jvmprof("stop").run()?;
    target.finish().map(drop)
}
