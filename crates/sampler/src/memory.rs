//! Reading memory that may be unmapped, or hold anything.

use crate::arch;

/// Memory in which any address may be tried. Walkers see nothing else, so tests can hand them garbage.
pub trait Memory {
    /// The word at `address`, which is a multiple of 8.
    fn aligned(&self, address: u64) -> Option<u64>;

    /// A word that must be aligned: a pointer or a stack slot.
    #[inline]
    fn word(&self, address: u64) -> Option<u64> {
        if address.is_multiple_of(8) { self.aligned(address) } else { None }
    }

    /// A pointer that must not be null.
    #[inline]
    fn pointer(&self, address: u64) -> Option<u64> {
        self.word(address).filter(|&pointer| pointer != 0)
    }

    /// `size` bytes (1 to 8) at any alignment, as a little-endian number.
    #[inline]
    fn bytes(&self, address: u64, size: u64) -> Option<u64> {
        let skip = address % 8;
        let mut value = self.aligned(address - skip)? >> (skip * 8);
        if skip + size > 8 {
            value |= self.aligned((address - skip).wrapping_add(8))?.wrapping_shl(64 - skip as u32 * 8);
        }
        Some(value & u64::MAX.wrapping_shr(64u32.wrapping_sub(size as u32 * 8)))
    }

    /// Whether the bytes at `address` are those of `expected`.
    #[inline]
    fn holds(&self, address: u64, expected: &[u8]) -> bool {
        (address..).step_by(8).zip(expected.chunks(8)).all(|(at, part)| {
            self.bytes(at, part.len() as u64)
                == Some(part.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
        })
    }

    #[inline]
    fn u8(&self, address: u64) -> Option<u8> {
        self.bytes(address, 1).map(|value| value as u8)
    }

    #[inline]
    fn u16(&self, address: u64) -> Option<u16> {
        self.bytes(address, 2).map(|value| value as u16)
    }

    #[inline]
    fn i32(&self, address: u64) -> Option<i32> {
        self.bytes(address, 4).map(|value| value as i32)
    }
}

/// This process's memory. A read that faults gives `None`.
#[derive(Clone, Copy)]
pub struct Guarded(());

impl Guarded {
    /// # Safety
    /// [`crate::fault::install`] must have succeeded, and the thread must not block SIGSEGV or SIGBUS.
    pub unsafe fn new() -> Self {
        Self(())
    }
}

impl Memory for Guarded {
    #[inline]
    fn aligned(&self, address: u64) -> Option<u64> {
        // Null pointers are the commonest bad ones, and a fault costs microseconds.
        if address < 0x10000 {
            return None;
        }
        // SAFETY: promised by the caller of `new`.
        let loaded = unsafe { arch::guarded_load(address) };
        (loaded.faulted == 0).then_some(loaded.value)
    }
}

/// A stretch of made-up memory for tests.
#[cfg(test)]
pub(crate) struct Image {
    pub start: u64,
    pub words: Vec<u64>,
}

#[cfg(test)]
impl Image {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        let padded = [bytes, &[0; 15]].concat();
        Self { start: 0, words: padded.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect() }
    }
}

#[cfg(test)]
impl Memory for Image {
    fn aligned(&self, address: u64) -> Option<u64> {
        self.words.get((address.checked_sub(self.start)? / 8) as usize).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unaligned_reads_match_the_bytes_and_stop_at_the_end() {
        let image = Image { start: 64, words: vec![0x0807_0605_0403_0201, 0x100f_0e0d_0c0b_0a09] };
        for at in 0..17u64 {
            for size in 1..=8 {
                let expected = (0..size).fold(0, |sum, byte| sum | (at + byte + 1) << (8 * byte));
                assert_eq!(image.bytes(64 + at, size), (at + size <= 16).then_some(expected));
            }
        }
    }
}
