//! Reads the entries of a class's `ConstantPool`, and formats them much as `javap` does.

use anyhow::Result;
use jvmprof_sampler::arch::WORD;
use jvmprof_sampler::hotspot::method::MethodLayout;
use jvmprof_sampler::memory::Memory;

use super::bytes::copy_bytes;
use crate::hotspot::structs::VmStructs;
use crate::method::{class_name, java_text};

/// A string constant is cut after this many bytes, and any other symbol after the second number.
const MAX_STRING_BYTES: u64 = 200;
const MAX_NAME_BYTES: u64 = 2000;
/// An `Array` of bytes or shorts has its elements after a length of 32 bits.
pub(super) const SMALL_ARRAY_DATA: u64 = 4;

/// The tags of the class file format, and from 100 on HotSpot's own.
pub(super) mod tag {
    pub const UTF8: u8 = 1;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const LONG: u8 = 5;
    pub const DOUBLE: u8 = 6;
    pub const CLASS: u8 = 7;
    pub const STRING: u8 = 8;
    pub const FIELD: u8 = 9;
    pub const METHOD: u8 = 10;
    pub const INTERFACE_METHOD: u8 = 11;
    pub const NAME_AND_TYPE: u8 = 12;
    pub const METHOD_HANDLE: u8 = 15;
    pub const METHOD_TYPE: u8 = 16;
    pub const DYNAMIC: u8 = 17;
    pub const INVOKE_DYNAMIC: u8 = 18;
    pub const UNRESOLVED_CLASS: u8 = 100;
    pub const CLASS_IN_ERROR: u8 = 103;
    pub const METHOD_HANDLE_IN_ERROR: u8 = 104;
    pub const METHOD_TYPE_IN_ERROR: u8 = 105;
    pub const DYNAMIC_IN_ERROR: u8 = 106;
}

enum SourceFileIndex {
    InPool(u64),
    /// Until JDK 14.
    InClass(u64),
}

pub(super) struct PoolLayout {
    tags: u64,
    /// Whether a class's entry holds the index of its name. In JDK 8 it holds a pointer.
    has_class_name_indices: bool,
    source_file: SourceFileIndex,
}

impl PoolLayout {
    #[cfg(test)]
    pub fn for_tests(has_class_name_indices: bool) -> Self {
        Self { tags: 8, has_class_name_indices, source_file: SourceFileIndex::InPool(0) }
    }

    pub fn of(structs: &VmStructs) -> Result<Self> {
        Ok(Self {
            tags: structs.required("ConstantPool::_tags")?,
            has_class_name_indices: structs.field("ConstantPool::_resolved_klasses").is_some(),
            source_file: match structs.field("InstanceKlass::_source_file_name_index") {
                Some(field) => SourceFileIndex::InClass(field),
                None => SourceFileIndex::InPool(structs.required("ConstantPool::_source_file_name_index")?),
            },
        })
    }
}

pub(super) struct ConstantPool<'a, M> {
    pub memory: &'a M,
    pub layout: &'a PoolLayout,
    pub methods: &'a MethodLayout,
    pub address: u64,
}

impl<M: Memory> ConstantPool<'_, M> {
    pub fn tag(&self, index: u16) -> Option<u8> {
        let tags = self.memory.pointer(self.address.wrapping_add(self.layout.tags))?;
        (i32::from(index) < self.memory.i32(tags)?).then_some(())?;
        self.memory.u8(tags.wrapping_add(SMALL_ARRAY_DATA + u64::from(index)))
    }

    fn slot(&self, index: u16) -> Option<u64> {
        self.memory.word(self.address.wrapping_add(self.methods.pool_entries + u64::from(index) * WORD))
    }

    /// The two indices that an entry holds, the low one first.
    fn indices(&self, index: u16) -> Option<(u16, u16)> {
        self.slot(index).map(|slot| (slot as u16, (slot >> 16) as u16))
    }

    /// JDK 8 marks some pointers to symbols in their lowest bit.
    fn symbol(&self, pointer: u64, max_bytes: u64) -> Option<Vec<u8>> {
        let symbol = pointer & !1;
        let len = u64::from(self.memory.u16(symbol.wrapping_add(self.methods.symbol_length))?);
        copy_bytes(self.memory, symbol.wrapping_add(self.methods.symbol_body), len.min(max_bytes))
    }

    fn utf8(&self, index: u16) -> Option<String> {
        (self.tag(index)? == tag::UTF8).then_some(())?;
        Some(java_text(&self.symbol(self.slot(index)?, MAX_NAME_BYTES)?).into())
    }

    fn class(&self, index: u16) -> Option<String> {
        let symbol = match self.slot(index)? {
            _ if self.layout.has_class_name_indices => return self.utf8(self.indices(index)?.1),
            unresolved if unresolved & 1 != 0 => unresolved,
            class => self.memory.pointer(class.wrapping_add(self.methods.class_name))?,
        };
        Some(class_name(&self.symbol(symbol, MAX_NAME_BYTES)?))
    }

    fn name_and_type(&self, index: u16) -> Option<String> {
        (self.tag(index)? == tag::NAME_AND_TYPE).then_some(())?;
        let (name, descriptor) = self.indices(index)?;
        Some(format!("{}:{}", self.utf8(name)?, self.utf8(descriptor)?))
    }

    fn member(&self, index: u16) -> Option<String> {
        let (class, name_and_type) = self.indices(index)?;
        Some(format!("{}.{}", self.class(class)?, self.name_and_type(name_and_type)?))
    }

    fn string(&self, symbol: u64) -> Option<String> {
        // Until JDK 16, the JVM may have patched an anonymous class's string with any object.
        if symbol & !1 == 0 {
            return Some("(an object)".into());
        }
        let bytes = self.symbol(symbol, MAX_STRING_BYTES + 1)?;
        let (kept, rest) = bytes.split_at(bytes.len().min(MAX_STRING_BYTES as usize));
        Some(format!("{:?}{}", java_text(kept), if rest.is_empty() { "" } else { "…" }))
    }

    pub fn text(&self, index: u16) -> Option<String> {
        let slot = self.slot(index)?;
        match self.tag(index)? {
            tag::INTEGER => Some((slot as i32).to_string()),
            tag::FLOAT => Some(format!("{:?}f", f32::from_bits(slot as u32))),
            tag::LONG => Some(format!("{}l", slot as i64)),
            tag::DOUBLE => Some(format!("{:?}d", f64::from_bits(slot))),
            tag::STRING => self.string(slot),
            tag::CLASS | tag::UNRESOLVED_CLASS | tag::CLASS_IN_ERROR => self.class(index),
            tag::FIELD | tag::METHOD | tag::INTERFACE_METHOD => self.member(index),
            tag::METHOD_HANDLE | tag::METHOD_HANDLE_IN_ERROR => self.member(self.indices(index)?.1),
            tag::METHOD_TYPE | tag::METHOD_TYPE_IN_ERROR => self.utf8(slot as u16),
            tag::DYNAMIC | tag::DYNAMIC_IN_ERROR | tag::INVOKE_DYNAMIC => {
                self.name_and_type(self.indices(index)?.1)
            }
            _ => None,
        }
    }

    pub fn source_file(&self) -> Option<String> {
        let field = match self.layout.source_file {
            SourceFileIndex::InPool(field) => self.address.wrapping_add(field),
            SourceFileIndex::InClass(field) => {
                self.memory.pointer(self.address.wrapping_add(self.methods.pool_holder))?.wrapping_add(field)
            }
        };
        self.utf8(self.memory.u16(field)?)
    }
}
