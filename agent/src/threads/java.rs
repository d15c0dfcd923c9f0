//! Joining each `java.lang.Thread` to the kernel's thread that runs it.

use std::sync::Arc;

use jvmprof_model::Thread;
use jvmprof_sampler::jvm::JavaThread;
use jvmprof_sampler::memory::Memory;
use jvmprof_sampler::threads::Tid;

use super::registry::{Name, with_registry};
use crate::jvmti::{Jni, Local};
use crate::vm::Vm;

fn link(vm: &Vm, jni: &Jni, thread: Local, tid: Tid) {
    if let Some((weak, live)) = jni.downgrade(vm.java, thread).map(Arc::new).zip(vm.live()) {
        let (address, java_id) = (jni.read(thread, live.java_thread), jni.read(thread, live.thread_id));
        with_registry(|registry| {
            registry.add_if_unknown(tid);
            registry.set_java_thread(tid, JavaThread(address), java_id);
            registry.set_name(tid, Name::InJava(weak))
        });
    }
}

pub fn on_start(vm: &Vm, jni: &Jni, thread: Local) {
    link(vm, jni, thread, Tid::current());
    super::report_exit_of_current();
}

/// Takes down the thread's last name, for its samples that are still in the rings.
pub fn on_end(vm: &Vm, jni: &Jni, thread: Local) {
    let tid = Tid::current();
    if let Some(described) = describe(vm, jni, thread, tid) {
        with_registry(|registry| {
            registry.set_java_thread(tid, JavaThread(0), described.java_id.unwrap_or(0));
            registry.set_name(tid, Name::Known(described))
        });
    }
    super::report_exit_of_current();
}

pub(super) fn describe(vm: &Vm, jni: &Jni, thread: Local, tid: Tid) -> Option<Thread> {
    let java_id = Some(jni.read(thread, vm.live()?.thread_id));
    Some(Thread::new(tid.0, &vm.jvmti.thread_name(thread).ok()?, java_id))
}

/// Links the threads that started before we were told of such things.
pub fn link_all(vm: &Vm, jni: &Jni, memory: &impl Memory) {
    let Some(live) = vm.live() else { return };
    let threads = vm.jvmti.all_threads(jni).unwrap_or_default();
    jni.expect_references(threads.len());
    for thread in threads {
        let address = jni.read(thread, live.java_thread);
        // A thread clears the field before it frees its `JavaThread`: if it is still set, the read was good.
        let tid = vm
            .hotspot
            .tid_of(memory, JavaThread(address))
            .filter(|_| jni.read(thread, live.java_thread) == address);
        tid.inspect(|&tid| link(vm, jni, thread, tid));
    }
}
