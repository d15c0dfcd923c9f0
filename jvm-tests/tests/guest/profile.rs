//! What a profile must look like with each source of CPU samples.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvm_tests::{Collapsed, Finished, tolerance};

pub const DEFAULT_INTERVAL: Duration = Duration::from_millis(10);
pub const MILLISECOND: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    NamedKernelStacks,
    UnnamedKernelStacks,
    UserOnly,
    Timers,
}

impl Engine {
    /// Checks that exactly one of the agent's messages is about sampling, and that it names this engine.
    pub fn is_announced_by(self, run: &Finished) -> Result<()> {
        let words = match self {
            Self::NamedKernelStacks => "with perf_events, with kernel stacks",
            Self::UnnamedKernelStacks => "with perf_events, with unnamed kernel stacks",
            Self::UserOnly => "with user-only perf_events",
            Self::Timers => "with CPU timers",
        };
        let lines = Vec::from_iter(run.messages().into_iter().filter(|line| line.starts_with("sampling")));
        ensure!(matches!(lines[..], [line] if line.contains(words)), "expected {self:?}\n{run}");
        Ok(())
    }

    /// Checks the profile of the workload `Syscalls`, sampled each millisecond. The workload's output is in `run`.
    pub fn has_sampled_syscalls(self, run: &Finished, profile: &Collapsed) -> Result<()> {
        has_samples(profile, "Syscalls.compute", run.cpu_time("compute")?, MILLISECOND)?;
        let (reading, time) = ("Syscalls.readZeros", run.cpu_time("readZeros")?);
        if self != Self::UserOnly {
            has_samples(profile, reading, time, MILLISECOND)?;
        }
        let in_kernel = profile.count(|line| line.has(reading) && line.leaf().ends_with("_[k]"));
        let named = profile.count(|line| line.has(reading) && line.has("vfs_read_[k]"));
        let half = (time.div_duration_f64(MILLISECOND) / 2.0) as u64;
        let is_right = match self {
            Self::NamedKernelStacks => named > half,
            Self::UnnamedKernelStacks => in_kernel > half && named == 0,
            Self::UserOnly => in_kernel == 0 && profile.count_in(reading) < half,
            Self::Timers => in_kernel == 0,
        };
        ensure!(is_right, "{self:?} has {in_kernel} samples in the kernel, {named} of them named\n{profile}");
        Ok(())
    }
}

/// Checks that `frame` has the samples that `time` earns.
pub fn has_samples(profile: &Collapsed, frame: &str, time: Duration, interval: Duration) -> Result<()> {
    tolerance::due_samples(profile.count_in(frame), time, interval)
        .with_context(|| format!("in {frame}\n{profile}"))
}
