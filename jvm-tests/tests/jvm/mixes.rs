//! Any engines run at once, into one file.

use anyhow::{Result, ensure};
use jvm_tests::{Jdk, Jvm, on_every_jdk, on_recent_jdks};

use crate::support::census::all_of;

on_every_jdk!(every_engine_runs_at_once_and_accounts_for_its_samples);
on_recent_jdks!(newest: stacks_are_whole_with_every_collector_and_header_layout);

fn every_engine_runs_at_once_and_accounts_for_its_samples(jdk: &'static Jdk) -> Result<()> {
    let options = "start,all,interval=1ms,wall=5ms,alloc=1k,trace=Contention.pool,chunktime=100ms,file=out.jfr,file=out.collapsed";
    let run =
        Jvm::new(jdk, "Contention").flag("-XX:TLABSize=8k").agent(options).args(["5", "20000"]).run()?;
    let (recording, collapsed) = (run.recording("out.jfr")?, run.collapsed("out.collapsed")?);
    ensure!(recording.chunks > 1 && run.messages().len() == 1, "{} chunks\n{run}", recording.chunks);
    let count = |kinds: &[&str]| {
        recording.observations.iter().filter(|seen| kinds.contains(&&*seen.kind)).count() as u64
    };
    for (event, in_recording) in [
        ("cpu", recording.count(|_| true)),
        ("wall", recording.amount(|seen| seen.kind == "profiler.WallClockSample")),
        ("alloc", count(&["jdk.ObjectAllocationInNewTLAB"])),
        ("live", count(&["profiler.LiveObject"])),
        ("lock", count(&["jdk.JavaMonitorEnter", "jdk.ThreadPark"])),
        ("trace", count(&["jdk.MethodTrace"])),
    ] {
        let accounting =
            if event == "cpu" { Some(&recording.accounting) } else { recording.other_accounts.get(event) };
        let root = format!("[event={event}]");
        let in_collapsed = collapsed.count(|line| line.frames[0] == root && line.leaf() != "[dropped]");
        let counts = [accounting.map_or(0, |accounting| accounting.recorded), in_collapsed];
        let is_possible = event != "live" || jdk.version > 8;
        ensure!(
            counts == [in_recording; 2] && (in_recording > 0) == is_possible,
            "{event}: {in_recording} and {counts:?}"
        );
    }
    Ok(())
}

fn stacks_are_whole_with_every_collector_and_header_layout(jdk: &'static Jdk) -> Result<()> {
    let check = |flags: &[String], headers: Option<&str>| {
        let options = "start,wall=10ms,alloc=4k,lock,trace=Contention.timeWait,threads,file=out.collapsed";
        let jvm = Jvm::with_virtual_threads(jdk, "VirtualContention")?.flags(flags).flags(headers);
        let run = jvm.flags(["-Xmx64m", "-XX:TLABSize=8k"]).agent(options).args(["2", "20000"]).run()?;
        let profile = run.collapsed("out.collapsed")?;
        // The virtual thread allocates too little to be sampled for certain.
        for (event, thread, entry) in [
            ("wall", "[waiter vthread=", "jdk/internal/vm/Continuation.enter"),
            ("lock", "[waiter vthread=", "jdk/internal/vm/Continuation.enter"),
            ("trace", "[waiter vthread=", "jdk/internal/vm/Continuation.enter"),
            ("alloc", "[main ", "VirtualContention.main"),
        ] {
            let whole = profile.count(|line| {
                let has_prefix = |prefix| line.frames.iter().any(|frame| frame.starts_with(prefix));
                line.has(&format!("[event={event}]"))
                    && line.has(entry)
                    && has_prefix(thread)
                    && has_prefix("Contention.")
            });
            ensure!(whole > 0 && run.messages().len() == 1, "no whole stack in {event}\n{run}\n{profile}");
        }
        Ok(())
    };
    let mut outcomes = Vec::new();
    for collector in ["Serial", "Parallel", "G1", "Z", "Shenandoah"] {
        let Some(flags) = jdk.collector(collector)? else { continue };
        for headers in [None].into_iter().chain(jdk.other_headers().map(Some)) {
            outcomes.push((format!("{collector} {}", headers.unwrap_or_default()), check(&flags, headers)));
        }
    }
    all_of(outcomes)
}

#[test]
fn the_jvms_own_checks_find_no_fault_in_any_engine() -> Result<()> {
    let jvm = Jvm::with_virtual_threads(Jdk::newest(), "VirtualContention")?
        .flag("-Xcheck:jni")
        .args(["2", "20000"]);
    let run = jvm.agent("start,all,wall=5ms,alloc=1k,trace=Contention.pool,file=out.jfr").run()?;
    ensure!(!run.stdout.contains("native method") && !run.stdout.contains("JNI "), "{run}");
    Ok(())
}
