//! The profiler's state, and the actions that change it.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jvmprof_control::{self as control, Greeting, Message, Reply};
use jvmprof_options::{Action, Format, Options, Shape};
use jvmprof_profile::{Detail, Profile};

use crate::engines::{self, Choice};
use crate::jvmti::Jni;
use crate::outputs::Output;
use crate::run::{self, Ended, Run};
use crate::status::{self, Status};
use crate::sync::lock;
use crate::vm::{self, Vm};
use crate::{log, threads};

/// How long we wait for the outputs to be written, as on a disk that hangs.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Command {
    pub options: Options,
    pub outputs: Vec<Output>,
    /// Makes an output for the caller's standard output.
    pub console: Box<dyn Fn(Format) -> Result<Output>>,
    /// The launcher that is to be told when the run that this starts has ended.
    pub tether: Option<UnixStream>,
    /// Whether the caller's standard output is still there when the run that this starts ends.
    pub console_stays: bool,
}

struct Active {
    run: Run,
    started: Instant,
    /// What `status` says that it samples with.
    engine: String,
    tether: Option<UnixStream>,
}

/// What `stop` and `dump` write if they name nothing themselves.
#[derive(Default)]
struct Defaults {
    formats: Vec<Format>,
    shape: Shape,
}

struct Profiler {
    active: Option<Active>,
    /// The profile of the last run, for `resume` and `dump`.
    last: Option<Profile>,
    defaults: Option<Defaults>,
    /// The JFR files of the latest run, which `resume` adds to.
    recordings: Vec<(u64, u64)>,
    runs: usize,
}

static PROFILER: Mutex<Profiler> =
    Mutex::new(Profiler { active: None, last: None, defaults: None, recordings: Vec::new(), runs: 0 });

/// How many runs have been started.
pub fn runs() -> usize {
    lock(&PROFILER).runs
}

/// What a launcher is told first. It may want the file of a run that has timed out, so that is let go.
pub fn greeting() -> Greeting {
    let profiler = lock(&PROFILER);
    let running = profiler.is_running();
    let ended = profiler.active.as_ref().filter(|_| !running);
    ended.and_then(|ended| ended.run.recording()).inspect(|file| control::disclaim(file));
    Greeting::Welcome { version: env!("CARGO_PKG_VERSION").into(), runs: profiler.runs, running }
}

/// Returns what the caller should be told, and the number of the latest run.
pub fn execute(vm: &'static Vm, command: Command) -> (Vec<Message>, usize) {
    let mut profiler = lock(&PROFILER);
    let outcome = match command.options.action {
        _ if vm::is_ending() => Err(anyhow::anyhow!("the JVM is exiting")),
        None => Ok(Vec::new()),
        Some(Action::Start | Action::Resume) => profiler.start(vm, command),
        Some(Action::Stop) => profiler.report(command, true),
        Some(Action::Dump) => profiler.report(command, false),
        Some(Action::Status) => answer(&command, &profiler.status().sentence()),
        Some(Action::Metrics) => answer(&command, &profiler.status().metrics()),
        Some(Action::List) => answer(&command, &status::events(vm)),
        Some(Action::Version) => answer(&command, concat!(env!("CARGO_PKG_VERSION"), "\n")),
    };
    (outcome.unwrap_or_else(|error| vec![log::failure(&error)]), profiler.runs)
}

/// Ends run number `run`, if it is still on.
pub fn release(run: usize) {
    let mut profiler = lock(&PROFILER);
    if profiler.runs == run {
        profiler.end();
    }
}

fn answer(command: &Command, text: &str) -> Result<Vec<Message>> {
    let console = (command.console)(Format::DEFAULT_TEXT)?;
    let output = command.outputs.iter().find(|output| output.format != Format::Jfr).unwrap_or(&console);
    output
        .emptied()
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", output.name))?;
    Ok(Vec::new())
}

impl Profiler {
    fn is_running(&self) -> bool {
        self.active.as_ref().is_some_and(|active| active.run.ask(|_| ()).is_some())
    }

    fn start(&mut self, vm: &'static Vm, command: Command) -> Result<Vec<Message>> {
        if self.is_running() {
            bail!(control::ALREADY_RUNNING);
        }
        self.end();
        let Command { options, mut outputs, console, tether, console_stays } = command;
        // The report that a later command may ask for is to have its timeline.
        let times = outputs.is_empty() && !console_stays;
        if outputs.is_empty() {
            outputs.push(console(Format::DEFAULT_TEXT)?);
        }
        let formats = outputs.iter().filter(|output| output.is_console).map(|output| output.format).collect();
        let detail = Detail::of(&options.shape, outputs.iter().map(|output| output.format));
        // That command may also ask for `ann`.
        let detail = Detail { tiers: true, times: detail.times || times, ..detail };
        outputs.retain(|output| console_stays || !output.is_console);
        let choice = Choice::new(vm, &options)?;
        let names = choice.metrics.iter().map(|metric| match choice.execution {
            Some(execution) if metric.is_cpu_time() => execution.name(),
            _ => &metric.name,
        });
        let (engine, message) = (names.collect::<Vec<_>>().join(", "), choice.message.clone());
        let resumes = options.action == Some(Action::Resume);
        let mut recordings = Vec::new();
        for output in outputs.iter_mut().filter(|output| output.format == Format::Jfr) {
            recordings.extend(output.identity());
            if resumes && output.identity().is_some_and(|file| self.recordings.contains(&file)) {
                output.continue_recording()?;
            }
        }
        let earlier = if resumes { &mut self.last } else { &mut None };
        let run = Run::start(vm, &options, choice, outputs, detail, earlier)?;
        self.active = Some(Active { run, started: Instant::now(), engine, tether });
        (self.last, self.defaults) = (None, Some(Defaults { formats, shape: options.shape }));
        self.recordings = recordings;
        self.runs += 1;
        Ok(vec![message])
    }

    /// Stops the run, if there is one, and returns what went wrong in it.
    fn end(&mut self) -> Vec<Message> {
        let Some(Active { run, tether, .. }) = self.active.take() else { return Vec::new() };
        let messages = match run.stop(PATIENCE) {
            Some(Ended { profile, problems }) => {
                self.last = Some(profile);
                problems
            }
            None => {
                let late = log::failure(&anyhow::anyhow!(
                    "the outputs were not written in time, and may be incomplete"
                ));
                log::write(&late);
                vec![late]
            }
        };
        // A launcher that has been killed hears nothing.
        _ = tether.map(|tether| control::send(&tether, &Reply { messages: messages.clone() }, &[]));
        messages
    }

    /// Brings the run's own files up to date, and writes what the command names.
    fn report(&mut self, command: Command, stop: bool) -> Result<Vec<Message>> {
        let defaults = self.defaults.as_ref().filter(|_| self.active.is_some() || !stop);
        let defaults = defaults.context(control::NOT_RUNNING)?;
        let mut shape = Some(command.options.shape)
            .filter(|shape| *shape != Shape::default())
            .unwrap_or_else(|| defaults.shape.clone());
        shape.threads |= defaults.shape.threads;
        let mut outputs = command.outputs;
        if outputs.is_empty() {
            outputs =
                defaults.formats.iter().map(|&format| (command.console)(format)).collect::<Result<_>>()?;
        }
        if shape.threads && !defaults.shape.threads || shape.lines && !defaults.shape.lines {
            bail!("threads and lines are kept apart only if start asks for that; leave the option out here");
        }
        let (copies, reports): (Vec<_>, Vec<_>) =
            outputs.into_iter().partition(|output| output.format == Format::Jfr);
        let recording = self.active.as_ref().and_then(|active| active.run.recording());
        if !copies.is_empty() && recording.is_none() {
            bail!(
                "JFR is written while profiling runs, to a .jfr file that start names, and only copied before stop; this profile can be had in the other formats"
            );
        }

        let mut messages = Vec::new();
        let write = move |profile: &Profile| {
            let copied =
                recording.iter().flat_map(|recording| copies.iter().map(|copy| copy.copy_from(recording)));
            let written = reports.iter().map(|report| report.write(profile, &shape));
            copied
                .chain(written)
                .filter_map(Result::err)
                .map(|error| log::failure(&error))
                .collect::<Vec<_>>()
        };
        let is_tethered = self.active.as_ref().is_some_and(|active| active.tether.is_some());
        if let Some(active) = self.active.as_ref().filter(|_| !stop && self.is_running()) {
            active.run.prepare_dump();
            let dumped = active.run.ask(move |worker| {
                worker.write_reports(false);
                [worker.problems.clone(), write(&worker.collector.outputs.profile)].concat()
            });
            return dumped.context("the run ended meanwhile; try again");
        }
        if let Some(active) = self.active.as_ref().filter(|_| !is_tethered) {
            // The caller gets what would have gone to the JVM's standard output.
            active.run.ask(|worker| worker.reports.retain(|report| !report.is_console));
        }
        messages.extend(self.end());
        messages.extend(self.last.iter().flat_map(write));
        Ok(messages)
    }

    fn status(&self) -> Status {
        let running = self.active.as_ref().and_then(|active| {
            let of_profile = active.run.ask(|worker| Status::of(&worker.collector.outputs.profile))?;
            Some(Status { running: Some((active.started.elapsed(), active.engine.clone())), ..of_profile })
        });
        running.or_else(|| self.last.as_ref().map(Status::of)).unwrap_or_default()
    }
}

pub fn on_vm_init(vm: &Vm, jni: &Jni) {
    vm.on_live(jni);
    if threads::is_open()
        && let Err(error) = run::meet_live_vm(vm, jni).and_then(|()| engines::meet_live_vm(jni))
    {
        log::write(&log::failure(&error));
    }
}

pub fn on_vm_death() {
    vm::IS_ENDING.store(true, Ordering::Release);
    lock(&PROFILER).end();
    vm::await_detached();
}
