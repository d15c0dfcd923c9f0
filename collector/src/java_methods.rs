//! The collector's view of the JVM, and its cache of Java methods.

use std::mem;

use foldhash::HashMap;
pub use jvmprof_jvm::method::JavaMethod;
pub(crate) use jvmprof_jvm::method::class_name;
use jvmprof_model::Thread;
use jvmprof_model::footprint::{self, NAME_OVERHEAD};
use jvmprof_sampler::payload::LockOwner;
use jvmprof_sampler::threads::ThreadKey;
use jvmprof_symbols::LibraryUnload;

use crate::renames::ThreadRename;

/// How the agent knows a sampled allocation that it tracks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    /// A JNI weak reference.
    Object(u64),
    /// An entry in the table of native blocks.
    Block(u64),
}

pub trait NameResolver: Send {
    /// The method with this JVMTI id, or `None` if its class is gone.
    fn method(&mut self, id: u64) -> Option<JavaMethod>;
    /// The name of the stub that holds `address`.
    fn stub(&mut self, address: u64) -> Option<String>;
    /// Announces the threads that [`Self::thread`] is about to be asked for.
    fn prefetch_threads(&mut self, _keys: &[ThreadKey]) {}
    fn thread(&mut self, key: ThreadKey) -> Thread;
    /// The key of a lock's owner, unless the owner has ended or is a virtual thread.
    fn key_of(&mut self, owner: LockOwner) -> Option<ThreadKey>;
    /// Deletes a reference.
    fn release(&mut self, reference: Reference);
    /// Deletes a reference if its object has been collected or its block freed, and returns whether it did.
    fn release_if_freed(&mut self, reference: Reference) -> bool;
    /// The libraries that have been unloaded since the last call.
    fn take_unloads(&mut self) -> Vec<LibraryUnload>;
    /// The renames of threads since the last call, oldest first.
    fn take_renames(&mut self) -> Vec<ThreadRename> {
        Vec::new()
    }
}

fn heap_bytes(java: &JavaMethod) -> usize {
    java.method.text_len() + size_of_val(&*java.lines) + NAME_OVERHEAD * 4 / 3
}

/// A cache of two generations. A method is resolved at its first sample, so it keeps its name after its class is
/// unloaded. When the cache is full, it evicts the methods that have not been used since it was last full.
pub(crate) struct JavaMethods {
    recent: HashMap<u64, JavaMethod>,
    older: HashMap<u64, JavaMethod>,
    heap_bytes: usize,
}

impl JavaMethods {
    pub fn new() -> Self {
        Self { recent: HashMap::default(), older: HashMap::default(), heap_bytes: 0 }
    }

    pub fn get(&mut self, key: u64, resolve: impl FnOnce() -> Option<JavaMethod>) -> Option<&JavaMethod> {
        if !self.recent.contains_key(&key) {
            let method = self.older.remove(&key).or_else(resolve)?;
            self.heap_bytes += heap_bytes(&method);
            self.recent.insert(key, method);
        }
        self.recent.get(&key)
    }

    /// Keeps both generations within `limit`, and returns whether a new generation has begun.
    pub fn trim(&mut self, limit: usize) -> bool {
        let is_full = footprint::of_map(&self.recent) + self.heap_bytes > limit / 2;
        if is_full {
            (self.older, self.heap_bytes) = (mem::take(&mut self.recent), 0);
        }
        is_full
    }
}
