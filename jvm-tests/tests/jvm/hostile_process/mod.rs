//! The application runs as it does unprofiled, whatever it has done to its process.

mod limits;
mod seccomp;
mod signals;
mod thread_state;
mod throttling;

use anyhow::{Result, ensure};
use jvm_tests::{Finished, Jdk, Jvm, compile};

/// A JVM that runs `steps`, separated by spaces, of `Steps.java` and of the native library built from `source`.
fn steps(jdk: &'static Jdk, source: &str, steps: &str) -> Result<Jvm> {
    Ok(Jvm::with_plugin(jdk, "Steps")?.arg(compile::native(source)?).args(steps.split(' ')))
}

/// Checks that one of the agent's messages contains all of `words`.
fn says(run: &Finished, words: &[&str]) -> Result<()> {
    let is_said = run.messages().iter().any(|message| words.iter().all(|word| message.contains(word)));
    ensure!(is_said, "no message has {words:?}\n{run}");
    Ok(())
}
