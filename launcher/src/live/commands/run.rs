//! `run`: starts a command so that every JVM in it loads the agent.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use jvmprof_control::{FROM_ENVIRONMENT, OPTIONS_VARIABLE, Severity};
use jvmprof_options::{FileName, Format, Options};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{AccessFlags, Pid, access};

use crate::cli::Request;
use crate::console;
use crate::live::agent_file;
use crate::live::log::Log;
use crate::live::output_files::{self, Opened};
use crate::live::signals::{Signals, WakeReason};

const TOOL_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

fn escaped(path: &Path) -> Result<String> {
    Ok(path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?.replace('%', "%%"))
}

/// Returns the `file=` option for a name, in a form that is valid in any working directory. If all JVMs share one file,
/// its path is returned too and the file is emptied; the first JVM that finds it empty takes it.
fn prepare(name: &FileName, rotates: bool) -> Result<(String, Option<PathBuf>)> {
    let path = name.expand(0, 0).map_err(|problem| anyhow!(problem))?;
    let path = std::path::absolute(path)?;
    let failure = |error: anyhow::Error| {
        anyhow!("cannot open {}: {error}; choose another path with -f", path.display())
    };
    if name.has_pid() || rotates && name.varies() {
        access(path.parent().unwrap_or(&path), AccessFlags::W_OK).map_err(|error| failure(error.into()))?;
        return Ok((format!("file={}", name.for_jvm(None).map_err(|problem| anyhow!(problem))?), None));
    }
    let is_stream = path.starts_with("/dev") && !path.starts_with("/dev/shm");
    if !is_stream {
        let Opened { file, .. } = output_files::open(&path, false, false).map_err(failure)?;
        if !jvmprof_control::claim(&file) {
            return Err(failure(anyhow!("another profile is being written to it")));
        }
        if file.metadata()?.is_file() {
            file.set_len(0)?;
        }
    }
    Ok((format!("file={}", escaped(&path)?), (!is_stream).then_some(path)))
}

pub fn run(command: &[OsString], request: Request) -> Result<ExitCode> {
    let log = Log(request.options.effective_log_level());
    let agent = agent_file::unpack()?;
    // Output for standard output is spooled here, because a JVM's own standard output may be a pipe to the script that
    // started it.
    let spool = tempfile::Builder::new().prefix("jvmprof-").tempdir()?;
    let (mut items, mut shared) = (request.items, Vec::new());
    items.retain(|item| !item.starts_with("file="));
    let period = if request.options.rotation.is_some() { "-%t" } else { "" };
    let spooled = |index: usize, extension| {
        Ok::<_, anyhow::Error>(format!("file={}/%p-{index}{period}.{extension}", escaped(spool.path())?))
    };
    let targets = request.options.targets()?;
    for (index, target) in targets.iter().enumerate() {
        let (item, file) = match &target.file {
            Some(name) => prepare(name, request.options.rotation.is_some())?,
            None => {
                (spooled(index, if target.format == Format::Collapsed { "collapsed" } else { "txt" })?, None)
            }
        };
        items.push(item);
        shared.extend(file);
    }
    if targets.is_empty() && request.options.push.is_none() {
        items.push(spooled(0, "txt")?);
    }
    if request.options.dumps.is_set() {
        let name = request.options.dumps.file.for_jvm(None).map_err(|problem| anyhow!(problem))?;
        items.push(format!("dumpfile={name}"));
    }
    Options::from_items(items.iter().map(String::as_str))?;

    let status = match start_and_wait(command, &agent, &items)? {
        Ok(status) => status,
        Err(error) => {
            console::error(&format!("cannot run {}: {error}", command[0].display()));
            // These are the exit statuses that a shell uses.
            return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    let mut spooled: Vec<_> =
        fs::read_dir(spool.path())?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    spooled.sort();
    for path in &spooled {
        console::print_from(BufReader::new(File::open(path)?))?;
    }
    let (written, empty): (Vec<_>, Vec<_>) =
        shared.iter().partition(|path| path.metadata().is_ok_and(|file| file.len() > 0));
    written.iter().for_each(|path| log.write(Severity::Info, &format!("wrote {}", path.display())));
    empty.iter().for_each(|path| {
        log.write(Severity::Warning, &format!("no JVM has written anything to {}", path.display()))
    });
    if request.options.files.is_empty() && request.options.push.is_none() && spooled.is_empty() {
        log.write(
            Severity::Warning,
            &format!("no JVM was profiled; the command must start one and pass on {TOOL_OPTIONS}"),
        );
    }
    Ok(ExitCode::from(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8))
}

/// The inner error is why the command could not be started.
fn start_and_wait(command: &[OsString], agent: &Path, items: &[String]) -> Result<io::Result<ExitStatus>> {
    let agent = agent.to_str().filter(|path| !path.contains(['"', '=']));
    let agent =
        agent.context("the agent's path has characters that JAVA_TOOL_OPTIONS cannot carry; set XDG_DATA_HOME to a folder with a plainer name")?;
    let mut tool_options = std::env::var_os(TOOL_OPTIONS).unwrap_or_default();
    ensure!(
        std::env::var_os(OPTIONS_VARIABLE).is_none(),
        "this command is already running under jvmprof run; leave out the inner jvmprof run"
    );
    tool_options.push(format!(
        "{}\"-agentpath:{agent}={FROM_ENVIRONMENT}\"",
        if tool_options.is_empty() { "" } else { " " }
    ));

    let signals = Signals::hold(&[Signal::SIGCHLD])?;
    let mask = signals.earlier;
    let mut builder = Command::new(&command[0]);
    builder
        .args(&command[1..])
        .env(TOOL_OPTIONS, tool_options)
        .env(OPTIONS_VARIABLE, serde_json::to_string(items)?);
    // SAFETY: setting the mask is safe between fork and exec.
    let spawned = unsafe { builder.pre_exec(move || Ok(mask.thread_set_mask()?)) }.spawn();
    let mut child = match spawned {
        Ok(child) => child,
        Err(error) => return Ok(Err(error)),
    };
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Ok(status));
        }
        // The terminal signals the command too, so only a signal from another process is forwarded.
        if let WakeReason::Signal(info) = signals.wait(None, Duration::from_secs(1))?
            && info.ssi_code <= 0
        {
            _ = kill(Pid::from_raw(child.id() as i32), Signal::try_from(info.ssi_signo as i32)?);
        }
    }
}
