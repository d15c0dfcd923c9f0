//! Adds weights up by key.

use std::hash::Hash;

use foldhash::HashMap;

pub(crate) struct Tally<Key>(HashMap<Key, u64>);

impl<Key> Default for Tally<Key> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<Key: Copy + Eq + Hash + Ord> Tally<Key> {
    pub fn add(&mut self, key: Key, weight: u64) {
        let sum = self.0.entry(key).or_default();
        *sum = sum.saturating_add(weight);
    }

    pub fn heaviest(&self) -> Option<(u64, Key)> {
        self.0.iter().map(|(&key, &weight)| (weight, key)).max()
    }

    /// The key that has over half of `total`, if there is one.
    pub fn majority(&self, total: u64) -> Option<Key> {
        self.heaviest().filter(|&(weight, _)| weight > total / 2).map(|(_, key)| key)
    }
}
