//! The types in which both processors describe registers, calls and frames.

/// Bytes in a stack slot or a pointer.
pub const WORD: u64 = 8;

/// The registers that a stack walk follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    pub fp: u64,
}

impl Registers {
    /// Stands for a frame pointer that is not known. Nothing can be read there.
    pub const UNKNOWN_FP: u64 = 0x1000;
}

/// The instruction that ends at a return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    To(u64),
    Indirect,
}

/// How much of its frame a compiled method has on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CompiledFrame {
    Absent,
    Partial,
    Complete,
}

/// The frame of a method that the interpreter is entering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntryFrame {
    Absent,
    /// The return address is on the stack, but the frame pointer is still the caller's.
    #[cfg_attr(target_arch = "aarch64", expect(dead_code))]
    Unlinked,
    /// The frame pointer is the new frame's. The slots that are not filled yet are still in registers.
    Linked {
        has_method: bool,
        has_sender_sp: bool,
    },
}

/// A stub's caller, as the instructions around the interrupted address suggest it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Guess {
    pub caller: Registers,
    /// Whether the instructions leave no doubt. Otherwise the caller counts only if its call leads to the stub.
    pub is_certain: bool,
}

/// A function to jump to, and its first argument.
#[repr(C)]
pub struct Jump {
    pub target: usize,
    pub argument: usize,
}
