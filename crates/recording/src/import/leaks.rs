//! Finds the blocks of native memory that were not freed, by replaying a recording's allocations and frees.
//!
//! jvmprof also writes a snapshot of the blocks that it tracks at each dump and at the end of each file. A snapshot
//! replaces all that the replay has found so far, so a rolling buffer still shows leaks from before its oldest chunk.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use jvmprof_jfr::read::{Chunk, Object};
use jvmprof_model::{Accounting, Batch, Event, Metric, NativeBlock, Payload, Sample, SampleKind, Sink};
use jvmprof_options::{DEFAULT_LEAK_TAIL, ratio};

use super::constants::Constants;
use super::gc::MAX_CHUNK_GAP_NANOS;
use super::labels::ThreadLabels;
use super::producer::{Producer, Recorder};
use super::selection::Selection;
use super::time::to_duration;

const KIND: SampleKind = SampleKind::NativeLeak;

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Snapshot,
    /// An allocation, or a block in a snapshot.
    Add,
    Free,
    /// A count of dropped samples.
    Drops,
}

struct Leak {
    /// The stacks, threads and labels of the block's chunk, which the sample refers to.
    definitions: Rc<Batch>,
    sample: Sample,
    is_broken: bool,
}

/// Collects the leaks of one recording at a time.
#[derive(Default)]
pub(super) struct LeakAssembler {
    leaks: HashMap<u64, Leak>,
    /// The times of the last chunk's frees that matched no block. A block's allocation may follow in the next chunk.
    early_frees: HashMap<u64, i64>,
    /// The time that the recording has covered so far.
    covered: Range<i64>,
    /// Set once the recording has shown that it tracks frees.
    metric: Option<Metric>,
    tail: Option<f64>,
    dropped: u64,
}

fn change_of(type_name: &str) -> Option<Change> {
    match type_name {
        "jvmprof.NativeLeakSnapshot" => Some(Change::Snapshot),
        "profiler.Malloc" | "jvmprof.NativeLeak" => Some(Change::Add),
        "profiler.Free" => Some(Change::Free),
        "jvmprof.Accounting" => Some(Change::Drops),
        _ => None,
    }
}

fn number(event: Object, field: &str) -> u64 {
    event.integer(field).unwrap_or(0) as u64
}

impl LeakAssembler {
    /// Whether the chunk belongs to another recording than the chunks before it.
    pub fn is_of_other_recording(&self, chunk: &Chunk, producer: &Producer) -> bool {
        producer.samples_native_memory()
            && chunk.header.start.abs_diff(self.covered.end) > MAX_CHUNK_GAP_NANOS
    }

    pub fn add(&mut self, chunk: &Chunk, producer: &Producer, selection: &Selection) {
        if !producer.samples_native_memory() {
            return;
        }
        let header = &chunk.header;
        let start = if self.covered.is_empty() { header.start } else { self.covered.start };
        self.covered = start..header.start.saturating_add(header.duration.max(1));
        self.tail = ratio(producer.setting("tail")).ok();
        let survivors = self.replay(chunk, producer);
        self.keep(chunk, producer, selection, &survivors);
    }

    /// Applies the chunk's changes in the order of their times. Returns the indices of the events whose blocks are left.
    fn replay(&mut self, chunk: &Chunk, producer: &Producer) -> BTreeSet<usize> {
        let of_type: Vec<_> = chunk.types().iter().map(|kind| change_of(&kind.name)).collect();
        let change = |(index, event): (usize, Object)| {
            let change = of_type[event.kind.index]?;
            let value = match change {
                Change::Drops => SampleKind::named(&event.text("event")?)
                    .filter(|kind| [SampleKind::NativeMemory, KIND].contains(kind))
                    .map(|_| number(event, "dropped"))?,
                _ => number(event, "address"),
            };
            Some((event.time("startTime")?, index, change, value))
        };
        let mut changes: Vec<_> =
            chunk.events().map(|event| event.fields).enumerate().filter_map(change).collect();
        changes.sort_unstable_by_key(|&(time, index, ..)| (time, index));
        self.covered.end = self.covered.end.max(changes.last().map_or(0, |&(time, ..)| time));

        let (mut added, early_frees) = (HashMap::default(), std::mem::take(&mut self.early_frees));
        for (time, index, change, value) in changes {
            if matches!(change, Change::Snapshot | Change::Free) && self.metric.is_none() {
                self.metric = Some(producer.metric(KIND));
            }
            match change {
                Change::Snapshot => (self.leaks, added, self.dropped) = Default::default(),
                Change::Drops => self.dropped = self.dropped.saturating_add(value),
                Change::Add if early_frees.get(&value).is_some_and(|&freed| freed > time) => {}
                Change::Add => _ = (self.leaks.remove(&value), added.insert(value, index)),
                Change::Free if added.remove(&value).is_some() || self.leaks.remove(&value).is_some() => {}
                Change::Free => _ = self.early_frees.insert(value, time),
            }
        }
        added.into_values().collect()
    }

    /// Copies the blocks of these events out of the chunk.
    fn keep(&mut self, chunk: &Chunk, producer: &Producer, selection: &Selection, indices: &BTreeSet<usize>) {
        let (mut constants, mut labels) = (Constants::of(chunk, selection.tiers), ThreadLabels::default());
        let (mut definitions, mut samples, is_ours) =
            (Batch::default(), Vec::new(), producer.recorder == Recorder::Jvmprof);
        let interval = if is_ours { producer.metric(KIND).interval } else { 0 };
        let events = chunk.events().map(|event| event.fields).enumerate();
        for (index, event) in events.take(indices.last().map_or(0, |last| last + 1)) {
            if event.kind.name == "jvmprof.Labels" {
                labels.change(event, &mut BTreeSet::new());
            }
            let allocated =
                indices.contains(&index).then(|| event.time("allocationTime").or(event.time("startTime")));
            let Some(allocated) = allocated.flatten().filter(|time| selection.window.contains(time)) else {
                continue;
            };
            if labels.match_all(event.key("eventThread"), &selection.labels) {
                let stack = constants.stack(chunk, event, &mut definitions);
                let block = NativeBlock { address: number(event, "address"), size: number(event, "size") };
                let sample = Sample {
                    time: to_duration(allocated),
                    thread: constants.thread(event.get("eventThread").object(), is_ours, &mut definitions),
                    stack: stack.id,
                    labels: labels.id(event.key("eventThread"), &mut definitions),
                    weight: event.integer("weight").map_or(block.size.max(interval), |weight| weight as u64),
                    count: 1,
                    payload: Payload::NativeLeak {
                        block,
                        allocated: to_duration(allocated),
                        is_in_tail: false,
                    },
                    site: None,
                };
                samples.push((block.address, sample, stack.is_broken));
            }
        }
        let definitions = Rc::new(definitions);
        let leak = |(address, sample, is_broken)| {
            (address, Leak { definitions: definitions.clone(), sample, is_broken })
        };
        self.leaks.extend(samples.into_iter().map(leak));
    }

    /// Ends the recording, and emits its leaks. Returns their number, or `None` if the recording does not track frees.
    pub fn finish(&mut self, selection: &Selection, sink: &mut impl Sink) -> Option<u64> {
        let Self { leaks, covered, metric, tail, dropped, .. } = std::mem::take(self);
        let tail = selection.leak_tail.or(tail).unwrap_or(DEFAULT_LEAK_TAIL);
        let [start, end] = [covered.start, covered.end].map(to_duration);
        let tail_start = end.saturating_sub(end.saturating_sub(start).mul_f64(tail));
        sink.accept(Event::Metric(&metric?));

        let mut by_chunk = BTreeMap::<_, Vec<Leak>>::new();
        for leak in leaks.into_values().filter(|leak| leak.sample.time <= tail_start) {
            by_chunk.entry(Rc::as_ptr(&leak.definitions)).or_default().push(leak);
        }
        let mut accounting = Accounting { dropped, ..Accounting::default() };
        for leaks in by_chunk.values() {
            leaks[0].definitions.events().for_each(|event| sink.accept(event));
            for &Leak { sample, is_broken, .. } in leaks {
                // A leak may be older than the recording, whose timeline should not reach back that far.
                sink.accept(Event::Sample(Sample { time: sample.time.max(start), ..sample }));
                let (weight, failed_walks) = (sample.weight, is_broken.into());
                accounting += Accounting { recorded: 1, weight, failed_walks, ..Accounting::default() };
            }
            sink.accept(Event::EndChunk);
        }
        sink.accept(Event::Accounting(end, KIND, accounting));
        Some(accounting.recorded)
    }
}
