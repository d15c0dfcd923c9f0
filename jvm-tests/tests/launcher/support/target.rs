//! A JVM for the launcher to work on.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::{Program, jvmprof};
use jvm_tests::{Collapsed, Finished, Jvm, Running};
use nix::sys::signal::Signal;

use super::has_turn;

pub struct Target {
    pub jvm: Running,
    /// The JVM's own, as we see it: in a container, the process that we started is its parent.
    pub pid: u32,
}

impl Target {
    /// Starts a workload, and waits until it is ready.
    pub fn start(jvm: Jvm) -> Result<Self> {
        let mut jvm = jvm.spawn()?;
        jvm.wait_for("ready")?;
        Ok(Self { pid: jvm.pid(), jvm })
    }

    /// Starts a workload, and waits for its first pause.
    pub fn start_paused(jvm: Jvm) -> Result<Self> {
        let mut jvm = jvm.spawn()?;
        jvm.wait_for("paused")?;
        Ok(Self { pid: jvm.pid(), jvm })
    }

    /// The launcher with these arguments, and this JVM's pid after them.
    pub fn jvmprof(&self, line: &str) -> Program {
        jvmprof(line).arg(self.pid.to_string())
    }

    /// Has `Service` take its next turn, and returns the CPU time of that.
    pub fn burn(&mut self) -> Result<Duration> {
        self.jvm.proceed()?;
        Ok(Duration::from_nanos(self.jvm.wait_for("burned=")?.parse()?))
    }

    /// Runs `work` while `Restless` is going.
    pub fn while_going<R>(&mut self, work: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        self.jvm.proceed()?;
        self.jvm.wait_for("going")?;
        let outcome = work(self).with_context(|| self.jvm.to_string())?;
        self.jvm.proceed()?;
        self.jvm.wait_for("resting").map(|_| outcome)
    }

    /// Starts a `collect` that lasts longer than any test, and waits until it samples each millisecond.
    pub fn begin(launcher: Program) -> Result<Running> {
        let mut launcher = launcher.args(["-d", "1000", "-i", "1ms"]).spawn()?;
        launcher.wait_for_message("profiling JVM")?;
        Ok(launcher)
    }

    /// Runs a `collect` for as long as one turn of `Service` takes.
    pub fn collect_turn(&mut self, launcher: Program) -> Result<(Finished, Duration)> {
        let launcher = Self::begin(launcher)?;
        let burned = self.burn()?;
        launcher.signal(Signal::SIGINT)?;
        Ok((launcher.wait()?.successful()?, burned))
    }

    /// Checks that `launcher` gets the right profile of the first turn.
    pub fn is_profiled_by(&mut self, launcher: Program) -> Result<Finished> {
        let (run, burned) = self.collect_turn(launcher.args(["-o", "collapsed"]))?;
        has_turn(&Collapsed::parse(&run.stdout)?, "first", burned).map(|()| run)
    }

    pub fn is_profiled(&mut self) -> Result<Finished> {
        self.is_profiled_by(self.jvmprof(""))
    }

    pub fn is_running(&self) -> Result<bool> {
        let status = self.jvmprof("status").run()?;
        let is_running = status.stdout.starts_with("Profiling is running");
        ensure!(is_running || status.stdout == "Profiler is not active\n", "{status}");
        Ok(is_running)
    }

    /// The files that it has loaded an agent from.
    pub fn agents(&self) -> Result<Vec<String>> {
        let maps = fs::read_to_string(format!("/proc/{}/maps", self.pid))?;
        let files = maps.lines().filter_map(|line| Some(line[line.find('/')?..].to_owned()));
        let mut agents: Vec<_> = files.filter(|file| file.contains("libprofiler.so")).collect();
        agents.dedup();
        Ok(agents)
    }

    /// Where we find what is `path` to the JVM.
    pub fn inside(&self, path: &str) -> PathBuf {
        format!("/proc/{}/root{path}", self.pid).into()
    }

    /// Ends it, and checks that it was alive and has printed nothing but its own lines: no thread dump.
    pub fn finish(self) -> Result<Finished> {
        let run = self.jvm.wait()?.successful()?;
        let is_own =
            |line: &str| line.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '=');
        ensure!(run.stdout.lines().all(is_own), "the JVM has printed more than its workload\n{run}");
        Ok(run)
    }
}
