//! Detects the nmethods that are installed in the code cache, and those that are invalidated.

use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;
use jvmprof_jvm::hotspot::nmethods::{CodeHeapScan, Nmethod, NmethodReader};
use jvmprof_sampler::hotspot::Layout;
use jvmprof_sampler::memory::Memory;

/// A blob that is no complete nmethod after this many polls is forgotten, until a scan finds it again.
const MAX_POLLS: u32 = 200;

struct Candidate {
    since: Duration,
    reading: Option<Nmethod>,
    polls: u32,
}

pub enum CodeChange {
    /// The new code, and the time at which it was first seen.
    Installed(Nmethod, Duration),
    /// The compile id, and the address of the `Method` unless the blob has been freed.
    Invalidated(u32, Option<u64>),
}

pub struct NmethodTracker {
    reader: NmethodReader,
    /// For each compile id: the address of its blob, and whether the code was valid when last checked.
    known: HashMap<u32, (u64, bool)>,
    /// New blobs, which a compiler may still be writing over the remains of earlier code.
    candidates: HashMap<u64, Candidate>,
    gaps: Vec<Range<u64>>,
}

impl NmethodTracker {
    pub fn new(reader: NmethodReader) -> Self {
        Self { reader, known: HashMap::default(), candidates: HashMap::default(), gaps: Vec::new() }
    }

    /// Scans the known gaps for new code, or the whole code cache if `is_full`. Returns the number of blocks read.
    pub fn scan(&mut self, memory: &impl Memory, layout: &Layout, is_full: bool, now: Duration) -> usize {
        let mut scan = CodeHeapScan::default();
        if is_full {
            self.gaps = layout.code.heaps.iter().map(|heap| heap.code.clone()).collect();
        }
        self.gaps.drain(..).for_each(|gap| self.reader.scan(memory, &layout.code, gap, &mut scan));
        for (blob, _) in scan.blobs.into_iter().filter(|(_, id)| !self.known.contains_key(id)) {
            self.candidates.entry(blob).or_insert(Candidate { since: now, reading: None, polls: 0 });
        }
        self.gaps = scan.gaps;
        scan.blocks
    }

    /// Treats all code that has been found so far as older than the run, so that it is not reported as new.
    pub fn mark_preexisting(&mut self, memory: &impl Memory, layout: &Layout) {
        for (blob, _) in std::mem::take(&mut self.candidates) {
            let is_valid = self.reader.state(memory, blob) == Some(0);
            let code = self.reader.code(memory, layout, blob);
            self.known.extend(code.map(|code| (code.task.id, (blob, is_valid && code.task.tier > 0))));
        }
    }

    /// Reports the candidates on which two polls in a row agree.
    pub fn report_installed(
        &mut self,
        memory: &impl Memory,
        layout: &Layout,
        mut report: impl FnMut(CodeChange),
    ) {
        self.candidates.retain(|&blob, candidate| {
            let is_installed = self.reader.state(memory, blob).is_some_and(|state| state >= 0);
            let reading = self.reader.code(memory, layout, blob).filter(|_| is_installed);
            let earlier = std::mem::replace(&mut candidate.reading, reading);
            let Some(code) = reading.filter(|_| earlier == reading) else {
                candidate.polls += 1;
                return candidate.polls < MAX_POLLS;
            };
            let is_compiled = (1..=4).contains(&code.task.tier);
            if self.known.insert(code.task.id, (blob, is_compiled)).is_none() && is_compiled {
                report(CodeChange::Installed(code, candidate.since));
            }
            false
        });
    }

    /// Reports the known nmethods that have become not entrant or have been freed.
    pub fn report_invalidated(
        &mut self,
        memory: &impl Memory,
        layout: &Layout,
        mut report: impl FnMut(CodeChange),
    ) {
        self.known.retain(|&id, (blob, is_valid)| {
            let is_there = layout.code.compile_id_of(memory, *blob) == Some(id);
            if *is_valid && !(is_there && self.reader.state(memory, *blob) == Some(0)) {
                *is_valid = false;
                report(CodeChange::Invalidated(
                    id,
                    memory.pointer(*blob + layout.code.method).filter(|_| is_there),
                ));
            }
            is_there
        });
    }

    pub fn has_new_candidates(&self) -> bool {
        self.candidates.values().any(|candidate| candidate.polls < 3)
    }

    pub fn free(&self) -> u64 {
        self.gaps.iter().map(|gap| gap.end - gap.start).sum()
    }
}
