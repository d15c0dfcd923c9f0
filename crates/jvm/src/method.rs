//! A Java method with its line numbers, and the text encoding of the JVM's names.

use std::borrow::Cow;

use jvmprof_model::{Method, MethodKind};
use jvmprof_sampler::hotspot::method::MethodLayout;
use jvmprof_sampler::memory::Memory;
use jvmprof_sampler::record::{MethodDefinition, Record, RecordBuilder};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JavaMethod {
    pub method: Method,
    /// The bytecode index at which each line starts, and the line, in any order.
    pub lines: Box<[(u16, u16)]>,
}

/// Decodes modified UTF-8.
pub fn java_text(bytes: &[u8]) -> Cow<'_, str> {
    simd_cesu8::mutf8::decode_lossy(bytes)
}

/// Decodes a class name. HotSpot puts `+` before a hidden class's address; the result has a dot there, as in JVMTI.
pub fn class_name(bytes: &[u8]) -> String {
    let name = java_text(bytes);
    name.rsplit_once("+0x").map_or(name.to_string(), |(name, address)| format!("{name}.0x{address}"))
}

impl From<MethodDefinition<'_>> for JavaMethod {
    fn from(definition: MethodDefinition) -> Self {
        let [class, name, signature] = definition.names.map(|bytes| bytes.iter().collect::<Vec<_>>());
        let (owner, name, signature) =
            (class_name(&class).into(), java_text(&name).into(), java_text(&signature).into());
        let method =
            Method { kind: MethodKind::Java, owner, name, signature, modifiers: definition.modifiers };
        Self { method, lines: definition.lines().collect() }
    }
}

impl JavaMethod {
    /// Reads the `Method` at `address` as a signal handler does. The `buffer` must have room for a definition.
    pub fn read(
        memory: &impl Memory,
        methods: &MethodLayout,
        address: u64,
        buffer: &mut [u64],
    ) -> Option<Self> {
        let mut builder = RecordBuilder::new(buffer);
        methods.define(memory, &methods.at(memory, address)?, 0, &mut builder)?;
        let Record::Definition(definition) = Record::parse(builder.finish())? else { return None };
        Some(definition.into())
    }

    pub fn line_at(&self, bci: u16) -> u16 {
        self.lines
            .iter()
            .filter(|(start, _)| *start <= bci)
            .max_by_key(|(start, _)| start)
            .map_or(0, |&(_, line)| line)
    }
}
