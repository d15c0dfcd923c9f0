//! Passes the JVM's events on to the controller and to the current run.

use std::ops::Range;

use jvmprof_jvm::jvmti::events::Listener;
use jvmprof_jvm::jvmti::{Jni, Local};

use crate::context::Engine;
use crate::hooks::thread_lifetime;
use crate::vm::Vm;
use crate::{current_run, probes, profiler, sampling, walking};

pub struct AgentListener;

fn for_each_engine(event: impl Fn(&dyn Engine)) {
    if let Some(run) = current_run::get() {
        run.engines.iter().for_each(|engine| event(engine.as_ref()));
    }
}

impl Listener for AgentListener {
    fn vm_init(&self, jni: &Jni) {
        if let Some(vm) = Vm::get() {
            vm.on_vm_init(jni);
            profiler::on_vm_init(vm, sampling::on_vm_init(jni));
        }
    }

    fn vm_death(&self) {
        if let Some(vm) = Vm::get() {
            vm.note_death();
            profiler::on_vm_death();
            vm.await_detached();
        }
    }

    fn thread_start(&self, jni: &Jni, thread: Local) {
        if let Some(run) = current_run::get() {
            run.threads.on_java_start(jni, thread);
            thread_lifetime::watch_exit();
            run.engines.iter().for_each(|engine| engine.on_thread_start(&run, jni));
        }
    }

    fn thread_end(&self, jni: &Jni, thread: Local) {
        if let Some(run) = current_run::get() {
            run.threads.on_java_end(jni, thread);
            thread_lifetime::watch_exit();
        }
    }

    fn class_prepare(&self, jni: &Jni, class: Local) {
        if let Some(vm) = Vm::get() {
            vm.jvmti.method_ids(class);
            probes::on_class_prepare(jni, class);
        }
    }

    fn class_file_load(&self, name: Option<&[u8]>, class: &[u8]) -> Option<Vec<u8>> {
        current_run::get()?.probes.rewrite(name, class)
    }

    fn dynamic_code_generated(&self, name: &str, code: Range<u64>) {
        if let Some(run) = current_run::get() {
            run.stubs.add(name, code);
            if name == "Interpreter" {
                walking::on_interpreter_generated(run.vm);
            }
        }
    }

    fn gc_start(&self) {
        for_each_engine(|engine| engine.on_gc_start());
    }

    fn gc_finish(&self) {
        for_each_engine(|engine| engine.on_gc_finish());
    }

    fn monitor_contended_enter(&self, jni: &Jni, thread: Local, object: Local) {
        for_each_engine(|engine| engine.on_contended_enter(jni, thread, object));
    }

    fn monitor_contended_entered(&self, jni: &Jni, thread: Local, object: Local) {
        for_each_engine(|engine| engine.on_contended_entered(jni, thread, object));
    }

    fn sampled_object_alloc(&self, jni: &Jni, object: Local, class: Local, size: u64) {
        for_each_engine(|engine| engine.on_allocation(jni, object, class, size));
    }
}
