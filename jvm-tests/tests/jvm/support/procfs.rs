//! The kernel's view of a live JVM.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use jvm_tests::Running;

pub fn kernel_setting(name: &str) -> Result<i64> {
    Ok(fs::read_to_string(format!("/proc/sys/kernel/{name}"))?.trim().parse()?)
}

pub fn read(jvm: &Running, file: &str) -> Result<String> {
    Ok(fs::read_to_string(format!("/proc/{}/{file}", jvm.pid()))?)
}

/// The first word after `name:` in the process's `status`.
pub fn status(jvm: &Running, name: &str) -> Result<String> {
    let status = read(jvm, "status")?;
    let value =
        status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next());
    Ok(value.with_context(|| format!("the status has no {name}"))?.to_owned())
}

/// Resident memory that no file backs, in bytes.
pub fn anonymous_memory(jvm: &Running) -> Result<u64> {
    Ok(status(jvm, "RssAnon")?.parse::<u64>()? << 10)
}

pub fn descriptors(jvm: &Running) -> Result<usize> {
    Ok(fs::read_dir(format!("/proc/{}/fd", jvm.pid()))?.count())
}

/// The id and CPU time of each live thread.
pub fn thread_cpu_times(jvm: &Running) -> Result<Vec<(u64, Duration)>> {
    let cpu_time = |tid: u64| {
        let nanos = read(jvm, &format!("task/{tid}/schedstat")).ok()?.split(' ').next()?.parse().ok()?;
        Some((tid, Duration::from_nanos(nanos)))
    };
    let tasks = fs::read_dir(format!("/proc/{}/task", jvm.pid()))?.flatten();
    Ok(tasks.filter_map(|task| cpu_time(task.file_name().to_str()?.parse().ok()?)).collect())
}
