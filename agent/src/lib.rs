//! `libprofiler.so`: the JVMTI agent.

mod api;
mod chance;
mod context;
mod current_run;
mod engines;
mod hooks;
mod jdk_recorder;
mod labels;
mod listener;
mod log;
mod names;
mod order;
mod outputs;
mod probes;
mod profiler;
mod run;
mod sampling;
mod server;
mod spawn;
mod status;
mod sync;
mod threads;
mod virtual_threads;
mod vm;
mod walking;
mod warnings;

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use jvmprof_control::Severity;
use jvmprof_jvm::sys::{JNI_ERR, JNI_OK, JNI_VERSION_1_6, JavaVM, jint};
use jvmprof_options::Options;

use outputs::Output;
use profiler::Command;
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
    // SAFETY: the JVM passes itself.
    let outcome = sync::catch_panic(|| unsafe { init(vm) });
    let outcome = outcome.map(|vm| vm.inspect_err(|error| log::write(&log::failure(error))).ok());
    outcome.flatten().map_or(JNI_ERR, |_| JNI_VERSION_1_6)
}

/// # Safety
/// `raw` must be the process's JVM.
unsafe fn init(raw: *mut JavaVM) -> Result<&'static Vm> {
    if let Some(vm) = Vm::get() {
        return Ok(vm);
    }
    // SAFETY: promised by the caller.
    let vm = unsafe { Vm::get_or_init(raw, &listener::AgentListener) }?;
    if let Err(error) = server::start(vm).context("launchers cannot reach this JVM") {
        log::write(&log::failure(&error));
    }
    Ok(vm)
}

enum Failure {
    BadOptions,
    Other,
}

unsafe fn enter(vm: *mut JavaVM, text: *const c_char, is_attach: bool) -> Result<(), Failure> {
    let outcome = sync::catch_panic(|| {
        // SAFETY: promised by the caller.
        let text = if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } };
        let under_run = text.to_bytes() == jvmprof_control::FROM_ENVIRONMENT.as_bytes();
        let options = parse(text, under_run).map_err(|error| {
            log::write(&log::failure(&error));
            if under_run { Failure::Other } else { Failure::BadOptions }
        })?;
        log::configure(&options);
        // SAFETY: promised by the caller.
        let outcome = unsafe { init(vm) }
            .inspect(|vm| _ = vm.was_attached_late.fetch_or(is_attach, Ordering::Relaxed))
            .and_then(|vm| Ok(profiler::execute(vm, command(options, under_run)?).0));
        let messages = outcome.unwrap_or_else(|error| vec![log::failure(&error)]);
        messages.iter().for_each(log::write);
        if messages.iter().any(|message| message.severity == Severity::Error) {
            Err(Failure::Other)
        } else {
            Ok(())
        }
    });
    outcome.unwrap_or(Err(Failure::Other))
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

/// The command that an agent string gives: its files are opened here, by the JVM.
fn command(options: Options, under_run: bool) -> Result<Command> {
    let console = |format| Output::console(&std::io::stdout(), format);
    let outputs = outputs::open_all(&options, &console, under_run)?;
    Ok(Command {
        options,
        outputs,
        console: Box::new(console),
        tether: None,
        console_stays: true,
        watches: false,
    })
}
