//! HotSpot's compressed integers, UNSIGNED5.

use crate::memory::Memory;

pub(super) struct CompressedStream<'a, M> {
    pub memory: &'a M,
    pub at: u64,
    /// Whether each byte is stored plus one, so that none is zero, as it is from JDK 20.
    pub avoids_zero: bool,
}

impl<M: Memory> CompressedStream<'_, M> {
    pub fn byte(&mut self) -> Option<u8> {
        self.at += 1;
        self.memory.u8(self.at - 1)
    }

    /// Reads up to five bytes, each with 64 times the weight of the one before. A byte below 192 is the last.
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

    /// Reads a signed number, whose lowest bit is the sign.
    pub fn signed(&mut self) -> Option<i32> {
        self.unsigned().map(|value| (value >> 1) as i32 ^ -(value as i32 & 1))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::CompressedStream;
    use crate::memory::Image;

    /// Encodes a number as HotSpot does. A last byte has 192 values less the excluded one, and each other byte six
    /// bits.
    fn encode(mut value: u32, excluded: u32, bytes: &mut Vec<u8>) {
        for _ in 0..4 {
            let Some(rest) = value.checked_sub(192 - excluded) else { break };
            bytes.push(192 + (rest % 64) as u8);
            value = rest / 64;
        }
        bytes.push((value + excluded) as u8);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn numbers_of_every_size_come_back(numbers: Vec<(i32, u8)>, avoids_zero: bool) {
            let numbers: Vec<i32> = numbers.iter().map(|(number, shift)| number >> (shift % 32)).collect();
            let mut bytes = Vec::new();
            numbers.iter().for_each(|number| encode((number << 1 ^ number >> 31) as u32, avoids_zero.into(), &mut bytes));
            let mut stream = CompressedStream { memory: &Image::of_bytes(&bytes), at: 0, avoids_zero };
            prop_assert_eq!(numbers.iter().filter_map(|_| stream.signed()).collect::<Vec<_>>(), numbers);
            prop_assert_eq!(stream.at, bytes.len() as u64);
        }
    }
}
