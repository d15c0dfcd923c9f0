//! What a `JavaThread` says about its own stack.

use crate::arch::{Registers, WORD};
use crate::memory::Memory;

/// The address of HotSpot's `JavaThread`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JavaThread(pub u64);

#[derive(Clone)]
pub struct Threads {
    pub stack_base: u64,
    pub state: u64,
    pub in_java: i32,
    /// The `JavaFrameAnchor` that holds the last Java frame while the thread is out of Java code.
    pub anchor: u64,
    pub anchor_sp: u64,
    pub anchor_pc: u64,
    pub anchor_fp: u64,
    /// The slot of the call stub's frame that points to its `JavaCallWrapper`, and the anchor in that.
    pub call_wrapper: i64,
    pub call_wrapper_anchor: u64,
    /// The `vframeArray` of a deoptimisation in progress, and in it two frames that follow each other.
    pub deoptimization: Option<[u64; 3]>,
    /// From a compiler thread to its `ciEnv`, to that one's task, to its method.
    pub compiled_method: Option<[u64; 3]>,
}

impl Threads {
    pub(crate) fn is_in_java(&self, memory: &impl Memory, thread: JavaThread) -> bool {
        memory.i32(thread.0 + self.state) == Some(self.in_java)
    }

    /// The frame in the anchor at `anchor`, or `None` if that is not set.
    pub(crate) fn anchored(&self, memory: &impl Memory, anchor: u64) -> Option<Registers> {
        let sp = memory.pointer(anchor + self.anchor_sp)?;
        let pc = memory.pointer(anchor + self.anchor_pc).or_else(|| memory.word(sp - WORD));
        Some(Registers { pc: pc.unwrap_or(0), sp, fp: memory.word(anchor + self.anchor_fp)? })
    }

    /// The address in the compiled frame that interpreter frames are replacing right now, and its caller.
    pub(crate) fn being_deoptimized(
        &self,
        memory: &impl Memory,
        thread: JavaThread,
    ) -> Option<(u64, Registers)> {
        let [array, original, caller] = self.deoptimization?;
        let array = memory.pointer(thread.0 + array)?;
        // A `frame` has its address second, and ends with its frame pointer and unextended stack pointer.
        let end = array + caller + (caller - original);
        let pc = |frame| memory.word(array + frame + WORD);
        Some((
            pc(original)?,
            Registers { pc: pc(caller)?, sp: memory.word(end - WORD)?, fp: memory.word(end - 2 * WORD)? },
        ))
    }

    /// Where on the stack above `sp` a compiler thread keeps its compilation, and the method that it compiles.
    pub(crate) fn compilation(
        &self,
        memory: &impl Memory,
        thread: JavaThread,
        sp: u64,
    ) -> Option<(u64, u64)> {
        let [environment, task, method] = self.compiled_method?;
        // Other threads are smaller, and have anything there, but hardly a pointer into their own stack.
        let stack = sp..memory.word(thread.0 + self.stack_base)?;
        let environment = memory.word(thread.0 + environment).filter(|address| stack.contains(address))?;
        Some((environment, memory.pointer(memory.pointer(environment + task)? + method)?))
    }
}
