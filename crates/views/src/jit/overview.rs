//! The findings as text, with a column for each run.

use std::io::{self, Write};

use jvmprof_analysis::jit::{Criterion, Findings, ranked_across};
use jvmprof_model::jit::{Source, without_descriptor};
use jvmprof_model::printable;

use super::phrases::{self, PARTS};
use crate::units::{bytes, percent, time};

const LABEL_WIDTH: usize = 38;
type AmountFormat = fn(f64) -> String;
const RANKINGS: [(Criterion, &str, AmountFormat); 4] = [
    (Criterion::CompileTime, "Slowest to compile", time),
    (Criterion::CodeSize, "Largest code", bytes),
    (Criterion::CompilationCount, "Most often compiled", |count| format!("{count} times")),
    (Criterion::TimeBelowHighestTier, "Stuck below tier 4, by CPU time", time),
];

/// A row's label, and its value in each run that has one.
type Row = (String, Vec<Option<String>>);

fn figures(runs: &[Findings]) -> Vec<(&'static str, Vec<Row>)> {
    let row = |label: &str, value: &dyn Fn(&Findings) -> Option<String>| {
        (label.to_owned(), runs.iter().map(value).collect())
    };
    let counted = |run: &Findings, count: usize| run.source.map(|_| count.to_string());
    let of_tier = |tier: usize| {
        row(PARTS[tier], &|run| {
            let sum = &run.by_tier[tier - 1];
            let (duration, size) = (time(sum.duration_ns as f64), bytes(sum.code_size as f64));
            run.source.map(|source| match source {
                Source::Printed => format!("{:>6} {:>8} {:>9}", sum.count, "-", "-"),
                _ => format!("{:>6} {duration:>8} {size:>9}", sum.count),
            })
        })
    };
    let mut compilations: Vec<_> = (1..=4).map(of_tier).collect();
    let padded = |label, count: &dyn Fn(&Findings) -> Option<String>| {
        row(label, &|run| count(run).map(|count| format!("{count:>6}")))
    };
    compilations.extend([
        padded("OSR, of all tiers", &|run| counted(run, run.osr_count() as usize)),
        padded("failed", &|run| counted(run, run.failed)),
        padded("invalidated", &|run| {
            counted(run, run.invalidations).filter(|_| run.source != Some(Source::Jdk))
        }),
        padded("deoptimisations", &|run| {
            counted(run, run.deoptimisations)
                .filter(|_| matches!(run.source, Some(Source::Jdk | Source::Log)))
        }),
    ]);
    let mut queues = Vec::new();
    for (index, name) in ["C1", "C2"].into_iter().enumerate() {
        queues.push(row(&format!("{name} queue, peak length"), &|run| {
            run.queues[index].peak_length.map(|length| length.to_string())
        }));
        queues.push(row(&format!("{name} queue, mean and longest wait"), &|run| {
            let queue = &run.queues[index];
            Some(format!("{}, {}", time(queue.mean_wait_ns? as f64), time(queue.longest_wait_ns? as f64)))
        }));
    }
    queues.push(row("code cache, peak use", &|run| {
        let free = run.code_cache.min_free?;
        Some(match run.code_cache.peak_used().zip(run.code_cache.capacity) {
            Some((used, capacity)) => format!("{} of {}", bytes(used as f64), bytes(capacity as f64)),
            None => format!("{} free", bytes(free as f64)),
        })
    }));
    let is_shown =
        |&part: &usize| part <= 4 || runs.iter().any(|run| run.cpu().is_some_and(|cpu| cpu[part] > 0));
    let cpu = (0..PARTS.len()).filter(is_shown).map(|part| {
        row(PARTS[part], &|run| {
            let nanos = run.cpu()?[part];
            Some(format!("{:>6} {:>8}", percent(nanos, run.total_cpu_ns()), time(nanos as f64)))
        })
    });
    vec![
        ("Compilations: count, time, code size", compilations),
        ("Compile queues and code cache", queues),
        ("CPU time", cpu.collect()),
    ]
}

fn write_ranking(runs: &[Findings], index: usize, out: &mut impl Write) -> io::Result<()> {
    let (criterion, title, format_amount) = RANKINGS[index];
    let methods = ranked_across(runs, criterion);
    if !methods.is_empty() {
        writeln!(out, "\n{title}")?;
    }
    for (method, each) in methods {
        let amounts: String = each
            .iter()
            .map(|ranked| {
                format!("{:>10}", ranked.map_or("-".into(), |ranked| format_amount(ranked.amount as f64)))
            })
            .collect();
        let mut details: Vec<_> = each
            .iter()
            .flatten()
            .map(|ranked| printable(&phrases::detail(&ranked.detail)))
            .filter(|ranked| !ranked.is_empty())
            .collect();
        details.dedup();
        let details = if details.is_empty() { String::new() } else { format!(" ({})", details.join(" | ")) };
        writeln!(out, "{amounts}  {}{details}", printable(without_descriptor(method)))?;
    }
    Ok(())
}

pub(super) fn write_notes(run: &Findings, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}", printable(run.file))?;
    phrases::notes(run).iter().try_for_each(|note| writeln!(out, "  {}.", printable(note)))
}

pub fn write_findings(runs: &[Findings], out: &mut impl Write) -> io::Result<()> {
    runs.iter().try_for_each(|run| write_notes(run, out))?;
    let line = |label: &str, values: &mut dyn Iterator<Item = String>| {
        format!("{label:0$}{1}", LABEL_WIDTH, values.map(|value| format!("{value:28}  ")).collect::<String>())
    };
    for (title, mut rows) in figures(runs) {
        rows.retain(|(_, values)| values.iter().any(Option::is_some));
        if !rows.is_empty() {
            let mut files = runs.iter().filter(|_| runs.len() > 1).map(|run| printable(run.file));
            writeln!(out, "\n{}", line(title, &mut files).trim_end())?;
        }
        for (label, values) in rows {
            let mut values = values.into_iter().map(|value| value.unwrap_or("-".into()));
            writeln!(out, "{}", line(&format!("  {label}"), &mut values).trim_end())?;
        }
    }
    (0..RANKINGS.len()).try_for_each(|index| write_ranking(runs, index, out))
}
