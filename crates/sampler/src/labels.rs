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
use crate::record::RecordBuilder;
use crate::sync::{AtomicU64, fence};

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
        let ([owner, text], mut builder) = (self.find(thread)?, RecordBuilder::new(words));
        let address = Some(text.load(Acquire)).filter(|&address| address != 0)?;
        builder.copy(
            memory,
            address + 8,
            memory.word(address).filter(|&len| len <= MAX_LABEL_BYTES as u64)?,
        )?;
        // Without the fence, the processor could read the text after it has made this check.
        fence(Acquire);
        (owner.load(Relaxed) == thread && text.load(Relaxed) == address).then(|| builder.finish())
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
