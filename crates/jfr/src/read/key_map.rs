//! A map keyed by constant pool keys. Most producers number their keys consecutively, so most entries sit in an array,
//! where a lookup needs no hash and stays near the previous one in memory.

use foldhash::HashMap;

/// The array has at most this many slots for each entry, plus this many to begin with.
const MAX_SLOTS_PER_ENTRY: usize = 16;

pub struct KeyMap<V> {
    /// The first key that was added, which has slot 0 of the array.
    first: u64,
    dense: Vec<Option<V>>,
    sparse: HashMap<u64, V>,
    len: usize,
}

impl<V> Default for KeyMap<V> {
    fn default() -> Self {
        Self { first: 0, dense: Vec::new(), sparse: HashMap::default(), len: 0 }
    }
}

impl<V: Copy> KeyMap<V> {
    #[inline]
    pub fn get(&self, key: u64) -> Option<V> {
        let in_dense = self.dense.get(key.wrapping_sub(self.first) as usize).copied().flatten();
        in_dense.or_else(|| self.sparse.get(&key).copied())
    }

    /// Inserts `value` unless the key has a value already, and returns the key's value.
    pub fn add(&mut self, key: u64, value: V) -> V {
        if let Some(known) = self.get(key) {
            return known;
        }
        if self.len == 0 {
            self.first = key;
        }
        self.len += 1;
        let slot = key.wrapping_sub(self.first) as usize;
        if slot < MAX_SLOTS_PER_ENTRY * (self.len + 1) {
            self.dense.resize(self.dense.len().max(slot + 1), None);
            self.dense[slot] = Some(value);
        } else {
            self.sparse.insert(key, value);
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_key_keeps_its_first_value_in_bounded_room(keys in vec(prop_oneof![9 => 0..600u64, 1 => any::<u64>()], 0..200)) {
            let (mut map, mut plain) = (KeyMap::default(), HashMap::default());
            for (value, &key) in keys.iter().enumerate() {
                prop_assert_eq!(map.get(key), plain.get(&key).copied());
                prop_assert_eq!(map.add(key, value), *plain.entry(key).or_insert(value));
            }
            prop_assert!(plain.iter().all(|(&key, &value)| map.get(key) == Some(value)));
            prop_assert!(map.dense.len() <= MAX_SLOTS_PER_ENTRY * (plain.len() + 1));
        }
    }
}
