//! Estimates of the memory that tables take, for keeping within `memlimit`.

use std::collections::HashMap;

/// The bytes that the allocator adds to the three strings of a method.
pub const NAME_OVERHEAD: usize = 3 * 24;

/// The bytes of a hash table, which has a control byte for each bucket and fills seven of every eight buckets.
fn of_table<Entry>(capacity: usize) -> usize {
    capacity * (size_of::<Entry>() + 1) * 8 / 7
}

pub fn of_map<K, V, S>(map: &HashMap<K, V, S>) -> usize {
    of_table::<(K, V)>(map.capacity())
}

/// The bytes of an `IndexMap`, which stores each entry with its hash, and a hash table of indices.
pub fn of_indexed<Entry>(capacity: usize) -> usize {
    capacity * size_of::<(u64, Entry)>() + of_table::<usize>(capacity)
}
