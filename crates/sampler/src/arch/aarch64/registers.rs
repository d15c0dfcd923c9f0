//! The general registers, as a signal saves them. Instructions and unwind tables number them alike.

use core::arch::asm;
use core::mem::offset_of;

use crate::arch::common::{Registers, WORD};
use crate::memory::Memory;

impl Registers {
    /// The registers of the calling function, with `pc` just past an instruction of it.
    #[inline(always)]
    pub fn here() -> Self {
        let (pc, sp, fp);
        // SAFETY: the instructions only copy registers. Naming the link register makes the function save it first.
        unsafe {
            asm!("mov {}, x29", "mov {}, sp", "adr {}, . + 4", out(reg) fp, out(reg) sp, out(reg) pc, out("x30") _, options(nomem, preserves_flags))
        };
        Self { pc, sp, fp }
    }

    /// The registers of the code that a signal interrupted.
    pub fn of(context: &libc::ucontext_t) -> Self {
        let saved = &context.uc_mcontext;
        Self { pc: saved.pc, sp: saved.sp, fp: saved.regs[Register::FP.0 as usize] }
    }
}

/// The address at which the kernel saved all registers of the code that a signal interrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SavedRegisters(pub u64);

/// One of `x0` to `x30`, or the stack pointer, which follows them in a signal context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register(pub i32);

impl Register {
    pub const FP: Self = Self(29);
    pub(super) const LR: Self = Self(30);
    pub const SP: Self = Self(31);
    const PC: Self = Self(32);
    /// The number of the return address in unwind tables.
    pub const DWARF_RETURN: u64 = 30;
    /// The register in which a call leaves its return address.
    pub const LINK: Option<Self> = Some(Self::LR);

    pub fn in_dwarf(number: u64) -> Option<Self> {
        (number < 32).then_some(Self(number as i32))
    }
}

impl SavedRegisters {
    /// `context` is the address of a `ucontext_t`.
    pub fn in_context(context: u64) -> Self {
        Self(context + offset_of!(libc::ucontext_t, uc_mcontext.regs) as u64)
    }

    /// `sp` is the stack pointer with which a signal handler returns.
    pub fn in_signal_frame(sp: u64) -> Self {
        Self::in_context(sp + size_of::<libc::siginfo_t>() as u64)
    }

    pub fn get(self, memory: &impl Memory, register: Register) -> Option<u64> {
        memory.stack_slot(self.0 + register.0 as u64 * WORD)
    }

    pub fn registers(self, memory: &impl Memory) -> Option<Registers> {
        let get = |register| self.get(memory, register);
        Some(Registers { pc: get(Register::PC)?, sp: get(Register::SP)?, fp: get(Register::FP)? })
    }
}

/// Removes the pointer authentication code from a return address, if it has one.
#[inline(always)]
pub(crate) fn strip_signature(mut address: u64) -> u64 {
    // SAFETY: this is `xpaclri`, which changes only `x30`. Processors without pointer authentication skip it.
    unsafe { asm!("hint #7", inout("x30") address, options(pure, nomem, nostack, preserves_flags)) };
    address
}

/// Integer argument `number`, counted from 1, of the function at whose first instruction `context` stopped.
pub(crate) fn argument(context: &libc::ucontext_t, number: u8) -> Option<u64> {
    context.uc_mcontext.regs.get(..8)?.get(usize::from(number) - 1).copied()
}
