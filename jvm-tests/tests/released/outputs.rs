//! The names that scripts, dashboards, other parsers and Java programs read or link to are still there.

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpListener;
use std::process::Command;

use anyhow::{Result, ensure};
use jvm_tests::launcher::{Program, jvmprof};
use jvm_tests::process::run_tool;
use jvm_tests::{Jdk, Jvm, Running, compile, paths};
use object::{Object, ObjectSymbol};
use serde_json::Value;

use crate::support::{recording, released_list, workload};

/// Checks that `found` has every line of the released list. It also writes `found` to `target/interface`, from where
/// the next release takes its lists.
fn has_released(list: &str, found: impl IntoIterator<Item = String>) -> Result<()> {
    let found: BTreeSet<String> = found.into_iter().collect();
    let copy = paths::target().join(format!("interface/{list}.txt"));
    fs::create_dir_all(paths::target().join("interface"))?;
    fs::write(&copy, found.iter().flat_map(|line| [line, "\n"]).collect::<String>())?;

    let missing: Vec<String> =
        released_list(list)?.into_iter().filter(|line| !found.contains(line)).collect();
    ensure!(missing.is_empty(), "these were released, and {} lacks them: {missing:#?}", copy.display());
    Ok(())
}

/// Adds the path of every value in `value`, such as `.events[].samples`.
fn add_json_paths(path: String, value: &Value, paths: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| add_json_paths(format!("{path}.{key}"), field, paths));
        }
        Value::Array(items) => items.iter().for_each(|item| add_json_paths(format!("{path}[]"), item, paths)),
        _ => paths.push(path),
    }
}

/// Starts a JVM that waits until it is dropped.
fn waiting_jvm(jvm: impl FnOnce(Jvm) -> Jvm) -> Result<Running> {
    let mut running = jvm(Jvm::new(Jdk::newest(), "History")).arg("wait").spawn()?;
    running.wait_for("ready")?;
    Ok(running)
}

#[test]
fn json_outputs_have_every_released_key() -> Result<()> {
    let _listed_by_ps = waiting_jvm(|jvm| jvm)?;
    let log_flags =
        ["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=out.log", "-Xbatch"];
    let logged = Jvm::new(Jdk::newest(), "History").flags(log_flags).run()?;
    let [mix, other_mix] = ["jdk25-mix", "jdk8-mix"].map(recording);
    let commands: [(&str, Program); 9] = [
        ("ps", jvmprof("ps --json")),
        ("doctor", jvmprof("doctor --json")),
        ("summary", jvmprof("summary --json --by endpoint").arg(&mix)),
        ("diff", jvmprof("diff --json --wall --noise 0").arg(&other_mix).arg(&mix)),
        ("jit", jvmprof("jit --json").arg(&mix)),
        ("jit", jvmprof("jit --json").arg(&other_mix)),
        ("jit", jvmprof("jit --json --method History.caller").arg(logged.path("out.log"))),
        ("jfr stats", jvmprof("jfr stats --json").arg(&mix)),
        ("jfr gc", jvmprof("jfr gc --json").arg(&mix)),
    ];
    let mut paths = Vec::new();
    for (name, command) in commands {
        add_json_paths(format!("{name} "), &command.run()?.json()?, &mut paths);
    }
    has_released("json-keys", paths)
}

#[test]
fn metrics_have_every_released_name_and_type() -> Result<()> {
    let receiver = TcpListener::bind("127.0.0.1:0")?;
    let options = format!("start,push=http://{}", receiver.local_addr()?);
    let jvm = waiting_jvm(|jvm| jvm.agent(&options))?;
    let metrics = jvmprof(&format!("metrics {}", jvm.pid())).run()?.stdout;
    has_released("metrics", metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")).map(Into::into))
}

#[test]
fn recordings_declare_every_released_event_type_and_field() -> Result<()> {
    let run = workload("EveryEvent")?
        .agent("start,all,jit,trace=EveryEvent.holdLock,file=out.jfr")
        .arg("5")
        .run()?;
    let fields = workload("ListFields")?.arg(run.path("out.jfr")).run()?.stdout;
    has_released("jfr-fields", fields.lines().map(Into::into))
}

#[test]
fn the_agent_exports_every_released_symbol() -> Result<()> {
    let bytes = fs::read(paths::agent())?;
    let library = object::File::parse(&*bytes)?;
    let exported = library.dynamic_symbols().filter(|symbol| symbol.is_definition());
    has_released("symbols", exported.filter_map(|symbol| Some(symbol.name().ok()?.into())))
}

#[test]
fn the_java_api_has_every_released_class_and_method() -> Result<()> {
    let mut javap = Command::new(Jdk::newest().tool("javap"));
    javap.args(["-public", "-cp"]).arg(compile::api()?).args(["jvmprof.Labels", "jvmprof.Profiler"]);
    let listing = String::from_utf8(run_tool(&mut javap)?.stdout)?;

    let (mut class, mut declarations) = ("", Vec::new());
    for line in listing.lines().filter(|line| line.trim_start().starts_with("public ")) {
        if let Some(header) = line.strip_suffix(" {") {
            class = header.split(' ').find(|word| word.starts_with("jvmprof.")).unwrap_or_default();
        }
        // A caller links to a method whether or not it is synchronized.
        declarations
            .push(format!("{class}: {}", line.trim_matches([' ', '{', ';']).replace("synchronized ", "")));
    }
    has_released("java-api", declarations)
}
