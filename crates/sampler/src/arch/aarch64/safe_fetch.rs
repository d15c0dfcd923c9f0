//! The code of HotSpot's `SafeFetchN`, the instructions that refer to it, and a way to call it.

use core::arch::naked_asm;
use core::sync::atomic::{AtomicU64, Ordering};

use super::code::constant_before;
use super::instruction::{Operation, Transfer};
use crate::memory::Memory;

/// `ldr x0, [x0]; ret; mov x0, x1; ret`
pub(crate) const ASSEMBLED: [u8; 16] = 0xd65f03c0_aa0103e0_d65f03c0_f9400000_u128.to_le_bytes();
/// `ldr x1, [x0]; mov x0, x1; ret`
pub(crate) const GENERATED: [u8; 12] =
    [0x01, 0x00, 0x40, 0xf9, 0xe0, 0x03, 0x01, 0xaa, 0xc0, 0x03, 0x5f, 0xd6];

/// The target of the direct call at `at`.
pub(crate) fn call_target(memory: &impl Memory, at: u64) -> Option<u64> {
    if let Operation::Call(target) = Operation::at(memory, at)? { Some(target) } else { None }
}

/// The address that the `add` at `at` completes, or that the `ldr` there loads from the GOT.
pub(crate) fn reference(memory: &impl Memory, at: u64) -> Option<u64> {
    match Operation::at(memory, at)? {
        Operation::Add { from, addend, .. } => Some(constant_before(memory, at, from)? + addend as u64),
        Operation::Transfer(Transfer { is_load: true, base, offset, .. }) => {
            memory.pointer(constant_before(memory, at, base)? + offset as u64)
        }
        _ => None,
    }
}

/// The function that [`without_landing_pad`] jumps to. A naked function has no other way to its state.
static TARGET: AtomicU64 = AtomicU64::new(0);

/// Returns a function that may be called through a pointer, and does what the `SafeFetchN` at `address` does.
///
/// HotSpot calls its function only directly, so the function has no landing pad. If the processor has branch target
/// identification and `libjvm.so` is built for it, an indirect call there raises SIGILL.
pub(crate) fn callable(address: u64) -> u64 {
    const HWCAP2_BTI: u64 = 1 << 17;
    // SAFETY: the call only reads what the kernel gave to the process.
    if unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_BTI == 0 {
        return address;
    }
    TARGET.store(address, Ordering::SeqCst);
    without_landing_pad as *const () as u64
}

/// Jumps with `ret`, which may land anywhere. The `bl` keeps the processor's prediction of returns in step.
#[unsafe(naked)]
unsafe extern "C" fn without_landing_pad(address: u64, on_fault: u64) -> u64 {
    naked_asm!(
        "adrp x16, {target}",
        "add x16, x16, :lo12:{target}",
        "ldar x16, [x16]",
        "mov x17, x30",
        "bl 2f",
        "udf #0",
        "2:",
        "mov x30, x17",
        "ret x16",
        target = sym TARGET,
    )
}
