//! One profiling run, from the side of those who control it.

mod sampling;
mod worker;

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jvmprof_collector::native::{KernelSymbols, Symbols};
use jvmprof_collector::{Collector, Limits, Outputs};
use jvmprof_options::{Event, Format, Options, StackMode, name_of};
use jvmprof_profile::{Detail, Profile, Recording};
use jvmprof_sampler::clock;
use jvmprof_sampler::session::Session;
use jvmprof_sampler::trigger::Scope;

use crate::engine::Engine;
use crate::names::Names;
use crate::outputs::Output;
use crate::vm::Vm;
use crate::{sync, walking};
use sampling::Sampling;
pub use sampling::meet_live_vm;
pub use worker::Ended;
use worker::{Job, Worker};

/// Set when the JVM is ending. Detaching a thread runs Java code, which may then wait for ever.
pub static VM_IS_ENDING: AtomicBool = AtomicBool::new(false);

pub struct Run {
    session: Arc<Session>,
    jobs: Sender<Job>,
    ended: Receiver<Ended>,
    /// The first JFR file, for commands that want a copy.
    recording: Option<Arc<File>>,
}

fn settings(options: &Options, engine: Engine) -> Vec<(&'static str, String)> {
    vec![
        ("enabled", "true".into()),
        // Pyroscope weighs samples by the interval only if the event has this name.
        ("event", "cpu".into()),
        ("requestedEvent", name_of(&Event::ALL, options.event).into()),
        ("interval", options.interval.as_nanos().to_string()),
        ("engine", engine.name().into()),
        ("cstack", name_of(&StackMode::ALL, walking::mode(options)).into()),
        ("jstackdepth", options.depth.to_string()),
        ("version", env!("CARGO_PKG_VERSION").into()),
    ]
}

fn start_recording(output: &Output, settings: Vec<(&'static str, String)>) -> Result<(String, Recording)> {
    let start = || Recording::start(output.emptied()?.try_clone()?, settings, clock::now());
    Ok((output.name.clone(), start().with_context(|| format!("cannot write {}", output.name))?))
}

impl Run {
    /// `earlier` is the profile to add to.
    pub fn start(
        vm: &'static Vm,
        options: &Options,
        engine: Engine,
        outputs: Vec<Output>,
        earlier: &mut Option<Profile>,
    ) -> Result<Self> {
        let limits = Limits {
            memory: options.memory_limit,
            chunk_size: options.chunk_size,
            chunk_time: options.chunk_time,
        };
        let detail = Detail { threads: options.shape.threads, lines: options.shape.lines };
        let (recordings, reports): (Vec<_>, _) =
            outputs.into_iter().partition(|output| output.format == Format::Jfr);
        let started = recordings.iter().map(|output| start_recording(output, settings(options, engine)));
        let started = started.collect::<Result<_>>()?;
        let recording = recordings.into_iter().next().map(|output| Arc::new(output.file));
        let mut profile =
            earlier.take().unwrap_or_else(|| Profile::new(detail, options.interval, limits.profile_memory()));
        profile.resume(detail, options.interval, limits.profile_memory());
        let outputs = Outputs::new(profile, started);

        let kernel = KernelSymbols::default();
        let names_kernel = engine == Engine::Counters(Scope::UserAndKernel)
            && options.stack_mode != Some(StackMode::JavaOnly);
        let is_live = vm.live().is_some();
        if names_kernel && is_live {
            // Only the caller waits for this. If the collector did, classes could be unloaded unnamed meanwhile.
            kernel.load();
        }
        let worker = Worker {
            collector: Collector::new(Names::new(vm), Symbols::new(kernel.clone()), outputs, limits),
            reports,
            options: options.clone(),
            deadline: options.timeout.map(|timeout| Instant::now() + timeout),
            problems: Vec::new(),
        };
        let session = Sampling::new_session(options, engine)?;
        let (jobs, job_queue) = mpsc::channel();
        let (ended_sender, ended) = mpsc::channel();
        // The thread comes first, so that sampling is never on without a thread to turn it off.
        let (hand_over, handed) = mpsc::channel();
        sync::spawn("jvmprof", move || {
            let Ok(sampling) = handed.recv() else { return };
            let ended = worker.run(sampling, &job_queue);
            drop(job_queue);
            let is_ending = VM_IS_ENDING.load(Ordering::Acquire);
            _ = ended_sender.send(ended);
            if is_ending {
                loop {
                    std::thread::park();
                }
            }
            vm.java.detach();
        })
        .context("cannot start the collector thread")?;
        _ = hand_over.send(Sampling::start(vm, options, engine, session.clone())?);
        if names_kernel && !is_live {
            // If this fails, the collector reads them when it first needs them.
            _ = sync::spawn("jvmprof-symbols", move || kernel.load());
        }
        Ok(Self { session, jobs, ended, recording })
    }

    fn send(&self, job: impl FnOnce(&mut Worker) + Send + 'static) {
        _ = self.jobs.send(Box::new(job));
        self.session.ring_bell();
    }

    /// Runs `job` on the collector thread, with every output up to date. `None` if the run has ended.
    pub fn ask<R: Send + 'static>(&self, job: impl FnOnce(&mut Worker) -> R + Send + 'static) -> Option<R> {
        let (answer, answered) = mpsc::channel();
        self.send(move |worker| drop(answer.send(job(worker))));
        answered.recv().ok()
    }

    pub fn recording(&self) -> Option<Arc<File>> {
        self.recording.clone()
    }

    /// Stops sampling and writes the outputs. `None` if that takes longer than `patience`.
    pub fn stop(self, patience: Duration) -> Option<Ended> {
        self.send(|worker| worker.deadline = Some(Instant::now()));
        self.ended.recv_timeout(patience).ok()
    }
}
