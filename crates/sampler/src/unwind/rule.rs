//! Unwind rules, which lead from a native frame to its caller.

use crate::arch::{Register, Registers, SavedRegisters, strip_signature};
use crate::memory::Memory;

/// The canonical frame address, which is the caller's stack pointer: `base + offset`, or `[base + offset] + load`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cfa {
    pub base: Register,
    pub offset: i32,
    pub load: Option<u8>,
}

/// Where a function keeps its caller's frame pointer, or its return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    /// The value is still in its register.
    Unchanged,
    /// `[cfa + offset]`
    AtCfa(i32),
    /// `[fp + offset]`
    AtFp(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FrameRule {
    pub cfa: Cfa,
    pub fp: Location,
    pub return_address: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    Frame(FrameRule),
    /// The kernel's signal frame is at the stack pointer.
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
}

impl FrameRule {
    /// Computes the caller's registers. Only an interrupted frame has `saved` registers besides the stack and frame
    /// pointers.
    pub fn caller(
        self,
        memory: &impl Memory,
        at: Registers,
        saved: Option<SavedRegisters>,
    ) -> Option<Registers> {
        let base = match self.cfa.base {
            Register::SP => at.sp,
            Register::FP => at.fp,
            other => saved?.get(memory, other)?,
        };
        let sum = base + self.cfa.offset as u64;
        let sp = self.cfa.load.map_or(Some(sum), |addend| Some(memory.word(sum)? + u64::from(addend)))?;
        let read = |location, unchanged| match location {
            Location::Unchanged => unchanged,
            Location::AtCfa(offset) => memory.word(sp + offset as u64),
            Location::AtFp(offset) => memory.word(at.fp + offset as u64),
        };
        let link = Register::LINK.zip(saved).and_then(|(link, saved)| saved.get(memory, link));
        let pc = read(self.return_address, link)?;
        Some(Registers { pc: strip_signature(pc), sp, fp: read(self.fp, Some(at.fp))? })
    }
}

impl Location {
    fn pack(self) -> (u8, u32) {
        match self {
            Self::Unchanged => (0, 0),
            Self::AtCfa(offset) => (1, offset as u32),
            Self::AtFp(offset) => (2, offset as u32),
        }
    }

    fn unpack(kind: u8, offset: u64) -> Self {
        match kind {
            0 => Self::Unchanged,
            1 => Self::AtCfa(offset as i32),
            _ => Self::AtFp(offset as i32),
        }
    }
}

impl Rule {
    /// The stack pointer of a frame whose frame pointer `fp` points to the slot where it has saved its caller's.
    pub fn sp_from_fp(self, fp: u64) -> Option<u64> {
        let Self::Frame(FrameRule {
            cfa: Cfa { base: Register::SP, offset, load: None },
            fp: Location::AtCfa(slot),
            ..
        }) = self
        else {
            return None;
        };
        Some(fp - slot as u64 - offset as u64)
    }

    pub(super) fn pack(self) -> [u64; 2] {
        match self {
            Self::NoCode => [0, 0],
            Self::Missing => [1, 0],
            Self::Root => [2, 0],
            Self::SignalFrame => [3, 0],
            Self::Frame(FrameRule { cfa: Cfa { base, offset, load }, fp, return_address }) => {
                let ((fp_kind, fp), (return_kind, return_offset)) = (fp.pack(), return_address.pack());
                let kind = 4 + u8::from(load.is_some());
                let small = [kind, base.0 as u8, load.unwrap_or(0), fp_kind | return_kind << 4];
                let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
                [pair(u32::from_le_bytes(small), return_offset), pair(offset as u32, fp)]
            }
        }
    }

    pub(super) fn unpack([first, second]: [u64; 2]) -> Self {
        let [kind, base, addend, locations, ..] = first.to_le_bytes();
        match kind {
            0 => Self::NoCode,
            1 => Self::Missing,
            2 => Self::Root,
            3 => Self::SignalFrame,
            _ => Self::Frame(FrameRule {
                cfa: Cfa {
                    base: Register(base.into()),
                    offset: second as i32,
                    load: (kind == 5).then_some(addend),
                },
                fp: Location::unpack(locations & 0xf, second >> 32),
                return_address: Location::unpack(locations >> 4, first >> 32),
            }),
        }
    }
}
