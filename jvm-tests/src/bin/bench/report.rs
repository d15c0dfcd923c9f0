//! Prints figures, and judges them against their targets.

use anyhow::Result;

use crate::contender::Contender;
use crate::statistics::{Estimate, added};
use crate::{Bench, table};

pub const PEERS: &str = "async-profiler's";
pub const RATIO_HEADING: &str = "Ratio to async-profiler";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Holds,
    Unclear,
    Missed,
}

/// Prints whether the whole interval of jvmprof's ratio to a rival is on one side of the target.
pub fn judge(ratio: Estimate, target: f64, rival: &str) -> Verdict {
    let (verdict, words) = if ratio.value + ratio.margin <= target {
        (Verdict::Holds, "holds")
    } else if ratio.value - ratio.margin > target {
        (Verdict::Missed, "MISSED")
    } else {
        (Verdict::Unclear, "unclear, it needs more --rounds")
    };
    println!("\nTarget: at most {target:.2} of {rival}. Measured {ratio:.2}: {words}.");
    verdict
}

/// A figure that is one number a run, of which each profiler adds some.
pub struct AddedAmount {
    pub title: &'static str,
    pub default_rounds: u16,
    /// The most that jvmprof may add, as a share of what the peer adds.
    pub target: f64,
}

impl AddedAmount {
    pub fn compare(&self, bench: &Bench, measure: impl FnMut(&Contender) -> Result<f64>) -> Result<Verdict> {
        let results = bench.alternate(self.default_rounds, &Contender::ALL, measure)?;
        let total = |contender: Contender| &results[contender as usize];
        let extra = |contender| added(total(contender), total(Contender::NoProfiler));
        let ratio = |contender| Estimate::ratio(&extra(contender), &extra(Contender::Peer));

        let rows = Contender::ALL.map(|contender| {
            let mut row = vec![contender.to_string(), Estimate::mean(total(contender)).to_string()];
            row.extend(match contender {
                Contender::NoProfiler => Default::default(),
                _ => [Estimate::mean(&extra(contender)).to_string(), format!("{:.2}", ratio(contender))],
            });
            row
        });
        table::print(self.title, &["Contender", "Total", "Added", RATIO_HEADING], &rows);
        Ok(judge(ratio(Contender::Jvmprof), self.target, PEERS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_needs_the_whole_interval_on_one_side() {
        let verdicts =
            [0.3, 0.45, 0.55, 0.7].map(|value| judge(Estimate { value, margin: 0.1 }, 0.5, "the rival"));
        assert_eq!(verdicts, [Verdict::Holds, Verdict::Unclear, Verdict::Unclear, Verdict::Missed]);
    }
}
