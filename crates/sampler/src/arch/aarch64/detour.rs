//! Redirects calls, by a breakpoint or through an import table.

use core::arch::asm;

use super::instruction::Operation;

/// The ELF relocations that fill a slot with an imported function's address: `ABS64`, `GLOB_DAT` and `JUMP_SLOT`.
pub const IMPORT_RELOCATIONS: [u32; 3] = [257, 1025, 1026];

/// The unit in which code is patched.
pub type Instruction = u32;
/// `brk #0`, which may replace an instruction while other threads run it.
pub const BREAKPOINT: Instruction = 0xd420_0000;

/// Replaces an instruction, atomically for every thread.
///
/// # Safety
/// The code must be writable, and `instruction` must be fit to run there.
pub unsafe fn write_instruction(address: u64, instruction: Instruction) {
    // SAFETY: promised by the caller. The instruction caches do not see a store by themselves.
    unsafe {
        (address as *mut Instruction).write_volatile(instruction);
        asm!("dc cvau, {0}", "dsb ish", "ic ivau, {0}", "dsb ish", "isb", in(reg) address, options(nostack));
    }
}

/// If `context` stopped on a breakpoint at `from`, makes it resume at `to` and returns true.
pub(crate) fn redirect_from_breakpoint(context: &mut libc::ucontext_t, from: u64, to: u64) -> bool {
    let pc = &mut context.uc_mcontext.pc;
    let ours = *pc == from;
    if ours {
        *pc = to;
    }
    ours
}

/// The first instruction of a function, whose place a breakpoint may take.
#[derive(Clone, Copy)]
pub struct DisplacedInstruction {
    pub function: u64,
    pub instruction: Instruction,
    /// Code that runs a copy of the instruction, and goes on in the function.
    trampoline: u64,
}

impl DisplacedInstruction {
    /// Copies the instruction to a page that is never freed. Returns `None` if the copy would not have the same effect.
    ///
    /// # Safety
    /// `function` must be the address of a function that stays loaded.
    pub unsafe fn of(function: u64) -> Option<Self> {
        // SAFETY: promised by the caller.
        let instruction = unsafe { *(function as *const Instruction) };
        let is_hint = instruction & 0xffff_f01f == 0xd503_201f;
        let (copy, constant) = match Operation::decode(instruction, function) {
            Operation::Add { .. } | Operation::Transfer(_) | Operation::Return(_) => (instruction, 0),
            // The value may depend on the instruction's address, so the copy is `ldr to, constant`.
            Operation::Constant { to, value } => (0x5800_00c0 | to.0 as u32, value),
            _ if is_hint => (instruction, 0),
            _ => return None,
        };
        // `ldr x17, next; ret x17` needs no landing pad. The linker's veneers may overwrite that register at any call.
        let halves = |word: u64| [word as u32, (word >> 32) as u32];
        let code = [[copy, 0x5800_0071], [0xd65f_0220, 0], halves(function + 4), halves(constant)];
        let (len, flags) = (size_of_val(&code), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new and large enough. The kernel flushes the caches when it becomes executable.
        unsafe {
            let page =
                libc::mmap(core::ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
            (page != libc::MAP_FAILED).then(|| page.cast::<[[u32; 2]; 4]>().write(code))?;
            let is_executable = libc::mprotect(page, len, libc::PROT_READ | libc::PROT_EXEC) == 0;
            is_executable.then_some(Self { function, instruction, trampoline: page as u64 })
        }
    }

    /// Calls the function, whether or not the breakpoint is there.
    ///
    /// # Safety
    /// The function must take these arguments or fewer.
    pub unsafe fn call(self, [a, b, c, d, e]: [u64; 5]) {
        type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64);
        // SAFETY: promised by the caller, and the trampoline does what the function does.
        unsafe { core::mem::transmute::<usize, Function>(self.trampoline as usize)(a, b, c, d, e) }
    }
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
                "stp x29, x30, [sp, #-80]!",
                ".cfi_def_cfa_offset 80",
                ".cfi_offset x29, -80",
                ".cfi_offset x30, -72",
                "mov x29, sp",
                "stp x1, x2, [sp, #16]",
                "stp x3, x4, [sp, #32]",
                "stp x5, x6, [sp, #48]",
                "str x7, [sp, #64]",
                "bl {before}",
                // A jump through `x16` may land where a call may.
                "mov x16, x0",
                "mov x0, x1",
                "ldp x1, x2, [sp, #16]",
                "ldp x3, x4, [sp, #32]",
                "ldp x5, x6, [sp, #48]",
                "ldr x7, [sp, #64]",
                "ldp x29, x30, [sp], #80",
                ".cfi_restore x29",
                ".cfi_restore x30",
                ".cfi_def_cfa_offset 0",
                "br x16",
                ".cfi_endproc",
                before = sym $before,
            )
        }
    };
}
