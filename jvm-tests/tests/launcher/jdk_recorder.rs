//! `jfrsync`, and what IntelliJ IDEA passes.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Jdk, Jvm, Recording, on_every_jdk, tolerance};

use crate::support::{MILLISECOND, Target, files_in, says};

const OF_INTELLIJ: &str =
    "jfr,event=wall,interval=10ms,jfrsync=profile,cstack=no,file=out.jfr,log=agent.log,logLevel=DEBUG";

on_every_jdk!(ends: the_options_of_intellij_give_one_file_on_one_clock);
on_every_jdk!(a_setting_has_the_same_fields_in_every_chunk);

fn turns(jdk: &'static Jdk) -> Jvm {
    Jvm::new(jdk, "Turns").flag("-XX:+UseSerialGC")
}

/// The JDK's event for the one `System.gc()` lies between our samples of the methods before and after it.
fn has_one_clock(recording: &Recording) -> Result<()> {
    let times = |method| {
        recording.samples.iter().filter(move |sample| sample.stack.has(method)).map(|sample| sample.time)
    };
    let asked: Vec<_> =
        recording.collections.iter().filter(|collection| collection.2 == "System.gc()").collect();
    let (Some(before), Some(after), [(start, end, _)]) =
        (times("Turns.before").max(), times("Turns.after").min(), &asked[..])
    else {
        anyhow::bail!("{asked:?} and {recording}");
    };
    // Each chunk's header pairs the counter with the time of day anew, and JDK 8 does that to a millisecond.
    let doubt = Duration::from_millis(3);
    ensure!(before < *start + doubt && *end < after + doubt, "{before:?}, {start:?} to {end:?}, {after:?}");
    ensure!(recording.counts.contains_key("jdk.GCPhasePause"), "{:?}", recording.counts);
    Ok(())
}

fn the_options_of_intellij_give_one_file_on_one_clock(jdk: &'static Jdk) -> Result<()> {
    let mut target = Target::start(
        turns(jdk).agent(&format!("start,{OF_INTELLIJ}")).env("OTEL_EXPORTER_OTLP_HEADERS", "key=hush-hush"),
    )?;
    target.burn()?;
    let run = target.finish()?;
    ensure!(
        run.stderr.is_empty() && run.text("agent.log")?.lines().count() == 1,
        "{}\n{run}",
        run.text("agent.log")?
    );
    let recording = run.recording("out.jfr")?;
    has_one_clock(&recording)?;
    ensure!(["monotonic", "tsc"].contains(&&*recording.settings["clock"]));
    ensure!(
        !recording.counts.contains_key("profiler.WallClockSample")
            && recording.counts.contains_key("jdk.JVMInformation")
    );
    ensure!(
        recording.samples.len() as u64 == recording.other_accounts["wall"].recorded,
        "the JDK has added samples"
    );
    ensure!(!fs::read(run.path("out.jfr"))?.windows(9).any(|bytes| bytes == b"hush-hush"));

    let summary = jvmprof("summary --json").arg(run.path("out.jfr")).run()?.json()?;
    ensure!(
        summary["events"][0]["samples"] == recording.samples.len()
            && summary["gc"]["pauses"].as_u64() > Some(0),
        "{summary}"
    );
    Ok(())
}

#[test]
fn a_debug_run_of_intellij_leaves_the_agent_waiting() -> Result<()> {
    let mut target = Target::start(turns(Jdk::newest()).agent(&format!("version,{OF_INTELLIJ}")))?;
    ensure!(!target.is_running()? && !target.jvm.path("out.jfr").exists());
    let load = |options: &str| {
        jvmprof(&format!("jcmd {} JVMTI.agent_load", target.pid))
            .arg(jvm_tests::paths::agent())
            .arg(format!("\"{options}\""))
    };
    let (start, stop) = (load(&format!("start,{OF_INTELLIJ}")), load("stop"));
    start.run()?;
    target.burn()?;
    stop.run()?;
    has_one_clock(&Recording::read(Jdk::newest(), &target.jvm.path("out.jfr"))?)
}

#[test]
fn the_clock_is_shared_when_the_jdk_counts_cycles() -> Result<()> {
    let jvm =
        turns(Jdk::newest()).flags(["-XX:+UnlockExperimentalVMOptions", "-XX:+UseFastUnorderedTimeStamps"]);
    let mut target = Target::start(jvm.agent("start,cpu=1ms,trace=Turns.before,jfrsync,file=out.jfr"))?;
    let burned = target.burn()?;
    let recording = target.jvm.wait()?.successful()?.recording("out.jfr")?;
    let (traced, timing) =
        (recording.amount(|seen| seen.kind == "jdk.MethodTrace"), recording.timings["Turns.before"]);
    ensure!(
        timing.mean.abs_diff(Duration::from_nanos(traced)) < MILLISECOND
            && timing.mean > burned.mul_f64(0.45),
        "{timing:?}"
    );
    has_one_clock(&recording)
}

#[test]
fn each_event_of_the_jdk_is_in_one_file_of_a_loop_and_in_a_dump() -> Result<()> {
    let options =
        "start,interval=1ms,jfrsync=+GarbageCollection+jdk.GCPhasePause,loop=300ms,maxage=1h,file=out-%n.jfr";
    let mut target = Target::start(turns(Jdk::newest()).agent(options))?;
    let burned = (0..4).map(|_| target.burn()).sum::<Result<Duration>>()?;
    let dumped = target.jvmprof("dump -f all.jfr").run()?.recording("all.jfr")?;
    ensure!(
        dumped.collections.iter().filter(|collection| collection.2 == "System.gc()").count() == 4,
        "{:?}",
        dumped.collections
    );
    ensure!(!dumped.counts.contains_key("jdk.JVMInformation"), "{:?} {dumped}", dumped.counts);
    tolerance::due_samples(
        dumped.count_in("Turns.before") + dumped.count_in("Turns.after"),
        burned,
        MILLISECOND,
    )?;
    ensure!(files_in(&target.jvm.path(""), ".jfr")?.len() > 1);
    Ok(())
}

#[test]
fn an_attach_takes_a_settings_file_and_leaves_no_recording_on() -> Result<()> {
    let mut target = Target::start(turns(Jdk::newest()))?;
    target
        .jvmprof("-L warn -d 1 -f out.jfr --jfrsync profil")
        .fails(1, &["no JFR settings called profil"])?;
    let event = |name| format!(r#"<event name="jdk.{name}"><setting name="enabled">true</setting></event>"#);
    let events = ["GarbageCollection", "GCPhasePause"].map(event).concat();
    fs::write(
        target.jvm.path("own.jfc"),
        format!(r#"<configuration version="2.0">{events}</configuration>"#),
    )?;
    let launcher =
        jvmprof("-f out.jfr --jfrsync").arg(target.jvm.path("own.jfc")).arg(target.pid.to_string());
    has_one_clock(&target.collect_turn(launcher)?.0.recording("out.jfr")?)?;
    ensure!(
        jvmprof(&format!("jcmd {} JFR.check", target.pid)).run()?.stdout.contains("No available recordings")
    );
    Ok(())
}

#[test]
fn a_halted_jvm_keeps_our_samples_and_says_what_is_missing() -> Result<()> {
    let run = Jvm::new(Jdk::newest(), "Exit")
        .agent("start,interval=1ms,jfrsync,file=out.jfr")
        .args(["halt", "300"])
        .spawn()?
        .wait()?;
    ensure!(
        says(&run, "events of the JDK's Flight Recorder are missing")
            && run.recording("out.jfr")?.samples.len() > 50,
        "{run}"
    );
    Ok(())
}

/// Mission Control keeps the events of only one layout for each type.
fn a_setting_has_the_same_fields_in_every_chunk(jdk: &'static Jdk) -> Result<()> {
    let run = Jvm::new(jdk, "Hello").agent("start,jfrsync=+jdk.ActiveSetting,file=out.jfr").run()?;
    let (mut reader, mut layouts) =
        (jvmprof_jfr::read::Reader::new(fs::File::open(run.path("out.jfr"))?), Vec::new());
    while let Some(chunk) = reader.next_chunk()? {
        let settings = chunk.types().iter().filter(|kind| kind.name == "jdk.ActiveSetting");
        layouts
            .extend(settings.map(|kind| Vec::from_iter(kind.fields.iter().map(|field| field.name.clone()))));
    }
    ensure!(layouts.len() > 1 && layouts.iter().all(|layout| *layout == layouts[0]), "{layouts:?}");
    Ok(())
}
