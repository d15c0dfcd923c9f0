//! Samples added up by stack, in bounded memory.

mod account;
mod detail;
mod label_sets;
mod timeline;

use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use foldhash::fast::RandomState;

use crate::tree::{ROOT, Tree};
pub use account::Trace;
pub use account::{Account, Amount};
pub use detail::{Detail, Lines};
use jvmprof_model::Origin;
use jvmprof_model::footprint::{self, NAME_OVERHEAD};
use jvmprof_model::jit::Jit;
use jvmprof_model::{
    Event, Execution, Frame, Labels, LabelsId, Method, MethodId, MethodKind, Metric, Pause, Payload, Sample,
    SampleKind, Sink, Stack, StackId, Thread, ThreadId, Timing,
};
use label_sets::LabelSets;
use timeline::Timeline;

type IndexSet<T> = indexmap::IndexSet<T, RandomState>;

const TRUNCATED: MethodId = MethodId(0);
/// An account has at most this many more cells of time than two for each trace.
const MAX_SPARE_CELLS: usize = 1 << 20;
const RECENT_FRAMES: usize = 1 << 12;

/// Where the stream's ids lead. Those that are missing found no room.
#[derive(Clone, Default)]
struct Ids {
    methods: HashMap<MethodId, MethodId>,
    stacks: HashMap<StackId, u32>,
    threads: HashMap<ThreadId, u32>,
    labels: HashMap<LabelsId, u32>,
    /// Frames that were met lately, at a place that follows from each. It spares most frames two lookups.
    recent_frames: Vec<Option<(Frame, u32)>>,
    /// The last stack from its root: each frame as it is kept, with its node and that node's parent.
    last_path: Vec<(Frame, u32, u32)>,
}

/// The garbage collector's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pauses {
    pub count: u64,
    pub total: Duration,
    pub longest: Duration,
}

#[derive(Clone)]
pub struct Profile {
    detail: Detail,
    memory_limit: usize,
    text_bytes: usize,
    methods: IndexSet<Method>,
    threads: IndexSet<Thread>,
    labels: LabelSets,
    /// Their methods are indices into `methods`.
    frames: IndexSet<Frame>,
    /// Of indices into `frames`.
    calls: Tree,
    accounts: Vec<Account>,
    /// Those of the current run, and the sum of the earlier ones.
    timings: [HashMap<MethodId, Timing>; 2],
    ids: Ids,
    pub pauses: Pauses,
    pub origin: Origin,
    /// Empty unless times are kept.
    pub jit: Jit,
    pub timeline: Timeline,
}

/// The index of `value`, which is added only if `room` allows.
fn intern<T: Clone + Eq + std::hash::Hash>(set: &mut IndexSet<T>, value: &T, room: bool) -> Option<u32> {
    if room { Some(set.insert_full(value.clone()).0) } else { set.get_index_of(value) }
        .map(|index| index as u32)
}

fn set_footprint<T>(set: &IndexSet<T>) -> usize {
    footprint::of_indexed::<T>(set.capacity())
}

impl Profile {
    /// It takes no samples before [`Self::begin_run`].
    pub fn empty() -> Self {
        let mut methods = IndexSet::default();
        methods.insert(Method::bare(MethodKind::Label, "[truncated]"));
        Self {
            detail: Detail::default(),
            memory_limit: 0,
            text_bytes: 0,
            methods,
            threads: IndexSet::default(),
            labels: LabelSets::default(),
            frames: IndexSet::default(),
            calls: Tree::default(),
            accounts: Vec::new(),
            timings: Default::default(),
            ids: Ids::default(),
            pauses: Pauses::default(),
            origin: Origin::default(),
            jit: Jit::default(),
            timeline: Timeline::default(),
        }
    }

    /// A run adds to the accounts of earlier ones that had the same events.
    pub fn begin_run(&mut self, detail: Detail, metrics: &[Metric], memory_limit: usize) {
        (self.detail, self.memory_limit, self.ids) = (detail, memory_limit, Ids::default());
        self.timings = [HashMap::default(), self.all_timings()];
        self.accounts.iter_mut().for_each(|account| account.is_open = false);
        metrics.iter().for_each(|metric| self.open(metric));
    }

    fn open(&mut self, metric: &Metric) {
        self.open_account(metric.kind).into_iter().for_each(|account| account.is_open = false);
        let is_it = |account: &&mut Account| {
            !account.is_base
                && (&account.metric.name, account.metric.kind, account.metric.unit)
                    == (&metric.name, metric.kind, metric.unit)
        };
        match self.accounts.iter_mut().find(is_it) {
            Some(account) => (account.metric.interval, account.is_open) = (metric.interval, true),
            None => self.accounts.push(Account::new(metric.clone())),
        }
    }

    /// Makes what it holds the base of a comparison with what is added from now on.
    pub fn set_aside(&mut self) {
        self.accounts.iter_mut().for_each(|account| (account.is_base, account.is_open) = (true, false));
    }

    pub fn retain(&mut self, is_wanted: impl FnMut(&Account) -> bool) {
        self.accounts.retain(is_wanted);
    }

    /// Puts the accounts in the order of their measures.
    pub fn sort(&mut self) {
        self.accounts.sort_by_key(|account| account.metric.kind as u8);
    }

    pub fn accounts(&self) -> &[Account] {
        &self.accounts
    }

    fn open_account(&mut self, kind: SampleKind) -> Option<&mut Account> {
        self.accounts.iter_mut().find(|account| account.is_open && account.metric.kind == kind)
    }

    /// Empties an account, for a measure whose samples describe a moment.
    pub fn clear(&mut self, kind: SampleKind) {
        if let Some(account) = self.open_account(kind) {
            *account = Account::new(account.metric.clone());
        }
    }

    fn all_timings(&self) -> HashMap<MethodId, Timing> {
        let mut all = self.timings[1].clone();
        for (&method, &timing) in &self.timings[0] {
            all.entry(method).and_modify(|earlier| *earlier = earlier.merged(timing)).or_insert(timing);
        }
        all
    }

    pub fn timings(&self) -> impl Iterator<Item = (Frame, Timing)> {
        self.all_timings().into_iter().map(|(method, timing)| (Frame::of(method), timing))
    }

    /// Starts over with the same events, and returns what it held. Call it right after [`Event::EndChunk`].
    pub fn restart(&mut self, now: Duration) -> Self {
        let mut next = Self::empty();
        let open = self.accounts.iter().filter(|account| account.is_open);
        next.begin_run(
            self.detail,
            &open.map(|account| account.metric.clone()).collect::<Vec<_>>(),
            self.memory_limit,
        );
        next.origin.producers = self.origin.producers.clone();
        (next.origin.start, next.timeline.start) = (SystemTime::UNIX_EPOCH.elapsed().ok(), Some(now));
        std::mem::replace(self, next)
    }

    pub fn detail(&self) -> Detail {
        self.detail
    }

    fn table_sizes(&self) -> impl Iterator<Item = usize> {
        let tables = [
            set_footprint(&self.methods),
            set_footprint(&self.threads),
            set_footprint(&self.frames),
            self.labels.footprint(),
        ];
        tables
            .into_iter()
            .chain(self.calls.footprints())
            .chain(self.jit.footprints())
            .chain(self.accounts.iter().flat_map(Account::footprints))
    }

    pub fn footprint(&self) -> usize {
        self.table_sizes().sum::<usize>() + self.text_bytes
    }

    /// The next entry may make a table of twice the size, while the old one is still there.
    fn has_room(&self) -> bool {
        let (sum, largest) = self
            .table_sizes()
            .fold((self.text_bytes, 0), |(sum, largest), size| (sum + size, size.max(largest)));
        sum + 2 * largest < self.memory_limit
    }

    /// Whether samples were dropped for want of memory.
    pub fn overflowed(&self) -> bool {
        self.accounts.iter().any(|account| account.overflow.samples > 0)
    }

    /// Leaf first.
    pub fn frames(&self, trace: Trace) -> impl Iterator<Item = Frame> {
        trace
            .class
            .map(Frame::of)
            .into_iter()
            .chain(self.calls.path(trace.leaf).map(|index| self.frame(index)))
    }

    pub fn calls(&self) -> &Tree {
        &self.calls
    }

    /// The frame that a value in the tree of calls stands for.
    pub fn frame(&self, index: u32) -> Frame {
        self.frames[index as usize]
    }

    pub fn method(&self, frame: Frame) -> &Method {
        &self.methods[frame.method.0 as usize]
    }

    pub fn thread(&self, trace: Trace) -> Option<&Thread> {
        trace.thread.map(|index| &self.threads[index as usize])
    }

    pub fn labels(&self, index: Option<u32>) -> Option<&Labels> {
        index.map(|index| self.labels.get(index))
    }

    /// The depths of the frames that [`Lines::Innermost`] means.
    fn innermost(&self, stack: &Stack) -> [Option<usize>; 2] {
        let method = |frame: &Frame| Some(&self.methods[self.ids.methods.get(&frame.method)?.0 as usize]);
        let first = |is_it: fn(&Method) -> bool| {
            stack.frames.iter().position(|frame| method(frame).is_some_and(is_it))
        };
        [
            first(|method| method.kind == MethodKind::Java),
            first(|method| method.kind == MethodKind::Java && !method.is_of_jdk()),
        ]
    }

    fn add_stack(&mut self, stack: &Stack) -> Option<u32> {
        let (room, Detail { lines, bcis, tiers, .. }) = (self.has_room(), self.detail);
        let innermost = if lines == Lines::Innermost { self.innermost(stack) } else { [None; 2] };
        self.ids.recent_frames.resize(RECENT_FRAMES, None);
        let mut caller = ROOT;
        if stack.truncated {
            caller = self.calls.child(ROOT, intern(&mut self.frames, &Frame::of(TRUNCATED), room)?, room)?;
        }
        for (height, (depth, frame)) in stack.frames.iter().enumerate().rev().enumerate() {
            let kept = Frame {
                method: frame.method,
                line: if lines == Lines::All || innermost.contains(&Some(depth)) { frame.line } else { 0 },
                bci: if bcis { frame.bci } else { 0 },
                execution: if tiers { frame.execution } else { Execution::Unknown },
            };
            match self.ids.last_path.get(height) {
                Some(&(last, node, parent)) if (last, parent) == (kept, caller) => {
                    caller = node;
                    continue;
                }
                _ => self.ids.last_path.truncate(height),
            }
            let place = (kept.method.0 as usize + 251 * usize::from(kept.line)) % RECENT_FRAMES;
            let index = match self.ids.recent_frames[place] {
                Some((recent, index)) if recent == kept => index,
                _ => {
                    let own = Frame { method: *self.ids.methods.get(&frame.method)?, ..kept };
                    self.ids.recent_frames[place].insert((kept, intern(&mut self.frames, &own, room)?)).1
                }
            };
            let node = self.calls.child(caller, index, room)?;
            self.ids.last_path.push((kept, node, std::mem::replace(&mut caller, node)));
        }
        Some(caller)
    }

    fn trace_of(&self, sample: &Sample) -> Option<Trace> {
        let thread = if self.detail.threads { Some(*self.ids.threads.get(&sample.thread)?) } else { None };
        let class = sample
            .payload
            .class()
            .map_or(Some(None), |class| self.ids.methods.get(&class).copied().map(Some))?;
        let is_asleep = matches!(sample.payload, Payload::Wall { is_running: false, .. });
        let labels = sample.labels.and_then(|labels| self.ids.labels.get(&labels).copied());
        Some(Trace { leaf: *self.ids.stacks.get(&sample.stack)?, class, thread, labels, is_asleep })
    }

    fn add_sample(&mut self, sample: &Sample) -> Option<()> {
        let (trace, has_room) = (self.trace_of(sample), self.has_room());
        let amount = Amount { samples: sample.count, weight: sample.weight.saturating_mul(sample.count) };
        let kind = sample.payload.kind();
        let trace = self.open_account(kind)?.add(trace, amount, has_room).filter(|_| self.detail.times)?;
        let span = if let Payload::Wall { span, .. } = sample.payload { span } else { Duration::ZERO };
        let most_spare_cells = (self.memory_limit / 512).min(MAX_SPARE_CELLS);
        while self
            .accounts
            .iter()
            .any(|account| account.cells.len() > most_spare_cells + 2 * account.traces().len())
        {
            self.coarsen();
        }
        let shares = self.spread(sample.time, span, sample.count);
        let cells = &mut self.open_account(kind)?.cells;
        for (slot, samples) in shares {
            *cells.entry((slot, trace as u32)).or_default() +=
                Amount { samples, weight: sample.weight.saturating_mul(samples) };
        }
        Some(())
    }

    fn coarsen(&mut self) {
        self.timeline.coarsen(self.accounts.iter_mut().map(|account| &mut account.cells));
    }

    fn spread(
        &mut self,
        time: Duration,
        span: Duration,
        count: u64,
    ) -> impl Iterator<Item = (i32, u64)> + use<> {
        while !self.timeline.try_to_cover(time, span) {
            self.coarsen();
        }
        self.timeline.spread(time, span, count)
    }

    fn add_pause(&mut self, Pause { start, duration }: Pause) {
        let Pauses { count, total, longest } = self.pauses;
        self.pauses = Pauses {
            count: count + 1,
            total: total.saturating_add(duration),
            longest: longest.max(duration),
        };
        if self.detail.times {
            for (slot, weight) in self.spread(start, duration, duration.as_nanos() as u64) {
                *self.timeline.pauses.entry((slot, 0)).or_default() += Amount { samples: 1, weight };
            }
        }
    }
}

impl Sink for Profile {
    fn accept(&mut self, event: Event) {
        match event {
            Event::Method(id, method) => {
                let (room, known) = (self.has_room(), self.methods.len());
                self.ids
                    .methods
                    .extend(intern(&mut self.methods, method, room).map(|index| (id, MethodId(index))));
                self.text_bytes += (self.methods.len() - known) * (method.text_len() + NAME_OVERHEAD);
            }
            Event::Thread(id, thread) if self.detail.threads => {
                let (room, known) = (self.has_room(), self.threads.len());
                self.ids.threads.extend(intern(&mut self.threads, thread, room).map(|index| (id, index)));
                self.text_bytes += (self.threads.len() - known) * (thread.text_len() + NAME_OVERHEAD);
            }
            Event::Labels(id, labels) if self.detail.labels => {
                // Labels leave most of the room to stacks.
                let room = self.has_room() && self.labels.footprint() < self.memory_limit / 8;
                self.ids.labels.insert(id, self.labels.index(labels, room));
            }
            Event::Thread(..) | Event::Labels(..) => {}
            Event::Stack(id, stack) => {
                let leaf = self.add_stack(stack);
                self.ids.stacks.extend(leaf.map(|leaf| (id, leaf)));
            }
            Event::Sample(sample) => _ = self.add_sample(&sample),
            Event::Accounting(_, kind, accounting) => {
                self.open_account(kind).into_iter().for_each(|account| account.settle(accounting));
            }
            Event::Timing(_, method, timing) => {
                self.timings[0].extend(self.ids.methods.get(&method).map(|&method| (method, timing)));
            }
            Event::Start(time) => _ = self.timeline.start.get_or_insert(time),
            Event::Metric(metric) => self.open(metric),
            Event::Gc(collection) => collection.pauses.iter().for_each(|&pause| self.add_pause(pause)),
            Event::Jit(source, fact) if self.detail.times => self.jit.add(source, fact, self.has_room()),
            Event::Jit(..) => {}
            Event::EndChunk => self.ids = Ids::default(),
        }
    }
}
