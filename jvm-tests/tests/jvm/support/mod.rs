//! What several test modules share.

pub mod bytecode;
pub mod census;
pub mod privileges;
pub mod procfs;
pub mod syscalls;
pub mod text;
pub mod walking;

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use jvm_tests::paths::marked_line;
use jvm_tests::{Finished, Jdk, Jvm, Recording, Sample, compile, tolerance};

pub const MILLISECOND: Duration = Duration::from_millis(1);

/// Samples each [`MILLISECOND`] into `out.jfr`.
pub const JFR: &str = "start,interval=1ms,file=out.jfr";

/// Samples each [`MILLISECOND`] into `out.collapsed`.
pub const COLLAPSED: &str = "start,interval=1ms,file=out.collapsed";

/// Samples each [`MILLISECOND`] into `out.jfr`, `out.collapsed` and `out.txt`.
pub const EVERY_FORMAT: &str = "start,interval=1ms,file=out.jfr,file=out.collapsed,file=out.txt";

/// Adds the profile or the run behind a failed check to its message.
pub trait Showing {
    fn showing(self, evidence: &impl Display) -> Result<()>;
}

impl Showing for Result<()> {
    fn showing(self, evidence: &impl Display) -> Result<()> {
        self.with_context(|| evidence.to_string())
    }
}

/// A JVM whose workload uses `Plugin.java`.
pub fn with_plugin(jdk: &'static Jdk, main_class: &str) -> Result<Jvm> {
    let jvm = Jvm::new(jdk, main_class).flag(format!("-Dplugin={}", compile::native("plugin.c")?.display()));
    Ok(jvm.flags(jdk.native_access()))
}

/// The agent's only message, which must contain each of `words`.
pub fn only_message<'a>(run: &'a Finished, words: &[&str]) -> Result<&'a str> {
    match run.messages()[..] {
        [message] if words.iter().all(|word| message.contains(word)) => Ok(message),
        _ => bail!("expected one message, with {words:?}\n{run}"),
    }
}

/// Checks that the wanted samples of `out.jfr` are what the workload's reported `total` earns at `interval`.
pub fn total_is_sampled(
    run: &Finished,
    interval: Duration,
    wanted: fn(&Sample) -> bool,
) -> Result<Recording> {
    let recording = run.recording("out.jfr")?;
    tolerance::due_samples(recording.count(wanted), run.cpu_time("total")?, interval).showing(&recording)?;
    Ok(recording)
}

pub fn is_burning(sample: &Sample) -> bool {
    sample.stack.has("Cpu.burn")
}
