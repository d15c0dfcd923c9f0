//! Unwinds native frames until it reaches code that the JVM generated.

use super::settings::NativeFrames;
use super::state::Walk;
use crate::arch::frames::LINKAGE;
use crate::arch::{Call, HAS_LINK_REGISTER, Registers, SavedRegisters, code, frames};
use crate::memory::Memory;
use crate::record::{Gap, HookedFunction, RawFrame};
use crate::unwind::{self, rule::Rule};

/// A frame pointer further than this above the stack pointer is taken to be some other value.
const MAX_FRAME_BYTES: u64 = 1 << 20;
/// How many bytes are searched for a saved frame pointer. The JDK's libraries keep 64 KiB buffers on the stack.
const MAX_SCAN_BYTES: u64 = 72 << 10;
/// With stack probes, a prologue allocates this many bytes at a time.
const STACK_PROBE_BYTES: u64 = 4096;
const TYPICAL_FRAME_BYTES: u64 = 512;
/// Above its local variables, a frame has saved registers, padding, the frame pointer and the return address.
const MAX_SAVED_BYTES: u64 = 96;

/// The position of a walk in a stack.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    pub at: Registers,
    /// The signal context, if a signal interrupted this frame. Otherwise `at.pc` is a return address.
    pub saved: Option<SavedRegisters>,
}

impl Cursor {
    pub fn returning_to(at: Registers) -> Self {
        Self { at, saved: None }
    }

    /// An address inside the frame's current instruction.
    pub fn address(self) -> u64 {
        self.at.pc - u64::from(self.saved.is_none())
    }
}

pub(super) enum NativeWalkEnd {
    Generated(Cursor),
    /// The walk reached the thread's first frame or the depth limit.
    End,
    Lost,
}

impl<M: Memory> Walk<'_, '_, M> {
    fn rule_at(&mut self, address: u64) -> Rule {
        self.caches.rules.at(self.memory, &self.settings.loader, self.debug_frames, address)
    }

    /// Whether `pc` can be a return address into a library.
    pub(super) fn returns_to_native(&mut self, pc: u64) -> bool {
        !self.code_cache.contains(&pc)
            && code::call_before(self.memory, pc).is_some()
            && self.rule_at(pc - 1) != Rule::NoCode
    }

    fn is_return_address(&mut self, pc: u64) -> bool {
        self.code_cache.contains(&pc) || self.returns_to_native(pc)
    }

    /// Unwinds native frames from `cursor`, and pushes them if `shown`.
    pub(super) fn native(&mut self, mut cursor: Cursor, shown: bool) -> NativeWalkEnd {
        let by_tables =
            self.settings.native != NativeFrames::ByFramePointer || cursor.at.fp == Registers::UNKNOWN_FP;
        let mut rule = None;
        while self.take_step().is_some() {
            if self.code_cache.contains(&cursor.at.pc) {
                return NativeWalkEnd::Generated(cursor);
            }
            if self.frames.is_full() {
                return NativeWalkEnd::End;
            }
            let address = cursor.address();
            let known = *rule.insert(self.rule_at(address));
            if known == Rule::NoCode && cursor.saved.is_none() {
                break;
            }
            let caller = self.native_caller(cursor, if by_tables { known } else { Rule::NoCode });
            if let Some(caller) = caller {
                self.push_compiled_method(cursor.at.sp..caller.at.sp);
            }
            if shown {
                self.frames.push(RawFrame::Native(address));
            }
            let Some(caller) = caller else { break };
            cursor = caller;
        }
        if rule == Some(Rule::Root) {
            return NativeWalkEnd::End;
        }
        // A frame pointer chain ends in any code that omits frame pointers, so only a walk by tables marks the gap.
        if shown && by_tables {
            self.frames.push(RawFrame::Gap(Gap::UnknownNative));
        }
        NativeWalkEnd::Lost
    }

    /// Unwinds from the frame of a hook, which has an unwind table but may lack a frame pointer.
    #[inline(never)]
    pub(super) fn native_from_hook(&mut self, function: HookedFunction, at: Registers) -> NativeWalkEnd {
        self.frames.push(RawFrame::Hook(function));
        let rule = self.rule_at(at.pc - 1);
        let caller = self.native_caller(Cursor::returning_to(at), rule);
        caller.map_or(NativeWalkEnd::Lost, |caller| self.native(caller, self.shows_native()))
    }

    /// Scans the stack for the caller of a frame whose frame pointer is unknown.
    ///
    /// Local variables that were never written still hold the return addresses of earlier calls, so the scan starts
    /// above them. It takes a call to this very function wherever it finds one. An indirect call or a tail call cannot
    /// be checked, and counts only at the place where the function's prologue has left the return address.
    #[inline(never)]
    fn scan_for_caller(&mut self, at: Registers) -> Option<Registers> {
        let memory = self.memory;
        let start = unwind::function_start(memory, &self.settings.loader, self.debug_frames, at.pc - 1)?;
        let locals = code::locals_size(memory, start, at.pc);
        // A frame that is allocated in probed steps may be larger than its first step.
        let linkage_reach = if locals == STACK_PROBE_BYTES { 0 } else { MAX_SAVED_BYTES };
        let passes = [(TYPICAL_FRAME_BYTES, true), (linkage_reach, false), (MAX_SCAN_BYTES, true)];
        let caller = passes.into_iter().find_map(|(reach, needs_call)| {
            let mut callers = (1..=reach / LINKAGE)
                .map_while(|pair| frames::caller_at(memory, at.sp + (locals / LINKAGE + pair) * LINKAGE));
            callers.find(|caller| {
                let is_linked =
                    caller.fp - caller.sp < MAX_FRAME_BYTES || self.code_cache.contains(&caller.pc);
                (needs_call || is_linked)
                    && self.is_return_address(caller.pc)
                    && (!needs_call || code::call_before(memory, caller.pc) == Some(Call::To(start)))
            })
        })?;
        match code::call_before(memory, caller.pc) {
            // A leaf function's return address is only in the link register, so this is its caller's frame record. The
            // call names that caller, and the next step reads the record again.
            Some(Call::To(function)) if HAS_LINK_REGISTER && function != start => {
                Some(Registers { pc: function + 1, sp: at.sp, fp: caller.sp - LINKAGE })
            }
            _ => Some(self.with_exact_sp(caller)),
        }
    }

    /// Corrects the stack pointer of a caller that was read from a frame record. With a link register, a function may
    /// put its record anywhere in its frame, so the end of the frame follows only from the caller's own unwind rule.
    fn with_exact_sp(&mut self, caller: Registers) -> Registers {
        let sp = HAS_LINK_REGISTER.then(|| self.rule_at(caller.pc - 1).sp_from_fp(caller.fp)).flatten();
        Registers { sp: sp.filter(|sp| sp - caller.sp < MAX_FRAME_BYTES).unwrap_or(caller.sp), ..caller }
    }

    fn native_caller(&mut self, Cursor { at, saved }: Cursor, rule: Rule) -> Option<Cursor> {
        let memory = self.memory;
        let linked = |this: &mut Self| {
            frames::caller_by_fp(memory, at, MAX_FRAME_BYTES).map(|caller| this.with_exact_sp(caller))
        };
        let caller = match rule {
            Rule::Frame(frame) if at.fp == Registers::UNKNOWN_FP => {
                frame.caller(memory, at, saved).or_else(|| self.scan_for_caller(at))
            }
            Rule::Root => return None,
            Rule::SignalFrame => {
                let saved = SavedRegisters::in_signal_frame(at.sp);
                return Some(Cursor { at: saved.registers(memory)?, saved: Some(saved) });
            }
            Rule::Frame(frame) => frame.caller(memory, at, saved).or_else(|| linked(self)),
            Rule::Missing => saved
                .and_then(|saved| frames::caller_without_table(memory, at, saved))
                .filter(|caller| self.is_return_address(caller.pc))
                .or_else(|| linked(self)),
            Rule::NoCode => linked(self),
        };
        // A function that keeps its return address in a register may have a frame of no size.
        caller.filter(|caller| caller.sp >= at.sp && *caller != at).map(Cursor::returning_to)
    }
}
