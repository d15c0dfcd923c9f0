//! Walks Java frames from a known frame. Each frame leads exactly to its caller, and is validated on the way.

use super::native::{Cursor, NativeWalkEnd};
use super::settings::NativeFrames;
use super::sites::{Compilation, SiteKey};
use super::state::Walk;
use crate::arch::frames::{self, BYTECODE_POINTER, LINKAGE, METHOD, SENDER_SP};
use crate::arch::{Call, Registers, code};
use crate::hotspot::Layout;
use crate::hotspot::code::{Blob, Site};
use crate::jvm::JavaThread;
use crate::memory::Memory;
use crate::record::{CodeKind, RawFrame, RawSite};

/// Stale data on a stack seldom forms a chain of this many frames. If a walk fails after that, no other guess is tried.
const FRAMES_TO_COMMIT: u32 = 6;
/// The maximum nesting of guesses and of continuations, which bounds the handler's own stack use.
const MAX_NESTING: u8 = 5;

/// A walk of a Java thread's frames. Its methods return `Some` if they reached the end of the stack or the depth limit.
pub(super) struct JavaWalk<'w, 'a, 'f, M> {
    pub walk: &'w mut Walk<'a, 'f, M>,
    pub memory: &'a M,
    pub layout: &'a Layout,
    pub thread: JavaThread,
    pub stack_base: u64,
    /// The index of the first frame in generated code.
    pub first_frame: usize,
    pub is_committed: bool,
    pub nesting: u8,
    /// Below this stack address a guess may have led into stale frames, so each call site is verified.
    pub verify_below: u64,
}

/// Whether a call instruction supports the guess that it called a given blob.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Evidence {
    For,
    Neither,
    Against,
}

pub(super) enum Step {
    To(Registers),
    End,
}

impl<M: Memory> JavaWalk<'_, '_, '_, M> {
    /// Runs `attempt`, and removes the frames that it pushed if it fails before the walk is committed to it.
    pub fn attempt(&mut self, attempt: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        (!self.is_committed && self.nesting < MAX_NESTING).then_some(())?;
        let len = self.walk.frames.len();
        self.nesting += 1;
        let outcome = attempt(self);
        self.nesting -= 1;
        if outcome.is_none() && !self.is_committed {
            self.walk.truncate(len);
        }
        outcome
    }

    /// Walks from the frame whose return address is `at.pc` to the end of the stack.
    pub fn follow(&mut self, mut at: Registers) -> Option<()> {
        let (mut steps, mut callee) = (0, None);
        while !self.walk.frames.is_full() {
            if at.sp < self.verify_below || callee.is_some() {
                callee.is_none_or(|callee| self.evidence(at.pc, callee) != Evidence::Against).then_some(())?;
                let blob = (at.sp < self.verify_below).then(|| self.layout.code.blob_at(self.memory, at.pc));
                callee = blob.flatten().filter(|blob| blob.is_compiled_method);
            }
            match self.walk.take_step().and_then(|()| self.step(at)) {
                Some(Step::To(caller)) => at = caller,
                Some(Step::End) => break,
                None => {
                    self.is_committed |= steps >= FRAMES_TO_COMMIT;
                    return None;
                }
            }
            steps += 1;
        }
        Some(())
    }

    /// Whether the call that returns to `pc` led to `callee`.
    pub fn evidence(&self, pc: u64, callee: Blob) -> Evidence {
        let (memory, cache) = (self.memory, &self.layout.code);
        let Some(Call::To(target)) = code::call_before(memory, pc) else { return Evidence::Neither };
        let method_of = |blob: Blob| cache.method_of(memory, blob).filter(|_| blob.is_compiled_method);
        match cache.blob_at(memory, target).map(|target| (target, method_of(target))) {
            Some((target, _)) if target == callee => Evidence::For,
            Some((_, Some(method))) if Some(method) == method_of(callee) => Evidence::For,
            // Method handle intrinsics are native methods that forward a call, so they may have led to any callee.
            Some((_, Some(method))) if !self.layout.methods.is_native(memory, method) => Evidence::Against,
            _ => Evidence::Neither,
        }
    }

    fn step(&mut self, at: Registers) -> Option<Step> {
        if self.layout.interpreter.contains(&at.pc) {
            return self.interpreted(at, None).map(Step::To);
        }
        if at.pc == self.layout.call_stub_return {
            return self.called_from_native(at);
        }
        if self.walk.continuation.is_some() && self.returns_to_entry(at) {
            return Some(Step::End);
        }
        if let Some(size) = self.push_cached(SiteKey(at.pc & !(1 << 63))) {
            return frames::caller_at(self.memory, at.sp + size).filter(|_| size > 0).map(Step::To);
        }
        let blob = self.layout.code.blob_at(self.memory, at.pc)?;
        if self.is_thawing(blob) {
            return self.walk_below_thawed(at, false).map(|()| Step::End);
        }
        if !blob.is_compiled_method {
            self.walk.frames.push(RawFrame::Generated(at.pc - 1));
            if blob.frame_size == 0 {
                return self.upcall(blob, at);
            }
        } else if self.push_compiled(blob, at.pc, Site::Call).is_none() {
            self.push_compiled(
                blob,
                self.layout.code.deoptimized_pc(self.memory, blob, at.pc, at.sp)?,
                Site::Call,
            )?;
        }
        frames::caller_at(self.memory, at.sp + blob.frame_size).filter(|_| blob.frame_size > 0).map(Step::To)
    }

    /// Pushes an interpreter frame and returns its caller. For the top frame, `register` is the value of the bytecode
    /// pointer register, which may be in use for something else.
    pub fn interpreted(&mut self, at: Registers, register: Option<u64>) -> Option<Registers> {
        (at.sp..self.stack_base).contains(&at.fp).then_some(())?;
        self.push_interpreted(at.fp, register)?;
        Some(Registers {
            sp: self.memory.stack_slot(at.fp - SENDER_SP)?,
            ..frames::caller_at(self.memory, at.fp + LINKAGE)?
        })
    }

    pub fn push_interpreted(&mut self, fp: u64, register: Option<u64>) -> Option<()> {
        let (memory, methods) = (self.memory, &self.layout.methods);
        let address = memory.stack_slot(fp - METHOD)?;
        let method = methods.at(memory, address)?;
        let bytecodes = methods.bytecodes(memory, &method)?;
        let mut pointers = register
            .into_iter()
            .chain(BYTECODE_POINTER.iter().filter_map(|slot| memory.stack_slot(fp - slot)));
        let bci = match pointers.find(|pointer| bytecodes.contains(pointer)) {
            Some(pointer) => (pointer - bytecodes.start) as u16,
            None => methods.is_native(memory, address).then_some(0)?,
        };
        let method = self.walk.caches.definitions.of_method(memory, self.walk.ring, methods, &method)?;
        self.walk.note_site(self.walk.frames.len(), RawSite::Interpreted { method: address });
        self.walk.frames.push(RawFrame::Java { method, bci, code: CodeKind::Interpreter });
        Some(())
    }

    /// Pushes the cached frames for an address, and returns the size of their physical frame.
    #[inline]
    fn push_cached(&mut self, key: SiteKey) -> Option<u64> {
        let (start, (compilation, frames)) = (self.walk.frames.len(), self.walk.caches.sites.get(key)?);
        (self.layout.code.compile_id_of(self.memory, compilation.blob)? == compilation.id).then_some(())?;
        self.walk.frames.extend(frames);
        self.walk
            .note_site(start, RawSite::Compiled { compile_id: compilation.id, address: key.instruction() });
        Some(compilation.frame_size.into())
    }

    /// Pushes the method that `blob` was compiled from and those inlined at `pc`.
    pub fn push_compiled(&mut self, blob: Blob, pc: u64, site: Site) -> Option<()> {
        let key = SiteKey(pc | u64::from(site == Site::Instruction) << 63);
        if self.push_cached(key).is_some() {
            return Some(());
        }
        let (start, id) =
            (self.walk.frames.len(), self.layout.code.compile_id_of(self.memory, blob.address)?);
        self.decode(blob, pc, site)?;
        self.walk.note_site(start, RawSite::Compiled { compile_id: id, address: key.instruction() });
        if !self.walk.frames.is_full() {
            let compilation = Compilation { blob: blob.address, id, frame_size: blob.frame_size as u32 };
            self.walk.caches.sites.insert(key, compilation, self.walk.frames.since(start));
        }
        Some(())
    }

    #[inline(never)]
    fn decode(&mut self, blob: Blob, pc: u64, site: Site) -> Option<()> {
        let (memory, Layout { code, methods, .. }) = (self.memory, self.layout);
        let (own, tier) = (code.method_of(memory, blob)?, memory.u8(blob.address + code.tier)?);
        let is_wrapper = methods.is_native(memory, own);
        let is_described = !is_wrapper && code.is_past_prologue(memory, blob, pc) != Some(false);
        let scope = if is_described { code.scope_at(memory, blob, pc, site)? } else { 0 };
        let mut push = |method, bci, inlined| {
            self.walk.take_step()?;
            self.walk.push_method(methods, method, bci, CodeKind::Compiled { tier, inlined })
        };
        match scope {
            0 if is_wrapper || site == Site::Instruction => push(own, 0, false),
            0 => None,
            _ => code.for_each_scope(memory, blob, scope, push),
        }
    }

    /// Steps over the call stub's frame. Its `JavaCallWrapper` holds the last Java frame before the native code, if
    /// any.
    fn called_from_native(&mut self, at: Registers) -> Option<Step> {
        let threads = &self.layout.threads;
        let on_stack =
            |low: u64, address: u64| Some(address).filter(|address| (low..self.stack_base).contains(address));
        let wrapper =
            on_stack(at.fp, self.memory.word(on_stack(at.sp, at.fp)? + threads.call_wrapper as u64)?)?;
        let earlier = threads.last_java_frame(self.memory, wrapper + threads.call_wrapper_anchor);
        earlier.map_or(Some(0), |earlier| on_stack(wrapper, earlier.sp))?;
        if self.walk.settings.native == NativeFrames::Everywhere {
            self.walk.frames.push(RawFrame::Generated(at.pc - 1));
            self.walk.native(Cursor::returning_to(frames::caller_at(self.memory, at.fp + LINKAGE)?), true);
        }
        Some(earlier.map_or(Step::End, Step::To))
    }

    /// Steps over the frame of an upcall stub, through which foreign code calls Java.
    fn upcall(&mut self, blob: Blob, at: Registers) -> Option<Step> {
        self.layout.code.name_starts_with(self.memory, blob, b"upcall_stub").then_some(())?;
        let caller = Cursor::returning_to(frames::caller_at(self.memory, at.fp + LINKAGE)?);
        match self.walk.native(caller, self.walk.settings.native == NativeFrames::Everywhere) {
            NativeWalkEnd::Generated(cursor) => Some(Step::To(cursor.at)),
            NativeWalkEnd::End => Some(Step::End),
            NativeWalkEnd::Lost => None,
        }
    }
}
