//! `libprofiler.so`: the JVMTI agent.
//!
//! This file holds the JVM's entry points. They reach the one `Agent`, whose `Controller` starts and stops runs. A run
//! owns a `Sampling` (engines, thread registry and ring buffers), a collector thread and its outputs. The modules form
//! layers, which `docs/architecture.md` lists.

mod agent;
mod api;
mod bernoulli;
mod context;
mod controller;
mod current_run;
mod engines;
mod event_list;
mod hooks;
mod host;
mod jdk_recorder;
mod labels;
mod listener;
mod log;
mod memory;
mod own_stack;
mod probes;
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
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use jvmprof_control::Severity;
use jvmprof_jvm::sys::{JNI_ERR, JNI_OK, JNI_VERSION_1_6, JavaVM, jint};
use jvmprof_options::Options;
use jvmprof_output::OutputFile;

use agent::Agent;
use controller::{Command, Console};
use log::{Log, failure};
use memory::ALLOCATOR;
use vm::Vm;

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
        let agent = unsafe { init(vm, log) };
        agent.map(drop).map_err(|error| report(log, &error, Failure::Other))
    });
    outcome.map_or(JNI_ERR, |()| JNI_VERSION_1_6)
}

/// # Safety
/// `raw` must be the process's JVM.
unsafe fn init(raw: *mut JavaVM, log: &Arc<Log>) -> Result<&'static Agent> {
    if let Some(agent) = Agent::get() {
        return Ok(agent);
    }
    // The launcher deletes its copy of the agent as soon as that has been loaded.
    jvmprof_symbols::keep_own_file();
    // SAFETY: promised by the caller.
    let agent = Agent::init(unsafe { Vm::get_or_init(raw, &listener::AgentListener) }?, log.clone());
    if let Err(error) = server::start(agent)
        .context("cannot open the control socket, so jvmprof commands cannot reach this JVM")
    {
        log.write(&failure(&error));
    }
    Ok(agent)
}

enum Failure {
    BadOptions,
    Other,
}

fn report(log: &Arc<Log>, error: &anyhow::Error, kind: Failure) -> Failure {
    log.write(&failure(error));
    kind
}

/// Runs an entry point's work, and gives its messages a moment to be written.
fn with_log(work: impl FnOnce(&Arc<Log>) -> Result<(), Failure>) -> Result<(), Failure> {
    if !ALLOCATOR.prepare() {
        // Nothing may allocate here.
        let line =
            b"[jvmprof] the process has no memory left for the profiler; raise ulimit -v or ulimit -d\n";
        _ = nix::unistd::write(std::io::stderr(), line);
        return Err(Failure::Other);
    }
    let outcome = sync::catch_panic(|| {
        let log = Agent::get().map_or_else(Log::new, |agent| agent.log.clone());
        let outcome = work(&log);
        log.flush();
        outcome
    });
    outcome.unwrap_or(Err(Failure::Other))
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
        let kind = if under_run { Failure::Other } else { Failure::BadOptions };
        let options = parse(text, under_run).map_err(|error| report(log, &error, kind))?;
        log.set_level(options.effective_log_level());
        // SAFETY: promised by the caller.
        let outcome = unsafe { init(vm, log) }.and_then(|agent| {
            agent.vm.was_attached_late.fetch_or(is_attach, Ordering::Relaxed);
            agent.configure_log(&options);
            Ok(agent.controller.execute(command(agent, options, under_run)?).0)
        });
        let messages = outcome.map_err(|error| report(log, &error, Failure::Other))?;
        messages.iter().for_each(|message| log.write(message));
        let has_failed = messages.iter().any(|message| message.severity == Severity::Error);
        if has_failed { Err(Failure::Other) } else { Ok(()) }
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

/// The command that an agent string gives. The JVM opens its files.
fn command(agent: &Agent, options: Options, under_run: bool) -> Result<Command> {
    let console: Console = Box::new(|format| OutputFile::console(&std::io::stdout(), format));
    let outputs = agent.open_outputs(&options, &console, under_run)?;
    Ok(Command { console_outlives_run: true, ..Command::new(options, outputs, console) })
}
