//! Measures the total cost of a sample: the time taken from the sampled thread, plus the CPU time of the
//! profiler's threads.

use std::time::Duration;

use anyhow::Result;

use crate::probe::{MEASURED_TIME, Probe, RoundResult, Variant};
use crate::profiler::Profiler;
use crate::statistics::{Estimate, added};
use crate::verdict::{self, RATIO_HEADING, Verdict};
use crate::{Bench, table, walk_time};

const DEFAULT_ROUNDS: u16 = 8;

const TARGET_DEPTH: u16 = 60;
/// For an interval, the most that a sample may cost above a bare signal, as a share of what async-profiler's does.
const TARGETS: [(Duration, f64); 2] = [(Duration::from_millis(1), 0.6), (Duration::from_millis(10), 0.7)];

pub fn measure(bench: &Bench) -> Result<Vec<Verdict>> {
    let mut verdicts = Vec::new();
    for &depth in &bench.settings.depth {
        let probe = Probe::new(bench, depth)?;
        for interval in bench.intervals() {
            let ratio = compare(bench, &probe, depth, interval)?;
            let target = TARGETS.iter().find(|target| (depth, interval) == (TARGET_DEPTH, target.0));
            verdicts.extend(ratio.zip(target).map(|(ratio, &(_, target))| {
                verdict::check_target(ratio, target, "async-profiler's cost above a bare signal")
            }));
        }
    }
    Ok(verdicts)
}

fn compare(bench: &Bench, probe: &Probe, depth: u16, interval: Duration) -> Result<Option<Estimate>> {
    let mut variants = vec![(Variant::Profiler(Profiler::None), interval), (Variant::BareSignal, interval)];
    variants.extend(Profiler::active(bench).map(|profiler| (Variant::Profiler(profiler), interval)));
    let rounds = bench.rounds(DEFAULT_ROUNDS).map(|_| probe.round(&variants)).collect::<Result<Vec<_>>>()?;
    let results = |index: usize| rounds.iter().map(|round| &round[index]).collect();
    let timed = if bench.intervals().min() == Some(interval) { &walk_time::AGENTS[..] } else { &[] };
    let walks = bench
        .interleave(DEFAULT_ROUNDS, timed, |&agent| walk_time::measure(bench, probe, agent, interval))?;
    let cost = |(index, &(variant, _)): (usize, &(Variant, Duration))| {
        let timed = timed.iter().position(|&agent| variant == Variant::Profiler(agent));
        let walk = timed.map(|index| Estimate::mean(&walks[index]));
        Cost { variant, results: results(index), baseline: results(0), walk }
    };
    let costs = Vec::from_iter(variants.iter().enumerate().skip(1).map(cost));
    Ok(print(&format!("One sample, {depth} frames deep, every {interval:?} (µs)"), &costs))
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
            .map(|(measured, base)| (time(measured) - time(base)) / measured.samples)
            .collect()
    }

    fn total(&self) -> Vec<f64> {
        self.per_sample(|result| result.gaps + result.other_threads)
    }

    /// The cost above a bare signal, as a share of that of `other`.
    fn ratio_above(&self, bare: &Self, other: &Self) -> Estimate {
        Estimate::ratio(&added(&self.total(), &bare.total()), &added(&other.total(), &bare.total()))
    }

    fn row(&self, async_profiler: &Self, bare: Option<&Self>) -> Vec<String> {
        let mean = |value: fn(&RoundResult) -> f64| {
            self.results.iter().copied().map(value).sum::<f64>() / self.results.len() as f64
        };
        let samples = mean(|result| result.samples);
        vec![
            self.variant.to_string(),
            Estimate::mean(&self.per_sample(|result| result.gaps)).to_string(),
            Estimate::mean(&self.per_sample(|result| result.other_threads)).to_string(),
            Estimate::mean(&self.total()).to_string(),
            format!("{:.2}", Estimate::ratio(&self.total(), &async_profiler.total())),
            bare.map_or_else(String::new, |bare| format!("{:.2}", self.ratio_above(bare, async_profiler))),
            self.walk.map_or_else(String::new, |walk| format!("{walk:.2}")),
            format!("{samples:.0}"),
            match self.variant {
                Variant::BareSignal => String::new(),
                _ => format!("{:.0}%", 100.0 * mean(|result| result.complete_stacks) / samples),
            },
            format!("{:.1}%", 100.0 * mean(|result| result.left_out) / MEASURED_TIME.as_micros() as f64),
        ]
    }
}

/// Prints one table, and returns the ratio of jvmprof's cost above a bare signal to async-profiler's.
fn print(title: &str, costs: &[Cost]) -> Option<Estimate> {
    let [ours, async_profiler] = [Profiler::Jvmprof, Profiler::AsyncProfiler].map(|profiler| {
        costs.iter().find(|cost| cost.variant == Variant::Profiler(profiler)).expect("every profiler ran")
    });
    let (sampled, unsampled): (Vec<&Cost>, Vec<&Cost>) =
        costs.iter().partition(|cost| cost.results[0].samples > 0.0);
    let bare = sampled.iter().copied().find(|cost| cost.variant == Variant::BareSignal);
    let rows: Vec<_> = sampled.iter().map(|cost| cost.row(async_profiler, bare)).collect();
    let headings = [
        "Contender",
        "From the thread",
        "Other threads",
        "Whole",
        RATIO_HEADING,
        "The same above a bare signal",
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
    bare.map(|bare| ours.ratio_above(bare, async_profiler))
}
