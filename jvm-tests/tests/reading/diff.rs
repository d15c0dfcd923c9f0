//! `diff` and `convert --diff`.

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Finished, Jdk, Jvm};

use crate::support::{list, record};

fn release(millis: [&str; 3]) -> Result<Finished> {
    record("Release", &millis, "alluser")
}

fn diff(flags: &str, runs: [&Finished; 2]) -> Result<Finished> {
    jvmprof(&format!("diff {flags}")).args(runs.map(|run| run.path("out.jfr"))).spawn()?.wait()
}

#[test]
fn two_runs_of_one_program_show_nothing_even_at_other_intervals() -> Result<()> {
    let base = release(["300", "300", "300"])?;
    let other =
        Jvm::new(Jdk::newest(), "Release").agent("start,interval=3ms,alluser,file=out.jfr").args(["300"; 3]);
    for new in [release(["300"; 3])?, other.run()?] {
        let run = diff("--fail-over 1%", [&base, &new])?.successful()?;
        ensure!(
            run.stdout.contains("No method has changed beyond noise") && !run.stdout.contains("Release"),
            "{run}"
        );
    }
    Ok(())
}

#[test]
fn what_grew_and_what_disappeared_are_shown_and_can_fail_a_build() -> Result<()> {
    let (base, new) = (release(["300", "200", "300"])?, release(["300", "700", "0"])?);
    let run = diff("", [&base, &new])?.successful()?;
    let row = |method: &str| run.stdout.lines().position(|line| line.ends_with(method));
    ensure!(row("Release.render").is_some() && row("Release.render") < row("Release.legacy (gone)"), "{run}");
    ensure!(!run.stdout.contains("Release.parse") && !run.stdout.contains("(new)"), "{run}");

    let json = diff("--json", [&base, &new])?.json()?;
    let render = &list(&json["methods"])
        .iter()
        .find(|change| change["method"] == "Release.render")
        .context("no render")?["total"];
    let truth = (new.reported("render")? - base.reported("render")?) as f64;
    let (change, margin) = render["change"].as_f64().zip(render["margin"].as_f64()).context("no estimate")?;
    ensure!((change - truth).abs() <= margin && margin < truth / 2.0, "{truth}: {render}");

    let failed = diff("--fail-over 5%", [&base, &new])?;
    ensure!(
        failed.status.code() == Some(3) && failed.stderr.contains("Release.render has grown"),
        "{failed}"
    );
    diff("--fail-over 100%", [&base, &new])?.successful()?;

    let pairs =
        jvmprof("convert --diff").args([&base, &new].map(|run| run.path("out.jfr"))).arg("-").run()?;
    let in_legacy = pairs
        .stdout
        .lines()
        .filter(|line| line.contains("Release$$Lambda.run;") && line.contains("Release.legacy"));
    let counts = in_legacy
        .map(|line| line.strip_suffix(" 0").and_then(|line| line.rsplit(' ').next()?.parse::<u64>().ok()));
    ensure!(
        counts.sum::<Option<u64>>() == Some(base.recording("out.jfr")?.count_in("Release.legacy")),
        "{pairs}"
    );
    Ok(())
}

#[test]
fn lambdas_and_hidden_classes_are_the_same_under_other_numbers() -> Result<()> {
    let command = r#"echo 'a/A$$Lambda$7.0x0000000800c01000.run;a/H.0x00007f01.go 900' >base
        echo 'a/A$$Lambda$9/791452441.run;a/H.0x00007f22.go 910' >new; $P diff --fail-over 0% base new"#;
    let run = crate::support::shell(command, "".as_ref()).run()?;
    ensure!(run.stdout.contains("No method has changed"), "{run}");
    Ok(())
}
