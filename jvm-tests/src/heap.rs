//! Takes heap dumps of real programs, and reads what `jvmprof heap --json` says of a dump.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::launcher::jvmprof;
use crate::{Finished, Jdk, Jvm, compile};

/// The workload `Holders` with these steps.
pub fn holders(jdk: &'static Jdk, steps: &str) -> Jvm {
    Jvm::new(jdk, "Holders").flag("-Xmx512m").args(steps.split(' '))
}

pub fn analyse(dump: &Path, flags: &str) -> Result<Value> {
    jvmprof(&format!("heap --json {flags}")).arg(dump).run()?.json()
}

/// The count, the shallow size and the retained size of a class.
pub fn class_row(summary: &Value, name: &str) -> Option<[u64; 3]> {
    let row = summary["classes"].as_array()?.iter().find(|row| row["name"] == name)?;
    Some([row["count"].as_u64()?, row["shallow"].as_u64()?, row["retained"].as_u64()?])
}

/// Has javac compile its own sources in a heap that is too small, so that it writes `javac.hprof`.
pub fn dump_javac(jdk: &'static Jdk) -> Result<Finished> {
    let jvm = Jvm::new(jdk, "CompileJavac").class_path(compile::bench_workloads()?).args([".", "1"]);
    let flags = "-Xmx20m -XX:+UseSerialGC -XX:+HeapDumpOnOutOfMemoryError -XX:HeapDumpPath=javac.hprof -XX:+ExitOnOutOfMemoryError";
    let run = jvm.flags(flags.split(' ')).spawn()?.wait()?;
    run.path("javac.hprof").metadata().with_context(|| format!("javac has left no dump\n{run}"))?;
    Ok(run)
}
