//! Resolves the method ids, stubs, threads and weak references in samples for the collector.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jvmprof_collector::{JavaMethod, ThreadRename};
use jvmprof_jvm::java::Weak;
use jvmprof_jvm::stubs::Stubs;
use jvmprof_model::Thread;
use jvmprof_sampler::payload::LockOwner;
use jvmprof_sampler::threads::ThreadKey;
use jvmprof_symbols::LibraryUnload;

use crate::sync::lock;
use crate::threads::ThreadTracker;
use crate::vm::Vm;

pub struct Resolver {
    vm: &'static Vm,
    threads: Arc<ThreadTracker>,
    stubs: Arc<Stubs>,
    unloaded_libraries: Arc<Mutex<Vec<LibraryUnload>>>,
    /// When method ids were last created for all classes, and how long to wait before doing so again.
    method_id_retry: (Instant, Duration),
}

impl Resolver {
    pub fn new(
        vm: &'static Vm,
        threads: Arc<ThreadTracker>,
        stubs: Arc<Stubs>,
        unloaded_libraries: Arc<Mutex<Vec<LibraryUnload>>>,
    ) -> Self {
        Self {
            vm,
            threads,
            stubs,
            unloaded_libraries,
            method_id_retry: (Instant::now(), Duration::from_secs(1)),
        }
    }

    /// Redefining a class can add methods without an id, and no event reports that. Obsolete methods that are still
    /// running never get an id, so the retries back off exponentially.
    fn create_missing_method_ids(&mut self) {
        let (last, backoff) = self.method_id_retry;
        if last.elapsed() > backoff {
            self.vm.with_attached(|env| self.vm.create_all_method_ids(env));
            self.method_id_retry = (Instant::now(), backoff * 2);
        }
    }
}

impl jvmprof_collector::NameResolver for Resolver {
    fn method(&mut self, id: u64) -> Option<JavaMethod> {
        if id == 0 {
            self.create_missing_method_ids();
            return None;
        }
        // SAFETY: the id came from `AsyncGetCallTrace`.
        self.vm.with_attached(|env| unsafe { self.vm.jvmti.method(env, id as _) }.ok())?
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

    fn release(&mut self, reference: u64) {
        // SAFETY: the collector releases each reference of a sample once.
        self.vm.with_attached(|_| drop(unsafe { Weak::from_word(&self.vm.java, reference) }));
    }

    fn release_if_collected(&mut self, reference: u64) -> bool {
        let release = |env: &mut jni::JNIEnv| {
            // SAFETY: the collector passes no reference that it has released, and keeps this one unless the object has
            // been collected.
            let weak = unsafe { Weak::from_word(&self.vm.java, reference) };
            let is_collected = weak.is_collected(env);
            if !is_collected {
                weak.into_word();
            }
            is_collected
        };
        self.vm.with_attached(release) == Some(true)
    }

    fn take_renames(&mut self) -> Vec<ThreadRename> {
        self.threads.take_renames()
    }

    fn take_unloads(&mut self) -> Vec<LibraryUnload> {
        std::mem::take(&mut lock(&self.unloaded_libraries))
    }
}
