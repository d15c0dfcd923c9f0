//! Sets that give each distinct value an index.

use foldhash::fast::RandomState;
use jvmprof_model::footprint;

pub(super) type IndexSet<T> = indexmap::IndexSet<T, RandomState>;

/// Returns the index of `value`, which is added to the set only if there is room.
pub(super) fn intern<T: Clone + Eq + std::hash::Hash>(
    set: &mut IndexSet<T>,
    value: &T,
    has_room: bool,
) -> Option<u32> {
    if has_room { Some(set.insert_full(value.clone()).0) } else { set.get_index_of(value) }
        .map(|index| index as u32)
}

pub(super) fn set_footprint<T>(set: &IndexSet<T>) -> usize {
    footprint::of_indexed::<T>(set.capacity())
}
