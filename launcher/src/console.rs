//! Writes results to standard output and messages to standard error, without letting a JVM's text control the terminal.

use std::io::{self, BufRead, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use jvmprof_model::printable;

pub fn error(text: &str) {
    _ = writeln!(io::stderr(), "[jvmprof] {}", printable(text));
}

/// Copies bytes. If the destination is a terminal, control characters are replaced.
pub fn copy(mut from: impl BufRead, mut to: impl Write + IsTerminal) -> io::Result<()> {
    let outcome = if to.is_terminal() {
        from.split(b'\n').try_for_each(|line| {
            let line =
                String::from_utf8_lossy(&line?).split('\t').map(printable).collect::<Vec<_>>().join("\t");
            writeln!(to, "{line}")
        })
    } else {
        io::copy(&mut from, &mut to).and_then(|_| to.flush())
    };
    // A broken pipe, as with `| head`, means that the reader has all that it wants.
    outcome.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

pub fn print_from(from: impl BufRead) -> Result<ExitCode> {
    copy(from, io::stdout().lock()).context("cannot write to standard output").map(|()| ExitCode::SUCCESS)
}

pub fn print(text: &str) -> Result<ExitCode> {
    print_from(text.as_bytes())
}

pub fn print_json(value: &impl serde::Serialize) -> Result<ExitCode> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}
