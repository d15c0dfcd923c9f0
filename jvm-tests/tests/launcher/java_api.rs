//! The Java API: labels, and commands from code.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use jvm_tests::launcher::{Program, jvmprof};
use jvm_tests::{Collapsed, Finished, Jdk, Jvm, compile, on_every_jdk, on_recent_jdks, paths, tolerance};

use crate::support::{MILLISECOND, Target, says};

const USERS: &str = "/users;</b>\n😀";
/// Each method of `Requests`, with the frame of its group.
const GROUPS: [(&str, &str); 3] = [
    ("Requests.orders", "[endpoint=/orders]"),
    ("Requests.users", "[endpoint=/users|</b>\u{fffd}😀]"),
    ("Requests.unlabelled", "[no endpoint]"),
];

on_every_jdk!(ends: each_sample_has_the_labels_of_its_scope, a_program_profiles_itself);
on_recent_jdks!(newest: labels_stay_with_a_virtual_thread);

fn requests(jdk: &'static Jdk, kind: &str, count: u32) -> Result<Jvm> {
    Ok(Jvm::with_api(jdk, "Requests")?.args([kind, &count.to_string()]))
}

fn serve(jvm: Jvm) -> Result<Finished> {
    let mut target = Target::start(jvm)?;
    target.burn()?;
    target.finish()
}

fn is_grouped(profile: &Collapsed) -> Result<()> {
    for (method, group) in GROUPS {
        let right = profile.count(|line| line.has(method) && line.frames[0] == group);
        ensure!(
            right > 10 && right == profile.count_in(method),
            "{right} of {method} are in {group}\n{profile}"
        );
    }
    Ok(())
}

fn has_labels(jdk: &'static Jdk, kind: &str) -> Result<()> {
    // JDK 8's own code fails these checks. It samples allocations by TLAB, and a small heap has small ones.
    let checks = ["-Xcheck:jni", "-XX:+AllowUserSignalHandlers"].into_iter().filter(|_| jdk.version > 8);
    let run = serve(
        requests(jdk, kind, 200)?
            .flags(checks)
            .flag("-Xmn4m")
            .agent("start,cpu=500us,wall=2ms,alloc=16k,file=out.jfr"),
    )?;
    ensure!(run.messages().len() == run.stderr.lines().count(), "{run}");
    let recording = run.recording("out.jfr")?;
    for ((method, _), endpoint) in GROUPS.into_iter().zip([Some("/orders"), Some(USERS), None]) {
        let right = recording.count(|sample| {
            let labels = &sample.labels;
            sample.stack.has(method)
                && labels.get("endpoint").map(|it| &**it) == endpoint
                && labels.contains_key("trace") == endpoint.is_some()
        });
        ensure!(right > 10 && right == recording.count_in(method), "{right} in {method}\n{recording}");
    }
    for event in ["--alloc", "--wall"] {
        is_grouped(
            &jvmprof(&format!("convert --by endpoint {event}"))
                .arg(run.path("out.jfr"))
                .arg("-")
                .run()?
                .stacks()?,
        )?;
    }
    Ok(())
}

fn each_sample_has_the_labels_of_its_scope(jdk: &'static Jdk) -> Result<()> {
    has_labels(jdk, "platform")
}

fn labels_stay_with_a_virtual_thread(jdk: &'static Jdk) -> Result<()> {
    has_labels(jdk, "virtual")
}

#[test]
fn labels_do_nothing_until_an_agent_is_attached() -> Result<()> {
    let mut target = Target::start(requests(Jdk::newest(), "platform", 100)?)?;
    target.burn()?;
    ensure!(target.agents()?.is_empty());
    is_grouped(&target.collect_turn(target.jvmprof("-o collapsed --by endpoint"))?.0.stacks()?)
}

#[test]
fn commands_filter_and_group_by_label_and_distinct_values_are_bounded() -> Result<()> {
    let run = serve(
        requests(Jdk::newest(), "platform", 400)?
            .agent("start,event=Requests.work,file=out.jfr,file=out.collapsed,by=trace"),
    )?;
    let on_file = |line: &str| jvmprof(line).arg(run.path("out.jfr"));
    let convert = |flags: &str| on_file(&format!("convert {flags}")).arg("-").run()?.stacks();
    let orders = convert("--label endpoint=/orders")?;
    ensure!((orders.total(), orders.count_in("Requests.orders")) == (1600, 1600), "{orders}");
    ensure!(convert("--label endpoint=/u* --label endpoint=/orders --label trace=3-399")?.total() == 2);

    let grouped = run.collapsed("out.collapsed")?;
    let groups: BTreeSet<_> = grouped.lines.iter().map(|line| &line.frames[0]).collect();
    ensure!(
        groups.len() == 1002 && grouped.count_in("[trace=[other]]") == 1200 && grouped.total() == 4800,
        "{grouped}"
    );

    let summary = on_file("summary --json --by endpoint").run()?.json()?;
    let expected = serde_json::json!([{ "value": null, "amount": 1600 }, { "value": "/orders", "amount": 1600 }, { "value": USERS, "amount": 1600 }]);
    ensure!(summary["events"][0]["labels"][0]["values"] == expected, "{summary}");
    let screen = on_file("summary").run()?.stdout;
    ensure!(screen.contains("endpoint (2 values)") && screen.contains("/users;</b>\u{fffd}😀"), "{screen}");
    on_file("summary --by Endpoint").fails(1, &["label Endpoint", "endpoint, trace"]).map(drop)
}

fn a_program_profiles_itself(jdk: &'static Jdk) -> Result<()> {
    let run = Jvm::with_api(jdk, "Control")?.arg(paths::agent()).run()?;
    for line in [
        "loaded false",
        "IllegalStateException: this jar carries no libprofiler.so for linux-",
        "IllegalStateException: the jvmprof agent is not loaded",
        "IllegalArgumentException: unknown option 'intervall'",
        "IllegalStateException: the profiler is already running",
        "Profiling is running",
    ] {
        ensure!(run.stdout.contains(line), "no {line} in {run}");
    }
    let (so_far, recording) = (run.collapsed("50%p, so far.collapsed")?, run.recording("out.jfr")?);
    ensure!(
        so_far.count_in("Control.first") == recording.count_in("Control.first")
            && so_far.count_in("Control.second") == 0
    );
    ensure!(says(&run, "labels are longer than 1024 bytes"), "{run}");
    for (method, keys) in
        [("first", "opened"), ("second", "k0 k1 k2 k3 opened"), ("helped", "opened"), ("third", "")]
    {
        let keys: BTreeSet<_> = keys.split_whitespace().collect();
        let count = recording.count(|sample| {
            sample.stack.has(&format!("Control.{method}"))
                && sample.labels.keys().map(|key| &**key).collect::<BTreeSet<_>>() == keys
        });
        tolerance::due_samples(count, run.cpu_time(method)?, MILLISECOND)
            .map_err(|error| error.context(method))?;
    }
    Ok(())
}

#[test]
fn the_jar_can_carry_the_library() -> Result<()> {
    if std::process::Command::new("mvn").arg("--version").output().is_err() {
        jvm_tests::skip("mvn is not on PATH");
        return Ok(());
    }
    let script = Program::new(paths::workspace().join("scripts/build-api.sh"));
    let (built, temporary) = (script.arg(".").arg(paths::agent()).run()?, tempfile::tempdir()?);
    let jvm =
        Jvm::new(Jdk::newest(), "Control").flag(format!("-Djava.io.tmpdir={}", temporary.path().display()));
    let (workloads, api) = (compile::workloads()?, compile::api()?);
    let own = compile::java(&paths::workloads().join("api"), 8, &[workloads.clone(), api])?;
    let run = [built.path("jvmprof.jar"), workloads, own].into_iter().fold(jvm, Jvm::class_path).run()?;
    let samples = run.recording("out.jfr")?.count_in("Control.first");
    tolerance::due_samples(samples, run.cpu_time("first")?, MILLISECOND)?;
    ensure!(std::fs::read_dir(&temporary)?.count() == 0, "the copy of the library was left behind");
    Ok(())
}
