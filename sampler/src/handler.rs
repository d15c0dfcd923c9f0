//! The profiling signal's handler: from a signal to records in a ring.

use core::ffi::{c_int, c_void};
use core::sync::atomic::Ordering;
use core::time::Duration;

use crate::record::{Gap, Packed, RawFrame, SampleHeader};
use crate::session::{Scratch, Session};
use crate::signal::{self, Sigaction};
use crate::threads::{ThreadKey, Tid};
use crate::trigger::Due;
use crate::trigger::counter::Chain;
use crate::trigger::timer::TIMER_MARK;
use crate::walk::{NativeFrames, Surroundings, Walked};
use crate::{Errno, clock};

/// The `si_code` of a counter's overflow.
const POLL_IN: c_int = 1;
/// A thread that spent a longer stretch in user mode without answering had the signal blocked.
const LONGEST_UNBLOCKED_DELAY: Duration = Duration::from_millis(2);

/// Takes `signal` for good: a signal that is still on its way after a run must not end the process.
pub fn install(sigaction: Sigaction, signal: c_int) -> Result<(), Errno> {
    signal::install(sigaction, signal, on_signal, |action| {
        // Runtimes with tiny stacks, such as Go's, rely on SA_ONSTACK in every handler of their process.
        action.sa_flags = libc::SA_RESTART | libc::SA_ONSTACK;
        // SAFETY: the set is valid for writing.
        unsafe { libc::sigemptyset(&mut action.sa_mask) };
    })
}

/// False if something else in the process has taken `signal` since.
pub fn is_installed(sigaction: Sigaction, signal: c_int) -> bool {
    signal::is_installed(sigaction, signal, on_signal)
}

/// # Safety
/// Only the kernel may call this.
pub unsafe extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let errno = Errno::last();
    // SAFETY: the kernel passes valid information and context; a timer's signal has a value.
    unsafe {
        let (code, interrupted) = ((*info).si_code, &*context.cast());
        if code == POLL_IN || code == libc::SI_TIMER && (*info).si_value().sival_ptr as usize == TIMER_MARK {
            Session::with_active(|session| on_thread_trigger(session, interrupted));
        } else if code != libc::SI_KERNEL
            || Session::with_active(|session| on_process_timer(session, interrupted)).flatten().is_none()
        {
            signal::forward(signal, info, context);
        }
    }
    errno.restore();
}

fn on_thread_trigger(session: &Session, context: &libc::ucontext_t) {
    let tid = Tid::current();
    let Some(slot) = session.threads.get(tid) else { return };
    // While another thread changes the trigger, what is due stays due.
    let Some(mut trigger) = slot.trigger.try_hold() else { return };
    let due = trigger.due(tid);
    let (count, weight, start) = (due.count, due.weight, clock::now());
    let resting = start < trigger.rest_until;
    if resting {
        session.count_dropped(count);
    } else {
        record(session, ThreadKey { tid, serial: slot.serial.load(Ordering::Relaxed) }, &due, start, context);
    }
    if let Some(overflows) = &due.overflows {
        overflows.consume();
    }
    if !resting {
        // Walks that outlast the period would follow one another and starve the thread.
        let end = clock::now();
        if clock::nanos(end.saturating_sub(start)) > clock::nanos(weight) / 2 {
            trigger.rest_until = end.saturating_add(Duration::from_nanos(clock::nanos(weight) / 2));
        }
    }
    session.note(trigger.advance(tid, count));
}

/// Returns `None` if the process-wide timer is not ours.
fn on_process_timer(session: &Session, context: &libc::ucontext_t) -> Option<()> {
    let (count, weight) = session.take_process_due()?;
    let tid = Tid::current();
    let serial = session.threads.get(tid).map_or(0, |slot| slot.serial.load(Ordering::Relaxed));
    record(
        session,
        ThreadKey { tid, serial },
        &Due { count, weight, overflows: None },
        clock::now(),
        context,
    );
    Some(())
}

/// Walks the stack once and writes all that is due. Each sample is either written or counted as dropped.
fn record(session: &Session, thread: ThreadKey, due: &Due, time: Duration, context: &libc::ucontext_t) {
    if due.count == 0 {
        return;
    }
    let Some((shard, mut scratch)) = session.claim(thread.tid) else {
        return session.count_dropped(due.count);
    };
    let Scratch { kernel, walk } = &mut *scratch;
    let (ring, names_epoch) = (&shard.ring, session.names_epoch.load(Ordering::Relaxed));
    let surroundings =
        Surroundings { settings: &session.walk, ring, debug_frames: &session.debug_frames, names_epoch };
    let Walked { frames: user, mounted, needs_collector, is_starved } = walk.walk(&surroundings, context);
    shard.count_walk(clock::now().saturating_sub(time));
    let write = |count: u32, kernel: &[Packed], user: &[Packed]| {
        let header = SampleHeader { time, thread, weight: due.weight, count };
        let record = [&header.pack(mounted.len()), mounted, kernel.as_flattened(), user.as_flattened()];
        if count > 0 && (is_starved || !ring.push(&record)) {
            session.count_dropped(count);
        }
    };

    // A long system call overflows many times, each in its own place in the kernel, under one user stack.
    let overflows = || due.overflows.clone().into_iter().flatten();
    let in_user_mode = overflows().filter(|chain| chain.clone().next().is_none()).count() as u32;
    let delay = u64::from(in_user_mode.min(due.count).saturating_sub(1)) * clock::nanos(due.weight);
    if delay > clock::nanos(LONGEST_UNBLOCKED_DELAY) {
        write(due.count, &[], &[RawFrame::Gap(Gap::SignalBlocked).pack()]);
    } else {
        let mut left = due.count;
        for chain in overflows().take(due.count as usize) {
            write(1, pack_chain(chain, kernel, session.walk.native != NativeFrames::None), user);
            left -= 1;
        }
        write(left, &[], user);
    }
    if needs_collector || ring.is_filling() {
        session.ring_bell();
    }
}

fn pack_chain<'a>(chain: Chain, buffer: &'a mut [Packed], wanted: bool) -> &'a [Packed] {
    let mut len = 0;
    for (packed, address) in buffer.iter_mut().zip(chain.filter(|_| wanted)) {
        *packed = RawFrame::Kernel(address.wrapping_sub(u64::from(len > 0))).pack();
        len += 1;
    }
    buffer.get(..len).unwrap_or_default()
}
