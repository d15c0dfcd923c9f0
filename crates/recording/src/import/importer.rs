//! Imports JFR recordings, one chunk at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jvmprof_jfr::read::Chunk;
use jvmprof_model::{Event, Origin, SampleKind, Sink};

use super::gc::GcAssembler;
use super::jit::JitImporter;
use super::leaks::LeakAssembler;
use super::producer::{Producer, Recorder};
use super::selection::Selection;
use super::time::to_duration;
use super::{old_objects, samples};

/// Turns the chunks of any number of recordings into one stream.
#[derive(Default)]
pub struct Importer {
    pub selection: Selection,
    pub origin: Origin,
    /// How many samples the chunks hold, selected or not, by metric or by event type.
    pub sample_counts: BTreeMap<String, u64>,
    /// How many events with a stack the chunks hold of each type that is not read as samples.
    pub other_event_counts: BTreeMap<String, u64>,
    /// The label keys that occur in the chunks.
    pub label_keys: BTreeSet<String>,
    /// The producer of the previous chunk. The JDK states its settings in every chunk, but not every producer does.
    producer: Option<Producer>,
    /// Datadog's agent joins the chunks of two recorders that ran at the same time.
    has_datadog_chunk: bool,
    /// The end of the time that the file's chunks have covered so far.
    covered_until: Duration,
    collections: GcAssembler,
    jit: JitImporter,
    leaks: LeakAssembler,
}

impl Importer {
    pub fn add(&mut self, chunk: &Chunk, sink: &mut impl Sink) {
        let producer = Producer::of(chunk, self.producer.take());
        if self.selection.wants_snapshots_of(SampleKind::NativeLeak) {
            if self.leaks.is_of_other_recording(chunk, &producer) {
                self.emit_leaks(sink);
            }
            self.leaks.add(chunk, &producer, &self.selection);
        }
        self.has_datadog_chunk |= producer.recorder == Recorder::Datadog;
        sink.accept(Event::Start(to_duration(chunk.header.start)));
        sink.accept(Event::Application(&producer.application_hints));
        let last_time = samples::import(
            chunk,
            &producer,
            &self.selection,
            &mut self.sample_counts,
            &mut self.other_event_counts,
            &mut self.label_keys,
            sink,
        );
        let has_own_live_objects =
            producer.synced_kinds.as_ref().is_some_and(|kinds| kinds.contains(&SampleKind::Live));
        if !has_own_live_objects
            && self.selection.event_types.is_empty()
            && let count @ 1.. = old_objects::import(chunk, &self.selection, &mut self.label_keys, sink)
        {
            *self.sample_counts.entry(SampleKind::Live.name().into()).or_default() += count;
        }
        // A chunk that `jfrsync` added covers the same time as jvmprof's own chunks, so its time does not count again.
        let is_synced = producer.synced_kinds.is_some();
        let (header, window) = (&chunk.header, &self.selection.window);
        let end = if chunk.is_whole { header.start.saturating_add(header.duration) } else { last_time };
        let covered = header.start.max(window.start)..end.min(window.end);
        if !covered.is_empty() && !is_synced {
            let (start, origin) = (to_duration(covered.start), &mut self.origin);
            origin.start = Some(origin.start.map_or(start, |earlier| earlier.min(start)));
            let new_from = if self.has_datadog_chunk { start.max(self.covered_until) } else { start };
            origin.duration =
                origin.duration.saturating_add(to_duration(covered.end).saturating_sub(new_from));
            self.covered_until = self.covered_until.max(to_duration(covered.end));
        }
        if !covered.is_empty() || self.origin.producers.is_empty() && window.contains(&header.start) {
            self.origin.producers.insert(producer.to_string());
            self.origin.has_approximate_lines |= producer.setting("approximateLines") == "true";
            let limitations =
                Some(producer.setting(Origin::LIMITATIONS_SETTING)).filter(|line| !line.is_empty());
            self.origin.limitations.extend(limitations.map(String::from));
        }
        self.producer = Some(producer);
        let ended = self.collections.add(chunk);
        self.emit_collections(ended, sink);
        if self.selection.jit {
            self.jit.add(chunk, &self.selection.window, sink);
        }
        sink.accept(Event::EndChunk);
    }

    /// Ends the last file, and emits all that was held back.
    pub fn finish(&mut self, sink: &mut impl Sink) {
        self.end_file(sink);
        self.emit_leaks(sink);
    }

    fn emit_leaks(&mut self, sink: &mut impl Sink) {
        if let Some(count) = self.leaks.finish(&self.selection, sink) {
            *self.sample_counts.entry(SampleKind::NativeLeak.name().into()).or_default() += count;
        }
    }

    /// Ends a file. The leaks are still held back, because the next file may continue the same run.
    pub fn end_file(&mut self, sink: &mut impl Sink) {
        (self.producer, self.jit, self.has_datadog_chunk, self.covered_until) = Default::default();
        let rest = self.collections.finish();
        self.emit_collections(rest, sink);
    }

    fn emit_collections(&self, collections: Vec<jvmprof_model::GcEvent>, sink: &mut impl Sink) {
        let wanted = collections
            .iter()
            .filter(|collection| self.selection.window.contains(&(collection.start.as_nanos() as i64)));
        wanted.for_each(|collection| sink.accept(Event::Gc(collection)));
    }
}
