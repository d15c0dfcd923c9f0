//! A filter that selects nothing says what would.

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;

use crate::support::{convert, record, shell};

#[test]
fn a_pattern_that_matches_no_frame_gets_one_that_does() -> Result<()> {
    let filtered = |flag: &str, pattern: &str| {
        let command = format!(r#"printf 'main;a/Shop$1.price 2\nmain;b 1\n' | $P convert {flag} "$1" - -"#);
        shell(&command, pattern.as_ref())
    };
    for typed in ["price", "Shop*", "a.Shop$1.price", "PRICE", "pri.e|x"] {
        let run = filtered("-I", typed).run()?;
        let advice = run.stderr.split('\'').nth(3).unwrap_or_default();
        ensure!(run.stdout.is_empty() && run.stderr.contains("would match a/Shop$1.price"), "{run}");
        let advised = filtered("-I", advice).run()?;
        ensure!(advised.stdout == "main;a/Shop$1.price 2\n" && advised.stderr.is_empty(), "{advised}");
    }
    let excluded = filtered("-X", "audit").run()?;
    ensure!(excluded.stderr.contains("--exclude 'audit' matches no frame"), "{excluded}");
    let glob = filtered("-I", "*Shop*").spawn()?.wait()?;
    ensure!(glob.status.code() == Some(2) && glob.stderr.contains("try '.*Shop.*'"), "{glob}");
    Ok(())
}

#[test]
fn a_latency_may_have_a_unit() -> Result<()> {
    let run = record("Split", &["300"], "event=cpu,trace=Split.main")?;
    let total = |latency: &str| {
        convert(&format!("--cpu --latency {latency}"), &run.path("out.jfr")).map(|it| it.total())
    };
    let expected = total("30")?;
    ensure!(expected > 0 && [total("30ms")?, total("30000us")?, total("0.03s")?] == [expected; 3]);
    jvmprof("summary --latency 1h").arg(run.path("out.jfr")).fails(1, &["passes the filters"]).map(drop)
}

#[test]
fn what_was_not_recorded_comes_with_how_to_record_it() -> Result<()> {
    let run = record("Split", &["100"], "")?;
    let summary = |flags: &str| jvmprof(&format!("summary {flags}")).arg(run.path("out.jfr"));
    summary("-e leak").fails(1, &["no leak samples", "record with --live"])?;
    summary("--wall").fails(1, &["record with -e wall"])?;
    summary("--latency 30").fails(1, &["record with --trace"])?;
    shell("echo '[event=live];a 1' | $P summary -e leak -", "".as_ref()).fails(1, &["use -e live"]).map(drop)
}
