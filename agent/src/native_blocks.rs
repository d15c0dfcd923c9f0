//! The addresses of the sampled blocks of native memory that have not been freed.
//!
//! Every `free` in the process looks its address up here, so the table takes no lock, and the usual answer costs one load
//! from 32 KiB. A block leaves the table in the hook itself. A full ring buffer therefore cannot turn it into a leak.

use std::sync::atomic::{AtomicU16, AtomicU64, AtomicUsize, Ordering::*};

const SLOTS: usize = u16::BITS as usize;
/// An entry has this many bits of its address, without the three that alignment makes zero. A serial number follows, which
/// tells a block from earlier ones at the same address.
const ADDRESS_BITS: u32 = 45;
const ADDRESS_MASK: u64 = (1 << ADDRESS_BITS) - 1;

pub struct BlockTable<const BUCKETS: usize> {
    /// For each bucket, a bit for each slot that is taken.
    taken: [AtomicU16; BUCKETS],
    entries: [[AtomicU64; SLOTS]; BUCKETS],
    len: AtomicUsize,
    serial: AtomicU64,
}

/// This is a static because the hooks get no argument of ours. Its pages are not resident until they are used.
pub static BLOCKS: BlockTable<16384> = BlockTable::new();

fn key_of(address: u64) -> u64 {
    address >> 3 & ADDRESS_MASK
}

impl<const BUCKETS: usize> BlockTable<BUCKETS> {
    const fn new() -> Self {
        Self {
            taken: [const { AtomicU16::new(0) }; BUCKETS],
            entries: [const { [const { AtomicU64::new(0) }; SLOTS] }; BUCKETS],
            len: AtomicUsize::new(0),
            serial: AtomicU64::new(0),
        }
    }

    #[inline]
    fn bucket_of(key: u64) -> usize {
        (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BUCKETS.ilog2())) as usize
    }

    /// False means that the block is not in the table.
    #[inline]
    pub fn may_have(&self, address: u64) -> bool {
        self.taken[Self::bucket_of(key_of(address))].load(Relaxed) != 0
    }

    /// Adds a block that has just been allocated, and returns its reference. `None` if its bucket is full.
    pub fn add(&self, address: u64) -> Option<u64> {
        // An earlier block at this address was freed where no hook could see it.
        self.take(address);
        self.put_back(key_of(address) | self.serial.fetch_add(1, Relaxed) << ADDRESS_BITS)
    }

    /// Adds a block under the reference that [`Self::take`] has returned.
    pub fn put_back(&self, reference: u64) -> Option<u64> {
        let bucket = Self::bucket_of(reference & ADDRESS_MASK);
        let with_next = |taken: u16| taken.checked_add(1).map(|next| taken | next);
        let slot = self.taken[bucket].fetch_update(Acquire, Relaxed, with_next).ok()?.trailing_ones();
        self.entries[bucket][slot as usize].store(reference, Release);
        self.len.fetch_add(1, Relaxed);
        Some(reference)
    }

    /// Removes and returns one entry of a bucket that `is_meant` accepts.
    fn take_from(&self, bucket: usize, is_meant: impl Fn(u64) -> bool) -> Option<u64> {
        let taken = self.taken[bucket].load(Relaxed);
        (0..SLOTS).filter(|slot| taken >> slot & 1 != 0).find_map(|slot| {
            let emptied = |entry| (entry != 0 && is_meant(entry)).then_some(0);
            let entry = self.entries[bucket][slot].fetch_update(AcqRel, Acquire, emptied).ok()?;
            self.taken[bucket].fetch_and(!(1 << slot), Release);
            self.len.fetch_sub(1, Relaxed);
            Some(entry)
        })
    }

    /// Removes a block that is about to be freed, and returns its reference if it was in the table.
    pub fn take(&self, address: u64) -> Option<u64> {
        let key = key_of(address);
        self.take_from(Self::bucket_of(key), |entry| entry & ADDRESS_MASK == key)
    }

    /// Removes the blocks that start on a multiple of `page` within `range`, and calls `on_taken` with their addresses.
    pub fn take_pages(&self, range: std::ops::Range<u64>, page: u64, mut on_taken: impl FnMut(u64)) {
        if (range.end - range.start) / page < BUCKETS as u64 {
            let pages = range.step_by(page as usize);
            return pages.filter(|&address| self.take(address).is_some()).for_each(on_taken);
        }
        let address_of = |entry: u64| (entry & ADDRESS_MASK) << 3;
        let is_meant = |entry| range.contains(&address_of(entry)) && address_of(entry).is_multiple_of(page);
        for bucket in 0..BUCKETS {
            std::iter::from_fn(|| self.take_from(bucket, is_meant))
                .for_each(|entry| on_taken(address_of(entry)));
        }
    }

    pub fn has(&self, reference: u64) -> bool {
        self.entries[Self::bucket_of(reference & ADDRESS_MASK)]
            .iter()
            .any(|entry| entry.load(Acquire) == reference)
    }

    /// Tells the table that the collector no longer tracks a block. While there is room the block stays, so that the
    /// recording gets its free.
    pub fn release(&self, reference: u64) {
        if self.len.load(Relaxed) > BUCKETS * SLOTS / 4 {
            self.take_from(Self::bucket_of(reference & ADDRESS_MASK), |entry| entry == reference);
        }
    }

    pub fn clear(&self) {
        (0..BUCKETS).for_each(|bucket| while self.take_from(bucket, |_| true).is_some() {});
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn the_table_agrees_with_a_map() {
        let (table, mut model, mut random) =
            (BlockTable::<8>::new(), BTreeMap::new(), fastrand::Rng::with_seed(1));
        for _ in 0..100_000 {
            let address = random.u64(1..200) * 64;
            match random.u8(..20) {
                0 => {
                    let (range, mut taken) = (address..address + random.u64(..16) * 64, Vec::new());
                    table.take_pages(range.clone(), 64, |address| taken.push(address));
                    taken.sort();
                    assert_eq!(
                        taken,
                        Vec::from_iter(model.range(range.clone()).map(|(&address, _)| address))
                    );
                    model.retain(|address, _| !range.contains(address));
                }
                1..10 => assert_eq!(table.take(address), model.remove(&address)),
                _ => {
                    let (earlier, added) = (model.remove(&address), table.add(address));
                    assert!(earlier.is_none_or(|earlier| !table.has(earlier)));
                    model.extend(added.map(|reference| (address, reference)));
                }
            }
            assert!(
                model.iter().all(|(&address, &reference)| table.may_have(address) && table.has(reference))
            );
            assert_eq!(table.len.load(Relaxed), model.len());
        }
    }

    #[test]
    fn threads_that_share_buckets_lose_no_block() {
        let table = &BlockTable::<2>::new();
        let churn = |thread: u64| {
            for round in 0..50_000 {
                let address = (round % 1000 * 4 + thread + 1) * 16;
                let reference = table.add(address).unwrap();
                assert_eq!((table.take(address), table.has(reference)), (Some(reference), false));
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|thread| _ = scope.spawn(move || churn(thread))));
        assert_eq!(table.taken.each_ref().map(|taken| taken.load(Relaxed)), [0, 0]);
    }
}
