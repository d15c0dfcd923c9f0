//! Reads the value of one pthread key without calling `pthread_getspecific`.
//!
//! glibc's `pthread_setspecific` stores a value and then its sequence number, and its `pthread_getspecific` erases a
//! value whose sequence number is stale. A handler that called it between the two stores would erase HotSpot's pointer
//! to the current thread (async-profiler issue 1771). This module only reads.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::arch::WORD;
use crate::memory::Memory;

/// An upper bound on the size of the C library's thread control block, in bytes.
const MAX_TCB_BYTES: u64 = 4096;
/// glibc keeps pairs of a sequence number and a value, in blocks of this many.
const GLIBC_BLOCK_LEN: u64 = 32;
const GLIBC_PAIR: u64 = 2 * WORD;

/// Where each thread keeps the value of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct KeyLocation {
    /// The offset, in the thread's descriptor, of the pointer to the block that holds the value.
    block: u64,
    /// The offset of the value in that block.
    value: u64,
    /// The sequence number that precedes a valid value, or 0 if the C library has no sequence numbers.
    sequence: u64,
}

impl KeyLocation {
    /// Searches the descriptor at `thread_pointer`, of a thread whose value of `key` passes `is_value`.
    pub fn find(
        memory: &impl Memory,
        thread_pointer: u64,
        key: u64,
        is_value: impl Fn(u64) -> bool,
    ) -> Option<Self> {
        let offsets = (0..MAX_TCB_BYTES).step_by(WORD as usize);
        // glibc's table of blocks directly follows the first block, to which its first entry points.
        let is_table = |&offset: &u64| {
            memory.word(thread_pointer + offset)
                == Some(thread_pointer + offset - GLIBC_BLOCK_LEN * GLIBC_PAIR)
        };
        let in_glibc = offsets.clone().filter(is_table).filter_map(|table| {
            let (block, pair) = (table + key / GLIBC_BLOCK_LEN * WORD, key % GLIBC_BLOCK_LEN * GLIBC_PAIR);
            let sequence = memory.word(memory.pointer(thread_pointer + block)? + pair)?;
            Some(Self { block, value: pair + WORD, sequence })
        });
        // musl points to a plain array of values.
        let in_array = offsets.map(|block| Self { block, value: key * WORD, sequence: 0 });
        in_glibc.chain(in_array).find(|location| location.read(memory, thread_pointer).is_some_and(&is_value))
    }

    /// The value of the thread whose descriptor is at `thread_pointer`, or `None` if it is null or half set.
    #[inline]
    pub fn read(self, memory: &impl Memory, thread_pointer: u64) -> Option<u64> {
        let value = memory.pointer(thread_pointer + self.block)? + self.value;
        (self.sequence == 0 || memory.word(value - WORD)? == self.sequence).then(|| memory.pointer(value))?
    }
}

/// A [`KeyLocation`] that signal handlers can read. It must not change once they use it.
pub(crate) struct SharedKeyLocation([AtomicU64; 3]);

impl SharedKeyLocation {
    pub const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; 3])
    }

    pub fn set(&self, KeyLocation { block, value, sequence }: KeyLocation) {
        self.0.iter().zip([block, value, sequence]).for_each(|(field, word)| field.store(word, Relaxed));
    }

    #[inline]
    pub fn get(&self) -> Option<KeyLocation> {
        let [block, value, sequence] = self.0.each_ref().map(|field| field.load(Relaxed));
        // No descriptor has the pointer to a block at the thread pointer itself.
        (block != 0).then_some(KeyLocation { block, value, sequence })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::{GuardedMemory, Image};

    #[test]
    fn keys_in_and_past_the_first_block_read_as_the_c_library_says() {
        // SAFETY: the thread's descriptor and blocks stay mapped, and each key is valid for writing and then exists.
        let (memory, create, set) = unsafe {
            (
                GuardedMemory::checked(),
                |key: &mut _| libc::pthread_key_create(key, None),
                |key, value: u64| libc::pthread_setspecific(key, value as _),
            )
        };
        for value in 0xabc0_0000..0xabc0_0000 + 70 {
            let mut key = 0;
            assert_eq!((create(&mut key), set(key, value)), (0, 0));
            let location =
                KeyLocation::find(&memory, memory.thread_pointer(), key.into(), |found| found == value);
            let read = move || location.unwrap().read(&memory, memory.thread_pointer());
            let in_other_thread = std::thread::spawn(move || (read(), set(key, 77), read())).join().unwrap();
            assert_eq!(in_other_thread, (None, 0, Some(77)));
        }
    }

    #[test]
    fn a_value_without_its_sequence_number_is_not_set_yet() {
        let location = KeyLocation { block: 8, value: 8, sequence: 3 };
        let read = |sequence| location.read(&Image { start: 64, words: vec![64, 80, sequence, 99] }, 64);
        assert_eq!((read(0), read(3)), (None, Some(99)));
    }

    #[test]
    fn a_plain_array_of_values_is_found() {
        let image = Image { start: 64, words: vec![64, 0, 96, 0, 0, 0, 0, 0, 0, 99] };
        let location = KeyLocation::find(&image, 64, 5, |value| value == 99);
        assert_eq!(location, Some(KeyLocation { block: 16, value: 40, sequence: 0 }));
    }
}
