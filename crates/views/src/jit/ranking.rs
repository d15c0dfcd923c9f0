//! The methods that stand out.

use foldhash::{HashMap, HashSet};

use super::tiers::Tiers;
use super::{Entry, Ranked, SetbackEntry};
use jvmprof_model::jit::{HIGHEST_TIER, SetbackKind, Source, Text};

pub type Ranking = HashMap<Text, Ranked>;

/// Why a method that runs below tier 4 does so. `None` if it has code of that tier by the end.
fn why_stuck(
    history: &[&Entry],
    exclusion: Option<&Text>,
    invalid: &HashSet<u32>,
    source: Option<Source>,
) -> Option<String> {
    let of_highest = || history.iter().filter(|entry| entry.tier == HIGHEST_TIER && !entry.osr);
    if of_highest().any(|entry| entry.code_size.is_some() && !invalid.contains(&entry.id)) {
        return None;
    }
    Some(match (exclusion, of_highest().next_back(), history.last()) {
        (Some(reason), ..) => reason.to_string(),
        (_, Some(last), _) => {
            last.failure.map_or("tier 4 was thrown away".into(), |failure| format!("tier 4: {failure}"))
        }
        (_, _, Some(last)) => format!("last compiled at {}", last.kind()),
        _ if source > Some(Source::Jdk) => "not compiled in this time".into(),
        _ => String::new(),
    })
}

/// The slowest, the largest, the most often compiled, and those stuck below tier 4.
pub fn rank(
    compilations: &[Entry],
    setbacks: &[SetbackEntry],
    tiers: Option<&Tiers>,
    source: Option<Source>,
) -> [Ranking; 4] {
    let mut histories = HashMap::<&Text, Vec<&Entry>>::default();
    compilations.iter().for_each(|entry| histories.entry(entry.method).or_default().push(entry));
    let ranked =
        |method: &Text, amount, detail| (method.clone(), Ranked { method: method.clone(), amount, detail });
    let by_greatest = |amount: fn(&Entry) -> Option<u64>| {
        let greatest =
            histories.values().filter_map(|history| history.iter().max_by_key(|entry| amount(entry)));
        greatest.filter_map(|entry| Some(ranked(entry.method, amount(entry)?, entry.kind()))).collect()
    };
    let most_compiled = histories.iter().filter(|(_, history)| history.len() > 1).map(|(method, history)| {
        let tiers: Vec<_> = history.iter().take(12).map(|entry| entry.tier.to_string()).collect();
        ranked(
            method,
            history.len() as u64,
            format!("tiers {}{}", tiers.join(" "), if history.len() > 12 { " …" } else { "" }),
        )
    });
    let of_kind = |kind| setbacks.iter().filter(move |setback| setback.kind == kind);
    let invalid = of_kind(SetbackKind::Invalidation).filter_map(|setback| setback.id).collect();
    let exclusions: HashMap<_, _> =
        of_kind(SetbackKind::Exclusion).filter_map(|it| it.method.as_ref().zip(it.reason.as_ref())).collect();
    let below =
        tiers.iter().flat_map(|tiers| &tiers.methods).filter(|(_, running)| running.ends_below_highest());
    let stuck = below.filter_map(|(method, running)| {
        let history = histories.get(method).map_or(&[][..], Vec::as_slice);
        Some(ranked(
            method,
            running.below_highest,
            why_stuck(history, exclusions.get(method).copied(), &invalid, source)?,
        ))
    });
    [
        by_greatest(|entry| entry.duration_ns),
        by_greatest(|entry| entry.code_size),
        most_compiled.collect(),
        stuck.collect(),
    ]
}
