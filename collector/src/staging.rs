//! Holds a few records on their way out of the ring buffers, so that their threads can be named in one batch.

use jvmprof_sampler::record::Record;

/// This is 64 KiB, which is about 60 samples that are 60 frames deep.
const FULL_WORDS: usize = 8 << 10;

/// Each record is stored as its length, followed by its words.
#[derive(Default)]
pub(crate) struct StagedRecords(Vec<u64>);

impl StagedRecords {
    pub fn push(&mut self, words: &[u64]) {
        self.0.push(words.len() as u64);
        self.0.extend_from_slice(words);
    }

    pub fn is_full(&self) -> bool {
        self.0.len() >= FULL_WORDS
    }

    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        let mut rest = &self.0[..];
        let next = move || {
            let len = *rest.split_off_first()?;
            rest.split_off(..len as usize)
        };
        std::iter::from_fn(next).filter_map(Record::parse)
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
