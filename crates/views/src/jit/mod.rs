//! What the JIT compilers did, and what it cost.

pub(super) mod history;
mod ranking;
mod screen;
pub(super) mod tiers;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use jvmprof_options::Pattern;
use serde::Serialize;

use super::View;
pub use history::write_histories;
use jvmprof_analysis::Profile;
use jvmprof_model::jit::{
    Call, Compilation, Compiler, Jit, Setback, SetbackKind, Source, Text, without_descriptor,
};
use ranking::{Ranking, rank};
pub use screen::write_findings;
use tiers::{PARTS, Tiers};

const TOP: usize = 10;

/// Times are nanoseconds from the start of the recording or the log.
#[derive(Serialize)]
pub struct Findings<'a> {
    pub file: &'a str,
    pub source: Option<Source>,
    /// Which figures are sampled, and what is missing.
    pub notes: Vec<Text>,
    /// Of those that left code, for tiers 1 to 4.
    pub by_tier: [TierSum; 4],
    pub failed: usize,
    pub invalidations: usize,
    pub deoptimisations: usize,
    /// Those of C1 and C2.
    pub queues: [Queue; 2],
    pub code_cache: CodeCache,
    /// CPU time by where it was spent; the first five are tiers 0 to 4. Empty without samples.
    pub cpu: Vec<Part>,
    pub slowest: Vec<Ranked>,
    pub largest: Vec<Ranked>,
    pub most_compiled: Vec<Ranked>,
    pub stuck: Vec<Ranked>,
    /// In the order of their starts.
    pub compilations: Vec<Entry<'a>>,
    pub setbacks: Vec<SetbackEntry>,
    /// Each ranking, whole.
    #[serde(skip)]
    rankings: [Ranking; 4],
    #[serde(skip)]
    pub(super) tiers: Option<Tiers>,
}

#[derive(Default, Serialize)]
pub struct TierSum {
    pub tier: u8,
    pub count: u64,
    pub osr: u64,
    pub duration_ns: u64,
    pub code_size: u64,
}

#[derive(Serialize)]
pub struct Queue {
    pub compiler: &'static str,
    pub peak_length: Option<u32>,
    pub mean_wait_ns: Option<u64>,
    pub longest_wait_ns: Option<u64>,
}

#[derive(Serialize)]
pub struct CodeCache {
    pub least_free: Option<u64>,
    pub capacity: Option<u64>,
}

#[derive(Serialize)]
pub struct Part {
    pub part: &'static str,
    pub ns: u64,
}

#[derive(Clone, Serialize)]
pub struct Ranked {
    pub method: Text,
    /// Nanoseconds, bytes or a count.
    pub amount: u64,
    pub detail: String,
}

#[derive(Serialize)]
pub struct Entry<'a> {
    pub id: u32,
    pub method: &'a Text,
    pub tier: u8,
    pub osr: bool,
    pub start_ns: u64,
    pub duration_ns: Option<u64>,
    pub wait_ns: Option<u64>,
    pub code_size: Option<u64>,
    pub thread: Option<&'a Text>,
    pub failure: Option<&'a Text>,
    pub eliminated_allocations: u32,
    pub eliminated_locks: u32,
    /// Only for chosen methods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<&'a [Call]>,
    #[serde(skip)]
    pub(super) all_calls: &'a [Call],
}

#[derive(Serialize)]
pub struct SetbackEntry {
    pub kind: SetbackKind,
    pub time_ns: u64,
    pub id: Option<u32>,
    pub method: Option<Text>,
    pub reason: Option<Text>,
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn notes(jit: &Jit) -> Vec<Text> {
    let method = match jit.source {
        None => "No compilation is recorded; add the agent's option jit",
        Some(Source::Agent) => {
            "Counts, tiers and sizes are exact. Times and queue lengths are sampled, each millisecond at best, so brief \
             compilations have no duration"
        }
        Some(Source::Log) => "All figures are exact, and times are rounded to milliseconds",
        Some(Source::Jdk) => {
            "Compilations are exact, from the JDK's recorder's start on. Queue lengths are sampled"
        }
    };
    let seen = jit.compilations.iter().filter(|compilation| compilation.code_size.is_some()).count() as u64;
    let unseen = (jit.counted > seen + seen / 50 + 10).then(|| {
        format!("Only {seen} of the {} compilations that the JVM has counted are here", jit.counted)
    });
    let dropped = (jit.dropped > 0)
        .then(|| format!("{} entries were dropped; raise memlimit=, or write JFR", jit.dropped));
    let others = unseen.into_iter().chain(dropped).map(Text::from);
    [method.into()].into_iter().chain(jit.caveats.iter().cloned()).chain(others).collect()
}

/// Each with the method of its compilation. Ids start over in the next JVM, so the latest before it counts.
fn setbacks(jit: &Jit, origin: Duration) -> Vec<SetbackEntry> {
    let by_id: BTreeMap<_, _> = jit.compilations.iter().map(|it| ((it.id, it.start), &it.method)).collect();
    let entry = |Setback { kind, time, id, method, reason }: &Setback| {
        let with_id = |id| {
            let earlier = by_id.range((id, Duration::ZERO)..=(id, *time)).next_back();
            earlier.or_else(|| by_id.range((id, *time)..=(id, Duration::MAX)).next())
        };
        let method = id.and_then(with_id).map(|(_, &method)| method).or(method.as_ref()).cloned();
        SetbackEntry {
            kind: *kind,
            time_ns: nanos(time.saturating_sub(origin)),
            id: *id,
            method,
            reason: reason.clone(),
        }
    };
    let mut entries: Vec<_> = jit.setbacks.iter().map(entry).collect();
    entries.sort_by_key(|entry| entry.time_ns);
    entries
}

/// A pattern matches any part of a name, with `*` for any text.
fn matcher(pattern: &str) -> impl Fn(&str) -> bool + use<> {
    let plain = |text: &str| text.replace("::", ".").replace('/', ".").to_lowercase();
    let pattern = Pattern(format!("*{}*", plain(pattern.trim())));
    // Its descriptor names other classes.
    let has_descriptor = pattern.0.contains('(');
    move |name| pattern.matches(&plain(if has_descriptor { name } else { without_descriptor(name) }))
}

fn top(ranking: &Ranking) -> Vec<Ranked> {
    let mut all: Vec<_> = ranking.values().collect();
    all.sort_by_key(|ranked| (Reverse(ranked.amount), &ranked.method));
    all.into_iter().take(TOP).cloned().collect()
}

impl<'a> Entry<'a> {
    fn of(it: &'a Compilation, origin: Duration, with_calls: bool) -> Self {
        Self {
            id: it.id,
            method: &it.method,
            tier: it.tier,
            osr: it.is_osr,
            start_ns: nanos(it.start.saturating_sub(origin)),
            duration_ns: it.duration.map(nanos),
            wait_ns: it.wait.map(nanos),
            code_size: it.code_size,
            thread: it.thread.as_ref(),
            failure: it.failure.as_ref(),
            eliminated_allocations: it.eliminated_allocations,
            eliminated_locks: it.eliminated_locks,
            calls: with_calls.then_some(&it.calls),
            all_calls: &it.calls,
        }
    }

    fn kind(&self) -> String {
        format!("tier {}{}", self.tier, if self.osr { ", OSR" } else { "" })
    }
}

impl<'a> Findings<'a> {
    /// With a `pattern`, all but the queues and the CPU time is of the methods that match.
    pub fn of(profile: &'a Profile, view: View, file: &'a str, pattern: Option<&str>) -> Self {
        let (jit, origin) = (&profile.jit, profile.timeline.origin());
        let matches = pattern.map(matcher);
        let is_chosen = |name: &str| matches.as_ref().is_none_or(|matches| matches(name));
        let chosen = jit.compilations.iter().filter(|compilation| is_chosen(&compilation.method));
        let mut compilations: Vec<_> = chosen.map(|it| Entry::of(it, origin, pattern.is_some())).collect();
        compilations.sort_by_key(|entry| (entry.start_ns, entry.id));
        let mut setbacks = setbacks(jit, origin);
        setbacks.retain(|setback| is_chosen(setback.method.as_deref().unwrap_or_default()));
        let mut tiers = Tiers::of(profile, view);
        tiers.iter_mut().for_each(|tiers| tiers.methods.retain(|name, _| is_chosen(name)));
        let count = |kind| setbacks.iter().filter(|setback| setback.kind == kind).count();
        let rankings = rank(&compilations, &setbacks, tiers.as_ref(), jit.source);
        let [slowest, largest, most_compiled, stuck] = rankings.each_ref().map(top);
        Self {
            file,
            source: jit.source,
            notes: notes(jit),
            by_tier: [1, 2, 3, 4].map(|tier| TierSum::of(tier, &compilations)),
            failed: compilations.iter().filter(|entry| entry.code_size.is_none()).count(),
            invalidations: count(SetbackKind::Invalidation),
            deoptimisations: count(SetbackKind::Deoptimisation),
            queues: Compiler::ALL.map(|compiler| Queue::of(jit, compiler)),
            code_cache: CodeCache { least_free: jit.least_free, capacity: jit.capacity },
            cpu: tiers
                .iter()
                .flat_map(|tiers| PARTS.into_iter().zip(tiers.total))
                .map(|(part, ns)| Part { part, ns })
                .collect(),
            slowest,
            largest,
            most_compiled,
            stuck,
            compilations,
            setbacks,
            rankings,
            tiers,
        }
    }

    /// Whether it has nothing to tell.
    pub fn is_empty(&self) -> bool {
        self.source.is_none() && self.tiers.is_none()
    }
}

impl TierSum {
    fn of(tier: u8, compilations: &[Entry]) -> Self {
        let own = compilations.iter().filter(|entry| entry.tier == tier && entry.code_size.is_some());
        own.fold(Self { tier, ..Self::default() }, |sum, entry| Self {
            tier,
            count: sum.count + 1,
            osr: sum.osr + u64::from(entry.osr),
            duration_ns: sum.duration_ns.saturating_add(entry.duration_ns.unwrap_or(0)),
            code_size: sum.code_size.saturating_add(entry.code_size.unwrap_or(0)),
        })
    }
}

impl Queue {
    fn of(jit: &Jit, compiler: Compiler) -> Self {
        let own =
            jit.compilations.iter().filter(|compilation| Compiler::of_tier(compilation.tier) == compiler);
        let waits: Vec<_> = own.filter_map(|compilation| compilation.wait.map(nanos)).collect();
        Self {
            compiler: compiler.name(),
            peak_length: jit.queues[compiler as usize].iter().map(|&(_, length)| length).max(),
            mean_wait_ns: waits
                .iter()
                .fold(0, |sum: u64, &wait| sum.saturating_add(wait))
                .checked_div(waits.len() as u64),
            longest_wait_ns: waits.into_iter().max(),
        }
    }
}
