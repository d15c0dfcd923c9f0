//! Prints measurements, and checks them against their targets.

use anyhow::Result;

use crate::profiler::Profiler;
use crate::statistics::{Estimate, added};
use crate::{Bench, table};

pub const ASYNC_PROFILER_REFERENCE: &str = "async-profiler's";
pub const RATIO_HEADING: &str = "Ratio to async-profiler";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Met,
    Inconclusive,
    Missed,
}

/// Prints and returns the verdict on a ratio. It is conclusive only if the whole confidence interval is on
/// one side of the target.
pub fn check_target(ratio: Estimate, target: f64, reference: &str) -> Verdict {
    let (verdict, text) = if ratio.value + ratio.margin <= target {
        (Verdict::Met, "holds")
    } else if ratio.value - ratio.margin > target {
        (Verdict::Missed, "MISSED")
    } else {
        (Verdict::Inconclusive, "unclear, it needs more --rounds")
    };
    println!("\nTarget: at most {target:.2} of {reference}. Measured {ratio:.2}: {text}.");
    verdict
}

pub fn print_baseline_ratio(ratio: Estimate) {
    println!("\nRatio of this build to the baseline build: {ratio:.2}.");
}

/// A benchmark that measures one number in each run, and compares how much each profiler adds to that number.
pub struct Overhead {
    pub title: &'static str,
    pub default_rounds: u16,
    /// The largest overhead that jvmprof may have, as a fraction of async-profiler's.
    pub target: f64,
}

impl Overhead {
    pub fn compare(&self, bench: &Bench, measure: impl FnMut(&Profiler) -> Result<f64>) -> Result<Verdict> {
        let profilers = Profiler::all(bench);
        let results = bench.interleave(self.default_rounds, &profilers, measure)?;
        let total = |profiler: Profiler| &results[profiler as usize];
        let extra = |profiler| added(total(profiler), total(Profiler::None));
        let ratio = |profiler| Estimate::ratio(&extra(profiler), &extra(Profiler::AsyncProfiler));

        let rows = profilers.iter().map(|&profiler| {
            let mut row = vec![profiler.to_string(), Estimate::mean(total(profiler)).to_string()];
            row.extend(match profiler {
                Profiler::None => Default::default(),
                _ => [Estimate::mean(&extra(profiler)).to_string(), format!("{:.2}", ratio(profiler))],
            });
            row
        });
        table::print(self.title, &["Contender", "Total", "Added", RATIO_HEADING], &rows.collect::<Vec<_>>());
        if bench.baseline.is_some() {
            print_baseline_ratio(Estimate::ratio(&extra(Profiler::Jvmprof), &extra(Profiler::Baseline)));
        }
        Ok(check_target(ratio(Profiler::Jvmprof), self.target, ASYNC_PROFILER_REFERENCE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_needs_the_whole_interval_on_one_side() {
        let verdicts = [0.3, 0.45, 0.55, 0.7]
            .map(|value| check_target(Estimate { value, margin: 0.1 }, 0.5, "the rival"));
        assert_eq!(verdicts, [Verdict::Met, Verdict::Inconclusive, Verdict::Inconclusive, Verdict::Missed]);
    }
}
