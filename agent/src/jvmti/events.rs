//! JVMTI's callbacks, and which of them are on when.

use std::ffi::{CStr, c_char, c_void};

use jni_sys::{JNIEnv, jint, jlong, jobject};
use jvmti_sys::jvmtiEvent::*;
use jvmti_sys::{jvmtiEnv, jvmtiEvent, jvmtiEventCallbacks};

use super::additions::Callbacks;
use super::{Capability, Jni, Jvmti, Local};
use crate::engines::{allocation, locks, pauses};
use crate::sync::catch_panic;
use crate::vm::Vm;
use crate::{probes, profiler, stubs, threads, walking};

/// On while a profiling run lasts.
pub const WHILE_PROFILING: &[jvmtiEvent] =
    &[JVMTI_EVENT_THREAD_START, JVMTI_EVENT_THREAD_END, JVMTI_EVENT_DYNAMIC_CODE_GENERATED];
/// On while `AsyncGetCallTrace` is in use. It refuses to work unless ClassLoad is.
pub const FOR_METHOD_IDS: &[jvmtiEvent] = &[JVMTI_EVENT_CLASS_LOAD, JVMTI_EVENT_CLASS_PREPARE];

pub fn subscribe(jvmti: Jvmti) -> super::Result<()> {
    jvmti.release();
    jvmti.add(Capability::GetLineNumbers)?;
    let older = jvmtiEventCallbacks {
        GarbageCollectionStart: Some(on_pause_start),
        GarbageCollectionFinish: Some(on_pause_finish),
        ClassFileLoadHook: Some(on_class_file),
        MonitorContendedEnter: Some(on_monitor_wanted),
        MonitorContendedEntered: Some(on_monitor_entered),
        VMInit: Some(on_vm_init),
        VMDeath: Some(on_vm_death),
        ThreadStart: Some(on_thread_start),
        ThreadEnd: Some(on_thread_end),
        ClassLoad: Some(on_class_load),
        ClassPrepare: Some(on_class_prepare),
        DynamicCodeGenerated: Some(on_stub),
        ..Default::default()
    };
    jvmti.set_callbacks(&Callbacks { older, reserved: 0, sampled_object_alloc: on_allocation })?;
    jvmti.set_events(&[JVMTI_EVENT_VM_INIT, JVMTI_EVENT_VM_DEATH], true)
}

/// Runs a callback's body. The JVM gives each callback a frame of local references.
unsafe fn with_object(env: *mut JNIEnv, object: jobject, body: impl FnOnce(&'static Vm, &Jni, Local)) {
    let jni = Jni(env);
    // SAFETY: the caller passes on what the JVM gave it.
    catch_panic(|| Vm::get().map(|vm| body(vm, &jni, unsafe { jni.adopt(object) })));
}

unsafe extern "C" fn on_vm_init(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe { with_object(env, thread, |vm, jni, _| profiler::on_vm_init(vm, jni)) }
}

unsafe extern "C" fn on_vm_death(_: *mut jvmtiEnv, _: *mut JNIEnv) {
    catch_panic(profiler::on_vm_death);
}

unsafe extern "C" fn on_thread_start(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe {
        with_object(env, thread, |vm, jni, thread| {
            threads::java::on_start(vm, jni, thread);
            locks::on_thread_start(vm, jni);
        })
    }
}

unsafe extern "C" fn on_thread_end(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe { with_object(env, thread, threads::java::on_end) }
}

extern "C" fn on_pause_start(_: *mut jvmtiEnv) {
    catch_panic(pauses::on_start);
}

extern "C" fn on_pause_finish(_: *mut jvmtiEnv) {
    catch_panic(pauses::on_finish);
}

extern "C" fn on_class_load(_: *mut jvmtiEnv, _: *mut JNIEnv, _: jobject, _: jobject) {}

unsafe extern "C" fn on_class_prepare(_: *mut jvmtiEnv, env: *mut JNIEnv, _: jobject, class: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe {
        with_object(env, class, |vm, jni, class| {
            vm.jvmti.method_ids(class);
            probes::on_class_prepare(jni, class);
        })
    }
}

unsafe extern "C" fn on_class_file(
    jvmti: *mut jvmtiEnv,
    _: *mut JNIEnv,
    _being_redefined: jobject,
    _loader: jobject,
    name: *const c_char,
    _domain: jobject,
    len: jint,
    bytes: *const u8,
    new_len: *mut jint,
    new_bytes: *mut *mut u8,
) {
    // SAFETY: the JVM passes null or a C string, that many bytes, and two places to write to.
    catch_panic(|| unsafe {
        let name = name.as_ref().map(|name| CStr::from_ptr(name).to_bytes());
        let rewritten = probes::on_class_file(name, std::slice::from_raw_parts(bytes, len as usize))?;
        (*new_bytes, *new_len) = (Jvmti(jvmti).hand_over(&rewritten).ok()?, rewritten.len() as jint);
        Some(())
    });
}

unsafe extern "C" fn on_monitor_wanted(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject, object: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe {
        with_object(env, thread, |vm, jni, thread| {
            _ = locks::on_monitor_wanted(vm, jni, thread, jni.adopt(object))
        })
    }
}

unsafe extern "C" fn on_monitor_entered(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jobject,
    object: jobject,
) {
    // SAFETY: these are the JVM's arguments.
    unsafe {
        with_object(env, thread, |vm, jni, thread| {
            _ = locks::on_monitor_entered(vm, jni, thread, jni.adopt(object))
        })
    }
}

unsafe extern "C" fn on_allocation(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    _thread: jobject,
    object: jobject,
    class: jobject,
    size: jlong,
) {
    // SAFETY: these are the JVM's arguments.
    unsafe {
        with_object(env, object, |vm, jni, object| {
            allocation::on_sample(vm, jni, object, jni.adopt(class), size as u64)
        })
    }
}

unsafe extern "C" fn on_stub(_: *mut jvmtiEnv, name: *const c_char, start: *const c_void, len: jint) {
    if !name.is_null() {
        // SAFETY: the JVM passes a C string.
        let name = unsafe { CStr::from_ptr(name) };
        catch_panic(|| {
            stubs::add(&name.to_string_lossy(), start as u64..start as u64 + len as u64);
            Vm::get().filter(|_| name == c"Interpreter").map(walking::meet_interpreter)
        });
    }
}
