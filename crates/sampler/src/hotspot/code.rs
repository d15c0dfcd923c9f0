//! Reads the code cache: finds the blob that holds an address, and the methods that are inlined there.

use core::ops::Range;

use super::stream::CompressedStream;
use super::{BlobSection, Field};
use crate::arch::{self, WORD};
use crate::memory::Memory;

/// Marks a free segment in the segment map. Other entries give the distance back towards the start of the block.
pub const FREE: u8 = 0xff;
/// Merged blocks leave chains of short hops, until the JVM defragments the segment map after 10,000 merges.
const MAX_HOPS: usize = 16_384;
/// No compiler inlines this deep.
const MAX_SCOPES: usize = 1024;

#[derive(Clone, Debug, Default)]
pub struct CodeHeap {
    pub code: Range<u64>,
    pub segment_map: u64,
    pub segment_shift: u32,
}

#[derive(Clone)]
pub struct CodeCacheLayout {
    pub heaps: [CodeHeap; 4],
    pub block_header: u64,
    pub block_used: u64,
    pub name: u64,
    pub size: u64,
    pub header_size: Field,
    pub frame_words: u64,
    pub frame_complete: u64,
    pub code: BlobSection,
    /// The header size that tells a compiled method from other blobs.
    pub compiled_header_size: u64,
    pub method: u64,
    pub compile_id: u64,
    pub tier: u64,
    pub pc_descs: [BlobSection; 2],
    pub pc_desc_size: u64,
    pub pc_desc_pc: u64,
    pub pc_desc_scope: u64,
    pub scopes: BlobSection,
    pub metadata: BlobSection,
    pub deopt_handlers: [Option<BlobSection>; 2],
    pub original_pc: u64,
    pub streams_avoid_zero: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blob {
    pub address: u64,
    /// In bytes, with the return address; 0 if the blob has no frame of a fixed size.
    pub frame_size: u64,
    pub is_compiled_method: bool,
}

/// One scope of a compiled method's debug information.
#[derive(Clone, Copy)]
pub struct RawScope {
    /// The offset of the scope that this one is inlined into, or 0.
    pub caller: u64,
    pub method: u64,
    pub bci: u16,
}

/// The kind of an address in compiled code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Site {
    /// The return address of a Java call, which has its own `PcDesc`.
    Call,
    /// An address in the instruction that was running.
    Instruction,
}

impl CodeCacheLayout {
    #[inline]
    pub fn blob_at(&self, memory: &impl Memory, pc: u64) -> Option<Blob> {
        let heap = self.heaps.iter().find(|heap| heap.code.contains(&pc))?;
        let mut segment = (pc - heap.code.start) >> heap.segment_shift;
        for _ in 0..MAX_HOPS {
            match memory.u8(heap.segment_map + segment)? {
                FREE => return None,
                0 => return self.blob_in(memory, heap.code.start + (segment << heap.segment_shift), pc),
                hop => segment = segment.checked_sub(hop.into())?,
            }
        }
        None
    }

    #[inline]
    fn blob_in(&self, memory: &impl Memory, block: u64, pc: u64) -> Option<Blob> {
        let address = block + self.block_header;
        let holds_pc = memory.u8(block + self.block_used)? != 0
            && pc - address < memory.i32(address + self.size)? as u64;
        holds_pc.then_some(Blob {
            address,
            frame_size: memory.i32(address + self.frame_words)?.max(0) as u64 * WORD,
            is_compiled_method: self.header_size.read(memory, address)? == self.compiled_header_size,
        })
    }

    /// The compile id of the nmethod at `blob`, or `None` if the blob has been freed.
    #[inline]
    pub fn compile_id_of(&self, memory: &impl Memory, blob: u64) -> Option<u32> {
        (memory.u8(blob - self.block_header + self.block_used)? != 0).then_some(())?;
        memory.i32(blob + self.compile_id).map(|id| id as u32)
    }

    pub fn name_starts_with(&self, memory: &impl Memory, blob: Blob, prefix: &[u8]) -> bool {
        memory.pointer(blob.address + self.name).is_some_and(|name| memory.matches(name, prefix))
    }

    /// Whether `pc` lies past the blob's prologue, or `None` if the blob does not record where its frame is complete.
    pub fn is_past_prologue(&self, memory: &impl Memory, blob: Blob, pc: u64) -> Option<bool> {
        let end = u64::from(memory.u16(blob.address + self.frame_complete)?);
        (end != 0xffff).then_some(pc >= self.code.find(memory, blob.address)? + end)
    }

    /// Whether a call instruction ends at `pc`.
    pub fn follows_call(&self, memory: &impl Memory, pc: u64) -> bool {
        arch::code::call_before(memory, pc).is_some()
    }

    pub(crate) fn method_of(&self, memory: &impl Memory, blob: Blob) -> Option<u64> {
        memory.pointer(blob.address + self.method)
    }

    /// The return address that deoptimisation replaced with `pc`, in the frame at `sp`.
    pub(crate) fn deoptimized_pc(&self, memory: &impl Memory, blob: Blob, pc: u64, sp: u64) -> Option<u64> {
        self.deopt_handlers
            .iter()
            .flatten()
            .find(|handler| handler.find(memory, blob.address) == Some(pc))?;
        memory.word(sp + memory.i32(blob.address + self.original_pc)? as u64)
    }

    /// The offset of the innermost scope at `pc`, or 0 if there is none. A `PcDesc` covers the code that ends at its
    /// address.
    pub(crate) fn scope_at(&self, memory: &impl Memory, blob: Blob, pc: u64, site: Site) -> Option<u64> {
        let [first, end] = self.pc_descs.each_ref().map(|place| place.find(memory, blob.address));
        let (first, count) = (first?, (end? - first?).checked_div(self.pc_desc_size)?);
        let wanted =
            (pc - self.code.find(memory, blob.address)?) as i32 + i32::from(site == Site::Instruction);
        let field = |index: u64, offset| memory.i32(first + index * self.pc_desc_size + offset);
        let (mut low, mut high) = (0, count);
        while low < high {
            let middle = low + (high - low) / 2;
            if field(middle, self.pc_desc_pc)? < wanted { low = middle + 1 } else { high = middle }
        }
        if low == count || site == Site::Call && field(low, self.pc_desc_pc)? != wanted {
            return Some(0);
        }
        field(low, self.pc_desc_scope).map(|scope| scope as u64)
    }

    /// The code offset and the scope's offset of each `PcDesc`, or `None` for one that cannot be read.
    pub fn pc_descs(
        &self,
        memory: &impl Memory,
        blob: Blob,
    ) -> Option<impl Iterator<Item = Option<(i32, u64)>>> {
        let [first, end] = self.pc_descs.each_ref().map(|place| place.find(memory, blob.address));
        let (first, count) = (first?, (end? - first?).checked_div(self.pc_desc_size)?);
        Some((0..count).map(move |index| {
            let field = |offset| memory.i32(first + index * self.pc_desc_size + offset);
            Some((field(self.pc_desc_pc)?, field(self.pc_desc_scope)? as u64))
        }))
    }

    /// The addresses of a compiled method's scopes and of its metadata.
    #[inline]
    fn scope_sections(&self, memory: &impl Memory, blob: Blob) -> Option<[u64; 2]> {
        Some([self.scopes.find(memory, blob.address)?, self.metadata.find(memory, blob.address)?])
    }

    #[inline]
    fn decode_scope(
        &self,
        memory: &impl Memory,
        [scopes, metadata]: [u64; 2],
        offset: u64,
    ) -> Option<RawScope> {
        let mut stream =
            CompressedStream { memory, at: scopes + offset, avoids_zero: self.streams_avoid_zero };
        let caller = stream.unsigned()?.into();
        // Indices count from 1, and bytecodes from -1, which is the method's entry.
        let method = memory.pointer(metadata + u64::from(stream.unsigned()?.checked_sub(1)?) * WORD)?;
        Some(RawScope { caller, method, bci: stream.unsigned()?.saturating_sub(1) as u16 })
    }

    pub fn scope(&self, memory: &impl Memory, blob: Blob, offset: u64) -> Option<RawScope> {
        self.decode_scope(memory, self.scope_sections(memory, blob)?, offset)
    }

    /// Calls `each` for `scope` and for each scope that it is inlined into. The arguments are the method, the bytecode
    /// index, and whether the method is inlined.
    pub fn for_each_scope(
        &self,
        memory: &impl Memory,
        blob: Blob,
        mut scope: u64,
        mut each: impl FnMut(u64, u16, bool) -> Option<()>,
    ) -> Option<()> {
        let sections = self.scope_sections(memory, blob)?;
        for _ in 0..MAX_SCOPES {
            let RawScope { caller, method, bci } = self.decode_scope(memory, sections, scope)?;
            scope = caller;
            each(method, bci, scope != 0)?;
            if scope == 0 {
                return (Some(method) == self.method_of(memory, blob)).then_some(());
            }
        }
        None
    }
}
