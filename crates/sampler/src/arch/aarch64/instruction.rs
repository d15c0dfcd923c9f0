//! Decodes the instructions that move the stack pointer, addresses or control. Of others it gives only the destination.

use super::registers::Register;
use crate::memory::Memory;

pub(super) const SIZE: u64 = 4;

/// How a load or a store finds its address from its base register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Indexing {
    Offset,
    /// The offset is added to the base register before the access.
    Pre,
    /// The offset is added to the base register after the access.
    Post,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Transfer {
    pub is_load: bool,
    /// The general registers that are moved whole. Vector registers and the zero register are `None`.
    pub registers: [Option<Register>; 2],
    pub base: Register,
    pub offset: i64,
    pub indexing: Indexing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    /// `add`, `sub` or `mov`: `to = from + addend`.
    Add {
        to: Register,
        from: Register,
        addend: i64,
    },
    /// `add` or `sub` of a register, in the form that takes the stack pointer: `to = from + factor * other`.
    AddRegister {
        to: Register,
        from: Register,
        other: Register,
        factor: i64,
    },
    /// `and to, from, #-16`
    Align {
        to: Register,
        from: Register,
    },
    /// `movz`, `adr` or `adrp`.
    Constant {
        to: Register,
        value: u64,
    },
    /// `movk`
    Insert {
        to: Register,
        value: u64,
        shift: u32,
    },
    /// `ldr` of a constant that lies beside the code.
    Literal {
        to: Register,
        address: u64,
    },
    Transfer(Transfer),
    /// `b`
    Jump(u64),
    /// `br`
    JumpTo(Register),
    /// `bl`
    Call(u64),
    /// `blr`
    CallTo(Register),
    /// `ret`
    Return(Register),
    /// A trap, or data.
    Stop,
    /// Any other instruction, with the register that it may overwrite.
    Other(Option<Register>),
}

impl Operation {
    pub fn at(memory: &impl Memory, pc: u64) -> Option<Self> {
        pc.is_multiple_of(SIZE).then(|| Some(Self::decode(memory.bytes(pc, SIZE)? as u32, pc)))?
    }

    /// The instructions before `pc` with their addresses, last first, back to the nearest one that does not fall through.
    pub fn before(memory: &impl Memory, pc: u64, limit: u64) -> impl Iterator<Item = (u64, Self)> {
        (1..=limit)
            .map_while(move |back| Some((pc - back * SIZE, Self::at(memory, pc - back * SIZE)?)))
            .take_while(|(_, operation)| {
                !matches!(operation, Self::Jump(_) | Self::JumpTo(_) | Self::Return(_) | Self::Stop)
            })
    }

    pub fn decode(code: u32, pc: u64) -> Self {
        let fields = Fields(code);
        let (to, from) = (fields.register(0), fields.register(5));
        // In most instructions, number 31 is the zero register and not the stack pointer.
        let general = fields.general(0);
        let sign = if fields.bit(30) { -1 } else { 1 };
        let wide = |value: u64| (value << (16 * fields.unsigned(21, 2)), 16 * fields.unsigned(21, 2) as u32);
        let relative = (fields.signed(5, 19) << 2) | fields.unsigned(29, 2) as i64;
        match (code, general) {
            _ if code & 0xbf80_0000 == 0x9100_0000 => {
                let addend = fields.unsigned(10, 12) << (12 * fields.unsigned(22, 1));
                Self::Add { to, from, addend: sign * addend as i64 }
            }
            _ if code & 0xbfe0_e000 == 0x8b20_6000 => Self::AddRegister {
                to,
                from,
                other: fields.register(16),
                factor: sign << fields.unsigned(10, 3),
            },
            _ if code & 0xffff_fc00 == 0x927c_ec00 => Self::Align { to, from },
            (_, Some(to)) if code & 0xffe0_ffe0 == 0xaa00_03e0 => match fields.general(16) {
                Some(from) => Self::Add { to, from, addend: 0 },
                None => Self::Constant { to, value: 0 },
            },
            (_, Some(to)) if code & 0x7f80_0000 == 0x5280_0000 => {
                Self::Constant { to, value: wide(fields.unsigned(5, 16)).0 }
            }
            (_, Some(to)) if code & 0xff80_0000 == 0xf280_0000 => {
                let (value, shift) = wide(fields.unsigned(5, 16));
                Self::Insert { to, value, shift }
            }
            (_, Some(to)) if code & 0x9f00_0000 == 0x1000_0000 => {
                Self::Constant { to, value: pc + relative as u64 }
            }
            (_, Some(to)) if code & 0x9f00_0000 == 0x9000_0000 => {
                Self::Constant { to, value: (pc & !0xfff) + (relative << 12) as u64 }
            }
            (_, Some(to)) if code >> 24 == 0x58 => {
                Self::Literal { to, address: pc + (fields.signed(5, 19) << 2) as u64 }
            }
            _ if code >> 26 == 0x05 => Self::Jump(pc + (fields.signed(0, 26) << 2) as u64),
            _ if code >> 26 == 0x25 => Self::Call(pc + (fields.signed(0, 26) << 2) as u64),
            _ if code & 0xffff_fc1f == 0xd61f_0000 => Self::JumpTo(from),
            _ if code & 0xffff_fc1f == 0xd63f_0000 => Self::CallTo(from),
            _ if code & 0xffff_fc1f == 0xd65f_0000 => Self::Return(from),
            // `retaa` and `retab`
            (0xd65f_0bff | 0xd65f_0fff, _) => Self::Return(Register::LR),
            // `svc`
            _ if code & 0xffe0_001f == 0xd400_0001 => Self::Other(Some(Register(0))),
            _ if code >> 24 == 0xd4 || code >> 25 == 0 => Self::Stop,
            // Pointer authentication changes only the signature.
            _ if code & 0xffff_8000 == 0xdac1_0000 => Self::Other(None),
            // Of conditional branches and system instructions, only `mrs` writes a register.
            _ if fields.unsigned(26, 3) == 0b101 => Self::Other(general.filter(|_| code >> 20 == 0xd53)),
            _ if fields.bit(27) && !fields.bit(25) => fields.load_or_store(),
            // A conditional compare has flags in the place of a destination.
            _ if code & 0x3fe0_0000 == 0x3a40_0000 => Self::Other(None),
            // Vector instructions write general registers only in `fmov`, `umov` and conversions, which move no address.
            _ if fields.unsigned(25, 3) == 0b111 || fields.unsigned(25, 4) == 0b0010 => Self::Other(None),
            _ => Self::Other(general),
        }
    }

    /// Whether this loads or stores a frame record, which is the frame pointer and then the link register.
    pub fn frame_record(self) -> Option<Transfer> {
        match self {
            Self::Transfer(
                transfer @ Transfer { registers: [Some(Register::FP), Some(Register::LR)], .. },
            ) => Some(transfer),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
struct Fields(u32);

impl Fields {
    fn unsigned(self, low: u32, len: u32) -> u64 {
        u64::from(self.0 >> low) & ((1 << len) - 1)
    }

    fn signed(self, low: u32, len: u32) -> i64 {
        (self.unsigned(low, len) << (64 - len)) as i64 >> (64 - len)
    }

    fn bit(self, number: u32) -> bool {
        self.unsigned(number, 1) != 0
    }

    fn register(self, low: u32) -> Register {
        Register(self.unsigned(low, 5) as i32)
    }

    fn general(self, low: u32) -> Option<Register> {
        Some(self.register(low)).filter(|&register| register != Register::SP)
    }

    fn load_or_store(self) -> Operation {
        let (is_vector, is_load, size) = (self.bit(26), self.bit(22), self.unsigned(30, 2));
        let whole = |low| self.general(low).filter(|_| !is_vector);
        let transfer = |registers, offset, indexing| {
            Operation::Transfer(Transfer { is_load, registers, base: self.register(5), offset, indexing })
        };
        let indexing = |low| match self.unsigned(low, 2) {
            0b01 => Indexing::Post,
            0b11 => Indexing::Pre,
            _ => Indexing::Offset,
        };
        let is_word = size == 3 && !self.bit(23);
        match self.unsigned(27, 3) {
            // A pair.
            0b101 if is_vector || size == 2 => {
                let scale = if is_vector { 2 + size } else { 3 };
                transfer([whole(0), whole(10)], self.signed(15, 7) << scale, indexing(23))
            }
            0b111 if self.bit(24) && is_word => {
                transfer([whole(0), None], self.unsigned(10, 12) as i64 * 8, Indexing::Offset)
            }
            0b111 if !self.bit(24) && !self.bit(21) && (is_word || is_vector) => {
                transfer([whole(0), None], self.signed(12, 9), indexing(10))
            }
            // `ld1` or `st1` of whole vectors, which then advances its base register by their size.
            0b001 if self.0 & 0xbfbf_0000 == 0x0c9f_0000 => {
                let count = match self.unsigned(12, 4) {
                    0b0000 | 0b0010 => 4,
                    0b0100 | 0b0110 => 3,
                    0b1000 | 0b1010 => 2,
                    _ => 1,
                };
                transfer([None; 2], count << (3 + self.unsigned(30, 1)), Indexing::Post)
            }
            _ => Operation::Other(whole(0).filter(|_| self.unsigned(22, 2) != 0)),
        }
    }
}
