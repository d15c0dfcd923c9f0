//! Attaching never harms the target: it works, or says why not.

use std::fs;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::{Program, jvmprof};
use jvm_tests::{Jdk, Jvm, Running, compile, on_every_jdk};
use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::support::{Target, procfs, restless, says, service, service_on};

on_every_jdk!(
    a_jvm_that_has_only_just_started_is_profiled,
    a_jvm_with_reduced_signal_use_is_profiled,
    a_jvm_that_forbids_attaching_gets_no_signal,
);

fn unready(jvm: Jvm) -> Result<Target> {
    jvm.spawn().map(|jvm| Target { pid: jvm.pid(), jvm })
}

fn a_jvm_that_has_only_just_started_is_profiled(jdk: &'static Jdk) -> Result<()> {
    let mut target = unready(service_on(jdk))?;
    target.is_profiled()?;
    target.finish().map(drop)
}

fn a_jvm_with_reduced_signal_use_is_profiled(jdk: &'static Jdk) -> Result<()> {
    let mut target = unready(service_on(jdk).flag("-Xrs"))?;
    target.is_profiled()?;
    target.finish().map(drop)
}

#[test]
fn a_young_jvm_that_publishes_no_counters_is_profiled() -> Result<()> {
    let mut target = unready(service_on(&Jdk::all()[0]).flag("-XX:-UsePerfData"))?;
    target.is_profiled()?;
    target.finish().map(drop)
}

#[test]
fn a_young_jvm_with_an_agent_of_its_own_gets_no_second_one() -> Result<()> {
    let mut target = unready(service().agent("quiet"))?;
    target.is_profiled()?;
    ensure!(target.agents()?.len() == 1, "{:?}", target.agents());
    target.finish().map(drop)
}

/// The signal would make it print a thread dump, which `finish` notices.
fn a_jvm_that_forbids_attaching_gets_no_signal(jdk: &'static Jdk) -> Result<()> {
    for counters in ["-XX:+UsePerfData", "-XX:-UsePerfData"] {
        let target = unready(service_on(jdk).flags([counters, "-XX:+DisableAttachMechanism"]))?;
        target.jvmprof("").fails(1, &["-XX:+DisableAttachMechanism", "-agentpath"])?;
        target.finish()?;
    }
    Ok(())
}

#[test]
fn a_jvm_that_the_signal_would_kill_does_not_get_it() -> Result<()> {
    // From a file, the flag is hidden from the launcher.
    let folder = TempDir::new()?;
    fs::write(folder.path().join("flags"), "+ReduceSignalUsage\n")?;
    let mut target = Target::start(service().flag(format!("-XX:Flags={}/flags", folder.path().display())))?;
    let socket = target.inside(&format!("/tmp/.java_pid{}", target.pid));
    target.jvm.wait_until(|_| Ok(fs::remove_file(&socket).is_ok()))?;
    target.jvmprof("").fails(1, &["SIGQUIT", "-Xrs", "-agentpath"])?;
    target.finish().map(drop)
}

/// A shell that waits for the end of its input.
fn shell(setup: &str) -> Program {
    let script = format!("{setup}; echo ready; read -r; exit 0");
    Program::new("env").args(["--default-signal", "bash", "-c", &script])
}

fn survives(mut process: Running, words: &[&str]) -> Result<()> {
    process.wait_for("ready")?;
    jvmprof("").arg(process.pid().to_string()).fails(1, words)?;
    process.wait()?.successful().map(drop)
}

#[test]
fn a_process_that_is_no_jvm_lives() -> Result<()> {
    let (plain, trapping) =
        (Program::new("env").args(["--default-signal", "cat"]), shell("trap 'exit 9' QUIT"));
    let (mut plain, trapping) = (plain.spawn()?, trapping.spawn()?);
    plain.send("ready\n")?;
    for action in ["status", "stop", "jcmd"] {
        jvmprof(action).arg(plain.pid().to_string()).fails(1, &["is not a JVM"])?;
    }
    survives(plain, &["(cat) is not a JVM"])?;
    survives(trapping, &["(bash) is not a JVM"])
}

/// The launcher waits a while for it to become a JVM, and Ctrl-C ends that.
#[test]
fn a_process_that_has_only_loaded_the_jvms_library_lives() -> Result<()> {
    // The newest JDK may need a newer C library than the shell has.
    let home = &Jdk::all().iter().find(|jdk| jdk.version > 8).unwrap_or(Jdk::newest()).home;
    let libraries =
        ["lib/server/libjvm.so", &format!("jre/lib/{}/server/libjvm.so", jvm_tests::jdk::JDK_8_ARCH)]
            .map(|path| home.join(path));
    let library = libraries.iter().find(|path| path.exists()).context("the JDK has no libjvm.so")?;
    let process = shell("trap 'exit 9' QUIT").env("LD_PRELOAD", library).spawn()?;

    let mut launcher = jvmprof("-f out.jfr").arg(process.pid().to_string()).spawn()?;
    launcher
        .wait_until(|launcher| Ok(u64::from_str_radix(&procfs::status(launcher, "SigBlk")?, 16)? & 2 != 0))?;
    launcher.signal(Signal::SIGINT)?;
    let run = launcher.wait()?;
    ensure!(
        run.status.code() == Some(1) && says(&run, "interrupted") && !run.path("out.jfr").exists(),
        "{run}"
    );

    survives(process, &["has not finished starting"])
}

#[test]
fn a_stopped_jvm_is_reported() -> Result<()> {
    let mut target = Target::start(service())?;
    // The first time it has no agent, and the second time it has.
    for _ in 0..2 {
        target.jvm.signal(Signal::SIGSTOP)?;
        target.jvm.wait_until(|jvm| Ok(procfs::status(jvm, "State")? == "T"))?;
        target.jvmprof("list").fails(1, &["is stopped", "kill -CONT"])?;
        target.jvm.signal(Signal::SIGCONT)?;
        target.jvmprof("list").run()?;
    }
    target.finish().map(drop)
}

#[test]
fn launchers_that_come_at_once_load_one_agent_and_cause_no_thread_dump() -> Result<()> {
    let target = Target::start(service())?;
    let launchers = ["list", "jcmd"].repeat(3).into_iter().map(|action| target.jvmprof(action).spawn());
    for launcher in launchers.collect::<Result<Vec<_>>>()? {
        launcher.wait()?.successful()?;
    }
    ensure!(target.agents()?.len() == 1, "{:?}", target.agents());
    target.finish().map(drop)
}

#[test]
fn the_flag_for_dynamic_loading_is_explained_and_its_fixes_work() -> Result<()> {
    const FORBID: &str = "-XX:-EnableDynamicAgentLoading";
    // JDK 8 has no such flag.
    for jdk in Jdk::all().iter().filter(|jdk| jdk.version > 8) {
        let target = Target::start(service_on(jdk).flag(FORBID))?;
        target.jvmprof("").fails(1, &[FORBID, "-agentpath", "-XX:+EnableDynamicAgentLoading"])?;
        target.finish()?;
    }
    let known = || service().flag("-XX:+IgnoreUnrecognizedVMOptions");
    for jvm in [known().flag("-XX:+EnableDynamicAgentLoading"), known().flag(FORBID).agent("")] {
        let mut target = Target::start(jvm)?;
        let (run, jvm) = (target.is_profiled()?, target.finish()?);
        ensure!(!says(&run, "warning") && jvm.stderr.is_empty(), "{run}\n{jvm}");
    }
    Ok(())
}

/// However slow the work on libraries were, the JVM could go on collecting meanwhile.
#[test]
fn three_hundred_libraries_hold_up_no_safepoint() -> Result<()> {
    let (watcher, folder) = (compile::native("watch_safepoints.c")?, TempDir::new()?);
    let mut jvm = restless(Jdk::newest(), "collections")?.arg(&watcher).env("LD_PRELOAD", &watcher);
    let library = compile::native("symbols.cpp")?;
    for index in 0..300 {
        let copy = folder.path().join(format!("lib{index}.so"));
        fs::copy(&library, &copy)?;
        jvm = jvm.arg(copy);
    }
    let mut target = Target::start(jvm)?;
    target.while_going(|target| target.jvmprof("-d 0.3 -f out.txt").run())?;
    let run = target.finish()?;
    ensure!(run.reported("waits")? > 0 && run.reported("stalls")? == 0, "{run}");
    Ok(())
}
