//! Restores a method's bytecode to what its class file had.
//!
//! When HotSpot links and runs a method, it replaces opcodes with faster ones of its own, and constant pool indices with
//! indices into the `ConstantPoolCache`. JVMTI's `GetBytecodes` undoes that too, but needs a method id, and finding one
//! means listing every loaded class.

use std::collections::BTreeMap;

use anyhow::Result;
use jvmprof_bytecode::{instruction_len, mnemonic, opcode_named};
use jvmprof_sampler::hotspot::Layout;
use jvmprof_sampler::memory::Memory;

use super::constant_pool::{ConstantPool, SMALL_ARRAY_DATA, tag};
use crate::hotspot::structs::VmStructs;

const MAX_OPCODE_NAME_BYTES: u64 = 40;

/// A table that leads from an index in rewritten bytecode to a constant pool index.
#[derive(Clone, Copy)]
struct IndexTable {
    /// The field of the cache that points to the table. Without one, the table lies in the cache itself.
    pointer: Option<u64>,
    /// The offset of the first entry's constant pool index.
    first: u64,
    entry_size: u64,
}

impl IndexTable {
    /// The names are those of the cache's field, the array's elements, the entry's type and its index field.
    fn resolved(structs: &VmStructs, [table, data, entry, index]: [&'static str; 4]) -> Result<Self> {
        if let Some(pointer) = structs.field(table) {
            let first = structs.required(data)? + structs.required(index)?;
            return Ok(Self { pointer: Some(pointer), first, entry_size: structs.required_size(entry)? });
        }
        // Until JDK 20 or 21, one kind of entry serves fields, methods and call sites.
        let first = structs.required_size("ConstantPoolCache")?
            + structs.required("ConstantPoolCacheEntry::_indices")?;
        Ok(Self { pointer: None, first, entry_size: structs.required_size("ConstantPoolCacheEntry")? })
    }

    fn pool_index(self, memory: &impl Memory, owner: u64, index: u64) -> Option<u16> {
        let table = self.pointer.map_or(Some(owner), |field| memory.pointer(owner.wrapping_add(field)))?;
        memory.u16(table.wrapping_add(self.first + index * self.entry_size))
    }
}

/// How one of HotSpot's opcodes stands for one of Java's.
#[derive(Clone, Copy)]
pub(super) struct Original {
    opcode: u8,
    /// Whether the operand is an index into the resolved references, as that of `fast_aldc` is.
    loads_reference: bool,
}

impl Original {
    /// The Java instruction that the opcode with this name in HotSpot's `Bytecodes` replaces. An opcode for a sequence
    /// of instructions replaces only the first.
    fn of(name: &str) -> Option<Self> {
        let java = match name.trim_start_matches("no").strip_prefix("fast_").unwrap_or(name) {
            "aldc" => "ldc",
            "aldc_w" => "ldc_w",
            "iaccess_0" | "aaccess_0" | "faccess_0" => "aload_0",
            "iload2" | "icaload" => "iload",
            "invokevfinal" | "invokehandle" => "invokevirtual",
            "linearswitch" | "binaryswitch" => "lookupswitch",
            "return_register_finalizer" => "return",
            typed if typed.ends_with("getfield") => "getfield",
            typed if typed.ends_with("putfield") => "putfield",
            same => same,
        };
        Some(Self { opcode: opcode_named(java)?, loads_reference: name.starts_with("fast_aldc") })
    }
}

pub(super) type Opcodes = [Option<Original>; 256];

pub(super) struct RewriterLayout {
    cache: u64,
    fields: IndexTable,
    methods: IndexTable,
    call_sites: IndexTable,
    references: IndexTable,
    /// Whether the map of references belongs to the pool, as in JDK 8, and not to the cache.
    has_references_in_pool: bool,
    /// The offsets of an `InterpreterCodelet`'s size, description and opcode.
    codelet: [u64; 3],
}

/// Bytecode as in the class file, and the text of the constants that it uses.
pub(super) type Restored = (Vec<u8>, Vec<(u16, Box<str>)>);

impl RewriterLayout {
    pub fn of(structs: &VmStructs) -> Result<Self> {
        let table = |names| IndexTable::resolved(structs, names);
        let in_pool = structs.field("ConstantPool::_reference_map");
        let references = in_pool.map_or_else(|| structs.required("ConstantPoolCache::_reference_map"), Ok)?;
        Ok(Self {
            cache: structs.required("ConstantPool::_cache")?,
            fields: table([
                "ConstantPoolCache::_resolved_field_entries",
                "Array<ResolvedFieldEntry>::_data",
                "ResolvedFieldEntry",
                "ResolvedFieldEntry::_cpool_index",
            ])?,
            methods: table([
                "ConstantPoolCache::_resolved_method_entries",
                "Array<ResolvedMethodEntry>::_data",
                "ResolvedMethodEntry",
                "ResolvedMethodEntry::_cpool_index",
            ])?,
            call_sites: table([
                "ConstantPoolCache::_resolved_indy_entries",
                "Array<ResolvedIndyEntry>::_data",
                "ResolvedIndyEntry",
                "ResolvedIndyEntry::_cpool_index",
            ])?,
            references: IndexTable { pointer: Some(references), first: SMALL_ARRAY_DATA, entry_size: 2 },
            has_references_in_pool: in_pool.is_some(),
            codelet: structs.all([
                "InterpreterCodelet::_size",
                "InterpreterCodelet::_description",
                "InterpreterCodelet::_bytecode",
            ])?,
        })
    }

    /// Reads what each opcode means. HotSpot's own opcodes change their numbers between releases, but the interpreter
    /// has a codelet for each, whose description is the opcode's name.
    pub fn opcodes(&self, memory: &impl Memory, layout: &Layout) -> Option<Opcodes> {
        let [size, description, opcode] = self.codelet;
        let java = |opcode| mnemonic(opcode).map(|_| Original { opcode, loads_reference: false });
        let mut opcodes: Opcodes = std::array::from_fn(|opcode| java(opcode as u8));
        let mut codelet = layout.interpreter.start;
        while codelet < layout.interpreter.end {
            if let Some(slot @ None) = opcodes.get_mut(memory.i32(codelet + opcode)? as usize) {
                let name = memory.pointer(codelet + description)?;
                let byte = |index| memory.u8(name.wrapping_add(index)).filter(|&byte| byte != 0);
                let name: String = (0..MAX_OPCODE_NAME_BYTES).map_while(byte).map(char::from).collect();
                *slot = Original::of(&name);
            }
            codelet += memory.i32(codelet + size).filter(|&size| size > 0)? as u64;
        }
        Some(opcodes)
    }

    /// Restores the operand of the instruction at the start of `code`. Returns its constant pool index, if it has one.
    fn restore_operand<M: Memory>(
        &self,
        pool: &ConstantPool<M>,
        original: Original,
        code: &mut [u8],
    ) -> Option<Option<u16>> {
        let (memory, name) = (pool.memory, mnemonic(original.opcode)?);
        let cache = || memory.pointer(pool.address.wrapping_add(self.cache));
        // A rewritten index is in the processor's byte order.
        let operand = code[1..].iter().take(if name == "invokedynamic" { 4 } else { 2 });
        let rewritten = operand.rfold(0, |sum, &byte| sum << 8 | u32::from(byte));
        let checked = |table: IndexTable, index: u32, tags: &[u8]| {
            let index = table.pool_index(memory, cache()?, index.into())?;
            tags.contains(&pool.tag(index)?).then_some(index)
        };
        let index = match name {
            _ if original.loads_reference => {
                let owner = if self.has_references_in_pool { pool.address } else { cache()? };
                self.references.pool_index(memory, owner, rewritten.into())?
            }
            "getstatic" | "putstatic" | "getfield" | "putfield" => {
                checked(self.fields, rewritten, &[tag::FIELD])?
            }
            "invokevirtual" | "invokespecial" | "invokestatic" | "invokeinterface" => {
                checked(self.methods, rewritten, &[tag::METHOD, tag::INTERFACE_METHOD])?
            }
            // Until JDK 22 the index is inverted.
            "invokedynamic" => {
                code[3..].fill(0);
                checked(self.call_sites, rewritten.min(!rewritten), &[tag::INVOKE_DYNAMIC])?
            }
            "ldc" => code[1].into(),
            "ldc_w" | "ldc2_w" | "new" | "anewarray" | "checkcast" | "instanceof" | "multianewarray" => {
                u16::from_be_bytes([code[1], code[2]])
            }
            _ => return Some(None),
        };
        match name {
            "ldc" => code[1] = index.try_into().ok()?,
            _ => code[1..3].copy_from_slice(&index.to_be_bytes()),
        }
        Some(Some(index))
    }

    /// Fails on an opcode that is not known, such as a debugger's breakpoint, and on an index that leads to the wrong
    /// kind of constant.
    pub fn restore<M: Memory>(
        &self,
        pool: &ConstantPool<M>,
        opcodes: &Opcodes,
        mut code: Vec<u8>,
    ) -> Option<Restored> {
        let (mut constants, mut offset) = (BTreeMap::new(), 0);
        while offset < code.len() {
            let original = opcodes[usize::from(code[offset])]?;
            code[offset] = original.opcode;
            let end = offset + instruction_len(&code, offset)?;
            if let Some(index) = self.restore_operand(pool, original, &mut code[offset..end])?
                && !constants.contains_key(&index)
            {
                constants.insert(index, pool.text(index)?.into());
            }
            offset = end;
        }
        Some((code, constants.into_iter().collect()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::constant_pool::PoolLayout;
    use super::*;

    /// Memory that repeats a few words everywhere, as freed metadata might hold anything.
    struct Garbage(Vec<u64>);

    impl Memory for Garbage {
        fn aligned(&self, address: u64) -> Option<u64> {
            Some(self.0[(address / 8 % self.0.len() as u64) as usize]).filter(|word| word % 61 != 7)
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn garbage_is_refused_or_becomes_whole_instructions(
            words in prop::collection::vec(prop_oneof![any::<u64>(), (1..20u64).prop_map(|tag| tag * 0x0101_0101_0101_0101), Just(0x0008_0008_0008_0008)], 1..6),
            code in prop::collection::vec(prop_oneof![any::<u8>(), 0..4u8, 0x12..0x15u8, 0xb2..0xbcu8], 0..8),
            is_old: bool,
        ) {
            let table = IndexTable { pointer: (!is_old).then_some(8), first: 8, entry_size: 16 };
            let (fields, methods, call_sites, references) = (table, table, table, table);
            let rewriter =
                RewriterLayout { cache: 16, fields, methods, call_sites, references, has_references_in_pool: is_old, codelet: [0; 3] };
            let opcodes: Opcodes = std::array::from_fn(|opcode| Original::of(mnemonic(opcode as u8).unwrap_or("fast_aldc")));
            let layout = PoolLayout::for_tests(!is_old);
            let pool = ConstantPool { memory: &Garbage(words), layout: &layout, methods: &Default::default(), address: 64 };
            if let Some((restored, _)) = rewriter.restore(&pool, &opcodes, code.clone()) {
                prop_assert_eq!(restored.len(), code.len());
                let mut ends = std::iter::successors(Some(0), |&at| Some(at + instruction_len(&restored, at)?));
                prop_assert!(ends.any(|end| end == restored.len()));
            }
        }
    }
}
