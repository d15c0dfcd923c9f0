//! `heap` reads a dump as users have it, and refuses in one line what it cannot read.

use std::fs;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use jvm_tests::heap::{analyse, class_row, holders};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Finished, Jdk, on_every_jdk};

use crate::support::shell;

on_every_jdk!(ends: a_cut_dump_gives_what_is_whole);

static SMALL: LazyLock<Finished> = LazyLock::new(|| {
    holders(Jdk::newest(), "sessions=3000 events=400000 dump=a.hprof")
        .agent("start,file=cpu.jfr")
        .run()
        .expect("the workload runs")
});

#[test]
fn a_gzipped_or_piped_dump_gives_the_same_result() -> Result<()> {
    let plain = analyse(&SMALL.path("a.hprof"), "")?;
    // The JDK compresses a dump in many gzip members.
    let in_members = r#"split -b 1M --filter='gzip -1' "$1" >B.HPROF.GZ; "$P" heap --json B.HPROF.GZ"#;
    for command in [in_members, r#"cat "$1" | "$P" heap --json -"#] {
        ensure!(shell(command, &SMALL.path("a.hprof")).run()?.json()? == plain, "{command}");
    }
    let cut =
        shell(r#"gzip -1 <"$1" | head -c 2000000 >b.gz; "$P" heap b.gz"#, &SMALL.path("a.hprof")).run()?;
    ensure!(
        cut.stderr.contains("gzip stream breaks off") && cut.stderr.contains("cut short at byte"),
        "{cut}"
    );
    Ok(())
}

fn a_cut_dump_gives_what_is_whole(jdk: &'static Jdk) -> Result<()> {
    // With no young collection before the dump, the objects stay in the order of their allocation.
    let run = holders(jdk, "sessions=30000 dump=a.hprof").flags(["-XX:+UseSerialGC", "-Xms512m"]).run()?;
    let length = fs::metadata(run.path("a.hprof"))?.len() * 2 / 3;
    fs::File::options().write(true).open(run.path("a.hprof"))?.set_len(length)?;
    let read = jvmprof("heap --json").arg(run.path("a.hprof")).run()?;
    ensure!(
        matches!(read.messages()[..], [line] if line.contains(&format!("cut short at byte {length}"))),
        "{read}"
    );
    let summary = read.json()?;
    let [count, ..] = class_row(&summary, "Holders$Session").context("no sessions")?;
    ensure!((10_000..30_000).contains(&count) && summary["flaws"][0].is_string(), "{count}");
    ensure!(summary["totals"]["unreachable"]["count"] == 0, "{}", summary["totals"]);
    Ok(())
}

#[test]
fn what_cannot_be_read_gets_one_line() -> Result<()> {
    let dump = SMALL.path("a.hprof");
    for (command, status, words) in [
        (r#"echo 'main;work 1' >a.txt; "$P" heap a.txt"#, 1, ["a.txt", "not a heap dump"]),
        (r#"touch a.hprof; "$P" heap a.hprof"#, 1, ["a.hprof", "is empty"]),
        (r#""$P" heap missing.hprof"#, 1, ["missing.hprof", "No such file"]),
        (r#""$P" heap NoSuchProgram"#, 1, ["NoSuchProgram", "neither a file nor a running JVM"]),
        (
            r#"head -c 5000 "$1" >a.hprof; "$P" heap a.hprof"#,
            1,
            ["cut short at byte 5000", "before its first object"],
        ),
        (r#"printf 'JAVA PROFILE 1.0.3\0' >a.hprof; "$P" heap a.hprof"#, 1, ["Android", "hprof-conv"]),
        (r#""$P" heap "$(dirname "$1")/cpu.jfr""#, 1, ["is a JFR recording", "jvmprof summary"]),
        (r#""$P" heap --recording "$(dirname "$1")/cpu.jfr" "$1""#, 1, ["has no live objects", "--live"]),
        (r#""$P" summary "$1""#, 1, ["is a heap dump", "jvmprof heap"]),
        (r#""$P" heap -f b.hprof "$1""#, 2, [".hprof", "running JVM"]),
        (r#"ulimit -d 28000; "$P" heap "$1""#, 1, ["needs about", "MiB of memory"]),
    ] {
        shell(command, &dump).fails(status, &words)?;
    }
    Ok(())
}
