//! All that is specific to x86-64.

pub(crate) mod code;
pub mod frames;

use core::arch::naked_asm;

use crate::memory::Memory;

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
compile_error!("jvmprof supports only Linux on x86-64");

/// Bytes in a stack slot or a pointer.
pub const WORD: u64 = 8;
/// Bytes in a page of memory.
pub const PAGE: usize = 4096;
/// The ELF relocations that fill a slot with an imported function's address: `GLOB_DAT` and `JUMP_SLOT`.
pub const IMPORT_RELOCATIONS: [u32; 2] = [6, 7];

/// The registers that a stack walk follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
}

impl Registers {
    /// Stands for a frame pointer that is not known. Nothing can be read there.
    pub const UNKNOWN_FP: u64 = 0x1000;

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
pub(crate) struct Saved(pub u64);

/// A general register, as its index among the saved ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register(pub i32);

impl Register {
    pub const SP: Self = Self(libc::REG_RSP);
    pub const FP: Self = Self(libc::REG_RBP);
    /// The number of the return address in unwind tables.
    pub const DWARF_RETURN: u64 = 16;

    /// The first eight registers have an order of their own in each numbering; `r8` to `r15` follow.
    fn numbered(number: u64, first: [i32; 8]) -> Option<Self> {
        let extended = (8..16).contains(&number).then(|| libc::REG_R8 + number as i32 - 8);
        first.get(number as usize).copied().or(extended).map(Self)
    }

    pub fn in_dwarf(number: u64) -> Option<Self> {
        use libc::*;
        Self::numbered(number, [REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP])
    }

    fn in_instruction(number: u64) -> Option<Self> {
        use libc::*;
        Self::numbered(number, [REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI])
    }
}

impl Saved {
    /// `context` is the address of a `ucontext_t`, which is also what a signal's frame starts with.
    pub fn in_context(context: u64) -> Self {
        Self(context + core::mem::offset_of!(libc::ucontext_t, uc_mcontext.gregs) as u64)
    }

    pub fn get(self, memory: &impl Memory, register: Register) -> Option<u64> {
        memory.word(self.0 + register.0 as u64 * WORD)
    }

    pub fn registers(self, memory: &impl Memory) -> Option<Registers> {
        let get = |register| self.get(memory, register);
        Some(Registers { pc: get(Register(libc::REG_RIP))?, sp: get(Register::SP)?, fp: get(Register::FP)? })
    }
}

/// The alignment-check flag of `rflags`. While it is set, every unaligned access raises SIGBUS.
pub(crate) const ALIGNMENT_CHECK: u32 = 1 << 18;

/// Defines the signal handler `$name`, which puts the processor in the state that compiled code expects and then
/// jumps to `$body`. Returning from the signal restores the interrupted code's state.
///
/// Linux resets the direction and trap flags and the floating-point control registers for a handler, but leaves the
/// alignment-check flag as it was. HotSpot sets that flag at every start, to identify the processor. The direction
/// flag is cleared too, for sandboxes that emulate Linux.
macro_rules! signal_entry {
    ($(#[$attribute:meta])* $name:ident => $body:path) => {
        $(#[$attribute])*
        ///
        /// # Safety
        /// The arguments must be those that the kernel gave to a signal handler.
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name(
            signal: ::core::ffi::c_int,
            info: *mut ::libc::siginfo_t,
            context: *mut ::core::ffi::c_void,
        ) {
            ::core::arch::naked_asm!(
                ".cfi_startproc",
                "cld",
                "pushfq",
                ".cfi_adjust_cfa_offset 8",
                "pop rax",
                ".cfi_adjust_cfa_offset -8",
                // `popfq` is slow, so it runs only if the flag is set.
                "test eax, {flag}",
                "jz {body}",
                "xor eax, {flag}",
                "push rax",
                ".cfi_adjust_cfa_offset 8",
                "popfq",
                ".cfi_adjust_cfa_offset -8",
                "jmp {body}",
                ".cfi_endproc",
                flag = const $crate::arch::ALIGNMENT_CHECK,
                body = sym $body,
            )
        }
    };
}
pub(crate) use signal_entry;

/// What [`guarded_load`] returns, in `rax` and `rdx`.
#[repr(C)]
pub(crate) struct Loaded {
    pub value: u64,
    pub faulted: u64,
}

/// Loads a word. The load is the first instruction, which is how [`resume_guarded_load`] knows it.
///
/// # Safety
/// The fault handlers must be installed, and SIGSEGV and SIGBUS unblocked, unless `address` is readable.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn guarded_load(address: u64) -> Loaded {
    naked_asm!("mov rax, [rdi]", "xor edx, edx", "ret")
}

#[unsafe(naked)]
unsafe extern "C" fn failed_load() -> Loaded {
    naked_asm!("mov edx, 1", "ret")
}

/// If `context` stopped in [`guarded_load`], makes that load report a fault and returns true.
pub(crate) fn resume_guarded_load(context: &mut libc::ucontext_t) -> bool {
    let pc = &mut context.uc_mcontext.gregs[libc::REG_RIP as usize];
    let ours = *pc as usize == guarded_load as *const () as usize;
    if ours {
        *pc = failed_load as *const () as usize as i64;
    }
    ours
}

/// `int3`
pub const BREAKPOINT: u8 = 0xcc;
/// `push rbp`, the only first instruction that [`call_past_breakpoint`] makes up for.
pub const DIVERTIBLE: u8 = 0x55;

/// If `context` stopped on a breakpoint at `from`, makes it go on at `to` and returns true.
pub(crate) fn leave_breakpoint(context: &mut libc::ucontext_t, from: u64, to: u64) -> bool {
    let pc = &mut context.uc_mcontext.gregs[libc::REG_RIP as usize];
    let ours = *pc as u64 == from + 1;
    if ours {
        *pc = to as i64;
    }
    ours
}

/// Calls `function` with five arguments, whether or not a breakpoint has replaced its first instruction.
///
/// # Safety
/// That instruction must be [`DIVERTIBLE`], and the function must take these arguments or fewer.
#[unsafe(naked)]
pub unsafe extern "C" fn call_past_breakpoint(a: u64, b: u64, c: u64, d: u64, e: u64, function: u64) {
    naked_asm!("push rbp", "inc r9", "jmp r9")
}

/// An integer argument, from 1, of the function at whose first instruction `context` stopped.
pub(crate) fn argument(context: &libc::ucontext_t, number: u8) -> Option<u64> {
    use libc::*;
    let register = *[REG_RDI, REG_RSI, REG_RDX, REG_RCX, REG_R8, REG_R9].get(usize::from(number) - 1)?;
    context.uc_mcontext.gregs.get(register as usize).map(|&value| value as u64)
}

/// A function to jump to, and its first argument.
#[repr(C)]
pub struct Jump {
    pub target: usize,
    pub argument: usize,
}

/// Defines `$name`, which calls `$before(first argument) -> Jump` and then jumps as that says, with the
/// second argument and the return address untouched. It leaves no frame, so the target sees the original
/// caller: `dlsym` depends on that, and `pthread_exit` has nothing of ours to unwind.
#[macro_export]
macro_rules! detour {
    ($name:ident, $before:path) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            ::core::arch::naked_asm!(
                ".cfi_startproc",
                "push rsi",
                ".cfi_adjust_cfa_offset 8",
                "call {before}",
                "pop rsi",
                ".cfi_adjust_cfa_offset -8",
                "mov rdi, rdx",
                "jmp rax",
                ".cfi_endproc",
                before = sym $before,
            )
        }
    };
}
