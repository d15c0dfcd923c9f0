//! The class that probes call, and binding native methods of the JDK's.
//!
//! Since JDK 15 the JVM prints a warning when one of those is bound, unless the call comes from under two Java
//! frames of the boot loader's (JDK-8238460). So we bind in calls that the JVM makes to us from such frames.

use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result, ensure};
use jni_sys::{JNIEnv, jclass};
use jvmprof_bytecode::{CALL_BACK, ENTER, EXIT, PROBE_CLASS, TWO_FRAMES, probe_class};
use jvmti_sys::jvmtiEvent::JVMTI_EVENT_CLASS_PREPARE;

use super::sites;
use crate::jvmti::{Class, Jni, Local};
use crate::sync::{catch_panic, lock};
use crate::vm::Vm;

type Binding = (Class, (&'static str, &'static str), u64);

static CLASS: OnceLock<Class> = OnceLock::new();
static IS_BOUND: AtomicBool = AtomicBool::new(false);
/// Held by whoever defines the class or binds a method.
static TURN: Mutex<()> = Mutex::new(());
/// What the call back is to bind. It takes it away once it has.
static WANTED: Mutex<Option<Binding>> = Mutex::new(None);

/// The class stays for the life of the JVM.
pub(super) fn define(vm: &Vm, jni: &Jni) -> Result<Class> {
    let _turn = lock(&TURN);
    if CLASS.get().is_none() {
        let class = jni
            .define_class(&probe_class()?)
            .context("the JVM refuses our class; another copy of the agent may have defined it")?;
        CLASS.get_or_init(|| class);
        let (thread, event) = (vm.jvmti.current_thread(jni), JVMTI_EVENT_CLASS_PREPARE as u32);
        vm.jvmti.set_event(event, thread, true)?;
        jni.initialize_from_java(&CString::new(PROBE_CLASS.replace('/', "."))?);
        vm.jvmti.set_event(event, thread, false)?;
    }
    CLASS
        .get()
        .copied()
        .filter(|_| IS_BOUND.load(Ordering::Acquire))
        .context("the JVM does not bind our class")
}

pub fn on_class_prepare(jni: &Jni, prepared: Local) {
    if let Some(&class) = CLASS
        .get()
        .filter(|class| !IS_BOUND.load(Ordering::Acquire) && jni.is_same(class.local(jni), prepared))
    {
        let natives = [
            (ENTER, sites::enter as *const ()),
            (EXIT, sites::exit as *const ()),
            (CALL_BACK, call_back as *const ()),
        ];
        // SAFETY: each function has its method's signature.
        let is_bound = natives
            .into_iter()
            .all(|(method, function)| unsafe { jni.bind(class, method, function) }.is_some());
        IS_BOUND.store(is_bound, Ordering::Release);
    }
}

/// # Safety
/// `function` must have the signature that the native `method` calls for.
pub unsafe fn bind_quietly(
    vm: &Vm,
    jni: &Jni,
    class: Class,
    method: (&'static str, &'static str),
    function: *const (),
) -> Result<()> {
    let ours = define(vm, jni)?;
    let _turn = lock(&TURN);
    *lock(&WANTED) = Some((class, method, function as u64));
    jni.static_method(ours, TWO_FRAMES).and_then(|two_frames| jni.run_static(two_frames));
    ensure!(lock(&WANTED).take().is_none(), "the JVM does not bind {}", method.0);
    Ok(())
}

unsafe extern "C" fn call_back(env: *mut JNIEnv, _: jclass) {
    catch_panic(|| {
        lock(&WANTED).take_if(|&mut (class, method, function)| {
            // SAFETY: this is a native method's call, and whoever wants the binding vouches for the function.
            unsafe { Jni::of_call(env).bind(class, method, function as _) }.is_some()
        })
    });
}
