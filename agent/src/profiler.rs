//! The profiler's state, and the actions that change it.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jvmprof_analysis::{Detail, Profile};
use jvmprof_control::{self as control, Greeting, Message, Reply, Severity};
use jvmprof_options::{Action, Format, Options, Shape};

use crate::log;
use crate::order::{Order, failures};
use crate::outputs::{self, Output};
use crate::run::{self, Ended, Past, Run};
use crate::sampling::Sampling;
use crate::status::{self, Status};
use crate::sync::lock;
use crate::vm::Vm;

/// How long we wait for the outputs to be written, as on a disk that hangs.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Command {
    pub options: Options,
    pub outputs: Vec<Output>,
    /// Makes an output for the caller's standard output.
    pub console: Box<dyn Fn(Format) -> Result<Output> + Send>,
    /// The launcher that is to be told when the run that this starts has ended.
    pub tether: Option<UnixStream>,
    /// Whether the caller's standard output is still there when the run that this starts ends.
    pub console_stays: bool,
    /// Whether its one output is for a live view, and starting is needed only if no run is on.
    pub watches: bool,
}

struct Active {
    run: Run,
    started: Instant,
    /// What `status` says that it samples with.
    engine: String,
    /// The number of the command that started it.
    command: usize,
    tether: Option<UnixStream>,
    /// The live views that have joined it, by the numbers of their commands.
    watchers: Vec<(usize, UnixStream)>,
    /// What a run for a live view puts back when it ends.
    displaced: Option<Latest>,
}

/// What `stop` and `dump` write if they name nothing themselves.
struct Defaults {
    formats: Vec<Format>,
    shape: Shape,
    memory_limit: usize,
    has_recording: bool,
}

/// What is known of the latest run.
#[derive(Default)]
struct Latest {
    defaults: Option<Defaults>,
    /// Its JFR files, which `resume` adds to.
    recordings: Vec<(u64, u64)>,
    /// These are there once it has ended, for `resume` and `dump`.
    profile: Option<Profile>,
    past: Option<Past>,
    status: Status,
}

#[derive(Default)]
struct Profiler {
    active: Option<Active>,
    latest: Latest,
    /// A start that waits for the JVM's.
    deferred: Option<Command>,
    commands: usize,
}

static PROFILER: LazyLock<Mutex<Profiler>> = LazyLock::new(Mutex::default);

/// What a launcher is told first.
pub fn greeting() -> Greeting {
    let running = lock(&PROFILER).is_running();
    Greeting::Welcome { version: env!("CARGO_PKG_VERSION").into(), runs: outputs::sequence(), running }
}

/// Returns what the caller should be told, and the command's number.
pub fn execute(vm: &'static Vm, command: Command) -> (Vec<Message>, usize) {
    let mut profiler = lock(&PROFILER);
    profiler.commands += 1;
    let outcome = match command.options.action {
        _ if vm.is_ending() => Err(anyhow::anyhow!("the JVM is exiting")),
        None => Ok(Vec::new()),
        Some(Action::Start) if command.watches => profiler.watch(vm, command),
        Some(Action::Start | Action::Resume) => profiler.start(vm, command),
        Some(Action::Stop) => profiler.report(command, true),
        Some(Action::Dump) => profiler.report(command, false),
        Some(Action::Status) => answer(&command, &profiler.status().sentence()),
        Some(Action::Metrics) => answer(&command, &profiler.status().metrics()),
        Some(Action::List) => answer(&command, &status::events(vm)),
        Some(Action::Version) => answer(&command, concat!(env!("CARGO_PKG_VERSION"), "\n")),
    };
    (outcome.unwrap_or_else(|error| vec![log::failure(&error)]), profiler.commands)
}

/// Ends the run or the live view that command number `command` began, if it is still on.
pub fn release(command: usize) {
    let mut profiler = lock(&PROFILER);
    let Some(active) = &mut profiler.active else { return };
    if active.command == command {
        profiler.end();
        profiler.latest.past.take_if(|past| !past.is_retained);
    } else if let Some((_, tether)) = active.watchers.extract_if(.., |watcher| watcher.0 == command).next() {
        active
            .run
            .ask(move |worker, _| worker.collector.outputs.watched.retain(|watched| watched.0 != command));
        _ = control::send(&tether, &Reply::default(), &[]);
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

/// What a run that is about to start may not have meant.
fn doubts(options: &Options) -> impl Iterator<Item = Message> {
    let fixed = options
        .files
        .iter()
        .filter(|name| options.rotation.is_some() && !name.varies() && !name.as_typed().starts_with("/dev/"));
    fixed.map(|name| Message {
        severity: Severity::Warning,
        text: format!(
            "each period overwrites {}; put %t or %n in the name to keep them all",
            name.as_typed()
        ),
    })
}

impl Profiler {
    fn is_running(&self) -> bool {
        self.active.as_ref().is_some_and(|active| active.run.ask(|_, _| ()).is_some())
    }

    fn start(&mut self, vm: &'static Vm, command: Command) -> Result<Vec<Message>> {
        if self.is_running() || self.deferred.is_some() {
            bail!(control::ALREADY_RUNNING);
        }
        // The JDK's recorder is Java code, and our file needs its clock from the first byte on.
        if command.options.jdk_recorder.is_some() && vm.live().is_none() {
            self.deferred = Some(command);
            return Ok(Vec::new());
        }
        self.end();
        let Command { options, mut outputs, console, tether, console_stays, watches } = command;
        let console_stays = console_stays && !watches && (options.push.is_none() || !outputs.is_empty());
        // The report that a later command may ask for is to have its timeline.
        let times = outputs.is_empty() && !console_stays && !watches && options.push.is_none();
        if outputs.is_empty() {
            outputs.push(console(Format::DEFAULT_TEXT)?);
        }
        let formats = outputs.iter().filter(|output| output.is_console).map(|output| output.format).collect();
        let pushed = options.push.as_ref().map(|_| Format::Otlp);
        let detail = Detail::of(&options.shape, outputs.iter().map(|output| output.format).chain(pushed));
        // That command may also ask for `ann` or `by`.
        let detail = Detail { tiers: true, labels: true, times: detail.times || times, ..detail };
        outputs.retain(|output| console_stays || !output.is_console);
        let sampling = Sampling::prepare(vm, &options)?;
        let names = sampling.metrics().iter().map(|metric| match sampling.execution_engine() {
            Some(execution) if metric.is_cpu_time() => execution,
            _ => &metric.name,
        });
        let (engine, mut message) = (names.collect::<Vec<_>>().join(", "), sampling.start_message().clone());
        let resumes = options.action == Some(Action::Resume);
        let mut recordings = Vec::new();
        for output in outputs.iter_mut().filter(|output| output.format == Format::Jfr) {
            recordings.extend(output.identity());
            if resumes && output.identity().is_some_and(|file| self.latest.recordings.contains(&file)) {
                output.continue_recording()?;
            }
        }
        let earlier = if resumes { &mut self.latest.profile } else { &mut None };
        let run = Run::start(vm, &options, sampling, outputs, detail, earlier)?;
        run.receiver.iter().for_each(|receiver| message.text += &format!("; pushing to {receiver}"));
        let messages = [message].into_iter().chain(doubts(&options)).collect();
        let has_recording =
            !recordings.is_empty() || options.retention.is_set() && options.rotation.is_none();
        let defaults = Some(Defaults {
            formats,
            shape: options.shape,
            memory_limit: options.memory_limit / 2,
            has_recording,
        });
        let before =
            std::mem::replace(&mut self.latest, Latest { defaults, recordings, ..Latest::default() });
        let (command, displaced) = (self.commands, watches.then_some(before));
        self.active = Some(Active {
            run,
            started: Instant::now(),
            engine,
            command,
            tether,
            watchers: Vec::new(),
            displaced,
        });
        if !watches {
            outputs::advance_sequence();
        }
        Ok(messages)
    }

    fn watch(&mut self, vm: &'static Vm, mut command: Command) -> Result<Vec<Message>> {
        let (output, number) = (command.outputs.pop().context("the request lacks its files")?, self.commands);
        let (joins, mut messages) = (self.is_running(), Vec::new());
        let tether = command.tether.take_if(|_| joins);
        if !joins {
            messages = self.start(vm, command)?;
        }
        let active = self.active.as_mut().context(control::NOT_RUNNING)?;
        let watched = active.run.ask(move |worker, session| worker.watch(session, number, output));
        let watched = watched.context("the run ended meanwhile; try again").and_then(|outcome| outcome);
        active.watchers.extend(tether.filter(|_| watched.is_ok()).map(|tether| (number, tether)));
        watched.map(|()| messages).inspect_err(|_| _ = (!joins).then(|| self.end()))
    }

    /// Stops the run, if there is one, and returns what went wrong in it.
    fn end(&mut self) -> Vec<Message> {
        let Some(Active { run, tether, watchers, displaced, .. }) = self.active.take() else {
            return Vec::new();
        };
        let messages = match run.stop(PATIENCE) {
            Some(Ended { profile, past, status, problems }) => {
                (self.latest.profile, self.latest.past, self.latest.status) = (Some(profile), past, status);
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
        if let Some(displaced) = displaced {
            self.latest = displaced;
        }
        for tether in tether.into_iter().chain(watchers.into_iter().map(|(_, tether)| tether)) {
            // A launcher that has been killed hears nothing.
            _ = control::send(&tether, &Reply { messages: messages.clone() }, &[]);
        }
        messages
    }

    fn report(&mut self, command: Command, stop: bool) -> Result<Vec<Message>> {
        let defaults = self.latest.defaults.as_ref().filter(|_| self.active.is_some() || !stop);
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
        let (copies, reports) = outputs.into_iter().partition(|output| output.format == Format::Jfr);
        let order = Order { copies, reports, shape, memory_limit: defaults.memory_limit };
        if !order.copies.is_empty()
            && !(defaults.has_recording && (self.active.is_some() || self.latest.past.is_some()))
        {
            bail!(
                "JFR is written while profiling runs, to a .jfr file that start names, and only copied before stop; this profile can be had in the other formats"
            );
        }
        if let Some(active) = self.active.as_ref().filter(|_| !stop && self.is_running()) {
            return order.dump(&active.run).context("the run ended meanwhile; try again");
        }
        if let Some(active) = self.active.as_mut() {
            // The caller asks for this very run's profile.
            active.displaced = None;
            if active.tether.is_none() {
                // It gets what would have gone to the JVM's standard output.
                active.run.ask(|worker, _| worker.files.outputs.retain(|report| !report.is_console));
            }
        }
        let mut messages = self.end();
        messages.extend(order.write_from(self.latest.past.as_ref()));
        // Any other file is the user's again.
        self.latest.past.take_if(|past| !past.is_retained);
        if let Some(profile) = self.latest.profile.as_ref().filter(|_| self.latest.past.is_none()) {
            messages.extend(failures(run::write_reports(&order.reports, profile, &order.shape)));
        }
        Ok(messages)
    }

    fn status(&self) -> Status {
        let running = self.active.as_ref().and_then(|active| {
            let status = active.run.ask(|worker, _| worker.status())?;
            Some(Status { running: Some((active.started.elapsed(), active.engine.clone())), ..status })
        });
        running.unwrap_or_else(|| self.latest.status.clone())
    }
}

/// `outcome` is that of finishing the start of a run that began at launch.
pub fn on_vm_init(vm: &'static Vm, outcome: Result<()>) {
    if let Err(error) = outcome {
        log::write(&log::failure(&error));
    }
    let deferred = lock(&PROFILER).deferred.take();
    deferred.into_iter().flat_map(|command| execute(vm, command).0).for_each(|message| log::write(&message));
}

pub fn on_vm_death() {
    lock(&PROFILER).end();
}
