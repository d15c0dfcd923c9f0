//! `collect`, and the commands that are a single request to the agent.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use jvmprof_control::{self as control, Message, Severity};
use jvmprof_options::{Action, Options};

use crate::cli::{self, Request};
use crate::console;
use crate::live::client::{self, Client};
use crate::live::fdtransfer::{self, Transfer};
use crate::live::log::{Log, exit_code};
use crate::live::output_files::OutputFiles;
use crate::live::signals::{Signals, WakeReason};
use crate::live::target::{self, Process};

const PROGRESS_STEP: Duration = Duration::from_millis(100);
/// The agent ends a `collect` by itself if the launcher is this late, as it is after Ctrl-Z.
const TIMEOUT_GRACE: Duration = Duration::from_secs(5);
/// `timeout` and `sudo` may deliver one signal twice, so a second signal within this time is ignored.
const DUPLICATE_SIGNAL_WINDOW: Duration = Duration::from_secs(1);

fn starts(request: &Request) -> bool {
    matches!(request.options.action, Some(Action::Start | Action::Resume))
}

/// Opens the output files. This happens before the agent is loaded, so that a bad path leaves the JVM untouched.
fn open_outputs(process: &Process, request: &Request, agent: Option<&Client>) -> Result<OutputFiles> {
    ensure!(!starts(request) || agent.is_none_or(|agent| !agent.running), control::ALREADY_RUNNING);
    let runs = agent.map_or(0, |agent| agent.runs);
    OutputFiles::open(&request.options, process, runs.saturating_sub(usize::from(!starts(request))))
}

/// Returns the options to send. If the JVM opens the files itself, their names are made absolute.
fn items_for(process: &Process, request: &Request, log: Log) -> Result<Vec<String>> {
    let mut items = request.items.clone();
    let Options { files, dumps, .. } = &request.options;
    if starts(request) && request.options.makes_own_files() && (!files.is_empty() || dumps.is_set()) {
        items.retain(|item| !item.starts_with("file="));
        let dump_file = dumps.is_set().then_some(("dumpfile", &dumps.file));
        for (key, name) in files.iter().map(|name| ("file", name)).chain(dump_file) {
            items.push(format!("{key}={}", name.for_jvm(Some(process.pid as u32)).map_err(Error::msg)?));
        }
        if process.uid != nix::unistd::geteuid().as_raw() || !process.shares_namespace("mnt") {
            let text = format!(
                "the JVM creates these files itself, as {} and in its own file system",
                process.user()
            );
            log.write(Severity::Warning, &text);
        }
    }
    Ok(items)
}

/// This too happens before the agent is loaded, since the launcher may lack the right to open counters.
fn start_transfer(process: &Process, request: &Request) -> Result<Option<Transfer>> {
    (starts(request) && request.options.fdtransfer)
        .then(|| Transfer::start(process, &request.options))
        .transpose()
}

fn connect(process: &Process, request: &Request, found: Option<Client>, log: Log) -> Result<Client> {
    found.map_or_else(|| Client::find_or_load(process, request.library.as_deref(), log), Ok)
}

/// Sends a request, shows the agent's messages, and returns whether the request succeeded.
fn send(
    client: &mut Client,
    (parsed, transfer): (&Request, Option<Transfer>),
    options: &[String],
    files: &OutputFiles,
    ends_on_disconnect: bool,
    log: Log,
) -> Result<bool> {
    let request = control::Request {
        options: options.into(),
        file_names: files.names(),
        ends_on_disconnect,
        is_live_view: false,
        transferred_period: transfer.as_ref().map(|transfer| transfer.default_period),
        tracepoint_id: fdtransfer::tracepoint_id(&parsed.options),
    };
    let mut descriptors = files.descriptors()?;
    descriptors.extend(transfer.iter().flat_map(|transfer| &transfer.files));
    Ok(log.relay(&client.request(&request, &descriptors)?))
}

fn log_written(files: &OutputFiles, log: Log) {
    files.names().iter().for_each(|name| log.write(Severity::Info, &format!("wrote {name}")));
}

pub fn control(target: &str, request: &Request) -> Result<ExitCode> {
    let (process, log) = (target::choose(target)?, Log(request.options.effective_log_level()));
    let (action, found) = (request.options.action, Client::find(&process)?);
    // There is no need to load an agent to learn that it is idle.
    let is_plain_status = action == Some(Action::Status) && request.options.files.is_empty();
    if found.is_none() && (is_plain_status || matches!(action, Some(Action::Stop | Action::Dump))) {
        ensure!(process.runtime()?.jvm, process.not_a_jvm());
        ensure!(is_plain_status, control::NOT_RUNNING);
        return console::print(control::NOT_ACTIVE);
    }
    let mut files = open_outputs(&process, request, found.as_ref())?;
    if starts(request) {
        files.require_regular_files()?;
    }
    let items = items_for(&process, request, log)?;
    let transfer = start_transfer(&process, request)?;
    let succeeded =
        send(&mut connect(&process, request, found, log)?, (request, transfer), &items, &files, false, log)?;
    files.deliver()?;
    if succeeded {
        files.keep();
        if starts(request) {
            let pid = process.pid;
            let text = format!("profiling has started; jvmprof stop {pid} ends it and writes the profile");
            log.write(Severity::Info, &text);
        } else {
            log_written(&files, log);
        }
    }
    Ok(exit_code(succeeded))
}

pub fn collect(target: &str, request: &Request, duration: Duration) -> Result<ExitCode> {
    // `collect` is the default command, so a misspelt command arrives here as the name of a JVM.
    let process = match cli::similar_command(target).filter(|_| target != "jps" && !target::is_known(target))
    {
        Some(nearest) => {
            bail!("'{target}' is neither a command nor a running JVM; the nearest command is '{nearest}'")
        }
        None => target::choose(target)?,
    };
    let log = Log(request.options.effective_log_level());
    let found = Client::find(&process)?;
    let mut files = open_outputs(&process, request, found.as_ref())?;
    let transfer = start_transfer(&process, request)?;
    let mut client = connect(&process, request, found, log)?;
    let signals = Signals::hold(&[])?;
    let timeout = format!("timeout={}ms", (duration + TIMEOUT_GRACE).as_millis());
    // A time that is too long for the agent's timeout needs none.
    let timeout = jvmprof_options::Options::from_items([&*timeout]).is_ok().then_some(timeout);
    let options: Vec<_> = items_for(&process, request, log)?.into_iter().chain(timeout).collect();
    if !send(&mut client, (request, transfer), &options, &files, true, log)? {
        return Ok(ExitCode::FAILURE);
    }
    log.write(
        Severity::Info,
        &format!("profiling JVM {} for {duration:?}; Ctrl-C ends it early", process.pid),
    );
    let start = Instant::now();
    let ended_by_itself = wait(&client, &signals, duration)?;
    let elapsed = start.elapsed().as_secs_f64();

    let Some(messages) = finish(&mut client, signals)? else {
        bail!(
            "JVM {} died after {elapsed:.1}s; a JFR file holds all but the last second, and other outputs are lost",
            process.pid
        );
    };
    if ended_by_itself {
        let text = format!(
            "profiling ended after {elapsed:.1}s, because the JVM exited or another command stopped it"
        );
        log.write(Severity::Info, &text);
    }
    let succeeded = log.relay(&messages);
    files.keep();
    files.deliver()?;
    if succeeded {
        log_written(&files, log);
    }
    Ok(exit_code(succeeded))
}

/// Waits until the duration is over or a signal arrives, and returns whether the run ended before that.
fn wait(client: &Client, signals: &Signals, duration: Duration) -> Result<bool> {
    // The bar is drawn only on a terminal.
    let bar = ProgressBar::new(duration.as_millis() as u64).with_finish(indicatif::ProgressFinish::AndClear);
    bar.set_style(ProgressStyle::with_template("{wide_bar} {elapsed} of {msg}")?);
    bar.set_message(format!("{duration:?}"));
    let start = Instant::now();
    while let Some(left) = duration.checked_sub(start.elapsed()) {
        bar.set_position(start.elapsed().as_millis() as u64);
        let Some(socket) = client.pending() else { return Ok(true) };
        match signals.wait(Some(socket), left.min(PROGRESS_STEP) + Duration::from_millis(1))? {
            WakeReason::Timeout => {}
            WakeReason::Readable => return Ok(true),
            WakeReason::Signal(_) => break,
        }
    }
    Ok(false)
}

/// Ends the run, and waits until the agent has written the outputs. `None` if the JVM has died.
fn finish(client: &mut Client, signals: Signals) -> Result<Option<Vec<Message>>> {
    client.disconnect();
    let start = Instant::now();
    while let Some(socket) = client.pending() {
        match signals.wait(Some(socket), client::REPLY_TIMEOUT)? {
            WakeReason::Readable => break,
            WakeReason::Signal(_) if start.elapsed() < DUPLICATE_SIGNAL_WINDOW => {}
            WakeReason::Signal(_) => bail!("interrupted; the JVM will still write the files"),
            WakeReason::Timeout => {
                bail!("the JVM does not answer; it will write the files once it responds again")
            }
        }
    }
    client.reply()
}
