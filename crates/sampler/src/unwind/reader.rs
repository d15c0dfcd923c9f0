//! Reads DWARF's encodings of numbers and pointers.

use crate::memory::Memory;

pub(super) struct Reader<'a, M> {
    pub memory: &'a M,
    pub at: u64,
}

impl<M: Memory> Reader<'_, M> {
    pub fn fixed(&mut self, size: u64) -> Option<u64> {
        self.at += size;
        self.memory.bytes(self.at - size, size)
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.fixed(1).map(|byte| byte as u8)
    }

    /// A LEB128 number, and how many bits it had.
    fn variable(&mut self) -> Option<(u64, u32)> {
        let mut value = 0;
        for bits in (0..10).map(|index| index * 7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << bits;
            if byte < 0x80 {
                return Some((value, bits + 7));
            }
        }
        None
    }

    pub fn unsigned(&mut self) -> Option<u64> {
        self.variable().map(|(value, _)| value)
    }

    pub fn signed(&mut self) -> Option<i64> {
        self.variable().map(|(value, bits)| extend(value, bits))
    }

    /// A value in the format that the low half of a `DW_EH_PE` encoding names.
    pub fn value(&mut self, encoding: u8) -> Option<u64> {
        match encoding & 0xf {
            0 | 4 | 12 => self.fixed(8),
            1 => self.unsigned(),
            2 => self.fixed(2),
            3 => self.fixed(4),
            9 => self.signed().map(|value| value as u64),
            10 => self.fixed(2).map(|value| extend(value, 16) as u64),
            11 => self.fixed(4).map(|value| extend(value, 32) as u64),
            _ => None,
        }
    }

    /// Reads an address that is either pc-relative or relative to `bias`.
    pub fn address(&mut self, encoding: u8, bias: u64) -> Option<u64> {
        match encoding >> 4 {
            0 => Some(bias + self.value(encoding)?),
            1 => Some(self.at + self.value(encoding)?),
            _ => None,
        }
    }
}

fn extend(value: u64, bits: u32) -> i64 {
    let unused = 64u32.saturating_sub(bits);
    (value << unused) as i64 >> unused
}
