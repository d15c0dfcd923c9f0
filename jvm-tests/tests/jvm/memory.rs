//! The agent's memory is bounded, and what that costs is stated.

use anyhow::{Result, ensure};
use jvm_tests::{Finished, Jdk, Jvm, on_every_jdk, tolerance};

use crate::support::text::Text;
use crate::support::{EVERY_FORMAT, MILLISECOND, Showing, procfs};

on_every_jdk!(newest: memory_levels_off_while_hot_classes_come_and_go);

const LIMIT: u64 = 10 << 20;

/// Runs a workload that pauses twice, and checks that the process grows by less than the limit in between.
fn run_within_the_limit(jvm: Jvm, options: &str) -> Result<Finished> {
    let steady = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch"];
    let mut jvm = jvm.flags(steady).agent(&format!("{options},memlimit={LIMIT}")).spawn()?;
    jvm.wait_for("paused")?;
    let before = procfs::anonymous_memory(&jvm)?;
    jvm.proceed()?;
    jvm.wait_for("paused")?;
    let after = procfs::anonymous_memory(&jvm)?;
    ensure!(after < before + LIMIT, "memory grew from {} to {} KiB", before >> 10, after >> 10);
    jvm.wait()?.successful()
}

fn memory_levels_off_while_hot_classes_come_and_go(jdk: &'static Jdk) -> Result<()> {
    let jvm = Jvm::new(jdk, "Unloading").args(["20", "1000", "100"]);
    let run = run_within_the_limit(jvm, "start,interval=200us,file=out.jfr,file=out.collapsed")?;
    ensure!(run.reported("unloaded")? >= 19_000, "the classes stayed\n{run}");
    let profile = run.collapsed("out.collapsed")?;
    ensure!(profile.count_in("Throwaway.run") > 0, "{profile}");
    Ok(())
}

#[test]
fn memory_levels_off_under_endless_distinct_stacks() -> Result<()> {
    // Keeping the second stage's 30,000 stacks of 200 frames would take more than twice the limit.
    let jvm = Jvm::new(Jdk::newest(), "Maze").args(["2000", "6000"]);
    let run = run_within_the_limit(jvm, "start,interval=200us,file=out.jfr,file=out.collapsed")?;
    let profile = run.collapsed("out.collapsed")?;
    ensure!(profile.dropped > 0, "the limit was never reached\n{profile}");
    Ok(())
}

#[test]
#[ignore = "for --thorough"]
fn at_the_limit_jfr_starts_a_chunk_and_other_formats_state_what_they_drop() -> Result<()> {
    let options = format!("{EVERY_FORMAT},interval=200us,memlimit={LIMIT}");
    let run = Jvm::new(Jdk::newest(), "Maze").agent(&options).arg("2000").run()?;

    let recording = run.recording("out.jfr")?;
    ensure!(recording.chunks > 1, "the limit was never reached\n{recording}");
    tolerance::due_samples(recording.count_in("Cpu.repeat"), run.cpu_time("total")?, MILLISECOND / 5)
        .showing(&recording)?;

    let taken = recording.accounting.recorded + recording.accounting.dropped;
    let collapsed = run.collapsed("out.collapsed")?;
    ensure!(
        collapsed.dropped > 0 && collapsed.total() + collapsed.dropped == taken,
        "of {taken}: {collapsed}"
    );
    let stated = Text::parse(&run.text("out.txt")?)?.stated("Dropped samples")?;
    ensure!(stated == collapsed.dropped, "the text states {stated}\n{collapsed}");
    Ok(())
}
