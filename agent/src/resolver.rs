//! Resolves the method ids, stubs, threads and weak references in samples for the collector.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use jvmprof_collector::{JavaMethod, Reference, ThreadRename};
use jvmprof_jvm::java::Weak;
use jvmprof_jvm::stubs::Stubs;
use jvmprof_model::Thread;
use jvmprof_sampler::payload::LockOwner;
use jvmprof_sampler::threads::ThreadKey;
use jvmprof_symbols::LibraryUnload;

use crate::context::RunContext;
use crate::jvm_proxy::JvmProxy;
use crate::native_blocks::BLOCKS;
use crate::sync::lock;
use crate::threads::ThreadTracker;
use crate::vm::Vm;

/// Weak references are deleted so many at a time, since each call wakes the proxy's thread.
const DELETION_BATCH: usize = 256;

pub struct Resolver {
    threads: Arc<ThreadTracker>,
    proxy: Arc<JvmProxy>,
    stubs: Arc<Stubs>,
    unloaded_libraries: Arc<Mutex<Vec<LibraryUnload>>>,
    prefetched_threads: HashMap<ThreadKey, Thread>,
    /// The weak references that the collector has released, and that have yet to be deleted.
    released: Vec<u64>,
    /// When method ids were last created for all classes, and how long to wait before doing so again.
    method_id_retry: (Instant, Duration),
}

impl Resolver {
    pub fn new(run: &RunContext) -> Self {
        Self {
            threads: run.threads.clone(),
            proxy: run.jvm_proxy.clone(),
            stubs: run.stubs.clone(),
            unloaded_libraries: run.unloaded_libraries.clone(),
            prefetched_threads: HashMap::default(),
            released: Vec::new(),
            method_id_retry: (Instant::now(), Duration::from_secs(1)),
        }
    }

    fn delete_released(&mut self) {
        let words = std::mem::take(&mut self.released);
        if !words.is_empty() {
            self.proxy.post(|vm| {
                // SAFETY: the collector releases each reference of a sample once.
                words.into_iter().for_each(|word| drop(unsafe { Weak::from_word(&vm.java, word) }))
            });
        }
    }

    /// Redefining a class can add methods without an id, and no event reports that. Obsolete methods that are still
    /// running never get an id, so the retries back off exponentially.
    fn create_missing_method_ids(&mut self, vm: &Vm) {
        let (last, backoff) = self.method_id_retry;
        if last.elapsed() > backoff {
            vm.with_attached(|env| vm.create_all_method_ids(env));
            self.method_id_retry = (Instant::now(), backoff * 2);
        }
    }
}

impl Drop for Resolver {
    fn drop(&mut self) {
        self.delete_released();
    }
}

impl jvmprof_collector::NameResolver for Resolver {
    /// This call bypasses the proxy, because waiting for that thread would give the class time to be unloaded.
    fn method(&mut self, id: u64) -> Option<JavaMethod> {
        let vm = Vm::get()?;
        if id == 0 {
            self.create_missing_method_ids(vm);
            return None;
        }
        // SAFETY: the id came from `AsyncGetCallTrace`.
        vm.with_attached(|env| unsafe { vm.jvmti.method(env, id as _) }.ok())?
    }

    fn stub(&mut self, address: u64) -> Option<String> {
        self.stubs.name_at(address)
    }

    fn prefetch_threads(&mut self, keys: &[ThreadKey]) {
        self.prefetched_threads = self.threads.describe(keys, &self.proxy);
    }

    fn thread(&mut self, key: ThreadKey) -> Thread {
        let prefetched = self.prefetched_threads.remove(&key);
        prefetched.unwrap_or_else(|| self.threads.describe(&[key], &self.proxy)[&key].clone())
    }

    fn key_of(&mut self, owner: LockOwner) -> Option<ThreadKey> {
        self.threads.key_of(owner)
    }

    fn release(&mut self, reference: Reference) {
        match reference {
            Reference::Block(reference) => BLOCKS.release(reference),
            Reference::Object(word) => self.released.push(word),
        }
        if self.released.len() >= DELETION_BATCH {
            self.delete_released();
        }
    }

    fn release_if_freed(&mut self, reference: Reference) -> bool {
        match reference {
            Reference::Block(reference) => !BLOCKS.has(reference),
            Reference::Object(word) => {
                // SAFETY: the collector passes no reference that it has released.
                let is_collected = unsafe { Weak::is_cleared(word) };
                is_collected.then(|| self.release(reference)).is_some()
            }
        }
    }

    fn take_renames(&mut self) -> Vec<ThreadRename> {
        self.threads.take_renames()
    }

    fn take_unloads(&mut self) -> Vec<LibraryUnload> {
        std::mem::take(&mut lock(&self.unloaded_libraries))
    }
}
