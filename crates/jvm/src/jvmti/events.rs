//! JVMTI's callbacks, which pass each event on to the registered [`Listener`].

use std::ffi::{CStr, c_char, c_void};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use jni::JNIEnv;
use jni::objects::JObject;
use jni::sys::{self, jint, jlong, jobject};
use jvmti_sys::jvmtiEvent::{JVMTI_EVENT_VM_DEATH, JVMTI_EVENT_VM_INIT};
use jvmti_sys::{jvmtiEnv, jvmtiEventCallbacks};

use super::declarations::{Callbacks, Capability};
use super::env::{Jvmti, Result};
use crate::java::native_env;

/// Receives the JVMTI events of the same names, while they are enabled. A panic ends only the one call.
#[allow(unused_variables)]
pub trait Listener: Sync {
    fn vm_init(&self, env: &mut JNIEnv) {}

    fn vm_death(&self) {}

    fn thread_start(&self, env: &mut JNIEnv, thread: &JObject) {}

    fn thread_end(&self, env: &mut JNIEnv, thread: &JObject) {}

    fn class_prepare(&self, env: &mut JNIEnv, class: &JObject) {}

    /// Returns the bytes that replace `class`, if any. A loader need not pass the `name`.
    fn class_file_load(&self, name: Option<&[u8]>, class: &[u8]) -> Option<Vec<u8>> {
        None
    }

    fn dynamic_code_generated(&self, name: &str, code: Range<u64>) {}

    /// The JVM is at a safepoint, and must not be called.
    fn gc_start(&self) {}

    /// The JVM is at a safepoint, and must not be called.
    fn gc_finish(&self) {}

    fn monitor_contended_enter(&self, env: &mut JNIEnv, thread: &JObject, object: &JObject) {}

    fn monitor_contended_entered(&self, env: &mut JNIEnv, thread: &JObject, object: &JObject) {}

    fn sampled_object_alloc(&self, env: &mut JNIEnv, object: &JObject, class: &JObject, size: u64) {}

    /// The calling thread is about to throw an `OutOfMemoryError`: for the Java heap, or for Metaspace or a new thread.
    fn out_of_memory(&self, _is_of_heap: bool) {}
}

/// This is a static because JVMTI's callbacks take no argument of ours.
static SUBSCRIPTION: OnceLock<(Jvmti, &dyn Listener)> = OnceLock::new();

/// Registers the process's one listener, and enables VMInit and VMDeath.
pub fn subscribe(jvmti: Jvmti, listener: &'static dyn Listener) -> Result<()> {
    SUBSCRIPTION.get_or_init(|| (jvmti, listener));
    jvmti.add_capability(Capability::GetLineNumbers)?;
    let older = jvmtiEventCallbacks {
        GarbageCollectionStart: Some(on_gc_start),
        GarbageCollectionFinish: Some(on_gc_finish),
        ClassFileLoadHook: Some(on_class_file_load),
        MonitorContendedEnter: Some(on_contended_enter),
        MonitorContendedEntered: Some(on_contended_entered),
        VMInit: Some(on_vm_init),
        VMDeath: Some(on_vm_death),
        ThreadStart: Some(on_thread_start),
        ThreadEnd: Some(on_thread_end),
        ClassLoad: Some(on_class_load),
        ClassPrepare: Some(on_class_prepare),
        DynamicCodeGenerated: Some(on_dynamic_code),
        ResourceExhausted: Some(on_resource_exhausted),
        ..Default::default()
    };
    jvmti.set_callbacks(&Callbacks { older, reserved: 0, sampled_object_alloc: on_allocation })?;
    jvmti.set_events(&[JVMTI_EVENT_VM_INIT, JVMTI_EVENT_VM_DEATH], true)
}

/// Calls the listener, and keeps a panic from crossing into the JVM.
fn notify(event: impl FnOnce(&dyn Listener)) {
    if let Some(&(_, listener)) = SUBSCRIPTION.get() {
        _ = catch_unwind(AssertUnwindSafe(|| event(listener)));
    }
}

/// # Safety
/// `env` and `objects` must be what the JVM has passed to the running callback.
unsafe fn notify_with<const N: usize>(
    env: *mut sys::JNIEnv,
    objects: [jobject; N],
    event: impl FnOnce(&dyn Listener, &mut JNIEnv, [&JObject; N]),
) {
    // SAFETY: promised by the caller. The JVM gives each callback a frame of local references.
    let (mut env, objects) = unsafe { (native_env(env), objects.map(|object| JObject::from_raw(object))) };
    notify(|listener| event(listener, &mut env, objects.each_ref()));
}

unsafe extern "C" fn on_vm_init(_: *mut jvmtiEnv, env: *mut sys::JNIEnv, _thread: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe { notify_with(env, [], |listener, env, []| listener.vm_init(env)) }
}

extern "C" fn on_vm_death(_: *mut jvmtiEnv, _: *mut sys::JNIEnv) {
    notify(|listener| listener.vm_death());
}

unsafe extern "C" fn on_thread_start(_: *mut jvmtiEnv, env: *mut sys::JNIEnv, thread: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe { notify_with(env, [thread], |listener, env, [thread]| listener.thread_start(env, thread)) }
}

unsafe extern "C" fn on_thread_end(_: *mut jvmtiEnv, env: *mut sys::JNIEnv, thread: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe { notify_with(env, [thread], |listener, env, [thread]| listener.thread_end(env, thread)) }
}

extern "C" fn on_gc_start(_: *mut jvmtiEnv) {
    notify(|listener| listener.gc_start());
}

extern "C" fn on_gc_finish(_: *mut jvmtiEnv) {
    notify(|listener| listener.gc_finish());
}

extern "C" fn on_resource_exhausted(
    _: *mut jvmtiEnv,
    _: *mut sys::JNIEnv,
    flags: jint,
    _: *const c_void,
    _: *const c_char,
) {
    const OUT_OF_MEMORY_ERROR: jint = 1;
    const JAVA_HEAP: jint = 2;
    if flags & OUT_OF_MEMORY_ERROR != 0 {
        notify(|listener| listener.out_of_memory(flags & JAVA_HEAP != 0));
    }
}

/// `AsyncGetCallTrace` refuses to work unless this event has a callback.
extern "C" fn on_class_load(_: *mut jvmtiEnv, _: *mut sys::JNIEnv, _: jobject, _: jobject) {}

unsafe extern "C" fn on_class_prepare(_: *mut jvmtiEnv, env: *mut sys::JNIEnv, _: jobject, class: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe { notify_with(env, [class], |listener, env, [class]| listener.class_prepare(env, class)) }
}

unsafe extern "C" fn on_class_file_load(
    _: *mut jvmtiEnv,
    _: *mut sys::JNIEnv,
    _being_redefined: jobject,
    _loader: jobject,
    name: *const c_char,
    _domain: jobject,
    len: jint,
    bytes: *const u8,
    new_len: *mut jint,
    new_bytes: *mut *mut u8,
) {
    let Some(&(jvmti, _)) = SUBSCRIPTION.get() else { return };
    // SAFETY: the JVM passes null or a C string, that many bytes, and two places to write to.
    notify(|listener| unsafe {
        let name = name.as_ref().map(|name| CStr::from_ptr(name).to_bytes());
        if let Some(class) = listener.class_file_load(name, std::slice::from_raw_parts(bytes, len as usize))
            && let Ok(copy) = jvmti.allocate_copy(&class)
        {
            (*new_bytes, *new_len) = (copy, class.len() as jint);
        }
    });
}

unsafe extern "C" fn on_contended_enter(
    _: *mut jvmtiEnv,
    env: *mut sys::JNIEnv,
    thread: jobject,
    object: jobject,
) {
    // SAFETY: these are the JVM's arguments.
    unsafe {
        notify_with(env, [thread, object], |listener, env, [thread, object]| {
            listener.monitor_contended_enter(env, thread, object)
        })
    }
}

unsafe extern "C" fn on_contended_entered(
    _: *mut jvmtiEnv,
    env: *mut sys::JNIEnv,
    thread: jobject,
    object: jobject,
) {
    // SAFETY: these are the JVM's arguments.
    unsafe {
        notify_with(env, [thread, object], |listener, env, [thread, object]| {
            listener.monitor_contended_entered(env, thread, object)
        })
    }
}

unsafe extern "C" fn on_allocation(
    _: *mut jvmtiEnv,
    env: *mut sys::JNIEnv,
    _thread: jobject,
    object: jobject,
    class: jobject,
    size: jlong,
) {
    // SAFETY: these are the JVM's arguments.
    unsafe {
        notify_with(env, [object, class], |listener, env, [object, class]| {
            listener.sampled_object_alloc(env, object, class, size as u64)
        })
    }
}

unsafe extern "C" fn on_dynamic_code(_: *mut jvmtiEnv, name: *const c_char, start: *const c_void, len: jint) {
    if !name.is_null() {
        // SAFETY: the JVM passes a C string.
        let name = unsafe { CStr::from_ptr(name) };
        let code = start as u64..start as u64 + len as u64;
        notify(|listener| listener.dynamic_code_generated(&name.to_string_lossy(), code));
    }
}
