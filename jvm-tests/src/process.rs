//! A JVM or a launcher process: [`Running`] while it runs, and [`Finished`] with its output and files
//! afterwards.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

pub use crate::tool::run_tool;
use crate::{Collapsed, Jdk, Recording};

const STDOUT: &str = "stdout.txt";
const STDERR: &str = "stderr.txt";
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A child process that does not outlive its owner.
struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// A running JVM or launcher. Dropping this kills the process.
pub struct Running {
    child: KillOnDrop,
    jdk: &'static Jdk,
    command: String,
    folder: TempDir,
    deadline: Instant,
    /// How many lines of standard output [`Self::wait_for`] has consumed.
    lines_seen: usize,
}

impl Running {
    pub(crate) fn start(jdk: &'static Jdk, mut command: Command, timeout: Duration) -> Result<Self> {
        let folder = TempDir::with_prefix("jvm-test-")?;
        command.current_dir(&folder).stdin(Stdio::piped());
        command.stdout(File::create(folder.path().join(STDOUT))?);
        command.stderr(File::create(folder.path().join(STDERR))?);
        let child = KillOnDrop(command.spawn().with_context(|| format!("cannot run {command:?}"))?);
        let deadline = Instant::now() + timeout;
        Ok(Self { child, jdk, command: format!("{command:?}"), folder, deadline, lines_seen: 0 })
    }

    pub fn pid(&self) -> u32 {
        self.child.0.id()
    }

    /// A file in the JVM's working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Waits until `condition` holds. It is an error if the JVM ends or hangs first.
    pub fn wait_until(&mut self, mut condition: impl FnMut(&Self) -> Result<bool>) -> Result<()> {
        loop {
            let exit = self.child.0.try_wait()?;
            if condition(self)? {
                return Ok(());
            }
            if let Some(status) = exit {
                bail!("the process ended too early, with {status}\n{self}");
            }
            self.sleep_before_poll()?;
        }
    }

    /// Waits for the next line of standard output that starts with `prefix`, and returns the rest of it.
    pub fn wait_for(&mut self, prefix: &str) -> Result<String> {
        let mut found = None;
        self.wait_until(|jvm| {
            let stdout = read_text(&jvm.path(STDOUT))?;
            let mut unseen = stdout.split_inclusive('\n').enumerate().skip(jvm.lines_seen);
            found = unseen.find_map(|(index, line)| {
                Some((index, line.strip_prefix(prefix)?.strip_suffix('\n')?.trim().to_owned()))
            });
            Ok(found.is_some())
        })
        .with_context(|| format!("waiting for `{prefix}`"))?;
        let (index, rest) = found.expect("the wait ends when a line is found");
        self.lines_seen = index + 1;
        Ok(rest)
    }

    /// Waits until standard error contains `text`.
    pub fn wait_for_message(&mut self, text: &str) -> Result<()> {
        self.wait_until(|jvm| Ok(read_text(&jvm.path(STDERR))?.contains(text)))
    }

    /// Sends an empty line to standard input, which lets a workload go on to its next step.
    pub fn proceed(&mut self) -> Result<()> {
        self.send("\n")
    }

    pub fn send(&mut self, text: &str) -> Result<()> {
        Ok(self.child.0.stdin.as_mut().context("standard input is closed")?.write_all(text.as_bytes())?)
    }

    /// Standard output so far.
    pub fn stdout(&self) -> Result<String> {
        read_text(&self.path(STDOUT))
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill(Pid::from_raw(self.pid().try_into()?), signal)?)
    }

    /// Waits for the end, with any exit status. A hang or a crash report is an error.
    pub fn wait(self) -> Result<Finished> {
        let finished = self.wait_even_for_a_crash()?;
        if let Some(report) = finished.crash_report()? {
            let head: Vec<&str> = report.lines().take(80).collect();
            bail!("the JVM crashed\n{finished}\n{}", head.join("\n"));
        }
        Ok(finished)
    }

    /// Closes standard input and waits for the end. Only a hang is an error.
    pub fn wait_even_for_a_crash(mut self) -> Result<Finished> {
        drop(self.child.0.stdin.take());
        loop {
            if let Some(status) = self.child.0.try_wait()? {
                let (stdout, stderr) = (read_text(&self.path(STDOUT))?, read_text(&self.path(STDERR))?);
                return Ok(Finished { status, stdout, stderr, process: self });
            }
            self.sleep_before_poll()?;
        }
    }

    fn sleep_before_poll(&self) -> Result<()> {
        ensure!(Instant::now() < self.deadline, "the process hangs\n{self}");
        thread::sleep(POLL_INTERVAL);
        Ok(())
    }
}

/// Prints the command and the start of its output, for failure messages.
impl fmt::Display for Running {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.command)?;
        for stream in [STDOUT, STDERR] {
            write!(out, "\n--- {stream}\n{:.4000}", read_text(&self.path(stream)).unwrap_or_default())?;
        }
        Ok(())
    }
}

/// A process that has ended. Its working folder is deleted when this is dropped.
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    process: Running,
}

impl Finished {
    /// Fails unless the exit status is 0.
    pub fn successful(self) -> Result<Self> {
        ensure!(self.status.success(), "the process failed\n{self}");
        Ok(self)
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// A file in the JVM's working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.process.path(name)
    }

    /// The names of the files in the JVM's working folder.
    pub fn files(&self) -> Result<Vec<String>> {
        let entries = fs::read_dir(&self.process.folder)?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    /// A file's text, which must be valid UTF-8.
    pub fn text(&self, name: &str) -> Result<String> {
        fs::read_to_string(self.path(name)).with_context(|| format!("cannot read {name}\n{self}"))
    }

    /// Reads a JFR file with the parser of the JDK that wrote it.
    pub fn recording(&self, name: &str) -> Result<Recording> {
        Recording::read(self.process.jdk, &self.path(name)).with_context(|| format!("{name} of {self}"))
    }

    pub fn collapsed(&self, name: &str) -> Result<Collapsed> {
        Collapsed::parse(&self.text(name)?)
    }

    /// Standard output, as JSON.
    pub fn json(&self) -> Result<serde_json::Value> {
        serde_json::from_str(&self.stdout).with_context(|| self.to_string())
    }

    /// Standard output, as collapsed stacks.
    pub fn stacks(&self) -> Result<Collapsed> {
        Collapsed::parse(&self.stdout)
    }

    /// The agent's lines on standard error, without their prefix. One may begin inside a line of the application's.
    pub fn messages(&self) -> Vec<&str> {
        self.stderr.lines().filter_map(|line| Some(line.split_once("[jvmprof] ")?.1)).collect()
    }

    /// The number that the workload printed as `name=number`.
    pub fn reported(&self, name: &str) -> Result<u64> {
        let value = self.stdout.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        Ok(value.with_context(|| format!("the workload did not report {name}\n{self}"))?.parse()?)
    }

    /// The CPU time that the workload printed as `name=nanoseconds`.
    pub fn cpu_time(&self, name: &str) -> Result<Duration> {
        self.reported(name).map(Duration::from_nanos)
    }

    /// HotSpot's `hs_err` file, if it wrote one.
    pub fn crash_report(&self) -> Result<Option<String>> {
        let report = self.files()?.into_iter().find(|name| name.starts_with("hs_err"));
        report.map(|name| read_text(&self.path(&name))).transpose()
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: {}", self.status, self.process)
    }
}

fn read_text(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}
