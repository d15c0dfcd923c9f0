//! Synchronous samples and markers, which a thread writes in a JVM callback or in a hook, without a signal.

use core::sync::atomic::Ordering;
use core::time::Duration;

use crate::arch::Registers;
use crate::fault::FAULT_SIGNALS;
use crate::memory::GuardedMemory;
use crate::payload::{Payload, SampleKind};
use crate::record::{
    HookedFunction, MarkerHeader, MarkerKind, PackedFrame, RawFrame, RecordBuilder, SampleBody, SampleHeader,
};
use crate::session::{MAX_CLASS_NAME_BYTES, Scratch, Session, Shard};
use crate::threads::Tid;
use crate::try_lock::TryLockGuard;
use crate::walk::WalkStart;
use crate::{disposition, last_sample};

/// How often a thread yields while all shards are locked. A holder may have been preempted, and outside a signal
/// handler it is safe to let it run.
const MAX_YIELDS: u32 = 3;

pub struct SampleRequest<'a> {
    pub payload: Payload,
    pub time: Duration,
    pub weight: u64,
    /// The name of the class that the sample is about, such as that of the allocated object.
    pub class: &'a [u8],
    /// How many Java frames at the top of the stack belong to jvmprof and are left out.
    pub agent_frames: usize,
}

/// Where the stack of a synchronous sample comes from.
#[derive(Clone, Copy)]
pub enum StackSource<'a> {
    /// The Java frames of the calling thread, which is in a JVM callback or a native method.
    Java,
    /// These frames, leaf first.
    Frames(&'a [PackedFrame]),
    /// The native and Java frames of the code that has called a hook. The registers are from the hook's own frame.
    Hook(HookedFunction, &'a Registers),
}

/// Records a sample of the calling thread, and returns whether it was written. While the session's gate is open, a
/// sample that was not written is counted as dropped.
pub fn record(request: &SampleRequest, source: StackSource) -> bool {
    let outcome = Session::with_active(|session| {
        if !session.gate.is_open() {
            return false;
        }
        let is_written = write(session, request, source).is_some();
        if !is_written {
            session.count_dropped(request.payload.kind(), 1);
        }
        is_written
    });
    outcome.unwrap_or(false)
}

/// How many frames [`record`] can use in the current session. The last of them only shows that the stack goes on.
pub fn frame_capacity() -> Option<usize> {
    Session::with_active(|session| session.walk.depth + 1)
}

/// Counts a sample that cannot be taken.
pub fn count_dropped(source: SampleKind) {
    Session::with_active(|session| session.count_dropped(source, 1));
}

/// Writes a marker of the calling thread. Past 8 KiB, the `text` is cut short.
pub fn mark(kind: MarkerKind, time: Duration, value: u64, text: &[u8]) {
    write_marker(kind, time, value, text, MAX_YIELDS);
}

/// As [`mark`], for a signal handler.
pub(crate) fn mark_without_waiting(kind: MarkerKind, time: Duration, value: u64) {
    write_marker(kind, time, value, &[], 0);
}

#[inline(always)]
fn write_marker(kind: MarkerKind, time: Duration, value: u64, text: &[u8], yields: u32) {
    Session::with_active(|session| {
        let thread = session.threads.key(Tid::current());
        let is_written = claim(session, thread.tid, yields).is_some_and(|(shard, mut scratch)| {
            let mut words = RecordBuilder::new(&mut scratch.class);
            words.bytes(text.get(..MAX_CLASS_NAME_BYTES).unwrap_or(text));
            let is_written = MarkerHeader { kind, time, thread, value }.write(&shard.ring, words.finish());
            if shard.ring.is_above_watermark() {
                session.wake_collector();
            }
            is_written
        });
        if !is_written {
            session.dropped_markers.fetch_add(1, Ordering::Relaxed);
        }
    });
}

fn claim(session: &Session, tid: Tid, yields: u32) -> Option<(&Shard, TryLockGuard<'_, Scratch>)> {
    session.claim(tid).or_else(|| {
        (0..yields).find_map(|_| {
            // SAFETY: the call has no arguments.
            _ = unsafe { crate::syscall::syscall(libc::SYS_sched_yield, []) };
            session.claim(tid)
        })
    })
}

/// A hook runs on any thread. One that blocks faults would be killed by a bad read, so its reads are checked first.
fn memory_for_hook(is_java_thread: bool) -> GuardedMemory {
    // SAFETY: the fault handlers are installed before any session starts.
    unsafe {
        match disposition::blocks_any(FAULT_SIGNALS) {
            true => GuardedMemory::checked(),
            false if is_java_thread => GuardedMemory::on_java_thread(),
            false => GuardedMemory::new(),
        }
    }
}

fn write(
    session: &Session,
    &SampleRequest { payload, time, weight, class, agent_frames }: &SampleRequest,
    source: StackSource,
) -> Option<()> {
    let thread = session.threads.key(Tid::current());
    last_sample::note(thread.tid, time);
    let (shard, mut scratch) = claim(session, thread.tid, MAX_YIELDS)?;
    let Scratch { class: name, walk, root, .. } = &mut *scratch;
    let mut name = RecordBuilder::new(name);
    name.bytes(class.get(..MAX_CLASS_NAME_BYTES).unwrap_or(class))?;
    let walk_context = session.walk_context(shard, session.threads.java_id(thread.tid));
    // SAFETY: the fault handlers are installed before any session starts, and Java threads never block faults.
    let memory = unsafe { GuardedMemory::on_java_thread() };
    let walked = match source {
        StackSource::Frames(frames) => {
            walk.walk_in(&memory, &walk_context, None, None, WalkStart::LastJavaFrame, |all| {
                all.extend(frames)
            })
        }
        StackSource::Java => walk.walk_own(&memory, &walk_context, WalkStart::LastJavaFrame),
        StackSource::Hook(function, &at) => walk.walk_own(
            &memory_for_hook(walk_context.java_id != 0),
            &walk_context,
            WalkStart::Hook(function, at),
        ),
    };
    // The runtime stub through which compiled code called the JVM adds nothing to the sample's kind, so it is skipped.
    let is_stub = |frame: &&PackedFrame| matches!(RawFrame::unpack(**frame), RawFrame::Generated(_));
    let skipped = walked.frames.iter().take_while(is_stub).count() + agent_frames;
    let user = walked.frames.get(skipped..).filter(|rest| !rest.is_empty()).unwrap_or(walked.frames);
    let body = SampleBody {
        class: name.finish(),
        mounted: walked.mounted,
        labels: walked.labels,
        kernel: &[],
        user,
        root: session.scheduling.root_frames(thread.tid, false, root),
        site: None,
    };
    let is_written = !walked.is_ring_full
        && SampleHeader { time, thread, weight, count: 1, payload }.write(&shard.ring, body);
    if walked.needs_collector || shard.ring.is_above_watermark() {
        session.wake_collector();
    }
    is_written.then_some(())
}
