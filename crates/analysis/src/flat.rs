//! Flat rankings: the hottest stacks, the hottest leaf frames, and the timed methods.

use std::cmp::Reverse;

use foldhash::HashMap;
use jvmprof_model::{Timing, frame_format};
use jvmprof_options::ViewOptions;

use crate::named_stacks::{NameId, NamedStacks, Row};
use crate::profile::{Account, Amount, Profile};

/// The stacks of one account that pass the filters.
pub struct FlatProfile {
    /// The heaviest stack comes first.
    pub stacks: Vec<Row>,
    total_weight: f64,
}

impl FlatProfile {
    pub fn of(named: &mut NamedStacks, account: &Account) -> Self {
        let stacks = named.rows(account);
        Self { total_weight: stacks.iter().map(|row| row.amount.weight as f64).sum(), stacks }
    }

    /// The percentage of the total weight that `amount` has.
    pub fn percent(&self, amount: Amount) -> f64 {
        100.0 * amount.weight as f64 / self.total_weight.max(1.0)
    }

    /// The name of each leaf frame with its self amount, heaviest first.
    pub fn leaves<'a>(&self, named: &'a NamedStacks) -> Vec<(&'a str, Amount)> {
        let mut leaves = HashMap::<NameId, Amount>::default();
        for row in &self.stacks {
            if let Some(leaf) = named.names(row.stack).next() {
                *leaves.entry(leaf).or_default() += row.amount;
            }
        }
        let mut leaves: Vec<_> =
            leaves.into_iter().map(|(name, amount)| (named.text(name), amount)).collect();
        leaves.sort_unstable_by_key(|&(name, amount)| (Reverse(amount.weight), name));
        leaves
    }
}

/// The name and the timing of each traced method, longest total time first.
pub fn timed_methods(profile: &Profile, view_options: &ViewOptions) -> Vec<(String, Timing)> {
    let named = |(frame, timing)| (frame_format::frame(profile.method(frame), frame, view_options), timing);
    let mut methods: Vec<(_, Timing)> = profile.timings().map(named).collect();
    methods.sort_by(|a, b| (b.1.total, &a.0).cmp(&(a.1.total, &b.0)));
    methods
}
