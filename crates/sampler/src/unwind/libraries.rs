//! Finds a library and its unwind table through the dynamic loader's `link_map` list, which includes a library before
//! any of its code runs.

use core::mem::offset_of;

use libc::{Elf64_Ehdr, Elf64_Phdr};

use crate::arch::WORD;
use crate::memory::Memory;

/// The search of the loader's list stops after this many libraries.
const MAX_LIBRARIES: usize = 8192;
const MAX_SEGMENTS: u64 = 64;
/// The start of the `.eh_frame_hdr` that every linker writes: version 1, with a table of 32-bit offsets from the
/// header.
const EH_FRAME_HDR_PREFIX: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

#[derive(Clone, Copy, Debug, Default)]
pub struct LinkMap {
    /// The first `link_map`. Each holds its load bias in its first word and the next `link_map` in its fourth.
    pub first: u64,
    /// The address of the executable's ELF header, for an executable that is loaded without a bias.
    pub program: u64,
}

pub(super) struct Library {
    pub bias: u64,
    pub fingerprint: u64,
    /// The address of the library's `.eh_frame_hdr`, or 0.
    index: u64,
}

impl LinkMap {
    /// The library that has code at `pc`.
    pub(super) fn library_at(&self, memory: &impl Memory, pc: u64) -> Option<Library> {
        let maps = core::iter::successors(Some(self.first), |map| memory.pointer(map + 3 * WORD));
        let bias =
            maps.take(MAX_LIBRARIES).filter_map(|map| memory.word(map)).filter(|&bias| bias <= pc).max()?;
        let header = if bias == 0 { self.program } else { bias };
        memory.matches(header, b"\x7fELF").then_some(())?;
        let segments = header + memory.word(header + offset_of!(Elf64_Ehdr, e_phoff) as u64)?;
        let count = memory.u16(header + offset_of!(Elf64_Ehdr, e_phnum) as u64)?;
        let (mut has_code, mut index) = (false, 0);
        for segment in
            (0..MAX_SEGMENTS.min(count.into())).map(|n| segments + n * size_of::<Elf64_Phdr>() as u64)
        {
            let field = |offset: usize| memory.word(segment + offset as u64);
            let (kind_and_flags, start) = (field(0)?, bias + field(offset_of!(Elf64_Phdr, p_vaddr))?);
            match kind_and_flags as u32 {
                libc::PT_LOAD if (kind_and_flags >> 32) as u32 & libc::PF_X != 0 => {
                    has_code |= pc - start < field(offset_of!(Elf64_Phdr, p_memsz))?;
                }
                libc::PT_GNU_EH_FRAME => index = start,
                _ => {}
            }
        }
        has_code.then_some(Library {
            bias,
            fingerprint: memory.word(header + offset_of!(Elf64_Ehdr, e_shoff) as u64)?,
            index,
        })
    }
}

impl Library {
    /// The FDE of the last function that starts at or before `pc`.
    pub fn entry_for(&self, memory: &impl Memory, pc: u64) -> Option<u64> {
        memory.matches(self.index, &EH_FRAME_HDR_PREFIX).then_some(())?;
        let column =
            |row: u64, column: u64| Some(self.index + memory.i32(self.index + 12 + row * 8 + column)? as u64);
        column(last_at_or_before(memory.bytes(self.index + 8, 4)?, pc, |row| column(row, 0))?, 4)
    }
}

/// Binary-searches `count` ascending addresses for the index of the last one at or before `pc`.
pub(super) fn last_at_or_before(count: u64, pc: u64, start_of: impl Fn(u64) -> Option<u64>) -> Option<u64> {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low + (high - low) / 2;
        if start_of(middle)? <= pc { low = middle + 1 } else { high = middle }
    }
    low.checked_sub(1)
}
