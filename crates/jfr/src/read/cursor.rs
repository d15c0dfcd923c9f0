//! Decodes compressed integers and strings. A read past the end returns `None`.

use std::borrow::Cow;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
}

pub(super) enum Text<'a> {
    Null,
    /// The key of a constant.
    Pooled(u64),
    Plain(Cow<'a, str>),
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], at: usize) -> Self {
        Self { bytes, at }
    }

    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    pub fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..)?.get(..len)?;
        self.at += len;
        Some(taken)
    }

    #[inline]
    pub fn long(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..56).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        Some(value | u64::from(self.byte()?) << 56)
    }

    /// Skips `count` compressed integers, up to eight at a time.
    pub fn skip_longs(&mut self, mut count: usize) -> Option<()> {
        while count >= 8
            && let Some(&word) = self.bytes.get(self.at..)?.first_chunk()
        {
            // A clear top bit ends an integer. So does its ninth byte, whatever that holds.
            match !u64::from_le_bytes(word) & 0x8080_8080_8080_8080 {
                0 => (_, count) = (self.take(9)?, count - 1),
                ends => {
                    self.at += 8 - ends.leading_zeros() as usize / 8;
                    count -= ((ends >> 7).wrapping_mul(0x0101_0101_0101_0101) >> 56) as usize;
                }
            }
        }
        (0..count).try_for_each(|_| self.long().map(drop))
    }

    /// Reads a count of items. Each item takes at least a byte, so a count above the remaining bytes is refused.
    #[inline]
    pub fn count(&mut self) -> Option<usize> {
        let count = self.long()? as u32 as usize;
        (count <= self.bytes.len() - self.at).then_some(count)
    }

    pub fn skip_text(&mut self) -> Option<()> {
        match self.byte()? {
            0 | 1 => Some(()),
            2 => self.long().map(drop),
            3 | 5 => self.count().and_then(|len| self.take(len)).map(drop),
            4 => (0..self.count()?).try_for_each(|_| self.long().map(drop)),
            _ => None,
        }
    }

    pub fn text(&mut self) -> Option<Text<'a>> {
        Some(Text::Plain(match self.byte()? {
            0 => return Some(Text::Null),
            1 => "".into(),
            2 => return self.long().map(Text::Pooled),
            3 => String::from_utf8_lossy(self.count().and_then(|len| self.take(len))?),
            4 => {
                let units: Option<Vec<u16>> =
                    (0..self.count()?).map(|_| self.long().map(|unit| unit as u16)).collect();
                String::from_utf16_lossy(&units?).into()
            }
            5 => self.count().and_then(|len| self.take(len))?.iter().copied().map(char::from).collect(),
            _ => return None,
        }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn skipping_integers_ends_where_reading_them_does(
            bytes in vec(prop_oneof![1 => 0..0x80u8, 4 => 0x80..=0xffu8], 0..300),
            count in 0..60usize,
        ) {
            let [mut skipping, mut reading] = [Cursor::new(&bytes, 0); 2];
            let read = (0..count).try_for_each(|_| reading.long().map(drop));
            prop_assert_eq!(skipping.skip_longs(count).map(|()| skipping.at), read.map(|()| reading.at));
        }
    }
}
