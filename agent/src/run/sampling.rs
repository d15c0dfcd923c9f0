//! Turning sampling on and off.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jvmprof_options::Options;
use jvmprof_sampler::handler;
use jvmprof_sampler::session::{Load, Session};
use jvmprof_sampler::trigger::{self, Plan};

use crate::engine::Engine;
use crate::jvmti::{Jni, events};
use crate::threads::{self, Scanner};
use crate::vm::{Vm, os_error};
use crate::{hooks, stubs, sync, walking};

/// A handler that has not left after this long is stuck, and its memory is never freed.
const LONGEST_HANDLER: Duration = Duration::from_secs(2);

pub struct Sampling {
    vm: &'static Vm,
    pub session: Arc<Session>,
    engine: Engine,
    signal: i32,
    scanner: Scanner,
}

impl Sampling {
    pub fn new_session(options: &Options, engine: Engine) -> Result<Arc<Session>> {
        let settings = walking::settings(options);
        walking::begin(&settings);
        // SAFETY: the call takes and returns plain numbers.
        let processors = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
        let load = Load { processors, interval: options.interval, memory: options.memory_limit / 2 };
        let process_timer = (engine == Engine::ProcessTimer).then_some(options.interval);
        let session = threads::table().and_then(|table| Session::new(table, settings, load, process_timer));
        session.map(Arc::new).map_err(os_error).context("cannot allocate the sample buffers")
    }

    pub fn start(vm: &'static Vm, options: &Options, engine: Engine, session: Arc<Session>) -> Result<Self> {
        let signal = options.signal;
        vm.guarded_memory()?;
        handler::install(vm.sigaction, signal)
            .map_err(os_error)
            .with_context(|| format!("cannot handle signal {signal}"))?;
        if !handler::is_installed(vm.sigaction, signal) {
            bail!("something else in the JVM has taken signal {signal}; choose another with signal=");
        }
        vm.set_events(events::WHILE_PROFILING, true)?;

        // The kernel's first perf_event_open takes 15-25 ms. A JVM that is starting does not wait for that:
        // its threads have timers until another thread has been through it.
        let plan = engine.plan(options);
        let deferred = plan.filter(|plan| plan.counters.is_some() && vm.live().is_none());
        let first_plan = deferred.map(|plan| Plan { counters: None, ..plan }).or(plan);
        plan.filter(|_| deferred.is_none()).and_then(|plan| plan.counters).map(trigger::warm_up);

        // SAFETY: `stop` keeps the session alive for as long as a handler may use it.
        unsafe { session.activate() };
        threads::open(threads::table().map_err(os_error)?, session.clone(), first_plan);
        hooks::refresh();
        let mut outcome =
            vm.live().and_then(|_| vm.with_attached(|jni| meet_live_vm(vm, jni))).unwrap_or(Ok(()));
        let sampling = Self { vm, session, engine, signal, scanner: Scanner::scan() };
        if let Some(plan) = deferred {
            let switch = move || {
                plan.counters.map(trigger::warm_up);
                threads::replan(plan);
            };
            sync::spawn("jvmprof-setup", switch).unwrap_or_else(|_| switch());
        } else if engine == Engine::ProcessTimer && outcome.is_ok() {
            outcome =
                trigger::set_process_timer(options.interval).map_err(os_error).context("cannot set itimer");
        }
        match outcome {
            Ok(()) => Ok(sampling),
            Err(error) => {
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

    /// The signal, if something else has taken it from us.
    pub fn lost_signal(&self) -> Option<i32> {
        Some(self.signal).filter(|&signal| !handler::is_installed(self.vm.sigaction, signal))
    }

    /// Disarms, waits for handlers in flight, and has `collect` take the last samples.
    pub fn stop(self, collect: impl FnOnce(&Session)) {
        if self.engine == Engine::ProcessTimer {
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
            sync::contain(|| collect(&self.session));
        });
        _ = self.vm.set_events(&[events::WHILE_PROFILING, events::FOR_METHOD_IDS].concat(), false);
        stubs::clear();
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
