//! Runs `jvmprof`, and the other programs that its tests need.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::jvm::DEFAULT_TIMEOUT;
use crate::{Finished, Jdk, Running, paths};

/// A command that runs in a temporary folder of its own, where relative paths end up.
#[must_use]
pub struct Program {
    wrapper: Vec<OsString>,
    words: Vec<OsString>,
    variables: Vec<(&'static str, OsString)>,
    reader: &'static Jdk,
}

/// A command that runs the launcher, with `line` split at whitespace as its arguments.
pub fn jvmprof(line: &str) -> Program {
    Program::new(paths::build().join("jvmprof")).args(line.split_whitespace())
}

impl Program {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { wrapper: Vec::new(), words: Vec::new(), variables: Vec::new(), reader: Jdk::newest() }
            .arg(program)
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.words.push(arg.as_ref().to_owned());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    /// Starts the program through a wrapper. The first wrapper is the outermost.
    pub fn under(mut self, wrapper: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.wrapper.extend(wrapper.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name, value.as_ref().to_owned()));
        self
    }

    /// Sets the JDK whose parser reads the program's recordings. The default is the newest.
    pub fn read_by(self, reader: &'static Jdk) -> Self {
        Self { reader, ..self }
    }

    pub fn spawn(self) -> Result<Running> {
        let words = [self.wrapper, self.words].concat();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env_remove("JAVA_TOOL_OPTIONS").envs(self.variables);
        Running::start(self.reader, command, DEFAULT_TIMEOUT)
    }

    /// Runs to the end. An exit status other than 0 is an error.
    pub fn run(self) -> Result<Finished> {
        self.spawn()?.wait()?.successful()
    }

    /// Runs to the end, and expects this exit status and exactly one message, which contains all of `words`.
    pub fn fails(self, status: i32, words: &[&str]) -> Result<Finished> {
        let run = self.spawn()?.wait()?;
        let has_message =
            matches!(run.messages()[..], [line] if words.iter().all(|word| line.contains(word)));
        ensure!(run.status.code() == Some(status) && has_message, "expected {status} and {words:?}\n{run}");
        Ok(run)
    }
}
