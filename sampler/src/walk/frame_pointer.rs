//! Native frames by the chain of saved frame pointers.

use core::ops::Range;

use super::frames::Frames;
use crate::arch::{Registers, WORD};
use crate::memory::Memory;
use crate::record::RawFrame;

/// A frame pointer further than this above the stack pointer is taken to be some other value.
const LARGEST_FRAME: u64 = 1 << 20;

/// The caller's registers: `pc = [fp + 8]`, `sp = fp + 16`, `fp = [fp]`.
pub(crate) fn caller(memory: &impl Memory, Registers { sp, fp, .. }: Registers) -> Option<Registers> {
    if fp.wrapping_sub(sp) > LARGEST_FRAME {
        return None;
    }
    Some(Registers {
        pc: memory.pointer(fp.checked_add(WORD)?)?,
        sp: fp.checked_add(2 * WORD)?,
        fp: memory.word(fp)?,
    })
}

/// Walks down to the first code that the JVM generated.
pub(crate) fn walk(
    memory: &impl Memory,
    mut at: Registers,
    code_cache: &Range<u64>,
    frames: &mut Frames,
) -> Option<()> {
    let mut address = at.pc;
    while !code_cache.contains(&address) {
        frames.push(RawFrame::Native(address))?;
        at = caller(memory, at)?;
        address = at.pc - 1;
    }
    if address == at.pc { frames.push(RawFrame::Generated(address)) } else { None }
}
