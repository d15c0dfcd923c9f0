//! Frames and stacks.

use std::hash::{Hash, Hasher};

use crate::ids::MethodId;

/// How a frame's code was running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Execution {
    /// The frame is not a Java frame, or the stack walker does not report how it ran.
    Unknown,
    Interpreted,
    /// Compiled at a tier from 1 to 4; 0 is the wrapper of a native method.
    Compiled {
        tier: u8,
    },
    /// Inlined into a method that was compiled at this tier.
    Inlined {
        tier: u8,
    },
    /// This variant and the next two are for other profilers' recordings, which lack the exact tier.
    CompiledByC1,
    CompiledAtAnyTier,
    InlinedAtAnyTier,
}

impl Execution {
    /// The tier, from 0 for the interpreter to 4. The wrapper of a native method has tier 0 too.
    pub fn tier(self) -> Option<u8> {
        match self {
            Self::Interpreted => Some(0),
            Self::Compiled { tier } | Self::Inlined { tier } => Some(tier),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub method: MethodId,
    /// The source line, or 0 if it is not known.
    pub line: u16,
    pub bci: u16,
    pub execution: Execution,
}

impl Frame {
    pub fn of(method: MethodId) -> Self {
        Self { method, line: 0, bci: 0, execution: Execution::Unknown }
    }
}

/// A frame is hashed as a single word, because every frame of every new stack is hashed.
impl Hash for Frame {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let execution = match self.execution {
            Execution::Compiled { tier } => u64::from(tier) << 1,
            Execution::Inlined { tier } => u64::from(tier) << 1 | 1,
            _ => 0,
        };
        state.write_u64(
            u64::from(self.method.0)
                ^ execution << 28
                ^ u64::from(self.line) << 32
                ^ u64::from(self.bci) << 48,
        );
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stack {
    /// The frames, leaf first.
    pub frames: Vec<Frame>,
    pub truncated: bool,
}
