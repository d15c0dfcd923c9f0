//! Samples added up by stack, in bounded memory.

use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use jvmprof_model::footprint::NAME_OVERHEAD;
use jvmprof_model::jit::Compilation;
use jvmprof_model::{
    ApplicationHints, Frame, Labels, LabelsId, Method, Metric, Origin, Pause, Payload, Sample, SampleKind,
    StackId, Thread, ThreadId, Timing, Unit,
};

use super::account::{Account, Trace};
use super::amount::Amount;
use super::blocked::BlockedWaits;
use super::code_log::CodeLog;
use super::detail::Detail;
use super::durations::Durations;
use super::intern::{IndexSet, intern, set_footprint};
use super::jit_log::JitLog;
use super::label_sets::LabelSets;
use super::markers::MarkerTotals;
use super::operations::{OperationLog, TraceContext};
use super::stack_table::StackTable;
use super::timeline::Timeline;
use super::timings::MethodTimings;
use crate::tree::Tree;

/// The timeline is coarsened when an account has more cells than this, beyond two for each trace.
const MAX_SPARE_CELLS: usize = 1 << 20;

fn is_of_holder(sample: &Sample) -> bool {
    sample.payload.kind() == SampleKind::LockHolder
}

/// The profile's index for each id of the event stream. An id that found no room is missing.
#[derive(Clone, Default)]
pub(super) struct StreamIds {
    pub stacks: HashMap<StackId, u32>,
    pub threads: HashMap<ThreadId, u32>,
    pub labels: HashMap<LabelsId, u32>,
    /// With [`Detail::lock_owners`], every thread, whether or not the profile keeps threads apart.
    pub described_threads: HashMap<ThreadId, Thread>,
    pub contexts: HashMap<LabelsId, TraceContext>,
}

/// A sink that adds samples up by stack. What exceeds its memory limit is counted as dropped.
#[derive(Clone)]
pub struct Profile {
    pub(super) detail: Detail,
    pub(super) memory_limit: usize,
    pub(super) stacks: StackTable,
    threads: IndexSet<Thread>,
    /// The heap bytes of the threads' names.
    thread_text_bytes: usize,
    pub(super) labels: LabelSets,
    accounts: Vec<Account>,
    pub(super) timings: MethodTimings,
    pub(super) ids: StreamIds,
    /// The garbage collector's pauses.
    pub(crate) pauses: Durations,
    pub(crate) markers: MarkerTotals,
    pub(crate) operations: OperationLog,
    /// The latest snapshot of the blocked threads, if there has been one.
    pub(crate) blocked: Option<BlockedWaits>,
    pub origin: Origin,
    pub(crate) application_hints: ApplicationHints,
    /// The JIT events, which are kept only with [`Detail::times`].
    pub(crate) jit: JitLog,
    /// The sampled code, which is kept only with [`Detail::code`].
    pub code: CodeLog,
    pub timeline: Timeline,
}

impl Profile {
    /// An empty profile, which accepts no samples before [`Self::begin_run`].
    pub fn empty() -> Self {
        Self {
            detail: Detail::default(),
            memory_limit: 0,
            stacks: StackTable::new(),
            threads: IndexSet::default(),
            thread_text_bytes: 0,
            labels: LabelSets::default(),
            accounts: Vec::new(),
            timings: MethodTimings::default(),
            ids: StreamIds::default(),
            pauses: Durations::default(),
            markers: MarkerTotals::default(),
            operations: OperationLog::default(),
            blocked: None,
            origin: Origin::default(),
            application_hints: ApplicationHints::default(),
            jit: JitLog::default(),
            code: CodeLog::default(),
            timeline: Timeline::default(),
        }
    }

    /// Begins a run. If an earlier run had the same metric, the new run adds to that account.
    pub fn begin_run(&mut self, detail: Detail, metrics: &[Metric], memory_limit: usize) {
        (self.detail, self.memory_limit) = (detail, memory_limit);
        self.forget_stream_ids();
        self.timings.begin_run();
        self.operations.keep_calls_within(if detail.calls { memory_limit } else { 0 });
        self.accounts.iter_mut().for_each(|account| account.is_open = false);
        metrics.iter().for_each(|metric| self.open(metric));
    }

    pub(super) fn forget_stream_ids(&mut self) {
        self.ids = StreamIds::default();
        self.stacks.forget_stream_ids();
    }

    pub(super) fn open(&mut self, metric: &Metric) {
        self.open_account(metric.kind).into_iter().for_each(|account| account.is_open = false);
        let is_match = |account: &&mut Account| {
            !account.is_base
                && (&account.metric.name, account.metric.kind, account.metric.unit)
                    == (&metric.name, metric.kind, metric.unit)
        };
        match self.accounts.iter_mut().find(is_match) {
            Some(account) => (account.metric.interval, account.is_open) = (metric.interval, true),
            None => self.accounts.push(Account::new(metric.clone())),
        }
    }

    /// Marks the existing accounts as the base of a comparison with the samples that are added from now on.
    pub fn mark_as_base(&mut self) {
        self.accounts.iter_mut().for_each(|account| (account.is_base, account.is_open) = (true, false));
    }

    pub fn retain(&mut self, is_wanted: impl FnMut(&Account) -> bool) {
        self.accounts.retain(is_wanted);
    }

    /// Rounds each stack's count, or its weight with `by_weight`, to a multiple of `grain`. The timeline is lost.
    pub fn round_to_grain(&mut self, grain: u64, by_weight: bool) {
        self.accounts.iter_mut().for_each(|account| account.round_to_grain(grain, by_weight));
    }

    /// Sorts the accounts by their kind of sample. The JDK's few old objects come last, so that they are never the default.
    pub fn sort(&mut self) {
        let is_of_old_objects =
            |metric: &Metric| (metric.kind, metric.unit) == (SampleKind::Live, Unit::Counts);
        self.accounts.sort_by_key(|account| (is_of_old_objects(&account.metric), account.metric.kind as u8));
    }

    pub fn accounts(&self) -> &[Account] {
        &self.accounts
    }

    /// The samples of the holders of locks, if there are any.
    pub fn lock_holders(&self) -> Option<&Account> {
        let has_holders =
            |it: &&Account| it.metric.kind == SampleKind::LockHolder && it.accounting().taken() > 0;
        self.accounts.iter().find(has_holders)
    }

    pub(super) fn open_account(&mut self, kind: SampleKind) -> Option<&mut Account> {
        self.accounts.iter_mut().find(|account| account.is_open && account.metric.kind == kind)
    }

    /// Empties the open account of a kind whose samples are a snapshot, such as live objects.
    pub(super) fn clear(&mut self, kind: SampleKind) {
        if let Some(account) = self.open_account(kind) {
            *account = Account::new(account.metric.clone());
        }
    }

    pub(crate) fn timings(&self) -> impl Iterator<Item = (Frame, Timing)> {
        self.timings.merged().into_iter().map(|(method, timing)| (Frame::of(method), timing))
    }

    /// Starts a new profile with the same metrics, and returns the old one. Call this right after `Event::EndChunk`.
    pub fn restart(&mut self, now: Duration) -> Self {
        let mut next = Self::empty();
        let open = self.accounts.iter().filter(|account| account.is_open);
        next.begin_run(
            self.detail,
            &open.map(|account| account.metric.clone()).collect::<Vec<_>>(),
            self.memory_limit,
        );
        next.origin = Origin { duration: Duration::ZERO, ..self.origin.clone() };
        (next.origin.start, next.timeline.start) = (SystemTime::UNIX_EPOCH.elapsed().ok(), Some(now));
        std::mem::replace(self, next)
    }

    pub fn detail(&self) -> Detail {
        self.detail
    }

    fn table_sizes(&self) -> impl Iterator<Item = usize> {
        [set_footprint(&self.threads), self.labels.footprint()]
            .into_iter()
            .chain(self.stacks.table_sizes())
            .chain(self.jit.footprints())
            .chain(self.accounts.iter().flat_map(Account::footprints))
    }

    fn text_bytes(&self) -> usize {
        self.stacks.text_bytes + self.thread_text_bytes + self.operations.footprint()
    }

    pub fn footprint(&self) -> usize {
        self.table_sizes().sum::<usize>() + self.text_bytes()
    }

    /// Whether the largest table can grow within the limit. Growing allocates twice its size while the old table still
    /// exists.
    pub(super) fn has_room(&self) -> bool {
        let (sum, largest) = self
            .table_sizes()
            .fold((self.text_bytes(), 0), |(sum, largest), size| (sum + size, size.max(largest)));
        sum + 2 * largest < self.memory_limit
    }

    /// Whether the timeline holds every sample of every account.
    pub fn is_fully_timed(&self) -> bool {
        !self.timeline.slots().is_empty() && self.accounts.iter().all(Account::is_fully_timed)
    }

    /// Whether the profile holds any compilation.
    pub fn has_compilations(&self) -> bool {
        !self.jit.compilations.is_empty()
    }

    /// The compilations that a compile log or the option `jit` has reported.
    pub fn compilations(&self) -> &[Compilation] {
        &self.jit.compilations
    }

    /// Whether samples were dropped for want of memory.
    pub fn overflowed(&self) -> bool {
        self.accounts.iter().any(|account| account.overflow.samples > 0)
    }

    /// The frames of a trace, leaf first.
    pub fn frames(&self, trace: Trace) -> impl Iterator<Item = Frame> {
        trace.class.map(Frame::of).into_iter().chain(self.frames_from(trace.leaf))
    }

    /// The frames from a node in the tree of calls to its root.
    pub(crate) fn frames_from(&self, leaf: u32) -> impl Iterator<Item = Frame> {
        self.stacks.calls.path(leaf).map(|index| self.frame(index))
    }

    pub(crate) fn calls(&self) -> &Tree {
        &self.stacks.calls
    }

    /// The frame that a value in the tree of calls stands for.
    pub(crate) fn frame(&self, index: u32) -> Frame {
        self.stacks.frames[index as usize]
    }

    pub fn method(&self, frame: Frame) -> &Method {
        &self.stacks.methods[frame.method.0 as usize]
    }

    /// Every method of the profile, at the index of its id.
    pub fn methods(&self) -> impl Iterator<Item = &Method> {
        self.stacks.methods.iter()
    }

    pub fn thread(&self, trace: Trace) -> Option<&Thread> {
        trace.thread.map(|index| &self.threads[index as usize])
    }

    pub(crate) fn thread_at(&self, index: u32) -> &Thread {
        &self.threads[index as usize]
    }

    pub(super) fn intern_thread(&mut self, id: ThreadId, thread: &Thread) {
        let (has_room, known) = (self.has_room(), self.threads.len());
        self.ids.threads.extend(intern(&mut self.threads, thread, has_room).map(|index| (id, index)));
        self.thread_text_bytes += (self.threads.len() - known) * (thread.text_len() + NAME_OVERHEAD);
    }

    pub fn labels(&self, index: Option<u32>) -> Option<&Labels> {
        index.map(|index| self.labels.get(index))
    }

    fn trace_of(&self, sample: &Sample) -> Option<Trace> {
        let thread = self.ids.threads.get(&sample.thread).copied();
        let thread =
            if self.detail.threads { Some(thread?) } else { thread.filter(|_| is_of_holder(sample)) };
        let class =
            sample.payload.class().map_or(Some(None), |class| self.stacks.method_id(class).map(Some))?;
        let is_asleep = matches!(sample.payload, Payload::Wall { is_running: false, .. });
        let labels = sample.labels.and_then(|labels| self.ids.labels.get(&labels).copied());
        Some(Trace { leaf: *self.ids.stacks.get(&sample.stack)?, class, thread, labels, is_asleep })
    }

    pub(super) fn add_sample(&mut self, sample: &Sample) -> Option<()> {
        if is_of_holder(sample)
            && let Some(thread) = self.ids.described_threads.get(&sample.thread).cloned()
        {
            self.intern_thread(sample.thread, &thread);
        }
        let (trace, has_room) = (self.trace_of(sample), self.has_room());
        let amount = Amount { samples: sample.count, weight: sample.weight.saturating_mul(sample.count) };
        let kind = sample.payload.kind();
        let is_running =
            matches!(sample.payload, Payload::EXECUTION | Payload::Wall { is_running: true, .. });
        if let Some(trace) = trace.filter(|_| self.detail.safepoints && is_running) {
            self.markers.safepoints.add_sample(sample.time, trace.leaf, self.memory_limit);
        }
        let trace = self.open_account(kind)?.add(trace, amount, has_room).filter(|_| self.detail.times)?;
        let max_spare_cells = (self.memory_limit / 512).min(MAX_SPARE_CELLS);
        while self
            .accounts
            .iter()
            .any(|account| account.cells.len() > max_spare_cells + 2 * account.traces().len())
        {
            self.coarsen();
        }
        let (span, is_one_period) = match sample.payload {
            Payload::Wall { span, .. } => (span, false),
            Payload::Monitor(wait) | Payload::Park(wait, _) => (wait.duration, true),
            Payload::NativeLock { duration, .. } => (duration, true),
            Payload::Call(_) => (Duration::from_nanos(sample.weight), true),
            _ => (Duration::ZERO, false),
        };
        let shares = self.spread(sample.time, span, if is_one_period { amount.weight } else { sample.count });
        let first_slot = self.timeline.slot_of(sample.time);
        let cells = &mut self.open_account(kind)?.cells;
        let mut add = |slot, amount| *cells.entry((slot, trace as u32)).or_default() += amount;
        if is_one_period {
            // A wait or a call counts as a sample where it begins, and its weight covers all of its duration.
            add(first_slot, Amount { weight: 0, ..amount });
            shares.for_each(|(slot, weight)| add(slot, Amount { samples: 0, weight }));
        } else {
            for (slot, samples) in shares {
                add(slot, Amount { samples, weight: sample.weight.saturating_mul(samples) });
            }
        }
        Some(())
    }

    pub(super) fn add_code_site(&mut self, sample: &Sample) -> Option<()> {
        let site = sample.site.filter(|_| self.detail.code)?;
        let is_its_own = |account: &&Account| account.is_open && account.metric.kind == sample.payload.kind();
        self.code.add_samples(&self.accounts.iter().find(is_its_own)?.metric.name, site, sample.count);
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

    pub(super) fn add_pause(&mut self, Pause { start, duration }: Pause) {
        self.pauses.add(duration);
        if self.operations.keeps_calls() {
            self.operations.add_pause(Pause { start, duration });
        }
        if self.detail.times {
            for (slot, weight) in self.spread(start, duration, duration.as_nanos() as u64) {
                *self.timeline.pauses.entry((slot, 0)).or_default() += Amount { samples: 1, weight };
            }
        }
    }
}
