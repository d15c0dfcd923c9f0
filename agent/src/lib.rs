//! `libprofiler.so`: the JVMTI agent.
//!
//! This file holds the JVM's entry points, and `api` the application's. They reach the one `Agent`, whose `Controller` starts and stops runs. A run
//! owns a `Sampling` (engines, thread registry and ring buffers), a collector thread and its outputs. The modules form
//! layers, which `docs/architecture.md` lists.

mod agent;
mod api;
mod atomic_histogram;
mod bernoulli;
mod calls;
mod code_source;
mod context;
mod controller;
mod current_run;
mod engines;
mod entry;
mod event_list;
mod hooks;
mod host;
mod jdk_recorder;
mod jvm_proxy;
mod label_buffers;
mod labels;
mod listener;
mod log;
mod memory;
mod native_blocks;
mod own_stack;
mod probes;
mod process;
mod profiled_jvm;
mod resolver;
mod sampling;
mod self_check;
mod server;
mod spawn;
mod support;
mod sync;
mod threads;
mod virtual_threads;
mod vm;
mod walk_policy;
mod warnings;

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use jvmprof_jvm::sys::{JNI_ERR, JNI_OK, JNI_VERSION_1_6, JavaVM, jint};
use jvmprof_options::Options;

use entry::{Failure, execute_at_load, init_in_jvm, log_outcome, report, with_log};

/// Called before the JVM starts. Only a mistyped option keeps it from starting.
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
    match unsafe { enter(vm, options, false) } {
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
    unsafe { enter(vm, options, true) }.map_or(JNI_ERR, |()| JNI_OK)
}

/// Called when Java code loads the library.
///
/// # Safety
/// Only the JVM may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn JNI_OnLoad(vm: *mut JavaVM, _reserved: *mut c_void) -> jint {
    let outcome = with_log(|log| {
        // SAFETY: the JVM passes itself.
        let (_, vm) = unsafe { init_in_jvm(vm, log) }.map_err(|error| report(log, &error, Failure::Other))?;
        vm.java.with_env(|env| api::async_profiler_java::bind_loading_class(vm, env));
        Ok(())
    });
    outcome.map_or(JNI_ERR, |()| JNI_VERSION_1_6)
}

/// Executes an agent string.
///
/// # Safety
/// `vm` must be the process's JVM, and `text` null or a C string.
unsafe fn enter(vm: *mut JavaVM, text: *const c_char, is_attach: bool) -> Result<(), Failure> {
    with_log(|log| {
        // SAFETY: promised by the caller.
        let text = if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } };
        let under_run = text.to_bytes() == jvmprof_control::FROM_ENVIRONMENT.as_bytes();
        let options =
            (text.to_bytes() != hooks::jvm_creation::AGENT_STRING.as_bytes()).then(|| parse(text, under_run));
        let options = options.transpose().map_err(|error| {
            let is_typo = !under_run && error.downcast_ref().is_none_or(jvmprof_options::Error::is_typo);
            report(log, &error, if is_typo { Failure::BadOptions } else { Failure::Other })
        })?;
        let level_of = |options: &Options| {
            if under_run { options.effective_log_level() } else { options.embedded_log_level() }
        };
        options.iter().for_each(|options| log.set_level(level_of(options)));
        // SAFETY: promised by the caller.
        let outcome = unsafe { init_in_jvm(vm, log) }.and_then(|(agent, vm)| {
            vm.was_attached_late.fetch_or(is_attach, Ordering::Relaxed);
            let Some(options) = options else { return Ok(Vec::new()) };
            let level = level_of(&options);
            execute_at_load(agent, options, level, under_run)
        });
        log_outcome(log, outcome)
    })
}

fn parse(text: &CStr, under_run: bool) -> Result<Options> {
    if !under_run {
        return Ok(Options::parse(text.to_str().context("the options are not UTF-8")?)?);
    }
    let variable = jvmprof_control::OPTIONS_VARIABLE;
    let items: Vec<String> =
        serde_json::from_str(&std::env::var(variable).context(variable)?).context(variable)?;
    Ok(Options::from_items(items.iter().map(String::as_str))?)
}
