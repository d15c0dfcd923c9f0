//! Unwind rules, which lead from a native frame to its caller.

use crate::arch::{Register, Registers, SavedRegisters, WORD};
use crate::memory::Memory;

/// The canonical frame address, which is the caller's stack pointer: `base + offset`, or `[base + offset] + load`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cfa {
    pub base: Register,
    pub offset: i32,
    pub load: Option<u8>,
}

/// Where the caller's frame pointer is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FpRule {
    Unchanged,
    /// `[cfa + offset]`
    AtCfa(i32),
    /// `[fp + offset]`
    AtFp(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    /// `pc = [cfa - 8]`
    Frame(Cfa, FpRule),
    /// A `ucontext_t` is at the stack pointer.
    SignalFrame,
    /// This is the outermost frame of the thread.
    Root,
    /// The address is in a library, but no unwind table covers it.
    Missing,
    /// No library has code here.
    NoCode,
}

impl Cfa {
    pub(super) fn sum(dwarf_register: u64, offset: i64) -> Option<Self> {
        Some(Self { base: Register::in_dwarf(dwarf_register)?, offset: offset.try_into().ok()?, load: None })
    }

    /// Computes the caller's registers. Only an interrupted frame has `saved` registers besides the stack and frame
    /// pointers.
    pub fn caller(
        self,
        link: FpRule,
        memory: &impl Memory,
        at: Registers,
        saved: Option<SavedRegisters>,
    ) -> Option<Registers> {
        let base = match self.base {
            Register::SP => at.sp,
            Register::FP => at.fp,
            other => saved?.get(memory, other)?,
        };
        let sum = base + self.offset as u64;
        let sp = self.load.map_or(Some(sum), |addend| Some(memory.word(sum)? + u64::from(addend)))?;
        let fp = match link {
            FpRule::Unchanged => at.fp,
            FpRule::AtCfa(offset) => memory.word(sp + offset as u64)?,
            FpRule::AtFp(offset) => memory.word(at.fp + offset as u64)?,
        };
        Some(Registers { pc: memory.word(sp - WORD)?, sp, fp })
    }
}

impl Rule {
    pub(super) fn pack(self) -> [u64; 2] {
        match self {
            Self::NoCode => [0, 0],
            Self::Missing => [1, 0],
            Self::Root => [2, 0],
            Self::SignalFrame => [3, 0],
            Self::Frame(Cfa { base, offset, load }, link) => {
                let (kind, link) = match link {
                    FpRule::Unchanged => (4, 0),
                    FpRule::AtCfa(offset) => (5, offset),
                    FpRule::AtFp(offset) => (6, offset),
                };
                let small = [kind, base.0 as u8, load.is_some().into(), load.unwrap_or(0), 0, 0, 0, 0];
                [u64::from_le_bytes(small), u64::from(offset as u32) | u64::from(link as u32) << 32]
            }
        }
    }

    pub(super) fn unpack([small, offsets]: [u64; 2]) -> Self {
        let [kind, base, loads, addend, ..] = small.to_le_bytes();
        let cfa =
            Cfa { base: Register(base.into()), offset: offsets as i32, load: (loads != 0).then_some(addend) };
        match kind {
            0 => Self::NoCode,
            1 => Self::Missing,
            2 => Self::Root,
            3 => Self::SignalFrame,
            4 => Self::Frame(cfa, FpRule::Unchanged),
            5 => Self::Frame(cfa, FpRule::AtCfa((offsets >> 32) as i32)),
            _ => Self::Frame(cfa, FpRule::AtFp((offsets >> 32) as i32)),
        }
    }
}
