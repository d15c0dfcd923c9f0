//! Slow-down of javac compiling `jdk.compiler`.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jvm_tests::Jvm;
use tempfile::TempDir;

use crate::contender::{Contender, Run};
use crate::statistics::{Estimate, added};
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 15;

/// In seconds.
pub struct Times {
    compilation: f64,
    process_cpu: f64,
}

impl Times {
    pub fn of(run: &Run) -> Result<Self> {
        let compilation = run.jvm.reported("compiled")? as f64 / 1e9;
        Ok(Self { compilation, process_cpu: run.cpu_time.as_secs_f64() })
    }
}

/// Its first run in a folder unpacks the sources.
pub fn jvm(bench: &Bench, folder: &Path) -> Jvm {
    bench.jvm("CompileJavac").flags(["-Xms1g", "-Xmx1g"]).arg(folder).arg("1")
}

/// The first entrant is the baseline.
pub fn print(title: &str, names: impl Iterator<Item = String>, results: &[Vec<Times>]) {
    let row = |(name, runs): (String, &Vec<Times>)| {
        let cells = |time: fn(&Times) -> f64| {
            let [own, baseline] = [runs, &results[0]].map(|runs| runs.iter().map(time).collect::<Vec<_>>());
            let percent: Vec<f64> = added(&own, &baseline).iter().map(|extra| extra * 100.0).collect();
            [format!("{:.2}", Estimate::mean(&own)), Estimate::ratio(&percent, &baseline).to_string()]
        };
        [&[name][..], &cells(|run| run.compilation), &cells(|run| run.process_cpu)].concat()
    };
    let headings = ["Contender", "Compilation (s)", "Slow-down (%)", "Process CPU (s)", "Added CPU (%)"];
    table::print(title, &headings, &names.zip(results).map(row).collect::<Vec<_>>());
}

pub fn measure(bench: &Bench) -> Result<()> {
    let folder = TempDir::with_prefix("jvmprof-javac-")?;
    let compile = |&(contender, interval): &(Contender, Duration)| {
        Times::of(&contender.run(bench, interval, jvm(bench, folder.path()))?)
    };
    let mut entrants = vec![(Contender::NoProfiler, Duration::ZERO)];
    for interval in bench.intervals() {
        entrants.extend(Contender::PROFILERS.map(|contender| (contender, interval)));
    }
    compile(&entrants[0])?;
    let results = bench.alternate(DEFAULT_ROUNDS, &entrants, compile)?;
    let names = entrants.iter().map(|&(contender, interval)| match contender {
        Contender::NoProfiler => contender.to_string(),
        _ => format!("{contender}, {interval:?}"),
    });
    print("javac compiling jdk.compiler", names, &results);
    Ok(())
}
