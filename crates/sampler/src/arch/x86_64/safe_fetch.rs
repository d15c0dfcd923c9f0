//! The code of HotSpot's `SafeFetchN`, and the instructions that refer to it.

use crate::memory::Memory;

/// A longer displacement leads out of `libjvm.so`, so its bytes only look like an instruction.
const MAX_DISTANCE: u32 = 32 << 20;

/// `mov rax, [rdi]; ret; mov rax, rsi; ret`
pub(crate) const ASSEMBLED: [u8; 8] = [0x48, 0x8b, 0x07, 0xc3, 0x48, 0x89, 0xf0, 0xc3];
/// `mov rsi, [rdi]; mov rax, rsi; ret`
pub(crate) const GENERATED: [u8; 7] = [0x48, 0x8b, 0x37, 0x48, 0x8b, 0xc6, 0xc3];

/// The target of the direct call at `at`.
pub(crate) fn call_target(memory: &impl Memory, at: u64) -> Option<u64> {
    (memory.u8(at)? == 0xe8).then(|| relative(memory, at + 1))?
}

/// The target of the 32-bit displacement at `at`, which ends its instruction.
fn relative(memory: &impl Memory, at: u64) -> Option<u64> {
    memory
        .i32(at)
        .filter(|distance| distance.unsigned_abs() < MAX_DISTANCE)
        .map(|distance| at + 4 + distance as u64)
}

/// The operand of the `lea`, `mov` or `cmp` at `at`, if it is relative to the instruction pointer.
pub(crate) fn reference(memory: &impl Memory, at: u64) -> Option<u64> {
    let [0x48 | 0x4c, 0x8d | 0x8b | 0x39 | 0x3b, operands, ..] = memory.bytes(at, 3)?.to_le_bytes() else {
        return None;
    };
    (operands & 0xc7 == 0x05).then(|| relative(memory, at + 3))?
}

/// Returns a function that may be called through a pointer, and does what the `SafeFetchN` at `address` does.
pub(crate) fn callable(address: u64) -> u64 {
    address
}
