//! Assembles garbage collections from the JFR events that share a GC id.

use std::collections::BTreeMap;

use jvmprof_jfr::read::{Chunk, Object};

use super::time::to_duration;
use jvmprof_model::{GcEvent, Pause};

#[derive(Default)]
struct Pending {
    collection: GcEvent,
    /// The sum of the pauses and the longest pause, once the `GarbageCollection` event has been seen.
    pauses: Option<[i64; 2]>,
    is_from_last_chunk: bool,
}

/// A collection's events may lie in two chunks, so each collection is held back for one chunk.
#[derive(Default)]
pub struct GcAssembler {
    pending: BTreeMap<i64, Pending>,
    /// When the last chunk ended, in nanoseconds since 1970.
    end: i64,
}

/// A chunk that starts further than this from the end of the previous one belongs to another recording, whose ids start
/// over.
pub(super) const MAX_CHUNK_GAP_NANOS: u64 = 1_000_000_000;

impl Pending {
    fn add(&mut self, event: Object) {
        let collection = &mut self.collection;
        let [start, duration] =
            [event.time("startTime"), event.span("duration")].map(|time| to_duration(time.unwrap_or(0)));
        match event.kind.short_name() {
            "GarbageCollection" => {
                (collection.start, collection.duration) = (start, duration);
                [collection.collector, collection.cause] =
                    ["name", "cause"].map(|field| event.text(field).unwrap_or_default().into());
                self.pauses =
                    Some(["sumOfPauses", "longestPause"].map(|field| event.span(field).unwrap_or(0)));
            }
            "GCPhasePause" => collection.pauses.push(Pause { start, duration }),
            _ => {
                let used = event.integer("heapUsed").map(|used| used as u64);
                let is_before = event.text("when").is_some_and(|when| when.starts_with("Before"));
                if is_before {
                    collection.heap_before = collection.heap_before.or(used)
                } else {
                    collection.heap_after = used
                }
            }
        }
    }

    fn finish(self, id: i64) -> Option<GcEvent> {
        let [sum, longest] = self.pauses?.map(to_duration);
        let mut collection = GcEvent { id: id as u64, ..self.collection };
        if collection.pauses.is_empty() {
            let lengths =
                [longest, sum.saturating_sub(longest)].into_iter().filter(|length| !length.is_zero());
            collection.pauses = lengths.map(|duration| Pause { start: collection.start, duration }).collect();
        }
        Some(collection)
    }
}

impl GcAssembler {
    /// Adds a chunk's events, and returns the collections that are now complete.
    pub fn add(&mut self, chunk: &Chunk) -> Vec<GcEvent> {
        let header = &chunk.header;
        let mut ended =
            if header.start.abs_diff(self.end) > MAX_CHUNK_GAP_NANOS { self.finish() } else { Vec::new() };
        self.end = header.start.saturating_add(header.duration);
        self.pending.values_mut().for_each(|pending| pending.is_from_last_chunk = false);
        let is_of_gc = |name| ["GarbageCollection", "GCPhasePause", "GCHeapSummary"].contains(&name);
        let is_of_gc: Vec<_> = chunk.types().iter().map(|kind| is_of_gc(kind.short_name())).collect();
        for event in chunk.events().map(|event| event.fields).filter(|event| is_of_gc[event.kind.index]) {
            let Some(id) = event.integer("gcId") else { continue };
            let pending = self.pending.entry(id).or_default();
            if pending.pauses.is_some() && event.kind.short_name() == "GarbageCollection" {
                ended.extend(std::mem::take(pending).finish(id));
            }
            pending.is_from_last_chunk = true;
            pending.add(event);
        }
        // A concurrent cycle may outlast many short chunks, and has no main event until it ends.
        let (old, recent): (BTreeMap<_, _>, _) = std::mem::take(&mut self.pending)
            .into_iter()
            .partition(|(_, pending)| !pending.is_from_last_chunk && pending.pauses.is_some());
        self.pending = recent;
        ended.extend(old.into_iter().filter_map(|(id, pending)| pending.finish(id)));
        ended
    }

    pub fn finish(&mut self) -> Vec<GcEvent> {
        std::mem::take(&mut self.pending).into_iter().filter_map(|(id, pending)| pending.finish(id)).collect()
    }
}
