//! Stack frame layouts. Those of HotSpot's frames follow its `frame_aarch64.hpp`.

use core::ops::Range;

use super::instruction::{Indexing, Operation, SIZE, Transfer};
use super::lookahead::{Outlook, look_ahead};
use super::registers::{Register, SavedRegisters, strip_signature};
use crate::arch::common::{CompiledFrame, EntryFrame, Guess, Registers, WORD};
use crate::memory::Memory;

/// An interpreter frame's slots, in bytes below its frame pointer.
pub(crate) const SENDER_SP: u64 = WORD;
pub(crate) const METHOD: u64 = 3 * WORD;
/// The offset is valid only in JVMs that have virtual threads.
pub(crate) const LOCALS: u64 = 8 * WORD;
/// The slot of the bytecode pointer: the first offset since frames have a slot for the class mirror, the second before.
pub(crate) const BYTECODE_POINTER: [u64; 2] = [9 * WORD, 7 * WORD];
/// The call stub's slot that points to its `JavaCallWrapper`, in bytes below its frame pointer.
pub const CALL_WRAPPER: u64 = 8 * WORD;
/// A frame record: a saved frame pointer and a return address.
pub(crate) const LINKAGE: u64 = 2 * WORD;

/// This register holds the method during method entry, until the frame has it.
pub(crate) const METHOD_REGISTER: Register = Register(12);
/// This register holds the bytecode pointer while the interpreter runs a bytecode.
pub(crate) const BYTECODE_REGISTER: Register = Register(22);
/// This register holds the first argument of compiled code.
pub(crate) const RECEIVER_REGISTER: Register = Register(1);
const THREAD_REGISTER: Register = Register(28);
/// Adapters pass the caller's stack pointer in the first of these since JDK 20, and in the second before.
const SENDER_SP_REGISTERS: [Register; 2] = [Register(19), Register(13)];
/// Besides the link register, exception stubs hold a return address in `x3`, or in `x19` during a call.
const RETURN_REGISTERS: [Register; 3] = [Register::LR, Register(3), Register(19)];
/// A compiled method with a frame of this size or more pushes its frame record first, and then allocates the rest.
const LARGE_FRAME_BYTES: u64 = 512 + LINKAGE;
/// A stub that saves all registers has a smaller frame than this, even with the widest SVE vectors.
const MAX_STUB_FRAME_BYTES: u64 = 16 << 10;

/// The caller whose frame record ends at `sp`: `pc = [sp - 8]`, `fp = [sp - 16]`.
#[inline]
pub(crate) fn caller_at(memory: &impl Memory, sp: u64) -> Option<Registers> {
    let pc = strip_signature(memory.stack_slot(sp - WORD)?);
    Some(Registers { pc, sp, fp: memory.stack_slot(sp - LINKAGE)? })
}

/// The caller by the frame pointer, which must lie at most `max_bytes` bytes above the stack pointer.
pub(crate) fn caller_by_fp(memory: &impl Memory, at: Registers, max_bytes: u64) -> Option<Registers> {
    (at.fp - at.sp <= max_bytes).then(|| caller_at(memory, at.fp + LINKAGE))?
}

/// The caller of interrupted code that has no frame.
pub(crate) fn caller_of_leaf(
    memory: &impl Memory,
    at: Registers,
    saved: Option<SavedRegisters>,
) -> Option<Registers> {
    Some(Registers { pc: strip_signature(saved?.get(memory, Register::LR)?), ..at })
}

/// The caller of interrupted native code that has no unwind table, such as the PLT.
pub(crate) fn caller_without_table(
    memory: &impl Memory,
    at: Registers,
    saved: SavedRegisters,
) -> Option<Registers> {
    match look_ahead(memory, at, Some(saved), true) {
        Outlook::Caller { caller, .. } => Some(caller),
        Outlook::Body { overwrites_link_register: true, .. } => None,
        Outlook::Body { .. } => caller_of_leaf(memory, at, Some(saved)),
    }
}

/// The places where code without a frame may have its return address, each with the caller's stack pointer.
pub(crate) fn frameless_returns(
    memory: &impl Memory,
    at: Registers,
    saved: Option<SavedRegisters>,
) -> [Option<(u64, u64)>; 3] {
    RETURN_REGISTERS.map(|register| Some((strip_signature(saved?.get(memory, register)?), at.sp)))
}

/// The register that holds the caller's stack pointer, if `pc` is in an adapter that has saved it to move arguments.
pub(crate) fn sender_sp_of_adapter(memory: &impl Memory, pc: u64) -> Option<Register> {
    const MAX_ADAPTER_INSTRUCTIONS: u64 = 64;
    Operation::before(memory, pc, MAX_ADAPTER_INSTRUCTIONS).find_map(|(_, operation)| match operation {
        Operation::Add { to, from: Register::SP, addend: 0 } if SENDER_SP_REGISTERS.contains(&to) => Some(to),
        _ => None,
    })
}

/// Whether the frame record has just been pushed, and the stack pointer has not moved since.
fn has_just_pushed_record(memory: &impl Memory, pc: u64) -> bool {
    let moves_sp = |operation: &Operation| match *operation {
        Operation::Add { to, .. } | Operation::AddRegister { to, .. } => to == Register::SP,
        Operation::Transfer(Transfer { base, indexing, .. }) => {
            base == Register::SP && indexing != Indexing::Offset
        }
        _ => false,
    };
    let last_move = Operation::before(memory, pc, 5).map(|(_, operation)| operation).find(moves_sp);
    last_move.and_then(Operation::frame_record).is_some_and(|record| !record.is_load)
}

/// The state of a compiled method's frame, which has `size` bytes when complete, and the caller that follows from it.
pub(crate) fn caller_of_compiled(
    memory: &impl Memory,
    at: Registers,
    saved: Option<SavedRegisters>,
    size: u64,
    is_in_prologue: impl FnOnce() -> bool,
) -> (CompiledFrame, Option<Registers>) {
    // The entry for on-stack replacement has a prologue too, which the JVM does not mark.
    let may_push_record = saved.is_some() && (size >= LARGE_FRAME_BYTES || is_in_prologue());
    let caller = match look_ahead(memory, at, saved, may_push_record) {
        Outlook::Caller { caller, is_in_link_register: true, .. } if caller.sp == at.sp => {
            return (CompiledFrame::Absent, Some(caller));
        }
        Outlook::Caller { caller, .. } => Some(caller),
        Outlook::Body { .. } if may_push_record && has_just_pushed_record(memory, at.pc) => {
            caller_at(memory, at.sp + LINKAGE)
        }
        Outlook::Body { sp, .. } => caller_at(memory, sp + size),
    };
    let is_complete = caller.is_some_and(|caller| caller.sp == at.sp + size);
    (if is_complete { CompiledFrame::Complete } else { CompiledFrame::Partial }, caller)
}

/// Whether the code before `pc` has pointed the frame pointer to a frame record of its own.
fn has_linked_frame(memory: &impl Memory, pc: u64) -> bool {
    const MAX_INSTRUCTIONS: u64 = 96;
    let link = Operation::Add { to: Register::FP, from: Register::SP, addend: 0 };
    let is_leave = |operation: Operation| operation.frame_record().is_some_and(|record| record.is_load);
    let mut earlier = Operation::before(memory, pc, MAX_INSTRUCTIONS).map(|(_, operation)| operation);
    earlier.find(|&operation| operation == link || is_leave(operation)) == Some(link)
}

/// The caller of a stub, as far as its instructions show it. Its frame has `size` bytes when complete, or 0 if unknown.
pub(crate) fn caller_of_stub(
    memory: &impl Memory,
    at: Registers,
    saved: Option<SavedRegisters>,
    size: u64,
) -> Option<Guess> {
    let (caller, is_certain) = match look_ahead(memory, at, saved, saved.is_some()) {
        Outlook::Caller { caller, is_tail_call: false, .. } => (caller, true),
        _ if has_linked_frame(memory, at.pc) => (caller_by_fp(memory, at, MAX_STUB_FRAME_BYTES)?, true),
        // An adapter jumps with another stack pointer than it was called with.
        Outlook::Caller { caller, is_in_link_register, .. } => (caller, size > 0 || !is_in_link_register),
        Outlook::Body { .. } if has_just_pushed_record(memory, at.pc) => {
            (caller_at(memory, at.sp + LINKAGE)?, true)
        }
        Outlook::Body { .. } => return None,
    };
    Some(Guess { caller, is_certain })
}

/// If the interpreter has just removed its frame, the likely caller and the register with the caller's stack pointer.
pub(crate) fn interpreter_exit(
    memory: &impl Memory,
    at: Registers,
    saved: Option<SavedRegisters>,
) -> Option<(Option<Registers>, Option<Register>)> {
    const MAX_EXIT_INSTRUCTIONS: u64 = 20;
    let is_leave =
        |(_, operation): &(u64, Operation)| operation.frame_record().is_some_and(|record| record.is_load);
    let (leave, _) = Operation::before(memory, at.pc, MAX_EXIT_INSTRUCTIONS).find(is_leave)?;
    // Barriers leave a frame too, but only an exit then takes the stack pointer from a register.
    let mut next =
        (1..=8).map_while(|ahead| Some((leave + ahead * SIZE, Operation::at(memory, leave + ahead * SIZE)?)));
    let (restores_sp, _) = next.find(|(_, operation)| {
        matches!(*operation, Operation::Align { to: Register::SP, from } | Operation::Add { to: Register::SP, from, addend: 0 }
            if from != Register::FP)
    })?;
    let caller = match look_ahead(memory, at, saved, false) {
        Outlook::Caller { caller, .. } => Some(caller),
        Outlook::Body { sp, .. } if at.pc <= restores_sp => {
            caller_of_leaf(memory, Registers { sp, ..at }, saved)
        }
        Outlook::Body { .. } => None,
    };
    Some((caller, None))
}

/// An adapter that patches its call site builds an ordinary frame here, so it needs no special case.
pub(crate) fn caller_being_patched(
    _: &impl Memory,
    _: Registers,
    _: Option<SavedRegisters>,
    _code_cache: &Range<u64>,
    _max_bytes: u64,
) -> Option<Registers> {
    None
}

/// One of the interpreter's method entry points. The entry points of intrinsics build no frame.
#[derive(Clone, Debug, Default)]
pub struct MethodEntry {
    pub code: Range<u64>,
    /// The address of the instruction that sets the frame pointer, or the end of the code if there is none. The method
    /// is in the frame by then.
    link: u64,
    /// The address of the later instruction that stores the sender's stack pointer, and the register that it stores.
    sender_sp: Option<(u64, Register)>,
}

impl MethodEntry {
    pub fn new(memory: &impl Memory, code: Range<u64>) -> Self {
        let from = |start: u64| {
            (start.next_multiple_of(SIZE)..code.end)
                .step_by(SIZE as usize)
                .filter_map(|at| Some((at, Operation::at(memory, at)?)))
        };
        let link = from(code.start).find_map(|(at, operation)| match operation {
            Operation::Add { to: Register::FP, from: Register::SP, addend: addend @ 1.. } => {
                Some((at, addend))
            }
            _ => None,
        });
        let sender_sp = link.and_then(|(link, fp)| {
            from(link).find_map(|(at, operation)| match operation {
                Operation::Transfer(Transfer {
                    is_load: false,
                    registers: [None, Some(sender_sp)],
                    offset,
                    ..
                }) if offset == fp - (SENDER_SP + WORD) as i64 => Some((at, sender_sp)),
                _ => None,
            })
        });
        Self { link: link.map_or(code.end, |(at, _)| at), sender_sp, code }
    }

    pub(crate) fn frame(&self, at: Registers) -> EntryFrame {
        if at.pc <= self.link {
            return EntryFrame::Absent;
        }
        EntryFrame::Linked {
            has_method: true,
            has_sender_sp: self.sender_sp.is_some_and(|(store, _)| at.pc > store),
        }
    }

    pub(crate) fn sender_sp_register(&self) -> Option<Register> {
        self.sender_sp.map(|(_, register)| register)
    }
}

/// The offset of the frame pointer in HotSpot's `frame`, which has `size` bytes. The unextended stack pointer follows.
/// Since the structure has grown for virtual threads, it may end with a flag.
pub(crate) fn fp_in_frame_object(size: u64) -> u64 {
    (size - 2 * WORD).min(5 * WORD)
}

/// The offset in a `JavaThread` of the pointer to its innermost `ContinuationEntry`. The JVM does not export the
/// offset, but its return barrier starts with `ldr x8, [x28, #offset]`.
pub fn continuation_entry_offset(memory: &impl Memory, return_barrier: u64) -> Option<u64> {
    match Operation::at(memory, return_barrier)? {
        Operation::Transfer(Transfer { is_load: true, base: THREAD_REGISTER, offset, .. }) => {
            Some(offset as u64)
        }
        _ => None,
    }
}
