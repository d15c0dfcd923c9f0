//! Tries a layout on things whose truth we know, before our own walker relies on it.

use anyhow::{Context, Result, ensure};
use jvmprof_sampler::arch::WORD;
use jvmprof_sampler::hotspot::Layout;
use jvmprof_sampler::hotspot::method::LARGEST_DEFINITION;
use jvmprof_sampler::memory::Memory;
use jvmprof_sampler::record::{Record, RecordBuilder};

use super::layout::pointer;
use super::structs::Structs;
use crate::method::JavaMethod;

const OBJECT_CLASS: &str = "vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]\
    |SystemDictionary::_well_known_klasses[SystemDictionary::Object_klass_knum]";

/// `truth` is what JVMTI says of the methods of `Object`.
pub(super) fn check(
    structs: &Structs,
    memory: &impl Memory,
    layout: &Layout,
    truth: &[JavaMethod],
) -> Result<()> {
    let blob = layout.code.blob_at(memory, layout.interpreter.end - 1);
    let is_interpreter = blob.is_some_and(|blob| layout.code.name_starts_with(memory, blob, b"Interpreter"));
    ensure!(is_interpreter, "its code cache is not as described");

    // An array holds its length, and its elements from its second word.
    let array =
        pointer(structs, memory, pointer(structs, memory, 0, OBJECT_CLASS)?, "InstanceKlass::_methods")?;
    let mut words = vec![0; LARGEST_DEFINITION];
    let mut read = |index: u64| {
        let method = layout.methods.at(memory, memory.pointer(array + (1 + index) * WORD)?)?;
        let mut draft = RecordBuilder::new(&mut words);
        layout.methods.define(memory, &method, 0, &mut draft)?;
        let Record::Definition(definition) = Record::parse(draft.finish())? else { return None };
        Some(JavaMethod::from(definition))
    };
    let methods: Option<Vec<_>> = (0..truth.len() as u64).map(&mut read).collect();
    methods
        .filter(|methods| !truth.is_empty() && truth.iter().all(|method| methods.contains(method)))
        .map(drop)
        .context("its methods are not as described")
}
