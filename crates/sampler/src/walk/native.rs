//! Unwinds native frames until it reaches code that the JVM generated.

use super::settings::NativeFrames;
use super::state::Walk;
use crate::arch::code::{self, Call, FrameState};
use crate::arch::frames::LINKAGE;
use crate::arch::{PAGE, Registers, SavedRegisters, frames};
use crate::memory::Memory;
use crate::record::{Gap, RawFrame};
use crate::unwind::{self, rule::Rule};

/// A frame pointer further than this above the stack pointer is taken to be some other value.
const MAX_FRAME_BYTES: u64 = 1 << 20;
/// How many bytes are searched for a saved frame pointer. The JDK's libraries keep 64 KiB buffers on the stack.
const MAX_SCAN_BYTES: u64 = 72 << 10;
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
        // With stack probes, a prologue allocates one page at a time, so the frame may be larger.
        let linkage_reach = if locals == PAGE as u64 { 0 } else { MAX_SAVED_BYTES };
        let passes = [(TYPICAL_FRAME_BYTES, true), (linkage_reach, false), (MAX_SCAN_BYTES, true)];
        passes.into_iter().find_map(|(reach, needs_call)| {
            let mut callers = (1..=reach / LINKAGE)
                .map_while(|pair| frames::caller_at(memory, at.sp + (locals / LINKAGE + pair) * LINKAGE));
            callers.find(|caller| {
                let is_linked =
                    caller.fp - caller.sp < MAX_FRAME_BYTES || self.code_cache.contains(&caller.pc);
                (needs_call || is_linked)
                    && self.is_return_address(caller.pc)
                    && (!needs_call || code::call_before(memory, caller.pc) == Some(Call::To(start)))
            })
        })
    }

    fn native_caller(&mut self, Cursor { at, saved }: Cursor, rule: Rule) -> Option<Cursor> {
        let memory = self.memory;
        let linked = || frames::caller_by_fp(memory, at, MAX_FRAME_BYTES);
        let caller = match rule {
            Rule::Frame(cfa, link) if at.fp == Registers::UNKNOWN_FP => {
                cfa.caller(link, memory, at, saved).or_else(|| self.scan_for_caller(at))
            }
            Rule::Root => return None,
            Rule::SignalFrame => {
                let saved = SavedRegisters::in_context(at.sp);
                return Some(Cursor { at: saved.registers(memory)?, saved: Some(saved) });
            }
            Rule::Frame(cfa, link) => cfa.caller(link, memory, at, saved).or_else(linked),
            // Code without unwind tables is mostly leaf code, such as the end of `clone`.
            Rule::Missing => saved
                .and_then(|_| frames::caller(memory, at, FrameState::ReturnAddress, 0))
                .filter(|caller| self.is_return_address(caller.pc))
                .or_else(linked),
            Rule::NoCode => linked(),
        };
        // `vfork` keeps its return address in a register, and so has a frame of no size.
        caller.filter(|caller| caller.sp >= at.sp && *caller != at).map(Cursor::returning_to)
    }
}
