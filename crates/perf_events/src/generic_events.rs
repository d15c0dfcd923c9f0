//! The kernel's generic software, hardware and cache events.

use jvmprof_options::Event;
use perf_event_open_sys::bindings::*;

use crate::parsed_event::{ParsedEvent, is_context_switch};

const FREQUENT_PERIOD: u64 = 1_000_000;
const RARE_PERIOD: u64 = 1000;

/// The name, type, config and default period of each event that is not about a cache.
const PLAIN: [(&str, u32, u32, u64); 15] = [
    ("page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1),
    ("context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 2),
    ("cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, 1),
    ("minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, 1),
    ("major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1),
    ("cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, FREQUENT_PERIOD),
    ("instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, FREQUENT_PERIOD),
    ("cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, FREQUENT_PERIOD),
    ("cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, RARE_PERIOD),
    ("branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, FREQUENT_PERIOD),
    ("branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, RARE_PERIOD),
    ("bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, FREQUENT_PERIOD),
    ("stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, FREQUENT_PERIOD),
    ("stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, FREQUENT_PERIOD),
    ("ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, FREQUENT_PERIOD),
];

const CACHES: [(&str, u32); 7] = [
    ("L1-dcache", PERF_COUNT_HW_CACHE_L1D),
    ("L1-icache", PERF_COUNT_HW_CACHE_L1I),
    ("LLC", PERF_COUNT_HW_CACHE_LL),
    ("dTLB", PERF_COUNT_HW_CACHE_DTLB),
    ("iTLB", PERF_COUNT_HW_CACHE_ITLB),
    ("branch", PERF_COUNT_HW_CACHE_BPU),
    ("node", PERF_COUNT_HW_CACHE_NODE),
];
const OPERATIONS: [(&str, u32, u32); 6] = [
    ("loads", PERF_COUNT_HW_CACHE_OP_READ, PERF_COUNT_HW_CACHE_RESULT_ACCESS),
    ("load-misses", PERF_COUNT_HW_CACHE_OP_READ, PERF_COUNT_HW_CACHE_RESULT_MISS),
    ("stores", PERF_COUNT_HW_CACHE_OP_WRITE, PERF_COUNT_HW_CACHE_RESULT_ACCESS),
    ("store-misses", PERF_COUNT_HW_CACHE_OP_WRITE, PERF_COUNT_HW_CACHE_RESULT_MISS),
    ("prefetches", PERF_COUNT_HW_CACHE_OP_PREFETCH, PERF_COUNT_HW_CACHE_RESULT_ACCESS),
    ("prefetch-misses", PERF_COUNT_HW_CACHE_OP_PREFETCH, PERF_COUNT_HW_CACHE_RESULT_MISS),
];

pub fn all() -> impl Iterator<Item = (String, ParsedEvent)> {
    let cache_events = CACHES.into_iter().flat_map(|(cache_name, cache)| {
        OPERATIONS.map(|(operation_name, operation, result)| {
            let is_rare = result == PERF_COUNT_HW_CACHE_RESULT_MISS && !cache_name.starts_with("L1");
            let config = cache | operation << 8 | result << 16;
            let spec = ParsedEvent::new(
                PERF_TYPE_HW_CACHE,
                config.into(),
                if is_rare { RARE_PERIOD } else { FREQUENT_PERIOD },
            );
            (format!("{cache_name}-{operation_name}"), spec)
        })
    });
    PLAIN
        .into_iter()
        .map(|(name, kind, config, period)| (name.into(), ParsedEvent::new(kind, config.into(), period)))
        .chain(cache_events)
}

pub fn find(name: &str) -> Option<ParsedEvent> {
    all().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, spec)| spec)
}

pub fn is_scheduler_event(name: &str) -> bool {
    is_context_switch(name) || name.eq_ignore_ascii_case("cpu-migrations")
}

/// Says what to use in place of an unknown event: the option for what it may mean, or else the most similar event.
pub fn suggestion(name: &str) -> String {
    let advice = match name.to_lowercase().as_str() {
        "leak" | "leaks" | "live" | "heap" | "retained" => {
            "to find a memory leak, use -e alloc --live (event=alloc,live)"
        }
        "mem" | "memory" | "allocation" | "allocations" | "gc" => {
            "to see what allocates memory, use the event alloc"
        }
        "contention" | "monitor" | "monitors" | "mutex" | "park" => {
            "to see waits for locks, use the event lock"
        }
        "io" | "latency" | "offcpu" | "off-cpu" | "wait" | "waits" | "wallclock" | "wall-clock" => {
            "to see where threads wait, use the event wall"
        }
        "jit" | "compilation" | "deopt" => "to record the JIT compilers, use --jit (the option jit)",
        _ => return format!("the nearest is {}, and jvmprof list shows them all", nearest(name)),
    };
    advice.into()
}

fn nearest(name: &str) -> String {
    let basic =
        Event::OF_CPU.map(|(name, _)| name).into_iter().chain(["wall", "alloc", "lock"]).map(String::from);
    let name: String = name.chars().take(64).collect();
    let similarity = |known: &String| strsim::normalized_damerau_levenshtein(&name, known);
    basic
        .chain(all().map(|(name, _)| name))
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
        .unwrap_or_default()
}
