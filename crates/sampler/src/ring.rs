//! A single-producer, single-consumer ring buffer of variable-length records. Neither side ever waits.
//!
//! Consecutive stacks mostly share their root frames. Each side therefore keeps a copy of the last record, and the
//! suffix that a record shares with that copy is not written to the ring. The ring fills more slowly, so the reader can
//! sleep longer.

use crate::Errno;
use crate::pages::Pages;
use crate::sync::{AtomicU64, OrderedWord, Ordering};
use crate::try_lock::TryLock;

#[repr(align(64))]
struct Position(AtomicU64);

#[derive(Clone, Copy)]
pub struct WritePosition(u64);

/// In the ring, a record is a header word followed by the words that differ from the previous record. The header holds
/// the full length and the number of those words. Positions count words and never wrap.
pub struct Ring {
    words: Pages<OrderedWord>,
    /// The writer's and the reader's copies of the last record. Each record is aligned with the end of the copy.
    pushed: TryLock<Pages<u64>>,
    taken: TryLock<Pages<u64>>,
    written: Position,
    read: Position,
}

impl Ring {
    /// A ring of at least `words` words.
    pub fn new(words: usize) -> Result<Self, Errno> {
        let len = words.next_power_of_two();
        Ok(Self {
            words: Pages::new(len)?,
            pushed: TryLock::new(Pages::new(len)?),
            taken: TryLock::new(Pages::new(len)?),
            written: Position(AtomicU64::new(0)),
            read: Position(AtomicU64::new(0)),
        })
    }

    #[inline]
    fn at(&self, position: u64) -> &OrderedWord {
        // SAFETY: the length is a power of two, so the masked index is below it.
        unsafe { self.words.get_unchecked(position as usize & (self.words.len() - 1)) }
    }

    fn used(&self) -> usize {
        self.written.0.load(Ordering::Relaxed).wrapping_sub(self.read.0.load(Ordering::Acquire)) as usize
    }

    /// Whether the ring is over a quarter full, so that the reader should be woken.
    pub fn is_above_watermark(&self) -> bool {
        self.used() > self.words.len() / 4
    }

    /// Appends `parts` as one record, or returns false if there is no room or another call is under way.
    pub fn push(&self, parts: &[&[u64]]) -> bool {
        let Some(mut pushed) = self.pushed.try_lock() else { return false };
        let len: usize = parts.iter().map(|part| part.len()).sum();
        let Some(copy) = pushed.len().checked_sub(len).and_then(|start| pushed.get_mut(start..)) else {
            return false;
        };
        let new = len - common_suffix(parts, copy);
        if self.used() + new >= self.words.len() {
            return false;
        }
        let (mut position, mut copy) = (self.written.0.load(Ordering::Relaxed), copy.iter_mut().take(new));
        self.at(position).store((len as u64) << 32 | new as u64, Ordering::Relaxed);
        for part in parts {
            for (&word, copied) in part.iter().zip(&mut copy) {
                position += 1;
                self.at(position).store(word, Ordering::Relaxed);
                *copied = word;
            }
        }
        self.written.0.store(position + 1, Ordering::Release);
        true
    }

    /// The position after the last record that has been written so far.
    pub fn end(&self) -> WritePosition {
        WritePosition(self.written.0.load(Ordering::Acquire))
    }

    /// Removes the records before `end` and passes them to `each`. Does nothing while another reader is draining.
    pub fn drain(&self, WritePosition(end): WritePosition, mut each: impl FnMut(&[u64])) {
        let Some(mut taken) = self.taken.try_lock() else { return };
        let mut position = self.read.0.load(Ordering::Relaxed);
        while position < end {
            let lengths = self.at(position).load(Ordering::Relaxed);
            let record = &mut taken[self.words.len() - (lengths >> 32) as usize..];
            for word in &mut record[..lengths as u32 as usize] {
                position += 1;
                *word = self.at(position).load(Ordering::Relaxed);
            }
            position += 1;
            self.read.0.store(position, Ordering::Release);
            each(record);
        }
    }
}

/// How many words at the end of the concatenated `parts` are the same as those at the end of `earlier`.
fn common_suffix(parts: &[&[u64]], earlier: &[u64]) -> usize {
    const BLOCK_WORDS: usize = 8;
    let mut len = 0;
    for mut part in parts.iter().rev().copied() {
        let mut earlier = earlier.get(..earlier.len() - len).unwrap_or_default();
        while let Some((rest, block)) = part.split_last_chunk::<BLOCK_WORDS>()
            && let Some((earlier_rest, earlier_block)) = earlier.split_last_chunk::<BLOCK_WORDS>()
            && block.iter().zip(earlier_block).fold(0, |bits, (word, other)| bits | word ^ other) == 0
        {
            (part, earlier, len) = (rest, earlier_rest, len + BLOCK_WORDS);
        }
        let same =
            part.iter().rev().zip(earlier.iter().rev()).take_while(|(word, other)| word == other).count();
        len += same;
        if same < part.len() {
            break;
        }
    }
    len
}
