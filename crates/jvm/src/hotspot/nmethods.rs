//! Reads the nmethods in the code cache, while the JVM may be changing it.

use std::ops::Range;

use anyhow::Result;
use jvmprof_sampler::hotspot::code::{CodeCacheLayout, CodeHeap};
use jvmprof_sampler::hotspot::{Field, Layout};
use jvmprof_sampler::memory::Memory;

use super::compilers::{NO_OSR, Task};
use super::libjvm::HotSpot;

pub struct NmethodReader {
    block_length: Field,
    state: u64,
    entry_bci: u64,
    stubs: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Nmethod {
    pub task: Task,
    /// The size of the instructions, in bytes.
    pub size: u64,
}

/// The result of scanning a part of a code heap.
#[derive(Default)]
pub struct CodeHeapScan {
    /// The address and the compile id of each nmethod.
    pub blobs: Vec<(u64, u32)>,
    /// The free ranges, in which new code may appear.
    pub gaps: Vec<Range<u64>>,
    pub blocks: usize,
}

impl NmethodReader {
    pub fn of(hotspot: &HotSpot) -> Result<Self> {
        let field = |name| hotspot.structs.required(name);
        Ok(Self {
            block_length: hotspot.structs.integer("HeapBlock::Header::_length")?,
            state: field("nmethod::_state")?,
            entry_bci: field("nmethod::_entry_bci")?,
            stubs: field("nmethod::_stub_offset")?,
        })
    }

    /// Scans the blocks from the start of `range`. From the first address at which no valid block begins, the rest
    /// counts as a gap.
    pub fn scan(
        &self,
        memory: &impl Memory,
        cache: &CodeCacheLayout,
        range: Range<u64>,
        scan: &mut CodeHeapScan,
    ) {
        let Some(heap) = cache.heaps.iter().find(|heap| heap.code.contains(&range.start)) else { return };
        let mut block = range.start;
        while block < range.end {
            scan.blocks += 1;
            let Some(end) = self.end_of(memory, heap, block) else {
                return scan.gaps.push(block..range.end);
            };
            let address = block + cache.block_header;
            match cache.blob_at(memory, address) {
                None => scan.gaps.push(block..end),
                Some(blob) if blob.is_compiled_method => {
                    scan.blobs.extend(cache.compile_id_of(memory, address).map(|id| (address, id)))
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

    /// Returns the nmethod's state: negative while it is being installed, 0 while it is in use, and positive once it is
    /// not entrant.
    pub fn state(&self, memory: &impl Memory, blob: u64) -> Option<i8> {
        memory.u8(blob + self.state).map(|state| state as i8)
    }

    pub(super) fn entry_bci(&self, memory: &impl Memory, blob: u64) -> Option<i32> {
        memory.i32(blob + self.entry_bci)
    }

    /// The address of the stubs that follow the nmethod's instructions.
    pub(super) fn stubs(&self, memory: &impl Memory, blob: u64) -> Option<u64> {
        blob.checked_add_signed(memory.i32(blob + self.stubs)?.into())
    }

    /// A native method's wrapper has the tier 0.
    pub fn code(&self, memory: &impl Memory, layout: &Layout, blob: u64) -> Option<Nmethod> {
        let cache = &layout.code;
        cache.blob_at(memory, blob).filter(|found| found.is_compiled_method && found.address == blob)?;
        let task = Task {
            id: cache.compile_id_of(memory, blob)?,
            method: memory.pointer(blob + cache.method)?,
            tier: memory.u8(blob + cache.tier)?,
            is_osr: self.entry_bci(memory, blob)? != NO_OSR,
        };
        let end = self.stubs(memory, blob)?;
        // Early JDKs mark an nmethod as in use before they have set its offsets.
        let size = end.checked_sub(cache.code.find(memory, blob)?).filter(|&size| size > 0)?;
        Some(Nmethod { task, size })
    }
}
