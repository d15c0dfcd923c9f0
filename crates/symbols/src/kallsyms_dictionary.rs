//! Stores the kernel's symbols compactly.
//!
//! Its 114,000 names consist of about 13,000 distinct words, and most names start with the same words as the one before.
//! So a symbol is stored as its distance from the previous one, the number of words that the two share, and the numbers
//! of its other words. That takes about 8 bytes, where a name alone has 24 characters.

use std::hash::BuildHasher;
use std::mem;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use prost::encoding::{decode_varint, encode_varint};

/// A lookup decodes whole blocks of this many symbols.
const BLOCK_LEN: usize = 128;

/// Symbols in the order of `/proc/kallsyms`. Those of modules are not sorted there, so blocks may overlap.
#[derive(Default)]
struct Block {
    lowest: u64,
    highest: u64,
    encoded: Vec<u8>,
}

impl Block {
    /// Calls `each` with the address and the word numbers of every symbol.
    fn decode(&self, mut each: impl FnMut(u64, &[u32])) -> Option<()> {
        let (mut encoded, mut address, mut words) = (&self.encoded[..], 0u64, Vec::new());
        let mut next = || decode_varint(&mut encoded).ok();
        loop {
            let zigzag = next()?;
            address = address.wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg());
            let counts = next()?;
            words.truncate((counts % COUNT_BASE) as usize);
            for _ in 0..counts / COUNT_BASE {
                words.push(next()? as u32);
            }
            each(address, &words);
        }
    }
}

/// The counts of shared and of new words are the low and the high digit of one number in this base.
const COUNT_BASE: u64 = 8;

#[derive(Default)]
pub(super) struct Dictionary {
    /// All words, concatenated. Every word but the last of a name ends with an underscore.
    text: Vec<u8>,
    /// The end of each word in `text`.
    ends: Vec<u32>,
    blocks: Vec<Block>,
}

impl Dictionary {
    fn word(&self, number: u32) -> &[u8] {
        let start = number.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.text[start as usize..self.ends[number as usize] as usize]
    }

    /// The names of the nearest symbols at or below `address`.
    pub fn names_before(&self, address: u64) -> Vec<String> {
        let wholly_below =
            self.blocks.iter().map(|block| block.highest).filter(|&highest| highest <= address);
        let (mut nearest, mut names) = (wholly_below.max().unwrap_or(0), Vec::<Vec<u32>>::new());
        let floor = nearest;
        for block in self.blocks.iter().filter(|block| block.lowest <= address && block.highest >= floor) {
            block.decode(|start, words| {
                if (nearest..=address).contains(&start) {
                    if mem::replace(&mut nearest, start) < start {
                        names.clear();
                    }
                    names.push(words.into());
                }
            });
        }
        let text = |words: &Vec<u32>| Vec::from_iter(words.iter().flat_map(|&word| self.word(word)).copied());
        names.iter().map(|words| String::from_utf8_lossy(&text(words)).into()).collect()
    }
}

#[derive(Default)]
pub(super) struct DictionaryBuilder {
    dictionary: Dictionary,
    numbers: HashTable<u32>,
    hasher: RandomState,
    /// The block that is being filled, the number of its symbols, and the last of them.
    block: Block,
    len: usize,
    last_address: u64,
    last_words: Vec<u32>,
}

impl DictionaryBuilder {
    fn number_of(&mut self, word: &[u8]) -> u32 {
        let Self { dictionary, numbers, hasher, .. } = self;
        let hash = hasher.hash_one(word);
        numbers.find(hash, |&known| dictionary.word(known) == word).copied().unwrap_or_else(|| {
            dictionary.text.extend(word);
            dictionary.ends.push(dictionary.text.len() as u32);
            let rehash = |&known: &u32| hasher.hash_one(dictionary.word(known));
            *numbers.insert_unique(hash, dictionary.ends.len() as u32 - 1, rehash).get()
        })
    }

    pub fn add(&mut self, address: u64, name: &[u8]) {
        let mut words = name.split_inclusive(|&byte| byte == b'_').peekable();
        let shared = (self.last_words.iter().take(COUNT_BASE as usize - 1))
            .take_while(|&&known| words.next_if_eq(&self.dictionary.word(known)).is_some())
            .count();
        self.last_words.truncate(shared);
        for word in words {
            let number = self.number_of(word);
            self.last_words.push(number);
        }

        let distance = address.wrapping_sub(mem::replace(&mut self.last_address, address)) as i64;
        let (block, new) = (&mut self.block, &self.last_words[shared..]);
        encode_varint((distance << 1 ^ distance >> 63) as u64, &mut block.encoded);
        encode_varint(new.len() as u64 * COUNT_BASE + shared as u64, &mut block.encoded);
        new.iter().for_each(|&number| encode_varint(number.into(), &mut block.encoded));
        block.lowest = if self.len == 0 { address } else { block.lowest.min(address) };
        block.highest = block.highest.max(address);
        self.len += 1;
        if self.len == BLOCK_LEN {
            self.end_block();
        }
    }

    fn end_block(&mut self) {
        // The copy has no spare capacity.
        self.dictionary.blocks.push(Block { encoded: self.block.encoded.clone(), ..self.block });
        self.block.encoded.clear();
        self.last_words.clear();
        (self.len, self.last_address, self.block.highest) = (0, 0, 0);
    }

    pub fn finish(mut self) -> Dictionary {
        if self.len > 0 {
            self.end_block();
        }
        self.dictionary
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
        fn a_lookup_finds_every_name_of_the_nearest_symbol(
            mut symbols in vec((prop_oneof![9 => 0..900u64, 1 => any::<u64>()], "(a_){0,10}[ab_é]{0,6}"), 0..600),
            sorted in 0..600usize,
            addresses in vec(prop_oneof![9 => 0..1000u64, 1 => any::<u64>()], 40),
        ) {
            let sorted = sorted.min(symbols.len());
            symbols[..sorted].sort();
            let mut builder = DictionaryBuilder::default();
            symbols.iter().for_each(|(address, name)| builder.add(*address, name.as_bytes()));
            let dictionary = builder.finish();
            for address in addresses {
                let nearest = symbols.iter().map(|symbol| symbol.0).filter(|&start| start <= address).max();
                let expected = symbols.iter().filter(|symbol| Some(symbol.0) == nearest);
                prop_assert_eq!(dictionary.names_before(address), Vec::from_iter(expected.map(|it| it.1.clone())));
            }
        }
    }
}
