//! Corrects the agent's late times by the order in which a method's compilations must have happened.
//!
//! The agent notices a brief compilation, and any invalidation, only at its next scan of the code cache. But a method
//! has one entry point, and is compiled one task at a time in the order of the ids. Its code is invalid by the time
//! that code of another tier is installed, and before it is compiled again at the same tier or after tier 4. None of
//! this holds for OSR code, of which a method has one piece for each loop.

use std::time::Duration;

use foldhash::HashMap;
use jvmprof_model::jit::{Compilation, HIGHEST_TIER, Source};

use crate::profile::JitLog;

/// A compilation that was seen this much later than one with a higher id is from another JVM.
const MAX_LAG: Duration = Duration::from_secs(1);

struct Bounds {
    start: Duration,
    invalid_by: Duration,
}

/// The bounds of each compilation that has a successor, by its id and its recorded start.
pub(super) struct Succession(HashMap<(u32, Duration), Bounds>);

impl Succession {
    pub fn of(jit: &JitLog) -> Self {
        let is_entry_point =
            |it: &&Compilation| jit.source == Some(Source::Agent) && !it.is_osr && it.code_size.is_some();
        let mut installed: Vec<_> = jit.compilations.iter().filter(is_entry_point).collect();
        installed.sort_by_key(|it| (&it.method, it.id));
        let mut succession = Self(HashMap::default());
        for (old, new) in installed.windows(2).rev().map(|pair| (pair[0], pair[1])) {
            if old.method == new.method && old.id < new.id && old.start.saturating_sub(new.start) < MAX_LAG {
                let (next_start, is_recompilation) =
                    (succession.start(new), old.tier == HIGHEST_TIER || old.tier == new.tier);
                let invalid_by =
                    next_start.saturating_add(new.duration.filter(|_| !is_recompilation).unwrap_or_default());
                succession
                    .0
                    .insert((old.id, old.start), Bounds { start: old.start.min(next_start), invalid_by });
            }
        }
        succession
    }

    pub fn start(&self, compilation: &Compilation) -> Duration {
        self.0.get(&(compilation.id, compilation.start)).map_or(compilation.start, |bounds| bounds.start)
    }

    /// The best estimate of when a compilation was invalidated, given when that was `noticed`.
    pub fn invalidation_time(&self, compilation: &Compilation, noticed: Duration) -> Duration {
        self.0
            .get(&(compilation.id, compilation.start))
            .map_or(noticed, |bounds| bounds.invalid_by.min(noticed))
    }
}
