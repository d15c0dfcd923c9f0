//! What each command does to the controller's state.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jvmprof_control::{self as control, Message, Severity};
use jvmprof_options::{Action, Format, ViewOptions};
use jvmprof_output::{Export, FileIndex, Host, OutputFile, Snapshot, catch_panic, panic_to_error};

use super::command::Command;
use super::jvm::{ProfiledJvm, Timeouts};
use super::run::{Defaults, Environment, Run};
use super::state::{ActiveRun, Shared, State, StateLock};
use super::status::Status;

/// Each file that a command writes has a thread, which may hold a profile. Past this many, commands are refused.
const MAX_EXPORT_THREADS: usize = 64;
const EXITING: &str = "the JVM is exiting";

/// Identifies a command, for [`Controller::release`].
#[derive(Clone, Copy, Default)]
pub struct CommandId(usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// The JVM has sent VMDeath.
    Orderly,
    /// The process is ending without VMDeath, perhaps with the JVM stuck at a safepoint.
    Abrupt,
}

pub struct Controller {
    environment: Arc<Environment>,
    state: StateLock,
    /// Each export thread holds a clone.
    export_token: Arc<()>,
    /// A forked child has a copy of the controller, but none of its threads, and perhaps a lock that stays taken.
    pid: u32,
}

pub fn failure(error: &anyhow::Error) -> Message {
    Message { severity: Severity::Error, text: format!("{error:#}") }
}

impl Controller {
    pub fn new(jvm: Box<dyn ProfiledJvm>, host: Arc<dyn Host>, timeouts: Timeouts) -> Self {
        let (next_sequence, is_exiting) = (Arc::default(), AtomicBool::new(false));
        let environment = Arc::new(Environment { jvm, host, timeouts, next_sequence, is_exiting });
        Self {
            environment,
            state: StateLock::default(),
            export_token: Arc::default(),
            pid: std::process::id(),
        }
    }

    /// What `%n` stands for in the next run.
    pub fn next_sequence(&self) -> usize {
        self.environment.next_sequence.load(Ordering::Relaxed)
    }

    pub fn is_running(&self) -> bool {
        self.state.lock().running().is_some_and(|run| run.is_sampling())
    }

    fn is_forked_child(&self) -> bool {
        std::process::id() != self.pid
    }

    fn is_exiting(&self) -> bool {
        self.environment.is_exiting.load(Ordering::Acquire)
    }

    /// Returns what the caller should be told. No panic gets out.
    pub fn execute(&self, command: Command) -> (Vec<Message>, CommandId) {
        if self.is_forked_child() {
            return (
                vec![failure(&anyhow::anyhow!("a forked copy of the JVM cannot be profiled"))],
                CommandId(0),
            );
        }
        let id = self.state.update(|shared| {
            (shared.last_command, shared.commands_in_progress) =
                (shared.last_command + 1, shared.commands_in_progress + 1);
            shared.last_command
        });
        let messages =
            catch_panic(|| self.dispatch(command, id)).unwrap_or_else(|error| vec![failure(&error)]);
        self.state.update(|shared| shared.commands_in_progress -= 1);
        (messages, CommandId(id))
    }

    fn dispatch(&self, command: Command, id: usize) -> Result<Vec<Message>> {
        ensure!(!self.is_exiting(), EXITING);
        match command.options.action {
            None => Ok(Vec::new()),
            Some(Action::Start) if command.is_live_view => self.add_live_view(command, id),
            Some(Action::Start | Action::Resume) => self.start(command, id),
            Some(Action::Stop) => self.stop_or_dump(command, true),
            Some(Action::Dump) => self.stop_or_dump(command, false),
            Some(Action::Status) => self.answer(command, self.status()?.text()),
            Some(Action::Metrics) => self.answer(command, self.status()?.metrics()),
            Some(Action::List) => self.list(command),
            Some(Action::Version) => self.answer(command, concat!(env!("CARGO_PKG_VERSION"), "\n").into()),
        }
    }

    fn lock_settled(&self) -> Result<MutexGuard<'_, Shared>> {
        let Timeouts { collector, outputs, .. } = self.environment.timeouts;
        self.state.lock_settled(Instant::now() + collector + outputs)
    }

    fn start(&self, mut command: Command, id: usize) -> Result<Vec<Message>> {
        let ended = self.lock_settled()?.begin_stop(|active| !active.run.is_sampling());
        ended.map(|ended| self.stop(ended, |_| ()));

        let mut shared = self.lock_settled()?;
        ensure!(!self.is_exiting(), EXITING);
        match shared.state {
            State::Idle => {}
            State::Abandoned(_) => bail!("the previous run has not finished stopping; try again"),
            _ => bail!(control::ALREADY_RUNNING),
        }
        // The JDK's recorder is Java code, and our file needs its clock from the first byte on.
        let (jvm, options) = (&self.environment.jvm, &command.options);
        let lacks_jvm = options.needs_jvm() && !jvm.has_jvm();
        if lacks_jvm || options.jdk_recorder.is_some() && !jvm.is_live() {
            shared.state = State::Deferred(Box::new(command));
            let text = "some of these events exist only in a JVM, so profiling begins when the process has created one".into();
            return Ok(Vec::from_iter(lacks_jvm.then_some(Message { severity: Severity::Warning, text })));
        }
        shared.state = State::Starting;
        let resumed = shared.last.clone().filter(|_| command.options.action == Some(Action::Resume));
        drop(shared);

        let started = catch_panic(|| {
            let profile = resumed.as_ref().and_then(|last| last.snapshot.profile.wait(Instant::now()).ok());
            Run::start(
                &self.environment,
                &mut command,
                profile.zip(resumed.as_ref().map(|last| &*last.defaults.recordings)),
            )
        });
        let (run, messages) =
            started.inspect_err(|_| self.state.update(|shared| shared.state = State::Idle))?;
        let clients = command.on_end.map(|on_end| (id, on_end)).into_iter().collect();
        let active =
            ActiveRun { run: Arc::new(run), started_by: id, clients, is_transient: command.is_live_view };
        self.state.update(|shared| {
            shared.state = State::Running(active);
            shared.last.take_if(|_| !command.is_live_view)
        });
        Ok(messages)
    }

    fn add_live_view(&self, mut command: Command, id: usize) -> Result<Vec<Message>> {
        let file = command.outputs.pop().context("the launcher's request came without its output files; check that the JVM has free file descriptors")?;
        let joined = self.lock_settled()?.running().filter(|run| run.is_sampling());
        let Some(run) = joined else {
            let messages = self.start(command, id)?;
            let run = self.state.lock().running().context(control::NOT_RUNNING);
            let added = run.and_then(|run| run.add_live_view(id, file));
            return added.map(|()| messages).inspect_err(|_| self.release(CommandId(id)));
        };
        run.add_live_view(id, file)?;
        self.state.update(|shared| match &mut shared.state {
            State::Running(active) if Arc::ptr_eq(&active.run, &run) => {
                active.clients.extend(command.on_end.map(|on_end| (id, on_end)));
                Ok(Vec::new())
            }
            _ => bail!("profiling stopped while the command was running; try again"),
        })
    }

    /// Ends the run or the live view that a command began, if it is still on. The command's launcher has hung up.
    pub fn release(&self, CommandId(id): CommandId) {
        let mut shared = self.state.lock();
        if let Some(active) = shared.begin_stop(|active| active.started_by == id) {
            drop(shared);
            self.stop(active, |_| ());
        } else if let State::Running(active) = &mut shared.state {
            let (run, client) =
                (active.run.clone(), active.clients.extract_if(.., |client| client.0 == id).next());
            drop(shared);
            if let Some((_, on_end)) = client {
                run.remove_live_view(id);
                on_end(&[]);
            }
        }
    }

    /// Leads from `Stopping` to `Idle`. `export` may start to write the last snapshot while the outputs finish.
    fn stop(&self, active: ActiveRun, export: impl FnOnce(&Snapshot)) -> Vec<Message> {
        let timeouts = self.environment.timeouts;
        let snapshot = active.run.stop_sampling(timeouts.collector);
        active.run.diagnostics.check(panic_to_error(|| export(&snapshot)));
        self.finish_stop(active, snapshot, Instant::now() + timeouts.outputs)
    }

    fn finish_stop(&self, active: ActiveRun, snapshot: Snapshot, deadline: Instant) -> Vec<Message> {
        let ActiveRun { run, clients, is_transient, .. } = active;
        let mut finished = run.finish(snapshot, deadline);
        finished.snapshot.release_recording();
        let messages = run.diagnostics.messages();
        self.state.update(|shared| {
            shared.state = if run.has_released_jvm() { State::Idle } else { State::Abandoned(run.clone()) };
            // The launchers are told under the lock, so that an exit cannot cut them off. Their sockets never block.
            clients.into_iter().for_each(|(_, on_end)| on_end(&messages));
            if is_transient { Some(finished) } else { shared.last.replace(finished) }
        });
        messages
    }

    fn new_export(&self, outputs: &[OutputFile], files: &FileIndex) -> Result<Export> {
        ensure!(
            Arc::strong_count(&self.export_token) + outputs.len() <= MAX_EXPORT_THREADS,
            "too many writes of earlier commands have stalled; try again when their disk or pipe responds"
        );
        outputs.iter().try_for_each(|output| files.check_writable(output))?;
        let Timeouts { collector, outputs: timeout, .. } = self.environment.timeouts;
        let deadline = Instant::now() + collector + timeout;
        Ok(Export::new(self.environment.host.clone(), deadline, self.export_token.clone()))
    }

    fn stop_or_dump(&self, mut command: Command, stops: bool) -> Result<Vec<Message>> {
        let mut shared = self.lock_settled()?;
        if stops && matches!(shared.state, State::Deferred(_)) {
            shared.state = State::Idle;
            bail!("profiling never began, because no JVM has started");
        }
        let (run, last) = (shared.running(), shared.last.clone());
        drop(shared);
        let Some(run) = run else {
            let last =
                last.filter(|_| !stops || command.options.names_output()).context(control::NOT_RUNNING)?;
            let view_options = complete_request(
                &mut command,
                &last.defaults,
                last.snapshot.chunks.is_some(),
                last.snapshot.is_retained,
            )?;
            let mut export = self.new_export(&command.outputs, &last.snapshot.files)?;
            export.write_snapshot(&last.snapshot, command.outputs, &view_options);
            return Ok(export.finish());
        };
        let view_options = complete_request(
            &mut command,
            &run.defaults,
            run.outputs.has_recording(),
            run.outputs.can_read_back(),
        )?;
        let mut export = self.new_export(&command.outputs, run.outputs.files())?;
        let named: Vec<_> = command.outputs.iter().map(|output| output.id).collect();
        if !stops && run.is_sampling() {
            let snapshot = run.snapshot()?;
            run.outputs.refresh_files(&snapshot, &named, &mut export);
            export.write_snapshot(&snapshot, command.outputs, &view_options);
            let written = export.finish();
            return Ok([run.diagnostics.messages(), written].concat());
        }

        let active = self.state.lock().begin_stop(|active| Arc::ptr_eq(&active.run, &run));
        let active = active.context(control::NOT_RUNNING)?;
        // The caller gets the reports that would have gone to the JVM's standard output, but not those of a launcher.
        run.outputs.discard_reports(named, active.clients.iter().all(|client| client.0 != active.started_by));
        let export_snapshot =
            |snapshot: &Snapshot| export.write_snapshot(snapshot, command.outputs, &view_options);
        let messages = self.stop(ActiveRun { is_transient: false, ..active }, export_snapshot);
        Ok([messages, export.finish()].concat())
    }

    fn status(&self) -> Result<Status> {
        let shared = self.state.lock();
        let (run, is_on) = match &shared.state {
            State::Running(active) => (active.run.clone(), true),
            State::Stopping(run) => (run.clone(), false),
            _ => {
                return Ok(Status {
                    running: None,
                    counts: shared.last.as_ref().map(|last| last.counts).unwrap_or_default(),
                });
            }
        };
        drop(shared);
        let counts = run.counts()?;
        let running = (is_on && run.is_sampling()).then(|| (run.started.elapsed(), run.engine_names.clone()));
        Ok(Status { running, counts })
    }

    /// The number of samples that the current run, or else the last one, has taken.
    pub fn sample_count(&self) -> Result<u64> {
        Ok(self.status()?.counts.accounting.taken())
    }

    /// `doctor` takes the JVM's limitations from the warning in this answer.
    fn list(&self, command: Command) -> Result<Vec<Message>> {
        let jvm = &self.environment.jvm;
        let mut messages = self.answer(command, jvm.list_events())?;
        messages.extend(jvm.limitations().map(|text| Message { severity: Severity::Warning, text }));
        Ok(messages)
    }

    /// Writes the text that a command asks for to the command's first file, or else to its standard output.
    fn answer(&self, command: Command, text: String) -> Result<Vec<Message>> {
        let named = command.outputs.into_iter().find(|output| output.format != Format::Jfr);
        let output = named.map_or_else(|| (command.console)(Format::DEFAULT_TEXT), Ok)?;
        let shared = self.state.lock();
        let of_last = shared.last.as_ref().map(|last| last.snapshot.files.clone());
        let files = shared.running().map(|run| run.outputs.files().clone()).or(of_last);
        drop(shared);
        let mut export = self.new_export(std::slice::from_ref(&output), &files.unwrap_or_default())?;
        export.write_text(output, text);
        Ok(export.finish())
    }

    /// Executes the start command that was waiting for the JVM to finish starting, if there is one.
    pub fn on_vm_init(&self) -> Vec<Message> {
        let deferred = self.state.update(|shared| match std::mem::take(&mut shared.state) {
            State::Deferred(command) => Some(command),
            other => {
                shared.state = other;
                None
            }
        });
        deferred.map(|command| self.execute(*command).0).unwrap_or_default()
    }

    /// Stops the run, and gives its outputs and the commands in progress one shared deadline. Later commands are refused.
    pub fn on_exit(&self, exit: Exit) {
        if self.is_forked_child() {
            return;
        }
        let timeouts = self.environment.timeouts;
        let mut deadline = Instant::now() + timeouts.outputs_at_exit;
        self.environment.is_exiting.store(true, Ordering::Release);
        let mut shared = self.state.lock_when(deadline, |shared| !matches!(shared.state, State::Starting));
        let active = shared.begin_stop(|_| true);
        let stopping = if let State::Stopping(run) = &shared.state { Some(run.clone()) } else { None };
        drop(shared);
        if let Some(run) = stopping {
            let before = Instant::now();
            let is_orderly = exit == Exit::Orderly;
            let snapshot = run.stop_sampling(if is_orderly {
                timeouts.collector
            } else {
                timeouts.collector_at_abrupt_exit
            });
            // The time that a last garbage collection takes is not the outputs' fault.
            deadline += if is_orderly { before.elapsed() } else { Duration::ZERO };
            match active {
                Some(active) => drop(self.finish_stop(active, snapshot, deadline)),
                None => run.outputs.wait_until_finished(deadline),
            }
        }
        let is_quiet =
            |shared: &Shared| shared.commands_in_progress == 0 && !matches!(shared.state, State::Stopping(_));
        drop(self.state.lock_when(deadline, is_quiet));
    }
}

/// Fills in what a `stop` or a `dump` leaves to the run's start command, and checks that the run can give the rest.
/// `can_read_back` says whether reports can be made from the recording, which has every detail.
fn complete_request(
    command: &mut Command,
    defaults: &Defaults,
    has_recording: bool,
    can_read_back: bool,
) -> Result<ViewOptions> {
    let asked = &command.options.view;
    let mut view_options =
        if *asked == ViewOptions::default() { &defaults.view_options } else { asked }.clone();
    view_options.threads |= defaults.view_options.threads;
    let kept = defaults.detail;
    for (option, is_missing) in
        [("threads", view_options.threads && !kept.threads), ("lines", view_options.lines && !kept.lines)]
    {
        ensure!(
            can_read_back || !is_missing,
            "this run has not recorded {option}; leave out the option {option} here, or give it to start next time"
        );
    }
    if command.outputs.is_empty() {
        command.outputs =
            defaults.formats.iter().map(|&format| (command.console)(format)).collect::<Result<_>>()?;
    }
    ensure!(
        has_recording || command.outputs.iter().all(|output| output.format != Format::Jfr),
        "cannot write JFR, because no JFR recording is in progress; choose another format, or next time give start a .jfr file"
    );
    Ok(view_options)
}
