//! Fields whose size or location differs between JVMs.

use crate::memory::Memory;

/// An integer whose width differs between JVMs.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub offset: u64,
    pub size: u64,
}

impl Field {
    #[inline]
    pub fn read(self, memory: &impl Memory, owner: u64) -> Option<u64> {
        memory.bytes(owner + self.offset, self.size)
    }
}

/// Where a part of a code blob is: at the blob or at a pointer in it, plus offsets that the blob holds.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub pointer: Option<u64>,
    pub offsets: [Option<Field>; 2],
}

impl Place {
    pub fn find(&self, memory: &impl Memory, blob: u64) -> Option<u64> {
        let base = self.pointer.map_or(Some(blob), |pointer| memory.word(blob + pointer))?;
        self.offsets.iter().flatten().try_fold(base, |sum, offset| Some(sum + offset.read(memory, blob)?))
    }
}
