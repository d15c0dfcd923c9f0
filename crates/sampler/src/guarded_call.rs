//! Calls a function that may fault, and abandons the call if it does.
//!
//! `AsyncGetCallTrace` trusts frames that it cannot check, and HotSpot treats a fault there as a crash.

use core::sync::atomic::{
    AtomicU32, AtomicU64,
    Ordering::{Acquire, Relaxed, Release},
};

use crate::arch;
use crate::tid::Tid;

/// One call in progress. Only the calling thread, and its fault handler, use `resume_point`.
struct Slot {
    /// The calling thread, or 0.
    tid: AtomicU32,
    /// The stack pointer and the address at which to go on after a fault. The fault handler clears the first.
    resume_point: [AtomicU64; 2],
}

/// The fault handler has no other way to its state. There are more slots than a session has shards.
static SLOTS: [Slot; 64] =
    [const { Slot { tid: AtomicU32::new(0), resume_point: [AtomicU64::new(0), AtomicU64::new(0)] } }; 64];

/// Returns false if the function faulted, or could not be called.
///
/// # Safety
/// The arguments must be valid for the C function at that address, which must take no lock. Calls must not nest.
pub(crate) unsafe fn call(function: u64, arguments: [u64; 3]) -> bool {
    let Tid(tid) = Tid::current();
    let claim = |slot: &&Slot| slot.tid.compare_exchange(0, tid, Acquire, Relaxed).is_ok();
    let Some(slot) = SLOTS.iter().find(claim) else { return false };
    // SAFETY: promised by the caller.
    unsafe { arch::call_resumably(function, arguments, &slot.resume_point) };
    let has_returned = slot.resume_point[0].swap(0, Relaxed) != 0;
    slot.tid.store(0, Release);
    has_returned
}

/// If the faulting thread is inside [`call`], makes that call end and returns true.
pub(crate) fn abandon(context: &mut libc::ucontext_t) -> bool {
    let is_own = |slot: &&Slot| {
        let tid = slot.tid.load(Relaxed);
        tid != 0 && Tid(tid) == Tid::current()
    };
    let Some(Slot { resume_point: [sp, pc], .. }) = SLOTS.iter().find(is_own) else { return false };
    let sp = sp.swap(0, Relaxed);
    if sp != 0 {
        arch::resume_at(context, sp, pc.load(Relaxed));
    }
    sp != 0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Recurses, so that the fault is several frames deep and callee-saved registers are in use.
    unsafe extern "C" fn copy_deep_down(from: *const u64, to: *mut u64, depth: u64) {
        // SAFETY: the test passes a valid `to`, and a `from` that is valid or unmapped.
        unsafe {
            match depth {
                0 => to.write_volatile(from.read_volatile()),
                _ => copy_deep_down(from, to, std::hint::black_box(depth - 1)),
            }
            to.write_volatile(to.read_volatile() + depth);
        }
    }

    #[test]
    fn a_fault_ends_only_the_call_that_has_it() {
        crate::fault::install(libc::sigaction).unwrap();
        let copy = |from: u64| {
            let mut to = 0u64;
            // SAFETY: the function takes these arguments.
            let has_returned =
                unsafe { call(copy_deep_down as *const () as u64, [from, &raw mut to as u64, 4]) };
            (has_returned, to)
        };
        let alternate = || {
            for value in 0..200u64 {
                assert_eq!((copy(8), copy(&raw const value as u64)), ((false, 0), (true, value + 10)));
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(alternate)));
    }
}
