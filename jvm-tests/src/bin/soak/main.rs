//! Profiles hard programs at a short interval, on every JDK and collector, and looks for crashes, hangs and
//! changed results. `docs/benchmarks.md` describes the method.

mod counts;
mod launches;
mod plan;
mod rotation;
#[path = "../bench/table.rs"]
mod table;
mod trial;
mod workload;

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use jvm_tests::paths;

use crate::counts::SampleCounts;
use crate::trial::Trial;
use crate::workload::{Baselines, Workload};

const FULL_SAMPLES: u64 = 10_000_000;
const SLICE_SAMPLES: u64 = 200_000;

/// Profiles hard programs on every JDK and collector. Exits with 1 after a crash, a hang or a changed result.
#[derive(Parser)]
#[command(bin_name = "scripts/soak.sh")]
struct Settings {
    /// The programs to run [default: all]
    programs: Vec<Workload>,
    /// How many samples to record, at least [default: 10000000; with --slice 200000]
    #[arg(long)]
    samples: Option<u64>,
    /// How many JVMs run at once [default: one for each core]
    #[arg(long)]
    jobs: Option<NonZeroUsize>,
    /// Run each program once, on differing JDKs and collectors
    #[arg(long)]
    slice: bool,
    /// Instead, rotate files every second for this many minutes, and check that memory stays flat
    #[arg(long, value_name = "MINUTES", exclusive = true, value_parser = clap::value_parser!(u64).range(1..))]
    rotate: Option<u64>,
    /// Instead, launch this many short programs under the agent, three at a time on each core
    #[arg(long, value_name = "COUNT", exclusive = true, value_parser = clap::value_parser!(u64).range(1..))]
    launches: Option<u64>,
    /// Only these JDKs, such as 8,25
    #[arg(long, value_delimiter = ',')]
    jdk: Vec<u32>,
    /// Only these collectors
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = plan::COLLECTORS)]
    collector: Vec<String>,
    /// The modes that the profiling runs of a JVM take in turn
    #[arg(long, value_delimiter = ',', default_value = "vm,vm,vmx")]
    cstack: Vec<String>,
    /// More options for the runs that start with their JVM
    #[arg(long, default_value = "features=vtable+comptask")]
    options: String,
}

type Outcome<'a> = (&'a Trial, Result<SampleCounts>);

/// Hands out the trials. Each gets an equal quota of the samples that are still missing.
struct Schedule<'a> {
    trials: &'a [Trial],
    started: usize,
    target_samples: u64,
    /// The samples of the finished trials, plus the quotas of the running trials.
    assigned: u64,
    outcomes: Vec<Outcome<'a>>,
}

impl<'a> Schedule<'a> {
    /// The next trial, with its index and its quota of samples.
    fn next(&mut self) -> Option<(&'a Trial, usize, u64)> {
        let (trial, number) = (self.trials.get(self.started)?, self.started);
        let quota = self
            .target_samples
            .saturating_sub(self.assigned)
            .div_ceil((self.trials.len() - number) as u64)
            .max(1);
        self.started += 1;
        self.assigned += quota;
        Some((trial, number, quota))
    }

    fn finish(&mut self, trial: &'a Trial, quota: u64, outcome: Result<SampleCounts>) {
        let progress = format!("[{}/{}] {trial}", self.outcomes.len() + 1, self.trials.len());
        match &outcome {
            Ok(counts) => eprintln!("{progress}: {} samples", counts.recorded),
            Err(error) => eprintln!("{progress}: FAILED: {error:?}"),
        }
        self.assigned = self.assigned - quota + outcome.as_ref().map_or(0, |counts| counts.recorded);
        self.outcomes.push((trial, outcome));
    }
}

fn run_all<'a>(settings: &Settings, trials: &'a [Trial], target_samples: u64) -> Result<Vec<Outcome<'a>>> {
    let jobs = settings.jobs.map_or_else(thread::available_parallelism, Ok)?;
    let baselines = Baselines::of(trials);
    let schedule =
        Mutex::new(Schedule { trials, started: 0, target_samples, assigned: 0, outcomes: Vec::new() });
    let locked = || schedule.lock().expect("no job panics");
    let next = || locked().next();
    let work = || {
        while let Some((trial, number, quota)) = next() {
            let outcome = trial.run(settings, number, quota, &baselines);
            locked().finish(trial, quota, outcome);
        }
    };
    thread::scope(|scope| (0..jobs.get()).for_each(|_| _ = scope.spawn(work)));
    Ok(schedule.into_inner().expect("no job panics").outcomes)
}

fn row<'a>(name: String, outcomes: impl Iterator<Item = &'a Outcome<'a>>) -> Vec<String> {
    let (mut jvms, mut failures, mut counts) = (0, 0, SampleCounts::default());
    for (_, outcome) in outcomes {
        jvms += 1;
        match outcome {
            Ok(more) => counts += *more,
            Err(_) => failures += 1,
        }
    }
    let with_share =
        |part: u64| format!("{part} ({:.3}%)", 100.0 * part as f64 / counts.recorded.max(1) as f64);
    let [jvms, failures, runs, samples] =
        [jvms, failures, counts.runs, counts.recorded].map(|n| n.to_string());
    vec![name, jvms, failures, runs, samples, with_share(counts.failed_walks), with_share(counts.dropped)]
}

fn main() -> Result<ExitCode> {
    let settings = Settings::parse();
    let has_passed = match (settings.rotate, settings.launches) {
        (Some(minutes), _) => rotation::run(Duration::from_secs(60 * minutes))?,
        (_, Some(count)) => launches::run(count)?,
        _ => soak(&settings)?,
    };
    Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn soak(settings: &Settings) -> Result<bool> {
    let trials = plan::trials(settings)?;
    ensure!(!trials.is_empty(), "no installed JDK has the chosen collectors and runs the chosen programs");
    let samples = settings.samples.unwrap_or(if settings.slice { SLICE_SAMPLES } else { FULL_SAMPLES });
    eprintln!("Soaking {} in {} JVMs", paths::build().display(), trials.len());

    let start = Instant::now();
    let outcomes = run_all(settings, &trials, samples)?;

    let mut programs: Vec<Workload> = trials.iter().map(|trial| trial.workload).collect();
    programs.sort();
    programs.dedup();
    let row_of = |workload: Workload| {
        row(workload.to_string(), outcomes.iter().filter(|(trial, _)| trial.workload == workload))
    };
    let rows: Vec<_> =
        programs.into_iter().map(row_of).chain([row("All".to_owned(), outcomes.iter())]).collect();
    let headings = ["Program", "JVMs", "Failed JVMs", "Profiling runs", "Samples", "Failed walks", "Dropped"];
    table::print(&format!("Soak, {} s", start.elapsed().as_secs()), &headings, &rows);

    println!();
    let failed: Vec<_> = outcomes.iter().filter(|(_, outcome)| outcome.is_err()).collect();
    if failed.is_empty() {
        println!("No crash, no hang, and every result as without the profiler.");
    }
    failed.iter().for_each(|(trial, _)| println!("FAILED: {trial}"));
    Ok(failed.is_empty())
}
