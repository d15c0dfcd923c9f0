//! Resolves the method ids, stubs, threads and weak references in samples for the collector.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jvmprof_collector::{JavaMethod, Reference, ThreadRename};
use jvmprof_jvm::java::Weak;
use jvmprof_jvm::stubs::Stubs;
use jvmprof_model::Thread;
use jvmprof_sampler::payload::LockOwner;
use jvmprof_sampler::threads::ThreadKey;
use jvmprof_symbols::LibraryUnload;

use crate::native_blocks::BLOCKS;
use crate::sync::lock;
use crate::threads::ThreadTracker;
use crate::vm::Vm;

pub struct Resolver {
    threads: Arc<ThreadTracker>,
    stubs: Arc<Stubs>,
    unloaded_libraries: Arc<Mutex<Vec<LibraryUnload>>>,
    /// When method ids were last created for all classes, and how long to wait before doing so again.
    method_id_retry: (Instant, Duration),
}

impl Resolver {
    pub fn new(
        threads: Arc<ThreadTracker>,
        stubs: Arc<Stubs>,
        unloaded_libraries: Arc<Mutex<Vec<LibraryUnload>>>,
    ) -> Self {
        Self { threads, stubs, unloaded_libraries, method_id_retry: (Instant::now(), Duration::from_secs(1)) }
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

impl jvmprof_collector::NameResolver for Resolver {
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

    fn thread(&mut self, key: ThreadKey) -> Thread {
        self.threads.describe(key)
    }

    fn key_of(&mut self, owner: LockOwner) -> Option<ThreadKey> {
        self.threads.key_of(owner)
    }

    fn release(&mut self, reference: Reference) {
        match (reference, Vm::get()) {
            (Reference::Block(reference), _) => BLOCKS.release(reference),
            (Reference::Object(word), Some(vm)) => {
                // SAFETY: the collector releases each reference of a sample once.
                _ = vm.with_attached(|_| drop(unsafe { Weak::from_word(&vm.java, word) }))
            }
            (Reference::Object(_), None) => {}
        }
    }

    fn release_if_freed(&mut self, reference: Reference) -> bool {
        let (reference, vm) = match (reference, Vm::get()) {
            (Reference::Block(reference), _) => return !BLOCKS.has(reference),
            (Reference::Object(word), Some(vm)) => (word, vm),
            (Reference::Object(_), None) => return true,
        };
        let release = |env: &mut jni::JNIEnv| {
            // SAFETY: the collector passes no reference that it has released, and keeps this one unless the object has
            // been collected.
            let weak = unsafe { Weak::from_word(&vm.java, reference) };
            let is_collected = weak.is_collected(env);
            if !is_collected {
                weak.into_word();
            }
            is_collected
        };
        // At an abrupt exit the JVM cannot be called, and while its heap is full this thread cannot attach.
        // SAFETY: the collector passes no reference that it has released.
        vm.with_attached(release).unwrap_or_else(|| unsafe { Weak::is_cleared(reference) })
    }

    fn take_renames(&mut self) -> Vec<ThreadRename> {
        self.threads.take_renames()
    }

    fn take_unloads(&mut self) -> Vec<LibraryUnload> {
        std::mem::take(&mut lock(&self.unloaded_libraries))
    }
}
