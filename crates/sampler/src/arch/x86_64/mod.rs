//! x86-64, where a call pushes its return address and instructions vary in length.

pub(crate) mod calls;
pub(crate) mod code;
pub(super) mod detour;
pub mod frames;
pub(super) mod registers;
pub(super) mod safe_fetch;

pub(crate) const HAS_LINK_REGISTER: bool = false;
pub const BREAKPOINTS_CAN_SIGNAL: bool = true;

/// Bytes in a page of memory.
pub fn page_size() -> usize {
    4096
}

/// The address in a reference of generational ZGC. One of bits 12 to 15 is its colour, and the address follows that bit.
pub(crate) fn uncolour(reference: u64) -> u64 {
    reference >> (13 + ((reference >> 12) as u8 | 8).trailing_zeros())
}

/// The kernel's name for [`cycle_counter`] as a clock source.
pub const CYCLE_COUNTER_CLOCKSOURCE: &str = "tsc";

/// Reads the time-stamp counter, without waiting for earlier instructions.
#[inline]
pub fn cycle_counter() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { core::arch::x86_64::_rdtsc() }
}
