//! The labels that the application has set on its threads, keyed by Java thread id.
//!
//! Each sample copies the text of its thread's labels. A label that is never sampled, as is true of most trace ids,
//! therefore costs the collector nothing.

use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::Errno;
use crate::memory::Memory;
use crate::pages::Pages;
use crate::sync::{AtomicU64, fence};

/// The maximum size of one text of labels, in bytes.
pub const MAX_LABEL_BYTES: usize = 1024;
/// The maximum size of one thread's labels in a record, in words. That is room for the application's text and a tracer's.
pub const MAX_LABEL_WORDS: usize = 1 + (MAX_LABEL_BYTES + 768) / 8;
/// This byte, which UTF-8 never has, fills the last word of a text that another follows.
pub const PADDING: u8 = 0xff;
const BUCKET_BITS: u32 = 14;
const LANE_SHIFT: u32 = 62;

/// A thread has up to four texts of labels, each under a key of its own. A sample has them all.
pub fn key(thread: u64, lane: u8) -> u64 {
    thread | u64::from(lane) << LANE_SHIFT
}

fn thread_of(key: u64) -> u64 {
    key & !(u64::MAX << LANE_SHIFT)
}

/// A [`key`], and the address of its labels in the encoding of `RecordBuilder::bytes`. Zero means none.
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

    fn bucket(&self, key: u64) -> impl Iterator<Item = &Entry> {
        // Fibonacci hashing spreads consecutive ids evenly.
        let index = thread_of(key).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BUCKET_BITS);
        self.0.get(index as usize).into_iter().flatten()
    }

    fn find(&self, key: u64) -> Option<&Entry> {
        self.bucket(key).find(|[owner, _]| owner.load(Acquire) == key)
    }

    pub fn contains(&self, key: u64) -> bool {
        self.find(key).is_some()
    }

    /// Sets the address of one text of labels, and returns the previous address. An address of 0 removes the labels.
    pub fn replace(&self, key: u64, address: u64) -> Result<u64, Full> {
        let claim = |[owner, _]: &&Entry| owner.compare_exchange(0, key, AcqRel, Relaxed).is_ok();
        let [owner, text] = match self.find(key) {
            Some(entry) => entry,
            None if address == 0 => return Ok(0),
            None => self.bucket(key).find(claim).ok_or(Full)?,
        };
        let earlier = text.swap(address, AcqRel);
        if address == 0 {
            owner.store(0, Release);
        }
        // The caller frees the earlier labels. A copy that sees that memory reused must also see the entry changed.
        fence(Release);
        Ok(earlier)
    }

    /// Copies a thread's labels. Returns `None` if they were replaced, and so perhaps freed, during the copy.
    pub(crate) fn copy<'a>(
        &self,
        memory: &impl Memory,
        thread: u64,
        words: &'a mut [u64],
    ) -> Option<&'a [u64]> {
        let mut end = 0u64;
        for [owner, text] in self.bucket(thread) {
            let key = owner.load(Acquire);
            let address = if thread_of(key) == thread { text.load(Acquire) } else { 0 };
            if address == 0 {
                continue;
            }
            let len = memory.word(address).filter(|&len| len <= MAX_LABEL_BYTES as u64)?;
            let first = end.div_ceil(8);
            for index in 0..len.div_ceil(8) {
                let used = (len - index * 8).min(8);
                let padding = u64::from_le_bytes([PADDING; 8]).checked_shl(8 * used as u32).unwrap_or(0);
                *words.get_mut((1 + first + index) as usize)? =
                    memory.bytes(address + 8 + index * 8, used)? | padding;
            }
            // Without the fence, the processor could read the text after it has made this check.
            fence(Acquire);
            (owner.load(Relaxed) == key && text.load(Relaxed) == address).then_some(())?;
            end = if len == 0 { end } else { 8 * first + len };
        }
        *words.first_mut().filter(|_| end > 0)? = end;
        words.get(..1 + end.div_ceil(8) as usize)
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
