//! What a scope of labels costs, with the agent and without.

use anyhow::Result;
use jvm_tests::compile;

use crate::contender::{Contender, DEFAULT_INTERVAL};
use crate::report::{self, Verdict};
use crate::statistics::Estimate;
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 5;
const TARGET: f64 = 0.02;

pub fn measure(bench: &Bench) -> Result<Verdict> {
    let entrants = [("no agent", Contender::NoProfiler), ("jvmprof", Contender::Jvmprof)];
    let results = bench.alternate(DEFAULT_ROUNDS, &entrants, |(_, contender)| {
        let run =
            contender.run(bench, DEFAULT_INTERVAL, bench.jvm("LabelCost").class_path(compile::api()?))?;
        Ok(run.jvm.reported("picoseconds")? as f64 / 1e3)
    })?;
    let row = |((name, _), nanos): (&(&str, _), &Vec<f64>)| {
        vec![name.to_string(), format!("{:.1}", Estimate::mean(nanos))]
    };
    let rows: Vec<_> = entrants.iter().zip(&results).map(row).collect();
    table::print("A scope with two labels (ns)", &["JVM", "Opening and closing"], &rows);
    Ok(report::judge(Estimate::ratio(&results[0], &results[1]), TARGET, "its cost with the agent"))
}
