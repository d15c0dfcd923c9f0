//! The general registers, as a signal saves them and as instructions and unwind tables number them.

use crate::arch::common::{Registers, WORD};
use crate::memory::Memory;

impl Registers {
    /// The registers of the calling function, with `pc` just past an instruction of it.
    #[inline(always)]
    pub fn here() -> Self {
        let (pc, sp, fp);
        // SAFETY: the instructions only copy registers.
        unsafe {
            core::arch::asm!("mov {}, rbp", "mov {}, rsp", "lea {}, [rip]", out(reg) fp, out(reg) sp, out(reg) pc, options(nomem, preserves_flags))
        };
        Self { pc, sp, fp }
    }

    /// The registers of the code that a signal interrupted.
    pub fn of(context: &libc::ucontext_t) -> Self {
        let saved = &context.uc_mcontext.gregs;
        Self {
            pc: saved[libc::REG_RIP as usize] as u64,
            sp: saved[libc::REG_RSP as usize] as u64,
            fp: saved[libc::REG_RBP as usize] as u64,
        }
    }
}

/// The address at which the kernel saved all registers of the code that a signal interrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SavedRegisters(pub u64);

/// A general register, as its index in the `gregs` of a signal context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register(pub i32);

impl Register {
    pub const SP: Self = Self(libc::REG_RSP);
    pub const FP: Self = Self(libc::REG_RBP);
    /// The number of the return address in unwind tables.
    pub const DWARF_RETURN: u64 = 16;
    /// There is no register in which a call leaves its return address.
    pub const LINK: Option<Self> = None;

    /// The first eight registers have an order of their own in each numbering; `r8` to `r15` follow.
    fn numbered(number: u64, first: [i32; 8]) -> Option<Self> {
        let extended = (8..16).contains(&number).then(|| libc::REG_R8 + number as i32 - 8);
        first.get(number as usize).copied().or(extended).map(Self)
    }

    pub fn in_dwarf(number: u64) -> Option<Self> {
        use libc::*;
        Self::numbered(number, [REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP])
    }

    pub(super) fn in_instruction(number: u64) -> Option<Self> {
        use libc::*;
        Self::numbered(number, [REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI])
    }
}

impl SavedRegisters {
    /// `context` is the address of a `ucontext_t`.
    pub fn in_context(context: u64) -> Self {
        Self(context + core::mem::offset_of!(libc::ucontext_t, uc_mcontext.gregs) as u64)
    }

    /// `sp` is the stack pointer with which a signal handler returns.
    pub fn in_signal_frame(sp: u64) -> Self {
        Self::in_context(sp)
    }

    pub fn get(self, memory: &impl Memory, register: Register) -> Option<u64> {
        memory.word(self.0 + register.0 as u64 * WORD)
    }

    pub fn registers(self, memory: &impl Memory) -> Option<Registers> {
        let get = |register| self.get(memory, register);
        Some(Registers { pc: get(Register(libc::REG_RIP))?, sp: get(Register::SP)?, fp: get(Register::FP)? })
    }
}

/// Return addresses are not signed on this processor.
#[inline(always)]
pub(crate) fn strip_signature(address: u64) -> u64 {
    address
}

/// Integer argument `number`, counted from 1, of the function at whose first instruction `context` stopped.
pub(crate) fn argument(context: &libc::ucontext_t, number: u8) -> Option<u64> {
    use libc::*;
    let register = *[REG_RDI, REG_RSI, REG_RDX, REG_RCX, REG_R8, REG_R9].get(usize::from(number) - 1)?;
    context.uc_mcontext.gregs.get(register as usize).map(|&value| value as u64)
}
