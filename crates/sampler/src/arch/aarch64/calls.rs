//! System calls, guarded loads and calls, and handler entries, in aarch64 assembly.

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
    // SAFETY: promised by the caller.
    unsafe {
        asm!(
            "svc #0",
            in("x8") number,
            inlateout("x0") a => result,
            in("x1") b, in("x2") c, in("x3") d, in("x4") e, in("x5") f,
            options(nostack),
        );
    }
    result
}

/// Begins to load the cache line of `address`, which need not be mapped.
#[inline]
pub(crate) fn prefetch(address: u64) {
    // SAFETY: the instruction never faults, and has no visible effect.
    unsafe { asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) }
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
            "svc #0",
            "cbnz x0, 2f",
            "mov x8, x9",
            "ldp x0, x1, [x10]",
            "ldp x2, x3, [x10, #16]",
            "ldr x4, [x10, #32]",
            "svc #0",
            "mov x8, #{exit}",
            "mov x0, #0",
            "svc #0",
            "udf #0",
            "2:",
            exit = const libc::SYS_exit,
            in("x8") libc::SYS_clone,
            inlateout("x0") flags => result,
            in("x1") 0u64, in("x2") 0u64, in("x3") 0u64, in("x4") 0u64,
            in("x9") number, in("x10") &arguments,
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
    naked_asm!("ldr x0, [x0]", "ret")
}

/// Returns an address at most 4 KiB below the C library's descriptor of the calling thread, which ends at the thread
/// pointer. The distance is the same for all threads.
///
/// # Safety
/// The function is always safe. Its signature is that of the other processors.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn thread_pointer(unused: u64, on_fault: u64) -> u64 {
    naked_asm!("mrs x0, tpidr_el0", "sub x0, x0, #4096", "ret")
}

#[unsafe(naked)]
unsafe extern "C" fn failed_load(address: u64, on_fault: u64) -> u64 {
    naked_asm!("mov x0, x1", "ret")
}

/// If `context` faulted in [`guarded_load`] or at `safe_fetch`, makes that function return its `on_fault` and returns
/// true.
pub(crate) fn recover_load(context: &mut libc::ucontext_t, safe_fetch: u64) -> bool {
    let pc = &mut context.uc_mcontext.pc;
    let is_guarded = *pc != 0 && [guarded_load as *const () as u64, safe_fetch].contains(pc);
    if is_guarded {
        *pc = failed_load as *const () as u64;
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
            "stp x19, x29, [sp, #-16]!",
            "mov x5, sp", "adr x6, 2f",
            "stp x5, x6, [x4]",
            "blr x3",
            "2:",
            "ldp x19, x29, [sp], #16",
            in("x0") a, in("x1") b, in("x2") c, in("x3") function, in("x4") resume_point.as_ptr(),
            out("x20") _, out("x21") _, out("x22") _, out("x23") _, out("x24") _,
            out("x25") _, out("x26") _, out("x27") _, out("x28") _,
            clobber_abi("C"),
        )
    }
}

pub(crate) fn resume_at(context: &mut libc::ucontext_t, sp: u64, pc: u64) {
    /// These bits are set if the fault was at the target of an indirect branch, and would demand a landing pad.
    const BRANCH_TYPE: u64 = 3 << 10;
    let registers = &mut context.uc_mcontext;
    (registers.sp, registers.pc, registers.pstate) = (sp, pc, registers.pstate & !BRANCH_TYPE);
}

/// Defines the signal handler `$name`, which is `$body`. The kernel leaves the processor as compiled code expects it.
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
            ::core::arch::naked_asm!(".cfi_startproc", "b {body}", ".cfi_endproc", body = sym $body)
        }
    };
}
pub(crate) use signal_entry;
