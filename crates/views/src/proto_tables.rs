//! The tables of strings, functions and locations that pprof and OTLP share.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jvmprof_analysis::named_stacks::{NameId, NamedStacks};
use jvmprof_analysis::{Account, Amount, Profile, View};
use jvmprof_model::{Labels, Unit};

pub(super) struct ProtoTables<'a> {
    pub named: NamedStacks<'a>,
    /// The string table, whose first entry is empty as both formats require.
    pub strings: IndexSet<String, RandomState>,
    /// Each function is the index of its name in `strings`.
    pub functions: IndexSet<usize, RandomState>,
}

pub(super) struct SampleRow<'a> {
    /// Indices into [`ProtoTables::locations`] plus one.
    pub stack: Vec<u32>,
    pub labels: Option<&'a Labels>,
    /// The number of samples, and their weight.
    pub values: [i64; 2],
}

impl<'a> ProtoTables<'a> {
    /// Both formats have a field for the line, and their viewers expect dots in class names.
    pub fn new(profile: &'a Profile, mut view: View<'a>) -> Self {
        (view.options.lines, view.options.dotted, view.options.annotate, view.options.bcis) =
            (true, true, false, false);
        let mut named = NamedStacks::new(profile, view);
        named.keeps_labels = true;
        Self { named, strings: [String::new()].into_iter().collect(), functions: IndexSet::default() }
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

    pub fn samples(&mut self, account: &Account) -> Vec<SampleRow<'a>> {
        let entry = |stack, labels, Amount { samples, weight }| SampleRow {
            stack,
            labels,
            values: [samples, weight].map(|number| number.min(i64::MAX as u64) as i64),
        };
        let (rows, profile) = (self.named.rows(account), self.named.profile);
        let recorded = rows.iter().map(|row| {
            let stack = self.named.names(row.stack).map(|name| name + 2).collect();
            entry(stack, profile.labels(row.stack.labels), row.amount)
        });
        let dropped = Some(account.dropped()).filter(|dropped| dropped.samples > 0);
        recorded.chain(dropped.map(|dropped| entry(vec![1], None, dropped))).collect()
    }

    /// Returns the function index and the line of each location. Call this after all samples have been made.
    pub fn locations(&mut self) -> Vec<(usize, i64)> {
        let place = |name: NameId| {
            let (text, line) =
                (self.named.text(name), self.named.frame(name).map_or(0, |(_, frame)| frame.line));
            text.strip_suffix(&format!(":{line}"))
                .map_or((text.to_owned(), 0), |function| (function.to_owned(), line.into()))
        };
        let places: Vec<_> = [("[dropped]".to_owned(), 0)]
            .into_iter()
            .chain((0..self.named.name_count() as NameId).map(place))
            .collect();
        let mut location = |(function, line): (String, i64)| {
            let name = self.string(&function);
            (self.functions.insert_full(name).0, line)
        };
        places.into_iter().map(&mut location).collect()
    }
}
