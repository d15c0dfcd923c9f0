//! System calls, guarded loads and calls, and handler entries, in x86-64 assembly.

use core::arch::{asm, naked_asm};
use core::ffi::c_long;
use core::sync::atomic::AtomicU64;

/// Makes a system call, and returns its raw result.
///
/// # Safety
/// The arguments must be valid for that call.
#[inline]
pub(crate) unsafe fn syscall(number: c_long, [a, b, c, d, e, f]: [u64; 6]) -> i64 {
    let result;
    // SAFETY: promised by the caller. The instruction overwrites `rcx` and `r11`.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e, in("r9") f,
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}

/// Begins to load the cache line of `address`, which need not be mapped.
#[inline]
pub(crate) fn prefetch(address: u64) {
    // SAFETY: the instruction never faults, and has no visible effect.
    unsafe { asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) }
}

/// Starts a child process with these `clone` flags, which makes one system call and exits. Returns the raw result of
/// `clone`. The child never touches the stack, so it can share the caller's.
///
/// # Safety
/// All signals must be blocked, and the arguments must be valid for the call.
pub(crate) unsafe fn syscall_in_child(flags: u64, number: c_long, arguments: [u64; 5]) -> i64 {
    let result;
    // SAFETY: promised by the caller. Only the parent leaves the block.
    unsafe {
        asm!(
            "syscall",
            "test rax, rax",
            "jnz 2f",
            "mov rax, r12",
            "mov rdi, [r13]",
            "mov rsi, [r13 + 8]",
            "mov rdx, [r13 + 16]",
            "mov r10, [r13 + 24]",
            "mov r8, [r13 + 32]",
            "syscall",
            "mov eax, {exit}",
            "xor edi, edi",
            "syscall",
            "ud2",
            "2:",
            exit = const libc::SYS_exit,
            inlateout("rax") libc::SYS_clone => result,
            in("rdi") flags, in("rsi") 0, in("rdx") 0, in("r10") 0, in("r8") 0,
            in("r12") number, in("r13") &arguments,
            out("rcx") _, out("r11") _,
            options(nostack),
        );
    }
    result
}

/// Returns the word at `address`, or `on_fault` if [`recover_load`] has been applied to a fault there. HotSpot's
/// `SafeFetchN` has the same signature, and its load is the first instruction too.
///
/// # Safety
/// The fault handlers must be installed, and SIGSEGV and SIGBUS unblocked, unless `address` is readable.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn guarded_load(address: u64, on_fault: u64) -> u64 {
    naked_asm!("mov rax, [rdi]", "ret")
}

/// Returns the C library's descriptor of the calling thread. Like [`guarded_load`], it returns `on_fault` if the
/// thread has pointed its `fs` register elsewhere.
///
/// # Safety
/// As for [`guarded_load`].
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn thread_pointer(unused: u64, on_fault: u64) -> u64 {
    naked_asm!("mov rax, fs:[0]", "ret")
}

#[unsafe(naked)]
unsafe extern "C" fn failed_load(address: u64, on_fault: u64) -> u64 {
    naked_asm!("mov rax, rsi", "ret")
}

/// If `context` faulted in [`guarded_load`], in [`thread_pointer`] or at `safe_fetch`, makes that function return its
/// `on_fault` and returns true.
pub(crate) fn recover_load(context: &mut libc::ucontext_t, safe_fetch: u64) -> bool {
    let pc = &mut context.uc_mcontext.gregs[libc::REG_RIP as usize];
    let loads = [guarded_load as *const () as i64, thread_pointer as *const () as i64, safe_fetch as i64];
    let is_guarded = *pc != 0 && loads.contains(pc);
    if is_guarded {
        *pc = failed_load as *const () as i64;
    }
    is_guarded
}

/// Stores in `resume_point` the stack pointer and the address with which [`resume_at`] can end the call, and calls.
///
/// # Safety
/// The arguments must be valid for the C function at that address.
pub(crate) unsafe fn call_resumably(function: u64, [a, b, c]: [u64; 3], resume_point: &[AtomicU64; 2]) {
    // SAFETY: promised by the caller. After the label, only the stack pointer is relied on.
    unsafe {
        asm!(
            "push rbx", "push rbp",
            "lea rax, [rip + 2f]",
            "mov [r8 + 8], rax", "mov [r8], rsp",
            "call rcx",
            "2:",
            "pop rbp", "pop rbx",
            in("rdi") a, in("rsi") b, in("rdx") c, in("rcx") function, in("r8") resume_point.as_ptr(),
            out("r12") _, out("r13") _, out("r14") _, out("r15") _,
            clobber_abi("C"),
        )
    }
}

pub(crate) fn resume_at(context: &mut libc::ucontext_t, sp: u64, pc: u64) {
    context.uc_mcontext.gregs[libc::REG_RSP as usize] = sp as i64;
    context.uc_mcontext.gregs[libc::REG_RIP as usize] = pc as i64;
}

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
                // The alignment-check flag of `rflags`. While it is set, every unaligned access raises SIGBUS.
                flag = const 1 << 18,
                body = sym $body,
            )
        }
    };
}
pub(crate) use signal_entry;
