//! Samples added up by stack, in bounded memory.

use std::time::Duration;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use crate::footprint::{self, NAME_OVERHEAD};
use crate::{Accounting, Event, Frame, Method, MethodId, MethodKind, Sink, Stack, StackId, Thread, ThreadId};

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
    pub weight: Duration,
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.weight += other.weight;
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

/// A stack, and the thread if threads are told apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Trace {
    leaf: u32,
    thread: Option<u32>,
}

/// Where the stream's ids lead. Those that are missing found no room.
#[derive(Default)]
struct Ids {
    methods: HashMap<MethodId, MethodId>,
    stacks: HashMap<StackId, u32>,
    threads: HashMap<ThreadId, u32>,
}

pub struct Profile {
    detail: Detail,
    interval: Duration,
    memory_limit: usize,
    text_bytes: usize,
    methods: IndexSet<Method>,
    threads: IndexSet<Thread>,
    nodes: IndexSet<Node>,
    amounts: HashMap<Trace, Amount>,
    ids: Ids,
    accounting: Accounting,
    /// Samples that reached us but whose stacks found no room.
    overflow: Amount,
    /// The weight of the samples that never reached us.
    dropped_weight: Duration,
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
    /// `interval` is what a dropped sample is taken to weigh.
    pub fn new(detail: Detail, interval: Duration, memory_limit: usize) -> Self {
        let mut methods = IndexSet::default();
        methods.insert(Method::bare(MethodKind::Label, "[truncated]"));
        Self {
            detail,
            interval,
            memory_limit,
            text_bytes: 0,
            methods,
            threads: IndexSet::default(),
            nodes: IndexSet::default(),
            amounts: HashMap::default(),
            ids: Ids::default(),
            accounting: Accounting::default(),
            overflow: Amount::default(),
            dropped_weight: Duration::ZERO,
        }
    }

    /// Goes on with the settings of another run.
    pub fn resume(&mut self, detail: Detail, interval: Duration, memory_limit: usize) {
        (self.detail, self.interval, self.memory_limit) = (detail, interval, memory_limit);
        self.ids = Ids::default();
    }

    pub fn detail(&self) -> Detail {
        self.detail
    }

    pub fn footprint(&self) -> usize {
        set_footprint(&self.methods)
            + set_footprint(&self.threads)
            + set_footprint(&self.nodes)
            + footprint::of_map(&self.amounts)
            + self.text_bytes
    }

    /// The next entry may double a table, so growth stops at half of the limit.
    fn has_room(&self) -> bool {
        self.footprint() < self.memory_limit / 2
    }

    /// Whether samples were dropped for want of memory.
    pub fn overflowed(&self) -> bool {
        self.overflow.samples > 0
    }

    /// The stream's accounting, with the samples that found no room here counted as dropped.
    pub fn accounting(&self) -> Accounting {
        Accounting {
            recorded: self.accounting.recorded.saturating_sub(self.overflow.samples),
            dropped: self.accounting.dropped + self.overflow.samples,
            sampled_time: self.accounting.sampled_time.saturating_sub(self.overflow.weight),
            ..self.accounting
        }
    }

    pub(crate) fn dropped(&self) -> Amount {
        Amount { samples: self.accounting().dropped, weight: self.dropped_weight + self.overflow.weight }
    }

    pub(crate) fn traces(&self) -> impl Iterator<Item = (Trace, Amount)> {
        self.amounts.iter().map(|(&trace, &amount)| (trace, amount))
    }

    /// Leaf first.
    pub(crate) fn frames(&self, trace: Trace) -> impl Iterator<Item = Frame> {
        let node = |index: u32| self.nodes.get_index(index as usize);
        std::iter::successors(node(trace.leaf), move |callee| node(callee.caller)).map(|node| node.frame)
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

    fn amount_of(&mut self, stack: StackId, thread: ThreadId) -> Option<&mut Amount> {
        let thread = if self.detail.threads { Some(*self.ids.threads.get(&thread)?) } else { None };
        let trace = Trace { leaf: *self.ids.stacks.get(&stack)?, thread };
        (self.amounts.contains_key(&trace) || self.has_room()).then(|| self.amounts.entry(trace).or_default())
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
            Event::Sample(sample) => {
                let amount = Amount { samples: sample.count.into(), weight: sample.weight * sample.count };
                match self.amount_of(sample.stack, sample.thread) {
                    Some(sum) => *sum += amount,
                    None => self.overflow += amount,
                }
            }
            Event::Accounting(_, accounting) => {
                self.accounting += accounting;
                self.dropped_weight += self.interval.mul_f64(accounting.dropped as f64);
            }
            Event::Forget => self.ids = Ids::default(),
        }
    }
}
