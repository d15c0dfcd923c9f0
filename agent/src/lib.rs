//! `libprofiler.so`: the JVMTI agent.

mod commands;
mod engine;
mod hotspot;
mod jvmti;
mod log;
mod names;
mod outputs;
mod run;
mod stubs;
mod sync;
mod threads;
mod vm;

use std::ffi::{CStr, c_char, c_void};

use jni_sys::{JNI_ERR, JNI_OK, JavaVM, jint};
use jvmprof_options::Options;

/// Called before the JVM starts. Only bad options keep it from starting.
///
/// # Safety
/// Only the JVM may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Agent_OnLoad(
    vm: *mut JavaVM,
    options: *const c_char,
    _reserved: *mut c_void,
) -> jint {
    // SAFETY: the JVM passes itself, and null or a C string.
    match unsafe { enter(vm, options) } {
        Err(Failure::BadOptions) => JNI_ERR,
        Ok(()) | Err(Failure::Other) => JNI_OK,
    }
}

/// Called for each `load` command to a running JVM.
///
/// # Safety
/// Only the JVM may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Agent_OnAttach(
    vm: *mut JavaVM,
    options: *const c_char,
    _reserved: *mut c_void,
) -> jint {
    // SAFETY: the JVM passes itself, and null or a C string.
    unsafe { enter(vm, options) }.map_or(JNI_ERR, |()| JNI_OK)
}

enum Failure {
    BadOptions,
    Other,
}

unsafe fn enter(vm: *mut JavaVM, options: *const c_char) -> Result<(), Failure> {
    let outcome = sync::contain(|| {
        // SAFETY: promised by the caller.
        let text = if options.is_null() { c"" } else { unsafe { CStr::from_ptr(options) } };
        let parsed = text.to_str().map_err(|_| "the options are not UTF-8".to_owned());
        let options = parsed
            .and_then(|text| Options::parse(text).map_err(|error| error.to_string()))
            .map_err(|error| {
                log::error(&error);
                Failure::BadOptions
            })?;
        log::configure(&options);
        // SAFETY: promised by the caller.
        let outcome = unsafe { vm::Vm::get_or_init(vm) }.and_then(|vm| commands::execute_here(vm, &options));
        outcome.map_err(|error| {
            log::error(&format!("{error:#}"));
            Failure::Other
        })
    });
    outcome.unwrap_or(Err(Failure::Other))
}
