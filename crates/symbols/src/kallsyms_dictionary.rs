//! Stores the kernel's symbol names compactly. Its 114,000 names consist of about 10,000 distinct words, so a name is
//! stored as the numbers of its words, in under half of its length.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use prost::encoding::{decode_varint, encode_varint};

#[derive(Clone, Copy)]
pub(super) struct NameId(u32);

#[derive(Default)]
pub(super) struct Names {
    /// All words, concatenated. Every word but the last of a name ends with an underscore.
    text: Vec<u8>,
    /// The end of each word in `text`. Words are numbered from 1.
    ends: Vec<u32>,
    /// The words of each name as varints, and then 0.
    encoded_names: Vec<u8>,
}

#[derive(Default)]
pub(super) struct NamesBuilder {
    names: Names,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

impl Names {
    fn word(&self, number: u32) -> &[u8] {
        let end_of =
            |number: u32| number.checked_sub(1).map_or(0, |index| self.ends[index as usize] as usize);
        &self.text[end_of(number - 1)..end_of(number)]
    }

    pub fn get(&self, NameId(start): NameId) -> String {
        let (mut encoded, mut name) = (&self.encoded_names[start as usize..], Vec::new());
        while let Ok(number @ 1..) = decode_varint(&mut encoded) {
            name.extend(self.word(number as u32));
        }
        String::from_utf8_lossy(&name).into()
    }
}

impl NamesBuilder {
    pub fn add(&mut self, name: &[u8]) -> NameId {
        let Self { names, numbers, hasher } = self;
        let id = NameId(names.encoded_names.len() as u32);
        for word in name.split_inclusive(|&byte| byte == b'_') {
            let hash = hasher.hash_one(word);
            let number =
                numbers.find(hash, |&known| names.word(known) == word).copied().unwrap_or_else(|| {
                    names.text.extend(word);
                    names.ends.push(names.text.len() as u32);
                    let rehash = |&known: &u32| hasher.hash_one(names.word(known));
                    *numbers.insert_unique(hash, names.ends.len() as u32, rehash).get()
                });
            encode_varint(number.into(), &mut names.encoded_names);
        }
        names.encoded_names.push(0);
        id
    }

    pub fn finish(self) -> Names {
        self.names
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 32, ..ProptestConfig::default() })]

        #[test]
        fn names_come_back_as_they_went_in(names in vec("[a-c_é]{0,12}", 0..400)) {
            let mut builder = NamesBuilder::default();
            let ids: Vec<_> = names.iter().map(|name| builder.add(name.as_bytes())).collect();
            let kept = builder.finish();
            prop_assert_eq!(ids.into_iter().map(|id| kept.get(id)).collect::<Vec<_>>(), names);
        }
    }
}
