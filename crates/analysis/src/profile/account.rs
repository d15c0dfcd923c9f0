//! The samples of one metric, added up by trace.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use jvmprof_model::{Accounting, MethodId, Metric, footprint};

use super::amount::Amount;
use super::timeline::Cells;

/// The key under which samples are added up: the stack, the class of the object or lock if there is one, and the thread
/// and the labels if the profile keeps those apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Trace {
    pub(crate) leaf: u32,
    pub class: Option<MethodId>,
    pub thread: Option<u32>,
    pub labels: Option<u32>,
    /// Whether this is a wall-clock sample of a thread that was not running.
    pub is_asleep: bool,
}

impl Trace {
    pub(crate) fn of_stack(leaf: u32) -> Self {
        Self { leaf, class: None, thread: None, labels: None, is_asleep: false }
    }
}

/// The samples of one metric, and the count of those that were lost.
#[derive(Clone)]
pub struct Account {
    pub metric: Metric,
    /// Whether the current run adds to this account.
    pub(super) is_open: bool,
    /// Whether this account is the base of a comparison.
    pub is_base: bool,
    amounts: IndexMap<Trace, Amount, RandomState>,
    /// The same amounts over time, if the profile keeps times.
    pub(crate) cells: Cells,
    accounting: Accounting,
    /// The samples that arrived, but whose stacks found no room within the memory limit.
    pub(super) overflow: Amount,
    /// The estimated weight of the samples that were dropped before they arrived.
    dropped_weight: u64,
}

impl Account {
    pub(super) fn new(metric: Metric) -> Self {
        let (amounts, cells, accounting, overflow) = Default::default();
        Self {
            metric,
            is_open: true,
            is_base: false,
            amounts,
            cells,
            accounting,
            overflow,
            dropped_weight: 0,
        }
    }

    /// Adds the amount and returns the trace's index. If the trace is missing or finds no room, the amount counts as
    /// overflow.
    pub(super) fn add(&mut self, trace: Option<Trace>, amount: Amount, has_room: bool) -> Option<usize> {
        let Some(trace) = trace.filter(|trace| has_room || self.amounts.contains_key(trace)) else {
            self.overflow += amount;
            return None;
        };
        let entry = self.amounts.entry(trace);
        let index = entry.index();
        *entry.or_default() += amount;
        Some(index)
    }

    /// Each remainder is carried on to the next trace. The total thus stays within one grain, and most small traces go.
    pub(super) fn round_to_grain(&mut self, grain: u64, by_weight: bool) {
        let mut carried = grain / 2;
        self.cells.clear();
        self.amounts.retain(|_, amount| {
            let exact = if by_weight { amount.weight } else { amount.samples };
            let sum = carried.saturating_add(exact);
            carried = sum % grain;
            let scaled =
                |part: u64| (u128::from(part) * u128::from(sum - carried) / u128::from(exact.max(1))) as u64;
            *amount = Amount { samples: scaled(amount.samples), weight: scaled(amount.weight) };
            sum >= grain
        });
    }

    pub(super) fn add_accounting(&mut self, accounting: Accounting) {
        self.accounting += accounting;
        let weight = self.metric.interval.saturating_mul(accounting.dropped);
        self.dropped_weight = self.dropped_weight.saturating_add(weight);
    }

    /// The stream's accounting, with the samples that found no room here counted as dropped.
    pub fn accounting(&self) -> Accounting {
        Accounting {
            recorded: self.accounting.recorded.saturating_sub(self.overflow.samples),
            dropped: self.accounting.dropped.saturating_add(self.overflow.samples),
            weight: self.accounting.weight.saturating_sub(self.overflow.weight),
            ..self.accounting
        }
    }

    /// The samples that were taken, but whose stacks found no room within the memory limit.
    pub fn overflow(&self) -> Amount {
        self.overflow
    }

    pub fn dropped(&self) -> Amount {
        let weight = self.dropped_weight.saturating_add(self.overflow.weight);
        Amount { samples: self.accounting().dropped, weight }
    }

    /// Whether over 1% of the samples were dropped, which can distort the profile.
    pub fn has_many_drops(&self) -> bool {
        self.accounting().dropped > self.accounting().recorded / 100
    }

    /// Whether the timeline holds every sample. A run that kept no times may have added to this account too.
    pub(super) fn is_fully_timed(&self) -> bool {
        let samples = |amount: &Amount| u128::from(amount.samples);
        self.cells.values().map(samples).sum::<u128>() == self.amounts.values().map(samples).sum()
    }

    pub fn traces(&self) -> impl ExactSizeIterator<Item = (Trace, Amount)> {
        self.amounts.iter().map(|(&trace, &amount)| (trace, amount))
    }

    pub(super) fn footprints(&self) -> [usize; 2] {
        [footprint::of_indexed::<(Trace, Amount)>(self.amounts.capacity()), footprint::of_map(&self.cells)]
    }
}
