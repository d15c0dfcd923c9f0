//! HotSpot's compressed integers, UNSIGNED5.

use crate::memory::Memory;

pub(super) struct Stream<'a, M> {
    pub memory: &'a M,
    pub at: u64,
    /// From JDK 20 no byte is zero: each is one more than it was.
    pub avoids_zero: bool,
}

impl<M: Memory> Stream<'_, M> {
    pub fn byte(&mut self) -> Option<u8> {
        self.at += 1;
        self.memory.u8(self.at - 1)
    }

    /// The sum of up to five bytes, each worth 64 times the one before. A byte below 192 is the last.
    pub fn unsigned(&mut self) -> Option<u32> {
        let mut sum = 0;
        for shift in [0, 6, 12, 18, 24] {
            let byte = self.byte()?;
            sum += u32::from(byte.checked_sub(self.avoids_zero.into())?) << shift;
            if byte < 192 {
                break;
            }
        }
        Some(sum)
    }

    /// The lowest bit is the sign.
    pub fn signed(&mut self) -> Option<i32> {
        self.unsigned().map(|value| (value >> 1) as i32 ^ -(value as i32 & 1))
    }
}
