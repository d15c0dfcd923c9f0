//! Splits bytecode into instructions, and writes them at new offsets.

use crate::bytes::Reader;
use crate::{Error, Result};

pub(crate) const LDC_W: u8 = 0x13;
pub(crate) const LLOAD: u8 = 0x16;
pub(crate) const LSTORE: u8 = 0x37;
pub(crate) const RETURN: u8 = 0xb1;
pub(crate) const INVOKESPECIAL: u8 = 0xb7;
pub(crate) const INVOKESTATIC: u8 = 0xb8;
pub(crate) const NEW: u8 = 0xbb;
pub(crate) const ATHROW: u8 = 0xbf;
pub(crate) const WIDE: u8 = 0xc4;
const IINC: u8 = 0x84;
const TABLESWITCH: u8 = 0xaa;
const LOOKUPSWITCH: u8 = 0xab;

pub(crate) struct Instruction<'a> {
    pub offset: usize,
    pub opcode: u8,
    /// The operand bytes, without the padding of a switch.
    pub operands: &'a [u8],
}

fn padding(offset: usize) -> usize {
    3 - offset % 4
}

/// The instruction at `offset`.
fn at(code: &[u8], offset: usize) -> Result<Instruction<'_>> {
    let mut reader = Reader(code.get(offset..).ok_or(Error::Malformed)?);
    let opcode = reader.u8()?;
    if matches!(opcode, TABLESWITCH | LOOKUPSWITCH) {
        reader.take(padding(offset))?;
    }
    let mut ahead = reader;
    let len: i64 = match opcode {
        0x10 | 0x12 | 0x15..=0x19 | 0x36..=0x3a | 0xa9 | 0xbc => 1,
        0x11 | 0x13 | 0x14 | IINC | 0x99..=0xa8 | 0xb2..=0xb8 | NEW | 0xbd | 0xc0 | 0xc1 | 0xc6 | 0xc7 => 2,
        0xc5 => 3,
        0xb9 | 0xba | 0xc8 | 0xc9 => 4,
        WIDE => {
            if ahead.u8()? == IINC {
                5
            } else {
                3
            }
        }
        TABLESWITCH => {
            let (_default, low, high) = (ahead.i32()?, ahead.i32()?, ahead.i32()?);
            12 + 4 * (i64::from(high) - i64::from(low) + 1).max(0)
        }
        LOOKUPSWITCH => 8 + 8 * i64::from(ahead.take(4).and_then(|_| ahead.i32())?.max(0)),
        0xca.. => return Err(Error::Malformed),
        _ => 0,
    };
    Ok(Instruction { offset, opcode, operands: reader.take(len as usize)? })
}

/// The length of the instruction at `offset`, or `None` if that is malformed.
pub fn instruction_len(code: &[u8], offset: usize) -> Option<usize> {
    at(code, offset).ok().map(|instruction| instruction.len_at(offset))
}

pub(crate) fn split(code: &[u8]) -> Result<Vec<Instruction<'_>>> {
    let (mut offset, mut all) = (0, Vec::new());
    while offset < code.len() {
        let instruction = at(code, offset)?;
        offset += instruction.len_at(offset);
        all.push(instruction);
    }
    Ok(all)
}

impl Instruction<'_> {
    pub fn is_return(&self) -> bool {
        (0xac..=RETURN).contains(&self.opcode)
    }

    fn padding_at(&self, offset: usize) -> usize {
        if matches!(self.opcode, TABLESWITCH | LOOKUPSWITCH) { padding(offset) } else { 0 }
    }

    pub fn len_at(&self, offset: usize) -> usize {
        1 + self.padding_at(offset) + self.operands.len()
    }

    /// Appends the instruction to `code`. `new_offset` maps an original offset to the offset in `code`.
    pub fn write(&self, code: &mut Vec<u8>, new_offset: impl Fn(usize) -> Result<u16>) -> Result<()> {
        let here = code.len();
        let jump = |distance: i32| {
            let target = self.offset.checked_add_signed(distance as isize).ok_or(Error::Malformed)?;
            Ok(i32::from(new_offset(target)?) - here as i32)
        };
        code.push(self.opcode);
        code.resize(code.len() + self.padding_at(here), 0);
        let mut operands = Reader(self.operands);
        // Which of its 32-bit operands are jumps.
        let is_jump: fn(usize) -> bool = match self.opcode {
            0x99..=0xa8 | 0xc6 | 0xc7 => {
                let distance = jump((operands.u16()? as i16).into())?;
                code.extend(i16::try_from(distance).map_err(|_| Error::TooLarge)?.to_be_bytes());
                return Ok(());
            }
            0xc8 | 0xc9 => |_| true,
            TABLESWITCH => |index| index == 0 || index > 2,
            LOOKUPSWITCH => |index| index == 0 || index > 2 && index % 2 == 1,
            _ => {
                code.extend(self.operands);
                return Ok(());
            }
        };
        for index in 0..self.operands.len() / 4 {
            let value = operands.i32()?;
            code.extend(if is_jump(index) { jump(value)? } else { value }.to_be_bytes());
        }
        Ok(())
    }
}
