//! Readers of HotSpot's structures. Any address may be garbage, and then gives `None` or other garbage.

pub mod code;
pub mod heap;
pub mod method;
mod stream;
pub mod thread;

use core::ops::Range;

use crate::arch::frames::MethodEntry;
use crate::memory::Memory;

/// Where this JVM keeps what our own walker reads. The agent fills it from the tables that the JVM exports.
#[derive(Clone)]
pub struct Layout {
    pub code: code::CodeCache,
    pub methods: method::Methods,
    pub threads: thread::Threads,
    pub interpreter: Range<u64>,
    pub method_entries: [MethodEntry; 64],
    /// Where the stub returns to through which native code calls Java.
    pub call_stub_return: u64,
    /// Known once the JVM has started.
    pub heap: Option<heap::Heap>,
    pub continuations: Option<heap::Continuations>,
}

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
