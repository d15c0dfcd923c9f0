//! The entries of `.eh_frame` and `.debug_frame`: an FDE for each function, and the CIEs that they share.

use core::ops::Range;

use super::reader::Reader;
use crate::memory::Memory;

#[derive(Clone, Copy, Debug)]
pub enum Section {
    EhFrame,
    /// A copy of the section at `start`, of a library that is loaded with this `bias`.
    DebugFrame {
        start: u64,
        bias: u64,
    },
}

/// The unwind information for one function, from its FDE and CIE.
pub struct Function {
    pub code: Range<u64>,
    pub(super) code_factor: u64,
    pub(super) data_factor: i64,
    pub(super) is_signal_frame: bool,
    /// The CIE's instructions, and the FDE's.
    pub(super) programs: [Range<u64>; 2],
}

/// The contents of the entry at `entry`, after its length; `None` at the end of a section or in 64-bit DWARF.
pub fn contents(memory: &impl Memory, entry: u64) -> Option<Range<u64>> {
    memory.i32(entry).filter(|&len| len > 0).map(|len| entry + 4..entry + 4 + len as u64)
}

impl Section {
    /// Parses the FDE at `entry`. Returns `None` if the entry is a CIE.
    pub fn function(self, memory: &impl Memory, entry: u64) -> Option<Function> {
        let own = contents(memory, entry)?;
        let mut fde = Reader { memory, at: own.start };
        let (shared, bias) = match (self, fde.fixed(4)?) {
            (Self::EhFrame, 0) | (Self::DebugFrame { .. }, 0xffff_ffff) => return None,
            (Self::EhFrame, back) => (own.start - back, 0),
            (Self::DebugFrame { start, bias }, offset) => (start + offset, bias),
        };
        let shared = contents(memory, shared)?;
        let mut cie = Reader { memory, at: shared.start + 4 };
        let version = cie.byte()?;
        let letters = memory.bytes(cie.at, 8)?.to_le_bytes();
        let augmentation = letters.get(..letters.iter().position(|&letter| letter == 0)?)?;
        // Version 4 adds the sizes of an address and of a segment.
        cie.at += augmentation.len() as u64 + if version >= 4 { 3 } else { 1 };
        let (code_factor, data_factor, _return_register) = (cie.unsigned()?, cie.signed()?, cie.unsigned()?);

        let mut encoding = 0;
        if let Some((&first, others)) = augmentation.split_first() {
            let len = cie.unsigned().filter(|_| first == b'z')?;
            let end = cie.at + len;
            for letter in others {
                match letter {
                    b'R' => encoding = cie.byte()?,
                    b'L' => cie.at += 1,
                    b'P' => _ = cie.byte().and_then(|encoding| cie.value(encoding))?,
                    _ => {}
                }
            }
            cie.at = end;
        }
        let start = fde.address(encoding, bias)?;
        let code = start..start + fde.value(encoding)?;
        let skipped = if augmentation.is_empty() { 0 } else { fde.unsigned()? };
        Some(Function {
            code,
            code_factor,
            data_factor,
            is_signal_frame: augmentation.last() == Some(&b'S'),
            programs: [cie.at..shared.end, fde.at + skipped..own.end],
        })
    }
}
