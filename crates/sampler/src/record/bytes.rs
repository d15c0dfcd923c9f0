//! Byte strings in records.

/// A byte string in a record: its length, then the bytes, padded to whole words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PackedBytes<'a> {
    len: usize,
    words: &'a [u64],
}

impl<'a> PackedBytes<'a> {
    pub(super) fn take(words: &mut &'a [u64]) -> Option<Self> {
        let len = *words.split_off_first()? as usize;
        Some(Self { len, words: words.split_off(..len.div_ceil(8))? })
    }

    pub fn iter(self) -> impl Iterator<Item = u8> + 'a {
        self.words.iter().flat_map(|word| word.to_le_bytes()).take(self.len)
    }
}
