//! The wording of JIT findings, which the text, the JSON and the HTML report share.

use jvmprof_analysis::jit::{Criterion, DeoptEntry, Findings, Note, PART_COUNT, RankDetail};
use jvmprof_model::jit::{DeoptKind, Source};
use jvmprof_model::printable;
use serde::Serialize;

/// A list of a method's tiers ends after this many.
const MAX_LISTED_TIERS: usize = 12;

/// The names of the parts of CPU time, of which the first five are the tiers.
pub const PARTS: [&str; PART_COUNT] = [
    "tier 0, interpreted",
    "tier 1, C1",
    "tier 2, C1 with counters",
    "tier 3, C1 with profiling",
    "tier 4, C2",
    "C1, tier not recorded",
    "Java, tier not recorded",
    "the compilers",
    "native code, GC and kernel",
];

pub fn notes(run: &Findings) -> Vec<String> {
    let text = |note: &Note| {
        match note {
        Note::Source(None) => "The recording has no compilations; record with --jit, or with the agent option jit".into(),
        Note::Source(Some(Source::Agent)) => {
            "Counts, tiers and sizes are exact. Times and queue lengths are sampled at most once a millisecond, so \
             a brief compilation has no duration".into()
        }
        Note::Source(Some(Source::Log)) => "All figures are exact, and times are rounded to milliseconds".into(),
        Note::Source(Some(Source::Jdk)) => {
            "Compilations are exact, but only those since the JDK's recorder started are listed. Queue lengths are sampled".into()
        }
        Note::Source(Some(Source::Printed)) => {
            "Counts and tiers are exact. This log has no durations, code sizes, queues or inlining; for those, run with \
             -XX:+UnlockDiagnosticVMOptions -XX:+LogCompilation".into()
        }
        Note::Caveat(text) => text.to_string(),
        Note::MissingCompilations { seen, counted } => {
            format!("The JVM counted {counted} compilations, but only {seen} were recorded")
        }
        Note::Dropped(count) => format!("{count} JIT events were dropped at the memory limit; raise memlimit, or record to a JFR file"),
    }
    };
    run.notes.iter().map(text).collect()
}

pub fn tier(tier: u8, osr: bool) -> String {
    format!("tier {tier}{}", if osr { ", OSR" } else { "" })
}

pub fn detail(detail: &RankDetail) -> String {
    match *detail {
        RankDetail::Compilation { tier: level, osr } => tier(level, osr),
        RankDetail::Tiers(ref tiers) => {
            let listed: Vec<_> = tiers.iter().take(MAX_LISTED_TIERS).map(u8::to_string).collect();
            format!("tiers {}{}", listed.join(" "), if tiers.len() > MAX_LISTED_TIERS { " …" } else { "" })
        }
        RankDetail::Excluded(ref reason) => reason.to_string(),
        RankDetail::Failed(ref failure) => format!("tier 4 failed: {failure}"),
        RankDetail::Invalidated => "its tier 4 code was invalidated".into(),
        RankDetail::LastCompiled { tier: level, osr } => format!("last compiled at {}", tier(level, osr)),
        RankDetail::NotCompiled => "not compiled during the recording".into(),
        RankDetail::Unknown => String::new(),
    }
}

/// A ranked method as the JSON and the HTML report have it.
#[derive(Serialize)]
pub struct RankedRow {
    method: String,
    amount: u64,
    detail: String,
}

pub fn top(run: &Findings, criterion: Criterion) -> Vec<RankedRow> {
    let rows = run.top(criterion).into_iter();
    rows.map(|ranked| RankedRow {
        method: ranked.method.to_string(),
        amount: ranked.amount,
        detail: detail(&ranked.detail),
    })
    .collect()
}

/// Describes `count` deoptimisations that are like `first`.
pub fn repeated_deopt(first: &DeoptEntry, count: usize, last_ns: u64) -> String {
    // HotSpot logs an exclusion once for each compiler.
    if count == 1 || first.kind == DeoptKind::Exclusion {
        return deopt(first);
    }
    format!("{} ({count} times, the last at {:.3} s)", deopt(first), last_ns as f64 / 1e9)
}

fn deopt(entry: &DeoptEntry) -> String {
    let what = match entry.kind {
        DeoptKind::Invalidation => "invalidated",
        DeoptKind::Deoptimisation => "deoptimised",
        DeoptKind::Exclusion => "not compilable",
    };
    let id = entry.id.map_or(String::new(), |id| format!("#{id} "));
    format!(
        "{id}{what}{}",
        entry.reason.as_ref().map_or(String::new(), |reason| format!(": {}", printable(reason)))
    )
}
