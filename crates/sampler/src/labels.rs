//! The labels that the application has set on its threads, keyed by Java thread id.
//!
//! Each sample copies the text of its thread's labels. A label that is never sampled, as is true of most trace ids,
//! therefore costs the collector nothing.

use core::ptr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU64};

use crate::Errno;
use crate::memory::Memory;
use crate::pages::Pages;
use crate::record::RecordBuilder;

/// The maximum size of one thread's labels, in bytes.
pub const MAX_LABEL_BYTES: usize = 1024;
/// The maximum size of one thread's labels in a record, in words.
pub const MAX_LABEL_WORDS: usize = 1 + MAX_LABEL_BYTES / 8;
const BUCKET_BITS: u32 = 14;

/// A Java thread id, and the address of its labels in the encoding of [`RecordBuilder::bytes`]. Zero means none.
type Entry = [AtomicU64; 2];

/// A lock-free hash table from threads to labels, with room for over 100,000 threads.
pub struct LabelTable(Pages<[Entry; 16]>);

#[derive(Debug, PartialEq, Eq)]
pub struct Full;

static TABLE: AtomicPtr<LabelTable> = AtomicPtr::new(ptr::null_mut());

impl LabelTable {
    pub fn new() -> Result<Self, Errno> {
        Pages::new(1 << BUCKET_BITS).map(Self)
    }

    /// Makes the table known to signal handlers, so that later samples have labels.
    pub fn publish(&'static self) {
        TABLE.store(ptr::from_ref(self).cast_mut(), Release);
    }

    fn bucket(&self, thread: u64) -> impl Iterator<Item = &Entry> {
        // Fibonacci hashing spreads consecutive ids evenly.
        let index = thread.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BUCKET_BITS);
        self.0.get(index as usize).into_iter().flatten()
    }

    fn find(&self, thread: u64) -> Option<&Entry> {
        self.bucket(thread).find(|[owner, _]| owner.load(Acquire) == thread)
    }

    /// Sets the address of a thread's labels, and returns the previous address. An address of 0 removes the labels.
    pub fn replace(&self, thread: u64, address: u64) -> Result<u64, Full> {
        let claim = |[owner, _]: &&Entry| owner.compare_exchange(0, thread, AcqRel, Relaxed).is_ok();
        let [owner, text] = match self.find(thread) {
            Some(entry) => entry,
            None if address == 0 => return Ok(0),
            None => self.bucket(thread).find(claim).ok_or(Full)?,
        };
        let earlier = text.swap(address, AcqRel);
        if address == 0 {
            owner.store(0, Release);
        }
        Ok(earlier)
    }

    /// Copies a thread's labels. Returns `None` if they were replaced, and so perhaps freed, during the copy.
    fn copy<'a>(&self, memory: &impl Memory, thread: u64, words: &'a mut [u64]) -> Option<&'a [u64]> {
        let ([owner, text], mut builder) = (self.find(thread)?, RecordBuilder::new(words));
        let address = Some(text.load(Acquire)).filter(|&address| address != 0)?;
        builder.copy(
            memory,
            address + 8,
            memory.word(address).filter(|&len| len <= MAX_LABEL_BYTES as u64)?,
        )?;
        (owner.load(Acquire) == thread && text.load(Acquire) == address).then(|| builder.finish())
    }
}

/// Copies the labels for a sample into `words`. They are those of the `mounted` virtual thread if there is one, and
/// otherwise those of `thread`.
pub fn of<'a>(memory: &impl Memory, thread: u64, mounted: &[u64], words: &'a mut [u64]) -> &'a [u64] {
    // SAFETY: only `publish` stores anything but null, and it stores a `&'static Table`.
    let table = unsafe { TABLE.load(Acquire).as_ref() };
    let thread = Some(mounted.first().copied().unwrap_or(thread)).filter(|&thread| thread != 0);
    table.zip(thread).and_then(|(table, thread)| table.copy(memory, thread, words)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn the_table_behaves_like_a_map(steps in prop::collection::vec((1..40u64, 0..4u64), 0..200)) {
            let (table, mut map) = (LabelTable::new().unwrap(), HashMap::new());
            for (thread, address) in steps {
                // These ids fall into few buckets.
                let thread = thread * 28_657;
                prop_assert_eq!(table.replace(thread, address), Ok(map.insert(thread, address).unwrap_or(0)));
            }
        }
    }

    #[test]
    fn a_full_table_refuses_and_has_room_again_once_a_thread_is_done() {
        let table = LabelTable::new().unwrap();
        let refused = (1..).find(|&thread| table.replace(thread, 8) == Err(Full)).unwrap();
        assert!(refused > 200_000, "{refused}");
        (1..refused).for_each(|thread| assert_eq!(table.replace(thread, 0), Ok(8)));
        assert_eq!(table.replace(refused, 8), Ok(0));
    }
}
