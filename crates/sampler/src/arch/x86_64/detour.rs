//! Redirects calls, by a breakpoint or through an import table.

use core::arch::naked_asm;

/// The ELF relocations that fill a slot with an imported function's address: `64`, `GLOB_DAT` and `JUMP_SLOT`.
pub const IMPORT_RELOCATIONS: [u32; 3] = [1, 6, 7];

/// The unit in which code is patched.
pub type Instruction = u8;
/// `int3`
pub const BREAKPOINT: Instruction = 0xcc;
const PUSH_RBP: Instruction = 0x55;

/// Replaces an instruction, atomically for every thread.
///
/// # Safety
/// The code must be writable, and `instruction` must be fit to run there.
pub unsafe fn write_instruction(address: u64, instruction: Instruction) {
    // SAFETY: promised by the caller.
    unsafe { (address as *mut Instruction).write_volatile(instruction) }
}

/// If `context` stopped on a breakpoint at `from`, makes it resume at `to` and returns true.
pub(crate) fn redirect_from_breakpoint(context: &mut libc::ucontext_t, from: u64, to: u64) -> bool {
    let pc = &mut context.uc_mcontext.gregs[libc::REG_RIP as usize];
    let ours = *pc as u64 == from + 1;
    if ours {
        *pc = to as i64;
    }
    ours
}

/// The first instruction of a function, whose place a breakpoint may take.
#[derive(Clone, Copy)]
pub struct DisplacedInstruction {
    pub function: u64,
    pub instruction: Instruction,
}

impl DisplacedInstruction {
    /// Returns `None` unless the instruction is `push rbp`, the only one that is emulated.
    ///
    /// # Safety
    /// `function` must be the address of a function that stays loaded.
    pub unsafe fn of(function: u64) -> Option<Self> {
        // SAFETY: promised by the caller.
        let instruction = unsafe { *(function as *const Instruction) };
        (instruction == PUSH_RBP).then_some(Self { function, instruction })
    }

    /// Calls the function, whether or not the breakpoint is there.
    ///
    /// # Safety
    /// The function must take these arguments or fewer.
    pub unsafe fn call(self, [a, b, c, d, e]: [u64; 5]) {
        // SAFETY: promised by the caller, and `of` has checked the first instruction.
        unsafe { call_past_push(a, b, c, d, e, self.function) }
    }
}

#[unsafe(naked)]
unsafe extern "C" fn call_past_push(a: u64, b: u64, c: u64, d: u64, e: u64, function: u64) {
    naked_asm!("push rbp", "inc r9", "jmp r9")
}

/// Defines the function `$name`, which calls `$before(arguments) -> Jump` and then performs that jump, with the other
/// integer arguments and the return address unchanged. It leaves no frame, so the target sees the original caller.
/// `dlsym` depends on that, and `pthread_exit` has no frame of the agent's to unwind.
#[macro_export]
macro_rules! detour {
    ($name:ident, $before:path) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            ::core::arch::naked_asm!(
                ".cfi_startproc",
                ".irp register, rsi, rdx, rcx, r8, r9",
                "push \\register",
                ".cfi_adjust_cfa_offset 8",
                ".endr",
                "call {before}",
                "mov r11, rax",
                "mov rdi, rdx",
                ".irp register, r9, r8, rcx, rdx, rsi",
                "pop \\register",
                ".cfi_adjust_cfa_offset -8",
                ".endr",
                // A variadic function takes the number of its floating-point arguments here.
                "xor eax, eax",
                "jmp r11",
                ".cfi_endproc",
                before = sym $before,
            )
        }
    };
}
