//! What the entry points share: the agent's first start, the JVM's arrival, and a command that is given at load time.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jvmprof_control::{Message, Severity};
use jvmprof_jvm::java::JavaVm;
use jvmprof_jvm::sys::{JNI_OK, JavaVM, jint};
use jvmprof_options::{LogLevel, Options};
use jvmprof_output::{OutputFile, promise};

use crate::agent::Agent;
use crate::controller::{Command, Console, failure};
use crate::hooks::{self, jvm_creation};
use crate::listener::AgentListener;
use crate::log::Log;
use crate::memory::ALLOCATOR;
use crate::spawn::spawn;
use crate::vm::Vm;
use crate::{sampling, server, sync};

/// How long a caller of the C API waits for a running JVM to let a thread attach.
const ATTACH_TIMEOUT: Duration = Duration::from_secs(60);

pub enum Failure {
    BadOptions,
    Other,
}

pub fn report(log: &Arc<Log>, error: &anyhow::Error, kind: Failure) -> Failure {
    log.write(&failure(error));
    kind
}

/// Runs an entry point's work, and gives its messages a moment to be written.
pub fn with_log(work: impl FnOnce(&Arc<Log>) -> Result<(), Failure>) -> Result<(), Failure> {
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

/// Starts the agent in a JVM, unless it has started. A run that began without the JVM gets Java frames from now on.
///
/// # Safety
/// `raw` must be the process's JVM, and the calling thread attached to it once it has started.
pub unsafe fn init_in_jvm(raw: *mut JavaVM, log: &Arc<Log>) -> Result<(&'static Agent, &'static Vm)> {
    if let Some(known) = Agent::get().zip(Vm::get()) {
        return Ok(known);
    }
    // The launcher deletes its copy of the agent as soon as that has been loaded.
    jvmprof_symbols::keep_own_file();
    // SAFETY: promised by the caller.
    let vm = unsafe { Vm::get_or_init(raw, &AgentListener) }?;
    let agent = Agent::get_or_init(log);
    let served = server::start(agent, vm)
        .context("cannot open the control socket, so jvmprof commands cannot reach this JVM");
    for error in [served, sampling::on_vm_load(vm)].into_iter().filter_map(Result::err) {
        log.write(&failure(&error));
    }
    Ok((agent, vm))
}

/// The address of the JVM that the process has created, if any.
fn created_jvm() -> Option<usize> {
    type GetCreatedJavaVms = unsafe extern "C" fn(*mut *mut JavaVM, jint, *mut jint) -> jint;
    let (function, mut vm, mut count) =
        (jvm_creation::jvm_function(c"JNI_GetCreatedJavaVMs")?, null_mut(), 0);
    // SAFETY: that is the function's signature, and there is room for one JVM.
    let result = unsafe { std::mem::transmute::<u64, GetCreatedJavaVms>(function)(&mut vm, 1, &mut count) };
    (result == JNI_OK && count > 0).then_some(vm as usize)
}

/// Starts the agent for a caller that is not the JVM. The process may have a JVM, or create one later, or never.
pub fn init_embedded(log: &Arc<Log>) -> Result<&'static Agent> {
    if let Some(raw) = Vm::get().is_none().then(created_jvm).flatten() {
        let ((completer, outcome), log) = (promise(), log.clone());
        spawn("jvmprof-command", move || {
            let raw = raw as *mut JavaVM;
            // SAFETY: the JVM has just returned this pointer, and the thread is attached for the second call.
            let init = || unsafe {
                let (_, vm) = JavaVm::new(raw)?
                    .while_attached(|| init_in_jvm(raw, &log))
                    .context("cannot attach a thread to the JVM")??;
                vm.was_attached_late.store(true, Ordering::Relaxed);
                Ok(())
            };
            completer.settle(init());
        })?;
        outcome.wait(Instant::now() + ATTACH_TIMEOUT)?;
    }
    let agent = Agent::get_or_init(log);
    if Vm::get().is_none() {
        hooks::patch_new_libraries();
    }
    Ok(agent)
}

/// Executes the command of an agent string or of `ASPROF_COMMAND`. The process opens the files itself.
pub fn execute_at_load(
    agent: &Agent,
    options: Options,
    level: LogLevel,
    must_be_empty: bool,
) -> Result<Vec<Message>> {
    agent.configure_log(&options, level);
    let console: Console = Box::new(|format| OutputFile::console(&std::io::stdout(), format));
    let outputs = agent.open_outputs(&options, &console, must_be_empty)?;
    Ok(agent
        .controller
        .execute(Command { console_outlives_run: true, ..Command::new(options, outputs, console) })
        .0)
}

pub fn log_outcome(log: &Arc<Log>, outcome: Result<Vec<Message>>) -> Result<(), Failure> {
    let messages = outcome.map_err(|error| report(log, &error, Failure::Other))?;
    messages.iter().for_each(|message| log.write(message));
    let has_failed = messages.iter().any(|message| message.severity == Severity::Error);
    if has_failed { Err(Failure::Other) } else { Ok(()) }
}
