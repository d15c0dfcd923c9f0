//! The report's tree of calls, which keeps the line and the tier of each frame.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jvmprof_model::{Execution, Frame, Method, MethodKind, frame_format};

use crate::profile::{Account, Amount, Profile, Trace};
use crate::roles;
use crate::shaped::{Name, Shaped};
use crate::tree::{ROOT, Tree};
use crate::view::View;

/// What kind of code a frame is, or what else it stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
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
}

impl Mode {
    fn of(method: &Method, execution: Execution) -> Self {
        match method.kind {
            MethodKind::Java => Self::Java(execution),
            MethodKind::Kernel => Self::Kernel,
            MethodKind::Class => Self::Class,
            MethodKind::Label => Self::NoCode,
            kind if kind == MethodKind::Stub || roles::is_of_vm(method) => Self::Vm,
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
    pub is_idle: bool,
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

pub struct Calls<'a> {
    pub shaped: Shaped<'a>,
    skip: usize,
    /// Of indices into `places`.
    pub tree: Tree,
    /// A name, a line, and an index into `modes`.
    pub places: IndexSet<(Name, u16, usize), RandomState>,
    place_of: HashMap<Frame, u32>,
    pub modes: IndexSet<Mode, RandomState>,
    /// The first stands for any that is not known.
    pub threads: IndexSet<String, RandomState>,
    /// The profile's sets of labels. The first is none.
    pub label_sets: IndexSet<Option<u32>, RandomState>,
}

impl<'a> Calls<'a> {
    pub fn new(profile: &'a Profile, view: View<'a>) -> Self {
        let (tree, places, place_of, modes) = Default::default();
        let (skip, threads) = (view.shape.skip.into(), [String::new()].into_iter().collect());
        Self {
            shaped: Shaped::new(profile, view),
            skip,
            tree,
            places,
            place_of,
            modes,
            threads,
            label_sets: [None].into_iter().collect(),
        }
    }

    fn place(&mut self, name: Name, line: u16, mode: Mode) -> u32 {
        self.places.insert_full((name, line, self.modes.insert_full(mode).0)).0 as u32
    }

    fn place_of(&mut self, frame: Frame) -> u32 {
        self.place_of.get(&frame).copied().unwrap_or_else(|| {
            let (name, mode) =
                (self.shaped.name_of(frame), Mode::of(self.shaped.profile.method(frame), frame.execution));
            let place = self.place(name, frame.line, mode);
            *self.place_of.entry(frame).or_insert(place)
        })
    }

    /// Adds a trace to the tree and returns its key, or `None` if the filters leave it out.
    fn add(&mut self, account: &Account, trace: Trace) -> Option<CellKey> {
        let (shown, profile) = (self.shaped.show(trace)?, self.shaped.profile);
        let mut path: Vec<_> =
            profile.frames(Trace { class: None, ..trace }).map(|frame| self.place_of(frame)).collect();
        path.truncate(path.len().saturating_sub(self.skip));
        path.extend(shown.thread.into_iter().rev().flatten().map(|name| self.place(name, 0, Mode::Thread)));
        path.extend(shown.group.map(|name| self.place(name, 0, Mode::Group)));
        let class = trace.class.map(|class| self.place_of(Frame::of(class)));
        let node = path
            .into_iter()
            .rev()
            .chain(class)
            .try_fold(ROOT, |parent, place| self.tree.child(parent, place, true))?;
        // A virtual thread is one entry, whichever carriers it has run on.
        let thread = profile.thread(trace).and_then(|thread| frame_format::thread(thread).next_back());
        let thread = self.threads.insert_full(thread.unwrap_or_default()).0;
        Some(CellKey {
            node: u64::from(node) + 1,
            thread: thread as u64,
            is_idle: roles::is_idle_wait(profile, account, trace),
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
        let first = self.shaped.profile.timeline.slots().start;
        let cell = |(&(slot, trace), &amount): (&(i32, u32), _)| {
            Some(Cell { key: keys[trace as usize]?, slot: (i64::from(slot) - first) as u64, amount })
        };
        account.cells.iter().filter_map(cell).collect()
    }

    /// Each line of Java that occurs, with its name and its class.
    pub fn lines(&self) -> impl Iterator<Item = (Name, &'a str, u16)> {
        let with_lines = self.places.iter().filter(|&&(_, line, _)| line > 0);
        with_lines.filter_map(|&(name, line, _)| Some((name, &*self.shaped.frame(name)?.0.owner, line)))
    }
}
