//! Copies sampled machine code and bytecode out of the JVM, without calling or stopping it.
//!
//! The JVM may free the code meanwhile. So every read is guarded, and a copy counts only if the code still has the same
//! identity afterwards.

mod bytecodes;
mod bytes;
mod constant_pool;
mod methods;
mod nmethod;

use anyhow::Result;

use super::libjvm::HotSpot;
pub use methods::MethodCopier;
pub use nmethod::{Callee, NmethodCopier, NmethodCopy};

/// A trap's reason has five bits.
const TRAP_REASONS: usize = 32;

impl HotSpot {
    pub fn code_copiers(&self) -> Result<(NmethodCopier, MethodCopier)> {
        Ok((NmethodCopier::of(self)?, MethodCopier::of(&self.structs)?))
    }

    /// The offset in a thread of its TLAB's top pointer.
    pub fn tlab_top_offset(&self) -> Option<u32> {
        let [tlab, top] = self.structs.all(["Thread::_tlab", "ThreadLocalAllocBuffer::_top"]).ok()?;
        u32::try_from(tlab + top).ok()
    }

    /// The names of the reasons for uncommon traps, by number.
    pub fn trap_reasons(&self) -> Vec<Box<str>> {
        let mut names = vec![Box::default(); TRAP_REASONS];
        for (name, number) in self.structs.constants_with_prefix("Deoptimization::Reason_") {
            if let Some(slot) = names.get_mut(number as usize).filter(|_| !name.ends_with("LIMIT")) {
                *slot = name.into();
            }
        }
        names
    }
}
