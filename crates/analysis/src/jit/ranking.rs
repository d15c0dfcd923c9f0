//! Ranks methods by their compilations and by their time below tier 4.

use foldhash::{HashMap, HashSet};
use jvmprof_model::jit::{DeoptKind, HIGHEST_TIER, Source, Text};

use super::entries::{CompilationEntry, DeoptEntry};
use super::tiers::Tiers;
use crate::profile::JitLog;

/// What methods are ranked by.
#[derive(Clone, Copy)]
pub enum Criterion {
    /// The nanoseconds of the method's longest compilation.
    CompileTime,
    /// The bytes of the method's largest code.
    CodeSize,
    CompilationCount,
    /// The CPU nanoseconds of a method that still runs below tier 4 at the end.
    TimeBelowHighestTier,
}

/// What explains a method's place in a ranking.
pub enum RankDetail {
    /// The compilation that was the slowest or the largest.
    Compilation {
        tier: u8,
        osr: bool,
    },
    /// The tier of each of the method's compilations.
    Tiers(Vec<u8>),
    /// The JVM refuses to compile the method, for this reason.
    Excluded(Text),
    /// The method's last tier 4 compilation failed, for this reason.
    Failed(Text),
    /// The method's tier 4 code was invalidated.
    Invalidated,
    /// The method never reached tier 4, and this was its last compilation.
    LastCompiled {
        tier: u8,
        osr: bool,
    },
    NotCompiled,
    /// The source may have missed the method's compilations.
    Unknown,
}

pub struct Ranked {
    pub method: Text,
    /// The value of the [`Criterion`].
    pub amount: u64,
    pub detail: RankDetail,
}

pub type Ranking = HashMap<Text, Ranked>;

/// Explains why a method runs below tier 4. Returns `None` if it has valid tier 4 code at the end.
fn why_stuck(
    history: &[&CompilationEntry],
    exclusion: Option<&Text>,
    invalidated: &HashSet<u32>,
    source: Option<Source>,
) -> Option<RankDetail> {
    let tier_4_compilations = || history.iter().filter(|entry| entry.tier == HIGHEST_TIER && !entry.osr);
    if tier_4_compilations().any(|entry| entry.code_size.is_some() && !invalidated.contains(&entry.id)) {
        return None;
    }
    Some(match (exclusion, tier_4_compilations().next_back(), history.last()) {
        (Some(reason), ..) => RankDetail::Excluded(reason.clone()),
        (_, Some(last), _) => last.failure.cloned().map_or(RankDetail::Invalidated, RankDetail::Failed),
        (_, _, Some(last)) => RankDetail::LastCompiled { tier: last.tier, osr: last.osr },
        _ if source > Some(Source::Jdk) => RankDetail::NotCompiled,
        _ => RankDetail::Unknown,
    })
}

/// Returns one ranking for each [`Criterion`], in the order of its variants.
pub fn rank(
    compilations: &[CompilationEntry],
    deopts: &[DeoptEntry],
    tiers: Option<&Tiers>,
    jit: &JitLog,
) -> [Ranking; 4] {
    let mut histories = HashMap::<&Text, Vec<&CompilationEntry>>::default();
    compilations.iter().for_each(|entry| histories.entry(entry.method).or_default().push(entry));
    let ranked =
        |method: &Text, amount, detail| (method.clone(), Ranked { method: method.clone(), amount, detail });
    let by_greatest = |amount: fn(&CompilationEntry) -> Option<u64>| {
        let greatest =
            histories.values().filter_map(|history| history.iter().max_by_key(|entry| amount(entry)));
        greatest
            .filter_map(|entry| {
                Some(ranked(
                    entry.method,
                    amount(entry)?,
                    RankDetail::Compilation { tier: entry.tier, osr: entry.osr },
                ))
            })
            .collect()
    };
    let most_compiled = histories.iter().filter(|(_, history)| history.len() > 1).map(|(method, history)| {
        ranked(
            method,
            history.len() as u64,
            RankDetail::Tiers(history.iter().map(|entry| entry.tier).collect()),
        )
    });
    let of_kind = |kind| deopts.iter().filter(move |deopt| deopt.kind == kind);
    let invalidated = of_kind(DeoptKind::Invalidation).filter_map(|deopt| deopt.id).collect();
    let exclusions: HashMap<_, _> =
        of_kind(DeoptKind::Exclusion).filter_map(|it| it.method.as_ref().zip(it.reason.as_ref())).collect();
    let below = tiers.iter().flat_map(|tiers| &tiers.methods).filter(|(_, usage)| usage.ends_below_highest());
    // Under `-XX:TieredStopAtLevel=1` every method stays at tier 1, trivial or not.
    let has_higher_tiers = jit.compilations.iter().any(|compilation| compilation.tier > 1)
        || tiers.is_some_and(|tiers| tiers.total[2..=4].iter().any(|&nanos| nanos > 0));
    let stuck = below.filter_map(|(method, usage)| {
        let history = histories.get(method).map_or(&[][..], Vec::as_slice);
        let detail = why_stuck(history, exclusions.get(method).copied(), &invalidated, jit.source)?;
        // HotSpot leaves a trivial method at tier 1 for good, because C2 would not make better code of it.
        let is_trivial = match detail {
            RankDetail::LastCompiled { tier, .. } => tier == 1,
            RankDetail::NotCompiled | RankDetail::Unknown => usage.ends_at_tier_1(),
            _ => false,
        };
        (!(is_trivial && has_higher_tiers)).then(|| ranked(method, usage.below_highest, detail))
    });
    [
        by_greatest(|entry| entry.duration_ns),
        by_greatest(|entry| entry.code_size.filter(|&size| size > 0)),
        most_compiled.collect(),
        stuck.collect(),
    ]
}
