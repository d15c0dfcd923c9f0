//! The native methods of the Java API. The JVM finds them by name, whichever loader has its classes.

use std::io::{Read, Seek};

use anyhow::{Context, Result};
use jvmprof_control::Severity;
use jvmprof_jvm::jvmti::exchange_bytes;
use jvmprof_jvm::sys::{JNIEnv, jbyteArray, jclass};
use jvmprof_options::Options;

use crate::outputs::{self, Output};
use crate::profiler::{self, Command};
use crate::vm::Vm;
use crate::{log, spawn, sync};

/// The first byte of an answer. The text follows.
const DONE: u8 = 0;
const BAD_OPTIONS: u8 = 1;
const FAILED: u8 = 2;

fn execute(options: Options) -> Result<Vec<u8>> {
    let (vm, mut printed) = (Vm::get().context("the agent could not start")?, jvmprof_control::spool()?);
    log::configure(&options);
    let stdout = printed.try_clone()?;
    let console = move |format| Output::console(&stdout, format);
    let outputs = outputs::open_all(&options, &console, false)?;
    let command = Command {
        options,
        outputs,
        console: Box::new(console),
        tether: None,
        console_stays: false,
        watches: false,
    };
    // On a thread of ours, whatever the caller's stack, locks and rights.
    let task = spawn::task("jvmprof-command", move || profiler::execute(vm, command).0)?;
    let (errors, others): (Vec<_>, Vec<_>) = task
        .wait()
        .context("an internal error")?
        .into_iter()
        .partition(|message| message.severity == Severity::Error);
    others.iter().for_each(log::write);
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
