//! Says which events a file has, and what to do about one that it lacks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jvmprof_model::SampleKind;

/// A name is offered as a correction if it is at least this similar to the one that was typed.
const MIN_SIMILARITY: f64 = 0.6;

/// Lists names with their counts, largest first, or returns `None` if there are none.
pub fn list_counts(counts: &BTreeMap<String, u64>) -> Option<String> {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    let entries: Vec<_> = counts.iter().map(|(name, count)| format!("{name} ({count})")).collect();
    (!entries.is_empty()).then(|| entries.join(", "))
}

/// A sentence on how to get the event that the user probably means by `typed`.
pub fn suggest_event<'a>(typed: &str, present: impl Iterator<Item = &'a String>) -> Option<String> {
    let typed = typed.to_lowercase();
    let (meant, purpose) = match &*typed {
        "leak" | "leaks" | "memleak" | "heap" => ("live", "To find a leak"),
        "mem" | "memory" | "allocation" | "allocations" => ("alloc", "To see allocations"),
        "contention" | "monitor" => ("lock", "To see lock contention"),
        other => (other, "To get them"),
    };
    let similarity = |name: &str| {
        let name = name.to_lowercase();
        let short = name.rsplit('.').next().unwrap_or(&name);
        strsim::normalized_damerau_levenshtein(meant, &name)
            .max(strsim::normalized_damerau_levenshtein(meant, short))
    };
    let nearest = present.max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
    let flag = match SampleKind::named(meant) {
        _ if nearest.is_some_and(|name| name == meant) => return Some(format!("{purpose}, use -e {meant}")),
        Some(SampleKind::Live) => "--live".into(),
        Some(SampleKind::NativeLeak) => "-e nativemem, and without --nofree".into(),
        Some(SampleKind::Trace) => "--trace Class.method".into(),
        Some(kind) => format!("-e {}", kind.name()),
        None => {
            let nearest = nearest.filter(|name| similarity(name) >= MIN_SIMILARITY)?;
            return Some(format!("The nearest name is {nearest}"));
        }
    };
    Some(format!("{purpose}, record with {flag}"))
}
