//! A profile's stacks as the shaping options spell, filter and merge them.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jvmprof_options::{Pattern, Shape};

use crate::aggregate::Trace;
use crate::{Account, Amount, Frame, Profile, spelling};

/// An index into the spelled names.
pub(super) type Name = u32;

pub(super) struct Shaped<'a> {
    profile: &'a Profile,
    shape: &'a Shape,
    names: IndexSet<String, RandomState>,
    /// Whether each name matches an `include` pattern, and an `exclude` pattern.
    matches: Vec<(bool, bool)>,
    frames: HashMap<Frame, Name>,
}

/// Stacks that are spelled alike, with one of them to spell.
pub(super) struct Row {
    trace: Trace,
    pub amount: Amount,
}

impl<'a> Shaped<'a> {
    pub fn new(profile: &'a Profile, shape: &'a Shape) -> Self {
        Self { profile, shape, names: IndexSet::default(), matches: Vec::new(), frames: HashMap::default() }
    }

    pub fn text(&self, name: Name) -> &str {
        &self.names[name as usize]
    }

    /// What the options count: weight or samples.
    pub fn count(&self, amount: Amount) -> u64 {
        if self.shape.total { amount.weight } else { amount.samples }
    }

    fn intern(&mut self, text: String) -> Name {
        // Text spells classes with dots and collapsed stacks with slashes: a pattern may use either.
        let dotted = text.replace('/', ".");
        let any =
            |patterns: &[Pattern]| patterns.iter().any(|p| Pattern(p.0.replace('/', ".")).matches(&dotted));
        let (index, is_new) = self.names.insert_full(text);
        if is_new {
            self.matches.push((any(&self.shape.include), any(&self.shape.exclude)));
        }
        index as Name
    }

    fn spell(&mut self, trace: Trace) -> Vec<Name> {
        let (profile, mut names) = (self.profile, Vec::new());
        for frame in profile.frames(trace) {
            let name = self.frames.get(&frame).copied().unwrap_or_else(|| {
                let name = self.intern(spelling::frame(profile.method(frame), frame, self.shape));
                self.frames.insert(frame, name);
                name
            });
            names.push(name);
        }
        if let Some(thread) = profile.thread(trace).filter(|_| self.shape.threads) {
            names.extend(spelling::thread(thread).rev().map(|frame| self.intern(frame)));
        }
        names
    }

    /// A row's frames, leaf first, and its thread last.
    pub fn names(&mut self, row: &Row) -> Vec<Name> {
        self.spell(row.trace)
    }

    /// The stacks that pass the filters, heaviest first.
    pub fn rows(&mut self, account: &Account) -> Vec<Row> {
        // Whole stacks as keys would take many times the profile's memory; 128 bits of hash tell them apart.
        let hashers = [(); 2].map(|()| foldhash::quality::RandomState::default());
        let mut rows = HashMap::<[u64; 2], Row>::default();
        for (trace, amount) in account.traces() {
            let names = self.spell(trace);
            let matches = || names.iter().map(|&name| self.matches[name as usize]);
            let included = self.shape.include.is_empty() || matches().any(|(included, _)| included);
            if included && !matches().any(|(_, excluded)| excluded) {
                let key = hashers.each_ref().map(|hasher| std::hash::BuildHasher::hash_one(hasher, &names));
                rows.entry(key).or_insert(Row { trace, amount: Amount::default() }).amount += amount;
            }
        }
        let mut rows: Vec<_> = rows.into_values().collect();
        rows.sort_unstable_by_key(|row| std::cmp::Reverse(row.amount.weight));
        rows
    }
}
