//! Unwind rules for native code. The handler computes them on demand from the DWARF tables in memory, so nothing is
//! read at start-up and no memory is spent on code that never runs.

pub mod debug_frames;
pub mod entries;
mod libraries;
mod program;
mod reader;
pub(crate) mod rule;
#[cfg(test)]
mod tests;

use crate::Errno;
use crate::arch::code;
use crate::memory::Memory;
use crate::pages::Pages;
use debug_frames::DebugFrames;
use entries::{Function, Section};
use libraries::Library;
pub use libraries::LinkMap;
use rule::Rule;

const CACHE_BITS: u32 = 11;

/// A cache of the unwind rules for recent addresses.
pub(crate) struct RuleCache {
    /// Each entry holds an address, the code bytes there and the packed rule. Different bytes mean another library.
    cache: Pages<[u64; 4]>,
    /// Set when a rule is first found to be missing, so that the collector looks for a `.debug_frame` table.
    pub has_requested_table: bool,
}

impl RuleCache {
    pub fn new() -> Result<Self, Errno> {
        Ok(Self { cache: Pages::new(1 << CACHE_BITS)?, has_requested_table: false })
    }

    /// The rule for `pc`, which must lie inside an instruction.
    #[inline]
    pub fn at(&mut self, memory: &impl Memory, loader: &LinkMap, supplied: &DebugFrames, pc: u64) -> Rule {
        let Some(code) = memory.aligned(pc & !7) else { return Rule::NoCode };
        let fingerprint = code ^ supplied.version();
        let index = pc.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_BITS);
        let Some(entry) = self.cache.get_mut(index as usize) else { return Rule::NoCode };
        if (entry[0], entry[1]) != (pc, fingerprint) {
            let rule = find(memory, loader, supplied, pc);
            self.has_requested_table |= rule == Rule::Missing;
            let [small, offsets] = rule.pack();
            *entry = [pc, fingerprint, small, offsets];
        }
        let rule = Rule::unpack([entry[2], entry[3]]);
        if rule == Rule::Missing {
            supplied.request(pc);
        }
        rule
    }
}

fn function_in(memory: &impl Memory, library: &Library, supplied: &DebugFrames, pc: u64) -> Option<Function> {
    let covering = |(section, entry): (Section, u64)| {
        section.function(memory, entry).filter(|function| function.code.contains(&pc))
    };
    let in_memory = library.entry_for(memory, pc).and_then(|entry| covering((Section::EhFrame, entry)));
    in_memory.or_else(|| covering(supplied.entry_for(memory, library, pc)?))
}

/// The address of the function that holds `pc`, by the unwind tables. The answer is not cached.
#[inline(never)]
pub(crate) fn function_start(
    memory: &impl Memory,
    loader: &LinkMap,
    supplied: &DebugFrames,
    pc: u64,
) -> Option<u64> {
    function_in(memory, &loader.library_at(memory, pc)?, supplied, pc).map(|function| function.code.start)
}

#[inline(never)]
fn find(memory: &impl Memory, loader: &LinkMap, supplied: &DebugFrames, pc: u64) -> Rule {
    let Some(library) = loader.library_at(memory, pc) else { return Rule::NoCode };
    if code::is_signal_trampoline(memory, pc) {
        return Rule::SignalFrame;
    }
    let function = function_in(memory, &library, supplied, pc);
    function.and_then(|function| program::rule(memory, &function, pc)).unwrap_or(Rule::Missing)
}
