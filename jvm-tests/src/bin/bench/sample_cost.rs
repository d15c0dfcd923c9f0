//! The whole cost of a sample: time taken from the sampled thread, plus the CPU of the profiler's threads.

use std::time::Duration;

use anyhow::Result;

use crate::contender::Contender;
use crate::probe::{Entrant, Probe, WINDOW, Window};
use crate::report::{self, RATIO_HEADING, Verdict};
use crate::statistics::Estimate;
use crate::{Bench, table, walk_time};

const DEFAULT_ROUNDS: u16 = 5;

/// The target is for this depth, at the shortest interval measured, where noise matters least.
const TARGET_DEPTH: u16 = 60;
const TARGET: f64 = 0.8;

pub fn measure(bench: &Bench) -> Result<Vec<Verdict>> {
    let mut entrants = vec![(Entrant::Contender(Contender::NoProfiler), Duration::ZERO)];
    for interval in bench.intervals() {
        entrants.push((Entrant::BareSignal, interval));
        entrants.extend(Contender::PROFILERS.map(|contender| (Entrant::Contender(contender), interval)));
    }

    let shortest = bench.intervals().min().expect("there is an interval");
    let mut verdicts = Vec::new();
    for &depth in &bench.settings.depth {
        let probe = Probe::new(bench, depth)?;
        let rounds =
            bench.rounds(DEFAULT_ROUNDS).map(|_| probe.round(&entrants)).collect::<Result<Vec<_>>>()?;
        let windows = |index: usize| rounds.iter().map(|round| &round[index]).collect();
        let walks = bench.alternate(DEFAULT_ROUNDS, &walk_time::AGENTS, |&agent| {
            walk_time::measure(bench, &probe, agent, shortest)
        })?;
        let walk = |(entrant, interval)| {
            let index = walk_time::AGENTS.iter().position(|&agent| entrant == Entrant::Contender(agent))?;
            (interval == shortest).then(|| Estimate::mean(&walks[index]))
        };
        for interval in bench.intervals() {
            let costs: Vec<Cost> = (0..entrants.len())
                .filter(|&index| entrants[index].1 == interval)
                .map(|index| Cost {
                    entrant: entrants[index].0,
                    windows: windows(index),
                    baseline: windows(0),
                    walk: walk(entrants[index]),
                })
                .collect();
            let ratio = print(&format!("One sample, {depth} frames deep, every {interval:?} (µs)"), &costs);
            if depth == TARGET_DEPTH && interval == shortest {
                verdicts.push(report::judge(ratio, TARGET, report::PEERS));
            }
        }
    }
    Ok(verdicts)
}

/// An entrant's rounds at one interval, beside those without a profiler.
struct Cost<'a> {
    entrant: Entrant,
    windows: Vec<&'a Window>,
    baseline: Vec<&'a Window>,
    /// From runs of their own, for the agents at the shortest interval.
    walk: Option<Estimate>,
}

impl Cost<'_> {
    fn per_sample(&self, time: fn(&Window) -> f64) -> Vec<f64> {
        self.windows
            .iter()
            .zip(&self.baseline)
            .map(|(own, base)| (time(own) - time(base)) / own.samples as f64)
            .collect()
    }

    fn whole(&self) -> Vec<f64> {
        self.per_sample(|window| window.gaps + window.other_threads)
    }

    fn row(&self, peer: &Self) -> Vec<String> {
        let mean = |value: fn(&Window) -> f64| {
            self.windows.iter().copied().map(value).sum::<f64>() / self.windows.len() as f64
        };
        let samples = mean(|window| window.samples as f64);
        vec![
            self.entrant.to_string(),
            Estimate::mean(&self.per_sample(|window| window.gaps)).to_string(),
            Estimate::mean(&self.per_sample(|window| window.other_threads)).to_string(),
            Estimate::mean(&self.whole()).to_string(),
            format!("{:.2}", Estimate::ratio(&self.whole(), &peer.whole())),
            self.walk.map_or_else(String::new, |walk| format!("{walk:.2}")),
            format!("{samples:.0}"),
            match self.entrant {
                Entrant::BareSignal => String::new(),
                _ => format!("{:.0}%", 100.0 * mean(|window| window.whole_stacks as f64) / samples),
            },
            format!("{:.1}%", 100.0 * mean(|window| window.left_out) / WINDOW.as_micros() as f64),
        ]
    }
}

/// Prints one table, and returns jvmprof's ratio to the peer.
fn print(title: &str, costs: &[Cost]) -> Estimate {
    let [ours, peer] = [Contender::Jvmprof, Contender::Peer].map(|contender| {
        costs.iter().find(|cost| cost.entrant == Entrant::Contender(contender)).expect("every profiler ran")
    });
    let (sampled, silent): (Vec<&Cost>, Vec<&Cost>) =
        costs.iter().partition(|cost| cost.windows[0].samples > 0);
    let rows: Vec<_> = sampled.iter().map(|cost| cost.row(peer)).collect();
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
    for cost in silent {
        println!("\nNo {}: perf_events are forbidden here.", cost.entrant);
    }
    Estimate::ratio(&ours.whole(), &peer.whole())
}
