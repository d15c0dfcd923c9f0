//! Turning sampling on and off.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jvmprof_options::{Events, Options};
use jvmprof_sampler::session::{Load, Session};
use jvmprof_sampler::trigger::{self, Plan};
use jvmprof_sampler::{clock, handler};

use crate::engines::execution::Execution;
use crate::engines::{self, Engine};
use crate::jvmti::{Jni, events};
use crate::threads::{self, Scanner};
use crate::vm::{Vm, os_error};
use crate::{hooks, probes, stubs, sync, walking};

/// A handler that has not left after this long is stuck, and its memory is never freed.
const LONGEST_HANDLER: Duration = Duration::from_secs(2);

pub struct Sampling {
    vm: &'static Vm,
    pub session: Arc<Session>,
    execution: Option<Execution>,
    signals: Vec<i32>,
    scanner: Scanner,
}

/// The time between samples on one processor that the rings are made for.
fn usual_interval(events: &Events) -> Duration {
    let has_counts =
        !events.traces.is_empty() || events.execution.as_ref().is_some_and(|event| !event.is_cpu_time());
    let intervals = [
        events.wall,
        events.allocation.map(|_| Duration::from_millis(1)),
        events.lock.map(|_| Duration::from_micros(500)),
        has_counts.then_some(Duration::from_micros(50)),
    ];
    intervals.into_iter().flatten().fold(events.interval, Duration::min)
}

impl Sampling {
    pub fn new_session(options: &Options, execution: Option<Execution>) -> Result<Arc<Session>> {
        let (settings, events) = (walking::settings(options), &options.events);
        walking::begin(&settings);
        // SAFETY: the call takes and returns plain numbers.
        let processors = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
        let (memory, observers) = (options.memory_limit / 2, events.wall.map_or(0, |_| 2));
        let load = Load { processors, interval: usual_interval(events), memory, observers };
        let process_timer = (execution == Some(Execution::ProcessTimer)).then_some(events.interval);
        let session = threads::table().and_then(|table| Session::new(table, settings, load, process_timer));
        let mut session = session.map_err(os_error).context("cannot allocate the sample buffers")?;
        session.wall_interval = events.wall.map_or(0, clock::nanos);
        Ok(Arc::new(session))
    }

    pub fn start(
        vm: &'static Vm,
        options: &Options,
        execution: Option<Execution>,
        others: Vec<Box<dyn Engine>>,
        session: Arc<Session>,
    ) -> Result<Self> {
        vm.guarded_memory()?;
        let signals: Vec<_> =
            [execution.map(|_| options.signal), options.events.wall.map(|_| options.wall_signal)]
                .into_iter()
                .flatten()
                .collect();
        for &signal in &signals {
            handler::install(vm.sigaction, signal)
                .map_err(os_error)
                .with_context(|| format!("cannot handle signal {signal}"))?;
            if !handler::is_installed(vm.sigaction, signal) {
                bail!("something else in the JVM has taken signal {signal}; choose another with signal=");
            }
        }
        vm.set_events(events::WHILE_PROFILING, true)?;

        // The kernel's first perf_event_open takes 15-25 ms. A JVM that is starting does not wait for that:
        // its threads have timers until another thread has been through it.
        let plan = execution.and_then(|execution| execution.plan(options));
        let is_cold = matches!(execution, Some(Execution::Counters(_)));
        let deferred = plan.filter(|_| is_cold && vm.live().is_none());
        let first_plan = deferred.map(|plan| Plan { counters: None, ..plan }).or(plan);
        plan.filter(|_| is_cold && deferred.is_none()).and_then(|plan| plan.counters).map(trigger::warm_up);

        // SAFETY: `stop` keeps the session alive for as long as a handler may use it.
        unsafe { session.activate() };
        threads::open(threads::table().map_err(os_error)?, session.clone(), first_plan);
        hooks::refresh();
        let when_live = |work: &dyn Fn(&Jni) -> Result<()>| {
            vm.live().and_then(|_| vm.with_attached(work)).unwrap_or(Ok(()))
        };
        let outcome = when_live(&|jni| meet_live_vm(vm, jni));
        let sampling = Self { vm, session, execution, signals, scanner: Scanner::scan() };
        let mut outcome = outcome
            .and_then(|()| engines::begin(others, &sampling.session))
            .and_then(|()| when_live(&engines::meet_live_vm));
        if let Some(plan) = deferred {
            let switch = move || {
                plan.counters.map(trigger::warm_up);
                threads::replan(plan);
            };
            sync::spawn("jvmprof-setup", switch).unwrap_or_else(|_| switch());
        } else if execution == Some(Execution::ProcessTimer) && outcome.is_ok() {
            outcome = trigger::set_process_timer(options.events.interval)
                .map_err(os_error)
                .context("cannot set itimer");
        }
        match outcome {
            Ok(()) => Ok(sampling),
            Err(error) => {
                engines::stop();
                sampling.stop(|_| ());
                Err(error)
            }
        }
    }

    /// Catches the libraries and threads that no hook has told us of.
    pub fn poll(&mut self) {
        hooks::refresh();
        self.scanner.poll();
    }

    /// A signal, if something else has taken it from us.
    pub fn lost_signal(&self) -> Option<i32> {
        self.signals.iter().copied().find(|&signal| !handler::is_installed(self.vm.sigaction, signal))
    }

    /// Disarms, waits for handlers in flight, and has `collect` take the last samples.
    pub fn stop(self, collect: impl FnOnce(&Session)) {
        if self.execution == Some(Execution::ProcessTimer) {
            _ = trigger::set_process_timer(Duration::ZERO);
        }
        threads::close(|| {
            let deadline = Instant::now() + LONGEST_HANDLER;
            while !Session::deactivate() {
                if Instant::now() > deadline {
                    std::mem::forget(self.session.clone());
                    break;
                }
                std::thread::sleep(Duration::from_micros(50));
            }
            sync::catch_panic(|| collect(&self.session));
        });
        _ = self.vm.set_events(&[events::WHILE_PROFILING, events::FOR_METHOD_IDS].concat(), false);
        stubs::clear();
        probes::forget();
    }
}

/// The part of starting that needs a JVM that is up: at an attach, or once it has started.
pub fn meet_live_vm(vm: &Vm, jni: &Jni) -> Result<()> {
    let memory = vm.guarded_memory()?;
    vm.jvmti.replay_stubs()?;
    walking::meet_live_vm(vm, jni)?;
    threads::java::link_all(vm, jni, &memory);
    Ok(())
}
