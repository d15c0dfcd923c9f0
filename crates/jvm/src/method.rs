//! A Java method with its line numbers, and the text encoding of the JVM's names.

use std::borrow::Cow;

use jvmprof_model::{Method, MethodKind};
use jvmprof_sampler::record::MethodDefinition;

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
    pub fn line_at(&self, bci: u16) -> u16 {
        self.lines
            .iter()
            .filter(|(start, _)| *start <= bci)
            .max_by_key(|(start, _)| start)
            .map_or(0, |&(_, line)| line)
    }
}
