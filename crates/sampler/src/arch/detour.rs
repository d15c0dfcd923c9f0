//! Redirects calls, by a breakpoint or through an import table.

use core::arch::naked_asm;

/// The ELF relocations that fill a slot with an imported function's address: `GLOB_DAT` and `JUMP_SLOT`.
pub const IMPORT_RELOCATIONS: [u32; 2] = [6, 7];

/// `int3`
pub const BREAKPOINT: u8 = 0xcc;
/// `push rbp`, the only first instruction that [`call_past_breakpoint`] can emulate.
pub const EMULATED_INSTRUCTION: u8 = 0x55;

/// If `context` stopped on a breakpoint at `from`, makes it resume at `to` and returns true.
pub(crate) fn redirect_from_breakpoint(context: &mut libc::ucontext_t, from: u64, to: u64) -> bool {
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
/// That instruction must be [`EMULATED_INSTRUCTION`], and the function must take these arguments or fewer.
#[unsafe(naked)]
pub unsafe extern "C" fn call_past_breakpoint(a: u64, b: u64, c: u64, d: u64, e: u64, function: u64) {
    naked_asm!("push rbp", "inc r9", "jmp r9")
}

/// A function to jump to, and its first argument.
#[repr(C)]
pub struct Jump {
    pub target: usize,
    pub argument: usize,
}

/// Defines the function `$name`, which calls `$before(first argument) -> Jump` and then performs that jump, with the
/// second argument and the return address unchanged. It leaves no frame, so the target sees the original caller.
/// `dlsym` depends on that, and `pthread_exit` has no frame of the agent's to unwind.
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
