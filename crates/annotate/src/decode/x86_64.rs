//! Decodes x86-64, in Intel's syntax.

use std::ops::Range;

use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, Formatter, Instruction, IntelFormatter, MemorySizeOptions,
    Mnemonic, OpKind, Register,
};
use jvmprof_model::code::{BranchTarget, CompiledCode};

use super::instruction::{Decoded, Flow, Idiom, Vector};

/// HotSpot keeps the current thread in this register.
const THREAD: Register = Register::R15;

fn formatter() -> IntelFormatter {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_memory_size_options(MemorySizeOptions::Minimal);
    options.set_signed_immediate_operands(true);
    options.set_show_branch_size(false);
    formatter
}

fn flow(instruction: &Instruction) -> Flow {
    let target = (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64());
    match instruction.flow_control() {
        FlowControl::ConditionalBranch => target.map_or(Flow::Next, Flow::Branch),
        FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => Flow::Jump(target),
        FlowControl::Call | FlowControl::IndirectCall => Flow::Call(target),
        FlowControl::Return | FlowControl::Interrupt | FlowControl::Exception => Flow::Stop,
        _ if instruction.mnemonic() == Mnemonic::Hlt => Flow::Stop,
        _ => Flow::Next,
    }
}

/// Scalar floating-point code uses packed instructions too: to copy, clear and convert registers, and to flip or select bits.
/// So those count only on registers that are wider than scalar code uses, or on the heap.
fn vector(instruction: &Instruction, name: &str) -> Option<Vector> {
    let registers = (0..instruction.op_count())
        .filter(|&operand| instruction.op_kind(operand) == OpKind::Register)
        .map(|operand| instruction.op_register(operand));
    let bits = registers.filter(|register| register.is_vector_register()).map(|it| it.size() * 8).max()?;
    let has_memory = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
    let base = instruction.memory_base();
    let accesses_heap = has_memory && !matches!(base, Register::RSP | Register::RIP);
    let name = name.trim_start_matches('v');
    let is_move = name.starts_with("mov");
    let is_whole = instruction.memory_size().is_packed() || instruction.memory_size().size() >= 16;
    // C2 loads and stores a short vector as it spills a `long`, so only the base register tells them apart.
    let is_short_vector = matches!(name, "movq" | "movd") && accesses_heap;
    let is_clearing = name.contains("xor") && !has_memory && {
        let last = instruction.op_count() - 1;
        instruction.op_register(last) == instruction.op_register(last.saturating_sub(1))
    };
    let serves_scalars =
        is_move || ["and", "or", "xor", "blend", "cmp", "cvtdq2p"].iter().any(|it| name.starts_with(it));
    let counts = if is_short_vector {
        true
    } else if is_move && has_memory {
        is_whole && accesses_heap
    } else {
        (is_whole || name.contains("broadcast"))
            && !is_clearing
            && (bits > 128 || accesses_heap || !serves_scalars)
    };
    let bits = if is_short_vector { instruction.memory_size().size() * 8 } else { bits };
    counts.then_some(Vector { bits: Some(bits as u16), computes: !is_move, accesses_heap })
}

fn idiom(instruction: &Instruction, name: &str, tlab_top_offset: Option<u32>) -> Option<Idiom> {
    let (base, displacement) = (instruction.memory_base(), instruction.memory_displacement64());
    let is_plain = instruction.memory_index() == Register::None;
    match instruction.code() {
        // A poll reads a page that the JVM protects when it wants a safepoint. No field lies at offset 0.
        Code::Test_rm32_r32
            if instruction.op0_kind() == OpKind::Memory
                && instruction.op1_register() == Register::EAX
                && is_plain
                && (base == Register::RIP || displacement == 0) =>
        {
            Some(Idiom::SafepointPoll)
        }
        // From JDK 16, a return compares the stack pointer with the thread's polling word.
        Code::Cmp_r64_rm64 if instruction.op0_register() == Register::RSP && base == THREAD => {
            Some(Idiom::SafepointPoll)
        }
        Code::Mov_rm64_r64
            if base == THREAD && is_plain && Some(displacement) == tlab_top_offset.map(u64::from) =>
        {
            Some(Idiom::TlabBump)
        }
        Code::Mov_r32_imm32 if instruction.op0_register() == Register::ESI => {
            Some(Idiom::FirstArgument(instruction.immediate32() as i32))
        }
        _ => vector(instruction, name).map(Idiom::Vector),
    }
}

/// The JVM disables some code by writing a jump over it, which may cut an instruction in two. If the instruction at
/// `bytes` is such a jump, this returns the offset at which whole instructions go on.
fn end_of_overwritten(code: &CompiledCode, bytes: &Range<usize>, flow: Flow) -> Option<usize> {
    let Flow::Jump(Some(target)) = flow else { return None };
    // Until JDK 25, invalidation overwrites the start of the prologue.
    let is_invalidation =
        |it: &BranchTarget| it.end as usize == bytes.end && it.name.contains("wrong_method");
    if bytes.end < code.prologue_end as usize
        && code.targets.iter().take_while(|it| it.end <= code.prologue_end).any(is_invalidation)
    {
        return Some(code.prologue_end as usize);
    }
    // C1 overwrites an access that is not resolved yet with a jump to a stub that will patch it. The stub is a call, and
    // the record before it ends with the length of the access.
    let stub = usize::try_from(target.checked_sub(code.address)?).ok()?;
    match *code.instructions.get(stub.checked_sub(5)?..=stub)? {
        [0xb8, 0, _, _, len, 0xe8] => Some(bytes.start + usize::from(len)),
        _ => None,
    }
}

pub fn decode(code: &CompiledCode, tlab_top_offset: Option<u32>) -> Vec<Decoded> {
    let (all_bytes, mut formatter, mut all) = (&code.instructions[..], formatter(), Vec::<Decoded>::new());
    let mut offset = 0;
    while offset < all_bytes.len() {
        let address = code.address.wrapping_add(offset as u64);
        let instruction = Decoder::with_ip(64, &all_bytes[offset..], address, DecoderOptions::NONE).decode();
        if instruction.is_invalid() {
            all.push(Decoded::data(all_bytes, offset..offset + 1));
        } else {
            let (flow, mut text) = (flow(&instruction), String::new());
            formatter.format_mnemonic(&instruction, &mut text);
            let (bytes, idiom) =
                (offset..offset + instruction.len(), idiom(&instruction, &text, tlab_top_offset));
            if flow.target().is_none() {
                text.clear();
                formatter.format(&instruction, &mut text);
            }
            let remains = bytes.end..end_of_overwritten(code, &bytes, flow).unwrap_or(0).min(all_bytes.len());
            all.push(Decoded { bytes, text, flow, idiom });
            all.extend((!remains.is_empty()).then(|| Decoded::data(all_bytes, remains)));
        }
        offset = all[all.len() - 1].bytes.end;
    }
    all
}
