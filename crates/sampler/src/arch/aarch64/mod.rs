//! aarch64, where a call leaves its return address in the link register and every instruction has four bytes.

pub(crate) mod calls;
pub(crate) mod code;
pub(super) mod detour;
pub mod frames;
mod instruction;
mod lookahead;
pub(super) mod registers;
pub(super) mod safe_fetch;
#[cfg(test)]
mod tests;

pub(crate) const HAS_LINK_REGISTER: bool = true;
/// Linux single-steps past a hardware breakpoint. If a signal is delivered first, the step goes into its handler, and
/// the thread then hits the breakpoint again, for ever.
pub const BREAKPOINTS_CAN_SIGNAL: bool = false;

/// Bytes in a page of memory: 4, 16 or 64 KiB, as the kernel was built.
pub fn page_size() -> usize {
    // SAFETY: the call only reads what the kernel gave to the process, which always includes this entry.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

/// The address in a reference of generational ZGC, whose low 16 bits are its colour.
pub(crate) fn uncolour(reference: u64) -> u64 {
    reference >> 16
}

/// The kernel's name for [`cycle_counter`] as a clock source.
pub const CYCLE_COUNTER_CLOCKSOURCE: &str = "arch_sys_counter";

/// Reads the generic timer's virtual count, without waiting for earlier instructions.
#[inline]
pub fn cycle_counter() -> u64 {
    let count;
    // SAFETY: Linux lets user mode read the register, or else emulates the instruction.
    unsafe {
        core::arch::asm!("mrs {}, cntvct_el0", out(reg) count, options(nomem, nostack, preserves_flags))
    };
    count
}
