//! Executes a command for a thread of the application.

use std::io::{Read, Seek};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jvmprof_control::Severity;
use jvmprof_options::Options;
use jvmprof_output::{OutputFile, promise};

use crate::agent::Agent;
use crate::controller::{Command, Console};
use crate::spawn::spawn;
use crate::vm::Vm;

/// The controller's own deadlines end a command long before this, unless the JVM holds it up.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(600);

pub fn agent() -> Result<&'static Agent> {
    Agent::get().context("the agent could not start; the process's standard error has the cause")
}

/// Returns what the command prints.
pub fn execute(options: Options) -> Result<Vec<u8>> {
    let (agent, mut printed) = (agent()?, jvmprof_control::spool()?);
    agent.configure_log(&options, options.embedded_log_level());
    let stdout = printed.try_clone()?;
    let console: Console = Box::new(move |format| OutputFile::console(&stdout, format));
    let outputs = agent.open_outputs(&options, &console, false)?;
    let (command, (completer, messages)) = (Command::new(options, outputs, console), promise());
    // The command runs on a thread of ours, whatever the caller's stack, locks and rights.
    spawn("jvmprof-command", move || {
        let (messages, _) = agent.controller.execute(command);
        Vm::get().map(Vm::detach);
        completer.complete(messages);
    })?;
    let messages = messages.wait(Instant::now() + COMMAND_TIMEOUT)?.into_iter();
    let (errors, others): (Vec<_>, Vec<_>) =
        messages.partition(|message| message.severity == Severity::Error);
    others.iter().for_each(|message| agent.log.write(message));
    agent.log.flush();
    anyhow::ensure!(errors.is_empty(), Vec::from_iter(errors.into_iter().map(|error| error.text)).join("; "));
    let mut answer = Vec::new();
    printed.rewind().and_then(|()| printed.read_to_end(&mut answer))?;
    Ok(answer)
}
