//! Synchronous samples, which a Java thread takes of itself in a JVM callback, without a signal.

use core::time::Duration;

use crate::memory::GuardedMemory;
use crate::payload::{Payload, SampleKind};
use crate::record::{PackedFrame, RawFrame, RecordBuilder, SampleBody, SampleHeader};
use crate::session::{MAX_CLASS_NAME_BYTES, Scratch, Session};
use crate::threads::Tid;
use crate::walk::WalkStart;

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

/// Records a sample of the calling thread, and returns whether it was written. During a session, a sample that was not
/// written is counted as dropped. The stack is walked here, unless the caller has its `frames`, leaf first.
pub fn record(request: &SampleRequest, frames: Option<&[PackedFrame]>) -> bool {
    let outcome = Session::with_active(|session| {
        let is_written = write(session, request, frames).is_some();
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

fn write(
    session: &Session,
    &SampleRequest { payload, time, weight, class, agent_frames }: &SampleRequest,
    frames: Option<&[PackedFrame]>,
) -> Option<()> {
    let thread = session.threads.key(Tid::current());
    let (shard, mut scratch) = session.claim(thread.tid).or_else(|| {
        (0..MAX_YIELDS).find_map(|_| {
            // SAFETY: the call has no arguments.
            unsafe { libc::sched_yield() };
            session.claim(thread.tid)
        })
    })?;
    let Scratch { class: name, walk, .. } = &mut *scratch;
    let mut name = RecordBuilder::new(name);
    name.bytes(class.get(..MAX_CLASS_NAME_BYTES).unwrap_or(class))?;
    let walk_context = session.walk_context(shard, session.threads.java_id(thread.tid));
    // SAFETY: the fault handlers are installed before any session starts, and Java threads never block faults.
    let memory = unsafe { GuardedMemory::on_java_thread() };
    let walked = match frames {
        Some(frames) => walk
            .walk_in(&memory, &walk_context, None, None, WalkStart::LastJavaFrame, |all| all.extend(frames)),
        None => walk.walk_java(&memory, &walk_context),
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
    };
    let is_written = !walked.is_ring_full
        && SampleHeader { time, thread, weight, count: 1, payload }.write(&shard.ring, body);
    if shard.ring.is_above_watermark() {
        session.wake_collector();
    }
    is_written.then_some(())
}
