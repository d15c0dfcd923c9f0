//! Allocations add up to the bytes that were allocated, and `live` to those that stay.

use anyhow::{Result, ensure};
use jvm_tests::{Jdk, Jvm, Recording, on_every_jdk, skip, tolerance};

use crate::support::census::all_of;
use crate::support::walking::is_whole;
use crate::support::{Showing, only_message, stripped_libjvm};

on_every_jdk!(ends: small_and_large_arrays_get_their_bytes);
on_every_jdk!(newest: live_finds_a_planted_leak);

const MIB: u64 = 1 << 20;

fn workload(jdk: &'static Jdk, mebibytes: [u64; 3]) -> Jvm {
    Jvm::new(jdk, "Allocations")
        .flags(["-Xmx256m", "-Xbatch"])
        .args(mebibytes.map(|amount| amount.to_string()))
}

fn bytes(recording: &Recording, kind: &str, class: &str, method: &str) -> u64 {
    recording
        .amount(|seen| seen.kind == kind && seen.subject == class && seen.stack.depth_of(method) == Some(0))
}

fn small_and_large_arrays_get_their_bytes(jdk: &'static Jdk) -> Result<()> {
    let run = workload(jdk, [3072, 1024, 0])
        .agent("start,event=alloc,total,file=out.jfr,file=out.collapsed")
        .run()?;
    let (recording, collapsed) = (run.recording("out.jfr")?, run.collapsed("out.collapsed")?);
    let small = bytes(&recording, "jdk.ObjectAllocationInNewTLAB", "[B", "Allocations.small");
    let large = bytes(&recording, "jdk.ObjectAllocationInNewTLAB", "[I", "Allocations.large");
    all_of([
        ("small", tolerance::near(small, 3072 * MIB, 0.12)),
        ("large", tolerance::near(large, 1024 * MIB, 0.12)),
    ])
    .showing(&recording)?;

    let on_top = |method, class| collapsed.count(|line| line.frames == ["Allocations.main", method, class]);
    ensure!(
        [on_top("Allocations.small", "byte[]_[i]"), on_top("Allocations.large", "int[]_[i]")]
            == [small, large],
        "{collapsed}"
    );
    let mut own = recording.observations.iter().filter(|seen| seen.stack.has("Allocations.small"));
    ensure!(
        own.all(|seen| seen.thread == "main" && is_whole(&seen.stack, "Allocations.main")),
        "{recording}"
    );
    // Without escape analysis it would be 3.2 MB.
    ensure!(recording.samples.is_empty() && run.reported("escaped")? < 100_000, "{run}");
    Ok(())
}

/// 64 MiB stay, among 1 GiB of garbage.
fn leak_is_found(jvm: Jvm, interval: &str) -> Result<()> {
    let run =
        jvm.agent(&format!("start,alloc={interval},live,total,file=out.jfr,file=out.collapsed")).run()?;
    let (recording, collapsed) = (run.recording("out.jfr")?, run.collapsed("out.collapsed")?);
    let leaked = bytes(&recording, "profiler.LiveObject", "[J", "Allocations.leak");
    tolerance::near(leaked, 64 * MIB, 0.15).showing(&recording)?;
    // The workload holds on to its last array.
    let garbage = collapsed.count_in("Allocations.small") + collapsed.count_in("Allocations.large");
    ensure!(collapsed.count_in("Allocations.leak") == leaked && garbage <= 32 * MIB, "{collapsed}");
    ensure!(garbage <= 2 * MIB || run.stderr.contains("no garbage collection could run"), "{collapsed}");
    Ok(())
}

fn live_finds_a_planted_leak(jdk: &'static Jdk) -> Result<()> {
    if jdk.version == 8 {
        return only_message(&Jvm::new(jdk, "Hello").agent("start,live").run()?, &["JDK 11", "live"])
            .map(drop);
    }
    leak_is_found(workload(jdk, [768, 256, 64]), "16k")
}

#[test]
fn more_live_objects_than_can_be_watched_are_thinned_fairly() -> Result<()> {
    leak_is_found(workload(Jdk::newest(), [64, 0, 64]), "400")
}

#[test]
fn live_does_not_hang_the_exit_of_any_collector() -> Result<()> {
    all_of(["Serial", "Parallel", "Z", "Shenandoah"].map(|collector| {
        let jvm = workload(Jdk::newest(), [3072, 0, 64]).flag(format!("-XX:+Use{collector}GC"));
        // ZGC and Shenandoah cannot collect at the exit, so there `live` knows only what an earlier collection left.
        (collector, leak_is_found(jvm.flag("-Dcollect=true"), "32k"))
    }))
}

#[test]
fn jdk_8_without_symbols_says_what_it_needs() -> Result<()> {
    let Some(jdk) = Jdk::find(8) else {
        skip("JDK 8 is not installed");
        return Ok(());
    };
    let (_copy, flag) = stripped_libjvm(jdk)?;
    let run = Jvm::new(jdk, "Hello").flag(flag).agent("start,alloc").run()?;
    ensure!(run.stdout == "hello\n", "{run}");
    only_message(&run, &["needs the symbols", "debug package"]).map(drop)
}
