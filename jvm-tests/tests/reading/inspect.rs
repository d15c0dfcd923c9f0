//! `jfr stats`, `jfr dump` and `jfr flamegraph`.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::process::run_tool;
use jvm_tests::{Jdk, Jvm};

use crate::support::{list, number, printed, record, with_recorder};

#[test]
fn stats_have_the_sizes_of_the_jdks_summary() -> Result<()> {
    let run = with_recorder(Jvm::new(Jdk::newest(), "Split")).arg("200").run()?;
    let summary = run_tool(Command::new(Jdk::newest().tool("jfr")).arg("summary").arg(run.path("jdk.jfr")))?;
    let row = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [name, count, bytes] => Some((
            name.to_lowercase(),
            [count.parse::<u64>().ok().filter(|&count| count > 0)?, bytes.parse().ok()?],
        )),
        _ => None,
    };
    let mut expected: BTreeMap<_, _> = String::from_utf8(summary.stdout)?.lines().filter_map(row).collect();
    let [_, of_checkpoints] = expected.remove("jdk.checkpoint").context("no checkpoints")?;
    expected.remove("jdk.metadata");

    let text = jvmprof("jfr stats").arg(run.path("jdk.jfr")).run()?.stdout;
    let events = text
        .split("event type\n")
        .nth(1)
        .context("no table of events")?
        .lines()
        .filter(|line| !line.ends_with("total"));
    let found: BTreeMap<_, _> =
        events.filter_map(|line| row(&line.split_whitespace().rev().collect::<Vec<_>>().join(" "))).collect();
    ensure!(found == expected, "{text}");

    let stats = jvmprof("jfr stats --json").arg(run.path("jdk.jfr")).run()?.json()?;
    let of_pools = list(&stats["pools"]).iter().map(|pool| number(&pool["bytes"])).sum::<Result<u64>>()?;
    ensure!(
        stats["totals"]["pools"]["bytes"] == of_pools
            && (of_checkpoints * 9 / 10..of_checkpoints).contains(&of_pools),
        "{stats}"
    );
    ensure!(
        list(&stats["pools"]).iter().all(|pool| (1..=pool["count"].as_u64().unwrap_or(0))
            .contains(&pool["distinct"].as_u64().unwrap_or(0))),
        "{stats}"
    );
    Ok(())
}

#[test]
fn dump_gives_a_pools_entries_or_lists_the_pools() -> Result<()> {
    let run = record("Shapes", &[], "")?;
    let dump = jvmprof("jfr dump thread").arg(run.path("out.jfr")).run()?;
    let entries = dump
        .stdout
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .map(|(_, entry)| serde_json::from_str(entry));
    let threads: Vec<serde_json::Value> = entries.collect::<Result<_, _>>()?;
    let worker =
        threads.iter().find(|thread| thread["javaName"] == "worker").with_context(|| dump.to_string())?;
    ensure!(worker["osThreadId"] == run.reported("tid")?, "{dump}");
    ensure!(
        jvmprof("jfr dump jdk.types.StackTrace")
            .arg(run.path("out.jfr"))
            .run()?
            .stdout
            .contains(r#""method":"Shapes.work""#)
    );
    jvmprof("jfr dump Threads")
        .arg(run.path("out.jfr"))
        .fails(1, &["no pool Threads", "java.lang.Thread, "])
        .map(drop)
}

#[test]
fn flamegraph_counts_events_of_any_type_that_has_stacks() -> Result<()> {
    let run = with_recorder(Jvm::new(Jdk::newest(), "Contention")).args(["3", "40000"]).run()?;
    let events =
        printed(Jdk::newest(), &["--events", "jdk.JavaMonitorEnter,jdk.ThreadPark"], &run.path("jdk.jfr"))?;
    let [monitors, parks] = ["jdk.JavaMonitorEnter", "jdk.ThreadPark"]
        .map(|kind| events.iter().filter(|event| event["type"] == kind).count() as u64);
    let stacks =
        |flags: &str| jvmprof(&format!("jfr flamegraph {flags}")).arg(run.path("jdk.jfr")).run()?.stacks();
    let alone = stacks("-e jdk.JavaMonitorEnter")?;
    ensure!(alone.total() == monitors && alone.count_in("Contention.monitor") > 0, "{alone}");
    ensure!(stacks("--events threadpark,JavaMonitorEnter")?.total() == monitors + parks);
    let all = stacks("-e all")?;
    ensure!(all.count_in("[event=jdk.ThreadPark]") == parks && all.total() > monitors + parks, "{all}");
    jvmprof("jfr flamegraph -e jdk.Nothing")
        .arg(run.path("jdk.jfr"))
        .fails(1, &["no jdk.Nothing", "jdk.ThreadPark ("])?;

    let ours = record("Split", &["100"], "")?;
    let by_default = jvmprof("jfr flamegraph").arg(ours.path("out.jfr")).run()?.stacks()?;
    ensure!(by_default.total() == ours.recording("out.jfr")?.count(|_| true), "{by_default}");
    Ok(())
}
