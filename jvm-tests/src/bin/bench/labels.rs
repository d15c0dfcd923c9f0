//! What a scope of labels and a span cost, with the agent and without.

use anyhow::Result;
use jvm_tests::compile;

use crate::profiler::{DEFAULT_INTERVAL, Profiler};
use crate::statistics::Estimate;
use crate::verdict::{self, Verdict};
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 5;
const SCOPES: [(&str, &str); 2] = [("labels", "A scope with two labels"), ("span", "A span with a trace id")];
const TARGET_WITHOUT_AGENT: f64 = 0.02;
const TARGET_NANOS: f64 = 100.0;

pub fn measure(bench: &Bench) -> Result<Vec<Verdict>> {
    let variants = [("no agent", Profiler::None), ("jvmprof", Profiler::Jvmprof)];
    let results = bench.interleave(DEFAULT_ROUNDS, &variants, |(_, profiler)| {
        // A small young generation keeps the first touches of new pages out of the figure.
        let run = profiler.run(
            bench,
            DEFAULT_INTERVAL,
            bench.jvm("LabelCost").flag("-Xmn16m").class_path(compile::api()?),
        )?;
        SCOPES.iter().map(|(name, _)| Ok(run.jvm.reported(name)? as f64 / 1e3)).collect::<Result<Vec<_>>>()
    })?;
    let mut verdicts = Vec::new();
    for (index, (_, title)) in SCOPES.iter().enumerate() {
        let [without, with] =
            [0, 1].map(|variant| Vec::from_iter(results[variant].iter().map(|run| run[index])));
        let row = |name: &str, nanos: &[f64]| vec![name.into(), format!("{:.1}", Estimate::mean(nanos))];
        let rows = [row(variants[0].0, &without), row(variants[1].0, &with)];
        table::print(&format!("{title} (ns)"), &["JVM", "Opening and closing"], &rows);
        verdicts.push(verdict::check_target(
            Estimate::ratio(&without, &with),
            TARGET_WITHOUT_AGENT,
            "its cost with the agent",
        ));
        let budget = vec![TARGET_NANOS; with.len()];
        verdicts.push(verdict::check_target(Estimate::ratio(&with, &budget), 1.0, "100 ns"));
    }
    Ok(verdicts)
}
