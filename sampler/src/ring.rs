//! A ring of variable-length records with one writer and one reader at a time. Neither ever waits.

use core::sync::atomic::{AtomicU64, Ordering};

use crate::Errno;
use crate::pages::Pages;

#[repr(align(64))]
struct Position(AtomicU64);

#[derive(Clone, Copy)]
pub struct End(u64);

/// Each record is its length, then that many words. Positions count words and never wrap.
pub struct Ring {
    words: Pages<AtomicU64>,
    written: Position,
    read: Position,
}

impl Ring {
    /// A ring of at least `words` words.
    pub fn new(words: usize) -> Result<Self, Errno> {
        Ok(Self {
            words: Pages::new(words.next_power_of_two())?,
            written: Position(AtomicU64::new(0)),
            read: Position(AtomicU64::new(0)),
        })
    }

    #[inline]
    fn at(&self, position: u64) -> &AtomicU64 {
        // SAFETY: the length is a power of two, so the masked index is below it.
        unsafe { self.words.get_unchecked(position as usize & (self.words.len() - 1)) }
    }

    fn used(&self) -> usize {
        self.written.0.load(Ordering::Relaxed).wrapping_sub(self.read.0.load(Ordering::Acquire)) as usize
    }

    /// Whether the reader should hurry.
    pub fn is_filling(&self) -> bool {
        self.used() > self.words.len() / 4
    }

    /// Appends `parts` as one record, or returns false if there is no room. One writer at a time.
    pub fn push(&self, parts: &[&[u64]]) -> bool {
        let len: usize = parts.iter().map(|part| part.len()).sum();
        if self.used() + len >= self.words.len() {
            return false;
        }
        let mut position = self.written.0.load(Ordering::Relaxed);
        self.at(position).store(len as u64, Ordering::Relaxed);
        for part in parts {
            for &word in *part {
                position += 1;
                self.at(position).store(word, Ordering::Relaxed);
            }
        }
        self.written.0.store(position + 1, Ordering::Release);
        true
    }

    /// Where the records that are there now end.
    pub fn end(&self) -> End {
        End(self.written.0.load(Ordering::Acquire))
    }

    /// Takes out the records up to `end`, each through `buffer`. One reader at a time.
    pub fn drain<B: Extend<u64>>(&self, End(end): End, buffer: &mut B, mut each: impl FnMut(&mut B)) {
        let mut position = self.read.0.load(Ordering::Relaxed);
        while position < end {
            let next = position + 1 + self.at(position).load(Ordering::Relaxed);
            buffer.extend((position + 1..next).map(|word| self.at(word).load(Ordering::Relaxed)));
            position = next;
            self.read.0.store(position, Ordering::Release);
            each(buffer);
        }
    }
}
