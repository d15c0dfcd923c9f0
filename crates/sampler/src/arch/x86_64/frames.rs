//! Stack frame layouts. Those of HotSpot's frames follow its `frame_x86.hpp`.

use core::ops::Range;

use super::code::{self, ENTER, FrameState};
use super::registers::{Register, SavedRegisters};
use crate::arch::common::{CompiledFrame, EntryFrame, Guess, Registers, WORD};
use crate::memory::Memory;

/// An interpreter frame's slots, in bytes below its frame pointer.
pub(crate) const SENDER_SP: u64 = WORD;
pub(crate) const METHOD: u64 = 3 * WORD;
/// The offset is valid only in JVMs that have virtual threads.
pub(crate) const LOCALS: u64 = 7 * WORD;
/// The slot of the bytecode pointer: the first offset since frames have a slot for the class mirror, the second before.
pub(crate) const BYTECODE_POINTER: [u64; 2] = [8 * WORD, 7 * WORD];
/// The call stub's slot that points to its `JavaCallWrapper`, in bytes below its frame pointer.
pub const CALL_WRAPPER: u64 = 6 * WORD;
/// A return address and a saved frame pointer.
pub(crate) const LINKAGE: u64 = 2 * WORD;

/// These two registers hold the method and the sender's stack pointer during method entry, until the frame has them.
pub(crate) const METHOD_REGISTER: Register = Register(libc::REG_RBX);
const SENDER_SP_REGISTER: Register = Register(libc::REG_R13);
/// This register holds the bytecode pointer while the interpreter runs a bytecode.
pub(crate) const BYTECODE_REGISTER: Register = Register(libc::REG_R13);
/// This register holds the first argument of compiled code.
pub(crate) const RECEIVER_REGISTER: Register = Register(libc::REG_RSI);
/// Where adapters, exception stubs and intrinsics hold a return address that they have popped.
const RETURN_REGISTERS: [Register; 3] =
    [Register(libc::REG_RAX), Register(libc::REG_RDX), Register(libc::REG_RDI)];

/// The caller whose frame ends at `sp`: `pc = [sp - 8]`, `fp = [sp - 16]`.
#[inline]
pub(crate) fn caller_at(memory: &impl Memory, sp: u64) -> Option<Registers> {
    Some(Registers { pc: memory.stack_slot(sp - WORD)?, sp, fp: memory.stack_slot(sp - LINKAGE)? })
}

/// The caller of a frame that has `size` bytes when complete, and is in the state `state`.
fn caller(memory: &impl Memory, at: Registers, state: FrameState, size: u64) -> Option<Registers> {
    match state {
        FrameState::ReturnAddress => Some(Registers { pc: memory.word(at.sp)?, sp: at.sp + WORD, fp: at.fp }),
        FrameState::SavedFp => caller_at(memory, at.sp + LINKAGE),
        FrameState::Allocated => Some(Registers { fp: at.fp, ..caller_at(memory, at.sp + size)? }),
        FrameState::Complete => caller_at(memory, at.sp + size),
        FrameState::CompletePlusWord => caller_at(memory, at.sp + WORD + size),
    }
}

/// The caller by the frame pointer, which must lie at most `max_bytes` bytes above the stack pointer.
pub(crate) fn caller_by_fp(memory: &impl Memory, at: Registers, max_bytes: u64) -> Option<Registers> {
    (at.fp - at.sp <= max_bytes).then(|| caller_at(memory, at.fp + LINKAGE))?
}

/// The caller of interrupted code that has no frame.
pub(crate) fn caller_of_leaf(
    memory: &impl Memory,
    at: Registers,
    _: Option<SavedRegisters>,
) -> Option<Registers> {
    caller(memory, at, FrameState::ReturnAddress, 0)
}

/// The caller of interrupted native code that has no unwind table. That is mostly leaf code, such as the end of `clone`.
pub(crate) fn caller_without_table(
    memory: &impl Memory,
    at: Registers,
    saved: SavedRegisters,
) -> Option<Registers> {
    caller_of_leaf(memory, at, Some(saved))
}

/// The places where code without a frame may have its return address, each with the caller's stack pointer.
pub(crate) fn frameless_returns(
    memory: &impl Memory,
    at: Registers,
    saved: Option<SavedRegisters>,
) -> [Option<(u64, u64)>; 4] {
    let [first, second, third] =
        RETURN_REGISTERS.map(|register| Some((saved?.get(memory, register)?, at.sp)));
    [memory.word(at.sp).map(|pc| (pc, at.sp + WORD)), first, second, third]
}

/// The register that may hold the caller's stack pointer, if `pc` is in an adapter that moves arguments.
pub(crate) fn sender_sp_of_adapter(_: &impl Memory, _: u64) -> Option<Register> {
    Some(SENDER_SP_REGISTER)
}

/// The state of a compiled method's frame, which has `size` bytes when complete, and the caller that follows from it.
#[inline]
pub(crate) fn caller_of_compiled(
    memory: &impl Memory,
    at: Registers,
    saved: Option<SavedRegisters>,
    size: u64,
    _is_in_prologue: impl FnOnce() -> bool,
) -> (CompiledFrame, Option<Registers>) {
    let state = saved.map_or(FrameState::Complete, |_| code::compiled_frame_state(memory, at));
    let frame = match state {
        FrameState::ReturnAddress => CompiledFrame::Absent,
        FrameState::Complete => CompiledFrame::Complete,
        _ => CompiledFrame::Partial,
    };
    (frame, caller(memory, at, state, size))
}

/// The caller of a stub that was interrupted while it built or removed its frame of `size` bytes.
pub(crate) fn caller_of_stub(
    memory: &impl Memory,
    at: Registers,
    saved: Option<SavedRegisters>,
    size: u64,
) -> Option<Guess> {
    let state = saved.and_then(|_| code::frame_state(memory, at.pc))?;
    Some(Guess { caller: caller(memory, at, state, size)?, is_certain: false })
}

/// If the interpreter has just removed its frame, the likely caller and the register with the caller's stack pointer.
pub(crate) fn interpreter_exit(
    memory: &impl Memory,
    at: Registers,
    saved: Option<SavedRegisters>,
) -> Option<(Option<Registers>, Option<Register>)> {
    let exit = code::interpreter_exit(memory, at.pc)?;
    let value = |register| saved?.get(memory, register);
    let pc = exit.return_address.map_or(memory.word(at.sp), value);
    let caller = pc.zip(value(exit.sender_sp)).map(|(pc, sp)| Registers { pc, sp, fp: at.fp });
    Some((caller, Some(exit.sender_sp)))
}

/// The caller of an adapter that is patching its call site. The stack between the two holds stale frames, and is at
/// most `max_bytes` long.
pub(crate) fn caller_being_patched(
    memory: &impl Memory,
    at: Registers,
    saved: Option<SavedRegisters>,
    code_cache: &Range<u64>,
    max_bytes: u64,
) -> Option<Registers> {
    /// The patching code spans at most this many bytes on either side.
    const REACH: u64 = 144;
    let Some(saved) = saved else {
        return caller_in_saved_registers(memory, at.sp + code::saved_fpu_state(memory, at.pc)?);
    };
    let sp = saved.get(memory, SENDER_SP_REGISTER).filter(|sp| sp - at.sp < max_bytes)?;
    let caller = caller(memory, Registers { sp, ..at }, FrameState::ReturnAddress, 0)?;
    let mut around = at.pc - REACH..at.pc + REACH;
    (code_cache.contains(&caller.pc) && around.any(|pc| code::saved_fpu_state(memory, pc).is_some()))
        .then_some(caller)
}

/// An adapter has saved all registers from `start` upwards, with the caller's stack pointer in r13 and the return
/// address in rax.
fn caller_in_saved_registers(memory: &impl Memory, start: u64) -> Option<Registers> {
    // Processors with APX have 16 more registers, which come first.
    [start, start + 16 * WORD].into_iter().find_map(|registers| {
        let [sp, fp, pc] = [2, 10, 15].map(|slot| memory.word(registers + slot * WORD));
        let sp = sp.filter(|&sp| sp - registers < 32 * WORD && memory.word(sp) == pc)?;
        Some(Registers { pc: pc?, sp: sp + WORD, fp: fp? })
    })
}

/// One of the interpreter's method entry points. The entry points of intrinsics build no frame.
#[derive(Clone, Debug, Default)]
pub struct MethodEntry {
    pub code: Range<u64>,
    /// The address of the instruction that pushes the frame pointer, or the end of the code if there is none.
    link: u64,
}

impl MethodEntry {
    pub fn new(memory: &impl Memory, code: Range<u64>) -> Self {
        // The sender's stack pointer is pushed next.
        let builds_frame = |&at: &u64| memory.matches(at, &ENTER) && memory.matches(at + 4, &[0x41, 0x55]);
        Self { link: code.clone().find(builds_frame).unwrap_or(code.end), code }
    }

    pub(crate) fn frame(&self, at: Registers) -> EntryFrame {
        let has = |slot: u64| at.fp - slot >= at.sp;
        match at.pc.checked_sub(self.link) {
            None | Some(0) => EntryFrame::Absent,
            Some(1) => EntryFrame::Unlinked,
            Some(_) => EntryFrame::Linked { has_method: has(METHOD), has_sender_sp: has(SENDER_SP) },
        }
    }

    pub(crate) fn sender_sp_register(&self) -> Option<Register> {
        Some(SENDER_SP_REGISTER)
    }
}

/// The offset of the frame pointer in HotSpot's `frame`, which has `size` bytes. The unextended stack pointer follows.
pub(crate) fn fp_in_frame_object(size: u64) -> u64 {
    size - 2 * WORD
}

/// The offset in a `JavaThread` of the pointer to its innermost `ContinuationEntry`. The JVM does not export the
/// offset, but its return barrier starts with `mov rsp, [r15 + offset]`.
pub fn continuation_entry_offset(memory: &impl Memory, return_barrier: u64) -> Option<u64> {
    memory.matches(return_barrier, &[0x49, 0x8b, 0xa7]).then(|| memory.bytes(return_barrier + 3, 4))?
}
