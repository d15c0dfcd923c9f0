//! Names, filters and merges the stacks of a profile under the view options.

use std::collections::BTreeMap;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use jvmprof_model::{Frame, Method, frame_format};
use jvmprof_options::Pattern;

use crate::categories;
use crate::profile::{Account, Amount, Profile, Trace};
use crate::tree::{ROOT, Tree};
use crate::view::View;

/// An index into the frame names.
pub type NameId = u32;

/// Whether a frame, or any frame of a stack, matches an include pattern and an exclude pattern.
type Matches = (bool, bool);

struct NameEntry {
    matches: Matches,
    /// One of the frames that have this name, or `None` for the pseudo-frame of a thread or a group.
    frame: Option<Frame>,
}

pub struct NamedStacks<'a> {
    pub profile: &'a Profile,
    view: View<'a>,
    names: IndexMap<String, NameEntry, RandomState>,
    frames: HashMap<Frame, NameId>,
    /// The stacks as a tree whose values are names.
    paths: Tree,
    /// For each node of the profile's tree: its node in `paths`, how many frames remain to be skipped, and which
    /// patterns the frames up to it match.
    nodes: Vec<(u32, u16, Matches)>,
    threads: HashMap<u32, [Option<NameId>; 2]>,
    groups: HashMap<Option<u32>, NameId>,
    /// Whether stacks with different labels stay apart, as pprof and OTLP need.
    pub keeps_labels: bool,
}

/// A stack as a view shows it. Stacks whose frames have the same names are equal.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NamedStack {
    path: u32,
    class: Option<NameId>,
    /// The pseudo-frames of the thread, root first.
    pub(crate) thread: [Option<NameId>; 2],
    /// The frames for the labels that stacks are grouped by, and for the category. They come before the thread.
    pub(crate) groups: [Option<NameId>; 2],
    /// The sample's label set, if the view keeps all labels.
    pub labels: Option<u32>,
}

impl NamedStack {
    /// As [`NamedStacks::names`], from [`NamedStacks::paths`] alone, which threads can share.
    pub fn names(self, paths: &Tree) -> impl Iterator<Item = NameId> {
        (self.class.into_iter())
            .chain(paths.path(self.path))
            .chain(self.thread.into_iter().rev().flatten())
            .chain(self.groups.into_iter().flatten())
    }
}

pub struct Row {
    pub stack: NamedStack,
    pub amount: Amount,
}

fn either(a: Matches, b: Matches) -> Matches {
    (a.0 || b.0, a.1 || b.1)
}

impl<'a> NamedStacks<'a> {
    pub fn new(profile: &'a Profile, view: View<'a>) -> Self {
        let ((names, frames, nodes, threads, groups), paths) =
            (Default::default(), Tree::sized_like(profile.calls()));
        let mut named =
            Self { profile, view, names, frames, paths, nodes, threads, groups, keeps_labels: false };
        // This caches the name of each frame, by the frame's index.
        let mut names = Vec::<Option<(NameId, Matches)>>::new();
        named.nodes.reserve_exact(profile.calls().nodes().len());
        for node in profile.calls().nodes() {
            names.resize(names.len().max(node.value as usize + 1), None);
            let (name, of_frame) = *names[node.value as usize].get_or_insert_with(|| {
                let name = named.name_of(profile.frame(node.value));
                (name, named.names[name as usize].matches)
            });
            let (caller, skip, matches) = named.node(node.parent);
            let path = if skip > 0 { None } else { named.paths.child(caller, name, true) };
            named.nodes.push((path.unwrap_or(ROOT), skip.saturating_sub(1), either(matches, of_frame)));
        }
        named
    }

    fn node(&self, index: u32) -> (u32, u16, Matches) {
        self.nodes.get(index as usize).copied().unwrap_or((ROOT, self.view.options.skip, (false, false)))
    }

    pub fn name_count(&self) -> usize {
        self.names.len()
    }

    pub fn text(&self, name: NameId) -> &str {
        self.names.get_index(name as usize).map_or("", |(text, _)| text)
    }

    /// One of the frames that have this name.
    pub fn frame(&self, name: NameId) -> Option<(&'a Method, Frame)> {
        self.names[name as usize].frame.map(|frame| (self.profile.method(frame), frame))
    }

    /// The weight or the number of samples, whichever the view options count.
    pub fn count(&self, amount: Amount) -> u64 {
        if self.view.options.total { amount.weight } else { amount.samples }
    }

    pub(crate) fn intern(&mut self, text: String, frame: Option<Frame>) -> NameId {
        let View { options: view_options, matcher, .. } = &self.view;
        let by_patterns = |text: &str| {
            // Text output has dots in class names and collapsed stacks have slashes, so a pattern may use either.
            let any = |patterns: &[Pattern]| {
                patterns.iter().any(|p| Pattern(p.0.replace('/', ".")).matches(&text.replace('/', ".")))
            };
            (any(&view_options.include), any(&view_options.exclude))
        };
        let entry = self.names.entry(text);
        let index = entry.index();
        entry.or_insert_with_key(|text| NameEntry { matches: matcher.unwrap_or(&by_patterns)(text), frame });
        index as NameId
    }

    pub(crate) fn name_of(&mut self, frame: Frame) -> NameId {
        self.frames.get(&frame).copied().unwrap_or_else(|| {
            let name = self.intern(
                frame_format::frame(self.profile.method(frame), frame, &self.view.options),
                Some(frame),
            );
            self.frames.insert(frame, name);
            name
        })
    }

    fn names_of_thread(&mut self, trace: Trace) -> Option<[Option<NameId>; 2]> {
        let (index, thread) =
            trace.thread.zip(self.profile.thread(trace)).filter(|_| self.view.options.threads)?;
        if !self.threads.contains_key(&index) {
            let mut names = frame_format::thread(thread).map(|text| self.intern(text, None));
            let names = [names.next(), names.next()];
            self.threads.insert(index, names);
        }
        self.threads.get(&index).copied()
    }

    fn name_of_group(&mut self, labels: Option<u32>) -> NameId {
        self.groups.get(&labels).copied().unwrap_or_else(|| {
            let name = self
                .intern(frame_format::group(self.profile.labels(labels), &self.view.options.groups), None);
            *self.groups.entry(labels).or_insert(name)
        })
    }

    /// Returns the named stack of a trace, or `None` if the filters reject it or all of its frames are skipped.
    pub(crate) fn name_stack(&mut self, trace: Trace) -> Option<NamedStack> {
        let (path, _, matches) = self.node(trace.leaf);
        let class = trace.class.map(|class| self.name_of(Frame::of(class)));
        let thread = self.names_of_thread(trace).unwrap_or_default();
        let group = (!self.view.options.groups.is_empty()).then(|| self.name_of_group(trace.labels));
        let category =
            self.view.options.classify.then(|| self.intern(categories::of(self.profile, trace).into(), None));
        let others = thread
            .into_iter()
            .chain([class, group, category])
            .flatten()
            .map(|name| self.names[name as usize].matches);
        let (is_included, is_excluded) = others.fold(matches, either);
        let stack = NamedStack {
            path,
            class,
            thread,
            groups: [group, category],
            labels: trace.labels.filter(|_| self.keeps_labels),
        };
        ((is_included || self.view.options.include.is_empty())
            && !is_excluded
            && self.names(stack).next().is_some())
        .then_some(stack)
    }

    /// The names of a stack's frames, leaf first and with its thread and group last.
    pub fn names(&self, stack: NamedStack) -> impl Iterator<Item = NameId> {
        stack.names(&self.paths)
    }

    pub fn paths(&self) -> &Tree {
        &self.paths
    }

    /// The stacks that pass the filters, heaviest first.
    pub fn rows(&mut self, account: &Account) -> Vec<Row> {
        let mut rows = Vec::with_capacity(account.traces().len());
        rows.extend(
            account
                .traces()
                .filter_map(|(trace, amount)| Some(Row { stack: self.name_stack(trace)?, amount })),
        );
        // Traces and paths are both numbered as they first occur, so the rows are nearly sorted already.
        rows.sort_by_key(|row| row.stack);
        rows.dedup_by(|next, row| (next.stack == row.stack).then(|| row.amount += next.amount).is_some());
        rows.sort_by_key(|row| std::cmp::Reverse(row.amount.weight));
        rows
    }

    /// Each stack of either account, with its amount in the base and in the new account.
    pub fn paired_rows(&mut self, accounts: [&Account; 2]) -> BTreeMap<NamedStack, [Amount; 2]> {
        let mut pairs = BTreeMap::<_, [Amount; 2]>::new();
        for (side, account) in accounts.into_iter().enumerate() {
            for row in self.rows(account) {
                pairs.entry(row.stack).or_default()[side] = row.amount;
            }
        }
        pairs
    }

    /// The self amount and the total amount of each name, by its index.
    pub(crate) fn self_and_total(&self, rows: &[Row]) -> Vec<[Amount; 2]> {
        let mut amounts = vec![[Amount::default(); 2]; self.names.len()];
        // A recursive method counts once for each stack.
        let mut last_row = vec![usize::MAX; self.names.len()];
        for (index, row) in rows.iter().enumerate() {
            for (depth, name) in self.names(row.stack).map(|name| name as usize).enumerate() {
                if depth == 0 {
                    amounts[name][0] += row.amount;
                }
                if std::mem::replace(&mut last_row[name], index) != index {
                    amounts[name][1] += row.amount;
                }
            }
        }
        amounts
    }
}
