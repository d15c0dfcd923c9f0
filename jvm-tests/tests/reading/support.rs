//! What several test modules share.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use jvm_tests::launcher::{Program, jvmprof};
use jvm_tests::process::run_tool;
use jvm_tests::{Collapsed, Finished, Jdk, Jvm};
use serde_json::Value;

/// Runs a workload that is sampled each millisecond into `out.jfr`.
pub fn record(main_class: &str, args: &[&str], options: &str) -> Result<Finished> {
    Jvm::new(Jdk::newest(), main_class)
        .agent(&format!("start,interval=1ms,file=out.jfr,{options}"))
        .args(args)
        .run()
}

/// Has the JDK's own recorder write `jdk.jfr`.
pub fn with_recorder(jvm: Jvm) -> Jvm {
    jvm.flag("-XX:StartFlightRecording=settings=profile,filename=jdk.jfr")
}

/// A shell command in which `$P` is the launcher and `$1` is the file.
pub fn shell(command: &str, file: &Path) -> Program {
    let launcher = jvm_tests::paths::build().join("jvmprof");
    Program::new("bash").args(["-c", command, "bash"]).arg(file).env("P", launcher)
}

pub fn convert(flags: &str, file: &Path) -> Result<Collapsed> {
    jvmprof(&format!("convert {flags}")).arg(file).arg("-").run()?.stacks()
}

/// The counts by stack, for comparing profiles regardless of the order of their lines.
pub fn sorted(profile: &Collapsed) -> BTreeMap<String, u64> {
    profile.lines.iter().map(|line| (line.frames.join(";"), line.count)).collect()
}

pub fn number(value: &Value) -> Result<u64> {
    value.as_u64().with_context(|| format!("{value} is no natural number"))
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The number of events of each type that the launcher finds.
pub fn event_counts(file: &Path) -> Result<BTreeMap<String, u64>> {
    let stats = jvmprof("jfr stats --json").arg(file).run()?.json()?;
    list(&stats["events"])
        .iter()
        .map(|kind| Ok((kind["name"].as_str().context("no name")?.into(), number(&kind["count"])?)))
        .collect()
}

/// The events as the JDK's `jfr print` gives them.
pub fn printed(jdk: &Jdk, flags: &[&str], file: &Path) -> Result<Vec<Value>> {
    let mut jfr = Command::new(jdk.tool("jfr"));
    let output = run_tool(
        jfr.args(["-J-XX:TieredStopAtLevel=1", "-J-Dfile.encoding=UTF-8", "print", "--json"])
            .args(flags)
            .arg(file),
    )?;
    let mut all: Value = serde_json::from_slice(&output.stdout)?;
    Ok(serde_json::from_value(all["recording"]["events"].take())?)
}

/// Parses a duration as `jfr print` formats it.
pub fn nanos(value: &Value) -> Option<i128> {
    Some(value.as_str()?.replace("PT-", "-PT").parse::<jiff::SignedDuration>().ok()?.as_nanos())
}
