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

/// Locates a section of a code blob. The base is the blob, or a pointer in it, and the blob's offset fields are added.
#[derive(Clone, Copy, Debug)]
pub struct BlobSection {
    pub pointer: Option<u64>,
    pub offsets: [Option<Field>; 2],
}

impl BlobSection {
    pub fn find(&self, memory: &impl Memory, blob: u64) -> Option<u64> {
        let base = self.pointer.map_or(Some(blob), |pointer| memory.word(blob + pointer))?;
        self.offsets.iter().flatten().try_fold(base, |sum, offset| Some(sum + offset.read(memory, blob)?))
    }
}
