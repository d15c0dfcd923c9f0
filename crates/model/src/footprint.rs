//! Estimates of the memory that tables take, for keeping within `memlimit`.

use std::collections::HashMap;

/// What `malloc` adds to the three strings of a name.
pub const NAME_OVERHEAD: usize = 3 * 24;

/// A hash table has a control byte for each bucket and fills seven of eight.
pub fn of_table<Entry>(capacity: usize) -> usize {
    capacity * (size_of::<Entry>() + 1) * 8 / 7
}

pub fn of_map<K, V, S>(map: &HashMap<K, V, S>) -> usize {
    of_table::<(K, V)>(map.capacity())
}

/// An `IndexMap` keeps each entry with its hash, and a table of indices.
pub fn of_indexed<Entry>(capacity: usize) -> usize {
    capacity * size_of::<(u64, Entry)>() + of_table::<usize>(capacity)
}
