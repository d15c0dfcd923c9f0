//! The compiled methods in the code cache, read while the JVM changes it.

use std::ops::Range;

use anyhow::Result;
use jvmprof_sampler::hotspot::code::{CodeCache, CodeHeap};
use jvmprof_sampler::hotspot::{Field, Layout};
use jvmprof_sampler::memory::Memory;

use super::compilers::{NO_OSR, Task};
use super::libjvm::HotSpot;

pub struct Nmethods {
    block_length: Field,
    state: u64,
    entry_bci: u64,
    stubs: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Code {
    pub task: Task,
    /// Of its instructions.
    pub size: u64,
}

/// What a walk over a part of a code heap has met.
#[derive(Default)]
pub struct Survey {
    /// The compiled methods, with their ids.
    pub blobs: Vec<(u64, u32)>,
    /// Where new code may appear.
    pub gaps: Vec<Range<u64>>,
    pub blocks: usize,
}

impl Nmethods {
    pub fn of(hotspot: &HotSpot) -> Result<Self> {
        let field = |name| hotspot.structs.needed(name);
        Ok(Self {
            block_length: hotspot.structs.integer("HeapBlock::Header::_length")?,
            state: field("nmethod::_state")?,
            entry_bci: field("nmethod::_entry_bci")?,
            stubs: field("nmethod::_stub_offset")?,
        })
    }

    /// Walks the blocks from the start of `range`. The rest is a gap from where no whole block begins.
    pub fn survey(&self, memory: &impl Memory, cache: &CodeCache, range: Range<u64>, survey: &mut Survey) {
        let Some(heap) = cache.heaps.iter().find(|heap| heap.code.contains(&range.start)) else { return };
        let mut block = range.start;
        while block < range.end {
            survey.blocks += 1;
            let Some(end) = self.end_of(memory, heap, block) else {
                return survey.gaps.push(block..range.end);
            };
            let address = block + cache.block_header;
            match cache.blob_at(memory, address) {
                None => survey.gaps.push(block..end),
                Some(blob) if blob.is_compiled_method => {
                    survey.blobs.extend(cache.compile_id_of(memory, address).map(|id| (address, id)))
                }
                Some(_) => {}
            }
            block = end;
        }
    }

    fn end_of(&self, memory: &impl Memory, heap: &CodeHeap, block: u64) -> Option<u64> {
        let hop = memory.u8(heap.segment_map + ((block - heap.code.start) >> heap.segment_shift))?;
        (hop == 0).then_some(())?;
        let len = self.block_length.read(memory, block)?.checked_mul(1 << heap.segment_shift)?;
        block.checked_add(len).filter(|&end| end > block && end <= heap.code.end)
    }

    /// Below 0 it is still being installed, and above it is no longer entered.
    pub fn state(&self, memory: &impl Memory, blob: u64) -> Option<i8> {
        memory.u8(blob + self.state).map(|state| state as i8)
    }

    /// A native method's wrapper has the tier 0.
    pub fn code(&self, memory: &impl Memory, layout: &Layout, blob: u64) -> Option<Code> {
        let cache = &layout.code;
        cache.blob_at(memory, blob).filter(|found| found.is_compiled_method && found.address == blob)?;
        let task = Task {
            id: cache.compile_id_of(memory, blob)?,
            method: memory.pointer(blob + cache.method)?,
            tier: memory.u8(blob + cache.tier)?,
            is_osr: memory.i32(blob + self.entry_bci)? != NO_OSR,
        };
        let end = blob.checked_add_signed(memory.i32(blob + self.stubs)?.into())?;
        // Early JDKs call a method installed before they have set its offsets.
        let size = end.checked_sub(cache.code.find(memory, blob)?).filter(|&size| size > 0)?;
        Some(Code { task, size })
    }
}
