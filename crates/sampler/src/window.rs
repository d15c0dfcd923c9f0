//! Opens and closes a session's gate when any thread calls one of two functions.
//!
//! Only the function that is awaited has a breakpoint. Its handler moves the breakpoint to the other function and lets
//! the thread run the restored instruction, so no instruction is ever emulated.

use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::*};
use core::time::Duration;

use crate::arch::{self, BREAKPOINT, Instruction};
use crate::clock::{self, nanos};
use crate::record::MarkerKind;
use crate::session::Session;
use crate::sync_sample;

/// The states, beside the index of the function that is awaited.
const SWITCHING: u32 = 2;
const OFF: u32 = 3;

struct Site {
    /// The function's address, or 0 for a function that is never called.
    address: AtomicU64,
    instruction: AtomicU64,
}

impl Site {
    fn write(&self, instruction: Instruction) {
        if let address @ 1.. = self.address.load(Relaxed) {
            // SAFETY: `insert` was promised that the code stays writable, and this is its own instruction or a breakpoint.
            unsafe { arch::write_instruction(address, instruction) };
        }
    }

    fn restore(&self) {
        self.write(self.instruction.load(Relaxed) as Instruction);
    }
}

/// The `begin` and `end` functions. They outlive a session, because a thread may already have trapped when it ends.
static SITES: [Site; 2] = [const { Site { address: AtomicU64::new(0), instruction: AtomicU64::new(0) } }; 2];
static STATE: AtomicU32 = AtomicU32::new(OFF);
static OPENED: AtomicU64 = AtomicU64::new(0);
static MOVES_GATE: AtomicBool = AtomicBool::new(false);
static IS_SAFEPOINT: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub struct WindowPlan {
    /// The addresses of `begin` and `end`. Without `begin`, the first window is open from the start.
    pub functions: [Option<u64>; 2],
    /// Whether the session's gate is closed between windows.
    pub moves_gate: bool,
    pub is_safepoint: bool,
}

/// Sets the first breakpoint.
///
/// # Safety
/// [`crate::trap::install`] must have succeeded, and no window may be in use. The addresses must be those of two different
/// functions, whose code stays loaded and writable until [`try_remove`] has returned true.
pub unsafe fn insert(session: &Session, plan: WindowPlan) {
    for (site, function) in SITES.iter().zip(plan.functions) {
        // SAFETY: promised by the caller.
        let instruction = function.map_or(0, |address| unsafe { *(address as *const Instruction) });
        site.instruction.store(instruction.into(), Relaxed);
        site.address.store(function.unwrap_or(0), Relaxed);
    }
    let awaited = usize::from(plan.functions[0].is_none());
    MOVES_GATE.store(plan.moves_gate, Relaxed);
    IS_SAFEPOINT.store(plan.is_safepoint, Relaxed);
    OPENED.store(nanos(clock::now()), Relaxed);
    session.gate.set_open(awaited == 1 || !plan.moves_gate);
    STATE.store(SWITCHING, SeqCst);
    SITES[awaited].write(BREAKPOINT);
    STATE.store(awaited as u32, Release);
}

/// Removes the breakpoint. Returns false if a handler is moving it at this moment.
pub fn try_remove() -> bool {
    let before = STATE.fetch_update(AcqRel, Acquire, |state| (state != SWITCHING).then_some(OFF));
    before.inspect(|&state| _ = SITES.get(state as usize).map(Site::restore)).is_ok()
}

/// Removes the breakpoints in a forked child, where a handler that was under way will never finish.
pub extern "C" fn remove_in_child() {
    if STATE.swap(OFF, AcqRel) != OFF {
        SITES.iter().for_each(Site::restore);
    }
}

/// Returns whether the trap came from one of the two functions. The thread then resumes at that function's start.
pub(crate) fn on_trap(context: &mut libc::ucontext_t) -> bool {
    let is_hit = |site: &Site| {
        let address = site.address.load(Relaxed);
        address != 0 && arch::redirect_from_breakpoint(context, address, address)
    };
    let Some(index) = SITES.iter().position(is_hit) else { return false };
    // A thread that loses this race traps again, until the winner has restored the instruction.
    if STATE.compare_exchange(index as u32, SWITCHING, Acquire, Relaxed).is_ok() {
        let ([begin, end], opens, now) = (&SITES, index == 0, nanos(clock::now()));
        let (hit, other) = if opens { (begin, end) } else { (end, begin) };
        hit.restore();
        other.write(BREAKPOINT);
        if MOVES_GATE.load(Relaxed) {
            Session::with_active(|session| session.gate.set_open(opens));
        }
        let opened = OPENED.swap(now, Relaxed);
        STATE.store(opens.into(), Release);
        if !opens {
            let kind =
                if IS_SAFEPOINT.load(Relaxed) { MarkerKind::TimeToSafepoint } else { MarkerKind::Window };
            sync_sample::mark_without_waiting(kind, Duration::from_nanos(opened), now - opened);
        }
    }
    true
}
