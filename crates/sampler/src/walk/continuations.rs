//! Walks continuations: finds where a virtual thread's stack ends, and reads the frames that are frozen in the heap.

use core::ops::Range;

use super::java::JavaWalk;
use crate::arch::frames::{self, LINKAGE, LOCALS, SENDER_SP};
use crate::arch::{Registers, WORD};
use crate::hotspot::code::{Blob, Site};
use crate::hotspot::heap::ContinuationEntry;
use crate::memory::Memory;
use crate::record::{CodeKind, PackedFrame, RawFrame, RecordBuilder};

/// The frame that holds a `ContinuationEntry` is smaller than this, in words.
const MAX_ENTRY_FRAME_WORDS: u64 = 16;
const MAX_NESTED_CONTINUATIONS: usize = 16;

impl<M: Memory> JavaWalk<'_, '_, '_, M> {
    #[inline]
    pub fn is_thawing(&self, blob: Blob) -> bool {
        self.layout.continuations.as_ref().is_some_and(|continuations| continuations.stubs == blob.address)
    }

    pub fn is_return_barrier(&self, pc: u64) -> bool {
        self.layout.continuations.as_ref().is_some_and(|continuations| continuations.return_barrier == pc)
    }

    /// The entry of the continuation that the frame at `sp` belongs to, or that it holds.
    #[inline]
    pub fn entry_above(&self, sp: u64) -> Option<ContinuationEntry> {
        core::iter::successors(self.walk.continuation, |entry| entry.parent(self.memory))
            .take(MAX_NESTED_CONTINUATIONS)
            .find(|entry| entry.0 >= sp)
    }

    /// Whether the frame at `sp` entered a virtual thread, so that the frames walked so far are that thread's stack.
    #[inline]
    pub fn is_entry_of_virtual_thread(&mut self, sp: u64) -> bool {
        self.entry_above(sp).is_some_and(|entry| entry.0 == sp && self.ends_virtual_thread(entry))
    }

    /// Like [`Self::is_entry_of_virtual_thread`], for a frame that has not been validated yet.
    pub fn returns_to_entry(&mut self, at: Registers) -> bool {
        self.entry_above(at.sp).is_some_and(|entry| entry.0 == at.sp)
            && self.layout.code.blob_at(self.memory, at.pc).is_some_and(|blob| blob.is_compiled_method)
            && self.is_entry_of_virtual_thread(at.sp)
    }

    /// Whether the walk ends at `entry` with a virtual thread's stack. If the virtual thread has no Java frame on the
    /// stack, the sample belongs to its carrier.
    fn ends_virtual_thread(&mut self, entry: ContinuationEntry) -> bool {
        let is_java = |frame: &PackedFrame| matches!(RawFrame::unpack(*frame), RawFrame::Java { .. });
        entry.is_of_virtual_thread(self.memory)
            && self.walk.frames.since(0).iter().any(is_java)
            && self.describe_mounted(Some(entry)).is_some()
    }

    /// Records the id and name of the mounted virtual thread, if any. `entry` is the entry of the walked frames, if
    /// known.
    pub fn describe_mounted(&mut self, entry: Option<ContinuationEntry>) -> Option<()> {
        let (continuations, heap) = self.layout.continuations.as_ref().zip(self.layout.heap.as_ref())?;
        let mut builder = RecordBuilder::new(&mut self.walk.caches.mounted);
        let current = continuations.current(self.memory, heap, self.thread);
        let thread = current.or_else(|| continuations.owner(self.memory, heap, self.thread, entry?))?;
        continuations.describe(self.memory, heap, thread, &mut builder)?;
        self.walk.mounted_len = builder.finish().len();
        Some(())
    }

    /// Walks the callers of the oldest thawed frame, which returns to `at.pc`. If `is_running`, `at` is instead in a
    /// stub that is thawing more frames.
    pub fn walk_below_thawed(&mut self, at: Registers, is_running: bool) -> Option<()> {
        let entry = if is_running { self.walk.continuation? } else { self.entry_above(at.sp - LINKAGE)? };
        if is_running {
            self.walk.frames.push(RawFrame::Generated(at.pc));
            // Frames that are being thawed are neither on the stack nor in the heap, so this attempt may fail.
            self.attempt(|this| this.frozen(entry));
        } else {
            let start = self.walk.frames.len();
            let is_whole = self.frozen(entry).is_some();
            // Another guess could only find the carrier's frames, and would wrongly show them as the callers.
            self.is_committed |= !is_whole;
            is_whole.then_some(())?;
            self.drop_frames_being_frozen(start);
        }
        if self.ends_virtual_thread(entry) {
            return Some(());
        }
        let mut callers = (1..MAX_ENTRY_FRAME_WORDS / 2)
            .filter_map(|pair| frames::caller_at(self.memory, entry.0 + pair * LINKAGE));
        callers.find_map(|caller| self.attempt(|this| this.follow(caller)))
    }

    /// Removes the duplicates that appear while a continuation yields, when its frames are both on the stack and, from
    /// `start` on, in the heap. Only then is the youngest frozen frame at the call to the native method on top of the
    /// stack.
    fn drop_frames_being_frozen(&mut self, start: usize) -> Option<()> {
        let frames = &mut *self.walk.frames;
        let [top, caller] = *frames.since(self.first_frame).first_chunk()?;
        let is_wrapper =
            matches!(RawFrame::unpack(top), RawFrame::Java { code: CodeKind::Compiled { tier: 0, .. }, .. });
        (is_wrapper && frames.since(start).first() == Some(&caller))
            .then(|| frames.remove(self.first_frame + 1..start))
    }

    fn frozen(&mut self, entry: ContinuationEntry) -> Option<()> {
        let (continuations, heap) = self.layout.continuations.as_ref().zip(self.layout.heap.as_ref())?;
        let mut chunk = continuations.first_chunk(self.memory, heap, entry)?;
        while chunk != 0 && !self.walk.frames.is_full() {
            self.walk.take_step()?;
            let (frames, parent) = continuations.chunk(self.memory, heap, chunk)?;
            self.chunk(frames)?;
            chunk = parent;
        }
        Some(())
    }

    pub fn unmounted(&mut self, chunks: &[u64]) -> Option<()> {
        let (continuations, heap) = self.layout.continuations.as_ref().zip(self.layout.heap.as_ref())?;
        chunks.iter().try_for_each(|&chunk| self.chunk(continuations.chunk(self.memory, heap, chunk)?.0))
    }

    /// Walks the frames of one stack chunk. They are laid out as on a stack, except that pointers into the stack are
    /// word offsets from their own slot or from the frame pointer.
    fn chunk(&mut self, Range { start: mut sp, end }: Range<u64>) -> Option<()> {
        let (memory, code) = (self.memory, &self.layout.code);
        let mut unextended_sp = sp;
        while sp + LINKAGE < end && !self.walk.frames.is_full() {
            self.walk.take_step()?;
            let Registers { pc, fp: link, .. } = frames::caller_at(memory, sp)?;
            if self.layout.interpreter.contains(&pc) {
                let fp = sp - LINKAGE + link * WORD;
                (sp..end).contains(&fp).then(|| self.push_interpreted(fp, None))??;
                let pointer = |slot| Some(fp + memory.word(fp - slot)? * WORD);
                if pointer(LOCALS)? + WORD >= end {
                    break;
                }
                (sp, unextended_sp) = (fp + LINKAGE, pointer(SENDER_SP)?);
            } else {
                let blob = code.blob_at(memory, pc).filter(|blob| blob.frame_size > 0)?;
                if !blob.is_compiled_method {
                    self.walk.frames.push(RawFrame::Generated(pc - 1));
                } else if self.push_compiled(blob, pc, Site::Call).is_none() {
                    self.push_compiled(
                        blob,
                        code.deoptimized_pc(memory, blob, pc, unextended_sp)?,
                        Site::Call,
                    )?;
                }
                unextended_sp += blob.frame_size;
                sp = unextended_sp;
            }
        }
        Some(())
    }
}
