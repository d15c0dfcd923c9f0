//! `loop`, `maxage` and `maxsize`.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Jdk, Jvm, Recording, on_every_jdk, tolerance};
use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::support::{MILLISECOND, Target, files_in, has_turn, metric, read_collapsed, says, service, until};

on_every_jdk!(newest: rotation_neither_loses_nor_repeats_a_sample);

fn rotation_neither_loses_nor_repeats_a_sample(jdk: &'static Jdk) -> Result<()> {
    let options = "start,event=Beats.beat,loop=200ms,file=out-%t.jfr,file=out-%n.collapsed";
    let run = Jvm::new(jdk, "Beats").agent(options).arg("1000").run()?;
    let (recordings, reports) = (files_in(&run.path(""), ".jfr")?, files_in(&run.path(""), ".collapsed")?);
    ensure!(recordings.len() >= 4 && recordings.len() == reports.len(), "{recordings:?} {reports:?}");
    let counts: Vec<_> =
        reports.iter().map(|file| Ok(read_collapsed(file)?.total())).collect::<Result<_>>()?;
    ensure!(counts.iter().sum::<u64>() == 1000, "{counts:?}");

    let in_first = Recording::read(jdk, &recordings[0])?.count_in("Beats.beat");
    ensure!(counts.contains(&in_first), "{in_first} is not among {counts:?}");
    let merged = jvmprof("summary --json").args(&recordings).run()?.json()?;
    ensure!(
        merged["events"][0]["samples"] == 1000 && merged["timed_methods"][0]["calls"] == 1000,
        "{merged}"
    );
    Ok(())
}

#[test]
fn the_launcher_starts_a_loop_and_counters_go_on_across_its_periods() -> Result<()> {
    let (mut target, folder) = (Target::start(service())?, TempDir::new()?);
    let name = format!("{}/%p-%n{{1000}}.collapsed", folder.path().display());
    jvmprof("--loop 200ms -i 1ms -f").args([name, target.pid.to_string()]).run()?;
    let burned = target.burn()?;
    let periods = files_in(folder.path(), ".collapsed")?.len();
    until(&mut target, |_| Ok(files_in(folder.path(), ".collapsed")?.len() > periods + 1))?;
    let counted = metric(&target, "samples_recorded_total")?;
    target.jvmprof("stop").run()?;
    ensure!(folder.path().join(format!("{}-0.collapsed", target.pid)).exists());
    let all = jvmprof("convert").args(files_in(folder.path(), ".collapsed")?).arg("-").run()?.stacks()?;
    ensure!((all.count_in("Service.first")..=all.total()).contains(&counted), "{counted} of\n{all}");
    has_turn(&all, "first", burned)
}

#[test]
fn a_period_whose_file_cannot_be_made_goes_into_the_one_before() -> Result<()> {
    let folder = TempDir::new()?;
    fs::create_dir(folder.path().join("0"))?;
    let options = format!("start,interval=1ms,loop=100ms,file={}/%n/out.collapsed", folder.path().display());
    let mut target = Target::start(service().agent(&options))?;
    target.jvm.wait_for_message("the current files stay in use: cannot open")?;
    let burned = target.burn()?;
    fs::create_dir(folder.path().join("1"))?;
    until(&mut target, |_| Ok(folder.path().join("1/out.collapsed").exists()))?;
    target.finish()?;
    has_turn(&read_collapsed(&folder.path().join("0/out.collapsed"))?, "first", burned)
}

#[test]
fn a_loop_says_that_it_overwrites_a_fixed_name() -> Result<()> {
    let run = Jvm::new(Jdk::newest(), "Beats")
        .agent("start,event=Beats.beat,loop=100ms,file=out.jfr")
        .arg("500")
        .run()?;
    ensure!(says(&run, "each loop period overwrites out.jfr") && run.messages().len() == 2, "{run}");
    ensure!(files_in(&run.path(""), ".jfr")?.len() == 1 && run.recording("out.jfr")?.samples.len() < 500);
    Ok(())
}

fn seconds_in(file: &Path) -> Result<f64> {
    Ok(jvmprof("summary --json").arg(file).run()?.json()?["duration_ns"].as_f64().unwrap_or(0.0) / 1e9)
}

/// The first turn ages out while profiling goes on, and a dump in any format has just the second.
fn keeps_the_recent_past(options: &str) -> Result<Target> {
    let mut target = Target::start(service().agent(&format!("start,interval=1ms,maxage=3s,{options}")))?;
    let dump = |target: &Target| target.jvmprof("dump -o collapsed").run()?.stacks();
    let first = target.burn()?;
    has_turn(&dump(&target)?, "first", first)?;
    until(&mut target, |target| Ok(dump(target)?.count_in("Service.first") == 0))?;
    let second = target.burn()?;
    let dumped = target.jvmprof("dump -f past.jfr -f past.collapsed").run()?;
    has_turn(&dumped.collapsed("past.collapsed")?, "second", second)?;
    let recording = dumped.recording("past.jfr")?;
    tolerance::due_samples(recording.count_in("Service.second"), second, MILLISECOND)?;
    ensure!(recording.count_in("Service.first") == 0, "{recording}");
    ensure!(seconds_in(&dumped.path("past.jfr"))? > 2.9 && target.is_running()?);
    Ok(target)
}

#[test]
fn maxage_keeps_one_file_short() -> Result<()> {
    let run = keeps_the_recent_past("file=out.jfr,file=out.collapsed")?.finish()?;
    ensure!(
        run.recording("out.jfr")?.count_in("Service.first")
            + run.collapsed("out.collapsed")?.count_in("Service.first")
            == 0
    );
    ensure!(run.files()?.len() == 4 && run.messages().len() == 1, "{:?}\n{run}", run.files());
    Ok(())
}

#[test]
fn maxage_needs_no_file() -> Result<()> {
    let run = keeps_the_recent_past("quiet")?.jvm.wait()?.successful()?;
    ensure!(run.stdout.contains("Total samples") && !run.stdout.contains("Service.first"), "{run}");
    Ok(())
}

#[test]
fn maxage_deletes_the_old_files_of_a_loop_and_no_others() -> Result<()> {
    let folder = TempDir::new()?;
    fs::write(folder.path().join("out-other.jfr"), "")?;
    keeps_the_recent_past(&format!("loop=300ms,file={}/out-%n.jfr", folder.path().display()))?.finish()?;
    ensure!(folder.path().join("out-other.jfr").exists() && !folder.path().join("out-0.jfr").exists());
    Ok(())
}

#[test]
fn maxsize_bounds_a_file_that_is_valid_after_a_kill() -> Result<()> {
    const LIMIT: u64 = 256 << 10;
    // The native stacks of the JVM's start alone could fill the limit.
    let options = "start,interval=200us,cstack=no,maxsize=256k,file=out.jfr";
    let mut target = Target::start(service().agent(options).arg("busy"))?;
    target.burn()?;
    let has_first = |target: &Target| {
        let stacks = jvmprof("convert").arg(target.jvm.path("out.jfr")).arg("-").run()?.stacks()?;
        anyhow::Ok(stacks.count_in("Service.first") > 0)
    };
    // A dump has the agent write what it has.
    target.jvmprof("dump -f early.jfr").run()?;
    until(&mut target, has_first)?;
    until(&mut target, |target| Ok(!has_first(target)?))?;
    let dumped = target.jvmprof("dump -f past.jfr").run()?;
    let size = fs::metadata(dumped.path("past.jfr"))?.len();
    // Whole chunks go, and at this rate one has up to a third of the limit.
    ensure!((LIMIT / 4..=LIMIT).contains(&size), "{size} bytes");
    target.jvm.signal(Signal::SIGKILL)?;
    let recording = target.jvm.wait()?.recording("out.jfr")?;
    ensure!(
        recording.count_in("Service.busy") > 1000 && recording.count_in("Service.first") == 0,
        "{recording}"
    );
    Ok(())
}

#[test]
fn run_rotates_the_files_of_the_jvm_that_it_starts() -> Result<()> {
    let java =
        jvmprof("run -e Beats.beat --loop 200ms -f out-%n.collapsed --").arg(Jdk::newest().tool("java"));
    let run = java.arg("-cp").arg(jvm_tests::compile::workloads()?).args(["Beats", "600"]).run()?;
    let files = files_in(&run.path(""), ".collapsed")?;
    ensure!(files.len() > 2 && jvmprof("convert").args(files).arg("-").run()?.stacks()?.total() == 600);
    Ok(())
}

#[test]
fn options_that_would_lose_every_period_are_refused() -> Result<()> {
    jvmprof("start --loop 1m 1").fails(2, &["loop needs an output"])?;
    jvmprof("start --loop 25:00 -f a.jfr 1").fails(2, &["time of day"])?;
    jvmprof("start --maxage 1m -f a.jfr -f b.jfr 1").fails(2, &["one JFR file"]).map(drop)
}
