//! The profiling signal's handler: from a signal to records in a ring.

use core::ffi::{c_int, c_void};
use core::sync::atomic::Ordering;
use core::time::Duration;

use crate::payload::{Payload, SampleKind};
use crate::record::{Body, Gap, Packed, RawFrame, SampleHeader};
use crate::session::{Scratch, Session};
use crate::signal::{self, Sigaction};
use crate::threads::{ThreadKey, Tid};
use crate::trigger::counter::Chain;
use crate::trigger::{Due, Trigger};
use crate::walk::{NativeFrames, Walked};
use crate::{Errno, arch, clock};

/// The `si_code` of a counter's overflow.
const POLL_IN: c_int = 1;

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

arch::signal_entry! {
    /// The handler of the profiling signal.
    on_signal => handle_signal
}

unsafe extern "C" fn handle_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let errno = Errno::last();
    // SAFETY: the kernel passes valid information and context; a timer's or a queued signal has a value.
    unsafe {
        let (code, interrupted) = ((*info).si_code, &*context.cast());
        let has_value = code == libc::SI_TIMER || code == libc::SI_QUEUE;
        if code == POLL_IN || has_value && (*info).si_value().sival_ptr as usize == signal::MARK {
            Session::with_active(|session| on_thread_signal(session, signal, interrupted));
        } else if code != libc::SI_KERNEL
            || Session::with_active(|session| on_process_timer(session, interrupted)).flatten().is_none()
        {
            signal::forward(signal, info, context);
        }
    }
    errno.restore();
}

/// Signals of one number merge, so whichever has come, all that is due is taken.
fn on_thread_signal(session: &Session, signal: c_int, context: &libc::ucontext_t) {
    let tid = Tid::current();
    let Some(slot) = session.threads.get(tid) else { return };
    let thread = ThreadKey { tid, serial: slot.serial.load(Ordering::Relaxed) };
    if slot.wall_due.load(Ordering::Relaxed) > 0 {
        let due = Due::plain(slot.wall_due.swap(0, Ordering::Relaxed), session.wall_interval);
        let payload = Payload::Wall { is_running: true, is_of_subset: false, span: Duration::ZERO };
        record(session, thread, payload, &due, clock::now(), context);
    }
    // While another thread changes the trigger, what is due stays due.
    if let Some(mut trigger) = slot.trigger.try_hold().filter(|trigger| trigger.sends(signal)) {
        on_trigger(session, thread, &mut trigger, context);
    }
}

fn on_trigger(session: &Session, thread: ThreadKey, trigger: &mut Trigger, context: &libc::ucontext_t) {
    let mut due = trigger.due(thread.tid);
    due.weight = trigger.weight_in_argument(context).unwrap_or(due.weight);
    let (count, period, start) = (due.count, trigger.period_in_time(), clock::now());
    let resting = start < trigger.rest_until;
    if resting {
        session.count_dropped(SampleKind::Execution, count);
    } else {
        record(session, thread, Payload::EXECUTION, &due, start, context);
    }
    if due.lost > 0 {
        session.count_dropped(SampleKind::Execution, due.lost);
    }
    if let Some(overflows) = &due.overflows {
        overflows.consume();
    }
    if let Some(period) = period.filter(|_| !resting) {
        // Walks that outlast the period would follow one another and starve the thread.
        let end = clock::now();
        if clock::nanos(end.saturating_sub(start)) > period / 2 {
            trigger.rest_until = end.saturating_add(Duration::from_nanos(period / 2));
        }
    }
    session.note(trigger.advance(thread.tid, count));
}

/// Returns `None` if the process-wide timer is not ours.
fn on_process_timer(session: &Session, context: &libc::ucontext_t) -> Option<()> {
    let (count, weight) = session.take_process_due()?;
    let thread = session.threads.key(Tid::current());
    record(session, thread, Payload::EXECUTION, &Due::plain(count, weight), clock::now(), context);
    Some(())
}

/// Walks the stack once and writes all that is due. Each sample is either written or counted as dropped.
fn record(
    session: &Session,
    thread: ThreadKey,
    payload: Payload,
    due: &Due,
    time: Duration,
    context: &libc::ucontext_t,
) {
    if due.count == 0 {
        return;
    }
    let Some((shard, mut scratch)) = session.claim(thread.tid) else {
        return session.count_dropped(payload.kind(), due.count);
    };
    let Scratch { kernel, walk, .. } = &mut *scratch;
    let Walked { frames: user, mounted, labels, needs_collector, is_starved } =
        walk.walk(&session.walk_context(shard, session.threads.java_id(thread.tid)), context);
    shard.count_walk(clock::now().saturating_sub(time));
    let write = |count: u32, kernel: &[Packed], user: &[Packed]| {
        let header = SampleHeader { time, thread, weight: due.weight, count, payload };
        if count > 0
            && (is_starved || !header.write(&shard.ring, Body { class: &[], mounted, labels, kernel, user }))
        {
            session.count_dropped(payload.kind(), count);
        }
    };

    // A long system call overflows many times, each in its own place in the kernel, under one user stack.
    let overflows = || due.overflows.clone().into_iter().flatten();
    let in_user_mode = overflows().filter(|chain| chain.clone().next().is_none()).count() as u32;
    if in_user_mode.min(due.count) > due.most_unanswered {
        write(due.count, &[], &[RawFrame::Gap(Gap::SignalBlocked).pack()]);
    } else {
        let mut left = due.count;
        for chain in overflows().take(due.count as usize) {
            write(1, pack_chain(chain, kernel, session.walk.native != NativeFrames::None), user);
            left -= 1;
        }
        write(left, &[], user);
    }
    if needs_collector || shard.ring.is_filling() {
        session.wake_collector();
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
