//! Decodes the instructions around an address to find the state of the frame there.

use super::registers::Register;
use crate::arch::common::{Call, Registers, WORD};
use crate::memory::Memory;

const PUSH_RBP: u8 = 0x55;
const POP_RBP: u8 = 0x5d;
const POP_TO_MEMORY: u8 = 0x8f;
const LEAVE: u8 = 0xc9;
const RET: u8 = 0xc3;
/// `push rbp; mov rbp, rsp`, as HotSpot encodes it.
pub(super) const ENTER: [u8; 4] = [PUSH_RBP, 0x48, 0x8b, 0xec];

pub fn call_before(memory: &impl Memory, pc: u64) -> Option<Call> {
    // The JIT compilers emit `mov r10, target; call r10` for targets that may be far away.
    if memory.matches(pc - 3, &[0x41, 0xff, 0xd2]) && memory.matches(pc - 13, &[0x49, 0xba]) {
        return memory.bytes(pc - 11, 8).map(Call::To);
    }
    if memory.matches(pc - 5, &[0xe8]) {
        return Some(Call::To(pc + memory.i32(pc - 4)? as u64));
    }
    // An indirect call is `ff /2`. Each length that its operand can have is tried.
    let is_call = |len: &u64| memory.u16(pc - len).is_some_and(|start| start & 0x38ff == 0x10ff);
    [2, 3, 4, 6, 7].iter().any(is_call).then_some(Call::Indirect)
}

/// Calls `each` with the end offset and the target of every far call or jump in `code`, which is a copy from `start`.
/// The instructions are not decoded, so bytes that only look like one count too.
pub fn for_each_branch(_: &impl Memory, code: &[u8], start: u64, mut each: impl FnMut(u32, u64)) {
    for end in 1..=code.len() {
        let target = match code.get(..end).unwrap_or_default() {
            &[.., 0x49, 0xba, a, b, c, d, e, f, g, h, 0x41, 0xff, 0xd2 | 0xe2] => {
                u64::from_le_bytes([a, b, c, d, e, f, g, h])
            }
            &[.., 0xe8 | 0xe9, a, b, c, d] | &[.., 0x0f, 0x80..=0x8f, a, b, c, d] => {
                start + end as u64 + i32::from_le_bytes([a, b, c, d]) as u64
            }
            _ => continue,
        };
        each(end as u32, target);
    }
}

/// Whether `pc` is in the stub at the end of a compiled method that the call before `return_address` leads to.
pub fn is_in_called_stub(memory: &impl Memory, return_address: u64, pc: u64) -> bool {
    const MAX_STUB_BYTES: u64 = 24;
    matches!(call_before(memory, return_address), Some(Call::To(start)) if pc - start < MAX_STUB_BYTES && return_address < start)
}

/// The C library's unwind table marks the code to which signal handlers return, so it needs no recognising.
pub fn is_signal_trampoline(_: &impl Memory, _: u64) -> bool {
    false
}

/// The size of the local variables of the native function at `start`, from the first `sub rsp, size` before `pc`.
pub fn locals_size(memory: &impl Memory, start: u64, pc: u64) -> u64 {
    const MAX_PROLOGUE_BYTES: u64 = 128;
    let size_at = |at: u64| match memory.bytes(at, 3)? {
        0xec_8348 => memory.u8(at + 3).filter(|&size| size < 0x80).map(u64::from),
        0xec_8148 => memory.i32(at + 3).and_then(|size| u64::try_from(size).ok()),
        // `add rsp, -128` is shorter than the subtraction.
        0xc4_8348 => memory.matches(at + 3, &[0x80]).then_some(0x80),
        _ => None,
    };
    (start..pc.min(start + MAX_PROLOGUE_BYTES)).find_map(size_at).unwrap_or(0)
}

/// How much of its frame the interrupted code has built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameState {
    ReturnAddress,
    /// The return address and the caller's frame pointer are on the stack.
    SavedFp,
    /// The frame is allocated, but the caller's frame pointer has not been saved yet.
    Allocated,
    Complete,
    CompletePlusWord,
}

/// The state of the frame, if the instruction at `pc` is part of a standard prologue or epilogue.
pub fn frame_state(memory: &impl Memory, pc: u64) -> Option<FrameState> {
    let is_sub_rsp = memory.matches(pc, &[0x48, 0x83, 0xec]) || memory.matches(pc, &[0x48, 0x81, 0xec]);
    match memory.u8(pc)? {
        RET | PUSH_RBP => Some(FrameState::ReturnAddress),
        POP_RBP => Some(FrameState::SavedFp),
        _ if memory.matches(pc - 1, &ENTER) => Some(FrameState::SavedFp),
        _ if is_sub_rsp && (memory.matches(pc - 1, &[PUSH_RBP]) || memory.matches(pc - 4, &ENTER)) => {
            Some(FrameState::SavedFp)
        }
        // `sub rsp, size` has run, and `mov [rsp + size - 8], rbp` is next. The size has four bytes, or in recent JDKs one.
        _ if (memory.matches(pc - 7, &[0x48, 0x81, 0xec]) || memory.matches(pc - 4, &[0x48, 0x83, 0xec]))
            && memory.bytes(pc, 4)? & 0xff3f_ffff == 0x242c_8948 =>
        {
            Some(FrameState::Allocated)
        }
        _ => None,
    }
}

/// The state of a compiled method's frame. Compiled methods keep the stack aligned to two words. It is misaligned only
/// while the frame is just a return address, or while C1 copies a slot with a push and a pop.
pub fn compiled_frame_state(memory: &impl Memory, at: Registers) -> FrameState {
    if at.sp.is_multiple_of(2 * WORD) {
        frame_state(memory, at.pc)
            .filter(|&frame_state| frame_state != FrameState::ReturnAddress)
            .unwrap_or(FrameState::Complete)
    } else if memory.matches(at.pc, &[POP_TO_MEMORY]) {
        FrameState::CompletePlusWord
    } else {
        FrameState::ReturnAddress
    }
}

/// The size of the floating-point state on top of the stack, if `fxrstor [rsp]; add rsp, size` is next.
pub fn saved_fpu_state(memory: &impl Memory, pc: u64) -> Option<u64> {
    const RESTORE: [u8; 8] = [0x48, 0x0f, 0xae, 0x0c, 0x24, 0x48, 0x81, 0xc4];
    // A `vzeroupper` may come first.
    let at = [pc, pc + 3].into_iter().find(|&at| memory.matches(at, &RESTORE))?;
    memory.bytes(at + RESTORE.len() as u64, 4)
}

/// The interpreter's exit sequence `leave; pop return_address; mov rsp, sender_sp; ...; jmp`, after the `leave`.
pub struct InterpreterExit {
    /// `None` while the return address is on top of the stack.
    pub return_address: Option<Register>,
    pub sender_sp: Register,
}

pub fn interpreter_exit(memory: &impl Memory, pc: u64) -> Option<InterpreterExit> {
    const MAX_EXIT_BYTES: u64 = 72;
    let starting_at = |start: u64| {
        memory.u8(start).filter(|&byte| byte == LEAVE)?;
        let extended = u64::from(memory.matches(start + 1, &[0x41]));
        let [pop, prefix, 0x8b, operands @ 0xe0..=0xe7, ..] =
            memory.bytes(start + 1 + extended, 4)?.to_le_bytes()
        else {
            return None;
        };
        let number = |low: u8, high: u64| Register::in_instruction(u64::from(low & 7) + high * 8);
        let exit = InterpreterExit {
            return_address: number(pop, extended).filter(|_| pc > start + 1),
            sender_sp: number(operands, u64::from(prefix & 1))?,
        };
        (pop & 0xf8 == 0x58 && prefix & 0xfe == 0x48).then_some((start, exit))
    };
    let (start, exit) = (1..=MAX_EXIT_BYTES).find_map(|back| starting_at(pc - back))?;
    // `jmp register` or `jmp [register + offset]` ends the sequence.
    let has_jumped = |at| memory.u16(at).is_some_and(|code| matches!(code & 0xf8ff, 0xe0ff | 0xa0ff));
    (!(start..pc - 1).any(has_jumped)).then_some(exit)
}

/// Whether the PLT entry at `pc` has already pushed its relocation index.
pub fn plt_has_pushed(pc: u64) -> bool {
    pc % 16 >= 11
}
