//! One profiling run, from the side of those who control it.

mod files;
mod past;
mod pusher;
mod series;
mod window;
mod worker;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use jvmprof_analysis::{Detail, Profile};
use jvmprof_collector::{Collector, Limits, Outputs};
use jvmprof_model::{Metric, SampleKind};
use jvmprof_options::{Format, Options, StackMode, When, name_of};
use jvmprof_recording::Description;
use jvmprof_sampler::clock;
use jvmprof_sampler::session::Session;
use jvmprof_symbols::{KernelSymbols, Symbols};

use crate::jdk_recorder::JdkRecorder;
use crate::outputs::Output;
use crate::sampling::{FlushReason, Sampling};
use crate::spawn;
use crate::vm::Vm;
use files::Files;
pub use files::write_reports;
pub use past::Past;
use pusher::Pusher;
pub use worker::Ended;
use worker::{Job, Worker};

pub struct Run {
    session: Arc<Session>,
    jobs: Sender<Job>,
    ended: Receiver<Ended>,
    /// Where it pushes to, as far as a log may say.
    pub receiver: Option<String>,
}

fn describe(options: &Options, sampling: &Sampling) -> Description {
    let mut settings = vec![
        ("enabled", "true".into()),
        ("cstack", name_of(&StackMode::ALL, sampling.stack_mode()).into()),
        ("jstackdepth", options.depth.to_string()),
        ("version", env!("CARGO_PKG_VERSION").into()),
    ];
    settings.extend(sampling.execution_engine().map(|execution| ("engine", execution.into())));
    settings.extend(options.events.execution.as_ref().map(|event| ("requestedEvent", event.name().into())));
    // Pyroscope weighs samples by the interval only if the event is called cpu or wall.
    settings.extend(
        sampling
            .metrics()
            .first()
            .into_iter()
            .flat_map(|first| [("event", first.name.to_string()), ("interval", first.interval.to_string())]),
    );
    for metric in sampling.metrics() {
        settings.extend(match metric.kind {
            SampleKind::Execution | SampleKind::Trace => None,
            SampleKind::Wall => Some(("wall", metric.interval.to_string())),
            SampleKind::Allocation => Some(("alloc", metric.interval.to_string())),
            SampleKind::Live => Some(("live", "true".into())),
            SampleKind::Lock => Some(("lock", metric.interval.to_string())),
        });
    }
    settings.extend(
        options
            .events
            .traces
            .iter()
            .map(|trace| ("trace", format!("{}:{}", trace.methods.text, trace.threshold.as_nanos()))),
    );
    settings.extend(options.jdk_recorder.as_ref().map(|_| ("jfrsync", "true".into())));
    Description {
        settings,
        metrics: sampling.metrics().to_vec(),
        unbatched: options.unbatched,
        ..Description::default()
    }
}

/// Whoever asks for live objects by name wants only those in collapsed stacks and text.
fn shown(options: &Options, metrics: &[Metric]) -> Vec<Metric> {
    let is_replaced = |metric: &&Metric| {
        metric.kind == SampleKind::Allocation && options.events.live && !options.events.is_all
    };
    metrics.iter().filter(|metric| !is_replaced(metric)).cloned().collect()
}

impl Run {
    /// `earlier` is the profile to add to.
    pub fn start(
        vm: &'static Vm,
        options: &Options,
        mut sampling: Sampling,
        outputs: Vec<Output>,
        detail: Detail,
        earlier: &mut Option<Profile>,
    ) -> Result<Self> {
        let limits = Limits {
            memory: options.memory_limit,
            chunk_size: options.chunk_size,
            chunk_time: options.chunk_time,
        };
        let pusher = options.push.as_ref().map(|receiver| Pusher::start(receiver, options)).transpose()?;
        let receiver = pusher.as_ref().map(Pusher::receiver);
        let jdk = options.jdk_recorder.as_ref().map(|wanted| JdkRecorder::start(vm, wanted, &options.events));
        let mut files = Files::new(outputs, options, describe(options, &sampling), jdk.transpose()?, pusher)?;
        // One reading, so that a range of time holds the same samples in every output.
        let now = clock::now();
        let started = files.begin_recordings(Vec::new(), now)?;
        let mut profile = earlier.take().unwrap_or_else(Profile::empty);
        // Without `loop`, files cover the whole run, and the receiver needs a profile of its own.
        let is_apart = options.push.is_some()
            && options.rotation.is_none()
            && (!options.files.is_empty() || options.retention.is_set());
        let (shown, memory) =
            (shown(options, sampling.metrics()), limits.profile_memory() >> u8::from(is_apart));
        profile.begin_run(detail, &shown, memory);
        let engine =
            sampling.execution_engine().map_or(String::new(), |execution| format!(" with {execution}"));
        profile.origin.producers.insert(format!("jvmprof {}{engine}", env!("CARGO_PKG_VERSION")));
        profile.origin.start.get_or_insert(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let mut outputs = Outputs::new(profile, started);
        if is_apart {
            let pushed = outputs.pushed.insert(Profile::empty());
            pushed.begin_run(Detail::of(&options.shape, [Format::Otlp]), &shown, memory);
            pushed.origin.start = SystemTime::UNIX_EPOCH.elapsed().ok();
        }

        let kernel = KernelSymbols::default();
        let names_kernel = sampling.has_kernel_frames();
        if names_kernel && vm.live().is_some() {
            // Only the caller waits for this. If the collector did, classes could be unloaded unnamed meanwhile.
            kernel.load();
        } else if names_kernel {
            // If this fails, the collector reads them when it first needs them.
            let kernel = kernel.clone();
            _ = spawn::spawn("jvmprof-symbols", move || kernel.load());
        }
        let period = options.rotation.or(options.push.as_ref().map(|_| When::After(pusher::USUAL_PERIOD)));
        let worker = Worker {
            collector: Collector::new(
                sampling.resolver(),
                Symbols::new(kernel),
                outputs,
                limits,
                sampling.metrics(),
                now,
            ),
            files,
            period: period.map(|when| (when, Instant::now() + when.left())),
            earlier: Default::default(),
            options: options.clone(),
            deadline: options.timeout.map(|timeout| Instant::now() + timeout.left()),
            problems: Vec::new(),
        };
        let session = sampling.session().clone();
        let (jobs, job_queue) = mpsc::channel();
        let (ended_sender, ended) = mpsc::channel();
        // The thread comes first, so that sampling is never on without a thread to turn it off.
        let (hand_over, handed) = mpsc::channel();
        spawn::spawn("jvmprof", move || {
            // The worker calls the JVM even if it is only dropped.
            let ended = handed.recv().map(|sampling| worker.run(sampling, &job_queue));
            drop(job_queue);
            if let Ok(ended) = ended {
                _ = ended_sender.send(ended);
            }
        })
        .context("cannot start the collector thread")?;
        sampling.start()?;
        _ = hand_over.send(sampling);
        Ok(Self { session, jobs, ended, receiver })
    }

    fn send(&self, job: impl FnOnce(&mut Worker, &Sampling) + Send + 'static) {
        _ = self.jobs.send(Box::new(job));
        self.session.wake_collector();
    }

    /// Runs `job` on the collector thread, with every output up to date. `None` if the run has ended.
    pub fn ask<R: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Worker, &Session) -> R + Send + 'static,
    ) -> Option<R> {
        let (answer, answered) = mpsc::channel();
        self.send(move |worker, sampling| drop(answer.send(job(worker, sampling.session()))));
        answered.recv().ok()
    }

    /// Has the engines hand over what they hold, before the next job.
    pub fn prepare_dump(&self) {
        self.send(|worker, sampling| sampling.flush(&mut worker.collector, FlushReason::Dump));
    }

    /// Stops sampling and writes the outputs. `None` if that takes longer than `patience`.
    pub fn stop(self, patience: Duration) -> Option<Ended> {
        self.send(|worker, _| worker.deadline = Some(Instant::now()));
        self.ended.recv_timeout(patience).ok()
    }
}
