//! Native memory, native locks and time to safepoint by attach, and in every view.

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Finished, Jdk, Jvm, compile};

use crate::support::Target;

/// Attaches with `flags` to a JVM that has made the first of these calls, and records the others.
fn record(library: &str, flags: &str, calls: &[&str]) -> Result<Finished> {
    let jvm = Jvm::with_plugin(Jdk::newest(), "NativeCalls")?
        .arg(compile::native(library)?)
        .args([calls[0], "pause"]);
    let mut target = Target::start_paused(jvm.args(&calls[1..]).args(["pause", calls[0]]))?;
    target.jvmprof(&format!("start {flags}")).arg("-f").arg(target.jvm.path("out.jfr")).run()?;
    target.jvm.proceed()?;
    target.jvm.wait_for("paused")?;
    target.jvmprof("stop").run()?;
    target.jvm.wait()?.successful()
}

/// Checks that every view of the chosen event shows `function`, and that `diff` finds it to be new.
fn is_in_every_view(before: &Finished, after: &Finished, event: &str, function: &str) -> Result<()> {
    let (before, after) = (before.path("out.jfr"), after.path("out.jfr"));
    let summary = jvmprof(&format!("summary --top 1 {event}")).arg(&after).run()?;
    ensure!(summary.stdout.lines().take(10).any(|line| line.contains(function)), "{summary}");
    for file in ["out.html", "out.collapsed", "out.pb.gz", "out.otlp"] {
        let written =
            std::fs::read(jvmprof(&format!("convert {event}")).arg(&after).arg(file).run()?.path(file))?;
        let mut bytes = Vec::new();
        if std::io::Read::read_to_end(&mut flate2::read::GzDecoder::new(&written[..]), &mut bytes).is_err() {
            bytes = written;
        }
        ensure!(String::from_utf8_lossy(&bytes).contains(function), "{file} lacks {function}");
    }
    let diff = jvmprof(&format!("diff {event}")).arg(before).arg(after).spawn()?.wait()?;
    ensure!(diff.stdout.contains(&format!("{function} (new)")), "{diff}");
    Ok(())
}

#[test]
fn a_native_leak_is_in_every_view() -> Result<()> {
    let run = |leak: &str| {
        let calls = [["keep_malloc=1000000"; 200], [leak; 200]].concat();
        record("allocators.cpp", "--nativemem 64k --tail 0", &calls)
    };
    let (before, after) = (run("keep_malloc=1000000")?, run("keep_calloc=4000000")?);
    ["--leak", "--nativemem"]
        .into_iter()
        .try_for_each(|event| is_in_every_view(&before, &after, event, "keep_calloc"))
}

#[test]
fn a_wait_for_a_native_lock_is_in_every_view() -> Result<()> {
    let run = |wait: &str| {
        record("native_locks.c", "--nativelock 1ms", &[["wait_to_read=3000000"; 60], [wait; 60]].concat())
    };
    let (before, after) = (run("wait_to_read=3000000")?, run("wait_for_mutex=15000000")?);
    is_in_every_view(&before, &after, "--nativelock", "wait_for_mutex")
}

#[test]
fn the_time_to_safepoint_is_found_by_attach() -> Result<()> {
    for jdk in [Jdk::all()[0].version, Jdk::newest().version].into_iter().filter_map(Jdk::find) {
        let jvm =
            Jvm::new(jdk, "SlowSafepoints").flags(["-Xbatch", "-XX:-TieredCompilation", "-XX:+UseSerialGC"]);
        let mut target = Target::start_paused(jvm.arg("5"))?;
        target.jvmprof("start --ttsp -i 1ms -o summary").run()?;
        target.jvm.proceed()?;
        target.jvm.wait_for("done")?;
        let summary = target.jvmprof("stop").run()?;
        ensure!(
            summary.stdout.lines().take(8).any(|line| line.contains("SlowSafepoints.withoutPoll")),
            "{summary}"
        );
        // A safepoint finds no breakpoint left behind.
        target.jvmprof("inspectheap").run()?;
        target.finish()?;
    }
    Ok(())
}
