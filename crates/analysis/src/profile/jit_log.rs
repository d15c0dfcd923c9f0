//! The JIT events of a profile.

use std::time::Duration;

use jvmprof_model::footprint::NAME_OVERHEAD;
use jvmprof_model::jit::{Compilation, Deopt, JitEvent, Source, Text};

#[derive(Clone, Default)]
pub(crate) struct JitLog {
    pub source: Option<Source>,
    pub compilations: Vec<Compilation>,
    pub deopts: Vec<Deopt>,
    /// The changes in the length of each compiler's queue.
    pub queues: [Vec<(Duration, u32)>; 2],
    pub min_free: Option<u64>,
    pub capacity: Option<u64>,
    pub counted: u64,
    pub caveats: Vec<Text>,
    /// The number of events that found no room within the memory limit.
    pub dropped: u64,
    text_bytes: usize,
}

/// A damaged file can yield any number of caveats, so only this many are kept.
const MAX_CAVEATS: usize = 8;

impl JitLog {
    pub(super) fn add(&mut self, source: Source, event: &JitEvent, has_room: bool) {
        if Some(source) > self.source {
            *self = Self { source: Some(source), ..Self::default() };
        }
        match *event {
            _ if Some(source) < self.source => {}
            JitEvent::CodeCache { free, capacity, .. } => {
                self.min_free = Some(self.min_free.map_or(free, |least| least.min(free)));
                self.capacity = capacity;
            }
            JitEvent::Count(_, count) => self.counted = self.counted.max(count),
            JitEvent::Caveat(ref text)
                if self.caveats.len() < MAX_CAVEATS && !self.caveats.contains(text) =>
            {
                self.caveats.push(text.clone())
            }
            JitEvent::Caveat(_) => {}
            _ if !has_room => self.dropped += 1,
            JitEvent::Compilation(ref compilation) => {
                self.text_bytes += compilation.method.len() + NAME_OVERHEAD;
                self.compilations.push(compilation.clone());
            }
            JitEvent::Deopt(ref deopt) => {
                self.text_bytes += deopt.method.as_ref().map_or(0, |name| name.len() + NAME_OVERHEAD);
                self.deopts.push(deopt.clone());
            }
            JitEvent::Queue(time, compiler, length) => self.queues[compiler as usize].push((time, length)),
        }
    }

    pub(super) fn footprints(&self) -> [usize; 3] {
        let queued: usize = self.queues.iter().map(Vec::capacity).sum();
        [
            self.compilations.capacity() * size_of::<Compilation>(),
            self.deopts.capacity() * size_of::<Deopt>() + self.text_bytes,
            queued * size_of::<(Duration, u32)>(),
        ]
    }
}
