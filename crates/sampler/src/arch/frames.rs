//! Stack frame layouts. Those of HotSpot's frames follow its `frame_x86.hpp`.

use core::ops::Range;

use super::code::{ENTER, FrameState};
use super::{Register, Registers, WORD};
use crate::memory::Memory;

/// An interpreter frame's slots, in bytes below its frame pointer.
pub(crate) const SENDER_SP: u64 = WORD;
pub(crate) const METHOD: u64 = 3 * WORD;
/// The offset is valid only in JVMs that have virtual threads.
pub(crate) const LOCALS: u64 = 7 * WORD;
/// The slot of the bytecode pointer: the first offset since frames have a slot for the class mirror, the second before.
pub(crate) const BYTECODE_POINTER: [u64; 2] = [8 * WORD, 7 * WORD];
/// A return address and a saved frame pointer.
pub(crate) const LINKAGE: u64 = 2 * WORD;

/// These two registers hold the method and the sender's stack pointer during method entry, until the frame has them.
pub(crate) const METHOD_REGISTER: Register = Register(libc::REG_RBX);
pub(crate) const SENDER_SP_REGISTER: Register = Register(libc::REG_R13);
/// This register holds the bytecode pointer while the interpreter runs a bytecode.
pub(crate) const BYTECODE_REGISTER: Register = Register(libc::REG_R13);
/// This register holds the first argument of compiled code.
pub(crate) const RECEIVER_REGISTER: Register = Register(libc::REG_RSI);
/// Where adapters, exception stubs and intrinsics hold a return address that they have popped.
pub(crate) const RETURN_REGISTERS: [Register; 3] =
    [Register(libc::REG_RAX), Register(libc::REG_RDX), Register(libc::REG_RDI)];

/// The caller whose frame ends at `sp`: `pc = [sp - 8]`, `fp = [sp - 16]`.
#[inline]
pub(crate) fn caller_at(memory: &impl Memory, sp: u64) -> Option<Registers> {
    Some(Registers { pc: memory.stack_slot(sp - WORD)?, sp, fp: memory.stack_slot(sp - LINKAGE)? })
}

/// The caller of a frame that has `size` bytes when complete, and is in the state `state`.
pub(crate) fn caller(memory: &impl Memory, at: Registers, state: FrameState, size: u64) -> Option<Registers> {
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

/// The caller of an adapter that is patching its call site. The adapter has saved all registers from `start` upwards,
/// with the caller's stack pointer in r13 and the return address in rax.
pub(crate) fn caller_being_patched(memory: &impl Memory, start: u64) -> Option<Registers> {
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

    /// The state of the frame at `pc`. `Complete` means that the frame pointer is the new frame's, although its slots may
    /// not be filled yet.
    pub(crate) fn frame_state(&self, pc: u64) -> FrameState {
        match pc.checked_sub(self.link) {
            None | Some(0) => FrameState::ReturnAddress,
            Some(1) => FrameState::SavedFp,
            Some(_) => FrameState::Complete,
        }
    }
}

/// The offset in a `JavaThread` of the pointer to its innermost `ContinuationEntry`. The JVM does not export the
/// offset, but its return barrier starts with `mov rsp, [r15 + offset]`.
pub fn continuation_entry_offset(memory: &impl Memory, return_barrier: u64) -> Option<u64> {
    memory.matches(return_barrier, &[0x49, 0x8b, 0xa7]).then(|| memory.bytes(return_barrier + 3, 4))?
}
