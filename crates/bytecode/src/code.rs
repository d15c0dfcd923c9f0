//! Adds a probe to a method's `Code` attribute.

use crate::bytes::{Reader, Write, to_u16};
use crate::context::MethodContext;
use crate::frames::{self, Frame};
use crate::instructions::{
    self, ATHROW, INVOKESPECIAL, INVOKESTATIC, Instruction, LDC_W, LLOAD, LSTORE, NEW, WIDE,
};
use crate::pool::Pool;
use crate::{ENTER, EXIT, Error, PROBE_CLASS, Probe, Result};

const FRAMES: &[u8] = b"StackMapTable";
/// The operand stack slots that a probe needs beyond the method's own: two for the start time and one for the id.
const ADDED_STACK: usize = 3;

/// Returns the probe's code for a method's entry and for each of its exits. The start time is kept in local `slot`.
fn probe_code(probe: Probe, slot: u16, pool: &mut Pool) -> Result<[Vec<u8>; 2]> {
    let with_index = |opcode, index: u16| [&[opcode][..], &index.to_be_bytes()].concat();
    let on_slot = |opcode| {
        u8::try_from(slot).map_or([vec![WIDE], with_index(opcode, slot)].concat(), |slot| vec![opcode, slot])
    };
    let id = with_index(LDC_W, pool.add_integer(probe.id)?);
    let start = [id.clone(), with_index(INVOKESTATIC, pool.add_method(PROBE_CLASS, ENTER)?)].concat();
    let exit = with_index(INVOKESTATIC, pool.add_method(PROBE_CLASS, EXIT)?);
    Ok([[start, on_slot(LSTORE)].concat(), [on_slot(LLOAD), id, exit].concat()])
}

/// Returns the original offset after a constructor's call of `super` or `this`. The verifier accepts no handler of ours
/// that covers the code before it.
fn end_of_super_call(code: &[Instruction], frames: &[Frame], pool: &Pool) -> Result<Option<usize>> {
    let (mut unconstructed, mut end) = (0u32, None);
    for instruction in code {
        if instruction.opcode == NEW {
            unconstructed += 1;
        } else if instruction.opcode == INVOKESPECIAL
            && pool.method_name(Reader(instruction.operands).u16()?)? == b"<init>"
        {
            end = (unconstructed == 0).then_some(instruction.offset + 3).or(end);
            unconstructed = unconstructed.saturating_sub(1);
        }
    }
    Ok(end.filter(|&end| !frames.iter().any(|frame| frame.offset >= end && frame.awaits_super_call())))
}

/// Relocates a table of line numbers or of local variables. An entry that began at offset 0 still does.
fn relocate_table(
    table: &[u8],
    has_ranges: bool,
    new_offset: impl Fn(usize) -> Result<u16>,
) -> Result<Vec<u8>> {
    let mut out = table.get(..2).ok_or(Error::Malformed)?.to_vec();
    Reader(table).list(|entry| {
        let old = usize::from(entry.u16()?);
        let start = if old == 0 { 0 } else { new_offset(old)? };
        out.u16s(&[start]);
        if has_ranges {
            out.u16s(&[new_offset(old + usize::from(entry.u16()?))? - start]);
        }
        entry.take(if has_ranges { 6 } else { 2 }).map(|rest| out.extend(rest))
    })?;
    Ok(out)
}

pub(crate) fn add_probe(
    attribute: &[u8],
    context: &MethodContext,
    probe: Probe,
    pool: &mut Pool,
) -> Result<Vec<u8>> {
    let mut reader = Reader(attribute);
    let (max_stack, slot, old_code) = (reader.u16()?, reader.u16()?, reader.sized()?);
    let mut handlers = reader.list(|entry| Ok([entry.u16()?, entry.u16()?, entry.u16()?, entry.u16()?]))?;
    let old_attributes = reader.attributes()?;
    to_u16(old_code.len())?;
    let instructions = instructions::split(old_code)?;
    let [entry, exit] = probe_code(probe, slot, pool)?;

    // A jump to a return goes to the probe before it.
    let (mut offsets, mut end) = (vec![None; old_code.len() + 1], entry.len());
    for instruction in &instructions {
        offsets[instruction.offset] = Some(to_u16(end)?);
        end += if instruction.is_return() { exit.len() + 1 } else { instruction.len_at(end) };
    }
    offsets[old_code.len()] = Some(to_u16(end)?);
    let new_offset = |old: usize| offsets.get(old).copied().flatten().ok_or(Error::Malformed);

    let mut code = entry;
    for instruction in &instructions {
        if instruction.is_return() {
            code.extend(&exit);
        }
        instruction.write(&mut code, new_offset)?;
    }
    for offset in handlers.iter_mut().flat_map(|handler| &mut handler[..3]) {
        *offset = new_offset((*offset).into())?;
    }

    let (mut attributes, mut frames) = (Vec::new(), Vec::new());
    for (name, content) in old_attributes {
        match pool.text(name)? {
            FRAMES => frames = frames::read(content, context, pool)?,
            b"LineNumberTable" => attributes.push((name, relocate_table(content, false, new_offset)?)),
            b"LocalVariableTable" | b"LocalVariableTypeTable" => {
                attributes.push((name, relocate_table(content, true, new_offset)?))
            }
            // Any other attribute may hold offsets that are now wrong. The JVM reads none of them, so they are dropped.
            _ => {}
        }
    }
    let covered =
        if context.is_constructor { end_of_super_call(&instructions, &frames, pool)? } else { Some(0) };
    frames.iter_mut().try_for_each(|frame| frame.relocate(new_offset))?;
    if let Some(start) = covered.filter(|&start| start < old_code.len()) {
        // The probe's handler comes last, so that the method's own handlers take precedence.
        handlers.push([new_offset(start)?, to_u16(end)?, to_u16(end)?, 0]);
        frames.push(Frame::of_handler(end, pool.add_class("java/lang/Throwable")?));
        code.extend(exit.iter().chain(&[ATHROW]));
    }
    if context.has_frames {
        attributes.push((pool.add_text(FRAMES)?, frames::write(frames, slot)?));
    }

    let mut out = Vec::new();
    to_u16(code.len())?;
    out.u16s(&[to_u16(usize::from(max_stack.max(1)) + ADDED_STACK)?, to_u16(usize::from(slot) + 2)?]);
    out.sized(&code);
    out.u16s(&[to_u16(handlers.len())?]);
    out.u16s(handlers.as_flattened());
    out.attributes(&attributes).map(|()| out)
}
