//! Verifies a layout against facts that JVMTI reports, before the stack walker relies on it.

use anyhow::{Context, Result, ensure};
use jvmprof_sampler::hotspot::Layout;
use jvmprof_sampler::hotspot::method::MAX_DEFINITION_WORDS;
use jvmprof_sampler::jvm::JavaThread;
use jvmprof_sampler::memory::Memory;

use super::layout::{metadata_array, pointer};
use super::structs::VmStructs;
use crate::method::JavaMethod;
use crate::releases::OBJECT_CLASS;

pub(super) const WRONG_THREADS: &str = "its threads do not match its VMStructs tables";
const METHODS: &str = "InstanceKlass::_methods";
const IN_NATIVE: &str = "_thread_in_native";

/// Checks that the tables have every entry that [`check`] needs.
pub(super) fn check_tables(structs: &VmStructs) -> Result<()> {
    structs.all([OBJECT_CLASS, METHODS]).and(structs.constant(IN_NATIVE)).map(drop)
}

/// `thread` is the calling thread. A walk reads a thread's own stack without a guard, so even a provisional layout
/// must pass this check.
pub(super) fn check_stack(memory: &impl Memory, layout: &Layout, thread: JavaThread) -> Result<()> {
    let stack = layout.threads.stack(memory, thread).unwrap_or_default();
    ensure!(stack.contains(&(&raw const stack as u64)), WRONG_THREADS);
    Ok(())
}

/// `thread` is the calling thread, and `expected` is what JVMTI says of the methods of `Object`.
pub(super) fn check(
    structs: &VmStructs,
    memory: &impl Memory,
    layout: &Layout,
    thread: JavaThread,
    expected: &[JavaMethod],
) -> Result<()> {
    let blob = layout.code.blob_at(memory, layout.interpreter.end - 1);
    let is_interpreter = blob.is_some_and(|blob| layout.code.name_starts_with(memory, blob, b"Interpreter"));
    ensure!(is_interpreter, "its code cache does not match its VMStructs tables");

    let state = memory.i32(thread.0 + layout.threads.state).map(i64::from);
    ensure!(state == Some(structs.constant(IN_NATIVE)?), WRONG_THREADS);

    let array = pointer(structs, memory, pointer(structs, memory, 0, OBJECT_CLASS)?, METHODS)?;
    let mut words = vec![0; MAX_DEFINITION_WORDS];
    let read = |address| JavaMethod::read(memory, &layout.methods, address, &mut words);
    let methods: Option<Vec<_>> = metadata_array(memory, array).map(read).collect();
    methods
        .filter(|methods| !expected.is_empty() && expected.iter().all(|method| methods.contains(method)))
        .map(drop)
        .context("its methods do not match its VMStructs tables")
}
