//! Measures the total cost of a sample: the time taken from the sampled thread, plus the CPU time of the
//! profiler's threads.

use std::time::Duration;

use anyhow::Result;

use crate::probe::{MEASURED_TIME, Probe, RoundResult, Variant};
use crate::profiler::Profiler;
use crate::statistics::Estimate;
use crate::verdict::{self, RATIO_HEADING, Verdict};
use crate::{Bench, table, walk_time};

const DEFAULT_ROUNDS: u16 = 5;

/// The target is for this depth, at the shortest interval measured, where noise matters least.
const TARGET_DEPTH: u16 = 60;
const TARGET: f64 = 0.8;

pub fn measure(bench: &Bench) -> Result<Vec<Verdict>> {
    let mut variants = vec![(Variant::Profiler(Profiler::None), Duration::ZERO)];
    for interval in bench.intervals() {
        variants.push((Variant::BareSignal, interval));
        variants.extend(Profiler::active(bench).map(|profiler| (Variant::Profiler(profiler), interval)));
    }

    let shortest = bench.intervals().min().expect("there is an interval");
    let mut verdicts = Vec::new();
    for &depth in &bench.settings.depth {
        let probe = Probe::new(bench, depth)?;
        let rounds =
            bench.rounds(DEFAULT_ROUNDS).map(|_| probe.round(&variants)).collect::<Result<Vec<_>>>()?;
        let results = |index: usize| rounds.iter().map(|round| &round[index]).collect();
        let walks = bench.interleave(DEFAULT_ROUNDS, &walk_time::AGENTS, |&agent| {
            walk_time::measure(bench, &probe, agent, shortest)
        })?;
        let walk = |(variant, interval)| {
            let index = walk_time::AGENTS.iter().position(|&agent| variant == Variant::Profiler(agent))?;
            (interval == shortest).then(|| Estimate::mean(&walks[index]))
        };
        for interval in bench.intervals() {
            let costs: Vec<Cost> = (0..variants.len())
                .filter(|&index| variants[index].1 == interval)
                .map(|index| Cost {
                    variant: variants[index].0,
                    results: results(index),
                    baseline: results(0),
                    walk: walk(variants[index]),
                })
                .collect();
            let ratio = print(&format!("One sample, {depth} frames deep, every {interval:?} (µs)"), &costs);
            if depth == TARGET_DEPTH && interval == shortest {
                verdicts.push(verdict::check_target(ratio, TARGET, verdict::ASYNC_PROFILER_REFERENCE));
            }
        }
    }
    Ok(verdicts)
}

/// A variant's results at one interval, with the unprofiled results of the same rounds.
struct Cost<'a> {
    variant: Variant,
    results: Vec<&'a RoundResult>,
    baseline: Vec<&'a RoundResult>,
    /// The time of the stack walk alone. Separate runs measure it, only for the two agents and at the
    /// shortest interval.
    walk: Option<Estimate>,
}

impl Cost<'_> {
    fn per_sample(&self, time: fn(&RoundResult) -> f64) -> Vec<f64> {
        self.results
            .iter()
            .zip(&self.baseline)
            .map(|(measured, base)| (time(measured) - time(base)) / measured.samples as f64)
            .collect()
    }

    fn total(&self) -> Vec<f64> {
        self.per_sample(|result| result.gaps + result.other_threads)
    }

    fn row(&self, async_profiler: &Self) -> Vec<String> {
        let mean = |value: fn(&RoundResult) -> f64| {
            self.results.iter().copied().map(value).sum::<f64>() / self.results.len() as f64
        };
        let samples = mean(|result| result.samples as f64);
        vec![
            self.variant.to_string(),
            Estimate::mean(&self.per_sample(|result| result.gaps)).to_string(),
            Estimate::mean(&self.per_sample(|result| result.other_threads)).to_string(),
            Estimate::mean(&self.total()).to_string(),
            format!("{:.2}", Estimate::ratio(&self.total(), &async_profiler.total())),
            self.walk.map_or_else(String::new, |walk| format!("{walk:.2}")),
            format!("{samples:.0}"),
            match self.variant {
                Variant::BareSignal => String::new(),
                _ => format!("{:.0}%", 100.0 * mean(|result| result.complete_stacks as f64) / samples),
            },
            format!("{:.1}%", 100.0 * mean(|result| result.left_out) / MEASURED_TIME.as_micros() as f64),
        ]
    }
}

/// Prints one table, and returns the ratio of jvmprof's cost to async-profiler's.
fn print(title: &str, costs: &[Cost]) -> Estimate {
    let [ours, async_profiler] = [Profiler::Jvmprof, Profiler::AsyncProfiler].map(|profiler| {
        costs.iter().find(|cost| cost.variant == Variant::Profiler(profiler)).expect("every profiler ran")
    });
    let (sampled, unsampled): (Vec<&Cost>, Vec<&Cost>) =
        costs.iter().partition(|cost| cost.results[0].samples > 0);
    let rows: Vec<_> = sampled.iter().map(|cost| cost.row(async_profiler)).collect();
    let headings = [
        "Contender",
        "From the thread",
        "Other threads",
        "Whole",
        RATIO_HEADING,
        "Walk alone",
        "Samples",
        "Whole stacks",
        "Left out",
    ];
    table::print(title, &headings, &rows);
    for cost in unsampled {
        println!("\nNo {}: perf_events are forbidden here.", cost.variant);
    }
    if let Some(baseline) = costs.iter().find(|cost| cost.variant == Variant::Profiler(Profiler::Baseline)) {
        verdict::print_baseline_ratio(Estimate::ratio(&ours.total(), &baseline.total()));
    }
    Estimate::ratio(&ours.total(), &async_profiler.total())
}
