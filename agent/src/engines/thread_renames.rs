//! Reports the renames of threads, so that each sample gets the name that its thread had at the time.
//!
//! JVMTI has no event for a rename, so this engine wraps the native method that `Thread.setName` calls. Since JDK 19
//! that call is made only when a thread renames itself. The collector notices other renames when it reads the name again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::Result;
use jni::JNIEnv;
use jni::objects::JObject;
use jni::sys::{self, jobject};
use jvmprof_jvm::java::native_env;
use jvmprof_options::Options;

use crate::context::{Engine, RunContext};
use crate::sync::catch_panic;
use crate::vm::Vm;
use crate::{current_run, probes};

const SET_NATIVE_NAME: (&str, &str) = ("setNativeName", "(Ljava/lang/String;)V");

type SetNativeName = unsafe extern "C" fn(*mut sys::JNIEnv, jobject, jobject);

/// The function that the method was bound to. This is a static because our wrapper may be called after its run.
static ORIGINAL: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct ThreadRenames {
    is_wrapped: AtomicBool,
}

pub(super) fn prepare(_: &Options) -> Result<Option<Arc<dyn Engine>>> {
    Ok(Some(Arc::new(ThreadRenames::default())))
}

fn bind(vm: &Vm, env: &mut JNIEnv, function: SetNativeName) -> Option<()> {
    let class = vm.boot_class(env, c"java/lang/Thread")?;
    // SAFETY: the function has the method's signature.
    unsafe { probes::rebind_native(vm, env, class, SET_NATIVE_NAME, function as *const ()) }.ok()
}

fn wrap(vm: &Vm, env: &mut JNIEnv) -> Option<()> {
    let class = vm.boot_class(env, c"java/lang/Thread")?;
    let bound = probes::bound_function(vm, env, class, SET_NATIVE_NAME)?;
    // Another agent that has wrapped our wrapper may have put it back.
    if bound != set_native_name as *const () as u64 {
        ORIGINAL.store(bound, Ordering::Release);
    }
    bind(vm, env, set_native_name)
}

fn original() -> Option<SetNativeName> {
    // SAFETY: the static holds zero, or the function that the method had.
    unsafe { std::mem::transmute(ORIGINAL.load(Ordering::Acquire)) }
}

impl Engine for ThreadRenames {
    /// The run goes on without the wrapper, since the collector also reads names several times a second.
    fn on_vm_init(&self, _: &Arc<RunContext>, env: &mut JNIEnv) -> Result<()> {
        self.is_wrapped.store(wrap(Vm::require()?, env).is_some(), Ordering::Release);
        Ok(())
    }

    fn stop(&self, _: &RunContext) {
        if let Some(vm) =
            Vm::get().filter(|vm| self.is_wrapped.swap(false, Ordering::AcqRel) && !vm.is_exiting())
        {
            vm.with_attached(|env| bind(vm, env, original()?));
        }
    }
}

unsafe extern "C" fn set_native_name(env: *mut sys::JNIEnv, thread: jobject, name: jobject) {
    // SAFETY: these are the arguments that the JVM has passed to the native method.
    unsafe {
        catch_panic(|| {
            current_run::get()?.threads.on_rename(&mut native_env(env), &JObject::from_raw(thread))
        });
        if let Some(original) = original() {
            original(env, thread, name);
        }
    }
}
