//! What the collector asks of the JVM, and its memory of the answers.

use std::borrow::Cow;
use std::mem;

use foldhash::HashMap;
use jvmprof_model::footprint::{self, NAME_OVERHEAD};
use jvmprof_model::{Method, MethodKind, Thread};
use jvmprof_sampler::payload::LockOwner;
use jvmprof_sampler::record::Definition;
use jvmprof_sampler::threads::ThreadKey;

use jvmprof_symbols::Departure;

pub trait Vm {
    /// The method with this JVMTI id, or `None` if its class is gone.
    fn method(&mut self, id: u64) -> Option<JavaMethod>;
    /// The name of the stub that holds `address`.
    fn stub(&mut self, address: u64) -> Option<String>;
    fn thread(&mut self, key: ThreadKey) -> Thread;
    /// The thread that `owner` is, unless it has ended or is a virtual one.
    fn key_of(&mut self, owner: LockOwner) -> Option<ThreadKey>;
    /// Deletes a weak reference.
    fn release(&mut self, reference: u64);
    /// Deletes it if its object is gone, and says whether it was.
    fn release_if_collected(&mut self, reference: u64) -> bool;
    /// The libraries that have been unloaded since the last call.
    fn departures(&mut self) -> Vec<Departure>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JavaMethod {
    pub method: Method,
    /// The bytecode index at which each line starts, and the line, in any order.
    pub lines: Box<[(u16, u16)]>,
}

pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    simd_cesu8::mutf8::decode_lossy(bytes)
}

/// JVMTI spells a hidden class with a dot before its address.
pub(crate) fn class_name(bytes: &[u8]) -> String {
    let name = text(bytes);
    name.rsplit_once("+0x").map_or(name.to_string(), |(name, address)| format!("{name}.0x{address}"))
}

impl From<Definition<'_>> for JavaMethod {
    fn from(definition: Definition) -> Self {
        let [class, name, signature] = definition.names.map(|bytes| bytes.iter().collect::<Vec<_>>());
        let (owner, name, signature) =
            (class_name(&class).into(), text(&name).into(), text(&signature).into());
        let method =
            Method { kind: MethodKind::Java, owner, name, signature, modifiers: definition.modifiers };
        Self { method, lines: definition.lines().collect() }
    }
}

impl JavaMethod {
    pub(crate) fn line_at(&self, bci: u16) -> u16 {
        self.lines
            .iter()
            .filter(|(start, _)| *start <= bci)
            .max_by_key(|(start, _)| start)
            .map_or(0, |&(_, line)| line)
    }

    fn heap_bytes(&self) -> usize {
        self.method.text_len() + size_of_val(&*self.lines) + NAME_OVERHEAD * 4 / 3
    }
}

/// Methods are named once, at their first sample, so they keep their names after their class is unloaded.
/// When the memory is full, those that have not been used since it last was are let go.
pub(crate) struct JavaMethods {
    recent: HashMap<u64, JavaMethod>,
    older: HashMap<u64, JavaMethod>,
    heap_bytes: usize,
}

impl JavaMethods {
    pub fn new() -> Self {
        Self { recent: HashMap::default(), older: HashMap::default(), heap_bytes: 0 }
    }

    pub fn get(&mut self, key: u64, ask: impl FnOnce() -> Option<JavaMethod>) -> Option<&JavaMethod> {
        if !self.recent.contains_key(&key) {
            let method = self.older.remove(&key).or_else(ask)?;
            self.heap_bytes += method.heap_bytes();
            self.recent.insert(key, method);
        }
        self.recent.get(&key)
    }

    /// Keeps both generations within `limit`, and says whether a new one began.
    pub fn trim(&mut self, limit: usize) -> bool {
        let is_full = footprint::of_map(&self.recent) + self.heap_bytes > limit / 2;
        if is_full {
            (self.older, self.heap_bytes) = (mem::take(&mut self.recent), 0);
        }
        is_full
    }
}
