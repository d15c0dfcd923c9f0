//! `diff` and `convert --diff`.

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Finished, Jdk, Jvm};

use crate::support::{list, record, shell};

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
    let run = shell(command, "".as_ref()).run()?;
    ensure!(run.stdout.contains("No method has changed"), "{run}");
    Ok(())
}

fn diff_of_stacks(flags: &str, base: &str, new: &str) -> Result<Finished> {
    let command = format!(r#"printf %s "$1" >base; printf %s "$2" >new; $P diff {flags} base new"#);
    shell(&command, base.as_ref()).arg(new).spawn()?.wait()
}

#[test]
fn large_counts_in_few_stacks_are_taken_for_samples_and_that_is_stated() -> Result<()> {
    let (base, new) = ("price 10000\naudit 10000", "price 30000");
    let run = diff_of_stacks("--fail-over 5%", base, new)?;
    ensure!(run.stdout.contains("  price\n") && run.stdout.contains("  audit (gone)\n"), "{run}");
    ensure!(run.status.code() == Some(3) && run.stderr.contains("numbers of samples"), "{run}");
    let weighed = diff_of_stacks("--fail-over 5% --sample-weight 10000", base, new)?.successful()?;
    ensure!(weighed.stdout.contains("No method has changed") && weighed.stderr.is_empty(), "{weighed}");
    Ok(())
}

#[test]
fn a_guess_that_counts_are_weights_is_stated_and_can_be_overruled() -> Result<()> {
    let tail: String = (0..20).map(|index| format!("rare{index} 10000000\n")).collect();
    let [base, new] = [10_000_000, 30_000_000].map(|nanos| format!("{tail}price {nanos}"));
    let run = diff_of_stacks("--fail-over 5%", &base, &new)?.successful()?;
    ensure!(run.stderr.contains("one sample weighs 10000000"), "{run}");
    ensure!(diff_of_stacks("--fail-over 5% --sample-weight 1", &base, &new)?.status.code() == Some(3));
    Ok(())
}

#[test]
fn the_applications_methods_come_first_and_top_limits_the_rows() -> Result<()> {
    let stacks = |price, audit| {
        format!(
            "a/Shop.main;a/Shop.price;java/util/Map.get {price}\na/Shop.main;a/Shop.audit;b/Log.write {audit}"
        )
    };
    let (base, new) = (stacks(100, 100), stacks(900, 500));
    let first_table = |flags| -> Result<Vec<String>> {
        let run = diff_of_stacks(flags, &base, &new)?.successful()?;
        let rows = run.stdout.split("\n\n").nth(1).unwrap_or_default().lines().skip(1);
        Ok(rows.filter_map(|row| row.rsplit("  ").next()).map(String::from).collect())
    };
    ensure!(
        first_table("")? == ["a.Shop.price", "a.Shop.audit"] && first_table("--app b")? == ["b.Log.write"]
    );
    ensure!(first_table("--top 1")? == ["a.Shop.price", "1 more; --top 2 shows them all"]);
    let json = diff_of_stacks("--json --top 1", &base, &new)?.json()?;
    let keys: Vec<_> = json.as_object().context("no object")?.keys().collect();
    ensure!(list(&json["methods"]).len() == 1 && keys.len() == 4, "{json}");
    Ok(())
}
