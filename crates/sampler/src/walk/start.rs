//! The order of a walk: native frames first, then Java frames from the most reliable starting point.

use super::frames::FrameBuffer;
use super::java::JavaWalk;
use super::native::{Cursor, NativeWalkEnd};
use super::settings::NativeFrames;
use super::state::Walk;
use super::top::MAX_SCANNED_SLOTS;
use crate::arch::{HAS_LINK_REGISTER, Registers, frames};
use crate::hotspot::Layout;
use crate::hotspot::code::{Blob, Site};
use crate::jvm::JavaThread;
use crate::memory::Memory;
use crate::record::{CodeKind, Gap, HookedFunction, RawFrame};

/// The stubs that native code calls have small frames.
const MAX_STUB_FRAME_BYTES: u64 = 1024;
/// No native frame fits between the last Java frame and a stack pointer this close to it.
const NEAR_ANCHOR_BYTES: u64 = 32;

/// Where a walk begins.
#[derive(Clone, Copy)]
pub(crate) enum WalkStart<'a> {
    Signal(Cursor),
    /// Another thread, which is blocked in a system call at this address and stack pointer.
    Blocked {
        pc: u64,
        sp: u64,
    },
    /// The frame of a hook, which the calling thread is in.
    Hook(HookedFunction, Registers),
    LastJavaFrame,
    /// The stack chunks of an unmounted virtual thread, youngest first.
    Frozen(&'a [u64]),
}

impl<'a, M: Memory> Walk<'a, '_, M> {
    /// Walks native and Java frames. `call_asgct` pushes the frames from `AsyncGetCallTrace`.
    pub(super) fn walk_stack(
        &mut self,
        layout: Option<&'a Layout>,
        thread: Option<JavaThread>,
        start: WalkStart,
        call_asgct: impl FnOnce(&mut FrameBuffer),
    ) {
        let (memory, java) = (self.memory, layout.zip(thread));
        let is_in_java = java.is_some_and(|(layout, thread)| layout.threads.is_in_java(memory, thread));
        let is_signal = matches!(start, WalkStart::Signal(_));
        let own = java.filter(|_| self.settings.uses_vm_structs || !is_signal);
        let reached = match start {
            WalkStart::Signal(top) => self.interrupted(layout, thread, top, is_in_java, own.is_some()),
            WalkStart::Blocked { pc, sp } => self.native(
                Cursor::returning_to(Registers { pc, sp, fp: Registers::UNKNOWN_FP }),
                self.shows_native(),
            ),
            WalkStart::Hook(function, at) => self.native_from_hook(function, at),
            WalkStart::LastJavaFrame | WalkStart::Frozen(_) => NativeWalkEnd::End,
        };
        let Some((layout, thread)) = own else {
            if let NativeWalkEnd::Generated(cursor @ Cursor { saved: Some(_), .. }) = reached {
                self.frames.push(RawFrame::Generated(cursor.address()));
            }
            return call_asgct(self.frames);
        };

        self.continuation = layout.continuations.as_ref().and_then(|all| all.innermost(memory, thread));
        let (stack_base, first_frame) =
            (memory.word(thread.0 + layout.threads.stack_base).unwrap_or(0), self.frames.len());
        let mut java = JavaWalk {
            walk: self,
            memory,
            layout,
            thread,
            stack_base,
            first_frame,
            is_committed: false,
            nesting: 0,
            slots_left: MAX_SCANNED_SLOTS,
            verify_below: 0,
        };
        let outcome = match start {
            WalkStart::Frozen(chunks) => java.unmounted(chunks),
            _ => java.walk_java_frames(reached, is_in_java),
        };
        if (outcome.is_none() || java.walk.frames.is_full()) && java.walk.continuation.is_some() {
            java.describe_mounted(None);
        }
        if outcome.is_none() {
            self.frames.push(RawFrame::Gap(Gap::UnknownJava));
        }
        if self.settings.features.cross_check && is_signal {
            self.frames.push(RawFrame::CrossCheckSeparator);
            call_asgct(self.frames);
        }
    }

    /// Pushes the native frames of the interrupted code, and the frames that optional features add.
    fn interrupted(
        &mut self,
        layout: Option<&Layout>,
        thread: Option<JavaThread>,
        top: Cursor,
        is_in_java: bool,
        is_followed: bool,
    ) -> NativeWalkEnd {
        let (memory, features, java) = (self.memory, self.settings.features, layout.zip(thread));
        if features.addresses {
            self.frames.push(RawFrame::Address(top.at.pc));
        }
        self.compilation = java.filter(|_| features.compilations).and_then(|(layout, thread)| {
            let (place, method) = layout.threads.compilation(memory, thread, top.at.sp)?;
            Some((place, self.method_frame(&layout.methods, method, 0, CodeKind::None)?))
        });
        // A native method's wrapper runs a few instructions outside the Java state, and its frame holds stale data.
        let is_anchored = java.is_some_and(|(Layout { threads, .. }, thread)| {
            threads
                .last_java_frame(memory, thread.0 + threads.anchor)
                .is_some_and(|last| last.sp - top.at.sp < NEAR_ANCHOR_BYTES)
        });
        let may_be_native = layout.is_some() && !is_in_java && !is_anchored;
        let top = may_be_native.then(|| self.past_stub_of_native_code(top)).flatten().unwrap_or(top);
        let reached = if self.shows_native() || is_followed {
            self.native(top, self.shows_native())
        } else {
            NativeWalkEnd::End
        };
        self.push_compiled_method(0..u64::MAX);
        reached
    }

    /// Steps over a stub that the JVM's native code has called, for example to flush the instruction cache.
    fn past_stub_of_native_code(&mut self, Cursor { at, saved }: Cursor) -> Option<Cursor> {
        (self.code_cache.contains(&at.pc) && self.settings.native != NativeFrames::ByFramePointer)
            .then_some(())?;
        // The link register keeps the return address after the stub has built a frame, so the stub may have one.
        let guess = HAS_LINK_REGISTER.then(|| frames::caller_of_stub(self.memory, at, saved, 0)).flatten();
        let certain = guess.filter(|guess| guess.is_certain).map(|guess| guess.caller);
        let as_leaf = frames::caller_of_leaf(self.memory, at, saved);
        let mut callers = [certain, as_leaf, frames::caller_by_fp(self.memory, at, MAX_STUB_FRAME_BYTES)]
            .into_iter()
            .flatten();
        let caller = callers.find(|caller| self.returns_to_native(caller.pc))?;
        self.frames.push(RawFrame::Generated(at.pc));
        Some(Cursor::returning_to(caller))
    }
}

impl<M: Memory> JavaWalk<'_, '_, '_, M> {
    fn is_frameless_stub(&self, pc: u64) -> bool {
        let is_it = |blob: Blob| blob.frame_size == 0 && !blob.is_compiled_method && !self.is_thawing(blob);
        !self.layout.interpreter.contains(&pc) && self.layout.code.blob_at(self.memory, pc).is_some_and(is_it)
    }

    fn walk_java_frames(&mut self, reached: NativeWalkEnd, is_in_java: bool) -> Option<()> {
        let (memory, threads) = (self.memory, &self.layout.threads);
        if self.walk.frames.is_full() {
            return Some(());
        }
        if let Some((pc, caller)) = threads.being_deoptimized(memory, self.thread) {
            self.push_compiled(self.layout.code.blob_at(memory, pc)?, pc, Site::Call)?;
            return self.follow(caller);
        }
        let last_java_frame = threads.last_java_frame(memory, self.thread.0 + threads.anchor);
        match (reached, last_java_frame) {
            // The JVM's native code has called a stub. Only stale data lies between that stub and the anchor.
            (NativeWalkEnd::Generated(cursor), Some(last_java_frame))
                if !is_in_java && self.is_frameless_stub(cursor.at.pc) =>
            {
                self.walk.frames.push(RawFrame::Generated(cursor.address()));
                self.follow(last_java_frame)
            }
            // The anchor is set a few instructions before the call that makes it valid, so the registers are tried
            // first.
            (NativeWalkEnd::Generated(cursor @ Cursor { saved: Some(_), .. }), Some(last_java_frame)) => self
                .attempt(|this| this.start_at(cursor))
                .or_else(|| self.attempt(|this| this.follow(last_java_frame))),
            (NativeWalkEnd::Generated(cursor), Some(last_java_frame)) => self
                .attempt(|this| this.follow(last_java_frame))
                .or_else(|| self.attempt(|this| this.start_at(cursor))),
            (NativeWalkEnd::Generated(cursor), None) => self.start_at(cursor),
            (_, Some(last_java_frame)) => self.follow(last_java_frame),
            (NativeWalkEnd::Lost, None) if is_in_java => None,
            (_, None) => Some(()),
        }
    }
}
