//! The native methods behind `jvmprof.Labels`. The JVM finds them by name, whichever loader has the API's classes.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use jni::JNIEnv;
use jni::objects::{JByteArray, JClass, JObject};
use jni::sys::{jboolean, jobject};
use jvmprof_jvm::java::ClearException;
use jvmprof_sampler::labels::{self, LabelTable, MAX_LABEL_BYTES};
use jvmprof_sampler::record::RecordBuilder;

use crate::vm::Vm;
use crate::{current_run, label_buffers, sync};

const CLASS: &[u8] = b"jvmprof/Agent";

fn warn(text: String) {
    if let Some(run) = current_run::get() {
        run.warnings.push(text);
    }
}

/// Tells every loaded copy of the Java API that the agent is now present.
pub fn announce_to_java_api(vm: &Vm) {
    let announce = |env: &mut JNIEnv| {
        let classes = vm.jvmti.loaded_classes(env).unwrap_or_default();
        for class in classes {
            if vm.jvmti.with_class_name(&class, |name| name == CLASS) == Some(true) {
                let class = JClass::from(class);
                _ = env.set_static_field(&class, (&class, "present", "Z"), true.into()).or_clear(env);
            }
        }
    };
    vm.was_attached_late.load(Ordering::Relaxed).then(|| vm.with_attached(announce));
}

/// The API calls this to learn whether the agent is loaded.
#[unsafe(no_mangle)]
pub extern "C" fn Java_jvmprof_Agent_greet(_: JNIEnv, _: JClass) {}

/// Returns the longest prefix of `text` that fits a sample and ends after a whole key and value.
fn truncate_labels(text: &[u8]) -> &[u8] {
    if text.len() <= MAX_LABEL_BYTES {
        return text;
    }
    warn(format!("a thread's labels are longer than {MAX_LABEL_BYTES} bytes, so its last ones are left out"));
    let ends = text[..MAX_LABEL_BYTES].iter().enumerate().filter(|&(_, &byte)| byte == 0);
    &text[..ends.skip(1).step_by(2).last().map_or(0, |(index, _)| index + 1)]
}

fn table() -> Option<&'static LabelTable> {
    /// This is a static because threads keep their labels between runs, and signal handlers read them.
    static TABLE: OnceLock<Option<&LabelTable>> = OnceLock::new();
    let make = || Some(&*Box::leak(Box::new(LabelTable::new().ok()?))).inspect(|table| table.publish());
    *TABLE.get_or_init(make)
}

/// The application and the OpenTelemetry extension each have one lane for copied labels, and one for a shared buffer.
fn key_of(env: &mut JNIEnv, thread: &JObject, is_tracer: bool, is_shared: bool) -> Option<u64> {
    let lane = u8::from(is_tracer) << 1 | u8::from(is_shared);
    Some(labels::key(Vm::get()?.live()?.thread_id.get(env, thread), lane))
}

fn set_labels(mut env: JNIEnv, thread: &JObject, is_tracer: bool, text: JByteArray) -> Option<()> {
    let (key, text) = (key_of(&mut env, thread, is_tracer, false)?, env.convert_byte_array(text).ok()?);
    let (table, text, mut address) = (table()?, truncate_labels(&text), 0);
    if !text.is_empty() {
        let mut words = vec![0; 1 + text.len().div_ceil(8)].into_boxed_slice();
        RecordBuilder::new(&mut words).bytes(text)?;
        address = Box::into_raw(words).cast::<u64>() as u64;
    }
    let unused = table.replace(key, address).unwrap_or_else(|_| {
        warn("too many threads have labels at once, so some samples have none; check that every label scope is closed".into());
        address
    });
    if unused != 0 {
        let start = unused as *mut u64;
        // SAFETY: the address is that of a box from above, which starts with its text's length. The table returns each
        // address once.
        drop(unsafe {
            Box::from_raw(std::ptr::slice_from_raw_parts_mut(start, 1 + (*start as usize).div_ceil(8)))
        });
    }
    Some(())
}

#[unsafe(no_mangle)]
pub extern "C" fn Java_jvmprof_Agent_setLabels(env: JNIEnv, _: JClass, thread: JObject, text: JByteArray) {
    sync::catch_panic(|| set_labels(env, &thread, false, text));
}

#[unsafe(no_mangle)]
pub extern "C" fn Java_jvmprof_Agent_setTraceLabels(
    env: JNIEnv,
    _: JClass,
    thread: JObject,
    text: JByteArray,
) {
    sync::catch_panic(|| set_labels(env, &thread, true, text));
}

/// Returns a direct `ByteBuffer` into which a thread can write its labels without calling the agent, or null.
#[unsafe(no_mangle)]
pub extern "C" fn Java_jvmprof_Agent_shareLabels(
    mut env: JNIEnv,
    _: JClass,
    thread: JObject,
    is_tracer: jboolean,
) -> jobject {
    let share = || {
        let key = key_of(&mut env, &thread, is_tracer != 0, true)?;
        label_buffers::share(&mut env, table()?, key)
    };
    sync::catch_panic(share).flatten().map_or(std::ptr::null_mut(), JObject::into_raw)
}
