//! Decodes aarch64. The disassembler lacks SVE, whose instructions are recognised by their encoding and listed as words.

use jvmprof_model::code::CompiledCode;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

use super::instruction::{Decoded, Flow, Idiom, Vector};

const SIZE: usize = 4;
/// HotSpot keeps the current thread in this register.
const THREAD: u32 = 28;
const STACK_POINTER: u32 = 31;

fn base_register(word: u32) -> u32 {
    word >> 5 & 31
}

fn sve(word: u32) -> Option<Vector> {
    // The top three bits choose the group. Those from 4 on load and store, and 1 holds the predicates.
    let accesses_memory = word >> 31 == 1;
    let accesses_heap = accesses_memory && base_register(word) != STACK_POINTER;
    (word >> 25 & 15 == 2).then_some(Vector {
        bits: None,
        computes: matches!(word >> 29, 0 | 2 | 3),
        accesses_heap,
    })
}

/// Scalar code copies and clears floating-point registers with vector instructions, so those do not count.
fn neon(word: u32, name: &str, operands: &str) -> Option<Vector> {
    let has_any = |arrangements: [&str; 4]| arrangements.iter().any(|it| operands.contains(it));
    let bits = match operands.chars().next()? {
        'q' => 128,
        'v' | '{' | 'b' | 'h' | 's' | 'd' if has_any([".16b", ".8h", ".4s", ".2d"]) => 128,
        'v' | '{' | 'b' | 'h' | 's' | 'd' if has_any([".8b", ".4h", ".2s", ".1d"]) => 64,
        _ => return None,
    };
    if name.starts_with("ld") || name.starts_with("st") {
        let accesses_heap = operands.contains('[') && base_register(word) != STACK_POINTER;
        return accesses_heap.then_some(Vector { bits: Some(bits), computes: false, accesses_heap });
    }
    (!name.starts_with("mov")).then_some(Vector { bits: Some(bits), computes: true, accesses_heap: false })
}

fn idiom(word: u32, name: &str, operands: &str, tlab_top_offset: Option<u32>) -> Option<Idiom> {
    let is_store_to_thread = word & 0xffc0_0000 == 0xf900_0000 && base_register(word) == THREAD;
    match (name, operands.split_once(", ")) {
        // A poll reads a page that the JVM protects when it wants a safepoint. From JDK 16, a return compares the stack
        // pointer with the thread's polling word.
        ("ldr", Some(("wzr", _))) | ("cmp", Some(("sp", "x8"))) => Some(Idiom::SafepointPoll),
        ("mov", Some(("w1", value))) => {
            let value = u64::from_str_radix(value.strip_prefix("#0x")?, 16).ok()?;
            Some(Idiom::FirstArgument(value as i32))
        }
        _ if is_store_to_thread && Some((word >> 10 & 0xfff) * 8) == tlab_top_offset => Some(Idiom::TlabBump),
        _ => neon(word, name, operands).map(Idiom::Vector),
    }
}

/// Splits off a last operand such as `$-0x10`, which is relative to the instruction.
fn split_relative(text: &str) -> Option<(&str, i64)> {
    let (rest, offset) = text.rsplit_once(" $")?;
    Some((rest, i64::from_str_radix(&offset.replace("0x", ""), 16).ok()?))
}

fn decode_word(word: u32, address: u64, tlab_top_offset: Option<u32>) -> (String, Flow, Option<Idiom>) {
    if let Some(vector) = sve(word) {
        return (format!(".inst {word:#010x}"), Flow::Next, Some(Idiom::Vector(vector)));
    }
    let Ok(instruction) = InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes())) else {
        return (format!(".inst {word:#010x}"), Flow::Next, None);
    };
    let text = instruction.to_string();
    let (name, operands) = text.split_once(' ').unwrap_or((&text, ""));
    let Some((start, offset)) = split_relative(&text) else {
        let flow = match name {
            "br" | "braa" | "braaz" => Flow::Jump(None),
            "blr" | "blraa" | "blraaz" => Flow::Call(None),
            "ret" | "retaa" | "retab" | "brk" | "dcps1" | "udf" | "hlt" => Flow::Stop,
            _ => Flow::Next,
        };
        let idiom = idiom(word, name, operands, tlab_top_offset);
        return (text, flow, idiom);
    };
    let target = if name == "adrp" { address & !0xfff } else { address }.wrapping_add_signed(offset);
    let flow = match name {
        "b" | "b.al" => Flow::Jump(Some(target)),
        "bl" => Flow::Call(Some(target)),
        "cbz" | "cbnz" | "tbz" | "tbnz" => Flow::Branch(target),
        _ if name.starts_with("b.") => Flow::Branch(target),
        _ => return (format!("{start} {target:#x}"), Flow::Next, None),
    };
    (start.into(), flow, None)
}

pub fn decode(code: &CompiledCode, tlab_top_offset: Option<u32>) -> Vec<Decoded> {
    let decode = |(offset, bytes): (usize, &[u8])| {
        let address = code.address.wrapping_add(offset as u64);
        let range = offset..offset + bytes.len();
        let Ok(word) = bytes.try_into() else { return Decoded::data(&code.instructions, range) };
        let (text, flow, idiom) = decode_word(u32::from_le_bytes(word), address, tlab_top_offset);
        Decoded { bytes: range, text, flow, idiom }
    };
    (0..).step_by(SIZE).zip(code.instructions.chunks(SIZE)).map(decode).collect()
}
