//! What limits the accuracy or the completeness of a run's figures.

use jvmprof_model::jit::{Source, Text};

use crate::profile::JitLog;

pub enum Note {
    /// Where the JIT events come from, which decides what is exact and what is sampled.
    Source(Option<Source>),
    /// A gap that the source itself reports.
    Caveat(Text),
    /// The JVM has counted clearly more compilations than the source holds.
    MissingCompilations { seen: u64, counted: u64 },
    /// This many events found no room within the memory limit.
    Dropped(u64),
}

pub(super) fn notes(jit: &JitLog) -> Vec<Note> {
    let seen = jit.compilations.iter().filter(|compilation| compilation.code_size.is_some()).count() as u64;
    let mut notes = vec![Note::Source(jit.source)];
    notes.extend(jit.caveats.iter().cloned().map(Note::Caveat));
    notes.extend(
        (jit.counted > seen + seen / 50 + 10)
            .then_some(Note::MissingCompilations { seen, counted: jit.counted }),
    );
    notes.extend((jit.dropped > 0).then_some(Note::Dropped(jit.dropped)));
    notes
}
