//! Which code is new in the code cache, and which is no longer valid.

use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;
use jvmprof_jvm::hotspot::nmethods::{Code, Nmethods, Survey};
use jvmprof_sampler::hotspot::Layout;
use jvmprof_sampler::memory::Memory;

/// A blob that has not become a method in this many looks is given up, until a survey meets it again.
const MAX_LOOKS: u32 = 200;

struct Candidate {
    since: Duration,
    reading: Option<Code>,
    looks: u32,
}

pub enum Change {
    /// With the time at which it was first seen.
    Installed(Code, Duration),
    /// With its method, unless that is gone.
    Invalidated(u32, Option<u64>),
}

pub struct Census {
    nmethods: Nmethods,
    /// Each id's blob, and whether its invalidation is still to be told.
    known: HashMap<u32, (u64, bool)>,
    /// A compiler may still be writing these, over what earlier code has left.
    candidates: HashMap<u64, Candidate>,
    gaps: Vec<Range<u64>>,
}

impl Census {
    pub fn new(nmethods: Nmethods) -> Self {
        Self { nmethods, known: HashMap::default(), candidates: HashMap::default(), gaps: Vec::new() }
    }

    /// Looks for new code in the gaps, or everywhere. Returns how many blocks it has read.
    pub fn survey(&mut self, memory: &impl Memory, layout: &Layout, is_whole: bool, now: Duration) -> usize {
        let mut survey = Survey::default();
        if is_whole {
            self.gaps = layout.code.heaps.iter().map(|heap| heap.code.clone()).collect();
        }
        self.gaps.drain(..).for_each(|gap| self.nmethods.survey(memory, &layout.code, gap, &mut survey));
        for (blob, _) in survey.blobs.into_iter().filter(|(_, id)| !self.known.contains_key(id)) {
            self.candidates.entry(blob).or_insert(Candidate { since: now, reading: None, looks: 0 });
        }
        self.gaps = survey.gaps;
        survey.blocks
    }

    /// Takes all that has been found for older than the run.
    pub fn set_aside(&mut self, memory: &impl Memory, layout: &Layout) {
        for (blob, _) in std::mem::take(&mut self.candidates) {
            let is_valid = self.nmethods.state(memory, blob) == Some(0);
            let code = self.nmethods.code(memory, layout, blob);
            self.known.extend(code.map(|code| (code.task.id, (blob, is_valid && code.task.tier > 0))));
        }
    }

    pub fn confirm(&mut self, memory: &impl Memory, layout: &Layout, mut tell: impl FnMut(Change)) {
        self.candidates.retain(|&blob, candidate| {
            let is_installed = self.nmethods.state(memory, blob).is_some_and(|state| state >= 0);
            let reading = self.nmethods.code(memory, layout, blob).filter(|_| is_installed);
            let earlier = std::mem::replace(&mut candidate.reading, reading);
            let Some(code) = reading.filter(|_| earlier == reading) else {
                candidate.looks += 1;
                return candidate.looks < MAX_LOOKS;
            };
            let is_compiled = (1..=4).contains(&code.task.tier);
            if self.known.insert(code.task.id, (blob, is_compiled)).is_none() && is_compiled {
                tell(Change::Installed(code, candidate.since));
            }
            false
        });
    }

    pub fn check(&mut self, memory: &impl Memory, layout: &Layout, mut tell: impl FnMut(Change)) {
        self.known.retain(|&id, (blob, is_valid)| {
            let is_there = layout.code.compile_id_of(memory, *blob) == Some(id);
            if *is_valid && !(is_there && self.nmethods.state(memory, *blob) == Some(0)) {
                *is_valid = false;
                tell(Change::Invalidated(
                    id,
                    memory.pointer(*blob + layout.code.method).filter(|_| is_there),
                ));
            }
            is_there
        });
    }

    pub fn is_settling(&self) -> bool {
        self.candidates.values().any(|candidate| candidate.looks < 3)
    }

    pub fn free(&self) -> u64 {
        self.gaps.iter().map(|gap| gap.end - gap.start).sum()
    }
}
