//! Measures jvmprof beside async-profiler and the JDK's JFR. `docs/benchmarks.md` describes the method.

mod always_on;
mod code;
mod engines;
mod heap;
mod html_report;
mod javac;
mod jit;
mod labels;
mod memory;
mod probe;
mod profiler;
mod reading;
mod sample_cost;
mod service;
mod startup;
mod statistics;
mod table;
mod verdict;
mod walk_time;
mod yielding;

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use jvm_tests::process::run_tool;
use jvm_tests::{Jdk, Jvm, compile, paths};

use crate::verdict::Verdict;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Figure {
    /// CPU time added to a request of a Spring Boot service under wrk (takes about 15 minutes)
    Service,
    /// Time added to hello world, start to exit
    Startup,
    /// Peak resident memory added
    Memory,
    /// The whole cost of one sample
    SampleCost,
    /// Slow-down of virtual threads that yield all the time
    Yield,
    /// CPU time that allocation, wall-clock, lock, perf event and method profiling add
    Engines,
    /// The cost of a scope of labels, and of a span
    Labels,
    /// CPU time that the always-on options for slow add to a service's requests
    AlwaysOn,
    /// CPU time and memory of convert, beside jfrconv
    Reading,
    /// Size and speed of the HTML report, beside jfrconv's flame graph
    Report,
    /// The cost of the option jit on javac, and the memory for reading a compile log
    Jit,
    /// What the option code adds to a sample
    Code,
    /// What the option code adds to the agent's threads while javac warms up
    CodeJavac,
    /// Time and memory of heap, beside hprof-analyzer
    Heap,
    /// Slow-down of javac compiling jdk.compiler (takes about 20 minutes)
    Javac,
}

/// Measures jvmprof beside async-profiler and the JDK's JFR. Exits with 1 if a target is missed.
#[derive(Parser)]
#[command(bin_name = "scripts/bench.sh")]
struct Settings {
    /// What to measure [default: everything]
    figures: Vec<Figure>,
    /// How often each contender runs [default: 5 to 15, by figure]
    #[arg(long, value_parser = clap::value_parser!(u16).range(2..))]
    rounds: Option<u16>,
    /// The JDK's version, such as 21 [default: the newest]
    #[arg(long)]
    jdk: Option<u32>,
    /// Stack depths for sample-cost
    #[arg(long, value_delimiter = ',', default_value = "60", value_parser = clap::value_parser!(u16).range(10..=2000))]
    depth: Vec<u16>,
    /// Intervals in milliseconds for sample-cost and javac
    #[arg(long, value_delimiter = ',', default_value = "1,10", value_parser = clap::value_parser!(u16).range(1..=100))]
    interval: Vec<u16>,
    /// More options for jvmprof's agent, such as cstack=fp
    #[arg(long)]
    options: Option<String>,
    /// Another build of libprofiler.so to compare with, in startup, memory, sample-cost and javac
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
}

struct Bench {
    settings: Settings,
    jdk: &'static Jdk,
    async_profiler: PathBuf,
    baseline: Option<PathBuf>,
    classes: PathBuf,
}

impl Bench {
    fn new(settings: Settings) -> Result<Self> {
        let jdk = match settings.jdk {
            Some(version) => Jdk::find(version).with_context(|| format!("JDK {version} is not installed"))?,
            None => Jdk::newest(),
        };
        let async_profiler = std::env::var_os("PEER").context("PEER is not set; scripts/bench.sh sets it")?;
        let async_profiler = std::fs::canonicalize(&async_profiler)
            .with_context(|| format!("cannot find PEER, {async_profiler:?}"))?;
        let baseline = settings.baseline.as_ref().map(std::fs::canonicalize);
        let baseline = baseline.transpose().context("cannot find the library that --baseline names")?;
        Ok(Self { settings, jdk, async_profiler, baseline, classes: compile::bench_workloads()? })
    }

    fn jvm(&self, main_class: &str) -> Jvm {
        Jvm::new(self.jdk, main_class).class_path(&self.classes)
    }

    /// Compiles `bench/<name>.c`, and returns the library's path.
    fn compile_library(&self, name: &str) -> Result<PathBuf> {
        let library = build_folder()?.join(format!("lib{name}.so"));
        let source = paths::workspace().join(format!("jvm-tests/bench/{name}.c"));
        let include = self.jdk.home.join("include");
        let mut cc = Command::new("cc");
        cc.args(["-O2", "-shared", "-fPIC", "-I"]).arg(include.join("linux")).arg("-I").arg(include);
        run_tool(cc.arg(source).arg("-o").arg(&library))?;
        Ok(library)
    }

    fn intervals(&self) -> impl Iterator<Item = Duration> {
        self.settings.interval.iter().map(|&millis| Duration::from_millis(millis.into()))
    }

    /// Iterates over the rounds of a benchmark, and prints the progress.
    fn rounds(&self, default: u16) -> impl Iterator<Item = usize> {
        let rounds = usize::from(self.settings.rounds.unwrap_or(default));
        (0..rounds).inspect(move |round| {
            eprint!("round {} of {rounds}{}", round + 1, if round + 1 < rounds { '\r' } else { '\n' })
        })
    }

    /// Measures every variant once in each round. It returns each variant's results, in the order of the
    /// rounds.
    fn interleave<E, T>(
        &self,
        default_rounds: u16,
        variants: &[E],
        mut measure: impl FnMut(&E) -> Result<T>,
    ) -> Result<Vec<Vec<T>>> {
        let mut results: Vec<Vec<T>> = variants.iter().map(|_| Vec::new()).collect();
        for round in self.rounds(default_rounds) {
            for index in rotated_order(round, variants.len()) {
                results[index].push(measure(&variants[index])?);
            }
        }
        Ok(results)
    }
}

/// The order in which `count` variants run. It shifts by one each turn, so that no variant always runs first.
fn rotated_order(turn: usize, count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |place| (place + turn) % count)
}

/// The folder for what the benchmark generates.
fn build_folder() -> Result<PathBuf> {
    let folder = paths::target().join("bench");
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

fn main() -> Result<ExitCode> {
    let bench = Bench::new(Settings::parse())?;
    println!(
        "JDK {}, {} cores. Means, ± their 95% interval.",
        bench.jdk.version,
        std::thread::available_parallelism()?
    );

    let chosen = &bench.settings.figures;
    let mut verdicts = Vec::new();
    for figure in
        Figure::value_variants().iter().filter(|figure| chosen.is_empty() || chosen.contains(figure))
    {
        match figure {
            Figure::Service => service::measure(&bench)?,
            Figure::Startup => verdicts.push(startup::measure(&bench)?),
            Figure::Memory => verdicts.extend(memory::measure(&bench)?),
            Figure::SampleCost => verdicts.extend(sample_cost::measure(&bench)?),
            Figure::Yield => verdicts.extend(yielding::measure(&bench)?),
            Figure::Engines => verdicts.extend(engines::measure(&bench)?),
            Figure::Labels => verdicts.extend(labels::measure(&bench)?),
            Figure::AlwaysOn => verdicts.push(always_on::measure(&bench)?),
            Figure::Reading => verdicts.extend(reading::measure(&bench)?),
            Figure::Report => verdicts.extend(html_report::measure(&bench)?),
            Figure::Jit => verdicts.push(jit::measure(&bench)?),
            Figure::Code => verdicts.push(code::in_a_hot_loop(&bench)?),
            Figure::CodeJavac => code::on_javac(&bench)?,
            Figure::Heap => verdicts.extend(heap::measure(&bench)?),
            Figure::Javac => javac::measure(&bench)?,
        }
    }
    Ok(if verdicts.contains(&Verdict::Missed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
