//! Copies a `Method`: its names, its line table and its bytecode.

use anyhow::Result;
use jvmprof_model::code::{MethodCode, MethodKey};
use jvmprof_sampler::hotspot::Layout;
use jvmprof_sampler::hotspot::method::{MAX_DEFINITION_WORDS, MethodLayout};
use jvmprof_sampler::memory::Memory;

use super::bytecodes::{Opcodes, RewriterLayout};
use super::bytes::copy_bytes;
use super::constant_pool::{ConstantPool, PoolLayout};
use crate::hotspot::structs::VmStructs;
use crate::method::JavaMethod;

pub struct MethodCopier {
    pool: PoolLayout,
    rewriter: RewriterLayout,
    /// This is read at the first copy, when the JVM has generated its interpreter.
    opcodes: Option<Opcodes>,
    definition_buffer: Vec<u64>,
}

/// The key that samples have for the method at `address`.
pub(super) fn key_at(memory: &impl Memory, methods: &MethodLayout, address: u64) -> Option<MethodKey> {
    methods.key(memory, &methods.at(memory, address)?).map(MethodKey)
}

impl MethodCopier {
    pub(super) fn of(structs: &VmStructs) -> Result<Self> {
        Ok(Self {
            pool: PoolLayout::of(structs)?,
            rewriter: RewriterLayout::of(structs)?,
            opcodes: None,
            definition_buffer: vec![0; MAX_DEFINITION_WORDS],
        })
    }

    /// Fails unless the method at `address` still is the one with this `key`.
    pub fn copy(
        &mut self,
        memory: &impl Memory,
        layout: &Layout,
        address: u64,
        key: MethodKey,
    ) -> Option<MethodCode> {
        let methods = &layout.methods;
        let is_same = || (key_at(memory, methods, address)? == key).then_some(());
        is_same()?;
        let JavaMethod { method, lines } =
            JavaMethod::read(memory, methods, address, &mut self.definition_buffer)?;
        let structures = methods.at(memory, address)?;
        let pool = ConstantPool { memory, layout: &self.pool, methods, address: structures.pool };
        let range = methods.bytecodes(memory, &structures)?;
        let rewritten = copy_bytes(memory, range.start, range.end.wrapping_sub(range.start))?;
        if self.opcodes.is_none() {
            self.opcodes = self.rewriter.opcodes(memory, layout);
        }
        let restored = self.opcodes.as_ref().and_then(|all| self.rewriter.restore(&pool, all, rewritten));
        let (bytecode, constants) = restored.unwrap_or_default();
        let (source_file, mut lines) = (pool.source_file().unwrap_or_default().into(), lines.into_vec());
        lines.sort_by_key(|&(start, _)| start);
        is_same().map(|()| MethodCode { key, method, source_file, lines, bytecode, constants })
    }
}
