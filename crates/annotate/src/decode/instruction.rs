//! A decoded instruction.

use std::ops::Range;

/// Where control goes after an instruction. A target is `None` if it is in a register or in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Branch(u64),
    Jump(Option<u64>),
    Call(Option<u64>),
    /// A return, a halt, or data.
    Stop,
}

impl Flow {
    pub fn target(self) -> Option<u64> {
        match self {
            Self::Branch(target) => Some(target),
            Self::Jump(target) | Self::Call(target) => target,
            Self::Next | Self::Stop => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vector {
    pub bits: Option<u16>,
    pub computes: bool,
    /// Whether the instruction reads or writes memory other than the stack and the method's constants.
    pub accesses_heap: bool,
}

/// What an instruction means in HotSpot's compiled code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Idiom {
    Vector(Vector),
    SafepointPoll,
    /// A store to the top pointer of the thread's TLAB.
    TlabBump,
    /// A constant for the first Java argument register, in which an uncommon trap takes its reason.
    FirstArgument(i32),
}

#[derive(Clone, Debug)]
pub struct Decoded {
    /// The offsets of the instruction's bytes.
    pub bytes: Range<usize>,
    /// The text of a direct branch lacks its target, which is its last operand.
    pub text: String,
    pub flow: Flow,
    pub idiom: Option<Idiom>,
}

impl Decoded {
    /// Some bytes of `code` that are no instruction.
    pub fn data(code: &[u8], bytes: Range<usize>) -> Self {
        let values: Vec<_> = code[bytes.clone()].iter().map(|byte| format!("{byte:#04x}")).collect();
        Self { bytes, text: format!(".byte {}", values.join(", ")), flow: Flow::Stop, idiom: None }
    }
}
