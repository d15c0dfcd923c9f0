//! The summary puts the application's own code first.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::process::run_tool;
use jvm_tests::shop::Shop;
use jvm_tests::{Jdk, Jvm, compile, on_every_jdk, paths, skip};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{list, record, with_recorder};

on_every_jdk!(the_main_jar_is_the_applications_but_not_its_shaded_libraries);

fn packaged_classes() -> Result<std::path::PathBuf> {
    compile::java(&paths::workloads().join("packaged"), 8, &[])
}

fn top_rows(event: &Value) -> Vec<&str> {
    list(&event["by_application"]).iter().take(3).filter_map(|row| row["method"].as_str()).collect()
}

fn the_main_jar_is_the_applications_but_not_its_shaded_libraries(jdk: &'static Jdk) -> Result<()> {
    let folder = TempDir::new()?;
    let [app, library] = ["app.jar", "library.jar"].map(|name| folder.path().join(name));
    for (jar, packages) in [(&app, "com/example/tool org"), (&library, "com/example/vendored")] {
        let mut tool = Command::new(jdk.tool("jar"));
        run_tool(tool.current_dir(packaged_classes()?).arg("cf").arg(jar).args(packages.split(' ')))?;
    }
    let jvm =
        Jvm::new(jdk, "com.example.tool.Main").class_path(&app).class_path(&library).flag("-Xcheck:jni");
    let run = jvm.agent("start,interval=1ms,file=out.jfr").run()?;
    ensure!(!run.stdout.contains("WARNING"), "{run}");
    let summarise = |flags: &str| jvmprof(&format!("summary {flags}")).arg(run.path("out.jfr")).run();

    let summary = summarise("--json")?.json()?;
    ensure!(
        summary["application"] == json!({"packages": ["com.example.tool"], "basis": "class_locations"}),
        "{summary}"
    );
    let first = &summary["events"][0]["by_application"][0];
    ensure!(first["method"] == "com.example.tool.Main.verify", "{first}");
    let text = summarise("")?.stdout;
    ensure!(
        text.lines().take(6).any(|line| line.ends_with("Main.verify:19, mostly in Checksum.of")),
        "{text}"
    );

    let corrected = summarise("--json --app com.example.* --top 1")?.json()?;
    ensure!(top_rows(&corrected["events"][0]) == ["com.example.vendored.Checksum.of"], "{corrected}");
    Ok(())
}

#[test]
fn the_jdks_recordings_name_their_main_class() -> Result<()> {
    let run = with_recorder(Jvm::new(Jdk::newest(), "com.example.tool.Main").class_path(packaged_classes()?))
        .run()?;
    let summary = jvmprof("summary --json").arg(run.path("jdk.jfr")).run()?.json()?;
    ensure!(
        summary["application"] == json!({"packages": ["com.example"], "basis": "main_class"}),
        "{summary}"
    );
    Ok(())
}

#[test]
fn a_prefix_that_matches_no_sampled_class_is_pointed_out() -> Result<()> {
    let run = record("Split", &["100"], "")?;
    let text = jvmprof("summary --app com.acme").arg(run.path("out.jfr")).run()?.stdout;
    ensure!(text.contains("No sample is in the application's code") && text.contains("Cpu.spin"), "{text}");
    Ok(())
}

#[test]
fn the_wall_clock_lists_running_and_waiting_methods_with_their_state() -> Result<()> {
    let mut jvm =
        Jvm::new(Jdk::newest(), "Shop").agent("start,event=wall,interval=2ms,file=out.jfr").spawn()?;
    jvm.wait_for("ready")?;
    std::thread::sleep(std::time::Duration::from_secs(1));
    let run = jvm.wait()?.successful()?;
    let text = jvmprof("summary").arg(run.path("out.jfr")).run()?.stdout;
    let has_row =
        |words: [&str; 2]| text.lines().take(9).any(|line| words.iter().all(|word| line.contains(word)));
    ensure!(
        has_row(["Cpu.spin:", ", running"]) && has_row(["Shop.restock:", "waiting mostly in Thread.sleep"]),
        "{text}"
    );
    let summary = jvmprof("summary --json").arg(run.path("out.jfr")).run()?.json()?;
    let (sites, split) = (list(&summary["events"][0]["sites"]), &summary["events"][0]["split"]);
    // The JDK's service threads wait for longer than `main` pauses, so even one of them would exceed this.
    let waits_in = |prefixes: &[&str]| -> u64 {
        let is_in = |site: &&Value| {
            let method = site["method"].as_str().unwrap_or_default();
            site["state"] == "waiting" && prefixes.iter().any(|prefix| method.starts_with(prefix))
        };
        sites.iter().filter(is_in).filter_map(|site| site["amount"].as_u64()).sum()
    };
    let pause = waits_in(&["Cpu.pause"]);
    ensure!(
        waits_in(&["java.", "jdk."]) < pause / 2 && split["idle"].as_u64() > Some(3 * pause),
        "{summary}"
    );
    Ok(())
}

fn finds_the_planted_problems(archive: &str) -> Result<()> {
    if Command::new("mvn").arg("--version").output().is_err() {
        skip("mvn is not on PATH");
        return Ok(());
    }
    let shop = Shop::start(Jdk::newest(), archive)?;
    shop.load(30)?;
    let on_service = |line: &str| jvmprof(line).arg(shop.jvm.pid().to_string()).run();
    let start = on_service("start --all -i 2ms --wall 10ms -f out.jfr")?;
    shop.load(100)?;
    on_service("stop")?;
    shop.jvm.wait()?.successful()?;

    let summary = jvmprof("summary --json").arg(start.path("out.jfr")).run()?.json()?;
    let text = jvmprof("summary").arg(start.path("out.jfr")).run()?.stdout;
    ensure!(summary["application"]["packages"] == json!(["com.example.shop"]), "{text}");
    for (event, method) in [
        ("cpu", "price"),
        ("alloc", "receipt"),
        ("wall", "reserve"),
        ("lock", "reserve"),
        ("live", "remember"),
    ] {
        let figures =
            list(&summary["events"]).iter().find(|figures| figures["event"] == event).context(event)?;
        let method = format!("com.example.shop.OrderService.{method}");
        ensure!(
            top_rows(figures).contains(&&*method),
            "{method} is not in the first rows of {event}\n{text}"
        );
    }
    let head = Vec::from_iter(text.lines().take(10)).join("\n");
    ensure!(
        ["Pattern", "Matcher"]
            .iter()
            .any(|class| head.contains(&format!("OrderService.price:22, mostly in {class}")))
            && !text.contains("Thread.run"),
        "{text}"
    );
    Ok(())
}

#[test]
fn each_planted_problem_of_a_spring_boot_jar_is_in_the_first_three_rows() -> Result<()> {
    finds_the_planted_problems("jar")
}

#[test]
#[ignore = "for --thorough"]
fn each_planted_problem_of_a_spring_boot_war_is_in_the_first_three_rows() -> Result<()> {
    finds_the_planted_problems("war")
}
