//! The operations' histograms, and the latest calls with all that may explain their durations.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::ops::Range;
use std::time::Duration;

use foldhash::fast::{FixedState, RandomState};
use indexmap::IndexMap;
use jvmprof_model::{Call, CallKind, Histogram, Labels, Pause, SPAN_ID, Stall, StallKind, TRACE_ID};

/// Further operations are added up under one name.
const MAX_OPERATIONS: usize = 2000;
const MAX_NAME_CHARS: usize = 300;
const OTHER_OPERATIONS: &str = "[other operations]";
/// The most calls, samples, pauses and stalls that are kept of each. Older ones make room.
const MAX_KEPT: usize = 2_000_000;
/// Most recordings have no operation, so only this many samples are kept until the first one.
const MAX_KEPT_BEFORE_OPERATIONS: usize = 16_384;

/// The hashes of a trace id and a span id, which are 0 for an id that is missing.
#[derive(Clone, Copy, Default)]
pub(crate) struct TraceContext {
    pub trace: u64,
    pub span: u64,
}

impl TraceContext {
    fn new(ids: [Option<&str>; 2]) -> Self {
        let hash = |id: &str| if id.is_empty() { 0 } else { FixedState::default().hash_one(id) | 1 };
        let [trace, span] = ids.map(|id| id.map_or(0, hash));
        Self { trace, span }
    }

    pub fn of(labels: &Labels) -> Self {
        Self::new([TRACE_ID, SPAN_ID].map(|key| labels.get(key)))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Operation {
    /// The durations that the agent has counted.
    counted: Histogram,
    /// The durations of the calls that were recorded one by one.
    recorded: Histogram,
}

impl Operation {
    /// Other profilers write no histograms, and a histogram may lie just outside a selected time range.
    pub fn durations(&self) -> Histogram {
        let fuller =
            if self.counted.count() >= self.recorded.count() { &self.counted } else { &self.recorded };
        Histogram { longest: self.counted.longest.max(self.recorded.longest), ..fuller.clone() }
    }

    pub fn is_counted(&self) -> bool {
        !self.counted.counts.is_empty()
    }
}

/// Times are in nanoseconds, and threads are the profile's indices.
#[derive(Clone)]
pub(crate) struct LoggedCall {
    pub operation: u32,
    pub thread: u32,
    pub kind: CallKind,
    pub time: Range<u64>,
    /// How many calls this one stands for.
    pub weight: f64,
    pub context: TraceContext,
    pub trace_id: Box<str>,
}

/// What a thread was seen doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Observed {
    CpuSample,
    WallRunning,
    WallAsleep,
    /// A whole wait for a monitor or a park, with the thread that held the lock when it began.
    Wait {
        is_monitor: bool,
        owner: Option<u32>,
    },
    HoldingLock,
}

/// `count` samples that are spread evenly over `time`, or one wait that lasted for it.
#[derive(Clone)]
pub(crate) struct Observation {
    pub observed: Observed,
    pub time: Range<u64>,
    pub weight: u64,
    pub count: u32,
    pub leaf: u32,
    pub thread: u32,
    pub context: TraceContext,
}

#[derive(Clone)]
pub(crate) struct LoggedStall {
    pub kind: StallKind,
    pub window: Range<u64>,
    pub length: u64,
    pub thread: u32,
}

#[derive(Clone, Default)]
pub(crate) struct OperationLog {
    pub operations: IndexMap<Box<str>, Operation, RandomState>,
    pub calls: VecDeque<LoggedCall>,
    pub observations: VecDeque<Observation>,
    pub pauses: VecDeque<Range<u64>>,
    pub stalls: VecDeque<LoggedStall>,
    /// Some of what was seen before this time has had to make room.
    pub complete_from: u64,
    /// How many entries each list may have. With 0, only the histograms are kept.
    capacity: usize,
}

pub(crate) fn range_of(start: Duration, length: Duration) -> Range<u64> {
    let nanos = |time: Duration| u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
    nanos(start)..nanos(start.saturating_add(length))
}

/// Returns the entry that has had to make room.
fn push<T>(list: &mut VecDeque<T>, entry: T, capacity: usize) -> Option<T> {
    list.push_back(entry);
    if list.len() > capacity { list.pop_front() } else { None }
}

impl OperationLog {
    /// The lists may take about a quarter of the profile's memory.
    pub fn keep_calls_within(&mut self, memory_limit: usize) {
        self.capacity = (memory_limit / 1024).min(MAX_KEPT);
    }

    pub fn keeps_calls(&self) -> bool {
        self.capacity > 0
    }

    pub fn footprint(&self) -> usize {
        self.calls.len() * (size_of::<LoggedCall>() + 32)
            + self.observations.len() * size_of::<Observation>()
            + self.stalls.len() * size_of::<LoggedStall>()
    }

    fn operation(&mut self, name: &str) -> (usize, &mut Operation) {
        let name = name.char_indices().nth(MAX_NAME_CHARS).map_or(name, |(end, _)| &name[..end]);
        let index = self.operations.get_index_of(name).unwrap_or_else(|| {
            let name = if self.operations.len() < MAX_OPERATIONS { name } else { OTHER_OPERATIONS };
            let entry = self.operations.entry(name.into());
            let index = entry.index();
            entry.or_default();
            index
        });
        (index, &mut self.operations[index])
    }

    fn note_loss(&mut self, until: Option<u64>) {
        self.complete_from = self.complete_from.max(until.unwrap_or(0));
    }

    pub fn add_histogram(&mut self, name: &str, histogram: &Histogram) {
        self.operation(name).1.counted.merge(histogram);
    }

    pub fn add_call(&mut self, start: Duration, call: &Call, thread: Option<u32>) {
        let (index, operation) = self.operation(&call.operation);
        operation.recorded.add(call.duration);
        let Some(thread) = thread.filter(|_| self.keeps_calls()) else { return };
        let logged = LoggedCall {
            operation: index as u32,
            thread,
            kind: call.kind,
            time: range_of(start, call.duration),
            weight: call.threshold.div_duration_f64(call.duration.max(Duration::from_nanos(1))).max(1.0),
            context: TraceContext::new([Some(&call.trace_id), Some(&call.span_id)]),
            trace_id: call.trace_id.clone(),
        };
        let lost = push(&mut self.calls, logged, self.capacity);
        self.note_loss(lost.map(|call| call.time.start));
    }

    fn capacity_now(&self) -> usize {
        if self.operations.is_empty() { self.capacity.min(MAX_KEPT_BEFORE_OPERATIONS) } else { self.capacity }
    }

    pub fn add_observation(&mut self, observation: Observation) {
        let capacity = self.capacity_now();
        let lost = push(&mut self.observations, observation, capacity);
        self.note_loss(lost.map(|observation| observation.time.end));
    }

    pub fn add_pause(&mut self, Pause { start, duration }: Pause) {
        let capacity = self.capacity_now();
        let lost = push(&mut self.pauses, range_of(start, duration), capacity);
        self.note_loss(lost.map(|pause| pause.end));
    }

    pub fn add_stall(&mut self, start: Duration, Stall { kind, window, length }: Stall, thread: u32) {
        let stall =
            LoggedStall { kind, window: range_of(start, window), length: length.as_nanos() as u64, thread };
        let lost = push(&mut self.stalls, stall, self.capacity);
        self.note_loss(lost.map(|stall| stall.window.end));
    }
}
