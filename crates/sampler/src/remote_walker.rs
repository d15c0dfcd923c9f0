//! Walks the stack of a thread that is not running, from one of the agent's threads. The caller must check afterwards
//! that the target did not run during the walk.

use core::sync::atomic::Ordering;

use crate::jvm::{JavaThread, Jvm};
use crate::memory::GuardedMemory;
use crate::record::{PackedFrame, RawFrame, SampleBody, SampleHeader};
use crate::session::{Scratch, Session, Shard};
use crate::threads::{ThreadSlot, Tid};
use crate::try_lock::TryLockGuard;
use crate::walk::WalkStart;

/// Walks the stacks of other threads, and writes their samples to a shard that it has locked.
pub struct RemoteWalker<'a> {
    session: &'a Session,
    shard: &'a Shard,
    scratch: TryLockGuard<'a, Scratch>,
    memory: GuardedMemory,
}

impl<'a> RemoteWalker<'a> {
    pub fn claim(session: &'a Session, memory: GuardedMemory) -> Option<Self> {
        let mut shards = session.remote_walkers.iter().flatten();
        shards.find_map(|shard| Some(Self { session, shard, scratch: shard.scratch.try_lock()?, memory }))
    }

    /// Locks one of the signal handlers' shards. The walker must be dropped soon, so that handlers can use it again.
    pub fn borrow_from_handlers(session: &'a Session, memory: GuardedMemory) -> Option<Self> {
        session.claim(Tid::current()).map(|(shard, scratch)| Self { session, shard, scratch, memory })
    }

    /// The frames of an earlier walk can be written again until this number changes.
    pub fn definition_epoch(&self) -> u64 {
        self.session.definition_epoch.load(Ordering::Relaxed)
    }

    /// Returns `None` if the ring had no room for the method definitions.
    fn walk(&mut self, thread: Option<JavaThread>, java_id: u64, start: WalkStart) -> Option<SampleBody<'_>> {
        let walk_context = self.session.walk_context(self.shard, java_id);
        let walked =
            self.scratch.walk.walk_in(&self.memory, &walk_context, Jvm::published(), thread, start, |_| ());
        if walked.needs_collector || walked.is_ring_full {
            self.session.wake_collector();
        }
        (!walked.is_ring_full).then_some(SampleBody {
            mounted: walked.mounted,
            labels: walked.labels,
            user: walked.frames,
            ..SampleBody::default()
        })
    }

    /// Walks a thread that is blocked in a system call.
    pub fn walk_blocked(&mut self, slot: &ThreadSlot, pc: u64, sp: u64) -> Option<SampleBody<'_>> {
        let thread = Some(slot.java_thread.load(Ordering::Relaxed)).filter(|&address| address != 0);
        self.walk(thread.map(JavaThread), slot.java_id.load(Ordering::Relaxed), WalkStart::Blocked { pc, sp })
    }

    /// Walks the Java frames of a thread that stays out of Java code meanwhile. The stub through which it has left is
    /// omitted, as in the samples that a thread takes of itself.
    pub fn walk_java(&mut self, slot: &ThreadSlot) -> Option<SampleBody<'_>> {
        let thread = Some(slot.java_thread.load(Ordering::Relaxed)).filter(|&address| address != 0);
        let body = self.walk(
            thread.map(JavaThread),
            slot.java_id.load(Ordering::Relaxed),
            WalkStart::LastJavaFrame,
        )?;
        let is_stub = |frame: &&PackedFrame| matches!(RawFrame::unpack(**frame), RawFrame::Generated(_));
        Some(SampleBody { user: body.user.get(body.user.iter().take_while(is_stub).count()..)?, ..body })
    }

    /// Walks the stack chunks of an unmounted virtual thread, given youngest first. The calling thread must be attached
    /// to the JVM.
    pub fn walk_frozen(&mut self, java_id: u64, chunks: &[u64]) -> Option<SampleBody<'_>> {
        self.walk(Jvm::published()?.current_thread(&self.memory), java_id, WalkStart::Frozen(chunks))
    }

    /// Writes a sample, and returns whether the ring had room.
    pub fn write(&self, header: &SampleHeader, body: SampleBody) -> bool {
        let mut buffer = Default::default();
        let root = self.session.scheduling.root_frames(header.thread.tid, false, &mut buffer);
        let is_written = header.write(&self.shard.ring, SampleBody { root, ..body });
        if !is_written || self.shard.ring.is_above_watermark() {
            self.session.wake_collector();
        }
        is_written
    }
}
