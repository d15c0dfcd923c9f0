//! `collect`, and the commands that are a single request to the agent.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use jvmprof_control::{self as control, Severity};
use jvmprof_options::Action;

use crate::cli::Request;
use crate::client::Client;
use crate::console::{self, Log};
use crate::output_files::OutputFiles;
use crate::signals::{Signals, Wakening};
use crate::target::{self, Process};

const PROGRESS_STEP: Duration = Duration::from_millis(100);

/// Opens the outputs before it loads anything, so that a bad path leaves the JVM untouched.
fn prepare(
    process: &Process,
    request: &Request,
    found: Option<Client>,
    log: Log,
) -> Result<(Client, OutputFiles)> {
    let runs = found.as_ref().map_or(0, |client| client.runs);
    let starts = matches!(request.options.action, Some(Action::Start | Action::Resume));
    let files = OutputFiles::open(&request.options, process, runs.saturating_sub(usize::from(!starts)))?;
    let client = found.map_or_else(|| Client::find_or_load(process, request.library.as_deref(), log), Ok)?;
    Ok((client, files))
}

/// Says whether the agent did as asked.
fn send(
    client: &mut Client,
    request: &Request,
    files: &OutputFiles,
    tethered: bool,
    log: Log,
) -> Result<bool> {
    let request = control::Request { options: request.items.clone(), file_names: files.names(), tethered };
    Ok(log.relay(&client.request(&request, &files.for_agent())?))
}

pub fn control(target: &str, request: &Request) -> Result<ExitCode> {
    let (process, log) = (target::choose(target)?, Log(request.options.effective_log_level()));
    let (action, found) = (request.options.action, Client::find(&process)?);
    if found.is_none() && matches!(action, Some(Action::Status | Action::Stop | Action::Dump)) {
        // There is no need to load an agent to learn that.
        if !process.runtime()?.jvm {
            bail!("process {} ({}) is not a JVM", process.pid, process.name());
        }
        return if action == Some(Action::Status) {
            console::print(control::NOT_ACTIVE)
        } else {
            bail!("the profiler is not running")
        };
    }
    let starts = matches!(action, Some(Action::Start | Action::Resume));
    let (mut client, mut files) = prepare(&process, request, found, log)?;
    if starts {
        files.require_regular_files()?;
    }
    let succeeded = send(&mut client, request, &files, false, log)?;
    if succeeded {
        files.keep();
    }
    if succeeded && starts {
        log.say(
            Severity::Info,
            &format!("profiling has started; jvmprof stop {} ends it and writes the profile", process.pid),
        );
    }
    files.deliver().map(|()| console::exit_code(succeeded))
}

pub fn collect(target: &str, request: &Request, duration: Duration) -> Result<ExitCode> {
    let (process, log) = (target::choose(target)?, Log(request.options.effective_log_level()));
    let (mut client, mut files) = prepare(&process, request, Client::find(&process)?, log)?;
    let signals = Signals::hold(&[])?;
    if !send(&mut client, request, &files, true, log)? {
        return Ok(ExitCode::FAILURE);
    }
    log.say(Severity::Info, &format!("profiling JVM {} for {duration:?}; Ctrl-C ends it early", process.pid));
    let start = Instant::now();
    let ended_by_itself = wait(&client, &signals, duration)?;
    // From here a second Ctrl-C ends us at once.
    drop(signals);
    client.hang_up();

    let elapsed = start.elapsed().as_secs_f64();
    let Some(messages) = client.reply()? else {
        bail!(
            "JVM {} died after {elapsed:.1}s; a JFR file holds all but the last second, and other outputs are lost",
            process.pid
        );
    };
    if ended_by_itself {
        log.say(
            Severity::Info,
            &format!("the JVM exited, or was told to stop profiling, after {elapsed:.1}s"),
        );
    }
    let succeeded = log.relay(&messages);
    files.keep();
    files.deliver()?;
    if succeeded {
        files.names().iter().for_each(|name| log.say(Severity::Info, &format!("wrote {name}")));
    }
    Ok(console::exit_code(succeeded))
}

/// Waits until the time is over or we are interrupted, and says whether the run ended before that.
fn wait(client: &Client, signals: &Signals, duration: Duration) -> Result<bool> {
    // It draws itself only on a terminal.
    let bar = ProgressBar::new(duration.as_millis() as u64).with_finish(indicatif::ProgressFinish::AndClear);
    bar.set_style(ProgressStyle::with_template("{wide_bar} {elapsed} of {msg}")?);
    bar.set_message(format!("{duration:?}"));
    let start = Instant::now();
    while let Some(left) = duration.checked_sub(start.elapsed()) {
        bar.set_position(start.elapsed().as_millis() as u64);
        let Some(socket) = client.pending() else { return Ok(true) };
        match signals.wait(Some(socket), left.min(PROGRESS_STEP) + Duration::from_millis(1))? {
            Wakening::Timeout => {}
            Wakening::Readable => return Ok(true),
            Wakening::Signal(_) => break,
        }
    }
    Ok(false)
}
