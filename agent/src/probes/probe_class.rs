//! Defines the class that probes call, and rebinds native methods of the JDK.
//!
//! Since JDK 15 the JVM prints a warning when a native method of the JDK is rebound, unless the top two Java frames
//! belong to the boot loader (JDK-8238460). So the binding happens inside callbacks that are reached through such
//! frames.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jni::objects::{JClass, JObject};
use jni::{JNIEnv, NativeMethod};
use jvmprof_bytecode::{CALL_BACK, ENTER, EXIT, PROBE_CLASS, TWO_FRAMES, probe_class};
use jvmprof_jvm::hotspot::NativeMethods;
use jvmprof_jvm::java::{BootClass, ClearException};
use jvmprof_jvm::jvmti::Event::JVMTI_EVENT_CLASS_PREPARE;

use super::sites;
use crate::process;
use crate::sync::{catch_panic, lock, try_lock_for};
use crate::vm::Vm;

/// How long to wait while another thread defines the class or binds a method.
const SETUP_TIMEOUT: Duration = Duration::from_secs(2);

type Binding = (BootClass, (&'static str, &'static str), u64);

struct ProbeClass {
    class: OnceLock<BootClass>,
    is_bound: AtomicBool,
    /// The thread that defines the class or binds a method holds this lock.
    setup_lock: Mutex<()>,
    /// The binding that `call_back` is to make. It removes the binding after a success.
    requested: Mutex<Option<Binding>>,
}

/// This is a static because the class cannot be unloaded, and its native `call_back` takes no argument.
static STATE: ProbeClass = ProbeClass {
    class: OnceLock::new(),
    is_bound: AtomicBool::new(false),
    setup_lock: Mutex::new(()),
    requested: Mutex::new(None),
};

fn lock_setup() -> Result<MutexGuard<'static, ()>> {
    try_lock_for(&STATE.setup_lock, SETUP_TIMEOUT)
        .context("the JVM has not finished inserting earlier probes; try again")
}

/// Defines the probe class on the first call. The class stays loaded for the life of the JVM.
pub(super) fn define(vm: &Vm, env: &mut JNIEnv) -> Result<BootClass> {
    let _turn = lock_setup()?;
    if STATE.class.get().is_none() {
        let class = env.define_unnamed_class(&JObject::null(), &probe_class()?).or_clear(env);
        let class = class.context(
            "the JVM rejects jvmprof's probe class; another copy of the agent may have defined it",
        )?;
        let class = Box::leak(Box::new(env.new_global_ref(class)?));
        STATE.class.get_or_init(|| class);
        let (thread, event) = (vm.jvmti.current_thread(env), JVMTI_EVENT_CLASS_PREPARE as u32);
        vm.jvmti.set_event(event, thread.as_ref(), true)?;
        let initialized = initialize_from_java(env).or_clear(env);
        vm.jvmti.set_event(event, thread.as_ref(), false)?;
        initialized.context("the JVM cannot initialise jvmprof's probe class")?;
    }
    STATE
        .class
        .get()
        .copied()
        .filter(|_| STATE.is_bound.load(Ordering::Acquire))
        .context("cannot register the native methods of jvmprof's probe class")
}

/// Initialises the class under the Java frames of `Class.forName`, so that its ClassPrepare event can bind quietly.
fn initialize_from_java(env: &mut JNIEnv) -> jni::errors::Result<()> {
    let (name, boot_loader) = (env.new_string(PROBE_CLASS.replace('/', "."))?, JObject::null());
    let descriptor = "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;";
    let arguments = [(&name).into(), true.into(), (&boot_loader).into()];
    env.call_static_method("java/lang/Class", "forName", descriptor, &arguments).map(drop)
}

/// # Safety
/// `function` must have the signature that the native method calls for.
unsafe fn bind(
    env: &mut JNIEnv,
    class: BootClass,
    (name, descriptor): (&str, &str),
    function: *const (),
) -> bool {
    let method =
        NativeMethod { name: name.into(), sig: descriptor.into(), fn_ptr: function.cast_mut().cast() };
    env.register_native_methods(class, &[method]).or_clear(env).is_ok()
}

pub fn on_class_prepare(env: &mut JNIEnv, prepared: &JObject) {
    if let Some(&class) = STATE.class.get().filter(|class| {
        !STATE.is_bound.load(Ordering::Acquire) && env.is_same_object(class, prepared).unwrap_or(false)
    }) {
        let natives = [
            (ENTER, sites::enter as *const ()),
            (EXIT, sites::exit as *const ()),
            (CALL_BACK, call_back as *const ()),
        ];
        // SAFETY: each function has its method's signature.
        let is_bound =
            natives.into_iter().all(|(method, function)| unsafe { bind(env, class, method, function) });
        STATE.is_bound.store(is_bound, Ordering::Release);
    }
}

/// The address of the library function that a native method is bound to.
pub fn bound_function(vm: &Vm, env: &mut JNIEnv, class: BootClass, method: (&str, &str)) -> Option<u64> {
    let (natives, class) =
        (NativeMethods::of(&vm.hotspot).ok()?, env.auto_local(env.new_local_ref(class).ok()?));
    natives.function(&process::guarded_memory().ok()?, &class, method)
}

/// # Safety
/// `function` must have the signature that the native `method` calls for.
pub unsafe fn rebind_native(
    vm: &Vm,
    env: &mut JNIEnv,
    class: BootClass,
    method: (&'static str, &'static str),
    function: *const (),
) -> Result<()> {
    let ours = define(vm, env)?;
    let _turn = lock_setup()?;
    *lock(&STATE.requested) = Some((class, method, function as u64));
    _ = env.call_static_method(ours, TWO_FRAMES.0, TWO_FRAMES.1, &[]).or_clear(env);
    ensure!(lock(&STATE.requested).take().is_none(), "cannot rebind the native method {}", method.0);
    Ok(())
}

extern "C" fn call_back(mut env: JNIEnv, _: JClass) {
    catch_panic(|| {
        let (class, method, function) = (*lock(&STATE.requested))?;
        // SAFETY: the caller of `rebind_native` vouches for the function.
        unsafe { bind(&mut env, class, method, function as _) }.then(|| lock(&STATE.requested).take())
    });
}
