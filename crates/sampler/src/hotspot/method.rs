//! Reads HotSpot's `Method` and `Klass`: computes their keys, and copies their names and line tables.

use core::ops::Range;

use super::stream::CompressedStream;
use crate::arch::WORD;
use crate::memory::Memory;
use crate::record::RecordBuilder;

/// Longer names are truncated to this many bytes.
const MAX_NAME_BYTES: u64 = 8192;
/// Further entries of a method's line table are left out.
const MAX_LINES: usize = 16_384;
/// The maximum size of a method definition, in words.
pub const MAX_DEFINITION_WORDS: usize = 5 + 3 * MAX_NAME_BYTES as usize / 8 + MAX_LINES;
/// The access flags that class files define. The JVM keeps its internal flags in the same field.
const MODIFIERS: u16 = 0x1dff;
const NATIVE: u16 = 0x100;

#[derive(Clone, Default)]
pub struct MethodLayout {
    pub access_flags: u64,
    /// The offset of a method's `ConstMethod` pointer. The following fields describe the `ConstMethod`.
    pub const_method: u64,
    pub bytecodes: u64,
    pub code_size: u64,
    pub flags: u64,
    pub has_lines: u16,
    pub name_index: u64,
    pub descriptor_index: u64,
    /// The offset of a `ConstMethod`'s constant pool pointer. The next two fields describe the constant pool.
    pub pool: u64,
    pub pool_entries: u64,
    pub pool_holder: u64,
    pub class_name: u64,
    pub symbol_length: u64,
    pub symbol_body: u64,
    pub streams_avoid_zero: bool,
}

/// The addresses of one method's structures.
pub struct Method {
    address: u64,
    const_method: u64,
    pub pool: u64,
    class_name: u64,
    name: u64,
}

/// One step of a hash. For a given `sum`, different values give different results.
fn mix(sum: u64, value: u64) -> u64 {
    let product = (sum ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 29
}

impl MethodLayout {
    #[inline]
    pub fn at(&self, memory: &impl Memory, address: u64) -> Option<Method> {
        let const_method = memory.pointer(address + self.const_method)?;
        let pool = memory.pointer(const_method + self.pool)?;
        let class_name = memory.pointer(memory.pointer(pool + self.pool_holder)? + self.class_name)?;
        let name = self.symbol(memory, pool, const_method + self.name_index)?;
        Some(Method { address, const_method, pool, class_name, name })
    }

    fn symbol(&self, memory: &impl Memory, pool: u64, index: u64) -> Option<u64> {
        // JDK 8 marks some entries in their lowest bit.
        memory
            .pointer(pool + self.pool_entries + u64::from(memory.u16(index)?) * WORD)
            .map(|entry| entry & !1)
    }

    /// Mixes a symbol's identity into `sum`. A symbol's first word holds a random hash, which distinguishes it from
    /// earlier symbols at the same address. The word also holds a reference count, which changes and is left out.
    fn symbol_key(&self, memory: &impl Memory, sum: u64, symbol: u64) -> Option<u64> {
        // The count follows the length where that comes first, as until JDK 11, and otherwise comes first itself.
        let reference_count = if self.symbol_length == 0 { 0xffff_0000 } else { 0xffff };
        Some(mix(mix(sum, symbol), memory.word(symbol)? & !reference_count))
    }

    /// A key that identifies the method, and differs from that of a method that reuses its address after class
    /// unloading.
    #[inline]
    pub fn key(&self, memory: &impl Memory, method: &Method) -> Option<u64> {
        let sizes = memory.bytes(method.const_method + self.code_size, 8)?;
        let sum = [method.address, method.pool, method.name, sizes].into_iter().fold(0, mix);
        self.symbol_key(memory, sum, method.class_name)
    }

    pub(crate) fn class_key(&self, memory: &impl Memory, class: u64) -> Option<u64> {
        self.symbol_key(memory, 0, memory.pointer(class + self.class_name)?)
    }

    /// The address range of a class's name.
    pub fn name_of_class(&self, memory: &impl Memory, class: u64) -> Option<Range<u64>> {
        self.text_of(memory, memory.pointer(class + self.class_name)?)
    }

    fn text_of(&self, memory: &impl Memory, symbol: u64) -> Option<Range<u64>> {
        let start = symbol + self.symbol_body;
        Some(start..start + u64::from(memory.u16(symbol + self.symbol_length)?))
    }

    /// The method's descriptor. Checking its first byte rejects most pointers that are not methods.
    fn descriptor(&self, memory: &impl Memory, method: &Method) -> Option<u64> {
        let descriptor = self.symbol(memory, method.pool, method.const_method + self.descriptor_index)?;
        memory.matches(descriptor + self.symbol_body, b"(").then_some(descriptor)
    }

    /// The address ranges of a method's class name, name and descriptor.
    pub fn names(&self, memory: &impl Memory, method: &Method) -> Option<[Range<u64>; 3]> {
        let text = |symbol| self.text_of(memory, symbol);
        Some([text(method.class_name)?, text(method.name)?, text(self.descriptor(memory, method)?)?])
    }

    pub fn is_native(&self, memory: &impl Memory, address: u64) -> bool {
        memory.u16(address + self.access_flags).is_some_and(|flags| flags & NATIVE != 0)
    }

    #[inline]
    pub fn bytecodes(&self, memory: &impl Memory, method: &Method) -> Option<Range<u64>> {
        let start = method.const_method + self.bytecodes;
        Some(start..start + u64::from(memory.u16(method.const_method + self.code_size)?))
    }

    fn copy_symbol(&self, memory: &impl Memory, symbol: u64, builder: &mut RecordBuilder) -> Option<()> {
        let len = u64::from(memory.u16(symbol + self.symbol_length)?);
        builder.copy(memory, symbol + self.symbol_body, len.min(MAX_NAME_BYTES))
    }

    /// Writes the method's definition. Fails if `method` turns out not to be a method.
    pub fn define(
        &self,
        memory: &impl Memory,
        method: &Method,
        key: u64,
        builder: &mut RecordBuilder,
    ) -> Option<()> {
        let descriptor = self.descriptor(memory, method)?;
        builder.begin_definition(key, memory.u16(method.address + self.access_flags)? & MODIFIERS)?;
        for symbol in [method.class_name, method.name, descriptor] {
            self.copy_symbol(memory, symbol, builder)?;
        }
        if memory.u16(method.const_method + self.flags)? & self.has_lines == 0 {
            return Some(());
        }
        // The line table follows the bytecodes. Each entry holds the deltas of the index and the line, in one byte if
        // they fit.
        let at = self.bytecodes(memory, method)?.end;
        let (mut stream, mut bci, mut line) =
            (CompressedStream { memory, at, avoids_zero: self.streams_avoid_zero }, 0, 0);
        for _ in 0..MAX_LINES {
            let steps = match stream.byte()? {
                0 => break,
                0xff => (stream.signed()?, stream.signed()?),
                both => (i32::from(both >> 3), i32::from(both & 7)),
            };
            (bci, line) = (bci + steps.0, line + steps.1);
            builder.line(bci as u16, line as u16)?;
        }
        Some(())
    }

    pub(crate) fn define_class(
        &self,
        memory: &impl Memory,
        class: u64,
        key: u64,
        builder: &mut RecordBuilder,
    ) -> Option<()> {
        builder.begin_definition(key, 0)?;
        self.copy_symbol(memory, memory.pointer(class + self.class_name)?, builder)?;
        builder.copy(memory, 0, 0).and(builder.copy(memory, 0, 0))
    }
}
