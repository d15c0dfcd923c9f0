//! Today's launcher reads the recordings that the first release wrote. See `recordings/version-1/README.md`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Collapsed, Finished, Jdk, Recording};
use serde_json::Value;

use crate::support::{fixture, recording};

const MIXED_EVENTS: &[&str] = &["cpu", "wall", "alloc", "lock", "trace"];
const CALL_EVENTS: &[&str] = &["EveryEvent.compute", "wall"];

/// Each recording's name, and the events that were sampled.
const RECORDINGS: [(&str, &[&str]); 8] = [
    ("jdk8-mix", MIXED_EVENTS),
    ("jdk8-faults", &["page-faults"]),
    ("jdk8-calls", CALL_EVENTS),
    ("jdk25-mix", MIXED_EVENTS),
    ("jdk25-live", &["live"]),
    ("jdk25-faults", &["page-faults"]),
    ("jdk25-calls", CALL_EVENTS),
    ("jdk25-jfrsync", &["cpu"]),
];

/// The `lock` option of the recordings. A shorter wait stands for this long.
const LOCK_THRESHOLD_NS: u64 = 5_000_000;
/// The `wall` options of the mixed recordings and of those of calls.
const BATCHED_WALL_INTERVAL_NS: u64 = 50_000_000;
const UNBATCHED_WALL_INTERVAL_NS: u64 = 100_000_000;

fn read_with_jdk(name: &str) -> Result<Recording> {
    let mut unzipped = tempfile::NamedTempFile::with_suffix(".jfr")?;
    io::copy(&mut GzDecoder::new(File::open(recording(name))?), &mut unzipped)?;
    Recording::read(Jdk::newest(), unzipped.path())
}

/// Runs a launcher command on a recording. Any message, such as one about damage, is an error.
fn read_with_launcher(command: &str, name: &str, output: Option<&str>) -> Result<Finished> {
    let run = jvmprof(command).arg(recording(name)).args(output).run()?;
    ensure!(run.messages().is_empty(), "{run}");
    Ok(run)
}

fn elements(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// The number of samples of `event` and their total weight, from the JFR events that the JDK's parser finds.
fn samples_and_weight(recording: &Recording, event: &str) -> (u64, u64) {
    let amounts = |kinds: &[&str]| -> Vec<u64> {
        let observations = recording.observations.iter().filter(|seen| kinds.contains(&seen.kind.as_str()));
        observations.map(|seen| seen.amount).collect()
    };
    let count_and_sum = |weights: Vec<u64>| (weights.len() as u64, weights.iter().sum());
    match event {
        "wall" => {
            let batched: u64 = amounts(&["profiler.WallClockSample"]).iter().sum();
            let unbatched = recording.count(|sample| sample.state != "STATE_DEFAULT");
            (batched + unbatched, batched * BATCHED_WALL_INTERVAL_NS + unbatched * UNBATCHED_WALL_INTERVAL_NS)
        }
        "alloc" => count_and_sum(amounts(&["jdk.ObjectAllocationInNewTLAB"])),
        "live" => count_and_sum(amounts(&["profiler.LiveObject"])),
        "trace" => count_and_sum(amounts(&["jdk.MethodTrace"])),
        "lock" => {
            let waits = amounts(&["jdk.JavaMonitorEnter", "jdk.ThreadPark"]);
            count_and_sum(waits.into_iter().map(|wait| wait.max(LOCK_THRESHOLD_NS)).collect())
        }
        _ => {
            let samples = recording.samples.iter().filter(|sample| sample.state == "STATE_DEFAULT");
            count_and_sum(samples.map(|sample| sample.weight.as_nanos() as u64).collect())
        }
    }
}

#[test]
fn counts_and_weights_are_those_that_the_jdk_reads() -> Result<()> {
    for (name, events) in RECORDINGS {
        let expected = read_with_jdk(name)?;

        let stats = read_with_launcher("jfr stats --json", name, None)?.json()?;
        ensure!(stats["chunks"] == expected.chunks, "{name}: expected {} chunks in {stats}", expected.chunks);
        for (kind, &count) in &expected.counts {
            let found = elements(&stats["events"]).iter().find(|found| found["name"] == **kind);
            ensure!(
                found.is_some_and(|found| found["count"] == count),
                "{name}: {count} {kind}, not {found:?}"
            );
        }

        for event in events {
            let (samples, weight) = samples_and_weight(&expected, event);
            let summary =
                read_with_launcher(&format!("summary --json --event {event}"), name, None)?.json()?;
            let found = &summary["events"][0];
            // Each of the two parsers rounds a duration from ticks to nanoseconds in its own way.
            let rounding = if ["lock", "trace"].contains(event) { samples } else { 0 };
            let weighs_the_same =
                found["total"].as_u64().is_some_and(|total| total.abs_diff(weight) <= rounding);
            ensure!(
                samples > 0 && found["samples"] == samples && weighs_the_same,
                "{name}: expected {samples} samples of {event} that weigh {weight}, found {} and {}",
                found["samples"],
                found["total"]
            );
        }
    }
    Ok(())
}

#[test]
fn pauses_timings_and_compilations_are_those_that_the_jdk_reads() -> Result<()> {
    for name in ["jdk8-mix", "jdk25-mix"] {
        let expected = read_with_jdk(name)?;

        let gc = read_with_launcher("jfr gc --json", name, None)?.json()?;
        let causes: Vec<_> = elements(&gc["collections"]).iter().map(|found| &found["cause"]).collect();
        let expected_causes: Vec<_> = expected.collections.iter().map(|(.., cause)| cause.as_str()).collect();
        ensure!(expected_causes.contains(&"System.gc()"), "{name}: {expected_causes:?}");
        ensure!(causes.iter().map(|cause| cause.as_str()).eq(expected_causes.into_iter().map(Some)), "{gc}");

        let summary = read_with_launcher("summary --json", name, None)?.json()?;
        let timed = &summary["timed_methods"][0];
        let timing = expected.timings.get("EveryEvent.holdLock").context("the JDK finds no timing")?;
        ensure!(
            timed["method"] == "EveryEvent.holdLock" && timed["calls"] == timing.calls,
            "{name}: {timed}"
        );

        let jit = read_with_launcher("jit --json", name, None)?.json()?;
        let found = [elements(&jit["compilations"]).len() as u64, elements(&jit["setbacks"]).len() as u64];
        let counts = ["jvmprof.Compilation", "jvmprof.Invalidation"].map(|kind| expected.counts[kind]);
        ensure!(found == counts, "{name}: {found:?} compilations and invalidations, expected {counts:?}");
    }
    Ok(())
}

fn weight_by_stack(profile: Collapsed) -> BTreeMap<String, u64> {
    let stacks = profile.lines.into_iter().map(|line| (line.frames.join(";"), line.count));
    stacks.chain([("[dropped]".into(), profile.dropped)]).collect()
}

#[test]
fn stacks_are_those_that_the_released_launcher_reads() -> Result<()> {
    for (name, events) in RECORDINGS {
        for event in events {
            let mut text = String::new();
            GzDecoder::new(File::open(fixture(&format!("{name}.{event}.collapsed.gz")))?)
                .read_to_string(&mut text)?;
            let expected = weight_by_stack(Collapsed::parse(&text)?);
            ensure!(expected.len() > 1, "{name} has no stacks of {event}");

            let command =
                format!("convert --event {event} --total --threads --lines --sig --ann --lib --by endpoint");
            let found = weight_by_stack(read_with_launcher(&command, name, Some("-"))?.stacks()?);
            let mut stacks = expected.keys().chain(found.keys());
            if let Some(stack) = stacks.find(|&stack| found.get(stack) != expected.get(stack)) {
                bail!("{name}, {event}: {:?}, not {:?}, in {stack}", found.get(stack), expected.get(stack));
            }
        }
    }
    Ok(())
}
