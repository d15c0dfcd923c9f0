//! The collector's questions, put to the JVM.

use std::time::{Duration, Instant};

use jvmprof_collector::JavaMethod;
use jvmprof_model::Thread;
use jvmprof_sampler::payload::LockOwner;
use jvmprof_sampler::threads::ThreadKey;
use jvmprof_symbols::Departure;

use crate::jvmti::Jni;
use crate::vm::Vm;
use crate::{hooks, stubs, threads};

pub struct Names {
    vm: &'static Vm,
    /// When method ids were last created for all classes, and how long to wait before doing so again.
    renewal: (Instant, Duration),
}

impl Names {
    pub fn new(vm: &'static Vm) -> Self {
        Self { vm, renewal: (Instant::now(), Duration::from_secs(1)) }
    }

    /// Redefining a class can add methods, which then have no id, and no event tells of it. Replaced
    /// methods that still run never get one, hence the growing wait.
    fn renew_method_ids(&mut self) {
        let (last, wait) = self.renewal;
        if last.elapsed() > wait {
            self.vm.with_attached(|jni| self.vm.create_all_method_ids(jni));
            self.renewal = (Instant::now(), wait * 2);
        }
    }
}

impl jvmprof_collector::Vm for Names {
    fn method(&mut self, id: u64) -> Option<JavaMethod> {
        if id == 0 {
            self.renew_method_ids();
            return None;
        }
        // SAFETY: the id came from `AsyncGetCallTrace`.
        self.vm.with_attached(|jni| unsafe { self.vm.jvmti.method(jni, id as _) }.ok())?
    }

    fn stub(&mut self, address: u64) -> Option<String> {
        stubs::name_at(address)
    }

    fn thread(&mut self, key: ThreadKey) -> Thread {
        threads::describe(self.vm, key)
    }

    fn key_of(&mut self, owner: LockOwner) -> Option<ThreadKey> {
        threads::key_of(owner)
    }

    fn release(&mut self, reference: u64) {
        // SAFETY: the collector releases each reference of a sample once.
        self.vm.with_attached(|jni| unsafe { jni.release(reference) });
    }

    fn release_if_collected(&mut self, reference: u64) -> bool {
        // SAFETY: as above, and it asks about none that it has released.
        let release = |jni: &Jni| unsafe { jni.is_collected(reference).then(|| jni.release(reference)) };
        self.vm.with_attached(release).flatten().is_some()
    }

    fn departures(&mut self) -> Vec<Departure> {
        hooks::take_departures()
    }
}
