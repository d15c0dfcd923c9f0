//! What the collector asks of the JVM, and its memory of the answers.

use std::mem;

use foldhash::HashMap;
pub use jvmprof_jvm::method::JavaMethod;
pub(crate) use jvmprof_jvm::method::class_name;
use jvmprof_model::Thread;
use jvmprof_model::footprint::{self, NAME_OVERHEAD};
use jvmprof_sampler::payload::LockOwner;
use jvmprof_sampler::threads::ThreadKey;

use jvmprof_symbols::Departure;

pub trait Vm: Send {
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

fn heap_bytes(java: &JavaMethod) -> usize {
    java.method.text_len() + size_of_val(&*java.lines) + NAME_OVERHEAD * 4 / 3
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
            self.heap_bytes += heap_bytes(&method);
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
