//! Slow-down of javac compiling `jdk.compiler`.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jvm_tests::Jvm;
use tempfile::TempDir;

use crate::profiler::{Profiler, Run};
use crate::statistics::{Estimate, added};
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 15;

/// The times of one compilation, in seconds.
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

/// A JVM that compiles `jdk.compiler` once. The first run in `folder` also unpacks the sources there.
pub fn jvm(bench: &Bench, folder: &Path) -> Jvm {
    bench.jvm("CompileJavac").flags(["-Xms1g", "-Xmx1g"]).arg(folder).arg("1")
}

/// Prints each variant's times and its slow-down against the first variant, which is the baseline.
pub fn print(title: &str, names: impl Iterator<Item = String>, results: &[Vec<Times>]) {
    let row = |(name, runs): (String, &Vec<Times>)| {
        let cells = |time: fn(&Times) -> f64| {
            let [measured, baseline] =
                [runs, &results[0]].map(|runs| runs.iter().map(time).collect::<Vec<_>>());
            let percent: Vec<f64> = added(&measured, &baseline).iter().map(|extra| extra * 100.0).collect();
            [format!("{:.2}", Estimate::mean(&measured)), Estimate::ratio(&percent, &baseline).to_string()]
        };
        [&[name][..], &cells(|run| run.compilation), &cells(|run| run.process_cpu)].concat()
    };
    let headings = ["Contender", "Compilation (s)", "Slow-down (%)", "Process CPU (s)", "Added CPU (%)"];
    table::print(title, &headings, &names.zip(results).map(row).collect::<Vec<_>>());
}

pub fn measure(bench: &Bench) -> Result<()> {
    let folder = TempDir::with_prefix("jvmprof-javac-")?;
    let compile = |&(profiler, interval): &(Profiler, Duration)| {
        Times::of(&profiler.run(bench, interval, jvm(bench, folder.path()))?)
    };
    let mut variants = vec![(Profiler::None, Duration::ZERO)];
    for interval in bench.intervals() {
        variants.extend(Profiler::active(bench).map(|profiler| (profiler, interval)));
    }
    compile(&variants[0])?;
    let results = bench.interleave(DEFAULT_ROUNDS, &variants, compile)?;
    let names = variants.iter().map(|&(profiler, interval)| match profiler {
        Profiler::None => profiler.to_string(),
        _ => format!("{profiler}, {interval:?}"),
    });
    print("javac compiling jdk.compiler", names, &results);
    Ok(())
}
