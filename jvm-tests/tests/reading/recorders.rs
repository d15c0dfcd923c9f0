//! What the events of each recorder mean: jvmprof's, the JDK's, Datadog's and an application's own.

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Finished, Jdk, Jvm, paths, skip};
use serde_json::{Value, json};

use crate::support::{convert, list, printed, with_recorder};

/// Records 100 events of each type in one of the groups of `ForeignEvents`.
fn foreign_events(group: &str) -> Result<Option<Finished>> {
    if Jdk::newest().version < 11 {
        skip("running a source file needs JDK 11");
        return Ok(None);
    }
    let source = paths::workspace().join("jvm-tests/workloads/recorder/ForeignEvents.java");
    Jvm::new(Jdk::newest(), &source.to_string_lossy()).arg(group).run().map(Some)
}

/// The name, samples, dropped samples and total of each event in the summary.
fn totals(flags: &str, run: &Finished) -> Result<Value> {
    let summary = jvmprof(&format!("summary --json {flags}")).arg(run.path("out.jfr")).run()?.json()?;
    let row = |event: &Value| json!([event["event"], event["samples"], event["dropped"], event["total"]]);
    Ok(list(&summary["events"]).iter().map(row).collect())
}

#[test]
fn an_event_that_is_recorded_alone_is_listed_once() -> Result<()> {
    for (event, options) in [("alloc", "event=alloc,alloc=1k"), ("lock", "event=lock,lock=0")] {
        let jvm = Jvm::new(Jdk::newest(), "Contention").agent(&format!("start,{options},file=out.jfr"));
        let totals = totals("", &jvm.args(["2", "20000"]).run()?)?;
        ensure!(matches!(list(&totals), [only] if only[0] == event && only[1] != 0), "{totals}");
    }
    Ok(())
}

#[test]
fn a_call_that_the_jdk_has_traced_is_charged_to_the_called_method() -> Result<()> {
    if Jdk::newest().version < 25 {
        skip("the JDK traces methods from JDK 25 on");
        return Ok(());
    }
    let flag = "-XX:StartFlightRecording=filename=out.jfr,jdk.MethodTrace#filter=Cpu::burn";
    let run = Jvm::new(Jdk::newest(), "Split").flag(flag).arg("100").run()?;
    let calls = printed(Jdk::newest(), &["--events", "jdk.MethodTrace"], &run.path("out.jfr"))?.len() as u64;
    let profile = convert("--trace", &run.path("out.jfr"))?;
    let in_callee =
        profile.count(|line| line.leaf() == "Cpu.burn" && !line.has_calls(&["Cpu.burn", "Cpu.burn"]));
    ensure!(calls > 0 && in_callee == calls && profile.total() == calls, "{calls} calls: {profile}");
    Ok(())
}

#[test]
fn the_jdks_lost_samples_are_counted_and_its_thread_limit_is_stated() -> Result<()> {
    let Some(run) = foreign_events("lost")? else { return Ok(()) };
    let totals = totals("", &run)?;
    ensure!(totals == json!([["cpu-time", 100, 500, 400_000_000]]), "{totals}");
    ensure!(convert("--total", &run.path("out.jfr"))?.dropped == 500 * 4_000_000);
    let sampled = with_recorder(Jvm::new(Jdk::newest(), "Split")).arg("100").run()?;
    let summary = jvmprof("summary").arg(sampled.path("jdk.jfr")).run()?;
    ensure!(summary.stdout.contains("at most 5 threads"), "{summary}");
    Ok(())
}

#[test]
fn datadogs_samples_are_read_with_their_weights_and_intervals() -> Result<()> {
    let Some(run) = foreign_events("datadog")? else { return Ok(()) };
    let expected = json!([
        ["cpu", 200, 0, 200 * 7_000_000],
        ["wall", 300, 0, 300 * 30_000_000u64],
        ["alloc", 100, 0, 25_000]
    ]);
    let all = totals("", &run)?;
    ensure!(all == expected, "{all}");
    ensure!(totals("--state sleeping", &run)? == json!([expected[1]]));
    ensure!(convert("--cpu", &run.path("out.jfr"))?.count_in("ForeignEvents.emit") == 200);
    Ok(())
}

#[test]
fn any_other_event_with_stacks_is_named_and_can_be_chosen() -> Result<()> {
    let Some(run) = foreign_events("own")? else { return Ok(()) };
    let file = run.path("out.jfr");
    let summary = jvmprof("summary").arg(&file).run()?;
    ensure!(summary.stdout.contains("-e NAME shows: com.acme.Checkout (100)"), "{summary}");
    jvmprof("convert").arg(&file).arg("-").fails(1, &["no samples", "com.acme.Checkout (100)"])?;
    jvmprof("summary -e Chekout").arg(&file).fails(1, &["nearest name is com.acme.Checkout"])?;
    for name in ["com.acme.Checkout", "checkout"] {
        ensure!(convert(&format!("-e {name}"), &file)?.count_in("ForeignEvents.emit") == 100, "{name}");
    }
    Ok(())
}
