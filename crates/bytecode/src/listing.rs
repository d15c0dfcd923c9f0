//! Lists bytecode as text, with the mnemonics and the operands that `javap -c` shows.

use crate::Result;
use crate::bytes::Reader;
use crate::instructions::{self, Instruction, WIDE};

#[rustfmt::skip]
const MNEMONICS: [&str; 202] = [
    "nop", "aconst_null", "iconst_m1", "iconst_0", "iconst_1", "iconst_2", "iconst_3", "iconst_4", "iconst_5",
    "lconst_0", "lconst_1", "fconst_0", "fconst_1", "fconst_2", "dconst_0", "dconst_1",
    "bipush", "sipush", "ldc", "ldc_w", "ldc2_w", "iload", "lload", "fload", "dload", "aload",
    "iload_0", "iload_1", "iload_2", "iload_3", "lload_0", "lload_1", "lload_2", "lload_3",
    "fload_0", "fload_1", "fload_2", "fload_3", "dload_0", "dload_1", "dload_2", "dload_3",
    "aload_0", "aload_1", "aload_2", "aload_3",
    "iaload", "laload", "faload", "daload", "aaload", "baload", "caload", "saload",
    "istore", "lstore", "fstore", "dstore", "astore",
    "istore_0", "istore_1", "istore_2", "istore_3", "lstore_0", "lstore_1", "lstore_2", "lstore_3",
    "fstore_0", "fstore_1", "fstore_2", "fstore_3", "dstore_0", "dstore_1", "dstore_2", "dstore_3",
    "astore_0", "astore_1", "astore_2", "astore_3",
    "iastore", "lastore", "fastore", "dastore", "aastore", "bastore", "castore", "sastore",
    "pop", "pop2", "dup", "dup_x1", "dup_x2", "dup2", "dup2_x1", "dup2_x2", "swap",
    "iadd", "ladd", "fadd", "dadd", "isub", "lsub", "fsub", "dsub", "imul", "lmul", "fmul", "dmul",
    "idiv", "ldiv", "fdiv", "ddiv", "irem", "lrem", "frem", "drem", "ineg", "lneg", "fneg", "dneg",
    "ishl", "lshl", "ishr", "lshr", "iushr", "lushr", "iand", "land", "ior", "lor", "ixor", "lxor", "iinc",
    "i2l", "i2f", "i2d", "l2i", "l2f", "l2d", "f2i", "f2l", "f2d", "d2i", "d2l", "d2f", "i2b", "i2c", "i2s",
    "lcmp", "fcmpl", "fcmpg", "dcmpl", "dcmpg", "ifeq", "ifne", "iflt", "ifge", "ifgt", "ifle",
    "if_icmpeq", "if_icmpne", "if_icmplt", "if_icmpge", "if_icmpgt", "if_icmple", "if_acmpeq", "if_acmpne",
    "goto", "jsr", "ret", "tableswitch", "lookupswitch",
    "ireturn", "lreturn", "freturn", "dreturn", "areturn", "return",
    "getstatic", "putstatic", "getfield", "putfield",
    "invokevirtual", "invokespecial", "invokestatic", "invokeinterface", "invokedynamic",
    "new", "newarray", "anewarray", "arraylength", "athrow", "checkcast", "instanceof",
    "monitorenter", "monitorexit", "wide", "multianewarray", "ifnull", "ifnonnull", "goto_w", "jsr_w",
];

/// The element types of `newarray`, whose numbers start at 4.
const ARRAY_TYPES: [&str; 8] = ["boolean", "char", "float", "double", "byte", "short", "int", "long"];

/// One instruction of a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub bci: u16,
    pub text: String,
}

pub fn mnemonic(opcode: u8) -> Option<&'static str> {
    MNEMONICS.get(usize::from(opcode)).copied()
}

pub fn opcode_named(name: &str) -> Option<u8> {
    MNEMONICS.iter().position(|&known| known == name).map(|opcode| opcode as u8)
}

fn switch_operands(instruction: &Instruction, is_table: bool) -> Result<String> {
    let mut operands = Reader(instruction.operands);
    let target = |distance: i32| instruction.offset as i64 + i64::from(distance);
    // A table starts with its lowest and highest key, and a lookup with its number of pairs.
    let (default, lowest) = (target(operands.i32()?), i64::from(operands.i32()?));
    operands.take(if is_table { 4 } else { 0 })?;
    let mut cases = Vec::new();
    while !operands.0.is_empty() {
        let key = if is_table { lowest + cases.len() as i64 } else { operands.i32()?.into() };
        cases.push(format!("{key}: {}, ", target(operands.i32()?)));
    }
    Ok(format!("{{ {}default: {default} }}", cases.concat()))
}

fn text<'a>(instruction: &Instruction, constant: &impl Fn(u16) -> Option<&'a str>) -> Result<String> {
    let (mut operands, here) = (Reader(instruction.operands), instruction.offset as i64);
    let name = mnemonic(instruction.opcode).ok_or(crate::Error::Malformed)?;
    let constant = |index| constant(index).map_or_else(|| format!("#{index}"), String::from);
    let operands = match name {
        _ if operands.0.is_empty() => return Ok(name.into()),
        _ if instruction.opcode == WIDE => {
            let (widened, local) =
                (mnemonic(operands.u8()?).ok_or(crate::Error::Malformed)?, operands.u16()?);
            let step = operands.u16().map_or(String::new(), |step| format!(", {}", step as i16));
            return Ok(format!("{widened}_w {local}{step}"));
        }
        "bipush" => (operands.u8()? as i8).to_string(),
        "sipush" => (operands.u16()? as i16).to_string(),
        "iinc" => format!("{}, {}", operands.u8()?, operands.u8()? as i8),
        "ldc" => constant(operands.u8()?.into()),
        "newarray" => {
            ARRAY_TYPES.get(usize::from(operands.u8()?).wrapping_sub(4)).unwrap_or(&"?").to_string()
        }
        "multianewarray" => format!("{}, {}", constant(operands.u16()?), operands.u8()?),
        "tableswitch" | "lookupswitch" => switch_operands(instruction, name == "tableswitch")?,
        "goto_w" | "jsr_w" => (here + i64::from(operands.i32()?)).to_string(),
        _ if name.starts_with("if") || matches!(name, "goto" | "jsr") => {
            (here + i64::from(operands.u16()? as i16)).to_string()
        }
        _ if operands.0.len() == 1 => operands.u8()?.to_string(),
        _ => constant(operands.u16()?),
    };
    Ok(format!("{name} {operands}"))
}

/// Lists a method's code. `constant` gives the text of the constant pool entry at an index.
pub fn list<'a>(code: &[u8], constant: impl Fn(u16) -> Option<&'a str>) -> Result<Vec<Listed>> {
    let listed = |instruction: &Instruction| {
        Ok(Listed { bci: crate::bytes::to_u16(instruction.offset)?, text: text(instruction, &constant)? })
    };
    instructions::split(code)?.iter().map(listed).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_bytes_are_refused_or_listed_without_a_gap(code in prop::collection::vec(0..=202u8, 0..24)) {
            if let Ok(listing) = list(&code, |_| None) {
                let starts = listing.iter().map(|listed| usize::from(listed.bci));
                let end = starts.clone().try_fold(0, |end, start| {
                    Some(start + instructions::instruction_len(&code, start)?).filter(|_| start == end)
                });
                prop_assert_eq!(end, Some(code.len()));
            }
        }
    }
}
