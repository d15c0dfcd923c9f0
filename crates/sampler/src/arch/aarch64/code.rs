//! Decodes the calls and trampolines around an address.

use super::instruction::{Indexing, Operation, SIZE, Transfer};
use super::registers::Register;
use crate::arch::common::Call;
use crate::memory::Memory;

/// The call that returns to `pc`. A call through a trampoline or a PLT entry has the target of that.
pub fn call_before(memory: &impl Memory, pc: u64) -> Option<Call> {
    match Operation::at(memory, pc - SIZE)? {
        Operation::Call(target) => Some(Call::To(forwarded(memory, target).unwrap_or(target))),
        Operation::CallTo(register) => {
            Some(constant_before(memory, pc - SIZE, register).map_or(Call::Indirect, Call::To))
        }
        _ => None,
    }
}

/// Calls `each` with the end offset and the target of every unconditional call or jump in `code`, which is a copy from
/// `start`. A target in a register or behind a trampoline is read from `memory`.
pub fn for_each_branch(memory: &impl Memory, code: &[u8], start: u64, mut each: impl FnMut(u32, u64)) {
    for (pc, &word) in (start..).step_by(SIZE as usize).zip(code.as_chunks().0) {
        let target = match Operation::decode(u32::from_le_bytes(word), pc) {
            Operation::Call(target) => forwarded(memory, target).or(Some(target)),
            Operation::Jump(target) => Some(target),
            Operation::CallTo(register) | Operation::JumpTo(register) => {
                constant_before(memory, pc, register)
            }
            _ => None,
        };
        target.into_iter().for_each(|target| each((pc + SIZE - start) as u32, target));
    }
}

/// The target of HotSpot's `ldr x8, target; br x8` or of the PLT's `adrp x16; ldr x17; add x16; br x17` at `start`.
fn forwarded(memory: &impl Memory, start: u64) -> Option<u64> {
    let at = |index: u64| Operation::at(memory, start + index * SIZE);
    match at(0)? {
        Operation::Literal { to, address } if at(1)? == Operation::JumpTo(to) => memory.word(address),
        Operation::Constant { to, value } => match at(1)? {
            Operation::Transfer(Transfer {
                is_load: true,
                registers: [Some(target), None],
                base,
                offset,
                ..
            }) if base == to && at(3)? == Operation::JumpTo(target) => memory.word(value + offset as u64),
            _ => None,
        },
        _ => None,
    }
}

/// The constant that the instructions before `pc` put in `register`, with `movz` and `movk` or with `adrp` and `add`.
pub(super) fn constant_before(memory: &impl Memory, pc: u64, register: Register) -> Option<u64> {
    const MAX_INSTRUCTIONS: u64 = 8;
    let mut later_parts = 0;
    for (_, operation) in Operation::before(memory, pc, MAX_INSTRUCTIONS) {
        match operation {
            Operation::Constant { to, value } if to == register => return Some(value + later_parts),
            Operation::Insert { to, value, .. } if to == register => later_parts += value,
            Operation::Add { to, from, addend } if to == register && from == to => {
                later_parts += addend as u64
            }
            Operation::Add { to, .. }
            | Operation::AddRegister { to, .. }
            | Operation::Align { to, .. }
            | Operation::Literal { to, .. }
            | Operation::Other(Some(to))
                if to == register =>
            {
                return None;
            }
            Operation::Transfer(Transfer { is_load, registers, base, indexing, .. })
                if is_load && registers.contains(&Some(register))
                    || base == register && indexing != Indexing::Offset =>
            {
                return None;
            }
            Operation::Call(_) | Operation::CallTo(_) => return None,
            _ => {}
        }
    }
    None
}

/// Whether `pc` is in a stub at the end of a compiled method that the call before `return_address` leads to: its
/// trampoline, or its stub for a call to the interpreter.
pub fn is_in_called_stub(memory: &impl Memory, return_address: u64, pc: u64) -> bool {
    const MAX_STUB_BYTES: u64 = 8 * SIZE;
    let Some(Operation::Call(target)) = Operation::at(memory, return_address - SIZE) else { return false };
    let is_in = |start: u64| pc - start < MAX_STUB_BYTES && return_address < start;
    is_in(target) || forwarded(memory, target).is_some_and(is_in)
}

/// Whether `address` is in, or just before, the vDSO's code to which signal handlers return. It has no unwind table.
pub fn is_signal_trampoline(memory: &impl Memory, address: u64) -> bool {
    /// `mov x8, #__NR_rt_sigreturn; svc #0`
    const CODE: [u8; 8] = [0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4];
    let next = address.next_multiple_of(SIZE);
    memory.matches(next, &CODE) || next == address && memory.matches(address - SIZE, &CODE)
}

/// The bytes of local variables that lie below a native function's frame record. Compilers put the record at the bottom.
pub fn locals_size(_: &impl Memory, _start: u64, _pc: u64) -> u64 {
    0
}

/// A PLT entry never touches the stack.
pub fn plt_has_pushed(_pc: u64) -> bool {
    false
}
