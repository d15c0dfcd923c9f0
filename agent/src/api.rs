//! The native methods of the Java API. The JVM finds them by name, whichever loader has its classes.

use std::io::{Read, Seek};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jvmprof_control::Severity;
use jvmprof_jvm::jvmti::exchange_bytes;
use jvmprof_jvm::sys::{JNIEnv, jbyteArray, jclass};
use jvmprof_options::Options;
use jvmprof_output::{OutputFile, promise};

use crate::agent::Agent;
use crate::controller::{Command, Console};
use crate::spawn::spawn;
use crate::sync;

/// The first byte of an answer. The text follows.
const DONE: u8 = 0;
const BAD_OPTIONS: u8 = 1;
const FAILED: u8 = 2;

/// The controller's own deadlines end a command long before this, unless the JVM holds it up.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(600);

fn execute(options: Options) -> Result<Vec<u8>> {
    let (agent, mut printed) = (
        Agent::get().context("the agent could not start; the JVM's standard error has the cause")?,
        jvmprof_control::spool()?,
    );
    agent.configure_log(&options);
    let stdout = printed.try_clone()?;
    let console: Console = Box::new(move |format| OutputFile::console(&stdout, format));
    let outputs = agent.open_outputs(&options, &console, false)?;
    let (command, (completer, messages)) = (Command::new(options, outputs, console), promise());
    // The command runs on a thread of ours, whatever the caller's stack, locks and rights.
    spawn("jvmprof-command", move || {
        let (messages, _) = agent.controller.execute(command);
        agent.vm.detach();
        completer.complete(messages);
    })?;
    let messages = messages.wait(Instant::now() + COMMAND_TIMEOUT)?.into_iter();
    let (errors, others): (Vec<_>, Vec<_>) =
        messages.partition(|message| message.severity == Severity::Error);
    others.iter().for_each(|message| agent.log.write(message));
    agent.log.flush();
    anyhow::ensure!(errors.is_empty(), Vec::from_iter(errors.into_iter().map(|error| error.text)).join("; "));
    let mut answer = vec![DONE];
    printed.rewind().and_then(|()| printed.read_to_end(&mut answer))?;
    Ok(answer)
}

/// `file` is empty, or a path to take as it is.
///
/// # Safety
/// Only the JVM may call this, with two arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Java_jvmprof_Agent_execute(
    env: *mut JNIEnv,
    _: jclass,
    options: jbyteArray,
    file: jbyteArray,
) -> jbyteArray {
    let answer = |arguments: [Vec<u8>; 2]| {
        let [options, file] = arguments.each_ref().map(|bytes| String::from_utf8_lossy(bytes));
        let parsed = match &*file {
            "" => Options::parse(&options),
            _ => Options::from_items([&*options, &format!("file={}", file.replace('%', "%%"))]),
        };
        let outcome = parsed.map_err(|error| (BAD_OPTIONS, error.to_string()));
        let outcome =
            outcome.and_then(|options| execute(options).map_err(|error| (FAILED, format!("{error:#}"))));
        outcome.unwrap_or_else(|(status, text)| [&[status], text.as_bytes()].concat())
    };
    // SAFETY: these are the JVM's arguments.
    unsafe {
        exchange_bytes(env, [options, file], |arguments| {
            sync::catch_panic(|| answer(arguments)).unwrap_or(vec![FAILED])
        })
    }
}
