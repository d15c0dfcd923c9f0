//! `jfr gc`, on the JDK's recording and on ours of the same run.

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Jdk, Jvm, on_every_jdk, tolerance};
use serde_json::Value;

use crate::support::{list, nanos, number, printed, record};

on_every_jdk!(newest: every_gc_is_reported_as_the_jdk_reports_it);

const EVENTS: [&str; 3] = ["jdk.GarbageCollection", "jdk.GCPhasePause", "jdk.GCHeapSummary"];

fn collections(file: &std::path::Path) -> Result<Vec<Value>> {
    Ok(list(&jvmprof("jfr gc -o json").arg(file).run()?.json()?["collections"]).into())
}

fn pauses(collections: &[Value]) -> impl Iterator<Item = u64> {
    collections.iter().flat_map(|collection| list(&collection["pauses_ns"])).filter_map(Value::as_u64)
}

fn has_printed_values(collections: &[Value], events: &[Value]) -> Result<()> {
    let of_type = |kind: &'static str| {
        events.iter().filter(move |event| event["type"] == kind).map(|event| &event["values"])
    };
    ensure!(collections.len() == of_type(EVENTS[0]).count() && collections.len() >= 10, "{collections:?}");
    for printed in of_type(EVENTS[0]) {
        let ours = collections
            .iter()
            .find(|ours| ours["id"] == printed["gcId"])
            .context("a collection is missing")?;
        let heap = |when: &str| {
            of_type(EVENTS[2])
                .find(|heap| heap["gcId"] == ours["id"] && heap["when"] == when)
                .map(|heap| &heap["heapUsed"])
        };
        let paused: u64 = pauses(std::slice::from_ref(ours)).sum();
        ensure!(
            [&ours["cause"], &ours["collector"]] == [&printed["cause"], &printed["name"]],
            "{ours} {printed}"
        );
        ensure!(
            nanos(&printed["sumOfPauses"]).is_some_and(|sum| (sum - i128::from(paused)).abs() < 100),
            "{ours} {printed}"
        );
        ensure!(
            [heap("Before GC"), heap("After GC")].map(|used| used.unwrap_or(&Value::Null))
                == [&ours["heap_before"], &ours["heap_after"]],
            "{ours}"
        );
    }
    Ok(())
}

/// JVMTI reports pauses, not cycles, and slightly before or after the JVM takes its own timestamps.
fn has_same_pauses(ours: &[Value], of_jdk: &[Value], collector: &str) -> Result<()> {
    let start = |collection: &Value| collection["start_unix_ns"].as_u64().unwrap_or(0);
    let explicit = |all: &[Value]| -> Vec<Value> {
        all.iter().filter(|collection| collection["cause"] == "System.gc()").cloned().collect()
    };
    ensure!(ours.iter().all(|collection| collection["collector"] == collector), "{ours:?}");
    if ["Z", "Shenandoah"].contains(&collector) {
        let grows = |pair: &[Value]| pair[1]["heap_before"].as_u64() > pair[0]["heap_after"].as_u64();
        ensure!(pauses(ours).count() >= 20 && ours.windows(2).any(grows), "{ours:?}");
        return Ok(());
    }
    let (ours, of_jdk) = (explicit(ours), explicit(of_jdk));
    ensure!(ours.len() >= 10 && ours.is_sorted_by_key(start), "{ours:?}");
    tolerance::near(pauses(&ours).sum(), pauses(&of_jdk).sum(), 0.25)?;
    let last_use = |all: &[Value]| number(&all[all.len() - 1]["heap_after"]);
    tolerance::near(last_use(&ours)?, last_use(&of_jdk)?, 0.02)
}

fn every_gc_is_reported_as_the_jdk_reports_it(jdk: &'static Jdk) -> Result<()> {
    let settings = tempfile::NamedTempFile::with_suffix(".jfc")?;
    let events = EVENTS
        .map(|event| format!(r#"<event name="{event}"><setting name="enabled">true</setting></event>"#));
    std::fs::write(
        &settings,
        format!(r#"<configuration version="2.0">{}</configuration>"#, events.concat()),
    )?;
    for collector in ["Serial", "Parallel", "G1", "Z", "Shenandoah"] {
        let Some(flags) = jdk.collector(collector)? else { continue };
        let recorder =
            format!("-XX:StartFlightRecording=settings={},filename=jdk.jfr", settings.path().display());
        let run = Jvm::new(jdk, "Garbage")
            .flags(flags)
            .flag("-Xmx256m")
            .flag(recorder)
            .agent("start,file=out.jfr")
            .run()?;
        let of_jdk = collections(&run.path("jdk.jfr"))?;
        has_printed_values(&of_jdk, &printed(jdk, &[], &run.path("jdk.jfr"))?).context(collector)?;
        has_same_pauses(&collections(&run.path("out.jfr"))?, &of_jdk, collector).context(collector)?;
    }
    Ok(())
}

#[test]
fn the_table_ends_with_percentiles_and_the_rate_of_allocation() -> Result<()> {
    let run = Jvm::new(Jdk::newest(), "Boxing")
        .flags(["-XX:+UseSerialGC", "-Xmn10m"])
        .agent("start,file=out.jfr")
        .run()?;
    let print = |flags: &str| jvmprof(&format!("jfr gc {flags}")).arg(run.path("out.jfr")).run();
    let report = print("--json")?.json()?;
    let all = list(&report["collections"]);
    let mut sorted: Vec<_> = pauses(all).collect();
    sorted.sort();
    ensure!(
        report["pause_ns"]["p50"] == sorted[(sorted.len() - 1) / 2]
            && report["pause_ns"]["max"] == sorted[sorted.len() - 1],
        "{report}"
    );
    let seconds =
        (number(&all[all.len() - 1]["start_unix_ns"])? - number(&all[0]["start_unix_ns"])?) as f64 / 1e9;
    tolerance::near(
        (report["allocated_bytes_per_second"].as_f64().context("no rate")? * seconds) as u64,
        384_000_000,
        0.1,
    )?;

    let (table, log) = (print("")?.stdout, print("-o LOG")?.stdout);
    let lines: Vec<_> = table.lines().collect();
    ensure!(
        matches!(lines[all.len() + 1..], ["", pauses, rate] if pauses.contains("p99") && rate.ends_with("B/s"))
            && table.ends_with('\n'),
        "{table}"
    );
    ensure!(log.lines().count() == all.len() && log.contains("GC(3) Serial (Allocation Failure) "), "{log}");

    let none = record("Hello", &[], "")?;
    ensure!(jvmprof("jfr gc").arg(none.path("out.jfr")).run()?.stderr.contains("no garbage collection"));
    Ok(())
}
