//! Samples added up by stack, in bounded memory.

use foldhash::HashMap;
use foldhash::fast::RandomState;

use crate::footprint::{self, NAME_OVERHEAD};
use crate::{
    Accounting, Event, Frame, Measure, Method, MethodId, MethodKind, Metric, Sample, Sink, Stack, StackId,
    Thread, ThreadId, Timing,
};

type IndexSet<T> = indexmap::IndexSet<T, RandomState>;

/// What a profile tells apart besides methods. Each multiplies the stacks that it must hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Detail {
    pub threads: bool,
    pub lines: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub samples: u64,
    pub weight: u64,
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.weight = self.weight.saturating_add(other.weight);
    }
}

/// A stack is a path in a tree of calls, so stacks share their common roots.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    caller: u32,
    /// Its method is an index into `Profile::methods`.
    frame: Frame,
}

const ROOT: u32 = u32::MAX;

/// A stack, the class on top of it if any, and the thread if threads are told apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Trace {
    leaf: u32,
    class: Option<MethodId>,
    thread: Option<u32>,
}

/// Where the stream's ids lead. Those that are missing found no room.
#[derive(Default)]
struct Ids {
    methods: HashMap<MethodId, MethodId>,
    stacks: HashMap<StackId, u32>,
    threads: HashMap<ThreadId, u32>,
}

/// The samples of one metric.
pub struct Account {
    pub metric: Metric,
    /// Whether the current run adds to it.
    is_open: bool,
    amounts: HashMap<Trace, Amount>,
    accounting: Accounting,
    /// Samples that reached us but whose stacks found no room.
    overflow: Amount,
    /// The weight of the samples that never reached us.
    dropped_weight: u64,
}

impl Account {
    fn new(metric: Metric) -> Self {
        let (amounts, accounting, overflow) = Default::default();
        Self { metric, is_open: true, amounts, accounting, overflow, dropped_weight: 0 }
    }

    /// The stream's accounting, with the samples that found no room here counted as dropped.
    pub fn accounting(&self) -> Accounting {
        Accounting {
            recorded: self.accounting.recorded.saturating_sub(self.overflow.samples),
            dropped: self.accounting.dropped + self.overflow.samples,
            weight: self.accounting.weight.saturating_sub(self.overflow.weight),
            ..self.accounting
        }
    }

    pub(crate) fn dropped(&self) -> Amount {
        Amount { samples: self.accounting().dropped, weight: self.dropped_weight + self.overflow.weight }
    }

    pub(crate) fn traces(&self) -> impl Iterator<Item = (Trace, Amount)> {
        self.amounts.iter().map(|(&trace, &amount)| (trace, amount))
    }
}

pub struct Profile {
    detail: Detail,
    memory_limit: usize,
    text_bytes: usize,
    methods: IndexSet<Method>,
    threads: IndexSet<Thread>,
    nodes: IndexSet<Node>,
    accounts: Vec<Account>,
    /// Those of the current run, and the sum of the earlier ones.
    timings: [HashMap<MethodId, Timing>; 2],
    ids: Ids,
}

/// The index of `value`, which is added only if `room` allows.
fn intern<T: Clone + Eq + std::hash::Hash>(set: &mut IndexSet<T>, value: &T, room: bool) -> Option<u32> {
    set.get_index_of(value)
        .or_else(|| room.then(|| set.insert_full(value.clone()).0))
        .map(|index| index as u32)
}

fn set_footprint<T>(set: &IndexSet<T>) -> usize {
    set.capacity() * size_of::<(u64, T)>() + footprint::of_table::<usize>(set.capacity())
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
            nodes: IndexSet::default(),
            accounts: Vec::new(),
            timings: Default::default(),
            ids: Ids::default(),
        }
    }

    /// A run adds to the accounts of earlier ones that had the same events.
    pub fn begin_run(&mut self, detail: Detail, metrics: &[Metric], memory_limit: usize) {
        (self.detail, self.memory_limit, self.ids) = (detail, memory_limit, Ids::default());
        self.timings = [HashMap::default(), self.all_timings()];
        self.accounts.iter_mut().for_each(|account| account.is_open = false);
        for metric in metrics.iter().cloned() {
            match self.accounts.iter_mut().find(|account| account.metric.name == metric.name) {
                Some(account) => (account.metric, account.is_open) = (metric, true),
                None => self.accounts.push(Account::new(metric)),
            }
        }
    }

    pub fn accounts(&self) -> &[Account] {
        &self.accounts
    }

    fn open_account(&mut self, measure: Measure) -> Option<&mut Account> {
        self.accounts.iter_mut().find(|account| account.is_open && account.metric.measure == measure)
    }

    /// Empties an account, for a measure whose samples describe a moment.
    pub fn clear(&mut self, measure: Measure) {
        if let Some(account) = self.open_account(measure) {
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

    pub(crate) fn timings(&self) -> impl Iterator<Item = (Frame, Timing)> {
        self.all_timings().into_iter().map(|(method, timing)| (Frame::of(method), timing))
    }

    pub fn detail(&self) -> Detail {
        self.detail
    }

    pub fn footprint(&self) -> usize {
        set_footprint(&self.methods)
            + set_footprint(&self.threads)
            + set_footprint(&self.nodes)
            + self.accounts.iter().map(|account| footprint::of_map(&account.amounts)).sum::<usize>()
            + self.text_bytes
    }

    /// The next entry may double a table, so growth stops at half of the limit.
    fn has_room(&self) -> bool {
        self.footprint() < self.memory_limit / 2
    }

    /// Whether samples were dropped for want of memory.
    pub fn overflowed(&self) -> bool {
        self.accounts.iter().any(|account| account.overflow.samples > 0)
    }

    /// Leaf first.
    pub(crate) fn frames(&self, trace: Trace) -> impl Iterator<Item = Frame> {
        let node = |index: u32| self.nodes.get_index(index as usize);
        let stack = std::iter::successors(node(trace.leaf), move |callee| node(callee.caller));
        trace.class.map(Frame::of).into_iter().chain(stack.map(|node| node.frame))
    }

    pub(crate) fn method(&self, frame: Frame) -> &Method {
        &self.methods[frame.method.0 as usize]
    }

    pub(crate) fn thread(&self, trace: Trace) -> Option<&Thread> {
        trace.thread.map(|index| &self.threads[index as usize])
    }

    fn add_stack(&mut self, stack: &Stack) -> Option<u32> {
        let room = self.has_room();
        let mut caller = ROOT;
        if stack.truncated {
            caller = intern(&mut self.nodes, &Node { caller, frame: Frame::of(MethodId(0)) }, room)?;
        }
        for frame in stack.frames.iter().rev() {
            let method = *self.ids.methods.get(&frame.method)?;
            let line = if self.detail.lines { frame.line } else { 0 };
            caller = intern(
                &mut self.nodes,
                &Node { caller, frame: Frame { method, line, bci: 0, ..*frame } },
                room,
            )?;
        }
        Some(caller)
    }

    fn trace_of(&self, sample: &Sample) -> Option<Trace> {
        let thread = if self.detail.threads { Some(*self.ids.threads.get(&sample.thread)?) } else { None };
        let class = sample
            .occasion
            .class()
            .map_or(Some(None), |class| self.ids.methods.get(&class).copied().map(Some))?;
        Some(Trace { leaf: *self.ids.stacks.get(&sample.stack)?, class, thread })
    }

    fn add_sample(&mut self, sample: &Sample) -> Option<()> {
        let (trace, has_room) = (self.trace_of(sample), self.has_room());
        let account = self.open_account(sample.occasion.measure())?;
        let sum = match trace.filter(|trace| has_room || account.amounts.contains_key(trace)) {
            Some(trace) => account.amounts.entry(trace).or_default(),
            None => &mut account.overflow,
        };
        *sum += Amount {
            samples: sample.count.into(),
            weight: sample.weight.saturating_mul(sample.count.into()),
        };
        Some(())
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
            Event::Thread(..) => {}
            Event::Stack(id, stack) => {
                let leaf = self.add_stack(stack);
                self.ids.stacks.extend(leaf.map(|leaf| (id, leaf)));
            }
            Event::Sample(sample) => _ = self.add_sample(&sample),
            Event::Accounting(_, measure, accounting) => {
                if let Some(account) = self.open_account(measure) {
                    account.accounting += accounting;
                    account.dropped_weight += account.metric.interval * accounting.dropped;
                }
            }
            Event::Timing(_, method, timing) => {
                self.timings[0].extend(self.ids.methods.get(&method).map(|&method| (method, timing)));
            }
            Event::Forget => self.ids = Ids::default(),
        }
    }
}
