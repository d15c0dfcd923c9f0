//! What several test modules share.

pub mod bytecode;
pub mod census;
pub mod privileges;
pub mod procfs;
pub mod syscalls;
pub mod text;
pub mod walking;

use std::fmt::Display;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use jvm_tests::paths::marked_line;
use jvm_tests::process::run_tool;
use jvm_tests::{Finished, Jdk, Recording, Sample, tolerance};
use tempfile::TempDir;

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

/// Makes a copy of the JDK whose `libjvm.so` has no symbols, and returns it with the flag that selects it.
pub fn stripped_libjvm(jdk: &Jdk) -> Result<(TempDir, String)> {
    // The library finds its JDK by its own place.
    let copy = tempfile::tempdir()?;
    run_tool(Command::new("cp").arg("-rs").arg(jdk.home.join(".")).arg(copy.path()))?;
    let stripped = copy.path().join(jdk.libjvm().strip_prefix(&jdk.home)?);
    std::fs::remove_file(&stripped)?;
    // Either section leads to the symbols in a debug package.
    let sections = ["-R", ".gnu_debuglink", "-R", ".note.gnu.build-id"];
    run_tool(Command::new("strip").args(sections).arg(jdk.libjvm()).arg("-o").arg(&stripped))?;
    Ok((copy, format!("-XXaltjvm={}", stripped.with_file_name("").display())))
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
