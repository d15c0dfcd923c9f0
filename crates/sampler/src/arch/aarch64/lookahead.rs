//! Finds the caller of interrupted code by running the instructions ahead of it on a copy of the registers.
//!
//! The link register holds the return address before a prologue has saved it and after an epilogue has restored it. In
//! between it holds that of the last call, which looks just as valid. Only what the code does next tells the two apart.
//! The stack pointer is the same on every path to an instruction, so any one path will do.

use super::instruction::{Indexing, Operation, SIZE, Transfer};
use super::registers::{Register, SavedRegisters, strip_signature};
use crate::arch::common::{Registers, WORD};
use crate::memory::Memory;

/// The run ends after this many instructions that leave the stack pointer and the link register alone. That is more
/// than a compiled method has before its prologue, or after its epilogue.
const MAX_QUIET_INSTRUCTIONS: u32 = 28;
const MAX_INSTRUCTIONS: u32 = 192;
/// A call preserves `x19` to `x29` and the stack pointer.
const CALLEE_SAVED: u32 = 0x3ff8_0000 | 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outlook {
    /// The code returns to `caller`, saves its return address in a prologue, or jumps to code that will.
    Caller {
        caller: Registers,
        /// Whether the return address is in the link register now, and not on the stack.
        is_in_link_register: bool,
        is_tail_call: bool,
    },
    /// The code stays in its frame.
    Body {
        /// The stack pointer without what the code has pushed for a moment.
        sp: u64,
        /// Whether the code calls, or otherwise overwrites the link register.
        overwrites_link_register: bool,
    },
}

struct Machine<'a, M> {
    memory: &'a M,
    saved: Option<SavedRegisters>,
    /// The stack below this address is not yet written, or holds the signal's frame.
    first_sp: u64,
    values: [u64; 32],
    /// Two sets of registers: those that the run has written, and those of them whose value is known.
    written: u32,
    known: u32,
}

/// `pushes_frame_record` says whether `stp x29, x30, [sp, #-size]!` is a prologue here. Barriers inside a method use
/// that instruction too.
#[inline(never)]
pub(super) fn look_ahead(
    memory: &impl Memory,
    at: Registers,
    saved: Option<SavedRegisters>,
    pushes_frame_record: bool,
) -> Outlook {
    let mut machine = Machine { memory, saved, first_sp: at.sp, values: [0; 32], written: 0, known: 0 };
    machine.set(Register::SP, Some(at.sp));
    machine.set(Register::FP, Some(at.fp));
    let (mut pc, mut highest_sp, mut quiet, mut has_loaded_link) = (at.pc, at.sp, 0, false);
    for _ in 0..MAX_INSTRUCTIONS {
        let (Some(operation), Some(sp)) = (Operation::at(memory, pc), machine.get(Register::SP)) else {
            break;
        };
        let caller_sp = match (operation, operation.frame_record()) {
            (Operation::Return(_) | Operation::JumpTo(_), _) => Some(sp),
            (_, Some(Transfer { is_load: false, base: Register::SP, offset, indexing, .. })) => {
                match indexing {
                    Indexing::Offset => Some((sp + offset as u64 + 2 * WORD).max(at.sp)),
                    _ => pushes_frame_record.then_some(sp),
                }
            }
            _ => None,
        };
        if let Some(sp) = caller_sp {
            let link = if let Operation::Return(link) = operation { link } else { Register::LR };
            let Some((pc, fp)) = machine.get(link).zip(machine.get(Register::FP)) else { break };
            return Outlook::Caller {
                caller: Registers { pc: strip_signature(pc), sp, fp },
                is_in_link_register: !has_loaded_link,
                is_tail_call: matches!(operation, Operation::JumpTo(_)),
            };
        }
        if operation == Operation::Stop || quiet == MAX_QUIET_INSTRUCTIONS {
            break;
        }
        let loads_link = matches!(operation, Operation::Transfer(Transfer { is_load: true, registers, .. })
            if registers.contains(&Some(Register::LR)));
        has_loaded_link |= loads_link;
        machine.run(operation);
        let new_sp = machine.get(Register::SP).unwrap_or(sp);
        quiet = if loads_link || new_sp != sp { 0 } else { quiet + 1 };
        highest_sp = highest_sp.max(new_sp);
        pc = if let Operation::Jump(target) = operation { target } else { pc + SIZE };
    }
    Outlook::Body { sp: highest_sp, overwrites_link_register: machine.written & bit(Register::LR) != 0 }
}

fn bit(register: Register) -> u32 {
    1 << (register.0 & 31)
}

impl<M: Memory> Machine<'_, M> {
    fn get(&self, register: Register) -> Option<u64> {
        if self.written & bit(register) == 0 {
            return self.saved?.get(self.memory, register);
        }
        (self.known & bit(register) != 0).then_some(self.values[register.0 as usize & 31])
    }

    fn set(&mut self, register: Register, value: Option<u64>) {
        self.written |= bit(register);
        self.known = if value.is_some() { self.known | bit(register) } else { self.known & !bit(register) };
        self.values[register.0 as usize & 31] = value.unwrap_or(0);
    }

    fn run(&mut self, operation: Operation) {
        match operation {
            Operation::Add { to, from, addend } => {
                self.set(to, self.get(from).map(|value| value + addend as u64))
            }
            Operation::AddRegister { to, from, other, factor } => {
                let operands = self.get(from).zip(self.get(other));
                self.set(to, operands.map(|(value, other)| value + other * factor as u64));
            }
            Operation::Align { to, from } => self.set(to, self.get(from).map(|value| value & !15)),
            Operation::Constant { to, value } => self.set(to, Some(value)),
            Operation::Insert { to, value, shift } => {
                self.set(to, self.get(to).map(|old| old & !(0xffff << shift) | value));
            }
            Operation::Literal { to, .. } | Operation::Other(Some(to)) => self.set(to, None),
            Operation::Transfer(transfer) => self.transfer(transfer),
            Operation::Call(_) | Operation::CallTo(_) => {
                self.written |= !CALLEE_SAVED;
                self.known &= CALLEE_SAVED;
            }
            _ => {}
        }
    }

    /// Stores are not modelled. Only the stack is read, because any other address may fault, which is slow.
    fn transfer(&mut self, Transfer { is_load, registers, base, offset, indexing }: Transfer) {
        let is_on_stack = [Register::SP, Register::FP].contains(&base);
        let old = is_on_stack.then(|| self.get(base)).flatten();
        let new = old.map(|address| address + offset as u64);
        let address =
            if indexing == Indexing::Post { old } else { new }.filter(|&address| address >= self.first_sp);
        if indexing != Indexing::Offset {
            self.set(base, new);
        }
        for (register, slot) in registers.into_iter().zip([0, WORD]).filter(|_| is_load) {
            // Compiled code may use the frame pointer's register for any value.
            let is_near = |address: &u64| address - self.first_sp < 1 << 20;
            if let Some(register) = register {
                let value =
                    address.filter(is_near).and_then(|address| self.memory.stack_slot(address + slot));
                self.set(register, value);
            }
        }
    }
}
