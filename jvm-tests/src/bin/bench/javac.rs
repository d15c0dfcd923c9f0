//! Slow-down of javac compiling `jdk.compiler`.

use std::time::Duration;

use anyhow::Result;
use tempfile::TempDir;

use crate::contender::Contender;
use crate::statistics::{Estimate, added};
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 15;

/// In seconds.
struct Times {
    compilation: f64,
    process_cpu: f64,
}

pub fn measure(bench: &Bench) -> Result<()> {
    let folder = TempDir::with_prefix("jvmprof-javac-")?;
    let compile = |&(contender, interval): &(Contender, Duration)| {
        let jvm = bench.jvm("CompileJavac").flags(["-Xms1g", "-Xmx1g"]).arg(folder.path()).arg("1");
        let run = contender.run(bench, interval, jvm)?;
        let compilation = run.jvm.reported("compiled")? as f64 / 1e9;
        Ok(Times { compilation, process_cpu: run.cpu_time.as_secs_f64() })
    };
    let mut entrants = vec![(Contender::NoProfiler, Duration::ZERO)];
    for interval in bench.intervals() {
        entrants.extend(Contender::PROFILERS.map(|contender| (contender, interval)));
    }
    // Unpacks the sources.
    compile(&entrants[0])?;
    let results = bench.alternate(DEFAULT_ROUNDS, &entrants, compile)?;

    let mut rows = Vec::new();
    for (&(contender, interval), runs) in entrants.iter().zip(&results) {
        let cells = |time: fn(&Times) -> f64| {
            let [own, baseline] = [runs, &results[0]].map(|runs| runs.iter().map(time).collect::<Vec<_>>());
            let percent: Vec<f64> = added(&own, &baseline).iter().map(|extra| extra * 100.0).collect();
            [format!("{:.2}", Estimate::mean(&own)), Estimate::ratio(&percent, &baseline).to_string()]
        };
        let name = match contender {
            Contender::NoProfiler => contender.to_string(),
            _ => format!("{contender}, {interval:?}"),
        };
        rows.push([&[name][..], &cells(|run| run.compilation), &cells(|run| run.process_cpu)].concat());
    }
    let headings = ["Contender", "Compilation (s)", "Slow-down (%)", "Process CPU (s)", "Added CPU (%)"];
    table::print("javac compiling jdk.compiler", &headings, &rows);
    Ok(())
}
