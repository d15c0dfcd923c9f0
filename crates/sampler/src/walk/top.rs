//! Finds the caller of the top Java frame, which may be half built or belong to a stub that the JVM does not describe.
//!
//! The instructions at the interrupted address suggest where the return address is. Each such guess is verified by
//! walking from it to the end of the stack.

use super::java::{Evidence, JavaWalk};
use super::native::{Cursor, NativeWalkEnd};
use crate::arch::code::{self, Call, FrameState};
use crate::arch::frames::{self, LINKAGE, METHOD, MethodEntry, SENDER_SP};
use crate::arch::{Register, Registers, WORD};
use crate::hotspot::code::{Blob, Site};
use crate::memory::Memory;
use crate::record::{CodeKind, RawFrame};

/// The most words that stubs and GC barriers spill to the stack: all vector registers, and some more.
const MAX_SPILL_WORDS: u64 = 384;
/// All of the call stub's code lies within this many bytes of its return address.
const CALL_STUB_BYTES: u64 = 400;
/// The code with which an adapter patches its caller spans at most this many bytes on either side.
const PATCHING_CODE_BYTES: u64 = 144;
/// Call sites are verified for this many bytes of stack, which is a few frames, above the start of a guess.
const VERIFIED_STACK_BYTES: u64 = 512;
/// A return address whose call does not target the running code is accepted only within this many words of the top.
const NEAR_TOP_WORDS: u64 = 6;
const MAX_NMETHOD_STUB_BYTES: u64 = 24;

impl<M: Memory> JavaWalk<'_, '_, '_, M> {
    /// Walks from generated code that was interrupted, or that called native code without setting the frame anchor.
    pub fn start_at(&mut self, cursor: Cursor) -> Option<()> {
        self.walk_from_partial_frame(cursor, true)
    }

    /// Walks from a frame that may be incomplete. If `is_sure`, it also searches past words that compiled code has
    /// pushed on top of its frame.
    fn walk_from_partial_frame(&mut self, cursor: Cursor, is_sure: bool) -> Option<()> {
        let pc = cursor.at.pc;
        self.walk.take_step()?;
        if self.layout.interpreter.contains(&pc) {
            return match self.layout.method_entries.iter().find(|entry| entry.code.contains(&pc)) {
                Some(entry) => self.walk_from_method_entry(cursor, entry),
                None => self.walk_from_interpreter(cursor),
            };
        }
        if pc == self.layout.call_stub_return {
            return self.follow(cursor.at);
        }
        let blob = self.layout.code.blob_at(self.memory, pc)?;
        if self.is_thawing(blob) {
            let is_running = cursor.saved.is_some() || !self.is_return_barrier(pc);
            self.walk_below_thawed(cursor.at, is_running)
        } else if blob.is_compiled_method {
            self.compiled(cursor, blob, is_sure)
        } else {
            self.stub(cursor, blob)
        }
    }

    fn register(&self, cursor: Cursor, register: Register) -> Option<u64> {
        cursor.saved?.get(self.memory, register)
    }

    /// Turns on the verification of call sites near `sp`, where a guess starts.
    fn verify_calls_near(&mut self, sp: u64) {
        self.verify_below = sp + VERIFIED_STACK_BYTES;
    }

    fn try_caller(&mut self, caller: Option<Registers>) -> Option<()> {
        let caller = caller.filter(|caller| self.walk.code_cache.contains(&caller.pc))?;
        self.attempt(|this| this.follow(caller))
    }

    fn compiled(&mut self, cursor: Cursor, blob: Blob, is_sure: bool) -> Option<()> {
        let (memory, at) = (self.memory, cursor.at);
        if cursor.saved.is_none() && self.try_caller(Some(at)).is_some() {
            return Some(());
        }
        let is_return = cursor.saved.is_some() || code::call_before(memory, at.pc).is_some();
        (is_return && !self.is_committed).then_some(())?;
        if self.is_entry_of_virtual_thread(at.sp) {
            return Some(());
        }
        let state = if cursor.saved.is_some() {
            code::compiled_frame_state(memory, at)
        } else {
            FrameState::Complete
        };
        let expected = frames::caller(memory, at, state, blob.frame_size);
        if state == FrameState::ReturnAddress
            && expected.is_some_and(|caller| self.is_nmethod_stub(at.pc, caller, blob))
        {
            return self.follow(expected?);
        }
        self.push_compiled(blob, cursor.address(), Site::Instruction)?;
        let is_likely = expected.is_some_and(|caller| self.evidence(caller.pc, blob) != Evidence::Against);
        if state != FrameState::Complete {
            self.verify_calls_near(expected.map_or(0, |caller| caller.sp));
        }
        if self.try_caller(expected.filter(|_| is_likely)).is_some() {
            return Some(());
        }
        for pushed in 0..if is_sure { MAX_SPILL_WORDS } else { 0 } {
            let caller = frames::caller_at(memory, at.sp + pushed * WORD + blob.frame_size)?;
            let is_likely = self.walk.code_cache.contains(&caller.pc)
                && self.evidence(caller.pc, blob) != Evidence::Against;
            self.verify_calls_near(caller.sp);
            if self.try_caller(Some(caller).filter(|_| is_likely)).is_some() {
                return Some(());
            }
        }
        None
    }

    /// Whether `pc` is in a stub at the end of a compiled method, which has no frame of its own: the stub for a call to
    /// the interpreter, or the deoptimisation handler.
    fn is_nmethod_stub(&self, pc: u64, caller: Registers, blob: Blob) -> bool {
        let (memory, cache) = (self.memory, &self.layout.code);
        let is_called = |start: u64| pc - start < MAX_NMETHOD_STUB_BYTES && caller.pc < start;
        cache.blob_at(memory, caller.pc) == Some(blob)
            && (matches!(code::call_before(memory, caller.pc), Some(Call::To(start)) if is_called(start))
                || pc - caller.pc < MAX_NMETHOD_STUB_BYTES
                    && cache.deoptimized_pc(memory, blob, caller.pc, caller.sp).is_some())
    }

    /// The caller of an adapter that is patching its call site. The stack between the two holds stale frames.
    fn caller_being_patched(&self, cursor: Cursor) -> Option<Registers> {
        let (memory, at) = (self.memory, cursor.at);
        if cursor.saved.is_none() {
            return frames::caller_being_patched(memory, at.sp + code::saved_fpu_state(memory, at.pc)?);
        }
        let sp = self
            .register(cursor, frames::SENDER_SP_REGISTER)
            .filter(|sp| sp - at.sp < MAX_SPILL_WORDS * WORD)?;
        let caller = frames::caller(memory, Registers { sp, ..at }, FrameState::ReturnAddress, 0)?;
        let mut around = at.pc - PATCHING_CODE_BYTES..at.pc + PATCHING_CODE_BYTES;
        (self.walk.code_cache.contains(&caller.pc)
            && around.any(|pc| code::saved_fpu_state(memory, pc).is_some()))
        .then_some(caller)
    }

    fn stub(&mut self, cursor: Cursor, blob: Blob) -> Option<()> {
        let (memory, at) = (self.memory, cursor.at);
        self.push_receiver(cursor, blob);
        self.walk.frames.push(RawFrame::Generated(cursor.address()));
        let frame_state = cursor.saved.and_then(|_| code::frame_state(memory, at.pc));
        let is_whole =
            blob.frame_size > 0 && self.layout.code.is_past_prologue(memory, blob, at.pc) == Some(true);
        let described = frame_state.or(is_whole.then_some(FrameState::Complete));
        let described = described.and_then(|state| frames::caller(memory, at, state, blob.frame_size));
        let linked = frames::caller_by_fp(memory, at, MAX_SPILL_WORDS * WORD);

        if at.pc.abs_diff(self.layout.call_stub_return) < CALL_STUB_BYTES || self.is_upcall(blob) {
            let caller = described.or(linked).filter(|caller| self.walk.returns_to_native(caller.pc));
            if let Some(caller) = caller {
                return match self.walk.native(Cursor::returning_to(caller), self.walk.shows_native()) {
                    NativeWalkEnd::Generated(cursor) => self.start_at(cursor),
                    NativeWalkEnd::End => Some(()),
                    NativeWalkEnd::Lost => None,
                };
            }
        }
        // A stub that saves registers pushes the frame pointer first and pops it last.
        let within_frame = linked.filter(|caller| caller.sp - at.sp <= blob.frame_size);
        for caller in [described.filter(|_| is_whole), self.caller_being_patched(cursor), within_frame] {
            if self.try_caller(caller).is_some() {
                return Some(());
            }
        }
        let on_top = frames::caller(memory, at, FrameState::ReturnAddress, 0);
        // The nmethod entry barrier pushes a word before it saves the frame pointer.
        let past_word = linked
            .and_then(|link| Some(Registers { fp: link.fp, ..frames::caller_at(memory, link.sp + WORD)? }));
        for caller in [described, linked, past_word, on_top].into_iter().flatten() {
            let is_caller =
                self.walk.code_cache.contains(&caller.pc) && self.evidence(caller.pc, blob) == Evidence::For;
            if is_caller
                && self
                    .attempt(|this| this.walk_from_partial_frame(Cursor::returning_to(caller), true))
                    .is_some()
            {
                return Some(());
            }
        }
        if blob.frame_size > 0
            && frame_state.is_none()
            && linked.is_some_and(|caller| caller.sp - at.sp <= blob.frame_size)
        {
            // The stub's return address is not valid at this point, and its frame is full of stale data.
            return None;
        }
        self.frameless(cursor, frames::SENDER_SP_REGISTER).or_else(|| self.search(at, Some(blob)))
    }

    fn is_upcall(&self, blob: Blob) -> bool {
        self.layout.code.name_starts_with(self.memory, blob, b"upcall_stub")
    }

    fn push_receiver(&mut self, cursor: Cursor, blob: Blob) -> Option<()> {
        let (memory, layout) = (self.memory, self.layout);
        (self.walk.settings.features.receivers && layout.code.name_starts_with(memory, blob, b"vtable"))
            .then_some(())?;
        let class =
            layout.heap.as_ref()?.class_of(memory, self.register(cursor, frames::RECEIVER_REGISTER)?)?;
        let key = self.walk.caches.definitions.of_class(memory, self.walk.ring, &layout.methods, class)?;
        self.walk.frames.push(RawFrame::Class(key));
        Some(())
    }

    /// Walks from code that has no frame. Its return address is on top of the stack or in a register. While it moves
    /// arguments, the caller's stack pointer is in `sender_sp`.
    fn frameless(&mut self, cursor: Cursor, sender_sp: Register) -> Option<()> {
        let at = cursor.at;
        self.verify_calls_near(at.sp);
        let moved = self.register(cursor, sender_sp).filter(|sp| (at.sp..self.stack_base).contains(sp));
        let held =
            frames::RETURN_REGISTERS.map(|register| self.register(cursor, register).map(|pc| (pc, at.sp)));
        let on_top = self.memory.word(at.sp).map(|pc| (pc, at.sp + WORD));
        on_top.into_iter().chain(held.into_iter().flatten()).find_map(|(pc, sp)| {
            moved
                .into_iter()
                .chain([sp])
                .find_map(|sp| self.try_caller(Some(Registers { pc, sp, fp: at.fp })))
        })
    }

    /// Scans the stack for the nearest plausible return address from which the walk succeeds.
    fn search(&mut self, at: Registers, callee: Option<Blob>) -> Option<()> {
        for sp in (1..=MAX_SPILL_WORDS).map(|slot| at.sp + slot * WORD) {
            let linked = frames::caller_at(self.memory, sp)?;
            if !self.walk.code_cache.contains(&linked.pc) {
                continue;
            }
            let evidence = callee.map_or(Evidence::Neither, |callee| self.evidence(linked.pc, callee));
            // Exception stubs run on top of a call that had another target.
            if evidence != Evidence::For && sp - at.sp > NEAR_TOP_WORDS * WORD {
                continue;
            }
            self.verify_calls_near(sp);
            // The code has left the frame pointer alone, or has saved it next to the return address.
            for caller in [Registers { fp: at.fp, ..linked }, linked] {
                let is_sure = evidence == Evidence::For;
                if self
                    .attempt(|this| this.walk_from_partial_frame(Cursor::returning_to(caller), is_sure))
                    .is_some()
                {
                    return Some(());
                }
            }
        }
        None
    }

    /// Walks from one of the interpreter's method entry points.
    fn walk_from_method_entry(&mut self, cursor: Cursor, entry: &MethodEntry) -> Option<()> {
        let (memory, at) = (self.memory, cursor.at);
        let state = entry.frame_state(at.pc);
        let has = |slot: u64| state == FrameState::Complete && at.fp - slot >= at.sp;
        if state == FrameState::Complete
            && (cursor.saved.is_none() || code::interpreter_exit(memory, at.pc).is_some())
        {
            return self.walk_from_interpreter(cursor);
        }
        let method = if has(METHOD) {
            memory.word(at.fp - METHOD)
        } else {
            self.register(cursor, frames::METHOD_REGISTER)
        };
        // Intrinsics use the register for other things.
        method
            .and_then(|method| self.walk.push_method(&self.layout.methods, method, 0, CodeKind::Interpreter));
        let sp = if has(SENDER_SP) {
            memory.word(at.fp - SENDER_SP)
        } else {
            self.register(cursor, frames::SENDER_SP_REGISTER)
        };
        let caller = match state {
            FrameState::ReturnAddress => {
                return self.frameless(cursor, frames::SENDER_SP_REGISTER).or_else(|| self.search(at, None));
            }
            FrameState::Complete => frames::caller_at(memory, at.fp + LINKAGE),
            _ => frames::caller(memory, at, state, 0),
        };
        self.follow(Registers { sp: sp?, ..caller? })
    }

    fn walk_from_interpreter(&mut self, cursor: Cursor) -> Option<()> {
        let (memory, at) = (self.memory, cursor.at);
        // After `leave`, the frame pointer may belong to an older interpreter frame, with compiled frames in between.
        if let Some(exit) = code::interpreter_exit(memory, at.pc) {
            let pc =
                exit.return_address.map_or(memory.word(at.sp), |register| self.register(cursor, register));
            let caller =
                pc.zip(self.register(cursor, exit.sender_sp)).map(|(pc, sp)| Registers { pc, sp, fp: at.fp });
            return self
                .try_caller(caller)
                .or_else(|| self.frameless(cursor, exit.sender_sp))
                .or_else(|| self.search(at, None));
        }
        let caller = self.interpreted(at, self.register(cursor, frames::BYTECODE_REGISTER))?;
        self.follow(caller)
    }
}
