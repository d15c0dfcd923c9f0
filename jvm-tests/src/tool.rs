//! Runs helper programs, such as compilers, to their end.

use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

/// Runs a program that is not under test. If the program fails, the error holds its standard error.
pub fn run_tool(command: &mut Command) -> Result<Output> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}\n{stderr}", output.status);
    Ok(output)
}
