//! Finds the node at an address.

use jvmprof_hprof::Id;
use rayon::slice::ParallelSliceMut;

use crate::graph::NULL;

/// The address range is divided so that a bucket has this many objects, if they are spread evenly.
const OBJECTS_PER_BUCKET: usize = 4;

/// A node with a 64-bit key, in 12 bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C, packed(4))]
pub struct Keyed {
    pub key: u64,
    pub node: u32,
}

pub struct AddressIndex {
    sorted: Vec<Keyed>,
    lowest: Id,
    /// A bucket covers 2 to this power of addresses.
    shift: u32,
    /// The index in `sorted` at which each bucket starts, followed by the number of nodes.
    buckets: Vec<u32>,
}

impl AddressIndex {
    /// There must be at least one node.
    pub fn new(mut sorted: Vec<Keyed>) -> Self {
        sorted.par_sort_unstable();
        let (lowest, span) = (sorted[0].key, sorted[sorted.len() - 1].key - sorted[0].key);
        let width = span / (sorted.len() / OBJECTS_PER_BUCKET + 2) as u64;
        let shift = u64::BITS - width.leading_zeros();
        let mut buckets = Vec::with_capacity((span >> shift) as usize + 2);
        for (index, entry) in sorted.iter().enumerate() {
            buckets.resize(((entry.key - lowest) >> shift) as usize + 1, index as u32);
        }
        buckets.push(sorted.len() as u32);
        Self { sorted, lowest, shift, buckets }
    }

    /// Returns `NULL` for null, and for an object that is not in the dump.
    #[inline]
    pub fn node(&self, address: Id) -> u32 {
        let bucket = (address.wrapping_sub(self.lowest) >> self.shift) as usize;
        if address == 0 || bucket >= self.buckets.len() - 1 {
            return NULL;
        }
        let entries = &self.sorted[self.buckets[bucket] as usize..self.buckets[bucket + 1] as usize];
        let found = entries.get(entries.partition_point(|entry| entry.key < address));
        found.filter(|entry| entry.key == address).map_or(NULL, |entry| entry.node)
    }

    /// The nodes by ascending address.
    pub fn sorted(&self) -> &[Keyed] {
        &self.sorted
    }
}
