//! One profiling run, from the side of those who control it.

mod sampling;
mod worker;

use std::fs::File;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use jvmprof_collector::native::{KernelSymbols, Symbols};
use jvmprof_collector::{Collector, Limits, Outputs};
use jvmprof_options::{Format, Options, StackMode, name_of};
use jvmprof_profile::{Description, Detail, Measure, Metric, Profile, Recording};
use jvmprof_sampler::clock;
use jvmprof_sampler::session::Session;

use crate::engines::execution::Execution;
use crate::engines::{self, Choice, Moment};
use crate::names::Names;
use crate::outputs::Output;
use crate::vm::Vm;
use crate::{sync, walking};
use sampling::Sampling;
pub use sampling::meet_live_vm;
pub use worker::Ended;
use worker::{Job, Worker};

pub struct Run {
    session: Arc<Session>,
    jobs: Sender<Job>,
    ended: Receiver<Ended>,
    /// The first JFR file, for commands that want a copy.
    recording: Option<Arc<File>>,
}

fn describe(options: &Options, choice: &Choice) -> Description {
    let mut settings = vec![
        ("enabled", "true".into()),
        ("cstack", name_of(&StackMode::ALL, walking::mode(options)).into()),
        ("jstackdepth", options.depth.to_string()),
        ("version", env!("CARGO_PKG_VERSION").into()),
    ];
    settings.extend(choice.execution.map(|execution| ("engine", execution.name().into())));
    settings.extend(options.events.execution.as_ref().map(|event| ("requestedEvent", event.name().into())));
    // Pyroscope weighs samples by the interval only if the event is called cpu or wall.
    settings.extend(
        choice
            .metrics
            .first()
            .into_iter()
            .flat_map(|first| [("event", first.name.to_string()), ("interval", first.interval.to_string())]),
    );
    for metric in &choice.metrics {
        settings.extend(match metric.measure {
            Measure::Execution | Measure::Trace => None,
            Measure::Wall => Some(("wall", metric.interval.to_string())),
            Measure::Allocation => Some(("alloc", metric.interval.to_string())),
            Measure::Live => Some(("live", "true".into())),
            Measure::Lock => Some(("lock", metric.interval.to_string())),
        });
    }
    settings.extend(
        options
            .events
            .traces
            .iter()
            .map(|trace| ("trace", format!("{}:{}", trace.methods.text, trace.threshold.as_nanos()))),
    );
    Description { settings, metrics: choice.metrics.clone(), unbatched: options.unbatched }
}

/// Whoever asks for live objects by name wants only those in collapsed stacks and text.
fn shown(options: &Options, metrics: &[Metric]) -> Vec<Metric> {
    let is_replaced = |metric: &&Metric| {
        metric.measure == Measure::Allocation && options.events.live && !options.events.is_all
    };
    metrics.iter().filter(|metric| !is_replaced(metric)).cloned().collect()
}

fn start_recording(output: &Output, description: Description) -> Result<(String, Recording)> {
    let start = || Recording::start(output.emptied()?.try_clone()?, description, clock::now());
    Ok((output.name.clone(), start().with_context(|| format!("cannot write {}", output.name))?))
}

impl Run {
    /// `earlier` is the profile to add to.
    pub fn start(
        vm: &'static Vm,
        options: &Options,
        choice: Choice,
        outputs: Vec<Output>,
        detail: Detail,
        earlier: &mut Option<Profile>,
    ) -> Result<Self> {
        let limits = Limits {
            memory: options.memory_limit,
            chunk_size: options.chunk_size,
            chunk_time: options.chunk_time,
        };
        let (recordings, reports): (Vec<_>, _) =
            outputs.into_iter().partition(|output| output.format == Format::Jfr);
        let started = recordings.iter().map(|output| start_recording(output, describe(options, &choice)));
        let started = started.collect::<Result<_>>()?;
        let recording = recordings.into_iter().next().map(|output| Arc::new(output.file));
        let mut profile = earlier.take().unwrap_or_else(Profile::empty);
        profile.begin_run(detail, &shown(options, &choice.metrics), limits.profile_memory());
        let engine =
            choice.execution.map_or(String::new(), |execution| format!(" with {}", execution.name()));
        profile.origin.producers.insert(format!("jvmprof {}{engine}", env!("CARGO_PKG_VERSION")));
        profile.origin.start.get_or_insert(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let outputs = Outputs::new(profile, started);

        let Choice { execution, engines: others, metrics, .. } = choice;
        let kernel = KernelSymbols::default();
        let names_kernel = execution.is_some_and(Execution::has_kernel_frames)
            && options.stack_mode != Some(StackMode::JavaOnly);
        if names_kernel && vm.live().is_some() {
            // Only the caller waits for this. If the collector did, classes could be unloaded unnamed meanwhile.
            kernel.load();
        } else if names_kernel {
            // If this fails, the collector reads them when it first needs them.
            let kernel = kernel.clone();
            _ = sync::spawn("jvmprof-symbols", move || kernel.load());
        }
        let worker = Worker {
            collector: Collector::new(Names::new(vm), Symbols::new(kernel), outputs, limits, &metrics),
            reports,
            options: options.clone(),
            deadline: options.timeout.map(|timeout| Instant::now() + timeout),
            problems: Vec::new(),
        };
        let session = Sampling::new_session(options, execution)?;
        let (jobs, job_queue) = mpsc::channel();
        let (ended_sender, ended) = mpsc::channel();
        // The thread comes first, so that sampling is never on without a thread to turn it off.
        let (hand_over, handed) = mpsc::channel();
        sync::spawn("jvmprof", move || {
            let Ok(sampling) = handed.recv() else { return };
            let ended = worker.run(sampling, &job_queue);
            drop(job_queue);
            _ = ended_sender.send(ended);
            vm.detach();
        })
        .context("cannot start the collector thread")?;
        _ = hand_over.send(Sampling::start(vm, options, execution, others, session.clone())?);
        Ok(Self { session, jobs, ended, recording })
    }

    fn send(&self, job: impl FnOnce(&mut Worker, &Session) + Send + 'static) {
        _ = self.jobs.send(Box::new(job));
        self.session.ring_bell();
    }

    /// Runs `job` on the collector thread, with every output up to date. `None` if the run has ended.
    pub fn ask<R: Send + 'static>(&self, job: impl FnOnce(&mut Worker) -> R + Send + 'static) -> Option<R> {
        let (answer, answered) = mpsc::channel();
        self.send(move |worker, _| drop(answer.send(job(worker))));
        answered.recv().ok()
    }

    /// Has the engines hand over what they hold, before the next job.
    pub fn prepare_dump(&self) {
        self.send(|worker, session| engines::report(&mut worker.collector, session, Moment::Dump));
    }

    pub fn recording(&self) -> Option<Arc<File>> {
        self.recording.clone()
    }

    /// Stops sampling and writes the outputs. `None` if that takes longer than `patience`.
    pub fn stop(self, patience: Duration) -> Option<Ended> {
        self.send(|worker, _| worker.deadline = Some(Instant::now()));
        self.ended.recv_timeout(patience).ok()
    }
}
