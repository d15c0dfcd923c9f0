//! A profile is the same however it arrives.

use std::fs;

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Jdk, Jvm};

use crate::support::{convert, record, shell, sorted};

#[test]
fn gzip_under_any_name_standard_input_and_pipes_give_the_same() -> Result<()> {
    let run = record("Split", &["300"], "chunktime=100ms,file=out.collapsed")?;
    let expected = sorted(&run.collapsed("out.collapsed")?);
    ensure!(run.recording("out.jfr")?.chunks > 1 && !expected.is_empty());
    for file in ["out.jfr", "out.collapsed"] {
        for command in [
            r#"cp "$1" NAME.TXT && $P convert NAME.TXT -"#,
            r#"gzip <"$1" >plain.jfr && $P convert plain.jfr -"#,
            r#"$P convert - - <"$1""#,
            r#"gzip <"$1" | $P convert - -"#,
            r#"$P convert <(cat "$1") -"#,
            r#"$P convert "$1" out.folded.gz && gzip -dc out.folded.gz"#,
        ] {
            ensure!(
                sorted(&shell(command, &run.path(file)).run()?.stacks()?) == expected,
                "{command} on {file}"
            );
        }
    }
    for command in [r#"cat "$1" | $P convert --from 0 - -"#, r#"$P convert --from 0 <(cat "$1") -"#] {
        ensure!(sorted(&shell(command, &run.path("out.jfr")).run()?.stacks()?) == expected, "{command}");
    }
    Ok(())
}

#[test]
fn collapsed_stacks_may_be_saved_on_windows_or_typed() -> Result<()> {
    let text = "\u{feff}main;a b 2\r\n\r\n  main;c\t3  \r\nmain;a b 1";
    let run = shell(r#"printf %s "$1" | $P convert - -"#, text.as_ref()).run()?;
    ensure!(run.stdout == "main;a b 3\nmain;c 3\n", "{run}");
    shell(r#"printf 'a 1\rb 2\r' | $P convert - -"#, "".as_ref()).fails(1, &["line 1", "carriage return"])?;
    let bad = shell(r#"printf %s "$1" | $P convert - -"#, "main 1\nmain;work 1,500".as_ref());
    bad.fails(1, &["line 2", "`1,500`"]).map(drop)
}

#[test]
fn collapsed_stacks_may_have_comments_fractions_or_utf_16() -> Result<()> {
    let read = |filter: &str, text: &str| {
        shell(&format!(r#"printf %s "$1" | {filter} | $P convert - -"#), text.as_ref()).run()
    };
    for (filter, text) in [
        ("cat", "# samples: 10\n#a;b\n#1;größe 6.0\n# main;old 3\nb 4e0"),
        ("iconv -f UTF-8 -t UTF-16", "#1;größe 6\r\nb 4\r\n"),
        ("iconv -f UTF-8 -t UTF-16BE | gzip", "\u{feff}#1;größe 6\nb 4"),
    ] {
        let run = read(filter, text)?;
        ensure!(run.stdout == "#1;größe 6\nb 4\n" && run.stderr.is_empty(), "{run}");
    }
    let rounded = read("cat", &"a 0.25\n".repeat(40))?;
    ensure!(rounded.stdout == "a 10\n" && rounded.stderr.contains("were rounded"), "{rounded}");
    Ok(())
}

#[test]
fn an_empty_file_is_refused_unless_others_have_samples() -> Result<()> {
    for command in ["summary e.jfr", "jit e.jfr", "jfr stats e.jfr", "diff e.jfr e.jfr"] {
        shell(&format!(": >e.jfr; $P {command}"), "".as_ref()).fails(1, &["e.jfr is empty"])?;
    }
    let merged = shell(": >e.jfr; echo 'a 1' >a; $P convert e.jfr a -", "".as_ref()).run()?;
    ensure!(merged.stdout == "a 1\n" && merged.stderr.contains("e.jfr is empty"), "{merged}");
    Ok(())
}

#[test]
fn running_out_of_memory_is_one_line() -> Result<()> {
    let endless = r#"yes "$(printf %01000d 0)" | cat -n | sed 's/$/ 1/' | (ulimit -v 200000; $P summary -)"#;
    let run =
        shell(endless, "".as_ref()).env("RUST_BACKTRACE", "1").fails(1, &["out of memory", "ulimit -v"])?;
    ensure!(!run.stderr.contains("backtrace"), "{run}");
    Ok(())
}

#[test]
fn what_is_missing_empty_or_something_else_is_named() -> Result<()> {
    jvmprof("summary missing.jfr").fails(1, &["missing.jfr", "No such file"])?;
    jvmprof("summary /").fails(1, &["directory"])?;
    jvmprof("convert /dev/null -").fails(1, &["/dev/null", "no samples"])?;
    jvmprof("summary").arg(jvm_tests::paths::agent()).fails(1, &["libprofiler.so", "not a JFR recording"])?;
    jvmprof("jfr stats").arg(jvm_tests::paths::agent()).fails(1, &["not a JFR recording"]).map(drop)
}

#[test]
fn our_recording_is_read_while_it_is_written() -> Result<()> {
    let mut jvm =
        Jvm::new(Jdk::newest(), "Service").agent("start,interval=1ms,file=out.jfr").arg("busy").spawn()?;
    jvm.wait_for("ready")?;
    let mut counts = vec![0];
    jvm.wait_until(|jvm| {
        let summary = jvmprof("summary --json").arg(jvm.path("out.jfr")).run()?.json()?;
        counts.push(summary["events"][0]["samples"].as_u64().unwrap_or(0));
        Ok(counts[counts.len() - 1] > 1500)
    })?;
    ensure!(counts.is_sorted() && counts.iter().any(|count| (1..=1500).contains(count)), "{counts:?}");
    Ok(())
}

#[test]
fn the_jdks_unfinished_chunk_is_read_and_repaired() -> Result<()> {
    if Jdk::newest().version < 14 {
        jvm_tests::skip("before JDK 14 an unfinished chunk has no metadata");
        return Ok(());
    }
    let jvm = Jvm::new(Jdk::newest(), "Service").arg("busy");
    let mut jvm = jvm
        .flags(["-XX:StartFlightRecording=settings=profile", "-XX:FlightRecorderOptions=repository=."])
        .spawn()?;
    jvm.wait_for("ready")?;
    jvm.wait_until(|jvm| {
        let run =
            shell(r#"cp "$1"/*/*.jfr "$1/copy.jfr" && $P convert --cpu "$1/copy.jfr" -"#, &jvm.path(""))
                .spawn()?
                .wait()?;
        Ok(run.stacks()?.count_in("Service.busy") > 0)
    })?;
    let repair = jvmprof("jfr repair").arg(jvm.path("copy.jfr")).arg("out.jfr").run()?;
    ensure!(repair.messages()[0].contains("still being written"), "{repair}");
    let in_copy = convert("--cpu", &jvm.path("copy.jfr"))?.count_in("Service.busy");
    ensure!(repair.recording("out.jfr")?.count_in("Service.busy") == in_copy);
    Ok(())
}

#[test]
fn head_ends_a_long_output_quietly() -> Result<()> {
    let run = record("Split", &["300"], "")?;
    let long: String = (0..50_000).map(|index| format!("main;method{index} 1\n")).collect();
    fs::write(run.path("long.collapsed"), long)?;
    for command in [
        r#"convert "$1/long.collapsed" -"#,
        r#"convert -o traces "$1/long.collapsed" -"#,
        r#"jfr dump StackTrace "$1/out.jfr""#,
    ] {
        let head = shell(&format!("set -o pipefail; $P {command} | head -n 1"), &run.path("")).run()?;
        ensure!(head.stdout.lines().count() == 1 && head.stderr.is_empty(), "{head}");
    }
    Ok(())
}

#[test]
fn a_long_input_shows_progress_on_a_terminal_only() -> Result<()> {
    let stack = format!("main;{}", "work".repeat(298));
    let command = format!(
        r#"yes '{stack} 1' | head -n 15000 >in && $P convert in - && script -qec "$P convert in out.txt" /dev/null >&2"#
    );
    let run = shell(&command, "".as_ref()).env("TERM", "xterm").run()?;
    ensure!(run.stdout == format!("{stack} 15000\n") && run.stderr.contains("of 17.17 MiB"), "{run}");
    Ok(())
}
