//! One profiling run. It owns its sampler through its collector thread, and its files through its outputs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use jvmprof_analysis::{Detail, Profile};
use jvmprof_collector::{Collector, Limits};
use jvmprof_control::Message;
use jvmprof_options::{Format, Options, ViewOptions};
use jvmprof_output::{
    Completer, Counts, Diagnostics, Failure, FileId, Host, OutputFile, Outputs, Plan, Promise, Snapshot,
    catch_panic, promise,
};
use jvmprof_sampler::clock;

use super::collector_thread::{CollectorThread, Mailbox, Request};
use super::command::Command;
use super::jvm::{ProfiledJvm, Timeouts};
use super::settings;

/// How long the last pushed profile may take to arrive.
const PUSH_TIMEOUT: Duration = Duration::from_secs(5);
const PUSH_TIMEOUT_AT_EXIT: Duration = Duration::from_secs(1);

/// What outlives every run.
pub struct Environment {
    pub jvm: Box<dyn ProfiledJvm>,
    pub host: Arc<dyn Host>,
    pub timeouts: Timeouts,
    /// What `%n` stands for in the next run.
    pub next_sequence: Arc<AtomicUsize>,
    pub is_exiting: AtomicBool,
}

/// What a later command needs to know of the command that started a run.
#[derive(Clone)]
pub struct Defaults {
    /// The formats that `stop` and `dump` print if they name no output.
    pub formats: Vec<Format>,
    pub view_options: ViewOptions,
    /// The run's JFR files, which `resume` adds to.
    pub recordings: Vec<FileId>,
    /// What the profile in memory keeps of each sample.
    pub detail: Detail,
}

/// What is left of a run that has stopped.
#[derive(Clone)]
pub struct FinishedRun {
    pub defaults: Defaults,
    pub snapshot: Snapshot,
    pub counts: Counts,
}

pub struct Run {
    environment: Arc<Environment>,
    pub outputs: Arc<Outputs>,
    pub diagnostics: Arc<Diagnostics>,
    pub defaults: Defaults,
    pub engine_names: String,
    pub started: Instant,
    mailbox: Arc<Mailbox>,
    /// Settled once the collector thread has turned sampling off and sent the outputs its last batch.
    sampling_ended: Promise<()>,
}

/// Decides which of a start command's outputs the run writes, and what the profile in memory must keep for them.
fn plan_outputs(command: &mut Command) -> Result<Defaults> {
    let Command { options, outputs, is_live_view, .. } = command;
    let prints_at_end =
        command.console_outlives_run && !*is_live_view && (options.push.is_none() || !outputs.is_empty());
    // A later command may ask for any report of a run that names none, so that run keeps what the HTML report needs.
    let later =
        (outputs.is_empty() && !*is_live_view && options.push.is_none()).then_some(Format::FLAME_GRAPH);
    if outputs.is_empty() {
        outputs.push((command.console)(Format::DEFAULT_TEXT)?);
    }
    let formats = outputs.iter().filter(|output| output.is_console).map(|output| output.format).collect();
    let pushed = options.push.as_ref().map(|_| Format::Otlp);
    let detail =
        Detail::of(&options.view, outputs.iter().map(|output| output.format).chain(pushed).chain(later));
    outputs.retain(|output| prints_at_end || !output.is_console);
    let recordings =
        outputs.iter().filter(|output| output.format == Format::Jfr).map(|output| output.id).collect();
    // A later command may also ask for `ann` or `by`, and `heap` asks for the lines at which live objects were allocated.
    let detail = Detail { tiers: true, labels: true, lines: detail.lines || options.events.live, ..detail };
    Ok(Defaults { formats, view_options: options.view.clone(), recordings, detail })
}

fn finish_outputs(outputs: &Outputs, environment: &Environment) -> Snapshot {
    outputs.finish(if environment.is_exiting.load(Ordering::Acquire) {
        PUSH_TIMEOUT_AT_EXIT
    } else {
        PUSH_TIMEOUT
    })
}

impl Run {
    /// Starts a run, and returns it with the messages for the caller. `resumed` is the run that it adds to.
    pub fn start(
        environment: &Arc<Environment>,
        command: &mut Command,
        resumed: Option<(Arc<Profile>, &[FileId])>,
    ) -> Result<(Self, Vec<Message>)> {
        let defaults = plan_outputs(command)?;
        let (options, jvm) = (&command.options, &environment.jvm);
        ensure!(
            !options.code || !defaults.recordings.is_empty() || options.retention.is_set(),
            "code is saved only in a JFR recording; record to a file such as out.jfr, and make a report of it with \
             jvmprof annotate -f out.html out.jfr"
        );
        let code_source = options.code.then(|| jvm.code_source()).transpose()?;
        let has_counter_source = command.counter_source.is_some();
        let mut sampler = jvm.prepare(options, command.counter_source.take())?;
        let mut description = settings::describe(options, &*sampler);
        let jdk = jvm.start_jdk_recorder(options)?;
        if let Some(jdk) = &jdk {
            description.jdk_clock =
                Some(jdk.chunks.clock().context("cannot read the clock of the JDK's Flight Recorder")?);
            (description.omits_gc_events, description.has_long_settings) =
                (jdk.has_gc_events, jdk.has_long_settings);
        }
        let is_tsc = description.jdk_clock.is_some_and(|clock| clock.ticks_per_second != 1_000_000_000);
        description.settings.push(("clock", if is_tsc { "tsc" } else { "monotonic" }.into()));
        let (diagnostics, mailbox) =
            (Diagnostics::new(environment.host.clone()), Arc::new(Mailbox::new(sampler.session())));
        let ((resumed_profile, resumed_files), waker) = (resumed.unzip(), mailbox.clone());
        // One reading serves every output, so that a range of time holds the same samples in each.
        let (now, sequence) = (clock::now(), environment.next_sequence.load(Ordering::Relaxed));
        let plan = Plan {
            options,
            files: std::mem::take(&mut command.outputs),
            resumed_files: resumed_files.unwrap_or_default(),
            resumed_profile,
            description,
            producer: settings::producer(&*sampler),
            has_approximate_lines: sampler.has_approximate_lines(),
            detail: defaults.detail,
            metrics: settings::reported_metrics(options, &*sampler),
            other_recorder: jdk.map(|jdk| jdk.chunks),
            capacity: options.dumps.is_set().then(|| jvm.capacity()),
            sequence,
            next_sequence: environment.next_sequence.clone(),
            now,
            wake_collector: Box::new(move || waker.wake_collector()),
        };
        let outputs =
            Arc::new(Outputs::start(plan, &diagnostics, Instant::now() + environment.timeouts.open)?);

        let (mut message, engine_names) = (sampler.start_message(), settings::engine_names(&*sampler));
        outputs.receiver.iter().for_each(|receiver| message.text += &format!("; pushing to {receiver}"));
        if options.dumps.is_set() {
            message.text += &format!("; dumpon writes to {}", options.dumps.file.as_typed());
        }
        let mut messages: Vec<_> =
            [message].into_iter().chain(settings::option_warnings(options, has_counter_source)).collect();
        let limits = Limits { memory: options.memory_limit, chunk_time: Outputs::chunk_time(options) };
        let (names, symbols) = sampler.resolvers();
        let mut collector = Collector::new(names, symbols, outputs.clone(), limits, sampler.metrics(), now);
        options.rate_limits.iter().for_each(|&(event, per_second)| collector.limit_rate(event, per_second));
        code_source.into_iter().for_each(|source| collector.save_code_from(source));
        let abandon = |_: &anyhow::Error| outputs.abandon(Instant::now() + environment.timeouts.open);
        catch_panic(|| sampler.start()).inspect_err(abandon)?;
        messages.extend(settings::new_limitations(&*sampler, &outputs));

        let (ended, sampling_ended) = promise();
        let thread = CollectorThread {
            collector,
            sampler,
            outputs: outputs.clone(),
            mailbox: mailbox.clone(),
            diagnostics: diagnostics.clone(),
        };
        let (own_environment, options) = (environment.clone(), options.clone());
        jvm.spawn_collector(Box::new(move || collect(thread, &options, &own_environment, ended)))
            .context("cannot start the collector thread")
            .inspect_err(abandon)?;
        environment.next_sequence.fetch_max(sequence + usize::from(!command.is_live_view), Ordering::Relaxed);
        let (environment, started) = (environment.clone(), Instant::now());
        let run = Self {
            environment,
            outputs,
            diagnostics,
            defaults,
            engine_names,
            started,
            mailbox,
            sampling_ended,
        };
        Ok((run, messages))
    }

    /// False once the run has been stopped, has reached its `timeout`, or has failed.
    pub fn is_sampling(&self) -> bool {
        self.mailbox.is_open()
    }

    /// Whether the JVM is free of this run's engines, so that another run may start.
    pub fn has_released_jvm(&self) -> bool {
        self.sampling_ended.is_settled()
    }

    fn ask<R: Clone>(&self, request: impl FnOnce(Completer<R>) -> Request) -> Result<R> {
        let (completer, answer) = promise();
        self.mailbox.send(request(completer));
        answer.wait(Instant::now() + self.environment.timeouts.collector).map_err(|failure| match failure {
            Failure::TimedOut => {
                anyhow!("the collector thread does not answer; the JVM may be in a long pause, so try again")
            }
            failure => failure.into(),
        })
    }

    pub fn counts(&self) -> Result<Counts> {
        // A run that has ended needs no catching up, and one whose collector is held up still has older counts.
        _ = self.ask(Request::CatchUp);
        self.outputs.counts(Instant::now() + self.environment.timeouts.outputs)
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        self.ask(Request::Snapshot)
    }

    pub fn add_live_view(&self, id: usize, file: OutputFile) -> Result<()> {
        let started = self.ask(|completer| Request::AddLiveView(id, file, completer))?;
        Ok(started.wait(Instant::now() + self.environment.timeouts.open)?)
    }

    pub fn remove_live_view(&self, id: usize) {
        _ = self.ask(Request::CatchUp);
        let deadline = Instant::now() + self.environment.timeouts.open;
        self.outputs.remove_live_view(id).inspect(|written| _ = written.wait(deadline));
    }

    /// Turns sampling off, and has the outputs finish even if the collector thread is stuck. Several threads may call it.
    pub fn stop_sampling(&self, timeout: Duration) -> Snapshot {
        self.mailbox.request_stop();
        if self.sampling_ended.wait(Instant::now() + timeout) == Err(Failure::TimedOut) {
            let stuck = anyhow!(
                "the collector thread did not stop in time, so the last samples are missing from the outputs and are not counted as dropped"
            );
            self.diagnostics.check::<()>(Err(stuck));
        }
        finish_outputs(&self.outputs, &self.environment)
    }

    /// Waits for the outputs after [`Self::stop_sampling`].
    pub fn finish(&self, snapshot: Snapshot, deadline: Instant) -> FinishedRun {
        self.outputs.wait_until_finished(deadline);
        let counts = self.outputs.counts(deadline).unwrap_or_default();
        FinishedRun { defaults: self.defaults.clone(), snapshot, counts }
    }
}

/// The body of the collector thread. A run that ends by itself finishes its outputs here.
fn collect(thread: CollectorThread, options: &Options, environment: &Environment, ended: Completer<()>) {
    let (outputs, mailbox) = (thread.outputs.clone(), thread.mailbox.clone());
    thread.run(options);
    ended.complete(());
    if !mailbox.is_stop_requested() {
        finish_outputs(&outputs, environment);
        outputs.wait_until_finished(Instant::now() + environment.timeouts.outputs);
    }
}
