//! Wall-clock sampling: a thread of ours looks at every platform thread, and another at virtual ones.

mod kernel;
mod platform;
mod ticker;
mod unmounted;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jvmprof_collector::Collector;
use jvmprof_model::{Metric, SampleKind, Unit};
use jvmprof_options::Options;
use jvmprof_sampler::clock::nanos;
use jvmprof_sampler::handler;
use jvmprof_sampler::remote_walker::RemoteWalker;
use jvmprof_sampler::session::Session;

use super::{Engine, Moment};
use crate::jvmti::Jni;
use crate::names::Names;
use crate::vm::{Vm, os_error};
use ticker::Control;

/// How long the collector waits for a thread of ours to hand over what it holds.
const PATIENCE: Duration = Duration::from_secs(5);
const NOT_UNDERSTOOD: &str =
    "cannot sample the wall clock, as the stacks of this JVM's sleeping threads cannot be read";

struct Wall {
    vm: &'static Vm,
    interval: Duration,
    signal: i32,
    filter: Vec<RangeInclusive<u32>>,
    session: Option<Arc<Session>>,
    watchers: Vec<Arc<Control>>,
}

pub(super) fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Box<dyn Engine>>> {
    let Some(interval) = options.events.wall else { return Ok(None) };
    let (signal, filter) = (options.wall_signal, options.events.filter.clone());
    ensure!(RemoteWalker::knows_the_jvm(), NOT_UNDERSTOOD);
    handler::install(vm.sigaction, signal)
        .map_err(os_error)
        .with_context(|| format!("cannot handle signal {signal}"))?;
    ensure!(
        handler::is_installed(vm.sigaction, signal),
        "something else in the JVM has taken signal {signal}; choose another with signal="
    );
    Ok(Some(Box::new(Wall { vm, interval, signal, filter, session: None, watchers: Vec::new() })))
}

impl Engine for Wall {
    fn describe(&self) -> String {
        format!("the wall clock every {:?}", self.interval)
    }

    fn metrics(&self) -> Vec<Metric> {
        vec![Metric {
            kind: SampleKind::Wall,
            name: "wall".into(),
            unit: Unit::Nanoseconds,
            interval: nanos(self.interval),
        }]
    }

    fn begin(&mut self, session: &Arc<Session>) -> Result<()> {
        let watcher = platform::Threads::new(self.signal, self.filter.clone());
        self.watchers.push(ticker::spawn("jvmprof-wall", self.vm, session, self.interval, watcher)?);
        self.session = Some(session.clone());
        Ok(())
    }

    fn meet_live_vm(&mut self, _: &Jni) -> Result<()> {
        if !RemoteWalker::knows_the_jvm() {
            self.stop();
            anyhow::bail!(NOT_UNDERSTOOD);
        }
        // A filter names threads of the kernel's, which these are not.
        if let Some(session) =
            self.session.take().filter(|_| self.vm.may_have_virtual_threads() && self.filter.is_empty())
        {
            let watcher = unmounted::VirtualThreads::new(self.vm);
            self.watchers.push(ticker::spawn("jvmprof-virtual", self.vm, &session, self.interval, watcher)?);
        }
        Ok(())
    }

    fn report(&mut self, collector: &mut Collector<Names>, session: &Session, moment: Moment) {
        if moment == Moment::Routine {
            return;
        }
        self.watchers.iter().for_each(|watcher| watcher.ask());
        let start = Instant::now();
        while !self.watchers.iter().all(|watcher| watcher.has_answered()) {
            if start.elapsed() > PATIENCE {
                return super::warn("the last wall-clock samples did not arrive in time".into());
            }
            session.wait_for_wakeup(Duration::from_millis(1));
            collector.drain(session);
        }
    }

    fn stop(&mut self) {
        self.watchers.iter().for_each(|watcher| watcher.end());
    }
}
