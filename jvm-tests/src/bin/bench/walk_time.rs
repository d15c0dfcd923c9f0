//! The time of a stack walk alone, as each agent measures it under `features=stats`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvm_tests::paths;

use crate::Bench;
use crate::probe::Probe;
use crate::profiler::{Profiler, RECORDING};

pub const AGENTS: [Profiler; 2] = [Profiler::Jvmprof, Profiler::AsyncProfiler];

const WALKS: u32 = 2000;

/// The mean time of a stack walk, in microseconds. Sampling starts after the warm-up, so that only the
/// probe's stack is walked.
pub fn measure(bench: &Bench, probe: &Probe, agent: Profiler, interval: Duration) -> Result<f64> {
    let mut options = format!("start,event=cpu,interval={}ms,file={RECORDING}", interval.as_millis());
    let library: PathBuf = if agent == Profiler::AsyncProfiler {
        bench.async_profiler.clone()
    } else {
        options.extend(bench.settings.options.iter().map(|more| format!(",{more}")));
        paths::agent()
    };
    let jvm = probe.jvm(interval * WALKS, Duration::ZERO).flag(format!("-agentpath:{}", library.display()));
    let mut jvm = jvm.spawn()?;
    jvm.wait_for("ready")?;

    let loader = bench.jvm("LoadAgent").class_path(bench.jdk.home.join("lib/tools.jar"));
    loader.arg(jvm.pid().to_string()).arg(library).arg(options + ",features=stats").run()?;
    jvm.proceed()?;
    let run = jvm.wait()?.successful()?;

    let (walks, nanos) = run
        .stdout
        .lines()
        .chain(run.stderr.lines())
        .find_map(parse)
        .with_context(|| format!("{agent} did not time its walks\n{run}"))?;
    ensure!(walks >= WALKS / 2, "{agent} walked only {walks} stacks\n{run}");
    Ok(f64::from(nanos) / 1e3)
}

/// Parses the number of walks and their mean time in nanoseconds from either agent's message.
fn parse(line: &str) -> Option<(u32, u32)> {
    let mut numbers = line.split(' ').filter_map(|word| word.parse().ok());
    (line.contains(" stacks, ") && line.contains(" ns")).then(|| numbers.next().zip(numbers.next()))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_messages_of_both_agents_are_understood() {
        assert_eq!(parse("[jvmprof] walked 12 stacks, 340 ns each"), Some((12, 340)));
        assert_eq!(parse("[INFO] Collected 275 stacks, avg time = 8805 ns"), Some((275, 8805)));
        assert_eq!(parse("took 3 of 4 ns"), None);
    }
}
