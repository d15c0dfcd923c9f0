//! The call tree of the HTML report, which keeps the line and the tier of each frame.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jvmprof_model::{Execution, Frame, Method, MethodKind, frame_format};

use crate::latency::StackTime;
use crate::named_stacks::{NameId, NamedStacks};
use crate::profile::{Account, Amount, Profile, Trace};
use crate::roles;
use crate::tree::{ROOT, Tree};
use crate::view::View;

/// What kind of code a frame is, or what else it stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum FrameMode {
    Java(Execution),
    Kernel,
    /// The class of an allocated object or of a lock.
    Class,
    /// A placeholder for frames that are missing.
    NoCode,
    Vm,
    Native,
    Thread,
    /// The label values that stacks are grouped by.
    Group,
    /// What the time of a call was spent on.
    Cause,
}

impl FrameMode {
    fn of(method: &Method, execution: Execution) -> Self {
        match method.kind {
            MethodKind::Java => Self::Java(execution),
            MethodKind::Kernel => Self::Kernel,
            MethodKind::Class => Self::Class,
            MethodKind::Label => Self::NoCode,
            kind if kind == MethodKind::Stub || roles::is_vm_code(method) => Self::Vm,
            _ => Self::Native,
        }
    }
}

/// What the report tells samples apart by, besides time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CellKey {
    /// The index of the stack's node plus one, so that 0 is the root.
    pub node: u64,
    /// An index into the threads.
    pub thread: u64,
    /// An index into the parts.
    pub part: u64,
    /// An index into the label sets.
    pub labels: u64,
}

/// The samples of one key in one slot of the timeline.
pub struct Cell {
    pub key: CellKey,
    /// The slot, counted from the timeline's first.
    pub slot: u64,
    pub amount: Amount,
}

pub struct CallTree<'a> {
    pub named: NamedStacks<'a>,
    skip: usize,
    /// The value of each node is an index into `locations`.
    pub tree: Tree,
    /// Each location is a name, a line, and an index into `modes`.
    pub locations: IndexSet<(NameId, u16, usize), RandomState>,
    location_of: HashMap<Frame, u32>,
    pub modes: IndexSet<FrameMode, RandomState>,
    /// The names of the threads. The first is empty, and stands for an unknown thread.
    pub threads: IndexSet<String, RandomState>,
    /// Indices of the profile's label sets. The first entry is for samples without labels.
    pub label_sets: IndexSet<Option<u32>, RandomState>,
    /// The parts into which the summary splits a total, by their keys. The first is for samples in no part.
    pub parts: IndexSet<Option<&'static str>, RandomState>,
}

impl<'a> CallTree<'a> {
    pub fn new(profile: &'a Profile, view: View<'a>) -> Self {
        let (tree, locations, location_of, modes) = Default::default();
        let (skip, threads) = (view.options.skip.into(), [String::new()].into_iter().collect());
        Self {
            named: NamedStacks::new(profile, view),
            skip,
            tree,
            locations,
            location_of,
            modes,
            threads,
            label_sets: [None].into_iter().collect(),
            parts: [None].into_iter().collect(),
        }
    }

    fn location(&mut self, name: NameId, line: u16, mode: FrameMode) -> u32 {
        self.locations.insert_full((name, line, self.modes.insert_full(mode).0)).0 as u32
    }

    fn location_of(&mut self, frame: Frame) -> u32 {
        self.location_of.get(&frame).copied().unwrap_or_else(|| {
            let (name, mode) =
                (self.named.name_of(frame), FrameMode::of(self.named.profile.method(frame), frame.execution));
            let location = self.location(name, frame.line, mode);
            *self.location_of.entry(frame).or_insert(location)
        })
    }

    /// Adds the stack of a call's time below a frame with the title of its `cause`.
    pub fn add_cause(&mut self, cause: &str, time: &StackTime) -> Option<CellKey> {
        let name = self.named.intern(cause.into(), None);
        let location = self.location(name, 0, FrameMode::Cause);
        let root = self.tree.child(ROOT, location, true)?;
        let node = time.leaf.map_or(Some(root), |leaf| self.add_stack(root, Trace::of_stack(leaf)))?;
        Some(CellKey { node: u64::from(node) + 1, thread: 0, part: 0, labels: 0 })
    }

    /// Adds a trace's stack below `root` and returns its node, or `None` if the filters leave it out.
    fn add_stack(&mut self, root: u32, trace: Trace) -> Option<u32> {
        let (stack, profile) = (self.named.name_stack(trace)?, self.named.profile);
        let mut path: Vec<_> =
            profile.frames(Trace { class: None, ..trace }).map(|frame| self.location_of(frame)).collect();
        path.truncate(path.len().saturating_sub(self.skip));
        path.extend(
            stack.thread.into_iter().rev().flatten().map(|name| self.location(name, 0, FrameMode::Thread)),
        );
        path.extend(stack.groups.into_iter().flatten().map(|name| self.location(name, 0, FrameMode::Group)));
        let class = trace.class.map(|class| self.location_of(Frame::of(class)));
        path.into_iter()
            .rev()
            .chain(class)
            .try_fold(root, |parent, location| self.tree.child(parent, location, true))
    }

    fn add(&mut self, account: &Account, trace: Trace) -> Option<CellKey> {
        let (node, profile) = (self.add_stack(ROOT, trace)?, self.named.profile);
        // A virtual thread is one entry, whichever carriers it has run on.
        let thread = profile.thread(trace).and_then(|thread| frame_format::thread(thread).next_back());
        let thread = self.threads.insert_full(thread.unwrap_or_default()).0;
        Some(CellKey {
            node: u64::from(node) + 1,
            thread: thread as u64,
            part: self.parts.insert_full(roles::part_of(profile, account, trace)).0 as u64,
            labels: self.label_sets.insert_full(trace.labels).0 as u64,
        })
    }

    /// Adds the account's traces that pass the filters, and returns their amounts: for each slot if `is_timed`, and
    /// otherwise all in slot 0.
    pub fn add_account(&mut self, account: &Account, is_timed: bool) -> Vec<Cell> {
        let keys: Vec<_> = account.traces().map(|(trace, _)| self.add(account, trace)).collect();
        if !is_timed {
            let cells = keys.into_iter().zip(account.traces());
            return cells
                .filter_map(|(key, (_, amount))| Some(Cell { key: key?, slot: 0, amount }))
                .collect();
        }
        let first = self.named.profile.timeline.slots().start;
        let cell = |(&(slot, trace), &amount): (&(i32, u32), _)| {
            Some(Cell { key: keys[trace as usize]?, slot: (i64::from(slot) - first) as u64, amount })
        };
        account.cells.iter().filter_map(cell).collect()
    }

    /// The name, the class and the line of each location that has a line number.
    pub fn lines(&self) -> impl Iterator<Item = (NameId, &'a str, u16)> {
        let with_lines = self.locations.iter().filter(|&&(_, line, _)| line > 0);
        with_lines.filter_map(|&(name, line, _)| Some((name, &*self.named.frame(name)?.0.owner, line)))
    }
}
