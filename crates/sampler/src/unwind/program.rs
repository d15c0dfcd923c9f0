//! Interprets a function's call frame instructions up to an address, tracking only the CFA, the frame pointer and
//! the return address.

use super::entries::Function;
use super::reader::Reader;
use super::rule::{Cfa, FrameRule, Location, Rule};
use crate::arch::{HAS_LINK_REGISTER, Register, WORD, code};
use crate::memory::Memory;

/// At most this many call frame instructions are run. The largest real functions have a tenth as many bytes of them.
const MAX_INSTRUCTIONS: u64 = 1 << 18;

const RETURN_ADDRESS_AT_ENTRY: Location =
    if HAS_LINK_REGISTER { Location::Unchanged } else { Location::AtCfa(-(WORD as i32)) };

#[derive(Clone, Copy)]
struct Row {
    /// `None` if the CFA is computed by an unsupported expression.
    cfa: Option<Cfa>,
    fp: Location,
    return_address: Location,
    has_caller: bool,
}

struct CfiInterpreter<'a, M> {
    reader: Reader<'a, M>,
    function: &'a Function,
    pc: u64,
    location: u64,
    row: Row,
    /// The stack of `DW_CFA_remember_state`. Compilers use only one level.
    remembered: [Row; 4],
    depth: usize,
}

pub(super) fn rule(memory: &impl Memory, function: &Function, pc: u64) -> Option<Rule> {
    if function.is_signal_frame {
        return Some(Rule::SignalFrame);
    }
    let row =
        Row { cfa: None, fp: Location::Unchanged, return_address: RETURN_ADDRESS_AT_ENTRY, has_caller: true };
    let (reader, location) = (Reader { memory, at: 0 }, function.code.start);
    let mut interpreter =
        CfiInterpreter { reader, function, pc, location, row, remembered: [row; 4], depth: 0 };
    for program in &function.programs {
        interpreter.reader.at = program.start;
        for _ in 0..MAX_INSTRUCTIONS {
            if interpreter.reader.at >= program.end || interpreter.location > pc {
                break;
            }
            interpreter.step()?;
        }
    }
    let Row { cfa, fp, return_address, has_caller } = interpreter.row;
    Some(if has_caller { Rule::Frame(FrameRule { cfa: cfa?, fp, return_address }) } else { Rule::Root })
}

impl<M: Memory> CfiInterpreter<'_, M> {
    fn step(&mut self) -> Option<()> {
        let (instruction, factor) = (self.reader.byte()?, self.function.data_factor);
        let (reader, low) = (&mut self.reader, u64::from(instruction & 0x3f));
        let mut advance = |steps: u64| self.location += steps * self.function.code_factor;
        let at_cfa = |offset: i64| Location::AtCfa((offset * factor) as i32);
        let mut saved = None;
        match instruction {
            0x40..=0x7f => advance(low),
            0x80..=0xbf => saved = Some((low, at_cfa(reader.unsigned()? as i64))),
            0xc0..=0xff => saved = Some((low, Location::Unchanged)),
            // nop
            0x00 => {}
            // advance_loc1, 2 and 4
            0x02..=0x04 => advance(reader.fixed(1 << (instruction - 2))?),
            // offset_extended, and its signed form
            0x05 => saved = Some((reader.unsigned()?, at_cfa(reader.unsigned()? as i64))),
            0x11 => saved = Some((reader.unsigned()?, at_cfa(reader.signed()?))),
            // restore_extended, same_value
            0x06 | 0x08 => saved = Some((reader.unsigned()?, Location::Unchanged)),
            // undefined
            0x07 => self.row.has_caller &= reader.unsigned()? != Register::DWARF_RETURN,
            // register, val_offset and its signed form
            0x09 | 0x14 | 0x15 => _ = (reader.unsigned()?, reader.unsigned()?),
            // remember_state, restore_state
            0x0a => {
                *self.remembered.get_mut(self.depth)? = self.row;
                self.depth += 1;
            }
            0x0b => {
                self.depth = self.depth.checked_sub(1)?;
                self.row = *self.remembered.get(self.depth)?;
            }
            // def_cfa, and its signed form
            0x0c => self.row.cfa = Cfa::sum(reader.unsigned()?, reader.unsigned()? as i64),
            0x12 => self.row.cfa = Cfa::sum(reader.unsigned()?, reader.signed()? * factor),
            // def_cfa_register
            0x0d => {
                self.row.cfa = Cfa::sum(reader.unsigned()?, self.row.cfa.map_or(0, |cfa| cfa.offset).into())
            }
            // def_cfa_offset, and its signed form
            0x0e | 0x13 => {
                let offset =
                    if instruction == 0x0e { reader.unsigned()? as i64 } else { reader.signed()? * factor };
                self.row.cfa = self.row.cfa.map(|cfa| Cfa { offset: offset as i32, ..cfa });
            }
            // def_cfa_expression
            0x0f => self.row.cfa = self.expression()?,
            // expression, val_expression
            0x10 | 0x16 => {
                let register = reader.unsigned()?;
                let place =
                    self.expression()?.filter(|place| place.base == Register::FP && place.load.is_none());
                saved = place.map(|place| (register, Location::AtFp(place.offset)));
            }
            // AARCH64_negate_ra_state. Return addresses are stripped whether or not they are signed.
            0x2d => {}
            // GNU_args_size
            0x2e => _ = reader.unsigned()?,
            _ => return None,
        }
        match saved {
            Some((Register::DWARF_RETURN, location)) if HAS_LINK_REGISTER => {
                self.row.return_address = location
            }
            Some((register, location)) if Register::in_dwarf(register) == Some(Register::FP) => {
                self.row.fp = location
            }
            _ => {}
        }
        Some(())
    }

    /// Consumes a DWARF expression, and evaluates the forms in common use: those of realigned stacks and of the PLT.
    fn expression(&mut self) -> Option<Option<Cfa>> {
        const BREG0: u8 = 0x70;
        const BREG_PC: u8 = 0x80;
        const DEREF: u8 = 0x06;
        const PLUS_UCONST: u8 = 0x23;
        let len = self.reader.unsigned()?;
        let (mut reader, end) =
            (Reader { memory: self.reader.memory, at: self.reader.at }, self.reader.at + len);
        self.reader.at = end;
        let mut parse = || {
            let mut cfa = Cfa::sum(reader.byte()?.checked_sub(BREG0)?.into(), reader.signed()?)?;
            for _ in 0..2 {
                match (reader.at < end).then(|| reader.byte()).flatten() {
                    None => break,
                    Some(DEREF) if cfa.load.is_none() => cfa.load = Some(0),
                    Some(PLUS_UCONST) if cfa.load.is_some() => {
                        cfa.load = Some(reader.unsigned()?.try_into().ok()?)
                    }
                    Some(BREG_PC) => {
                        let pushed = if code::plt_has_pushed(self.pc) { WORD as i32 } else { 0 };
                        return Some(Cfa { offset: cfa.offset + pushed, ..cfa });
                    }
                    Some(_) => return None,
                }
            }
            (reader.at == end).then_some(cfa)
        };
        Some(parse())
    }
}
