//! The JFR file is valid whenever and however the JVM ends.

use std::fs::File;
use std::process::Command;
use std::time::{Duration, SystemTime};
use std::{io, thread};

use anyhow::{Context, Result, ensure};
use jvm_tests::process::run_tool;
use jvm_tests::{Finished, Jdk, Jvm, Running, compile, on_every_jdk, tolerance};
use nix::sys::signal::Signal;

use crate::support::privileges::have_root;
use crate::support::{EVERY_FORMAT, JFR, MILLISECOND, Showing};

on_every_jdk!(ends: a_recording_without_samples_is_valid, kill_9_loses_at_most_the_last_second);
on_every_jdk!(newest:
    every_way_to_exit_leaves_valid_files,
    a_full_disk_is_reported_once_and_what_was_written_stays_readable,
    a_crash_loses_at_most_the_last_second,
    a_chunk_without_samples_is_valid,
);

/// Lets a `Spinner` run for one to two seconds, and returns the time when it is to end.
fn spin_for_a_random_time(jvm: &mut Running) -> Result<SystemTime> {
    jvm.wait_for("tid=")?;
    let random = SystemTime::UNIX_EPOCH.elapsed()?.subsec_micros() % 1000;
    thread::sleep(MILLISECOND * (1000 + random));
    Ok(SystemTime::now())
}

fn has_all_but_the_last_second(jdk: &Jdk, run: &Finished, end: SystemTime) -> Result<()> {
    let recording = run.recording("out.jfr")?;
    let last = recording.samples.iter().map(|sample| sample.time).max().context("no samples")?;
    let lost = end.duration_since(last).unwrap_or_default();
    ensure!(lost <= Duration::from_secs(1), "the last {lost:?} are missing");
    ensure!(last <= SystemTime::now(), "a sample is from the future");

    let printed = run_tool(Command::new(jdk.tool("jfr")).arg("print").arg(run.path("out.jfr")))?.stdout;
    let printed = String::from_utf8(printed)?.matches("jdk.ExecutionSample {").count();
    ensure!(printed == recording.samples.len(), "jfr print shows {printed} of {recording}");
    Ok(())
}

fn kill_9_loses_at_most_the_last_second(jdk: &'static Jdk) -> Result<()> {
    let mut jvm = Jvm::new(jdk, "Spinner").agent("start,file=out.jfr").spawn()?;
    let end = spin_for_a_random_time(&mut jvm)?;
    jvm.signal(Signal::SIGKILL)?;
    has_all_but_the_last_second(jdk, &jvm.wait()?, end)
}

fn a_crash_loses_at_most_the_last_second(jdk: &'static Jdk) -> Result<()> {
    let doomed =
        Jvm::with_plugin(jdk, "Spinner")?.under(["prlimit", "--core=0"]).arg(compile::native("hazards.c")?);
    let mut jvm = doomed.agent("start,file=out.jfr").spawn()?;
    let end = spin_for_a_random_time(&mut jvm)?;
    let run = jvm.wait_even_for_a_crash()?;
    let report = run.crash_report()?.with_context(|| format!("HotSpot did not report the crash\n{run}"))?;
    ensure!(report.contains("write_to"), "the report blames another function\n{run}");
    has_all_but_the_last_second(jdk, &run, end)
}

fn every_way_to_exit_leaves_valid_files(jdk: &'static Jdk) -> Result<()> {
    // Each JDK pairs the ways with the delays differently.
    let turn = Jdk::all().iter().take_while(|other| other.version < jdk.version).count();
    let delays = ["0", "15", "120", "500"].into_iter().cycle().skip(turn);
    for ((way, status), delay) in
        [("return", 0), ("exit", 3), ("halt", 4), ("signal", 143)].into_iter().zip(delays)
    {
        let mut jvm = Jvm::new(jdk, "Exit").agent(EVERY_FORMAT).args([way, delay]).spawn()?;
        if way == "signal" {
            jvm.wait_for("waiting")?;
            jvm.signal(Signal::SIGTERM)?;
        }
        let run = jvm.wait()?;
        ensure!(run.status.code() == Some(status), "{run}");
        let (recording, collapsed) = (run.recording("out.jfr")?, run.collapsed("out.collapsed")?);
        ensure!(
            collapsed.total() > 0 && collapsed.total() == recording.count(|_| true),
            "{run}\n{recording}"
        );
    }
    Ok(())
}

fn a_recording_without_samples_is_valid(jdk: &'static Jdk) -> Result<()> {
    let run = Jvm::new(jdk, "Hello").agent(&format!("{EVERY_FORMAT},interval=3600s")).run()?;
    let recording = run.recording("out.jfr")?;
    ensure!(recording.samples.is_empty() && recording.settings["event"] == "cpu", "{recording}");
    ensure!(run.text("out.collapsed")?.is_empty(), "{run}");
    Ok(())
}

fn a_chunk_without_samples_is_valid(jdk: &'static Jdk) -> Result<()> {
    // The agent's own thread earns a sample now and then, so it takes many chunks to be sure of an empty one.
    let options = "start,interval=5ms,chunktime=100ms,file=out.jfr";
    let run = Jvm::new(jdk, "Intermission").agent(options).arg("1200").run()?;
    let recording = run.recording("out.jfr")?;
    ensure!(recording.chunks >= 3, "{} chunks", recording.chunks);
    ["before", "after"].into_iter().try_for_each(|method| {
        tolerance::due_samples(recording.count_in(method), run.cpu_time(method)?, 5 * MILLISECOND)
            .showing(&recording)
    })
}

fn a_full_disk_is_reported_once_and_what_was_written_stays_readable(jdk: &'static Jdk) -> Result<()> {
    if !have_root() {
        return Ok(());
    }
    let mount = r#"mkdir disk && mount -t tmpfs -o size=1m tmpfs disk && exec "$@""#;
    let confined = Jvm::new(jdk, "Spinner").under(["unshare", "--mount", "sh", "-c", mount, "sh"]);
    let mut jvm = confined.agent(&format!("{JFR},file=disk/full.jfr")).spawn()?;
    spin_for_a_random_time(&mut jvm)?;

    let disk = format!("/proc/{}/cwd/disk", jvm.pid());
    let mut written = File::open(format!("{disk}/full.jfr"))?;
    let filling = std::fs::write(format!("{disk}/filler"), vec![0; 1 << 20]);
    ensure!(filling.is_err_and(|error| error.kind() == io::ErrorKind::StorageFull), "the disk has room");
    jvm.wait_for_message("No space left on device")?;
    thread::sleep(Duration::from_secs(1));
    let run = jvm.wait()?.successful()?;

    let errors: Vec<&str> = run.messages().into_iter().skip(1).collect();
    ensure!(matches!(errors[..], [error] if error.contains("disk/full.jfr")), "{run}");
    io::copy(&mut written, &mut File::create(run.path("full.jfr"))?)?;
    let (kept, all) =
        (run.recording("full.jfr")?.count_in("spin"), run.recording("out.jfr")?.count_in("spin"));
    ensure!(0 < kept && kept < all, "the full disk has {kept} samples, and the other one {all}");
    Ok(())
}
