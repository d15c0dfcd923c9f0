//! `collect`: from the attach to the profile, however the run ends.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jvm_tests::{Collapsed, Jdk, Sample, on_every_jdk, tolerance};
use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::support::{MILLISECOND, Target, has_turn, on_terminal, read_collapsed, says, service, service_on};

on_every_jdk!(threads_older_than_the_attach_have_whole_stacks);

/// One thread is asleep at the attach, and one is in a loop that it never leaves.
fn threads_older_than_the_attach_have_whole_stacks(jdk: &'static Jdk) -> Result<()> {
    let mut target = Target::start(service_on(jdk).arg("busy"))?;
    // No tool of a JDK is on this path.
    let launcher = Target::begin(target.jvmprof("-f out.jfr").env("PATH", "/nowhere").read_by(jdk))?;
    let burned = target.burn()? + target.burn()? + target.burn()?;
    launcher.signal(Signal::SIGINT)?;
    let run = launcher.wait()?.successful()?;
    let recording = run.recording("out.jfr")?;

    for (thread, method) in [("elder", "Service.serve"), ("busy", "Service.busy")] {
        let is_its = |sample: &Sample| sample.thread.name == thread && sample.thread.is_java;
        let frames = ["java.lang.Thread.run", method, "Cpu.burn"];
        let whole =
            recording.count(|sample| is_its(sample) && frames.iter().all(|name| sample.stack.has(name)));
        let outcome = tolerance::share_at_least(whole, recording.count(is_its), 0.9);
        ensure!(outcome.is_ok(), "{thread}: {outcome:?}\n{recording}");
    }
    tolerance::due_samples(recording.count(|sample| sample.thread.name == "elder"), burned, MILLISECOND)?;
    ensure!(says(&run, "wrote out.jfr") && run.stdout.is_empty() && !target.is_running()?, "{run}");

    // From JDK 21 on the JVM warns of the agent, and the launcher explains that.
    let (jvm, warns) = (target.finish()?, jdk.version >= 21);
    ensure!(jvm.stderr.contains("loaded dynamically") == warns && jvm.messages().is_empty(), "{jvm}");
    ensure!(says(&run, "-XX:+EnableDynamicAgentLoading") == warns, "{run}");
    Ok(())
}

#[test]
fn it_ends_after_its_duration_and_prints_text_by_default() -> Result<()> {
    let target = Target::start(service().arg("busy"))?;
    let start = Instant::now();
    let run = target.jvmprof("-d 1").run()?;
    ensure!(start.elapsed() >= Duration::from_secs(1) && !target.is_running()?, "{run}");
    ensure!(run.stdout.contains("Hottest methods by self time") && run.stdout.contains("Cpu.spin"), "{run}");
    ensure!(run.stderr.lines().count() == run.messages().len(), "a progress bar without a terminal\n{run}");
    target.finish().map(drop)
}

#[test]
fn a_path_may_have_a_comma_or_a_space() -> Result<()> {
    let mut target = Target::start(service())?;
    let names = ["plain.collapsed", "a,b=c.collapsed", "with space.collapsed", "100%%.collapsed"];
    let launcher = target.jvmprof("-f %p-%n.collapsed").args(names.iter().flat_map(|name| ["-f", name]));
    let (run, burned) = target.collect_turn(launcher)?;
    has_turn(&run.collapsed(names[0])?, "first", burned)?;
    let stacks = |name| anyhow::Ok(run.text(name)?.lines().map(String::from).collect::<BTreeSet<_>>());
    let numbered = format!("{}-0.collapsed", target.pid);
    for name in [names[1], names[2], "100%.collapsed", &numbered] {
        ensure!(stacks(name)? == stacks(names[0])?, "{name} differs");
    }
    target.finish().map(drop)
}

#[test]
fn a_pipe_gets_the_profile() -> Result<()> {
    let target = Target::start(service().arg("busy"))?;
    let piped = target.jvmprof("-d 0.3 -i 1ms -o jfr -f /dev/stdout");
    let run = piped.under(["bash", "-o", "pipefail", "-c", r#""$@" | cat >out.jfr"#, "bash"]).run()?;
    ensure!(run.recording("out.jfr")?.count_in("Service.busy") > 0, "{run}");
    target.finish().map(drop)
}

#[test]
fn it_returns_with_the_samples_when_the_target_exits() -> Result<()> {
    let mut target = Target::start(service())?;
    let launcher = Target::begin(target.jvmprof("-f out.jfr -o jfr,collapsed"))?;
    let burned = target.burn()?;
    target.finish()?;
    let run = launcher.wait()?.successful()?;
    ensure!(says(&run, "the JVM exited"), "{run}");
    has_turn(&Collapsed::parse(&run.stdout)?, "first", burned)?;
    tolerance::due_samples(run.recording("out.jfr")?.count_in("Service.first"), burned, MILLISECOND)
}

#[test]
fn it_fails_and_keeps_the_recording_when_the_target_is_killed() -> Result<()> {
    let mut target = Target::start(service())?;
    let launcher = Target::begin(target.jvmprof("-f out.jfr -f out.txt"))?;
    let burned = target.burn()?;
    target.jvmprof("dump -f copy.jfr").run()?;
    // A JVM that is killed cannot remove it.
    fs::remove_file(format!("/tmp/.java_pid{}", target.pid))?;
    target.jvm.signal(Signal::SIGKILL)?;
    let run = launcher.wait()?;
    ensure!(run.status.code() == Some(1) && says(&run, "died after"), "{run}");
    tolerance::due_samples(run.recording("out.jfr")?.count_in("Service.first"), burned, MILLISECOND)
}

#[test]
fn a_terminal_gets_a_progress_bar_and_ctrl_c_writes_the_profile() -> Result<()> {
    let mut target = Target::start(service())?;
    let mut terminal = on_terminal(&format!("-d 1000 -i 1ms -f out.collapsed {}", target.pid)).spawn()?;
    let has_moved =
        |screen: String| (1..100).any(|seconds| screen.contains(&format!("░ {seconds}s of 1000s")));
    terminal.wait_until(|terminal| terminal.stdout().map(has_moved))?;
    let burned = target.burn()?;
    terminal.send("\x03")?;
    terminal.wait_until(|terminal| Ok(terminal.stdout()?.contains("wrote out.collapsed")))?;
    has_turn(&terminal.wait()?.successful()?.collapsed("out.collapsed")?, "first", burned)?;
    ensure!(!target.is_running()?, "the run goes on");
    target.finish().map(drop)
}

#[test]
fn being_told_to_end_writes_the_profile_but_nohup_holds() -> Result<()> {
    let mut target = Target::start(service())?;
    let launcher = Target::begin(target.jvmprof("-o collapsed").under(["nohup"]))?;
    launcher.signal(Signal::SIGHUP)?;
    let burned = target.burn()?;
    ensure!(target.is_running()?, "the hang-up has ended the run");
    launcher.signal(Signal::SIGTERM)?;
    has_turn(&Collapsed::parse(&launcher.wait()?.successful()?.stdout)?, "first", burned)?;
    target.finish().map(drop)
}

#[test]
fn profiling_stops_and_the_file_is_written_when_the_launcher_is_killed() -> Result<()> {
    let (mut target, folder) = (Target::start(service())?, TempDir::new()?);
    let file = folder.path().join("out.collapsed");
    let launcher = Target::begin(target.jvmprof("").arg("--file").arg(&file))?;
    let burned = target.burn()?;
    launcher.signal(Signal::SIGKILL)?;
    target.jvm.wait_until(|_| Ok(file.metadata()?.len() > 0))?;
    ensure!(!target.is_running()?, "the run goes on");
    has_turn(&read_collapsed(&file)?, "first", burned)?;
    target.finish().map(drop)
}

#[test]
fn profiling_stops_when_the_launcher_is_suspended() -> Result<()> {
    let mut target = Target::start(service())?;
    let mut launcher = target.jvmprof("-d 0.5 -f out.txt").spawn()?;
    launcher.wait_for_message("profiling JVM")?;
    launcher.signal(Signal::SIGSTOP)?;
    target.jvm.wait_until(|_| Ok(launcher.path("out.txt").metadata()?.len() > 0))?;
    ensure!(!target.is_running()?, "the run goes on");
    launcher.signal(Signal::SIGCONT)?;
    launcher.wait()?.successful()?;
    target.finish().map(drop)
}
