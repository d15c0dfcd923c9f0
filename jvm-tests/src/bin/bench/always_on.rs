//! The CPU time that the recommended always-on options add to each request of a service.

use std::time::Duration;

use anyhow::Result;
use jvm_tests::{Running, compile};

use crate::statistics::{Estimate, added};
use crate::verdict::{self, Verdict};
use crate::{Bench, table};

const DEFAULT_ROUNDS: u16 = 20;
/// `docs/slow.md` recommends these.
pub const OPTIONS: &str = "start,event=ctimer,interval=50ms,wall=200ms,lock=1ms,span=20ms,maxage=10m";
const TARGET_PERCENT: f64 = 2.0;

pub fn measure(bench: &Bench) -> Result<Verdict> {
    let rounds = bench.settings.rounds.unwrap_or(DEFAULT_ROUNDS);
    let options = format!("{OPTIONS},{}", bench.settings.options.as_deref().unwrap_or("quiet"));
    let timeout = Duration::from_secs(120 + 4 * u64::from(rounds));
    let service = || {
        anyhow::Ok(bench.jvm("AlwaysOn").class_path(compile::api()?).arg(rounds.to_string()).timeout(timeout))
    };
    // Both JVMs run at once, so that the host's load is the same for both in each period.
    let (plain, profiled) = (service()?.spawn()?, service()?.agent_exactly(&options).spawn()?);
    let micros = |jvm: Running| {
        let run = jvm.wait()?.successful()?;
        (0..rounds)
            .map(|round| Ok(run.reported(&format!("period{round}"))? as f64 / 1e3))
            .collect::<Result<Vec<_>>>()
    };
    let (without, with) = (micros(plain)?, micros(profiled)?);
    let row = |name: &str, values: &[f64]| vec![name.into(), Estimate::mean(values).to_string()];
    let extra = added(&with, &without);
    let rows = [row("no agent", &without), row("always on", &with), row("added", &extra)];
    table::print("CPU time for each request (µs)", &["Profiling", "Time"], &rows);
    let hundredths = Vec::from_iter(without.iter().map(|micros| micros / 100.0));
    Ok(verdict::check_target(
        Estimate::ratio(&extra, &hundredths),
        TARGET_PERCENT,
        "a hundredth of the time without the agent",
    ))
}
