//! Reads the records that the kernel writes into a counter's ring buffer.

use core::ptr::NonNull;
use core::sync::atomic::{AtomicU64, Ordering};

use super::perf_abi::*;
use crate::arch::page_size;

/// The size of a record with the longest call chain that the kernel gives by default.
const MAX_RECORD_BYTES: u64 = (2 + 128) * 8;

/// The memory that a counter shares with the kernel: a `perf_event_mmap_page`, then one page of records.
#[repr(transparent)]
pub(crate) struct PerfBuffer([AtomicU64]);

/// For how many nanoseconds a counter has been enabled, and for how many of them it had a hardware counter.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RunTimes {
    pub enabled: u64,
    pub running: u64,
}

impl PerfBuffer {
    /// The size of the mapping, in bytes.
    pub(super) fn size() -> usize {
        2 * page_size()
    }

    /// # Safety
    /// `start` must point to [`Self::size`] bytes that live for `'a`.
    pub(super) unsafe fn at<'a>(start: NonNull<u64>) -> &'a Self {
        let words = core::ptr::slice_from_raw_parts(start.as_ptr(), Self::size() / 8);
        // SAFETY: promised by the caller, and any bytes are valid atomics.
        unsafe { &*(words as *const Self) }
    }

    /// The word at `offset`, modulo the page size, in one of the two pages.
    fn word(&self, page: usize, offset: usize) -> &AtomicU64 {
        let words_per_page = self.0.len() / 2;
        // SAFETY: `at` has made the slice two pages long, and a page size is a power of two.
        unsafe { self.0.get_unchecked(page.min(1) * words_per_page + ((offset / 8) & (words_per_page - 1))) }
    }

    fn field(&self, offset: usize) -> &AtomicU64 {
        self.word(0, offset)
    }

    fn data(&self, position: u64) -> u64 {
        self.word(1, position as usize).load(Ordering::Relaxed)
    }

    /// The records that have not been consumed.
    pub fn records(&self) -> Records<'_> {
        let end = self.field(PAGE_DATA_HEAD).load(Ordering::Acquire);
        Records { buffer: self, position: self.field(PAGE_DATA_TAIL).load(Ordering::Relaxed), end }
    }

    /// The times as of the kernel's last update, or `None` if another update interrupts the reading.
    pub(super) fn run_times(&self) -> Option<RunTimes> {
        let read = |offset| self.field(offset).load(Ordering::Acquire);
        let sequence = read(PAGE_LOCK) as u32;
        let times = RunTimes { enabled: read(PAGE_TIME_ENABLED), running: read(PAGE_TIME_RUNNING) };
        (sequence.is_multiple_of(2) && read(PAGE_LOCK) as u32 == sequence).then_some(times)
    }
}

pub(crate) enum PerfRecord<'a> {
    /// An overflow. Its call chain is empty if it happened in user mode.
    Sample(CallChain<'a>),
    /// The kernel had no room for this many records.
    Lost(u64),
    /// The kernel paused the counter at this time, in nanoseconds.
    Throttle(u64),
    Unthrottle(u64),
    Other,
}

#[derive(Clone)]
pub(crate) struct Records<'a> {
    buffer: &'a PerfBuffer,
    position: u64,
    end: u64,
}

impl<'a> Records<'a> {
    /// The kernel call chain of each overflow.
    pub fn call_chains(&self) -> impl Iterator<Item = CallChain<'a>> + use<'a> {
        self.clone()
            .filter_map(|record| if let PerfRecord::Sample(chain) = record { Some(chain) } else { None })
    }

    /// Whether the page got so full that the kernel may have left records out.
    pub fn may_be_incomplete(&self) -> bool {
        self.end.wrapping_sub(self.position) > page_size() as u64 - MAX_RECORD_BYTES
    }

    /// Gives the space of all these records back to the kernel.
    pub fn consume(&self) {
        self.buffer.field(PAGE_DATA_TAIL).store(self.end, Ordering::Release);
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = PerfRecord<'a>;

    #[inline]
    fn next(&mut self) -> Option<PerfRecord<'a>> {
        let (buffer, start) = (self.buffer, self.position);
        let header = (start < self.end).then(|| buffer.data(start))?;
        self.position += (header >> HEADER_SIZE_SHIFT).max(8);
        Some(match header as u32 {
            // The chain follows its length.
            PERF_RECORD_SAMPLE => {
                PerfRecord::Sample(CallChain { buffer, position: start + 16, end: self.position })
            }
            // The count follows the event's id.
            PERF_RECORD_LOST => PerfRecord::Lost(buffer.data(start + 16)),
            PERF_RECORD_THROTTLE => PerfRecord::Throttle(buffer.data(start + 8)),
            PERF_RECORD_UNTHROTTLE => PerfRecord::Unthrottle(buffer.data(start + 8)),
            _ => PerfRecord::Other,
        })
    }
}

/// Kernel code addresses, leaf first.
#[derive(Clone)]
pub(crate) struct CallChain<'a> {
    buffer: &'a PerfBuffer,
    position: u64,
    end: u64,
}

impl Iterator for CallChain<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        while self.position < self.end {
            let entry = self.buffer.data(self.position);
            self.position += 8;
            // Larger entries mark a change of context, and are not addresses.
            if entry < PERF_CONTEXT_MAX {
                return Some(entry);
            }
        }
        None
    }
}

/// Lets tests write records as the kernel would.
#[cfg(test)]
impl PerfBuffer {
    pub(super) fn new() -> &'static Self {
        // SAFETY: the memory has that size, and is never freed.
        unsafe { Self::at(NonNull::from(vec![0u64; Self::size() / 8].leak()).cast()) }
    }

    pub(super) fn write(&self, kind: u32, body: &[u64]) {
        let header = u64::from(kind) | (8 + 8 * body.len() as u64) << HEADER_SIZE_SHIFT;
        for &word in [header].iter().chain(body) {
            let position = self.field(PAGE_DATA_HEAD).fetch_add(8, Ordering::Relaxed) as usize;
            self.word(1, position).store(word, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 32, ..ProptestConfig::default() })]

        #[test]
        fn call_chains_come_back_across_the_end_of_the_page(
            chains in prop::collection::vec(prop::collection::vec(0..PERF_CONTEXT_MAX, 0..127), 0..40)
        ) {
            let buffer = PerfBuffer::new();
            for chain in chains {
                buffer.write(PERF_RECORD_THROTTLE, &[1, 2, 3]);
                buffer.write(PERF_RECORD_SAMPLE, &[&[chain.len() as u64 + 1, PERF_CONTEXT_MAX], &chain[..]].concat());
                let read: Vec<Vec<u64>> = buffer.records().call_chains().map(Iterator::collect).collect();
                prop_assert_eq!(read, [chain]);
                buffer.records().consume();
            }
        }
    }
}
