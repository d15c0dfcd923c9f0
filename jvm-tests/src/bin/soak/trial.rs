//! One JVM of the soak. The profiler is started and stopped in it until the quota of samples is reached.

use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result, bail, ensure};
use jvm_tests::{Finished, Jdk, Running, paths};

use crate::Settings;
use crate::counts::SampleCounts;
use crate::workload::{self, Baselines, Workload};

pub const INTERVAL: Duration = Duration::from_micros(100);
/// The durations of a JVM's successive profiling runs. The list repeats.
const RUN_MILLIS: [u64; 5] = [1500, 10, 1000, 100, 2000];
/// A step that takes longer than this counts as hung, even on a loaded machine.
const HANG_TIMEOUT: Duration = Duration::from_secs(60);
/// A JVM that gets less than this fraction of a core counts as hung.
const MIN_CPU_SHARE: f64 = 0.1;

/// One run in this many also has all other engines on. The traced methods are in code that every workload
/// runs.
const RUNS_PER_ALL_ENGINES_RUN: u64 = 2;
const ALL_ENGINE_FLAGS: [&str; 13] = [
    "--all",
    "--wall",
    "20ms",
    "--alloc",
    "256k",
    "--lock",
    "0",
    "--trace",
    "java.util.HashMap.*:100us",
    "--trace",
    "Soak*.*:1ms",
    "--trace",
    "Payload.*:1ms",
];

pub const RECORDING: &str = "out.jfr";
pub const TEXT: &str = "out.txt";

#[derive(Clone)]
pub struct Trial {
    pub workload: Workload,
    pub jdk: &'static Jdk,
    pub collector: &'static str,
    /// The JVM flags that select the garbage collector.
    pub flags: [String; 2],
}

/// Prints the arguments of `scripts/soak.sh` that repeat this trial.
impl fmt::Display for Trial {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} --jdk {} --collector {}", self.workload, self.jdk.version, self.collector)
    }
}

impl Trial {
    /// Runs the trial. With an even `number` the agent is loaded at launch, and with an odd one it is
    /// attached.
    pub fn run(
        &self,
        settings: &Settings,
        number: usize,
        samples: u64,
        baselines: &Baselines,
    ) -> Result<SampleCounts> {
        let expected = baselines.result(self)?;
        let limit = HANG_TIMEOUT + INTERVAL.mul_f64(samples as f64 / MIN_CPU_SHARE);
        let mut jvm = self.workload.jvm(self.jdk)?.flags(&self.flags).timeout(limit + HANG_TIMEOUT);
        let from_start = number.is_multiple_of(2);
        if from_start {
            let (micros, cstack) = (INTERVAL.as_micros(), &settings.cstack[0]);
            let options =
                format!("start,interval={micros}us,cstack={cstack},file={RECORDING},file={TEXT},flat=1");
            jvm = jvm.agent([&*options, &settings.options].join(",").trim_end_matches(','));
        }
        let mut jvm = jvm.spawn()?;
        let cycled = jvm
            .wait_for("ready")
            .and_then(|_| run_start_stop_cycles(&jvm, settings, from_start, samples, limit));

        // A crash would also fail the start-stop cycles, so it is reported first, as their cause.
        let run = jvm.wait_even_for_a_crash().with_context(|| match &cycled {
            Ok(_) => "at the end".to_owned(),
            Err(error) => format!("{error:#}"),
        })?;
        check_for_a_crash(&run, &format!("{}-{}-{}", self.workload, self.jdk.version, self.collector))?;
        let run = run.successful()?;
        let mut counts = cycled.with_context(|| run.to_string())?;
        counts += SampleCounts::take(&run.path(TEXT))?;
        ensure!(workload::results(&run) == [expected], "the result should be {expected}\n{run}");
        Ok(counts)
    }
}

/// Fails if the JVM has crashed, and keeps its report under `name`.
pub fn check_for_a_crash(run: &Finished, name: &str) -> Result<()> {
    let Some(report) = run.crash_report()? else { return Ok(()) };
    let folder = paths::target().join("soak");
    let file = folder.join(format!("{name}-{}.log", run.pid()));
    fs::create_dir_all(folder)?;
    fs::write(&file, report)?;
    bail!("the JVM crashed; its report is in {}\n{run}", file.display())
}

/// Stops and starts the profiler until there are enough samples, and leaves it running for the JVM's exit.
fn run_start_stop_cycles(
    jvm: &Running,
    settings: &Settings,
    is_running: bool,
    samples: u64,
    limit: Duration,
) -> Result<SampleCounts> {
    let start = |run: u64| {
        let cstack = &settings.cstack[run as usize % settings.cstack.len()];
        let interval = format!("{}us", INTERVAL.as_micros());
        let flags =
            ["start", "-i", &interval, "--cstack", cstack, "-f", RECORDING, "-f", TEXT, "-o", "flat=1"];
        let others: &[&str] = if run % RUNS_PER_ALL_ENGINES_RUN == 1 { &ALL_ENGINE_FLAGS } else { &[] };
        let code: &[&str] = if others.is_empty() || cstack == "fp" { &[] } else { &["--code"] };
        run_launcher(jvm, &[&flags, others, code].concat())
    };
    if !is_running {
        start(0)?;
    }
    let (deadline, mut counts) = (Instant::now() + limit, SampleCounts::default());
    while counts.recorded < samples {
        ensure!(
            Instant::now() < deadline,
            "the JVM hangs, or is hardly sampled: {} samples",
            counts.recorded
        );
        let needed = INTERVAL.mul_f64((samples - counts.recorded) as f64) + Duration::from_millis(10);
        thread::sleep(Duration::from_millis(RUN_MILLIS[counts.runs as usize % RUN_MILLIS.len()]).min(needed));
        run_launcher(jvm, &["stop"])?;
        counts += SampleCounts::take(&jvm.path(TEXT))?;
        start(counts.runs)?;
    }
    Ok(counts)
}

/// Runs a launcher command on the JVM, in the JVM's working folder.
fn run_launcher(jvm: &Running, args: &[&str]) -> Result<()> {
    let log = jvm.path("launcher.txt");
    let output = File::create(&log)?;
    let mut command = Command::new(paths::build().join("jvmprof"));
    command.args(args).arg(jvm.pid().to_string()).current_dir(jvm.path("."));
    let mut launcher = command.stdout(output.try_clone()?).stderr(output).spawn()?;

    let deadline = Instant::now() + HANG_TIMEOUT;
    while launcher.try_wait()?.is_none() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(2));
    }
    let has_ended = launcher.try_wait()?.is_some();
    launcher.kill()?;
    let status = launcher.wait()?;
    ensure!(has_ended, "{command:?} hangs");
    ensure!(status.success(), "{command:?} ended with {status}: {}", fs::read_to_string(log)?);
    Ok(())
}
