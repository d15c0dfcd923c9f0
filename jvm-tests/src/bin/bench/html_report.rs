//! Compares the HTML report of javac with jfrconv's flame graph: their size, and the time to open and to
//! zoom.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use jvm_tests::launcher::{Program, jvmprof};
use jvm_tests::paths;

use crate::profiler::RECORDING;
use crate::reading::{jfrconv, record_javac};
use crate::statistics::Estimate;
use crate::verdict::{Verdict, check_target};
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 8;
/// The targets are for a profile of this many samples. The interval is chosen to give about as many on any
/// machine.
const SAMPLES: u64 = 60_000;

fn samples_in(recording: &Path) -> Result<u64> {
    jvmprof("summary --json").arg(recording).run()?.json()?["events"][0]["samples"]
        .as_u64()
        .context("no samples")
}

pub fn measure(bench: &Bench) -> Result<Vec<Verdict>> {
    let trial = record_javac(bench, "1ms", "1")?;
    let interval = samples_in(&trial.path(RECORDING))? * 1000 / SAMPLES;
    let run = record_javac(bench, &format!("{interval}us"), "1")?;
    let (recording, pages) =
        (run.path(RECORDING), ["jvmprof", "jfrconv"].map(|name| (name, run.path(&format!("{name}.html")))));
    for (converter, (_, page)) in [jvmprof("convert"), jfrconv(bench)?].into_iter().zip(&pages) {
        converter.arg(&recording).arg(page).run()?;
    }
    let results = bench.interleave(DEFAULT_ROUNDS, &pages, |(_, page)| {
        let printed =
            Program::new("node").arg(paths::workspace().join("report/test/bench.js")).arg(page).run()?.stdout;
        let (load_time, zoom) = printed.trim().split_once(' ').context("no times")?;
        Ok([load_time.parse::<f64>()? / 1e3, zoom.parse::<f64>()? / 1e3])
    })?;
    let mean = |variant: usize, column: usize| {
        Estimate::mean(&results[variant].iter().map(|times| times[column]).collect::<Vec<_>>())
    };
    let sizes = [fs::metadata(&pages[0].1)?, fs::metadata(&pages[1].1)?].map(|page| page.len() as f64 / 1e6);
    let row = |variant: usize| {
        let zoom = if variant == 0 { format!("{:.3}", mean(0, 1)) } else { String::new() };
        vec![
            pages[variant].0.into(),
            format!("{:.2}", sizes[variant]),
            format!("{:.2}", mean(variant, 0)),
            zoom,
        ]
    };
    let samples = samples_in(&recording)?;
    table::print(
        &format!("The page of {samples} samples"),
        &["Converter", "Size (MB)", "Opening (s)", "Slowest zoom (s)"],
        &[0, 1].map(row),
    );
    Ok(vec![
        check_target(Estimate { value: sizes[0] / sizes[1], margin: 0.0 }, 1.0, "jfrconv's size"),
        check_target(mean(0, 0), 1.0, "a second to open"),
        check_target(mean(0, 1), 0.1, "a second to zoom"),
    ])
}
