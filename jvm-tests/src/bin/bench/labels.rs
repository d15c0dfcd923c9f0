//! What a scope of labels costs, with the agent and without.

use anyhow::Result;
use jvm_tests::compile;

use crate::profiler::{DEFAULT_INTERVAL, Profiler};
use crate::statistics::Estimate;
use crate::verdict::{self, Verdict};
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 5;
const TARGET: f64 = 0.02;

pub fn measure(bench: &Bench) -> Result<Verdict> {
    let variants = [("no agent", Profiler::None), ("jvmprof", Profiler::Jvmprof)];
    let results = bench.interleave(DEFAULT_ROUNDS, &variants, |(_, profiler)| {
        let run =
            profiler.run(bench, DEFAULT_INTERVAL, bench.jvm("LabelCost").class_path(compile::api()?))?;
        Ok(run.jvm.reported("picoseconds")? as f64 / 1e3)
    })?;
    let row = |((name, _), nanos): (&(&str, _), &Vec<f64>)| {
        vec![name.to_string(), format!("{:.1}", Estimate::mean(nanos))]
    };
    let rows: Vec<_> = variants.iter().zip(&results).map(row).collect();
    table::print("A scope with two labels (ns)", &["JVM", "Opening and closing"], &rows);
    Ok(verdict::check_target(Estimate::ratio(&results[0], &results[1]), TARGET, "its cost with the agent"))
}
