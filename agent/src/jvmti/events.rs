//! JVMTI's callbacks, and which of them are on when.

use std::ffi::{CStr, c_char, c_void};

use jni_sys::{JNIEnv, jint, jobject};
use jvmti_sys::jvmtiEvent::*;
use jvmti_sys::{jvmtiEnv, jvmtiEvent, jvmtiEventCallbacks};

use super::{Jni, Jvmti, Local};
use crate::sync::contain;
use crate::vm::Vm;
use crate::{profiler, stubs, threads, walking};

/// On while a profiling run lasts.
pub const WHILE_PROFILING: &[jvmtiEvent] =
    &[JVMTI_EVENT_THREAD_START, JVMTI_EVENT_THREAD_END, JVMTI_EVENT_DYNAMIC_CODE_GENERATED];
/// On while `AsyncGetCallTrace` is in use. It refuses to work unless ClassLoad is.
pub const FOR_METHOD_IDS: &[jvmtiEvent] = &[JVMTI_EVENT_CLASS_LOAD, JVMTI_EVENT_CLASS_PREPARE];

pub fn subscribe(jvmti: Jvmti) -> super::Result<()> {
    jvmti.configure(&jvmtiEventCallbacks {
        VMInit: Some(on_vm_init),
        VMDeath: Some(on_vm_death),
        ThreadStart: Some(on_thread_start),
        ThreadEnd: Some(on_thread_end),
        ClassLoad: Some(on_class_load),
        ClassPrepare: Some(on_class_prepare),
        DynamicCodeGenerated: Some(on_stub),
        ..Default::default()
    })?;
    jvmti.set_events(&[JVMTI_EVENT_VM_INIT, JVMTI_EVENT_VM_DEATH], true)
}

/// Runs a callback's body. The JVM gives each callback a frame of local references.
unsafe fn with_object(env: *mut JNIEnv, object: jobject, body: impl FnOnce(&'static Vm, &Jni, Local)) {
    let jni = Jni(env);
    // SAFETY: the caller passes on what the JVM gave it.
    contain(|| Vm::get().map(|vm| body(vm, &jni, unsafe { jni.adopt(object) })));
}

unsafe extern "C" fn on_vm_init(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe { with_object(env, thread, |vm, jni, _| profiler::on_vm_init(vm, jni)) }
}

unsafe extern "C" fn on_vm_death(_: *mut jvmtiEnv, _: *mut JNIEnv) {
    contain(profiler::on_vm_death);
}

unsafe extern "C" fn on_thread_start(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe { with_object(env, thread, threads::java::on_start) }
}

unsafe extern "C" fn on_thread_end(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe { with_object(env, thread, threads::java::on_end) }
}

extern "C" fn on_class_load(_: *mut jvmtiEnv, _: *mut JNIEnv, _: jobject, _: jobject) {}

unsafe extern "C" fn on_class_prepare(_: *mut jvmtiEnv, env: *mut JNIEnv, _: jobject, class: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe { with_object(env, class, |vm, _, class| drop(vm.jvmti.method_ids(class))) }
}

unsafe extern "C" fn on_stub(_: *mut jvmtiEnv, name: *const c_char, start: *const c_void, len: jint) {
    if !name.is_null() {
        // SAFETY: the JVM passes a C string.
        let name = unsafe { CStr::from_ptr(name) };
        contain(|| {
            stubs::add(&name.to_string_lossy(), start as u64..start as u64 + len as u64);
            Vm::get().filter(|_| name == c"Interpreter").map(walking::meet_interpreter)
        });
    }
}
