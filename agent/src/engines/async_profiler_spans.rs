//! The native methods behind async-profiler's `Span`, and the state that tells that class whether a run is on.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::Result;
use jni::objects::{JClass, JObject, JString};
use jni::sys::{jint, jlong, jobject};
use jni::{JNIEnv, NativeMethod};
use jvmprof_jvm::java::{ClearException, Weak};
use jvmprof_options::Options;
use jvmprof_sampler::last_sample::LastSampleTimes;
use jvmprof_sampler::record::MarkerKind;
use jvmprof_sampler::sync_sample;

use crate::context::{Engine, RunContext};
use crate::current_run;
use crate::sync::{catch_panic, lock};
use crate::vm::Vm;

/// The values of `Recording.state`.
const STOPPED: jint = 1;
const RUNNING: jint = 2;

/// The copies of the class `Recording` that are in use. This is a static because they outlive runs.
static CLASSES: Mutex<Vec<Arc<Weak>>> = Mutex::new(Vec::new());

/// This is a static because the native method that sets it has no other state.
static HAS_HAD_SPAN: AtomicBool = AtomicBool::new(false);

/// Whether the application has ended any span.
pub fn are_in_use() -> bool {
    HAS_HAD_SPAN.load(Ordering::Relaxed)
}

struct Spans;

pub(super) fn prepare(_: &Options) -> Result<Option<Arc<dyn Engine>>> {
    Ok(Some(Arc::new(Spans)))
}

/// The word that holds the time of the calling thread's latest sample.
pub fn last_sample_time() -> Option<&'static AtomicU64> {
    /// This is a static because the application keeps pointers into it.
    static TIMES: OnceLock<Option<&LastSampleTimes>> = OnceLock::new();
    let make = || Some(&*Box::leak(Box::new(LastSampleTimes::new().ok()?))).inspect(|times| times.publish());
    TIMES.get_or_init(make).and_then(LastSampleTimes::of_current_thread)
}

fn current_state() -> jint {
    if current_run::exists() { RUNNING } else { STOPPED }
}

fn set_state(env: &mut JNIEnv, class: JObject, state: jint) {
    let class = JClass::from(class);
    _ = env.set_static_field(&class, (&class, "state", "I"), state.into()).or_clear(env);
}

fn known_classes<'local>(env: &JNIEnv<'local>) -> Vec<JObject<'local>> {
    let known = lock(&CLASSES).clone();
    known.iter().filter_map(|weak| weak.upgrade(env)).collect()
}

fn remember(env: &JNIEnv, class: &JObject) -> Option<()> {
    let is_known = known_classes(env).iter().any(|known| env.is_same_object(known, class).unwrap_or(false));
    let weak = Arc::new(Weak::new(&Vm::get().filter(|_| !is_known)?.java, env, class)?);
    lock(&CLASSES).push(weak);
    Some(())
}

/// Binds the native methods of `class` if it is a copy of `Recording`, under whatever package, and tells it the state.
pub fn bind(env: &mut JNIEnv, class: JObject) -> Option<()> {
    let method = |name: &str, sig: &str, function: *const ()| NativeMethod {
        name: name.into(),
        sig: sig.into(),
        fn_ptr: function as *mut c_void,
    };
    let methods = [
        method("emitSpan", "(JJLjava/lang/String;)V", Java_one_profiler_Recording_emitSpan as _),
        method(
            "getThreadLocalBuffer",
            "()Ljava/nio/ByteBuffer;",
            Java_one_profiler_Recording_getThreadLocalBuffer as _,
        ),
        method("registerNatives", "()I", Java_one_profiler_Recording_registerNatives as _),
    ];
    let class = JClass::from(class);
    env.register_native_methods(&class, &methods).or_clear(env).ok()?;
    remember(env, &class);
    set_state(env, class.into(), current_state());
    Some(())
}

impl Engine for Spans {
    /// A copy that was initialised before the agent was loaded has found no native methods.
    fn on_vm_init(&self, _: &Arc<RunContext>, env: &mut JNIEnv) -> Result<()> {
        let jvmti = Vm::require()?.jvmti;
        for class in jvmti.loaded_classes(env).unwrap_or_default() {
            let may_be_copy = |name: &[u8]| name.ends_with(b"/Recording") && !name.starts_with(b"jdk/");
            if jvmti.with_class_name(&class, may_be_copy) == Some(true) && jvmti.is_initialized(&class) {
                bind(env, class);
            }
        }
        Ok(())
    }

    fn stop(&self, _: &RunContext) {
        if let Some(vm) = Vm::get().filter(|vm| !vm.is_exiting() && !lock(&CLASSES).is_empty()) {
            vm.with_attached(|env| {
                known_classes(env).into_iter().for_each(|class| set_state(env, class, STOPPED))
            });
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn Java_one_profiler_Recording_registerNatives(env: JNIEnv, class: JClass) -> jint {
    catch_panic(|| remember(&env, &class));
    current_state()
}

#[unsafe(no_mangle)]
pub extern "C" fn Java_one_profiler_Recording_getThreadLocalBuffer(mut env: JNIEnv, _: JClass) -> jobject {
    // SAFETY: the word lives as long as the process.
    let wrap =
        |word: &AtomicU64| unsafe { env.new_direct_byte_buffer(word.as_ptr().cast(), size_of::<u64>()) }.ok();
    catch_panic(last_sample_time)
        .flatten()
        .and_then(wrap)
        .map_or(std::ptr::null_mut(), |buffer| buffer.into_raw())
}

/// The times are those of `System.nanoTime`, which is the sample clock.
#[unsafe(no_mangle)]
pub extern "C" fn Java_one_profiler_Recording_emitSpan(
    env: JNIEnv,
    _: JClass,
    start: jlong,
    end: jlong,
    tag: JString,
) {
    if !are_in_use() {
        HAS_HAD_SPAN.store(true, Ordering::Relaxed);
    }
    catch_panic(|| {
        // SAFETY: the method's signature makes the tag a string.
        let tag = (!tag.is_null())
            .then(|| unsafe { env.get_string_unchecked(&tag) }.ok())
            .flatten()
            .map(String::from);
        let kind = if tag.is_some() { MarkerKind::Span } else { MarkerKind::UntaggedSpan };
        let (time, duration) =
            (Duration::from_nanos(start.max(0) as u64), end.saturating_sub(start).max(0) as u64);
        sync_sample::mark(kind, time, duration, tag.unwrap_or_default().as_bytes());
    });
}
