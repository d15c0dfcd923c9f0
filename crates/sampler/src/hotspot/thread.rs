//! Reads the state and the last Java frame of a `JavaThread`.

use core::ops::Range;

use crate::arch::{Registers, WORD, frames, strip_signature};
use crate::memory::Memory;

/// The address of HotSpot's `JavaThread`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JavaThread(pub u64);

#[derive(Clone)]
pub struct ThreadLayout {
    pub stack_base: u64,
    pub stack_size: u64,
    pub state: u64,
    pub in_java: i32,
    /// The `JavaFrameAnchor` that holds the last Java frame while the thread is out of Java code.
    pub anchor: u64,
    pub anchor_sp: u64,
    pub anchor_pc: u64,
    pub anchor_fp: u64,
    /// The offset of the call stub's slot that points to its `JavaCallWrapper`, and the offset of the anchor in that.
    pub call_wrapper: i64,
    pub call_wrapper_anchor: u64,
    /// The offset of a thread's `vframeArray` during deoptimisation, then those of the adjacent original and caller
    /// frames in that array.
    pub deoptimization: Option<[u64; 3]>,
    /// The offsets that lead from a compiler thread to its `ciEnv`, then to the `CompileTask`, then to the method.
    pub compiled_method: Option<[u64; 3]>,
}

impl ThreadLayout {
    pub fn stack(&self, memory: &impl Memory, thread: JavaThread) -> Option<Range<u64>> {
        let base = memory.word(thread.0 + self.stack_base)?;
        Some(base.checked_sub(memory.word(thread.0 + self.stack_size)?)?..base)
    }

    pub(crate) fn is_in_java(&self, memory: &impl Memory, thread: JavaThread) -> bool {
        memory.i32(thread.0 + self.state) == Some(self.in_java)
    }

    /// The last Java frame that the `JavaFrameAnchor` at `anchor` holds, or `None` if the anchor is not set.
    pub(crate) fn last_java_frame(&self, memory: &impl Memory, anchor: u64) -> Option<Registers> {
        let sp = memory.pointer(anchor + self.anchor_sp)?;
        let pc = memory.pointer(anchor + self.anchor_pc).or_else(|| memory.word(sp - WORD));
        Some(Registers { pc: pc.map_or(0, strip_signature), sp, fp: memory.word(anchor + self.anchor_fp)? })
    }

    /// During deoptimisation, the pc of the compiled frame that is being replaced, and that frame's caller.
    pub(crate) fn being_deoptimized(
        &self,
        memory: &impl Memory,
        thread: JavaThread,
    ) -> Option<(u64, Registers)> {
        let [array, original, caller] = self.deoptimization?;
        let array = memory.pointer(thread.0 + array)?;
        let fp = array + caller + frames::fp_in_frame_object(caller - original);
        // HotSpot's `frame` has the pc in its second word.
        let pc = |frame| memory.word(array + frame + WORD);
        Some((
            pc(original)?,
            Registers { pc: pc(caller)?, sp: memory.word(fp + WORD)?, fp: memory.word(fp)? },
        ))
    }

    /// For a compiler thread, the address of its `ciEnv` on the stack above `sp`, and the method that it compiles.
    pub(crate) fn compilation(
        &self,
        memory: &impl Memory,
        thread: JavaThread,
        sp: u64,
    ) -> Option<(u64, u64)> {
        let [environment, task, method] = self.compiled_method?;
        // Other threads have arbitrary data at this offset, which is unlikely to point into their own stack.
        let stack = sp..memory.word(thread.0 + self.stack_base)?;
        let environment = memory.word(thread.0 + environment).filter(|address| stack.contains(address))?;
        Some((environment, memory.pointer(memory.pointer(environment + task)? + method)?))
    }
}
