//! The events that every kernel knows by number.

use jvmprof_options::Event;

use super::{CACHE, HARDWARE, SOFTWARE, Spec};

const FREQUENT: u64 = 1_000_000;
const RARE: u64 = 1000;

/// With the usual period.
const PLAIN: [(&str, u32, u64, u64); 15] = [
    ("page-faults", SOFTWARE, 2, 1),
    ("context-switches", SOFTWARE, 3, 2),
    ("cpu-migrations", SOFTWARE, 4, 1),
    ("minor-faults", SOFTWARE, 5, 1),
    ("major-faults", SOFTWARE, 6, 1),
    ("cycles", HARDWARE, 0, FREQUENT),
    ("instructions", HARDWARE, 1, FREQUENT),
    ("cache-references", HARDWARE, 2, FREQUENT),
    ("cache-misses", HARDWARE, 3, RARE),
    ("branch-instructions", HARDWARE, 4, FREQUENT),
    ("branch-misses", HARDWARE, 5, RARE),
    ("bus-cycles", HARDWARE, 6, FREQUENT),
    ("stalled-cycles-frontend", HARDWARE, 7, FREQUENT),
    ("stalled-cycles-backend", HARDWARE, 8, FREQUENT),
    ("ref-cycles", HARDWARE, 9, FREQUENT),
];

/// Each is in the order of the kernel's numbers.
const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
const OPERATIONS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

pub(super) fn all() -> impl Iterator<Item = (String, Spec)> {
    let of_caches = (0..).zip(CACHES).flat_map(|(cache, name)| {
        (0..).zip(OPERATIONS.as_flattened()).map(move |(index, operation)| {
            let is_miss = index % 2;
            let period = if is_miss == 1 && cache > 1 { RARE } else { FREQUENT };
            (
                format!("{name}-{operation}"),
                Spec::new(CACHE, cache | (index / 2) << 8 | is_miss << 16, period),
            )
        })
    });
    PLAIN
        .into_iter()
        .map(|(name, kind, config, period)| (name.into(), Spec::new(kind, config, period)))
        .chain(of_caches)
}

pub(super) fn find(name: &str) -> Option<Spec> {
    all().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, spec)| spec)
}

pub(super) fn is_switch(name: &str) -> bool {
    name.eq_ignore_ascii_case("context-switches") || name == "sched:sched_switch"
}

pub(super) fn is_of_scheduler(name: &str) -> bool {
    is_switch(name) || name.eq_ignore_ascii_case("cpu-migrations")
}

pub(super) fn nearest(name: &str) -> String {
    let basic =
        Event::OF_CPU.map(|(name, _)| name).into_iter().chain(["wall", "alloc", "lock"]).map(String::from);
    let name: String = name.chars().take(64).collect();
    let likeness = |known: &String| strsim::normalized_damerau_levenshtein(&name, known);
    basic
        .chain(all().map(|(name, _)| name))
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .unwrap_or_default()
}
