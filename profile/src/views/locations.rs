//! What pprof and OTLP share: tables of strings, functions and places in them.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::shaped::{Name, Shaped, View};
use crate::{Account, Profile, Unit};

pub(super) struct Tables<'a> {
    pub shaped: Shaped<'a>,
    /// The first is empty.
    pub strings: IndexSet<String, RandomState>,
    /// By the index of their name.
    pub functions: IndexSet<usize, RandomState>,
}

impl<'a> Tables<'a> {
    /// A line is a field of its own here, and other tools spell classes with dots.
    pub fn new(profile: &'a Profile, mut view: View<'a>) -> Self {
        (view.shape.lines, view.shape.dotted, view.shape.annotate, view.shape.bcis) =
            (true, true, false, false);
        Self {
            shaped: Shaped::new(profile, view),
            strings: [String::new()].into_iter().collect(),
            functions: IndexSet::default(),
        }
    }

    pub fn string(&mut self, text: &str) -> usize {
        self.strings.insert_full(text.into()).0
    }

    /// The name and the unit of an account's weights.
    pub fn value_type(&mut self, account: &Account) -> [usize; 2] {
        let unit = match account.metric.unit {
            Unit::Nanoseconds => "nanoseconds",
            Unit::Bytes => "bytes",
            Unit::Events | Unit::Calls | Unit::Counts => "count",
        };
        [&*account.metric.name, unit].map(|text| self.string(text))
    }

    /// An account's stacks, as indices into [`Self::locations`] plus one, with their samples and weight.
    pub fn samples(&mut self, account: &Account) -> Vec<(Vec<u32>, [i64; 2])> {
        let numbers =
            |samples: u64, weight: u64| [samples, weight].map(|number| number.min(i64::MAX as u64) as i64);
        let rows = self.shaped.rows(account);
        let stack = |row: &super::shaped::Row| self.shaped.names(row.stack).map(|name| name + 2).collect();
        let dropped = Some(account.dropped()).filter(|dropped| dropped.samples > 0);
        let all =
            rows.iter().map(|row| (stack(row), row.amount)).chain(dropped.map(|dropped| (vec![1], dropped)));
        all.map(|(stack, amount)| (stack, numbers(amount.samples, amount.weight))).collect()
    }

    /// Each one's index into the functions, and its line. Call it after all samples are made.
    pub fn locations(&mut self) -> Vec<(usize, i64)> {
        let place = |name: Name| {
            let (text, line) =
                (self.shaped.text(name), self.shaped.frame(name).map_or(0, |(_, frame)| frame.line));
            text.strip_suffix(&format!(":{line}"))
                .map_or((text.to_owned(), 0), |function| (function.to_owned(), line.into()))
        };
        let places: Vec<_> = [("[dropped]".to_owned(), 0)]
            .into_iter()
            .chain((0..self.shaped.name_count() as Name).map(place))
            .collect();
        let mut location = |(function, line): (String, i64)| {
            let name = self.string(&function);
            (self.functions.insert_full(name).0, line)
        };
        places.into_iter().map(&mut location).collect()
    }
}
