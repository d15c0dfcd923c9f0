//! Passes the JVM's events on to the controller and to the current run.

use std::ops::Range;

use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_jvm::jvmti::events::Listener;

use crate::agent::Agent;
use crate::context::Engine;
use crate::controller::Exit;
use crate::hooks::thread_lifetime;
use crate::memory::Role;
use crate::vm::Vm;
use crate::{current_run, probes, sampling, self_check};

pub struct AgentListener;

fn for_each_engine(mut event: impl FnMut(&dyn Engine)) {
    if let Some(run) = current_run::get() {
        run.engines.iter().for_each(|engine| event(engine.as_ref()));
    }
}

impl Listener for AgentListener {
    fn vm_init(&self, env: &mut JNIEnv) {
        if let Some((agent, vm)) = Agent::get().zip(Vm::get()) {
            vm.on_vm_init(env);
            agent.on_vm_init(sampling::on_vm_init(env));
        }
    }

    fn vm_death(&self) {
        if let Some(agent) = Agent::get() {
            agent.on_exit(Exit::Orderly);
        }
    }

    fn thread_start(&self, env: &mut JNIEnv, thread: &JObject) {
        if let Some(run) = current_run::get() {
            run.threads.on_java_start(env, thread);
            thread_lifetime::register_exit_destructor();
            run.engines.iter().for_each(|engine| engine.on_thread_start(&run, env));
        }
    }

    fn thread_end(&self, env: &mut JNIEnv, thread: &JObject) {
        if let Some(run) = current_run::get() {
            run.threads.on_java_end(env, thread);
            thread_lifetime::register_exit_destructor();
        }
    }

    fn class_prepare(&self, env: &mut JNIEnv, class: &JObject) {
        if let Some(vm) = Vm::get() {
            vm.jvmti.method_ids(class);
            probes::on_class_prepare(env, class);
        }
    }

    fn class_file_load(&self, name: Option<&[u8]>, class: &[u8]) -> Option<Vec<u8>> {
        current_run::get()?.probes.rewrite(name, class)
    }

    fn dynamic_code_generated(&self, name: &str, code: Range<u64>) {
        if let Some(run) = current_run::get() {
            run.stubs.add(name, code);
            if name == "Interpreter" {
                Vm::get().map(self_check::on_interpreter_generated);
            }
        }
    }

    fn gc_start(&self) {
        for_each_engine(|engine| engine.on_gc_start());
    }

    fn gc_finish(&self) {
        for_each_engine(|engine| engine.on_gc_finish());
    }

    /// Errors in the agent's own threads are ignored. Such a thread allocates when it attaches, and would deadlock if it
    /// then waited for the collector thread, which may be waiting for it.
    fn out_of_memory(&self, is_of_heap: bool) {
        if Role::current() == Role::Application
            && let Some(run) = current_run::get()
        {
            run.engines.iter().for_each(|engine| engine.on_out_of_memory(&run, is_of_heap));
        }
    }

    fn monitor_contended_enter(&self, env: &mut JNIEnv, thread: &JObject, object: &JObject) {
        for_each_engine(|engine| engine.on_contended_enter(env, thread, object));
    }

    fn monitor_contended_entered(&self, env: &mut JNIEnv, thread: &JObject, object: &JObject) {
        for_each_engine(|engine| engine.on_contended_entered(env, thread, object));
    }

    fn sampled_object_alloc(&self, env: &mut JNIEnv, object: &JObject, class: &JObject, size: u64) {
        for_each_engine(|engine| engine.on_allocation(env, object, class, size));
    }
}
