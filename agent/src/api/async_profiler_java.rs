//! The native methods of async-profiler's class `AsyncProfiler`.
//!
//! The JVM finds them by name for the class in its own package. A shaded copy, or JMH's, gets them when it loads the library.

use std::ffi::c_void;
use std::ptr::null_mut;

use anyhow::{Context, Result};
use jni::objects::{JClass, JObject, JString};
use jni::sys::{jboolean, jlong, jobject};
use jni::{JNIEnv, NativeMethod};
use jvmprof_jvm::java::ClearException;
use jvmprof_options::{Action, Options};

use super::execute::{agent, execute};
use crate::engines::{async_profiler_spans, wall};
use crate::sync::catch_panic;
use crate::vm::Vm;

/// The class that has called `System.load` is among this many frames of the JDK's own.
const MAX_LOADER_FRAMES: usize = 16;

/// Binds the native methods of the class that is loading the library, if it is a copy of `AsyncProfiler`.
pub fn bind_loading_class(vm: &Vm, env: &mut JNIEnv) -> Option<()> {
    let methods: [(&str, &str, *const ()); 6] = [
        ("execute0", "(Ljava/lang/String;)Ljava/lang/String;", Java_one_profiler_AsyncProfiler_execute0 as _),
        ("execute1", "(Ljava/lang/String;)[B", Java_one_profiler_AsyncProfiler_execute1 as _),
        ("start0", "(Ljava/lang/String;JZ)V", Java_one_profiler_AsyncProfiler_start0 as _),
        ("stop0", "()V", Java_one_profiler_AsyncProfiler_stop0 as _),
        ("getSamples", "()J", Java_one_profiler_AsyncProfiler_getSamples as _),
        ("filterThread0", "(Ljava/lang/Thread;Z)V", Java_one_profiler_AsyncProfiler_filterThread0 as _),
    ];
    let name_of =
        |class: &JObject| vm.jvmti.with_class_name(class, |name| String::from_utf8_lossy(name).into_owned());
    let classes = vm.jvmti.classes_on_own_stack(env, MAX_LOADER_FRAMES).into_iter();
    let (name, class) = classes
        .filter_map(|class| Some((name_of(&class)?, JClass::from(class))))
        .find(|(name, _)| !jvmprof_model::is_jdk_class(name))?;
    // Older copies lack some of the methods.
    let mut bind = |(name, sig, function): (&str, &str, *const ())| {
        let method = NativeMethod { name: name.into(), sig: sig.into(), fn_ptr: function as *mut c_void };
        env.register_native_methods(&class, &[method]).or_clear(env).is_ok()
    };
    methods.map(&mut bind)[0].then_some(())?;
    let recording = env.find_class(format!("{}/Recording", name.rsplit_once('/')?.0)).or_clear(env).ok()?;
    async_profiler_spans::bind(env, recording.into())
}

/// Runs the body of a native method, and turns its error into the exception that async-profiler would throw.
fn throwing<'local, T>(
    env: &mut JNIEnv<'local>,
    body: impl FnOnce(&mut JNIEnv<'local>) -> Result<T>,
) -> Option<T> {
    let outcome =
        catch_panic(|| body(env)).context("an internal error occurred in the profiler").and_then(|it| it);
    let throw = |error: anyhow::Error| {
        let class = if error.is::<jvmprof_options::Error>() {
            "IllegalArgumentException"
        } else {
            "IllegalStateException"
        };
        if !env.exception_check().unwrap_or(true) {
            _ = env.throw_new(format!("java/lang/{class}"), format!("{error:#}"));
        }
    };
    outcome.map_err(throw).ok()
}

fn run(env: &mut JNIEnv, command: &JString) -> Result<Vec<u8>> {
    let options = Options::parse_api_command(&String::from(env.get_string(command)?))?;
    let is_version = options.action == Some(Action::Version);
    execute(options).map(|output| if is_version { output.trim_ascii_end().into() } else { output })
}

#[unsafe(no_mangle)]
pub extern "C" fn Java_one_profiler_AsyncProfiler_execute0(
    mut env: JNIEnv,
    _: JObject,
    command: JString,
) -> jobject {
    let text = throwing(&mut env, |env| {
        let output = run(env, &command)?;
        Ok(env.new_string(String::from_utf8_lossy(&output))?)
    });
    text.map_or(null_mut(), JString::into_raw)
}

#[unsafe(no_mangle)]
pub extern "C" fn Java_one_profiler_AsyncProfiler_execute1(
    mut env: JNIEnv,
    _: JObject,
    command: JString,
) -> jobject {
    let bytes = throwing(&mut env, |env| {
        let output = run(env, &command)?;
        Ok(env.byte_array_from_slice(&output)?)
    });
    bytes.map_or(null_mut(), |bytes| bytes.into_raw())
}

#[unsafe(no_mangle)]
pub extern "C" fn Java_one_profiler_AsyncProfiler_start0(
    mut env: JNIEnv,
    _: JObject,
    event: JString,
    interval: jlong,
    resets: jboolean,
) {
    throwing(&mut env, |env| {
        let action = if resets != 0 { "start" } else { "resume" };
        let items = [
            action.into(),
            format!("event={}", String::from(env.get_string(&event)?)),
            format!("interval={interval}"),
        ];
        execute(Options::from_items(items.iter().take(if interval > 0 { 3 } else { 2 }).map(String::as_str))?)
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn Java_one_profiler_AsyncProfiler_stop0(mut env: JNIEnv, _: JObject) {
    throwing(&mut env, |_| execute(Options::parse("stop")?));
}

#[unsafe(no_mangle)]
pub extern "C" fn Java_one_profiler_AsyncProfiler_getSamples(mut env: JNIEnv, _: JObject) -> jlong {
    throwing(&mut env, |_| agent()?.controller.sample_count()).unwrap_or(0) as jlong
}

/// A null `thread` is the calling one.
#[unsafe(no_mangle)]
pub extern "C" fn Java_one_profiler_AsyncProfiler_filterThread0(
    mut env: JNIEnv,
    _: JObject,
    thread: JObject,
    is_added: jboolean,
) {
    catch_panic(|| {
        let vm = Vm::get()?;
        let thread = if thread.is_null() { vm.jvmti.current_thread(&env)? } else { thread };
        wall::thread_filter::set(vm.live()?.thread_id.get(&mut env, &thread), is_added != 0);
        Some(())
    });
}
