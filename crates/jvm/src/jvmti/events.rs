//! JVMTI's callbacks, which pass each event on to the registered [`Listener`].

use std::ffi::{CStr, c_char, c_void};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use jni_sys::{JNIEnv, jint, jlong, jobject};
use jvmti_sys::jvmtiEvent::{JVMTI_EVENT_VM_DEATH, JVMTI_EVENT_VM_INIT};
use jvmti_sys::{jvmtiEnv, jvmtiEventCallbacks};

use super::additions::{Callbacks, Capability};
use super::env::{Jvmti, Result};
use super::jni::{Jni, Local};

/// Receives the JVMTI events of the same names, while they are enabled. A panic ends only the one call.
#[allow(unused_variables)]
pub trait Listener: Sync {
    fn vm_init(&self, jni: &Jni) {}

    fn vm_death(&self) {}

    fn thread_start(&self, jni: &Jni, thread: Local) {}

    fn thread_end(&self, jni: &Jni, thread: Local) {}

    fn class_prepare(&self, jni: &Jni, class: Local) {}

    /// Returns the bytes that replace `class`, if any. A loader need not pass the `name`.
    fn class_file_load(&self, name: Option<&[u8]>, class: &[u8]) -> Option<Vec<u8>> {
        None
    }

    fn dynamic_code_generated(&self, name: &str, code: Range<u64>) {}

    /// The JVM is at a safepoint, and must not be called.
    fn gc_start(&self) {}

    /// The JVM is at a safepoint, and must not be called.
    fn gc_finish(&self) {}

    fn monitor_contended_enter(&self, jni: &Jni, thread: Local, object: Local) {}

    fn monitor_contended_entered(&self, jni: &Jni, thread: Local, object: Local) {}

    fn sampled_object_alloc(&self, jni: &Jni, object: Local, class: Local, size: u64) {}
}

/// This is a static because JVMTI's callbacks take no argument of ours.
static SUBSCRIPTION: OnceLock<(Jvmti, &dyn Listener)> = OnceLock::new();

/// Registers the process's one listener, and enables VMInit and VMDeath.
pub fn subscribe(jvmti: Jvmti, listener: &'static dyn Listener) -> Result<()> {
    SUBSCRIPTION.get_or_init(|| (jvmti, listener));
    jvmti.add(Capability::GetLineNumbers)?;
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
    env: *mut JNIEnv,
    objects: [jobject; N],
    event: impl FnOnce(&dyn Listener, &Jni, [Local; N]),
) {
    let jni = Jni(env);
    // SAFETY: promised by the caller. The JVM gives each callback a frame of local references.
    notify(|listener| event(listener, &jni, objects.map(|object| unsafe { jni.adopt(object) })));
}

unsafe extern "C" fn on_vm_init(_: *mut jvmtiEnv, env: *mut JNIEnv, _thread: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe { notify_with(env, [], |listener, jni, []| listener.vm_init(jni)) }
}

extern "C" fn on_vm_death(_: *mut jvmtiEnv, _: *mut JNIEnv) {
    notify(|listener| listener.vm_death());
}

unsafe extern "C" fn on_thread_start(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe { notify_with(env, [thread], |listener, jni, [thread]| listener.thread_start(jni, thread)) }
}

unsafe extern "C" fn on_thread_end(_: *mut jvmtiEnv, env: *mut JNIEnv, thread: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe { notify_with(env, [thread], |listener, jni, [thread]| listener.thread_end(jni, thread)) }
}

extern "C" fn on_gc_start(_: *mut jvmtiEnv) {
    notify(|listener| listener.gc_start());
}

extern "C" fn on_gc_finish(_: *mut jvmtiEnv) {
    notify(|listener| listener.gc_finish());
}

/// `AsyncGetCallTrace` refuses to work unless this event has a callback.
extern "C" fn on_class_load(_: *mut jvmtiEnv, _: *mut JNIEnv, _: jobject, _: jobject) {}

unsafe extern "C" fn on_class_prepare(_: *mut jvmtiEnv, env: *mut JNIEnv, _: jobject, class: jobject) {
    // SAFETY: these are the JVM's arguments.
    unsafe { notify_with(env, [class], |listener, jni, [class]| listener.class_prepare(jni, class)) }
}

unsafe extern "C" fn on_class_file_load(
    _: *mut jvmtiEnv,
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
    let Some(&(jvmti, _)) = SUBSCRIPTION.get() else { return };
    // SAFETY: the JVM passes null or a C string, that many bytes, and two places to write to.
    notify(|listener| unsafe {
        let name = name.as_ref().map(|name| CStr::from_ptr(name).to_bytes());
        if let Some(class) = listener.class_file_load(name, std::slice::from_raw_parts(bytes, len as usize))
            && let Ok(copy) = jvmti.hand_over(&class)
        {
            (*new_bytes, *new_len) = (copy, class.len() as jint);
        }
    });
}

unsafe extern "C" fn on_contended_enter(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jobject,
    object: jobject,
) {
    // SAFETY: these are the JVM's arguments.
    unsafe {
        notify_with(env, [thread, object], |listener, jni, [thread, object]| {
            listener.monitor_contended_enter(jni, thread, object)
        })
    }
}

unsafe extern "C" fn on_contended_entered(
    _: *mut jvmtiEnv,
    env: *mut JNIEnv,
    thread: jobject,
    object: jobject,
) {
    // SAFETY: these are the JVM's arguments.
    unsafe {
        notify_with(env, [thread, object], |listener, jni, [thread, object]| {
            listener.monitor_contended_entered(jni, thread, object)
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
        notify_with(env, [object, class], |listener, jni, [object, class]| {
            listener.sampled_object_alloc(jni, object, class, size as u64)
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
