//! Reads the JSON of `jvmprof annotate`, and checks its decoding against `objdump`.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::launcher::jvmprof;

pub fn annotate(flags: &str, recording: &Path) -> Result<Value> {
    jvmprof(&format!("annotate --json --no-source {flags}")).arg(recording).run()?.json()
}

pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn samples_of<'a>(items: impl IntoIterator<Item = &'a Value>) -> u64 {
    items.into_iter().filter_map(|item| item["samples"].as_u64()).sum()
}

pub fn address(instruction: &Value) -> u64 {
    u64::from_str_radix(text(&instruction["address"]).trim_start_matches("0x"), 16).unwrap_or(0)
}

pub fn bytes(hexadecimal: &str) -> Vec<u8> {
    let byte = |start| u8::from_str_radix(hexadecimal.get(start..start + 2)?, 16).ok();
    (0..).step_by(2).map_while(byte).collect()
}

/// The method's compilations, hottest first.
pub fn compilations<'a>(annotation: &'a Value, method: &'a str) -> impl Iterator<Item = &'a Value> {
    items(&annotation["compilations"]).iter().filter(move |compilation| compilation["method"] == method)
}

/// The hottest compilation of a method, and its hottest loop.
pub fn hottest_loop<'a>(annotation: &'a Value, method: &'a str) -> Result<(&'a Value, &'a Value)> {
    let compilation =
        compilations(annotation, method).next().with_context(|| format!("no code of {method}"))?;
    let hottest = items(&compilation["loops"]).iter().max_by_key(|it| it["samples"].as_u64());
    Ok((compilation, hottest.with_context(|| format!("no loop in {compilation}"))?))
}

/// The names that two disassemblers may give to one instruction. The first stands for the others.
const SYNONYMS: [&[&str]; 9] = [
    &["mov", "movabs", "movz", "movn", "orr", "umov", "ins"],
    &["nop", "xchg", "hint", "paciaz", "autiaz", "paciasp", "autiasp", "xpaclri", "yield"],
    &["shl", "sal"],
    &["b.hs", "b.cs"],
    &["b.lo", "b.cc"],
    &["ubfx", "uxtb", "uxth", "ubfiz", "lsl", "lsr"],
    &["bfi", "bfc", "bfxil"],
    &["mvn", "not"],
    &["ushll", "uxtl", "sshll", "sxtl"],
];

/// An instruction's mnemonic and its registers. The disassemblers format numbers, sizes and prefixes differently.
fn essence(instruction: &str) -> (String, BTreeSet<String>) {
    let instruction = instruction.split(['<', '/', ';']).next().unwrap_or_default().to_lowercase();
    let mut words =
        instruction.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').filter(|it| !it.is_empty());
    let is_prefix = |word: &&str| {
        word.starts_with("rex") || ["data16", "cs", "lock", "rep", "repz", "repnz", "repne"].contains(word)
    };
    let mnemonic = words.find(|word| !is_prefix(word)).unwrap_or_default();
    let mnemonic = SYNONYMS.iter().find(|names| names.contains(&mnemonic)).map_or(mnemonic, |names| names[0]);
    let is_register = |word: &&str| {
        let is_numbered = word.starts_with(['r', 'x', 'y', 'z', 'w', 'v', 'q', 'd', 's', 'k'])
            && word.contains(char::is_numeric);
        is_numbered || word.len() == 3 && word.starts_with(['r', 'e']) && *word != "rip"
    };
    // These instructions have implicit operands, or a range of registers, which only one disassembler spells out.
    match ["stos", "scas", "nop", "ret", "ld1", "st1"].iter().find(|start| mnemonic.starts_with(**start)) {
        Some(start) => (start.to_string(), BTreeSet::new()),
        None => (mnemonic.into(), words.filter(is_register).map(String::from).collect()),
    }
}

/// Checks that `objdump` finds the same instructions in the listed bytes, and returns how many there are.
pub fn agrees_with_objdump(annotation: &Value) -> Result<usize> {
    let compilations = items(&annotation["compilations"]);
    let is_arm = compilations.first().context("no compilation")?["architecture"] == "aarch64";
    // Where the JVM has written a jump over an instruction, the rest of that instruction is data.
    let all = compilations.iter().flat_map(|compilation| items(&compilation["instructions"]));
    let instructions: Vec<_> = all.filter(|it| !text(&it["text"]).starts_with(".byte")).collect();
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, instructions.iter().flat_map(|it| bytes(text(&it["bytes"]))).collect::<Vec<_>>())?;
    let (tool, machine): (_, &[_]) = match is_arm {
        true => ("aarch64-linux-gnu-objdump", &["-m", "aarch64"]),
        false => ("x86_64-linux-gnu-objdump", &["-m", "i386:x86-64", "-M", "intel"]),
    };
    let mut objdump = Command::new(tool);
    objdump.args(["-D", "-z", "--no-show-raw-insn", "-b", "binary"]).args(machine).arg(file.path());
    let listing = String::from_utf8(objdump.output().context(tool)?.stdout)?;
    let parse = |line: &str| {
        let (offset, instruction) = line.split_once(":\t")?;
        Some((usize::from_str_radix(offset.trim(), 16).ok()?, instruction.to_owned()))
    };
    let (theirs, mut offset): (HashMap<_, _>, _) = (listing.lines().filter_map(parse).collect(), 0);
    let mut differences = BTreeSet::new();
    for instruction in &instructions {
        let ours = text(&instruction["text"]);
        let other =
            theirs.get(&offset).with_context(|| format!("objdump has no instruction at {instruction}"))?;
        let ([ours_name, their_name], registers): ([_; 2], [_; 2]) = {
            let [a, b] = [ours, other].map(essence);
            ([a.0, b.0], [a.1, b.1])
        };
        // A branch has a name or a label in our listing, which may look like a register. SVE is listed as words.
        let is_branch = ["j", "call", "b", "cb", "tb"].iter().any(|start| ours_name.starts_with(start));
        let is_sve = ours_name == ".inst" && instruction["mark"]["kind"] == "vector";
        if !is_sve && (ours_name != their_name || !is_branch && registers[0] != registers[1]) {
            differences.insert(format!("{ours} | {other}"));
        }
        offset += text(&instruction["bytes"]).len() / 2;
    }
    ensure!(differences.is_empty(), "objdump disagrees:\n{:#?}", Vec::from_iter(differences.iter().take(30)));
    ensure!(theirs.len() == instructions.len(), "objdump has {} instructions", theirs.len());
    Ok(instructions.len())
}
