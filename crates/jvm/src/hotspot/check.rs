//! Verifies a layout against facts that JVMTI reports, before the stack walker relies on it.

use anyhow::{Context, Result, ensure};
use jvmprof_sampler::arch::WORD;
use jvmprof_sampler::hotspot::Layout;
use jvmprof_sampler::hotspot::method::MAX_DEFINITION_WORDS;
use jvmprof_sampler::memory::Memory;
use jvmprof_sampler::record::{Record, RecordBuilder};

use super::layout::pointer;
use super::structs::VmStructs;
use crate::method::JavaMethod;
use crate::releases::OBJECT_CLASS;

/// `expected` is what JVMTI says of the methods of `Object`.
pub(super) fn check(
    structs: &VmStructs,
    memory: &impl Memory,
    layout: &Layout,
    expected: &[JavaMethod],
) -> Result<()> {
    let blob = layout.code.blob_at(memory, layout.interpreter.end - 1);
    let is_interpreter = blob.is_some_and(|blob| layout.code.name_starts_with(memory, blob, b"Interpreter"));
    ensure!(is_interpreter, "its code cache does not match its VMStructs tables");

    // A metadata array has its length in its first word, and its elements from the second.
    let array =
        pointer(structs, memory, pointer(structs, memory, 0, OBJECT_CLASS)?, "InstanceKlass::_methods")?;
    let mut words = vec![0; MAX_DEFINITION_WORDS];
    let mut read = |index: u64| {
        let method = layout.methods.at(memory, memory.pointer(array + (1 + index) * WORD)?)?;
        let mut builder = RecordBuilder::new(&mut words);
        layout.methods.define(memory, &method, 0, &mut builder)?;
        let Record::Definition(definition) = Record::parse(builder.finish())? else { return None };
        Some(JavaMethod::from(definition))
    };
    let methods: Option<Vec<_>> = (0..expected.len() as u64).map(&mut read).collect();
    methods
        .filter(|methods| !expected.is_empty() && expected.iter().all(|method| methods.contains(method)))
        .map(drop)
        .context("its methods do not match its VMStructs tables")
}
