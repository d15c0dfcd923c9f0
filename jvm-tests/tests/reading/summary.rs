//! `summary`, against workloads whose truth is known.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::paths::marked_line;
use jvm_tests::{Finished, Jdk, Jvm, compile, on_every_jdk, tolerance};
use serde_json::Value;

use crate::support::{list, number, record};

on_every_jdk!(newest: cpu_time_is_split_as_the_thread_names_indicate);

fn summary(run: &Finished) -> Result<Value> {
    jvmprof("summary --json").arg(run.path("out.jfr")).run()?.json()
}

fn find<'a>(rows: &'a Value, field: &str, wanted: &str) -> Result<&'a Value> {
    list(rows).iter().find(|row| row[field] == wanted).with_context(|| format!("no {wanted} in {rows}"))
}

#[test]
fn the_summary_names_the_hot_methods_and_states_its_quality() -> Result<()> {
    let run = record("Split", &["600"], "file=out.txt,summary")?;
    let (summary, recording) = (summary(&run)?, run.recording("out.jfr")?);
    let (cpu, accounting) = (&summary["events"][0], &recording.accounting);
    let trust = ["samples", "dropped", "broken", "total", "process_cpu_ns"].map(|field| cpu[field].as_u64());
    let [sampled, process] =
        [accounting.sampled_time, accounting.process_cpu_time].map(|time| time.as_nanos() as u64);
    ensure!(
        trust
            == [accounting.recorded, accounting.dropped, accounting.failed_walks, sampled, process].map(Some),
        "{cpu}"
    );
    let hottest = &cpu["by_self"][0];
    ensure!(hottest["method"] == "Cpu.spin" && hottest["line"].is_u64(), "{cpu}");
    for method in ["large", "medium", "small"] {
        let total = number(&find(&cpu["by_total"], "method", &format!("Split.{method}"))?["total"])?;
        tolerance::within(Duration::from_nanos(total), run.cpu_time(method)?, 0.2).context(method)?;
    }

    let text = jvmprof("summary").arg(run.path("out.jfr")).run()?.stdout;
    ensure!(
        text.lines().count() <= 45
            && text
                .lines()
                .next()
                .is_some_and(|line| line.contains("Events: cpu (1.00 ms). Source: jvmprof")),
        "{text}"
    );
    // The agent and the launcher measure the run's length at slightly different moments.
    ensure!(text.lines().skip(1).eq(run.text("out.txt")?.lines().skip(1)), "{text}{}", run.text("out.txt")?);
    Ok(())
}

fn cpu_time_is_split_as_the_thread_names_indicate(jdk: &'static Jdk) -> Result<()> {
    let jvm = Jvm::new(jdk, "Garbage").flags(["-XX:+UseParallelGC", "-XX:ParallelGCThreads=2", "-Xmn8m"]);
    let run = jvm.agent("start,interval=500us,file=out.jfr").run()?;
    let (summary, recording) = (summary(&run)?, run.recording("out.jfr")?);
    let split = &summary["events"][0]["split"];
    let in_kernel = |sample: &jvm_tests::Sample| sample.stack.frames[0].kind == jvm_tests::FrameKind::Kernel;
    let of_threads = |names: &[&str]| {
        recording
            .weight(|sample| !in_kernel(sample) && names.iter().any(|name| sample.thread.name.contains(name)))
            .as_nanos() as u64
    };
    let part = |name: &str| split[name].as_u64().unwrap_or(0);
    ensure!(part("kernel") == recording.weight(in_kernel).as_nanos() as u64, "{split}");
    tolerance::near(part("jit"), of_threads(&["C1 Comp", "C2 Comp"]), 0.1).context("jit")?;
    // The VM thread does a part of each collection.
    let (of_workers, of_vm) = (of_threads(&["GC Thread", "GC task", "ParGC"]), of_threads(&["VM Thread"]));
    ensure!(
        of_workers > 0 && (of_workers * 9 / 10..=(of_workers + of_vm) * 11 / 10).contains(&part("gc")),
        "{split}: {of_workers}, {of_vm}"
    );
    // The application's part has all time in Java code, and none in the JVM's own code or in the kernel.
    let weight = |wanted: &dyn Fn(&jvm_tests::Sample) -> bool| recording.weight(wanted).as_nanos() as u64;
    let in_java = weight(&|sample| sample.stack.frames[0].is_java());
    let outside_vm = weight(&|sample| !in_kernel(sample) && sample.stack.frames[0].class != "libjvm.so");
    ensure!(
        in_java > 0 && (in_java..=outside_vm).contains(&part("application")) && part("other_vm") > 0,
        "{split}: {in_java}, {outside_vm}"
    );
    ensure!(number(&summary["gc"]["pauses"])? >= 10, "{}", summary["gc"]);
    Ok(())
}

#[test]
fn allocation_sites_have_their_lines_and_boxing_its_share() -> Result<()> {
    let run = record("Boxing", &[], "event=cpu,alloc=64k")?;
    let summary = summary(&run)?;
    let allocation = find(&summary["events"], "event", "alloc")?;
    let sites: Vec<_> = list(&allocation["sites"])
        .iter()
        .take(2)
        .map(|site| format!("{} {}", site["class"], site["method"]))
        .collect();
    let [of_array, of_box] = [marked_line("Boxing", "array")?, marked_line("Boxing", "box")?];
    ensure!(
        sites
            == [
                format!(r#""byte[]" "Boxing.array:{of_array}""#),
                format!(r#""java.lang.Integer" "Boxing.box:{of_box}""#)
            ],
        "{sites:?}"
    );
    let samples = |bytes: &Value| number(bytes).map(|bytes| bytes >> 16);
    tolerance::share(samples(&allocation["split"]["boxing"])?, samples(&allocation["total"])?, 0.25)
}

#[test]
fn waits_are_ranked_with_idle_threads_apart() -> Result<()> {
    let run = record("Contention", &["3", "40000"], "event=cpu,lock,wall=2ms")?;
    let summary = summary(&run)?;
    let gate = find(&find(&summary["events"], "event", "lock")?["sites"], "class", "Contention$Gate")?;
    ensure!(gate["method"].as_str().is_some_and(|site| site.starts_with("Contention.monitor:")), "{gate}");
    tolerance::near(number(&gate["amount"])?, run.reported("monitor")?, 0.15)?;
    let wall = find(&summary["events"], "event", "wall")?;
    ensure!(number(&wall["split"]["idle"])? > number(&wall["split"]["waiting"])?, "{wall}");
    let waits = list(&wall["sites"]).iter().filter(|site| site["state"] == "waiting");
    let sites: Vec<_> = waits.filter_map(|site| site["method"].as_str()).collect();
    ensure!(
        sites[0].starts_with("Contention.")
            && !sites.iter().any(|site| site.contains("Pool") || site.contains("Reference")),
        "{sites:?}"
    );
    Ok(())
}

#[test]
fn run_prints_the_summary_when_no_output_is_named() -> Result<()> {
    let java = jvmprof("run --").arg(Jdk::newest().tool("java")).arg("-cp").arg(compile::workloads()?);
    let run = java.args(["Split", "500"]).run()?;
    ensure!(
        ["Events: cpu (10.0 ms)", "Application methods", "Cpu.spin:", "Split.large"]
            .iter()
            .all(|text| run.stdout.contains(text)),
        "{run}"
    );
    Ok(())
}

#[test]
fn control_characters_in_names_do_not_reach_the_terminal() -> Result<()> {
    let command = r#"printf 'main;\033[2Jwork 500\n' >in; printf 'main;other 500\n' >base; $P summary in; $P diff base in"#;
    let run = crate::support::shell(command, "".as_ref()).run()?;
    ensure!(run.stdout.matches("\u{fffd}[2Jwork").count() >= 3 && !run.stdout.contains('\x1b'), "{run}");
    Ok(())
}
