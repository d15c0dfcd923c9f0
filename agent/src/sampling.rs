//! Turns sampling on and off for one run.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jni::JNIEnv;
use jvmprof_collector::Collector;
use jvmprof_control::fdtransfer::CounterSource;
use jvmprof_control::{Message, Severity};
use jvmprof_jvm::jvmti::Event::{self, *};
use jvmprof_model::Metric;
use jvmprof_options::{Events, Options, StackMode};
use jvmprof_sampler::scope::Scheduling;
use jvmprof_sampler::session::{RingSizing, Session};
use jvmprof_sampler::trigger::{self, SamplingPlan};
use jvmprof_sampler::{clock, handler};

pub use crate::context::FlushReason;
use crate::context::{Engine, RunContext, VmInitStep};
use crate::engines::EngineSet;
use crate::engines::execution::{self, Execution};
use crate::engines::out_of_memory::OutOfMemoryWatch;
use crate::jvm_proxy::JvmProxy;
use crate::probes::Probes;
use crate::process::{self, os_error};
pub use crate::resolver::Resolver;
use crate::spawn::spawn;
use crate::support::Feature;
use crate::sync::{catch_panic, lock, wait_until};
use crate::threads::{Scanner, Slots, ThreadTracker};
use crate::vm::Vm;
use crate::walk_policy::{METHOD_ID_EVENTS, WalkPolicy};
use crate::warnings::Warnings;
use crate::{current_run, hooks, labels, self_check};

/// The JVMTI events that every run enables.
const EVENTS: &[Event] =
    &[JVMTI_EVENT_THREAD_START, JVMTI_EVENT_THREAD_END, JVMTI_EVENT_DYNAMIC_CODE_GENERATED];
/// A signal handler that has not returned after this long is stuck, and its session is never freed.
const HANDLER_TIMEOUT: Duration = Duration::from_secs(2);
/// How long stopping waits for the VMInit step, if that is running.
const VM_INIT_TIMEOUT: Duration = Duration::from_secs(2);
const ENGINE_PANIC: &str = "an internal error occurred in a sampling engine";

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Prepared,
    Running,
    /// No more samples are taken, but names can still be resolved.
    Stopped,
}

/// Owns one run's engines, thread registry and ring buffers.
///
/// The order of use is [`Self::prepare`], [`Self::start`], [`Self::stop`], a last drain of the rings, and the drop,
/// which lets the next run start. An earlier drop undoes whatever has been done. Any of these steps may call the JVM,
/// so they must run on a thread from [`spawn`] or on one of the JVM's threads.
pub struct Sampling {
    run: Arc<RunContext>,
    engines: EngineSet,
    options: Options,
    state: State,
    scanner: Option<Scanner>,
    /// The persistent warnings that [`Self::take_warnings`] has already returned.
    reported: Vec<String>,
}

/// Estimates the time between two samples on one processor, which determines the size of the rings.
fn expected_sample_interval(events: &Events) -> Duration {
    let has_counts =
        !events.traces.is_empty() || events.execution.as_ref().is_some_and(|event| !event.is_cpu_time());
    let intervals = [
        events.wall,
        // This is the interval at 500 MB of allocations a second.
        events.allocation.map(|bytes| Duration::from_nanos(bytes.saturating_mul(2).clamp(1, 1_000_000))),
        events.lock.or(events.native_lock).map(|_| Duration::from_micros(500)),
        // This is the interval at 1 GB of allocations a second.
        events.native_memory.map(|bytes| Duration::from_nanos(bytes.max(1))),
        has_counts.then_some(Duration::from_micros(50)),
    ];
    intervals.into_iter().flatten().fold(events.interval, Duration::min)
}

/// Leaves out the engines that cannot work in this JVM. It is an error if that leaves none.
fn without_what_fails(requested: &Options) -> Result<Options> {
    let Some(vm) = Vm::get() else { return Ok(requested.clone()) };
    self_check::before_choosing_engines(vm)?;
    let (support, mut options) = (&vm.support, requested.clone());
    let events = &mut options.events;
    let has_lost_some = events.wall.take_if(|_| support.fails(Feature::Wall)).is_some()
        | events.allocation.take_if(|_| support.fails(Feature::Alloc)).is_some()
        | (requested.jit && support.fails(Feature::Jit));
    options.jit &= !support.fails(Feature::Jit);
    let has_some = events.execution.is_some()
        || events.wall.or(events.lock).or(events.native_lock).is_some()
        || events.allocation.or(events.native_memory).is_some()
        || !events.traces.is_empty()
        || options.jit;
    ensure!(
        has_some || !has_lost_some,
        "nothing can be recorded: {}",
        support.limitations().unwrap_or_default()
    );
    Ok(options)
}

impl Sampling {
    /// Chooses the engines and allocates the session. Nothing is sampled yet.
    pub fn prepare(options: &Options, source: Option<CounterSource>) -> Result<Self> {
        let options = &without_what_fails(options)?;
        let engines = EngineSet::prepare(options, source)?;
        let ((walk_policy, settings), events) = (WalkPolicy::new(options), &options.events);
        // SAFETY: the call takes and returns plain numbers.
        let processors = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
        let (memory, remote_walkers) = (options.memory_limit / 2, events.wall.map_or(0, |_| 2));
        let load =
            RingSizing { processors, interval: expected_sample_interval(events), memory, remote_walkers };
        let process_timer = (engines.execution() == Some(Execution::ProcessTimer)).then_some(events.interval);
        let (slots, mut session) = Slots::get()
            .and_then(|slots| Ok((slots, Session::new(&slots.table, settings, load, process_timer)?)))
            .map_err(os_error)
            .context("cannot allocate the sample buffers")?;
        session.wall_interval = events.wall.map_or(0, clock::nanos);
        let Options { records_policy, records_cpu, target_cpu, ref window, .. } = *options;
        session.scheduling = Scheduling { records_policy, records_cpu, target_cpu };
        session.gate.set_open(window.begin.is_none() || window.samples_outside);
        let (session, warnings) = (Arc::new(session), Arc::new(Warnings::default()));
        let run = Arc::new(RunContext {
            threads: Arc::new(ThreadTracker::new(slots, session.clone(), warnings.clone())),
            session,
            walk_policy,
            jvm_proxy: Arc::new(JvmProxy::new(|serve| spawn("jvmprof-proxy", serve))),
            stubs: Arc::default(),
            unloaded_libraries: Arc::default(),
            probes: Probes::new(warnings.clone()),
            warnings,
            engines: engines.engines.clone(),
            vm_init: Mutex::new(VmInitStep::NotDue),
        });
        Ok(Self {
            run,
            engines,
            options: options.clone(),
            state: State::Prepared,
            scanner: None,
            reported: Vec::new(),
        })
    }

    pub fn metrics(&self) -> &[Metric] {
        &self.engines.metrics
    }

    /// The line that tells the user what is sampled.
    pub fn start_message(&self) -> &Message {
        &self.engines.message
    }

    /// The name of the counters or timers behind execution samples, if the run has any.
    pub fn execution_engine(&self) -> Option<&'static str> {
        self.engines.execution().map(Execution::name)
    }

    pub fn has_kernel_frames(&self) -> bool {
        self.engines.execution().is_some_and(Execution::has_kernel_frames)
            && self.options.stack_mode != Some(StackMode::JavaOnly)
    }

    /// The mode in effect, which changes if the self-check fails.
    pub fn stack_mode(&self) -> StackMode {
        self.run.walk_policy.mode()
    }

    /// Whether samples hold JVMTI method ids, which must be resolved before their class is unloaded.
    pub fn uses_method_ids(&self) -> bool {
        self.run.walk_policy.uses_method_ids()
    }

    pub fn session(&self) -> &Arc<Session> {
        &self.run.session
    }

    /// Returns what the collector resolves this run's methods, stubs and threads with.
    pub fn resolver(&self) -> Resolver {
        Resolver::new(&self.run)
    }

    fn signals(&self) -> impl Iterator<Item = i32> {
        let options = &self.options;
        self.engines
            .execution()
            .map(|_| options.signal)
            .into_iter()
            .chain(options.events.wall.map(|_| options.wall_signal))
    }

    /// Starts sampling. After an error, sampling is off again and `self` is only good for dropping.
    pub fn start(&mut self) -> Result<()> {
        process::guarded_memory()?;
        for signal in self.signals() {
            handler::install(process::sigaction(), signal)
                .map_err(os_error)
                .with_context(|| format!("cannot install a handler for signal {signal}"))?;
            ensure!(
                handler::is_installed(signal),
                "other code in the JVM has taken signal {signal}; choose another with signal="
            );
        }
        Vm::get().map(labels::announce_to_java_api);
        ensure!(
            self.state == State::Prepared && current_run::claim(&self.run),
            "the previous run has not finished stopping; try again"
        );
        self.state = State::Running;
        self.enable().inspect_err(|_| self.disable(None))
    }

    fn enable(&mut self) -> Result<()> {
        let (run, vm, execution) = (&self.run, Vm::get(), self.engines.execution());
        let is_launching = vm.is_some_and(|vm| vm.live().is_none());
        vm.map_or(Ok(()), |vm| vm.set_events(EVENTS, true))?;

        // The kernel's first perf_event_open takes 15-25 ms. So that a starting JVM does not wait for it, its threads
        // have CPU timers until a background thread has made that call.
        let plan = execution.and_then(|execution| execution.first_plan(&self.options));
        let needs_warm_up = matches!(execution, Some(Execution::Counters(_)));
        let deferred = plan.filter(|_| needs_warm_up && is_launching);
        plan.filter(|_| needs_warm_up && deferred.is_none())
            .and_then(|plan| plan.counters)
            .map(trigger::warm_up);

        // SAFETY: `disable` keeps the session alive for as long as a handler may use it.
        unsafe { run.session.activate() };
        if let Some(plan) = deferred.map(|plan| SamplingPlan { counters: None, ..plan }).or(plan) {
            run.threads.set_plan(plan);
        }
        hooks::patch_new_libraries();
        let if_live = |step: fn(&Arc<RunContext>, &mut JNIEnv) -> Result<()>| {
            let Some(vm) = vm.filter(|_| !is_launching) else { return Ok(()) };
            vm.with_attached(|env| step(run, env)).context("cannot attach a thread to the JVM")?
        };
        if_live(inspect_live_vm)?;
        self.scanner = Some(Scanner::scan(&run.threads));
        run.engines
            .iter()
            .try_for_each(|engine| catch_panic(|| engine.start(run)).context(ENGINE_PANIC)?)?;
        if_live(init_engines)?;
        if is_launching {
            *lock(&run.vm_init) = VmInitStep::Due;
        }
        if let Some(plan) = deferred {
            let threads = run.threads.clone();
            let switch = move || {
                plan.counters.map(trigger::warm_up);
                threads.set_plan(plan);
            };
            spawn("jvmprof-setup", switch.clone()).unwrap_or_else(|_| switch());
        } else if execution == Some(Execution::ProcessTimer) {
            trigger::set_process_timer(self.options.events.interval)
                .map_err(os_error)
                .context("cannot set itimer")?;
        }
        Ok(())
    }

    /// Finds the libraries and threads that no hook has reported, and continues the self-check. Call this several times a second.
    pub fn poll(&mut self) {
        if let Some(scanner) = &mut self.scanner {
            hooks::patch_new_libraries();
            scanner.poll(&self.run.threads);
            if let Err(error) = self.run.walk_policy.poll() {
                self.run.warnings.push(format!("Java stacks cannot be walked: {error:#}"));
            }
        }
    }

    /// Passes the engines' buffered data to the collector.
    pub fn flush(&self, collector: &mut Collector, reason: FlushReason) {
        self.for_each_engine(|engine| engine.flush(&self.run, collector, reason));
    }

    /// A panic in one engine becomes a warning, and the other engines still get their turn.
    fn for_each_engine(&self, mut step: impl FnMut(&dyn Engine)) {
        for engine in &self.run.engines {
            if catch_panic(|| step(engine.as_ref())).is_none() {
                self.run.warnings.push(format!("{ENGINE_PANIC}, so samples may be lost"));
            }
        }
    }

    /// Returns the warnings since the last call. A warning that an engine raises again is returned again.
    pub fn take_warnings(&mut self) -> Vec<Message> {
        let run = &self.run;
        let arm_errors = run.session.poll_errors().into_iter().flatten();
        let mut persistent: Vec<_> =
            arm_errors.map(|error| execution::explain(error, &self.options)).collect();
        let is_lost = |&signal: &i32| self.state == State::Running && !handler::is_installed(signal);
        persistent.extend(self.signals().find(is_lost).map(|signal| {
            format!(
                "other code in the JVM has taken signal {signal}, so samples may be lost; choose another with signal="
            )
        }));
        persistent.retain(|text| !self.reported.contains(text));
        self.reported.extend_from_slice(&persistent);
        let persistent = persistent.into_iter().map(|text| Message { severity: Severity::Warning, text });
        persistent.chain(run.warnings.take()).collect()
    }

    pub fn take_out_of_memory(&self) -> Option<&'static str> {
        self.run.engine::<OutOfMemoryWatch>()?.take_dump_cause()
    }

    /// Call this after each drain of the rings, so that the names of threads that have ended can be dropped.
    pub fn end_round(&self) {
        self.run.threads.end_round(&self.run.jvm_proxy);
    }

    /// Stops and flushes the engines, disarms the triggers and waits for signal handlers. The caller then drains the
    /// rings for the last time, takes the warnings, and drops `self`.
    pub fn stop(&mut self, collector: &mut Collector) {
        // A short run may have had no poll.
        Vm::get().map(self_check::poll);
        self.disable(Some(collector));
        if let dropped @ 1.. = self.run.session.dropped_markers() {
            self.run.warnings.push(format!("{dropped} frees, spans or other events without a stack were dropped, because the ring buffers were full; raise memlimit="));
        }
    }

    fn disable(&mut self, mut collector: Option<&mut Collector>) {
        if self.state != State::Running {
            return;
        }
        (self.state, self.scanner) = (State::Stopped, None);
        let run = &self.run;
        wait_until(VM_INIT_TIMEOUT, Duration::from_millis(1), || {
            let mut step = lock(&run.vm_init);
            if *step == VmInitStep::Due {
                *step = VmInitStep::NotDue;
            }
            *step == VmInitStep::NotDue
        });
        if let Some(collector) = &mut collector {
            self.for_each_engine(|engine| engine.finish_pending(run, collector));
        }
        self.for_each_engine(|engine| engine.stop(run));
        catch_panic(|| run.probes.remove_all());
        if let Some(collector) = collector {
            self.flush(collector, FlushReason::Stop);
        }
        if self.engines.execution() == Some(Execution::ProcessTimer) {
            _ = trigger::set_process_timer(Duration::ZERO);
        }
        run.threads.disarm_all();
        if !wait_until(HANDLER_TIMEOUT, Duration::from_micros(50), Session::deactivate) {
            std::mem::forget(run.session.clone());
        }
    }
}

impl Drop for Sampling {
    fn drop(&mut self) {
        self.disable(None);
        self.run.jvm_proxy.close();
        if self.state == State::Stopped {
            let run = &self.run;
            Vm::get().map(|vm| vm.set_events(&[EVENTS, METHOD_ID_EVENTS].concat(), false));
            run.threads.close();
            run.probes.sites.close();
            run.stubs.clear();
            current_run::release(run);
        }
    }
}

/// Adds the JVM that has just loaded the agent to the current run, if there is one.
pub fn on_vm_load(vm: &Vm) -> Result<()> {
    let Some(run) = current_run::get() else { return Ok(()) };
    process::guarded_memory()?;
    vm.set_events(EVENTS, true)?;
    *lock(&run.vm_init) = VmInitStep::Due;
    vm.live().and_then(|_| vm.with_attached(on_vm_init)).unwrap_or(Ok(()))
}

/// Finishes starting the current run, if it began before the JVM had started.
pub fn on_vm_init(env: &mut JNIEnv) -> Result<()> {
    let Some(run) = current_run::get() else { return Ok(()) };
    {
        let mut step = lock(&run.vm_init);
        if *step != VmInitStep::Due {
            return Ok(());
        }
        *step = VmInitStep::Running;
    }
    let outcome = catch_panic(|| inspect_live_vm(&run, env).and_then(|()| init_engines(&run, env)));
    *lock(&run.vm_init) = VmInitStep::NotDue;
    outcome.context("an internal error occurred while profiling started")?
}

/// Reads the stubs, the layout and the Java threads of a JVM that has started.
fn inspect_live_vm(run: &Arc<RunContext>, env: &mut JNIEnv) -> Result<()> {
    let (vm, memory) = (Vm::require()?, process::guarded_memory()?);
    vm.jvmti.replay_stubs()?;
    run.walk_policy.on_vm_init(vm, env, &run.stubs)?;
    run.threads.link_all(vm, env, &memory);
    Ok(())
}

/// Returns the first failure. The other engines are initialised all the same.
fn init_engines(run: &Arc<RunContext>, env: &mut JNIEnv) -> Result<()> {
    let init =
        |engine: &Arc<dyn Engine>| catch_panic(|| engine.on_vm_init(run, env)).context(ENGINE_PANIC)?;
    let outcomes: Vec<_> = run.engines.iter().map(init).collect();
    outcomes.into_iter().collect()
}
