//! The class that probes call, and binding native methods of the JDK's.
//!
//! Since JDK 15 the JVM prints a warning when one of those is bound, unless the call comes from under two Java
//! frames of the boot loader's (JDK-8238460). So we bind in calls that the JVM makes to us from such frames.

use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result, ensure};
use jvmprof_bytecode::{CALL_BACK, ENTER, EXIT, PROBE_CLASS, TWO_FRAMES, probe_class};
use jvmprof_jvm::jvmti::Event::JVMTI_EVENT_CLASS_PREPARE;
use jvmprof_jvm::jvmti::{Class, Jni, Local};
use jvmprof_jvm::sys::{JNIEnv, jclass};

use super::sites;
use crate::sync::{catch_panic, lock};
use crate::vm::Vm;

type Binding = (Class, (&'static str, &'static str), u64);

struct ProbeClass {
    class: OnceLock<Class>,
    is_bound: AtomicBool,
    /// Whoever defines the class or binds a method holds this.
    turn: Mutex<()>,
    /// The binding that `call_back` is to make, and removes once it has.
    wanted: Mutex<Option<Binding>>,
}

/// This is a static because the class cannot be unloaded, and its native `call_back` takes no argument.
static STATE: ProbeClass = ProbeClass {
    class: OnceLock::new(),
    is_bound: AtomicBool::new(false),
    turn: Mutex::new(()),
    wanted: Mutex::new(None),
};

/// The class stays for the life of the JVM.
pub(super) fn define(vm: &Vm, jni: &Jni) -> Result<Class> {
    let _turn = lock(&STATE.turn);
    if STATE.class.get().is_none() {
        let class = jni
            .define_class(&probe_class()?)
            .context("the JVM refuses our class; another copy of the agent may have defined it")?;
        STATE.class.get_or_init(|| class);
        let (thread, event) = (vm.jvmti.current_thread(jni), JVMTI_EVENT_CLASS_PREPARE as u32);
        vm.jvmti.set_event(event, thread, true)?;
        jni.initialize_from_java(&CString::new(PROBE_CLASS.replace('/', "."))?);
        vm.jvmti.set_event(event, thread, false)?;
    }
    STATE
        .class
        .get()
        .copied()
        .filter(|_| STATE.is_bound.load(Ordering::Acquire))
        .context("the JVM does not bind our class")
}

pub fn on_class_prepare(jni: &Jni, prepared: Local) {
    if let Some(&class) = STATE
        .class
        .get()
        .filter(|class| !STATE.is_bound.load(Ordering::Acquire) && jni.is_same(class.local(jni), prepared))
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
        STATE.is_bound.store(is_bound, Ordering::Release);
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
    let _turn = lock(&STATE.turn);
    *lock(&STATE.wanted) = Some((class, method, function as u64));
    jni.static_method(ours, TWO_FRAMES).and_then(|two_frames| jni.run_static(two_frames));
    ensure!(lock(&STATE.wanted).take().is_none(), "the JVM does not bind {}", method.0);
    Ok(())
}

unsafe extern "C" fn call_back(env: *mut JNIEnv, _: jclass) {
    catch_panic(|| {
        lock(&STATE.wanted).take_if(|&mut (class, method, function)| {
            // SAFETY: this is a native method's call, and whoever wants the binding vouches for the function.
            unsafe { Jni::of_call(env).bind(class, method, function as _) }.is_some()
        })
    });
}
