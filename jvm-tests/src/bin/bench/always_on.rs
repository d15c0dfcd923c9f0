//! The CPU time that the recommended always-on options add to each request of a service.

use std::time::Duration;

use anyhow::Result;
use jvm_tests::compile;

use crate::statistics::{Estimate, added};
use crate::verdict::{self, Verdict};
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 30;
/// `docs/slow.md` recommends these.
const OPTIONS: &str = "event=cpu,interval=20ms,wall=50ms,lock=1ms,span=10ms,maxage=10m";
const TARGET_PERCENT: f64 = 2.0;

pub fn measure(bench: &Bench) -> Result<Verdict> {
    let rounds = bench.settings.rounds.unwrap_or(DEFAULT_ROUNDS);
    let options = format!("{OPTIONS},{}", bench.settings.options.as_deref().unwrap_or("quiet"));
    let jvm = bench.jvm("AlwaysOn").class_path(compile::api()?).agent_exactly("");
    let run = jvm
        .args([options, rounds.to_string()])
        .timeout(Duration::from_secs(60 + 10 * u64::from(rounds)))
        .run()?;
    let micros = |name| {
        (0..rounds)
            .map(|round| Ok(run.reported(&format!("{name}{round}"))? as f64 / 1e3))
            .collect::<Result<Vec<_>>>()
    };
    let (without, with) = (micros("without")?, micros("with")?);
    let row = |name: &str, values: &[f64]| vec![name.into(), Estimate::mean(values).to_string()];
    let extra = added(&with, &without);
    let rows = [row("no run", &without), row("always on", &with), row("added", &extra)];
    table::print("CPU time for each request (µs)", &["Profiling", "Time"], &rows);
    let hundredths = Vec::from_iter(without.iter().map(|micros| micros / 100.0));
    Ok(verdict::check_target(
        Estimate::ratio(&extra, &hundredths),
        TARGET_PERCENT,
        "a hundredth of the time without a run",
    ))
}
