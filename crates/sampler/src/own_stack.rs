//! Samples that a Java thread takes of itself, in a call from the JVM. No signal is involved.

use core::time::Duration;

use crate::memory::Guarded;
use crate::payload::{Payload, SampleKind};
use crate::record::{Body, Packed, RawFrame, RecordBuilder, SampleHeader};
use crate::session::{LONGEST_CLASS_NAME, Scratch, Session};
use crate::threads::Tid;

/// A holder of a shard may have been preempted. Unlike a handler, we can give it the processor.
const MAX_YIELDS: u32 = 3;

pub struct Request<'a> {
    pub payload: Payload,
    pub time: Duration,
    pub weight: u64,
    /// The name of the class that the occasion is about.
    pub class: &'a [u8],
    /// How many Java frames on top of the stack are ours.
    pub own_frames: usize,
}

/// Says whether the sample is in a ring. If a run is on and it is not, it has been counted as dropped.
pub fn record(request: &Request) -> bool {
    let outcome = Session::with_active(|session| {
        let is_written = write(session, request).is_some();
        if !is_written {
            session.count_dropped(request.payload.kind(), 1);
        }
        is_written
    });
    outcome.unwrap_or(false)
}

/// Counts a sample that cannot be taken.
pub fn count_dropped(source: SampleKind) {
    Session::with_active(|session| session.count_dropped(source, 1));
}

fn write(session: &Session, &Request { payload, time, weight, class, own_frames }: &Request) -> Option<()> {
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
    name.bytes(class.get(..LONGEST_CLASS_NAME).unwrap_or(class))?;
    let walk_context = session.walk_context(shard, session.threads.java_id(thread.tid));
    // SAFETY: the fault handlers are installed before any session starts, and Java threads never block faults.
    let walked = walk.walk_java(&unsafe { Guarded::on_java_thread() }, &walk_context);
    // The stub through which compiled code has called the JVM says nothing that the occasion does not.
    let is_stub = |frame: &&Packed| matches!(RawFrame::unpack(**frame), RawFrame::Generated(_));
    let skipped = walked.frames.iter().take_while(is_stub).count() + own_frames;
    let user = walked.frames.get(skipped..).filter(|rest| !rest.is_empty()).unwrap_or(walked.frames);
    let body =
        Body { class: name.finish(), mounted: walked.mounted, labels: walked.labels, kernel: &[], user };
    let is_written = !walked.is_starved
        && SampleHeader { time, thread, weight, count: 1, payload }.write(&shard.ring, body);
    if shard.ring.is_filling() {
        session.wake_collector();
    }
    is_written.then_some(())
}
