//! Java programs that were written for async-profiler: JMH, and users of its published classes.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use jvm_tests::compile::{PUBLISHED_PACKAGE, SHADED_PACKAGE};
use jvm_tests::launcher::{Program, jvmprof};
use jvm_tests::{Finished, Jdk, Jvm, compile, on_every_jdk, paths, tolerance};

use crate::support::says;

on_every_jdk!(ends: the_published_classes_work, a_shaded_copy_works);

fn embedder(jdk: &'static Jdk, package: &str, main_class: &str) -> Result<Jvm> {
    Ok(Jvm::new(jdk, main_class).flags(jdk.native_access()).class_path(compile::embedders(package)?))
}

fn profiles_itself(jvm: Jvm) -> Result<()> {
    let run = jvm.run()?;
    for text in
        ["version 0.", "IllegalArgumentException: unknown option 'intervall'", "IllegalStateException"]
    {
        ensure!(run.stdout.contains(text) && run.stderr.is_empty(), "no {text} in {run}");
    }
    let methods = ["first", "second", "unprofiled"].map(|method| format!("embedders/SelfProfiling.{method}"));
    let (cpu, wall) = (run.collapsed("cpu.collapsed")?, run.collapsed("wall.collapsed")?);
    ensure!(methods.each_ref().map(|method| cpu.count_in(method) > 0) == [true, true, false], "{cpu}");
    ensure!(run.reported("samples")? == cpu.total() + cpu.dropped, "{cpu}\n{run}");
    ensure!(
        wall.count_in(&methods[0]) > 0 && wall.lines.iter().all(|line| line.thread() == Some("main")),
        "{wall}"
    );
    has_spans(&run)
}

fn has_spans(run: &Finished) -> Result<()> {
    let summary = jvmprof("summary --json").arg(run.path("spans.jfr")).run()?.json()?;
    let spans = summary["spans"]
        .as_array()
        .context("no spans")?
        .iter()
        .map(|span| (span["tag"].as_str(), span["count"].as_u64()));
    ensure!(
        BTreeMap::from_iter(spans) == [(Some("request"), Some(3)), (Some("brief"), Some(1))].into(),
        "{summary}"
    );
    ensure!(run.recording("spans.jfr")?.counts["profiler.Span"] == 4);
    let slow = jvmprof("convert --latency 90ms").arg(run.path("spans.jfr")).arg("-").run()?.stacks()?;
    ensure!(
        slow.count_in("embedders/SelfProfiling.first") > 0
            && slow.count_in("embedders/SelfProfiling.unprofiled") == 0,
        "{slow}"
    );
    Ok(())
}

fn the_published_classes_work(jdk: &'static Jdk) -> Result<()> {
    let jvm = || embedder(jdk, PUBLISHED_PACKAGE, "embedders.SelfProfiling");
    profiles_itself(jvm()?.arg(paths::agent()))?;
    profiles_itself(jvm()?.agent_exactly(""))
}

fn a_shaded_copy_works(jdk: &'static Jdk) -> Result<()> {
    profiles_itself(embedder(jdk, SHADED_PACKAGE, "embedders.SelfProfiling")?.arg(paths::agent()))
}

#[test]
fn a_slow_span_writes_the_rolling_buffer() -> Result<()> {
    let jvm = embedder(Jdk::newest(), PUBLISHED_PACKAGE, "embedders.SlowSpan")?;
    let run = jvm.agent("start,maxage=1m,dumpon=span:100ms,dumpfile=slow.jfr").run()?;
    ensure!(says(&run, "a span took") && run.recording("slow.jfr")?.counts["profiler.Span"] == 1, "{run}");
    Ok(())
}

#[test]
fn a_span_is_an_operation_whose_time_slow_explains() -> Result<()> {
    let jvm = embedder(Jdk::newest(), PUBLISHED_PACKAGE, "embedders.SlowSpan")?;
    let run = jvm.agent("start,wall=2ms,file=out.jfr").run()?;
    let answer = jvmprof("slow --json").arg(run.path("out.jfr")).run()?.json()?;
    let (operation, cause) = (&answer["operations"][0], &answer["operations"][0]["causes"][0]);
    ensure!(operation["name"] == "request" && operation["count"] == 1, "{answer}");
    ensure!(cause["kind"] == "sleep" && cause["method"] == "embedders.SlowSpan.main", "{answer}");
    Ok(())
}

/// Runs the benchmark on two threads.
fn jmh(settings: &str) -> Result<Finished> {
    let profiler = format!("async:libPath={};dir=.;{settings}", paths::agent().display());
    let jvm =
        embedder(Jdk::newest(), PUBLISHED_PACKAGE, "org.openjdk.jmh.Main")?.flag("-Djmh.ignoreLock=true");
    jvm.args("-f 1 -t 2 -wi 1 -w 200ms -i 1 -r 500ms -foe true -prof".split(' ')).arg(profiler).run()
}

const RESULTS: &str = "embedders.Sorting.sort-Throughput";

#[test]
fn jmh_gets_each_of_its_outputs() -> Result<()> {
    let run = jmh("output=text,collapsed,flamegraph,tree;interval=1000000;direction=both;title=Sorted")?;
    ensure!(run.stdout.contains("DualPivotQuicksort"), "{run}");
    ensure!(run.collapsed(&format!("{RESULTS}/collapsed-cpu.csv"))?.count_in("embedders/Sorting.sort") > 10);
    for page in ["flame-cpu-forward", "flame-cpu-reverse", "tree-cpu"] {
        ensure!(run.text(&format!("{RESULTS}/{page}.html"))?.contains("DualPivotQuicksort"), "{page}");
    }
    let recording = jmh("output=jfr;event=cpu;interval=1000000;alloc;lock")?
        .recording(&format!("{RESULTS}/jfr-cpu.jfr"))?;
    ensure!(recording.count_in("embedders.Sorting.sort") > 10, "{recording}");
    for kind in ["jdk.ObjectAllocationInNewTLAB", "jdk.JavaMonitorEnter"] {
        ensure!(
            recording.amount(|seen| seen.kind == kind && seen.stack.has("embedders.Sorting.sort")) > 0,
            "{kind}\n{recording}"
        );
    }
    Ok(())
}

#[test]
fn jmh_gets_each_of_its_events() -> Result<()> {
    ["alloc", "lock", "wall", "itimer"].into_iter().try_for_each(|event| {
        let profile = jmh(&format!("event={event};output=collapsed"))?
            .collapsed(&format!("{RESULTS}/collapsed-{event}.csv"))?;
        ensure!(profile.count_in("embedders/Sorting.sort") > 0, "{event}\n{profile}");
        Ok(())
    })
}

#[test]
fn async_profilers_own_recordings_are_read() -> Result<()> {
    let (jdk, classes) = (Jdk::newest(), compile::embedders(PUBLISHED_PACKAGE)?);
    let jar =
        paths::workspace().join(".cache/maven/tools/profiler/async-profiler/4.6/async-profiler-4.6.jar");
    let entry =
        format!("linux-{}/libasyncProfiler.so", if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" });
    let unpacked = Program::new(jdk.tool("jar")).arg("xf").arg(jar).arg(&entry).run()?;
    let peer = |options: &str| {
        format!("-agentpath:{}=start,{options},file=out.jfr", unpacked.path(&entry).display())
    };
    let convert = |run: &Finished, flags: &str| {
        jvmprof(&format!("convert --total {flags}")).arg(run.path("out.jfr")).arg("-").run()?.stacks()
    };

    let calls = |library: &str, options: &str, calls: &[&str]| {
        let library = compile::native(library)?;
        Jvm::with_plugin(jdk, "NativeCalls")?
            .env("LD_PRELOAD", &library)
            .flag(peer(options))
            .arg(library)
            .args(calls)
            .run()
    };
    let run = calls("allocators.cpp", "nativemem", &["keep_malloc=1000", "drop_calloc=8000"])?;
    let (allocated, leaked) = (convert(&run, "--nativemem")?, convert(&run, "--leak --tail 0")?);
    let bytes = |profile: &jvm_tests::Collapsed| {
        ["keep_malloc", "drop_calloc"].map(|function| profile.count_in(function))
    };
    ensure!((bytes(&allocated), bytes(&leaked)) == ([1000, 8000], [1000, 0]), "{allocated}{leaked}");

    let run = calls("native_locks.c", "nativelock=0", &["wait_for_mutex=300000000"])?;
    tolerance::near(
        convert(&run, "--nativelock")?.count_in("wait_for_mutex"),
        run.reported("wait_for_mutex")?,
        0.1,
    )?;

    let jvm = Jvm::new(jdk, "embedders.SelfProfiling").flags(jdk.native_access()).class_path(classes);
    let run = jvm.args([unpacked.path(&entry).as_os_str(), "spans".as_ref()]).run()?;
    has_spans(&run)
}
